"""How wide a band must be for a sampled curve to lie wholly inside it 95% of the time."""

from statistics import NormalDist
from typing import Any

import numpy as np

from treeexplore.arrays import Array, in_units_of
from treeexplore.compute.moments import Moments

MISS = 0.05
# A sample may hold none of some rare rows, and then its variance says nothing of them. So the band
# is as wide as if it had this many more rows, each as far from the mean as a row can be.
UNSEEN_ROWS = 4
ROWS_FOR_STEPS = 256


def critical_value(variance: Array, of_steps: Array) -> float:
    """The standard errors that a band needs, from the rows' (..., points) variances, and those of
    their (..., points - 1) steps between neighbouring points, or none of them.

    Bonferroni's bound counts each point. Neighbours mostly err together, so the bound of Hunter
    and Worsley counts each line of points once, and then only the angles between neighbours.
    """
    bonferroni = NormalDist().inv_cdf(1 - MISS / 2 / variance.size)
    if not of_steps.size:
        return bonferroni
    before, after = variance[..., :-1], variance[..., 1:]
    scale = 2 * np.sqrt(before) * np.sqrt(after)
    cosine = np.divide(before + after - of_steps, scale, out=np.zeros(scale.shape), where=scale > 0)
    turning = np.arccos(cosine.clip(-1, 1)).sum(where=of_steps > 0)
    # From z = 1.96 on, the two normal tails hold under 0.41 * exp(-z ** 2 / 2).
    chances = 0.41 * variance[..., 0].size + turning / np.pi
    return min(bonferroni, float(np.sqrt(2 * np.log(chances / MISS))))


def half_width(variance_of_mean: Array, n: Any, critical: Any, reach: float) -> Array:
    """For a mean of ``n`` rows, where no two rows can lie over ``reach`` apart."""
    return np.asarray(critical * np.sqrt(variance_of_mean + UNSEEN_ROWS * (reach / n) ** 2))


def draws_for(tolerance: float, variance: Array, critical: Array, reach: float) -> Array:
    """The n at which ``half_width`` comes down to the tolerance, given the rows' variance."""
    with np.errstate(over="ignore"):
        plain = (critical * np.sqrt(variance) / tolerance) ** 2
        unseen = UNSEEN_ROWS * (critical * reach / tolerance) ** 2
        return np.asarray(plain / 2 + np.sqrt(plain**2 / 4 + unseen))


def band(
    curves: Array, weights: Array | None, n_population: int, reach: float | None = None
) -> tuple[Array, Array]:
    """The (outputs, points) mean and half width, from the (outputs, points, rows) curves of rows
    that were drawn with equal chances and without replacement.

    ``reach`` is 1 for probabilities, and otherwise the curves' own range. Such a sample can miss
    a row of great weight, which ``sampling`` does not.
    """
    n_rows = curves.shape[-1]
    weights = np.ones(n_rows) if weights is None else in_units_of(weights.sum(), weights)
    mean, left_out = Moments.of(curves, weights, spread=False).mean[0], 1 - n_rows / n_population
    if left_out <= 0 or np.count_nonzero(weights) < 2:
        return mean, np.full(mean.shape, np.inf if left_out > 0 else 0.0)
    squares, deviations = (weights / weights.sum()) ** 2, curves - mean[..., None]
    variance_of_mean = np.einsum("...r,...r,r->...", deviations, deviations, squares)
    some = curves[..., :: 1 + n_rows // ROWS_FOR_STEPS]
    critical = critical_value(some.var(axis=-1), np.diff(some, axis=-2).var(axis=-1))
    reach = float(np.ptp(curves)) if reach is None else reach
    width = half_width(variance_of_mean, 1 / squares.sum(), critical, reach)
    return mean, width * np.sqrt(left_out)
