"""Coded rows, served in blocks."""

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.engine.block import Block
from treeexplore.engine.walks import Ensemble
from treeexplore.work import CORES

BLOCK_ROWS = 16384
KEPT_BYTES = 160 << 20  # blocks of a whole table are kept for the next call, up to this size


class Rows:
    def __init__(self, ensemble: Ensemble, codes: Array, weights: Array | None = None) -> None:
        """``codes`` is (channels, rows)."""
        self.ensemble, self.codes, self.weights = ensemble, codes, weights
        self.n_rows = int(codes.shape[1])
        tests = ensemble.shared_tests
        self.bytes_per_row = 2 * codes.itemsize * len(codes) + 16 + 256 * (weights is not None)
        self.bytes_per_row += (len(ensemble.digits) + len(tests or ())) // 8
        self._keeps = self.bytes_per_row * self.n_rows <= KEPT_BYTES
        self._usual = {(run.start, run.stop) for run in even_runs(self.n_rows)}
        self.plain: Array | None = None  # (outputs, rows) scores, NaN until they are needed
        self._kept: dict[tuple[int, int], Block] = {}

    def block(self, rows: Array) -> Block:
        key = int(rows[0]), int(rows[-1]) + 1
        is_usual = key in self._usual and np.array_equal(rows, np.arange(*key))
        if is_usual and key in self._kept:
            return self._kept[key]
        codes = self.codes[:, slice(*key)] if is_usual else self.codes.take(rows, axis=1)
        weights = None if self.weights is None else self.weights[rows]
        block = Block(self.ensemble.trees, self.ensemble.digits, codes, weights)
        if (tests := self.ensemble.shared_tests) is not None:
            block.shared_bitmaps = tests.fill(
                block, np.empty((len(tests), block.n_words), np.uint64)
            )
        if is_usual and self._keeps:
            self._kept[key] = block
        return block


def even_runs(n_rows: int, most: float = BLOCK_ROWS) -> list[slice]:
    """Blocks of whole words, of about the same size, and as many for each core."""
    n_blocks = max(1, -(-n_rows // int(np.clip(most, 64, BLOCK_ROWS))))
    if n_rows > BLOCK_ROWS // 2:
        n_blocks += -n_blocks % CORES
    return blocks(n_rows, max(64, 64 * -(-n_rows // (64 * n_blocks))))
