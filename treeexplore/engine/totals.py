"""Summaries of the additive score, summed over rows, from the row counts of the leaf states."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import numpy as np

from treeexplore.arrays import Array, weighted_blocks
from treeexplore.engine.corners import Axis, Grid, running_sums
from treeexplore.engine.memory import release_scratch
from treeexplore.engine.plan import Lattice, Leaves, Summary
from treeexplore.engine.rows import CodedRows, SharedBlocks, even_runs
from treeexplore.engine.tiles import TileWalk
from treeexplore.engine.walks import Prepared, Workspace
from treeexplore.work import advance, in_parallel

Result = TypeVar("Result")

BATCH_BYTES = 160 << 20  # of prepared rows
MAX_BATCH_BLOCKS = 64
KEPT_LEAF_STATES = 1 << 20  # plans up to this total size are kept for the next call
# By the lattice's order: more states a node, fewer nodes. Deep trees have few rows at a state.
SHALLOW_CHUNK_NODES, DEEP_CHUNK_NODES = (16384, 6144, 2048), (131072, 32768, 8192)


class Counter:
    """The multi-point shortcircuit trees of some summaries, all from one traversal.

    Given ``axes``, it skips what that grid cannot reach and offers ``sums``. Without them it
    offers ``count``, whose result serves any grid.
    """

    def __init__(
        self, workspace: Workspace, summaries: Sequence[Summary], axes: Mapping[int, Axis] | None
    ) -> None:
        self.workspace, self.summaries = workspace, summaries
        self.ensemble = workspace
        self.lattice = Lattice(summaries, workspace.trees.n_features)
        sizes = SHALLOW_CHUNK_NODES if workspace.is_shallow else DEEP_CHUNK_NODES
        self.chunks = workspace.chunks(sizes[min(self.lattice.order, 2)])
        self._grid = None if axes is None else Grid(workspace.trees, self.lattice, axes)
        self._kept: dict[int, Prepared] = {}
        self._room = KEPT_LEAF_STATES

    def prepared(self, chunk: int) -> Prepared:
        if chunk in self._kept:
            return self._kept[chunk]
        prepared = self.workspace.prepare(self.chunks[chunk], self.lattice, self._grid)
        if len(prepared.leaves.node) <= self._room:
            self._room -= len(prepared.leaves.node)
            self._kept[chunk] = prepared
        return prepared

    @cached_property
    def stable_order(self) -> tuple[Array, Array]:
        """The leaf states by node and then by features, and where each later chunk's begin."""
        keys = []
        for i, chunk in enumerate(self.chunks):
            leaves = self.prepared(i).leaves
            node = leaves.node + self.workspace.trees.starts[chunk[0]]
            keys.append(node * len(self.lattice.components) + self.lattice.component[leaves.label])
        return np.argsort(np.concatenate(keys)), np.cumsum(list(map(len, keys)))[:-1]

    def sums(self, rows: CodedRows, groups: list[Array]) -> list[Array]:
        """For each summary, (groups, outputs, points...) sums over each group's rows."""
        grid = self._grid
        assert grid is not None
        corners = np.zeros((len(groups), self.workspace.trees.n_outputs * grid.n_cells))
        for _, which, (cells, values) in self._walk(rows, groups, partial(_corner_values, grid)):
            corners[np.ix_(np.array(which), cells)] += values
        return self._assemble(grid, corners, self.summaries)

    def count(self, rows: CodedRows) -> list[Array]:
        """For each chunk, (leaves,) the rows at each leaf state. Counts add over tables."""
        counts: list[Array] = [np.zeros(())] * len(self.chunks)
        for chunk, _, found in self._walk(rows, [np.arange(rows.n_rows)], lambda _, c: c[0]):
            counts[chunk] = counts[chunk] + found
        return counts

    def counts_by_node(self, rows: CodedRows) -> Iterator[tuple[Array, Array]]:
        """The same in parts that add up, each with the nodes of its leaf states."""
        found = self._walk(rows, [np.arange(rows.n_rows)], lambda p, c: (p.leaves.node, c[0]))
        for chunk, _, (nodes, counts) in found:
            yield self.workspace.trees.starts[self.chunks[chunk][0]] + nodes, counts

    def sums_from_counts(
        self, summary: Summary, axes: Mapping[int, Axis], counts: list[Array]
    ) -> Array:
        """(1, outputs, points...) for one summary, with no rows at hand."""
        trees = self.workspace.trees
        others = {f for each in self.summaries for f in each} - set(axes)
        # The other summaries' terms are not used, so one point will do for their features.
        unused = {f: Axis.at_lowest(np.unique(trees.channel[trees.feature == f])) for f in others}
        grid = Grid(trees, self.lattice, {**axes, **unused})
        corners = np.zeros((1, trees.n_outputs * grid.n_cells))
        for cells, values in self.corners_from_counts(grid, counts):
            corners[:, cells] += values
        return self._assemble(grid, corners, [summary])[0]

    def corners_from_counts(self, grid: Grid, counts: list[Array]) -> Iterator[tuple[Array, Array]]:
        return in_parallel(
            lambda chunk: _corner_values(grid, self.prepared(chunk), counts[chunk][None]),
            range(len(self.chunks)),
        )

    def _walk(
        self, rows: CodedRows, groups: list[Array], finish: Callable[[Prepared, Array], Result]
    ) -> Iterator[tuple[int, list[int], Result]]:
        """Count a batch of rows at a time. Yields the chunk, the groups in the batch, and what
        ``finish`` makes of their (groups, leaves) counts."""
        pieces = [
            (i, group[run]) for i, group in enumerate(groups) for run in even_runs(len(group))
        ]
        sizes = np.array([len(piece) for _, piece in pieces])
        budget = BATCH_BYTES // rows.bytes_per_row
        for batch in weighted_blocks(np.maximum(sizes, budget / MAX_BATCH_BLOCKS), budget):
            members: dict[int, dict[bool, SharedBlocks]] = {}
            for group, own in groupby(pieces[batch], key=itemgetter(0)):
                which = np.concatenate([piece for _, piece in own])
                members[group] = {t: SharedBlocks(rows, which, tiled=t) for t in (False, True)}

            def run(chunk: int, members: dict[int, dict[bool, SharedBlocks]] = members) -> Result:
                prepared = self.prepared(chunk)
                walk, tiled = prepared.walk, isinstance(prepared.walk, TileWalk)
                counts = [walk.count(own[tiled].starting_at(chunk)) for own in members.values()]
                return finish(prepared, np.stack(counts))

            for chunk, result in enumerate(in_parallel(run, range(len(self.chunks)))):
                advance(sizes[batch].sum() / sizes.sum() / len(self.chunks))
                yield chunk, list(members), result
            members.clear()
        release_scratch()

    def _assemble(self, grid: Grid, corners: Array, summaries: Sequence[Summary]) -> list[Array]:
        corners = corners.reshape(len(corners), -1, grid.n_cells)
        components = {}
        for i, part in enumerate(self.lattice.components):
            values = corners[:, :, grid.starts[i] : grid.starts[i + 1]]
            values = values.reshape(*corners.shape[:2], *grid.shapes[i])
            running_sums(values, range(2, values.ndim))
            components[part] = grid.features[i], values
        results = []
        for summary in summaries:
            ordered = sorted(summary)
            total = np.zeros((*corners.shape[:2], *(grid.axes[f].size for f in ordered)))
            for part in self.lattice.components_of(summary):
                features, values = components[part]
                total += values[(..., *(slice(None) if f in features else None for f in ordered))]
            results.append(total.transpose(0, 1, *(2 + ordered.index(f) for f in summary)))
        return results


