"""The walk for shallow trees: the rows at a state are a bitmap, and a split is an AND."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.block import Block, Digits, scratch
from treeexplore.engine.plan import Plan
from treeexplore.engine.split_bitmaps import Tests
from treeexplore.work import checkpoint

Writer = Callable[[Array, Array], object]  # puts the numbered tests' bitmaps in an array


class _Step(NamedTuple):
    """One level's tested states. They write their left children, then their right children."""

    start: int  # the first bitmap written
    parents: Array  # the bitmaps read
    tests: Array
    n_right: int  # only the first so many have a right child that is split again


class BitmapWalk:
    """Bitmap 0 is empty, bitmap 1 is everyone, and each tested state adds two. The children of a
    freed split simply share their parent's."""

    def __init__(self, plan: Plan, alive: Array, digits: Digits, shared: Tests | None) -> None:
        trees, tested = plan.leaves.trees, alive & (plan.child >= 0) & ~plan.freed
        used = np.flatnonzero(np.bincount(plan.node[tested], minlength=1))
        self._is_shared = shared is not None
        self._tests = Tests(trees, digits, used) if shared is None else shared
        test_of = np.zeros(len(trees.feature), dtype=np.intp)
        test_of[used] = self._tests.number(trees, used)
        # Sorting by this puts idle right children last, and reads each test's bitmap once.
        order_of = test_of + len(self._tests) * (trees.feature.take(trees.children[:, 1]) < 0)

        place = np.zeros(len(plan.node), dtype=np.intp)
        place[: trees.n_trees] = 1
        self.size = 2
        self._steps: list[_Step] = []
        for level in plan.levels:
            mothers = level.start + np.flatnonzero(plan.born[level] >= 0)
            place[plan.born.take(mothers)] = place.take(mothers)
            freed = level.start + np.flatnonzero(plan.freed[level])
            child = plan.child.take(freed)
            place[child] = place[child + 1] = place.take(freed)
            states = level.start + np.flatnonzero(tested[level])
            if len(states):
                order = order_of.take(plan.node.take(states))
                states = states.take(order.argsort())
                child, rows = plan.child.take(states), self.size + np.arange(len(states))
                place[child], place[child + 1] = rows, rows + len(states)
                tests = test_of.take(plan.node.take(states))
                n_right = int(np.count_nonzero(order < len(self._tests)))
                self._steps.append(_Step(self.size, place.take(states), tests, n_right))
                self.size += 2 * len(states)
        self.leaf_bitmaps = place.take(plan.leaf_states)  # (leaves,)

    def fill(self, block: Block, room: int) -> Array:
        """(room, words) the bitmaps and some spare, valid until this thread's next walk."""
        write_tests = self._test_writer(block)
        arena = scratch("arena", (room, block.n_words), np.uint64)
        arena[0], arena[1] = 0, block.everyone
        for step in self._steps:
            whole = step._replace(n_right=len(step.tests))
            _split(
                arena[: step.start], whole, write_tests, arena[step.start :][: 2 * whole.n_right]
            )
        return arena

    def count(self, row_blocks: list[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state.

        Only left children are counted: a right child has the rest of its parent's rows.
        """
        counts = np.zeros(self.size)
        for block in row_blocks:
            checkpoint()
            counts[1] += block.n_rows if block.weights is None else block.weights.sum()
            write_tests, held = self._test_writer(block), block.everyone[None]
            for i, step in enumerate(self._relay):
                n = len(step.tests)
                out = scratch(f"level{i % 2}", (n + len(step.parents), block.n_words), np.uint64)
                _split(held, step, write_tests, out)
                counts[step.start : step.start + n] += _weigh(out[:n], block)
                held = out
        for start, parents, _, _ in self._steps:
            middle = start + len(parents)
            counts[middle : middle + len(parents)] = counts.take(parents) - counts[start:middle]
        return counts.take(self.leaf_bitmaps)

    @cached_property
    def _relay(self) -> list[_Step]:
        """The steps for two buffers used in turn, which stay in cache where all the bitmaps would
        not. Each step also copies over the bitmaps that a later one reads."""
        last_read, place = np.full(self.size, -1), np.zeros(self.size, dtype=np.intp)
        for i, step in enumerate(self._steps):
            last_read[step.parents] = i
        held, relay = np.array([1]), []
        for i, step in enumerate(self._steps):
            carried = held[last_read.take(held) > i]
            relay.append(step._replace(parents=place.take(np.append(step.parents, carried))))
            held = np.append(step.start + np.arange(2 * len(step.tests)), carried)
            place[held] = np.arange(len(held))
        return relay

    def _test_writer(self, block: Block) -> Writer:
        if self._is_shared:
            table = block.shared_bitmaps
        elif self._tests.all_ordered and self.size < 4 * len(self._tests):  # each is read once
            return partial(self._tests.fill_ordered, block)
        else:
            shape = (len(self._tests), block.n_words)
            table = self._tests.fill(block, scratch("tests", shape, np.uint64))
        # "clip" skips the bounds check, and with it a buffered copy of the output.
        return lambda which, out: np.take(table, which, axis=0, out=out, mode="clip")


def _split(source: Array, step: _Step, write_tests: Writer, out: Array) -> None:
    left, right = out[: len(step.tests)], out[len(step.tests) :]
    write_tests(step.tests, left)
    source.take(step.parents, axis=0, out=right, mode="clip")
    left &= right[: len(left)]
    right[: step.n_right] ^= left[: step.n_right]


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
