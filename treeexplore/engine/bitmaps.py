"""The walk for shallow trees: the rows at a state are a bitmap, and a split is an AND."""

import numpy as np

from treeexplore.arrays import Array, blocks, runs
from treeexplore.engine.block import Block, pack, scratch
from treeexplore.engine.plan import Plan
from treeexplore.engine.trees import CodedTrees
from treeexplore.work import checkpoint

TILE_BYTES = 1 << 19  # temporaries of this size stay in cache


def test_keys(trees: CodedTrees, nodes: Array) -> Array:
    """Equal keys mark splits that send the same rows left. Tests on sets sort last."""
    channel = trees.channel.take(nodes).astype(np.int64)
    keys: Array = (
        trees.is_set.take(channel).astype(np.int64) << 62
        | channel << 33
        | trees.cut.take(nodes).astype(np.int64) << 1
        | (trees.missing_left.take(nodes) > 0)
    )
    return keys


class Tests:
    """The distinct tests among some splits."""

    def __init__(self, trees: CodedTrees, nodes: Array) -> None:
        self.keys, first = np.unique(test_keys(trees, nodes), return_index=True)
        nodes = nodes[first]
        n_ordered = int((~trees.is_set[trees.channel[nodes]]).sum())
        self._channel = trees.channel[nodes[:n_ordered]].astype(np.intp)
        self._cut = trees.cut[nodes[:n_ordered]]
        self._missing_left = np.flatnonzero(trees.missing_left[nodes[:n_ordered]])
        # For each set channel, (tests / 8, codes) bytes that answer eight tests at a time.
        self._set_tables = []
        for start, size in zip(*runs(trees.channel[nodes[n_ordered:]]), strict=True):
            place = slice(n_ordered + start, n_ordered + start + size)
            channel = trees.channel[nodes[place.start]]
            left = trees.goes_left(nodes[place, None], np.arange(trees.missing_code[channel] + 1))
            table = np.packbits(left > 0, axis=0, bitorder="little")
            self._set_tables.append((place, channel, table))

    def bitmaps(self, block: Block, out: Array | None = None) -> Array:
        """(tests, words) the rows that go left."""
        if out is None:
            out = np.empty((len(self.keys), block.n_words), dtype=np.uint64)
        codes = block.padded
        cut = self._cut.astype(codes.dtype)[:, None]
        for tile in blocks(len(cut), 1 + TILE_BYTES // codes.shape[1]):
            out[tile] = pack(codes.take(self._channel[tile], axis=0) <= cut[tile])
        if block.has_gaps:
            out[self._missing_left] |= pack(block.missing)[self._channel[self._missing_left]]
        bit = (1 << np.arange(8, dtype=np.uint8))[:, None]
        for place, channel, table in self._set_tables:
            target, index = out[place], codes[channel].astype(np.intp)
            for tile in blocks(len(table), 1 + TILE_BYTES // (8 * len(index))):
                answers = table[tile].take(index, axis=1)[:, None] & bit
                rows = target[8 * tile.start : 8 * tile.stop]
                rows[:] = pack(answers.reshape(-1, len(index))[: len(rows)])
        return out


class BitmapWalk:
    """Fills an *arena* of bitmaps. Row 0 is empty, row 1 is everyone, and each tested state adds
    two. The children of a freed split simply share their parent's row."""

    def __init__(self, plan: Plan, shared: Tests | None) -> None:
        trees, tested = plan.leaves.trees, plan.tested
        self._own_tests = None if shared else Tests(trees, plan.node[tested])
        keys = (shared or self._own_tests).keys  # type: ignore[union-attr]
        splits = np.flatnonzero(trees.feature >= 0)
        test_of = np.zeros(len(trees.feature), dtype=np.intp)
        test_of[splits] = np.searchsorted(keys, test_keys(trees, splits))

        place = np.ones(len(plan.node), dtype=np.intp)
        self.size = 2
        self._steps: list[tuple[int, Array, Array]] = []  # first free row, parent rows, tests
        for level in plan.levels:
            mothers = level.start + np.flatnonzero(plan.born[level] >= 0)
            place[plan.born.take(mothers)] = place.take(mothers)
            freed = level.start + np.flatnonzero(plan.freed[level])
            child = plan.child.take(freed)
            place[child] = place[child + 1] = place.take(freed)
            states = level.start + np.flatnonzero(tested[level])
            if len(states):
                child, rows = plan.child.take(states), self.size + np.arange(len(states))
                place[child], place[child + 1] = rows, rows + len(states)
                test = test_of.take(plan.node.take(states))
                self._steps.append((self.size, place.take(states), test))
                self.size += 2 * len(states)
        self.leaf_rows = place.take(plan.leaf_states)  # (leaves,) rows of the arena

    def fill(self, block: Block, *, last_right: bool = True) -> Array:
        """(size, words) the arena, valid until this thread's next walk."""
        if self._own_tests is None:
            assert block.shared_bitmaps is not None
            tests = block.shared_bitmaps
        else:
            shape = (len(self._own_tests.keys), block.n_words)
            tests = self._own_tests.bitmaps(block, scratch("tests", shape, np.uint64))
        arena = scratch("arena", (self.size, block.n_words), np.uint64)
        arena[0], arena[1] = 0, block.everyone
        for start, parents, test in self._steps:
            middle, stop = start + len(test), start + 2 * len(test)
            left, right = arena[start:middle], arena[middle:stop]
            # "clip" skips the bounds check, and with it a buffered copy of the output.
            tests.take(test, axis=0, out=left, mode="clip")
            arena[:start].take(parents, axis=0, out=right, mode="clip")
            left &= right
            if last_right or stop < self.size:
                right ^= left
        return arena

    def count(self, row_blocks: list[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state."""
        counts = np.zeros(self.size)
        for block in row_blocks:
            checkpoint()
            arena = self.fill(block, last_right=False)
            counts[1] += block.n_rows if block.weights is None else block.weights.sum()
            for start, _, test in self._steps:
                counts[start : start + len(test)] += _weigh(arena[start : start + len(test)], block)
        for start, parents, _ in self._steps:
            middle = start + len(parents)
            counts[middle : middle + len(parents)] = counts.take(parents) - counts[start:middle]
        return counts.take(self.leaf_rows)


def _weigh(bitmaps: Array, block: Block) -> Array:
    """(bitmaps,) the total weight of the rows in each."""
    if block.weights is None:
        return np.bitwise_count(bitmaps).sum(axis=1, dtype=np.uint16)  # type: ignore[no-any-return]
    totals = np.zeros(len(bitmaps))
    places = 256 * np.arange(8 * block.n_words)
    # A strip of byte places at a time keeps its part of the table in cache.
    for strip in blocks(len(places), 128):
        for tile in blocks(len(bitmaps), 512):
            index = bitmaps[tile].view(np.uint8)[:, strip] + places[strip]
            totals[tile] += np.einsum("sp->s", block.weight_table.take(index, mode="clip"))
    return totals
