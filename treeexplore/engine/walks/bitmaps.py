"""The walk for shallow trees: the rows at a state are a bitmap, and a split is an AND."""

from collections.abc import Iterable

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.block import Block
from treeexplore.engine.digits import Digits
from treeexplore.engine.memory import scratch
from treeexplore.engine.plan import Plan
from treeexplore.engine.split_bitmaps import DistinctSplits
from treeexplore.engine.walks.schedule import Schedule, Step
from treeexplore.work import checkpoint


class BitmapWalk:
    def __init__(self, plan: Plan, alive: Array, digits: Digits) -> None:
        self.schedule = Schedule(plan, alive)
        self._splits = DistinctSplits(plan.trees, digits, self.schedule.nodes)

    def fill(self, block: Block, room: int) -> Array:
        """(room, words) the bitmaps and some spare, valid until this thread's next walk."""
        tests = self._splits.bitmaps(block)
        arena = scratch("arena", (room, block.n_words), np.uint64)
        arena[0], arena[1] = 0, block.everyone
        held = arena[1:2]
        for step in self.schedule.steps:
            out = arena[step.start :][: 2 * len(step.parents)]
            self._split(held, step._replace(n_right=len(step.parents)), tests, out)
            held = out
        return arena

    def count(self, row_blocks: Iterable[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state."""
        total, went_left = 0.0, np.zeros(len(self.schedule.nodes))
        for block in row_blocks:
            total += block.weight
            checkpoint()
            tests, held = self._splits.bitmaps(block), block.everyone[None]
            # Two buffers used in turn stay in cache, where all the bitmaps would not.
            for i, step in enumerate(self.schedule.steps):
                n = len(step.parents)
                out = scratch(f"level{i % 2}", (2 * n, block.n_words), np.uint64)
                self._split(held, step, tests, out)
                went_left[step.states] += weigh(out[:n], block)
                held = out
        return self.schedule.leaf_counts(total, went_left)

    def _split(self, held: Array, step: Step, tests: Array, out: Array) -> None:
        left, right = out[: len(step.parents)], out[len(step.parents) :]
        # "clip" skips the bounds check, and with it a buffered copy of the output.
        tests.take(self._splits.place[step.states], axis=0, out=left, mode="clip")
        held.take(step.parents, axis=0, out=right, mode="clip")
        left &= right
        right[: step.n_right] ^= left[: step.n_right]


def weigh(bitmaps: Array, block: Block) -> Array:
    """(bitmaps,) the total weight of the rows in each."""
    if block.weights is None:
        return np.bitwise_count(bitmaps).sum(axis=1, dtype=np.uint16)  # type: ignore[no-any-return]
    totals = np.zeros(len(bitmaps))
    places = 256 * np.arange(8 * block.n_words)
    # A strip of byte places at a time keeps its part of the table in cache.
    for strip in blocks(len(places), 128):
        for piece in blocks(len(bitmaps), 512):
            index = bitmaps[piece].view(np.uint8)[:, strip] + places[strip]
            totals[piece] += np.einsum("sp->s", block.weight_table.take(index, mode="clip"))
    return totals
