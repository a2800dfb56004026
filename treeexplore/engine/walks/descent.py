"""Rows that move down the trees a level a step, held as arrays of (state, row) pairs."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.block import Block, signed_codes
from treeexplore.engine.trees import CodedTrees
from treeexplore.work import checkpoint

FRONTIER = 1 << 17  # pairs in flight; more would leave the cache
STEPS_BETWEEN_SWEEPS = 4  # pairs wait at their leaf, since sweeping them out costs a step

Pairs = tuple[Array, Array, Array | None]  # states, rows, and the share of each row if not whole


class Descent:
    """A state stands for a ``node``, and has two branches: ``following`` is (states, 2), and a leaf
    leads to itself. Where ``fork`` is not -1, a copy of the row goes there too."""

    def __init__(
        self,
        trees: CodedTrees,
        roots: Array,
        node: Array | slice,
        is_tested: Array,
        following: Array,
        fork: Array | None = None,
    ) -> None:
        self._trees, self._roots, self._next, self._fork = trees, roots, following, fork
        self._node = np.arange(len(trees.feature))[node]
        self._forks = None if fork is None or fork.max() < 0 else fork >= 0
        self._has_sets, self._is_split = bool(trees.is_set.any()), trees.feature[node] >= 0
        # An untested state reads the zero that starts each row, and so goes "left".
        self._column = np.add(trees.channel[node], 1, dtype=np.intp)
        self._cut = trees.cut[node].astype(signed_codes(trees))
        self._column *= is_tested
        self._cut *= is_tested

    @classmethod
    def plain(cls, trees: CodedTrees) -> "Descent":
        """As the model itself predicts. It needs no plan: the states are the nodes."""
        assert not trees.divides_missing
        is_split, following = trees.feature >= 0, trees.children.astype(np.intp)
        leaves = np.flatnonzero(~is_split)
        following[leaves, 0] = leaves
        return cls(trees, trees.starts[:-1], slice(None), is_split, following)

    def arrivals(self, block: Block) -> Iterator[Pairs]:
        """Batches of the leaf states at which the rows end up."""
        width = block.by_row.shape[1]
        starts, waiting = self._starts(block), list[Pairs]()
        while True:
            checkpoint()
            if sum(len(pairs[0]) for pairs in waiting) < FRONTIER // 8:
                waiting += islice(starts, 1)
            if not waiting:
                return
            pairs = waiting.pop()
            if len(pairs[0]) > 3 * FRONTIER // 2:
                waiting += _halves(pairs)
                continue
            if waiting and len(pairs[0]) < FRONTIER // 8:  # too few to be worth their own calls
                pairs = _joined(pairs, waiting.pop())
            for _ in range(STEPS_BETWEEN_SWEEPS):
                pairs = self._step(pairs, block)
            goes_on = self._is_split.take(pairs[0], mode="wrap")
            if not goes_on.all():
                state, offset, share = _pick(pairs, np.flatnonzero(~goes_on))
                yield state, offset // width, share
                pairs = _pick(pairs, np.flatnonzero(goes_on))
            if len(pairs[0]):
                waiting.append(pairs)

    def _starts(self, block: Block) -> Iterator[Pairs]:
        """A few trees at a time, so that their nodes stay in cache. A row is carried as its offset
        into the flat table of codes."""
        offsets = np.arange(block.n_rows) * block.by_row.shape[1]
        for trees in blocks(len(self._roots), max(1, FRONTIER // block.n_rows)):
            state = np.repeat(self._roots[trees], block.n_rows)
            share = np.ones(len(state)) if self._trees.divides_missing else None
            yield state, np.tile(offsets, trees.stop - trees.start), share

    def _step(self, pairs: Pairs, block: Block) -> Pairs:
        state, offset, share = pairs
        place = self._column.take(state, mode="wrap")
        place += offset
        code = block.by_row.take(place, mode="wrap")
        right = code > self._cut.take(state, mode="wrap")
        if self._has_sets or block.has_gaps:
            special = np.flatnonzero(code < 0)
            left = self._trees.goes_left(self._node.take(state.take(special)), ~code.take(special))
            right[special] = left == 0
            if share is not None:
                divided = (left > 0) & (left < 1)
                both, left = special[divided], left[divided]
                state, offset = np.append(state, state[both]), np.append(offset, offset[both])
                right = np.append(right, np.ones(len(both), dtype=bool))
                share = np.append(share, share[both] * (1 - left))
                share[both] *= left
                place = np.empty_like(state)
        branch = np.add(state, state, out=place)
        branch += right
        following = self._next.take(branch, out=state, mode="wrap")
        if self._forks is None or self._fork is None:
            return following, offset, share
        forks = _pick((branch, offset, share), self._forks.take(branch, mode="wrap").nonzero()[0])
        return _joined((following, offset, share), (self._fork.take(forks[0]), *forks[1:]))


def leaf_sums(trees: CodedTrees, block: Block, measures: Sequence[np.ufunc]) -> Array:
    """(measures, outputs, rows) the sum of each measure of the leaves that each row reaches."""
    sums, width = np.zeros((len(measures), block.n_rows * trees.n_outputs)), trees.value.shape[1]
    for leaf, row, _ in Descent.plain(trees).arrivals(block):
        first = row * trees.n_outputs
        if trees.tree_output.any():
            first += trees.tree_output.take(trees.tree.take(leaf))
        for piece in blocks(len(leaf), 1 + FRONTIER // width):
            value = trees.value.take(leaf[piece], axis=0)
            place = np.ravel(first[piece, None] + np.arange(width))
            for total, measure in zip(sums, measures, strict=True):
                np.add.at(total, place, measure(value).ravel())
    return sums.reshape(len(measures), block.n_rows, -1).swapaxes(1, 2)


def _joined(first: Pairs, second: Pairs) -> Pairs:
    share = None if first[2] is None or second[2] is None else np.append(first[2], second[2])
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]]), share


def _pick(pairs: Pairs, which: Array) -> Pairs:
    state, offset, share = pairs
    return state.take(which), offset.take(which), None if share is None else share.take(which)


def _halves(pairs: Pairs) -> list[Pairs]:
    state, offset, share = pairs
    runs = slice(len(state) // 2, None), slice(len(state) // 2)
    return [(state[run], offset[run], None if share is None else share[run]) for run in runs]
