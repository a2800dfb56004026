"""Counts the rows at each leaf state: the paper's multi-point shortcircuit trees."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby, product
from operator import itemgetter
from typing import TypeVar

import numpy as np

from treeexplore.arrays import Array, in_units_of, weighted_blocks
from treeexplore.engine import routes
from treeexplore.engine.corners import Axis
from treeexplore.engine.limbs import exact_parts
from treeexplore.engine.memory import BATCH_BYTES, KEPT_LEAF_STATES, release_scratch
from treeexplore.engine.plan import Lattice, Summary
from treeexplore.engine.rows import CodedRows, SharedBlocks, even_runs
from treeexplore.engine.totals import Corners, Totals
from treeexplore.engine.walks.chunk import Chunk, plan_chunk
from treeexplore.engine.walks.tiles import TileWalk
from treeexplore.engine.workspace import Workspace
from treeexplore.work import advance, in_parallel

Result = TypeVar("Result")

MAX_BATCH_BLOCKS = 64


class CountPlan:
    """What one traversal needs to count for some summaries. Given ``axes``, it skips what that
    grid cannot reach and serves ``count``. Without them its ``state_counts`` serve any grid."""

    def __init__(
        self, workspace: Workspace, summaries: Sequence[Summary], axes: Mapping[int, Axis] | None
    ) -> None:
        self.workspace, self.summaries = workspace, summaries
        self.lattice = Lattice(summaries, workspace.trees.n_features)
        sizes = routes.COUNTED_CHUNK_NODES[not workspace.is_shallow]
        self._trees = workspace.chunks(sizes[min(self.lattice.order, 2)])
        self.totals = None if axes is None else Totals(workspace.trees, self.lattice, axes)
        self._kept: dict[int, Chunk] = {}
        self._room = KEPT_LEAF_STATES

    def chunk(self, i: int) -> Chunk:
        if i in self._kept:
            return self._kept[i]
        grid = None if self.totals is None else self.totals.grid
        chunk = plan_chunk(self.workspace, self._trees[i], self.lattice, grid)
        if routes.takes(routes.Route.KEPT_PLANS, len(chunk.leaves.node) <= self._room):
            self._room -= len(chunk.leaves.node)
            self._kept[i] = chunk
        return chunk

    @cached_property
    def stable_order(self) -> tuple[Array, Array]:
        """The leaf states by node and then by features, and where each later chunk's begin."""
        keys = []
        for i, trees in enumerate(self._trees):
            leaves = self.chunk(i).leaves
            node = leaves.node + self.workspace.trees.starts[trees[0]]
            keys.append(node * len(self.lattice.components) + self.lattice.component[leaves.label])
        return np.argsort(np.concatenate(keys)), np.cumsum(list(map(len, keys)))[:-1]

    def state_counts(self, rows: CodedRows) -> list[Array]:
        """For each chunk, (leaves,) the weight at each leaf state. Counts add over tables."""
        counts: list[Array] = [np.zeros(())] * len(self._trees)
        for i, _, found in self.walk(rows, [np.arange(rows.n_rows)], lambda _, __, c: c[0]):
            counts[i] = counts[i] + found
        return counts

    def leaf_counts(self, rows: CodedRows) -> Array:
        """(nodes,) the same at each leaf, where nothing is freed."""
        counts, starts = np.zeros(len(self.workspace.trees.feature)), self.workspace.trees.starts
        found = self.walk(rows, [np.arange(rows.n_rows)], lambda k, _, c: (k.leaves.node, c[0]))
        for i, _, (nodes, own) in found:
            counts[starts[self._trees[i][0]] + nodes] += own
        return counts

    def means(
        self, counts: list[Array], weight: float, summary: Summary, axes: Mapping[int, Axis]
    ) -> Array:
        """(1, outputs, points...) one summary, from ``state_counts`` of this total weight."""
        trees = self.workspace.trees
        every = dict(axes)
        for other in {f for each in self.summaries for f in each} - set(axes):
            channels = np.unique(trees.channel[trees.feature == other])
            every[other] = Axis.of(channels, np.zeros((len(channels), 1), np.intp))  # not read
        totals = Totals(trees, self.lattice, every)
        found = (([0], own) for own in self._corners(totals, counts, weight))
        return totals.means(found, np.array([weight]), [summary])[0]

    def at_rows(
        self, counts: list[Array], weight: float, axes: Mapping[int, Axis]
    ) -> Callable[[Summary], Array]:
        """``Totals.at_rows`` for any component, from the same."""
        totals = Totals(self.workspace.trees, self.lattice, axes)
        return partial(totals.at_rows, list(self._corners(totals, counts, weight)), weight)

    def _corners(self, totals: Totals, counts: list[Array], weight: float) -> Iterator[Corners]:
        return in_parallel(
            lambda i: totals.corners(self.chunk(i), in_units_of(weight, counts[i])[None]),
            range(len(counts)),
        )

    def walk(
        self, rows: CodedRows, groups: list[Array], use: Callable[[Chunk, list[int], Array], Result]
    ) -> Iterator[tuple[int, list[int], Result]]:
        """Count a batch of rows at a time. Yields the chunk, the groups in the batch, and what
        ``use`` makes of their (groups, leaves) counts."""
        budget, tables = max(256, BATCH_BYTES // rows.bytes_per_row), [rows]
        if rows.weights is not None and rows.weights.any() and len(self.workspace.trees.limbs) > 1:
            tables = [CodedRows(rows.workspace, rows.codes, w) for w in exact_parts(rows.weights)]
        pieces = [(i, g[run]) for i, g in enumerate(groups) for run in even_runs(len(g), budget)]
        sizes = np.array([len(piece) for _, piece in pieces])
        batches = weighted_blocks(np.maximum(sizes, budget / MAX_BATCH_BLOCKS), budget)
        members: dict[int, dict[bool, SharedBlocks]] = {}

        def run(i: int) -> Result:
            chunk = self.chunk(i)
            tiled = isinstance(chunk.walk, TileWalk)
            counts = [chunk.walk.count(own[tiled].starting_at(i)) for own in members.values()]
            return use(chunk, list(members), np.stack(counts))

        for table, batch in product(tables, batches):
            for group, own in groupby(pieces[batch], key=itemgetter(0)):
                which = np.concatenate([piece for _, piece in own])
                members[group] = {t: SharedBlocks(table, which, tiled=t) for t in (False, True)}
            for i, result in enumerate(in_parallel(run, range(len(self._trees)))):
                advance(sizes[batch].sum() / sizes.sum() / len(self._trees) / len(tables))
                yield i, list(members), result
            members.clear()
        release_scratch()


def count(plan: CountPlan, rows: CodedRows, groups: list[Array], weight: Array) -> list[Array]:
    """For each summary, (groups, outputs, points...) the mean sum of leaves over each group of
    row positions, given their (groups,) total ``weight``."""
    totals = plan.totals
    assert totals is not None

    def corners(chunk: Chunk, which: list[int], counts: Array) -> Corners:
        return totals.corners(chunk, in_units_of(weight[which, None], counts))

    found = ((which, own) for _, which, own in plan.walk(rows, groups, corners))
    return totals.means(found, weight, plan.summaries)