def _corner_values(grid: Grid, prepared: Prepared, counts: Array) -> tuple[Array, Array]:
    """The distinct cells that a chunk touches, numbered ``output * n_cells + cell``, and the
    (groups, cells) amounts that (groups, leaves) counts add to them."""
    leaves, trees = prepared.leaves, prepared.leaves.trees
    corners, size = prepared.corners or grid.edge_corners(leaves), trees.n_outputs * grid.n_cells
    cells, amounts = [], []
    for states, slots, sums in _box_sums(leaves, counts):
        output = trees.tree_output.take(trees.tree.take(leaves.node.take(states)))
        origin = output.astype(np.intp) * grid.n_cells
        for terms in grid.terms(leaves, corners, states, slots):
            touched, place = _distinct(terms.cell + origin.take(terms.owner), size)
            for column, by_group in enumerate(sums):
                cells.append(touched + column * grid.n_cells)
                spread = (row.take(terms.owner) * terms.factor for row in by_group)
                amounts.append([np.bincount(place, row, len(touched)) for row in spread])
    touched, place = _distinct(np.concatenate(cells), size)
    merged = np.concatenate(amounts, axis=1)
    return touched, np.stack([np.bincount(place, row, len(touched)) for row in merged])


def _box_sums(
    leaves: Leaves, counts: Array
) -> Iterator[tuple[Array, list[int], list[list[Array]]]]:
    """Value times count, summed over the leaf states that share a box, and then less what the
    smaller components already count. Yields a leaf state for each box, the slots that bound the
    boxes, and [width][groups] (boxes,) sums."""
    lattice = leaves.lattice
    n_common, size = len(lattice.common), lattice.size.take(leaves.label)
    for n_own in range(lattice.order + 1):
        states = np.flatnonzero(size == n_own)
        boxes, box = _distinct(leaves.box.take(states), int(leaves.box.max()) + 1)
        sample = np.empty(len(boxes), dtype=np.intp)
        sample[box] = states
        value = leaves.trees.value.take(leaves.node.take(states), axis=0).T
        for dropped, smaller in leaves.dropping(states, n_own):
            slots = [slot for slot in range(n_common + n_own) if slot - n_common not in dropped]
            signed = counts.take(smaller, axis=1) * (-1) ** len(dropped)
            yield sample, slots, [[np.bincount(box, row * v) for row in signed] for v in value]


def _distinct(cells: Array, size: int) -> tuple[Array, Array]:
    """``np.unique`` with its inverse, without the sort where the range is small."""
    if size > 16 * len(cells):
        return np.unique(cells, return_inverse=True)
    present = np.zeros(size, dtype=bool)
    present[cells] = True
    touched = np.flatnonzero(present)
    place = np.empty(size, dtype=np.intp)
    place[touched] = np.arange(len(touched))
    return touched, place.take(cells)
