"""The walk that counts in deep trees: bitmaps cut into tiles, of which only the filled are kept.

Most of its time goes on fetching three lines for each tile from a table that misses the cache.
Smaller blocks would fit, but make more tiles and more calls; wider tiles miss less, but hold more
empty words. Handing sparse tiles over to pairs costs as much in extracting bits as it saves.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array, offsets, weighted_blocks
from treeexplore.engine.block import Block
from treeexplore.engine.memory import scratch
from treeexplore.engine.plan import Plan
from treeexplore.engine.tiled_block import TILE_WORDS, TiledBlock, Tiling
from treeexplore.engine.walks.schedule import Schedule, Step
from treeexplore.work import checkpoint

PIECE_TILES = 1 << 15  # split at a time
MAX_STEP_TILES = 1 << 20  # past this, a block is walked in parts


class _Tiles(NamedTuple):
    """The bitmaps that one step wrote."""

    bits: Array  # (tiles, TILE_WORDS) left children, then right children
    position: Array  # (tiles / 2,) where in a line each lies; the same for both halves
    filled: Array  # the tiles that hold a row, bitmap after bitmap
    starts: Array  # (bitmaps + 1,) each bitmap's run of `filled`


class TileWalk:
    def __init__(self, plan: Plan, alive: Array, tiling: Tiling) -> None:
        self._schedule = Schedule(plan, alive)
        self._lines = tiling.lines_for(plan.trees, self._schedule.nodes)

    def count(self, row_blocks: Iterable[Block]) -> Array:
        """(leaves,) the rows, or their weight, at each leaf state."""
        total, went_left = 0.0, np.zeros(len(self._schedule.nodes))
        for block in row_blocks:
            total += block.weight
            assert isinstance(block, TiledBlock)
            done, width = 0, block.n_tiles
            while done < block.n_tiles:
                found = self._walk(block, np.arange(done, min(done + width, block.n_tiles)))
                if found is None:
                    width = -(-width // 3)
                else:
                    went_left += found
                    done += width
        return self._schedule.leaf_counts(total, went_left)

    def _walk(self, block: TiledBlock, position: Array) -> Array | None:
        """The weight that each tested state sends left, of the rows in some tiles of the block.
        None if that would take too much memory."""
        went_left, width = np.zeros(len(self._schedule.nodes)), len(position)
        everyone = block.everyone.reshape(-1, TILE_WORDS)[position]
        held = _Tiles(everyone, position.astype(np.uint8), np.arange(width), np.array([0, width]))
        for i, step in enumerate(self._schedule.steps):
            checkpoint()
            starts = offsets(np.diff(held.starts).take(step.parents))
            if starts[-1] > MAX_STEP_TILES and width > 1:
                return None
            lines = self._lines[: 2 + block.has_gaps, step.states]
            held = _split(block, held, step, lines, starts, went_left[step.states], i % 2)
        return went_left


def _split(
    block: TiledBlock,
    held: _Tiles,
    step: Step,
    lines: Array,
    starts: Array,
    weights: Array,
    turn: int,
) -> _Tiles:
    """One step, whose states have the runs of tiles at (states + 1,) ``starts``. Writes the weight
    that each sends left to ``weights``. Two buffers take turns."""
    n, n_right = int(starts[-1]), int(starts[step.n_right])
    room = max(n, MAX_STEP_TILES)  # a buffer that grew would touch fresh pages each time
    bits = scratch(f"level{turn}", (2 * room, TILE_WORDS), np.uint64)
    position = scratch(f"position{turn}", (room,), np.uint8)[:n]
    in_word = scratch("in_word", bits.shape, np.uint8)  # not 0 where a word holds a row

    reached = np.flatnonzero(np.diff(starts) > 0)
    begins = np.append(starts.take(reached), n)
    sizes, lines = np.diff(begins), lines.take(reached, axis=1) * block.n_tiles
    shift = held.starts.take(step.parents.take(reached)) - begins[:-1]
    for run in weighted_blocks(sizes, PIECE_TILES):
        start, stop = begins[run.start], begins[run.stop]
        source = np.repeat(shift[run], sizes[run])
        source += np.arange(start, stop)
        source = held.filled.take(source, mode="clip")
        here = held.position.take(source, out=position[start:stop], mode="wrap").astype(np.intp)
        left, right = bits[start:stop], bits[n + start : n + min(stop, n_right)]
        spare = scratch("spare", left.shape, np.uint64)
        _write_tests(block, np.repeat(lines[:, run], sizes[run], axis=1), here, left, spare)
        parents = held.bits.take(source, axis=0, out=spare, mode="clip")
        left &= parents
        np.bitwise_xor(left[: len(right)], parents[: len(right)], out=right)
        counts = np.bitwise_count(left, out=in_word[start:stop])
        weights[reached[run]] = block.weigh(left, counts, here, begins[run] - start)
        np.not_equal(right, 0, out=in_word[n + start :][: len(right)].view(bool))

    filled = np.flatnonzero(in_word[: n + n_right].view(f"u{TILE_WORDS}") != 0)
    ends = np.concatenate([starts, n + starts[1 : step.n_right + 1]])
    return _Tiles(bits, position, filled, np.searchsorted(filled, ends))


def _write_tests(
    block: TiledBlock, lines: Array, position: Array, out: Array, spare: Array
) -> None:
    """``lines`` are as in ``Tiling.lines_for``, but counted in tiles."""
    lines += position
    block.tiles.take(lines[0], axis=0, out=out, mode="clip")
    out &= block.tiles[block.n_tiles :].take(lines[1], axis=0, out=spare, mode="clip")
    for place in lines[1:]:
        out |= block.tiles.take(place, axis=0, out=spare, mode="clip")
