"""What keeps a report from telling of single rows.

A report holds two kinds of number about rows. Sums over bins are exact, so no combination of bins
may come down to a few rows: ``exposing_combinations`` looks for one. Counts in histograms are too
many for that, so ``blurred`` pools and rounds them.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from treeexplore.arrays import Array, blocks

LEAST_ROWS = 5
# Both would be 1 for a combination that isolates rows exactly. These also rule out near misses.
_MOST_LEVERAGE, _MOST_CONCENTRATION = 0.5, 0.9
_BLOCK_VALUES = 1 << 21


def blurred(counts: Array, *, is_ordered: bool) -> Array:
    """(..., bars) counts of rows, in multiples of five, and zero where there are fewer.

    Along an ordered axis, a stretch whose halves are both too thin shares its count evenly.
    """
    if not is_ordered or counts.shape[-1] < 2:
        return np.where(counts < LEAST_ROWS, 0, LEAST_ROWS * np.round(counts / LEAST_ROWS))
    halves = np.array_split(counts, 2, axis=-1)
    apart = np.concatenate([blurred(half, is_ordered=True) for half in halves], axis=-1)
    together = blurred(counts.sum(axis=-1, keepdims=True), is_ordered=False) / counts.shape[-1]
    return np.where(apart.any(axis=-1, keepdims=True), apart, together)


class Overlaps:
    """How the bands of some columns share rows. ``bands`` is (columns, rows)."""

    def __init__(self, bands: Array, sizes: Sequence[int]) -> None:
        self._bands = bands
        self._runs = [slice(end - n, end) for n, end in zip(sizes, np.cumsum(sizes), strict=True)]
        self._shared = np.zeros((sum(sizes), sum(sizes)))
        for a, b in combinations_with_replacement(range(len(sizes)), 2):
            pair = bands[a].astype(np.intp) * sizes[b] + bands[b]
            counts = np.bincount(pair, minlength=sizes[a] * sizes[b]).reshape(sizes[a], sizes[b])
            self._shared[self._runs[a], self._runs[b]] = counts
            self._shared[self._runs[b], self._runs[a]] = counts.T

    def exposing_combinations(self, bin_of: Sequence[Array]) -> Iterator[list[Array]]:
        """Combinations of bins that come too near to isolating a few rows, as a factor for each
        band of each column. ``bin_of`` gives the bin of each band of each column.

        If there is none, every nonzero combination involves five rows or more. For let P project
        on the span of the bins' indicators, and let v = Pv be nonzero on at most four rows. At the
        row i where |v| is largest, the four largest |P[i, j]| then add up to 1 or more. By
        Cauchy-Schwarz, that row's leverage P[i, i] is at least 1/4, so only such rows are tried.
        """
        inverse = self._inverse(bin_of)
        reach = self._at_rows(np.sqrt(np.diag(inverse).clip(min=0)))  # bounds the leverage's root
        least = 1 / (LEAST_ROWS - 1) - 1e-6
        suspects = np.flatnonzero(reach**2 >= least)
        n_rows, first = self._bands.shape[1], np.array([run.start for run in self._runs])
        for block in blocks(len(suspects), 1 + _BLOCK_VALUES // len(first) ** 2):
            own = self._bands[:, suspects[block]].T + first  # (suspects, columns)
            leverage = inverse[own[:, :, None], own[:, None, :]].sum(axis=(1, 2))
            for suspect in np.flatnonzero(leverage >= least):
                factors = inverse[own[suspect]].sum(axis=0)
                if leverage[suspect] <= _MOST_LEVERAGE:
                    pull = np.partition(np.abs(self._at_rows(factors)), n_rows - LEAST_ROWS + 1)
                    if pull[1 - LEAST_ROWS :].sum() <= _MOST_CONCENTRATION:
                        continue
                yield [factors[run] for run in self._runs]

    def _inverse(self, bin_of: Sequence[Array]) -> Array:
        """(bands, bands) such that P[i, j] is its sum over the bands of rows i and j."""
        pieces = []
        for run, own in zip(self._runs, bin_of, strict=True):
            pieces.append(np.zeros((len(self._shared), own.max() + 1)))
            pieces[-1][run] = own[:, None] == np.arange(own.max() + 1)
        member = np.hstack(pieces)
        member /= np.sqrt(np.diag(self._shared) @ member)  # so that one tolerance suits all sizes
        inverse = np.linalg.pinv(member.T @ self._shared @ member, 1e-11, hermitian=True)
        return np.asarray(member @ inverse @ member.T)

    def _at_rows(self, by_band: Array) -> Array:
        """(rows,) the sum of the values of each row's bands."""
        return np.asarray(
            sum(by_band[run].take(own) for run, own in zip(self._runs, self._bands, strict=True))
        )
