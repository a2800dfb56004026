"""Symmetric trees on columns whose codes are known for each kind of row at each point.

CatBoost's statistics are such columns. A test is answered once for a kind, not for each row, and
a row's answers to a tree's tests, as a byte, name its leaf.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array, blocks
from treeexplore.engine import CodedTrees

LEVELS = range(1, 9)  # whose answers fit a byte
PIECE_VALUES = 1 << 18  # rows times points at a time


class ByKind(NamedTuple):
    codes: Array  # (points, kinds)
    kind: Array  # (rows,)


def sums_by_kind(
    trees: CodedTrees, splits: Array, codes: Array, varied: Mapping[int, ByKind], n_points: int
) -> Array:
    """(outputs, points, rows) sums of leaves. ``splits`` is as ``level_splits`` gives it, and the
    (channels, rows) ``codes`` hold for every channel that is not ``varied``."""
    n_rows, width = codes.shape[1], trees.value.shape[1]
    own_answers = np.zeros((trees.n_trees, n_rows), dtype=np.uint8)
    # For each tree and each array of kinds that it needs: those, and (kinds, points) answers.
    tests: list[dict[int, tuple[Array, Array]]] = [{} for _ in range(trees.n_trees)]
    leaves = trees.starts[:-1, None]  # (trees, answers)
    for level, own in enumerate(splits):
        below = trees.children[leaves, ::-1].swapaxes(1, 2).reshape(trees.n_trees, -1)
        leaves = np.where(below < 0, np.tile(leaves, 2), below)
        (deep,) = np.nonzero(own >= 0)
        channels = trees.channel[own[deep]]
        last = trees.missing_code[channels, None]
        answers = trees.goes_left(own[deep, None], np.minimum(np.arange(last.max() + 1), last))
        for tree, channel, bits in zip(deep, channels, answers * np.uint8(1 << level), strict=True):
            if (found := varied.get(channel)) is None:
                own_answers[tree] |= bits.take(codes[channel])
            else:
                _, others = tests[tree].get(id(found.kind), (None, 0))
                tests[tree][id(found.kind)] = found.kind, bits.take(found.codes.T) | others
    values = np.ascontiguousarray(trees.value[leaves].swapaxes(1, 2))
    total = np.zeros((trees.n_outputs, n_rows, n_points))

    def add(run: slice) -> None:
        spare = np.empty((run.stop - run.start, n_points))
        for tree, first in enumerate(trees.tree_output):
            answers = np.repeat(own_answers[tree, run], n_points).reshape(spare.shape)
            for kind, bits in tests[tree].values():
                answers |= bits.take(kind[run], axis=0)
            for column in range(width):
                total[first + column, run] += values[tree, column].take(
                    answers, None, spare, "clip"
                )

    list(work.in_parallel(add, blocks(n_rows, 1 + min(n_rows // 2, PIECE_VALUES // n_points))))
    return total.swapaxes(1, 2)
