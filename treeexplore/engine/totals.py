"""Summaries of the additive score, summed over rows, from the row counts of the leaf states."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from treeexplore.arrays import Array, blocks, weighted_blocks
from treeexplore.engine.block import BLOCK_ROWS, Block, release_scratch
from treeexplore.engine.corners import Axis, Grid, running_sums
from treeexplore.engine.plan import Lattice, Leaves, Summary
from treeexplore.engine.walks import Ensemble, Walk
from treeexplore.work import advance, in_parallel

Result = TypeVar("Result")

BATCH_BYTES = 1 << 27  # of prepared rows
MAX_BATCH_BLOCKS = 64
KEPT_LEAF_STATES = 1 << 20  # plans up to this total size are kept for the next call
CHUNK_NODES = (16384, 2048, 1024)  # by the lattice's order: more states a node, fewer nodes


class Counter:
    """The multi-point shortcircuit trees of some summaries, all from one traversal."""

    def __init__(self, ensemble: Ensemble, summaries: Sequence[Summary]) -> None:
        self.ensemble, self.summaries = ensemble, summaries
        self.lattice = Lattice(summaries, ensemble.trees.n_features)
        self.chunks = ensemble.chunks(CHUNK_NODES[min(self.lattice.order, 2)])
        self._kept: dict[int, tuple[Leaves, Walk]] = {}
        self._room = KEPT_LEAF_STATES

    def prepared(self, chunk: int) -> tuple[Leaves, Walk]:
        if chunk in self._kept:
            return self._kept[chunk]
        leaves, walk = self.ensemble.prepare(self.chunks[chunk], self.lattice)
        if len(leaves.node) <= self._room:
            self._room -= len(leaves.node)
            self._kept[chunk] = leaves, walk
        return leaves, walk

    def count(self, codes: Array, weights: Array | None = None) -> list[Array]:
        """For each chunk, (leaves,) the rows at each leaf state. Counts add over tables."""
        counts: list[Array] = [np.zeros(())] * len(self.chunks)
        everyone = [np.arange(codes.shape[1])]
        for chunk, _, found in self._walk(codes, weights, everyone, lambda _, counts: counts[0]):
            counts[chunk] = counts[chunk] + found
        return counts

    def sums(
        self, axes: Mapping[int, Axis], codes: Array, weights: Array | None, groups: list[Array]
    ) -> list[Array]:
        """For each summary, (groups, outputs, points...) sums over each group's rows."""
        grid = Grid(self.ensemble.trees, self.lattice, axes)
        corners = np.zeros((len(groups), self.ensemble.trees.n_outputs * grid.n_cells))
        for _, which, (cells, values) in self._walk(
            codes, weights, groups, lambda leaves, counts: corner_values(grid, leaves, counts)
        ):
            corners[np.ix_(which, cells)] += values
        return self._assemble(grid, corners, self.summaries)

    def sums_from_counts(
        self, summary: Summary, axes: Mapping[int, Axis], counts: list[Array]
    ) -> Array:
        """The same for one summary and one group, with no rows at hand."""
        trees = self.ensemble.trees
        others = {f for each in self.summaries for f in each} - set(axes)
        # The other summaries' terms are not used, so one point will do for their features.
        unused = {f: Axis.at_lowest(np.unique(trees.channel[trees.feature == f])) for f in others}
        grid = Grid(trees, self.lattice, {**axes, **unused})
        corners = np.zeros((1, self.ensemble.trees.n_outputs * grid.n_cells))
        for cells, values in self.corners_from_counts(grid, counts):
            corners[:, cells] += values
        return self._assemble(grid, corners, [summary])[0]

    def corners_from_counts(self, grid: Grid, counts: list[Array]) -> Iterator[tuple[Array, Array]]:
        return in_parallel(
            lambda chunk: corner_values(grid, self.prepared(chunk)[0], counts[chunk][None]),
            range(len(self.chunks)),
        )

    def _walk(
        self,
        codes: Array,
        weights: Array | None,
        groups: list[Array],
        finish: Callable[[Leaves, Array], Result],
    ) -> Iterator[tuple[int, list[int], Result]]:
        """Count a batch of rows at a time. Yields the chunk, the groups in the batch, and what
        ``finish`` makes of their (groups, leaves) counts."""
        pieces = [
            (group, rows[run])
            for group, rows in enumerate(groups)
            for run in blocks(len(rows), BLOCK_ROWS)
        ]
        sizes = np.array([len(rows) for _, rows in pieces])
        budget = BATCH_BYTES // (self.ensemble.bytes_per_row() + 256 * (weights is not None))

        def make_block(piece: tuple[int, Array]) -> Block:
            rows = piece[1]
            return self.ensemble.block(
                codes.take(rows, axis=1), None if weights is None else weights[rows]
            )

        for batch in weighted_blocks(np.maximum(sizes, budget / MAX_BATCH_BLOCKS), budget):
            members: dict[int, list[Block]] = {}
            for (group, _), block in zip(
                pieces[batch], in_parallel(make_block, pieces[batch]), strict=True
            ):
                members.setdefault(group, []).append(block)

            def run(chunk: int, members: dict[int, list[Block]] = members) -> Result:
                leaves, walk = self.prepared(chunk)
                return finish(leaves, np.stack([walk.count(rows) for rows in members.values()]))

            for chunk, result in enumerate(in_parallel(run, range(len(self.chunks)))):
                advance(sizes[batch].sum() / sizes.sum() / len(self.chunks))
                yield chunk, list(members), result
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


def corner_values(grid: Grid, leaves: Leaves, counts: Array) -> tuple[Array, Array]:
    """The distinct cells that a chunk touches, numbered ``output * n_cells + cell``, and the
    (groups, cells) amounts that (groups, leaves) counts add to them."""
    trees = leaves.trees
    value = trees.value.take(leaves.node, axis=0).T
    origin = trees.tree_output.take(trees.tree.take(leaves.node)).astype(np.intp) * grid.n_cells
    size = trees.n_outputs * grid.n_cells
    cells, amounts = [], []
    for terms in grid.terms(leaves):
        touched, place = _distinct(terms.cell + origin.take(terms.leaf), size)
        rows = [count.take(terms.leaf) * terms.factor for count in counts]
        for column, leaf_value in enumerate(value):
            scale = leaf_value.take(terms.leaf)
            cells.append(touched + column * grid.n_cells)
            amounts.append([np.bincount(place, row * scale, len(touched)) for row in rows])
    touched, place = _distinct(np.concatenate(cells), size)
    merged = np.concatenate(amounts, axis=1)
    return touched, np.stack([np.bincount(place, row, len(touched)) for row in merged])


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
