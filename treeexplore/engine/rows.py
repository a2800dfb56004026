"""Coded rows, served in blocks."""

import copy
import threading
from collections.abc import Iterator

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.block import Block
from treeexplore.engine.memory import BATCH_BYTES
from treeexplore.engine.routes import Route, takes
from treeexplore.engine.tiled_block import MAX_TILED_ROWS, TiledBlock
from treeexplore.engine.workspace import Workspace

BLOCK_ROWS = 16384


class CodedRows:
    def __init__(self, workspace: Workspace, codes: Array, weights: Array | None = None) -> None:
        """``codes`` is (channels, rows)."""
        self.workspace, self.codes, self.weights = workspace, codes, weights
        self.n_rows = int(codes.shape[1])
        self.bytes_per_row = 2 * codes.itemsize * len(codes) + 16 + 256 * (weights is not None)
        self.bytes_per_row += workspace.n_lines // 8
        self.plain: Array | None = None  # (outputs, rows) scores, NaN until they are needed
        n_kept = self.n_rows * takes(
            Route.KEPT_BLOCKS, self.bytes_per_row * self.n_rows <= BATCH_BYTES
        )
        self._kept: dict[tuple[bool, int, int], Block | None] = {
            (tiled, run.start, run.stop): None
            for tiled in (False, True)
            for run in counting_runs(n_kept, tiled=tiled)
        }

    def on(self, subset: Workspace) -> "CodedRows":
        """The same rows and kept blocks, for some of the trees."""
        rows = copy.copy(self)
        rows.workspace, rows.plain = subset, None
        return rows

    def block(self, rows: Array, *, tiled: bool = False) -> Block:
        start, stop = int(rows[0]), int(rows[-1]) + 1
        is_run = stop - start == len(rows) and np.array_equal(rows, np.arange(start, stop))
        key = tiled, start, stop
        if is_run and (block := self._kept.get(key)) is not None:
            return block
        codes = self.codes[:, start:stop] if is_run else self.codes.take(rows, axis=1)
        weights = None if self.weights is None else self.weights[rows]
        if tiled:
            block = TiledBlock(self.workspace.tiling, codes, weights)
        else:
            block = Block(self.workspace.trees, self.workspace.digits, codes, weights)
        if is_run and key in self._kept:
            self._kept[key] = block
        return block


class SharedBlocks:
    """The blocks of some rows, for threads to share. Each is made by the first that needs it."""

    def __init__(self, rows: CodedRows, which: Array, *, tiled: bool) -> None:
        self._rows, self._tiled = rows, tiled
        self._pieces = [which[run] for run in counting_runs(len(which), tiled=tiled)]
        self._locks = [threading.Lock() for _ in self._pieces]
        self._made: dict[int, Block] = {}

    def starting_at(self, turn: int) -> Iterator[Block]:
        """Neighbouring turns start far apart, so that they seldom wait for each other."""
        n = len(self._pieces)
        for i in np.roll(np.arange(n), -int(0.618 * turn * n)).tolist():
            with self._locks[i]:
                if i not in self._made:
                    self._made[i] = self._rows.block(self._pieces[i], tiled=self._tiled)
            yield self._made[i]


def counting_runs(n_rows: int, *, tiled: bool) -> list[slice]:
    """Tiled blocks are large: the more rows there are to sort, the more alike are a tile's."""
    if not (tiled and n_rows):
        return even_runs(n_rows)
    return blocks(n_rows, -(-n_rows // -(-n_rows // MAX_TILED_ROWS)))


def even_runs(n_rows: int, most: float = BLOCK_ROWS) -> list[slice]:
    """Blocks of whole words, of about the same size, and an even number of them."""
    n_blocks = max(1, -(-n_rows // int(np.clip(most, 64, BLOCK_ROWS))))
    if n_rows > BLOCK_ROWS // 2:
        n_blocks += n_blocks % 2
    return blocks(n_rows, max(64, 64 * -(-n_rows // (64 * n_blocks))))
