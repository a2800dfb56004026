"""Curves from a sample of the rows, with a 95% band around each whole curve.

Rows are drawn with replacement, in proportion to their weight. A curve is then a plain mean of
independent draws, however uneven the weights, and each part of a Dask table can draw on its own.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array, offsets
from treeexplore.compute import bands
from treeexplore.compute.evaluator import Evaluator, Part, Request, group_rows, group_totals
from treeexplore.compute.moments import Moments, Tally
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import Source
from treeexplore.data.column import is_number
from treeexplore.data.groups import Groups
from treeexplore.errors import InputError

FIRST_DRAWS = 1000  # of each group
MOST = 0.5  # of the rows: a larger sample saves too little to give up exactness for
MARGIN = 1.1  # on the draws that should be enough, so that one more stage is the last
PROBED_ROWS = 100_000
GOALS = (0.01, 0.003)  # of the curves' range: good enough to read, and then about a pixel
MOST_NARROWED = 1 / 8  # of the rows, since the exact pass that follows starts afresh
GROWTH = 8  # at most, from one stage to the next


class Estimate(NamedTuple):
    tally: Tally  # its rows and weights are those of the whole groups
    errors: list[Array] | None  # for each summary, half the band's width at each mean
    n_sampled: Array  # (groups,) the rows that were scored


def tally_within(
    source: Source, request: Request, groups: Groups, tolerance: float, seed: Any = 0
) -> Estimate:
    """Sample until no error exceeds ``tolerance``. If that would take most of the rows, the result
    is exact and has no errors. A group too small to sample is exact on its own."""
    if isinstance(tolerance, bool) or not is_number(tolerance) or not 0 < tolerance < np.inf:
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}.")
    sample, wanted = _Sample(source, request, groups, seed), np.full(len(groups), FIRST_DRAWS * 1.0)
    while sample.saves_work(wanted):
        with work.part(0.9 if sample.has_begun else 0.1):
            estimate = sample.grow_to(wanted)
        needed = sample.draws_for(tolerance)
        if (needed <= sample.n_draws).all():
            return estimate
        wanted = np.where(needed > sample.n_draws, MARGIN * needed, sample.n_draws)
    tally = source.tally(request, groups)
    return Estimate(tally, None, tally.n_rows)


def narrowing(
    source: Source, request: Request, groups: Groups, seed: Any = 0
) -> Iterator[Estimate]:
    """Estimates from a growing sample, for a picture. Each stage scores only its new rows, and
    goes no further than the next of ``GOALS``. It ends when exact curves are worth waiting for."""
    sample, wanted = _Sample(source, request, groups, seed), np.full(len(groups), FIRST_DRAWS * 1.0)
    while sample.saves_work(wanted):
        yield (estimate := sample.grow_to(wanted))
        means = [m.mean.reshape(*m.mean.shape[:2], -1) for m in estimate.tally.summaries]
        span = np.ptp(np.concatenate(means, axis=-1), axis=-1).max()
        needed = GROWTH * wanted  # curves that look flat give nothing to aim for
        for goal in GOALS if span > 0 else ():
            if ((needed := sample.draws_for(goal * span)) > sample.n_draws).any():
                break
        most = MOST_NARROWED * estimate.tally.n_rows
        if ((needed <= sample.n_draws) | (wanted >= most)).all():
            return
        wanted = np.clip(np.minimum(MARGIN * needed, most), MARGIN * wanted, GROWTH * wanted)


class _Sample:
    def __init__(self, source: Source, request: Request, groups: Groups, seed: Any) -> None:
        self._source, self._request, self._groups = source, request, groups
        self._rng = _generator(seed)
        with work.part(0):
            self._n_rows, self._weight = np.sum(list(source.run([_size_task], groups)), axis=0)
        self.n_draws = np.zeros(len(groups))  # infinite once a group has been taken whole
        self._n_scored = np.zeros(len(groups), dtype=np.intp)
        self._moments: list[Moments] = []
        self._critical: list[Array] = []  # for each summary, (groups,)
        self._reach = 0.0

    @property
    def has_begun(self) -> bool:
        return bool(self._moments)

    def saves_work(self, wanted: Array) -> bool:
        rows = np.where(wanted > MOST * self._n_rows, self._n_rows, wanted)
        return bool(self._weight.any() and rows.sum() <= MOST * self._n_rows.sum())

    def grow_to(self, wanted: Array) -> Estimate:
        """To about so many draws of each group."""
        is_whole = (wanted > MOST * self._n_rows) | (self._weight == 0)
        is_open = np.isfinite(self.n_draws)
        more = np.where(
            is_whole, np.inf, np.maximum(wanted - np.where(is_open, self.n_draws, 0), 0)
        )
        more[~is_open] = 0
        is_first = not self.has_begun
        task = partial(_stage_task, self._request, self._draw(more), is_first)
        stages = self._source.run([task], self._groups)
        n_scored, found = next(stages)
        for own_scored, own in stages:
            n_scored += own_scored
            for ours, theirs in zip(found, own, strict=True):
                ours.absorb(theirs)
        if is_first:
            self._begin(found)
        else:
            for ours, theirs in zip(self._moments, found, strict=True):
                ours.weight[np.isinf(more)] = 0  # the whole group replaces its sample
                ours.absorb(theirs)
        self._n_scored = np.where(np.isinf(more), 0, self._n_scored) + n_scored
        self.n_draws = np.where(is_whole | ~is_open, np.inf, self._moments[0].weight)
        return self._estimate()

    def draws_for(self, tolerance: float) -> Array:
        """(groups,) how many draws bring every error within the tolerance."""
        needed = [
            bands.draws_for(tolerance, variance.reshape(len(z), -1).max(axis=1), z, self._reach)
            for z, variance in self._variances()
        ]
        return np.asarray(np.max(needed, axis=0))

    def _begin(self, found: list[Moments]) -> None:
        for summary, moments in zip(self._request.summaries, found, strict=True):
            assert moments.scatter is not None
            n_points = self._request.shape(summary)[-1]
            variance, of_steps = np.split(moments.scatter, [n_points], axis=-1)
            self._critical.append(np.array(list(map(bands.critical_value, variance, of_steps))))
            self._moments.append(moments.strip((..., slice(n_points))))
        reach = _known_reach(self._source.evaluator, self._request, self._source.head)
        if reach is None:
            draw = self._draw(np.full(len(self._weight), PROBED_ROWS / len(self._weight)))
            with work.part(0):
                task = partial(_extremes_task, self._request, draw)
                reach = np.ptp(
                    np.hstack(list(self._source.run([task], self._groups))), axis=1
                ).max()
        self._reach = float(reach)

    def _draw(self, n_draws: Array) -> "_Draw":
        return _Draw(n_draws, self._weight, int(self._rng.integers(1 << 62)))

    def _variances(self) -> Iterator[tuple[Array, Any]]:
        return zip(self._critical, (moments.scatter for moments in self._moments), strict=True)

    def _estimate(self) -> Estimate:
        errors, summaries = [], []
        for moments, (z, variance) in zip(self._moments, self._variances(), strict=True):
            n = np.maximum(self.n_draws, 1)
            errors.append(bands.half_width(variance.T / n, n, z, self._reach).T)
            spread = variance.copy() if self._request.spread else None
            summaries.append(Moments(self._weight.copy(), moments.mean.copy(), spread))
        return Estimate(Tally(self._n_rows.astype(np.intp), summaries), errors, self._n_scored)


class _Draw(NamedTuple):
    """About ``n_draws`` of each group, over all parts. Infinity takes the group whole."""

    n_draws: Array
    weight: Array  # of each whole group
    seed: int

    def from_part(self, part: Part, groups: Groups) -> tuple[Part, Array]:
        """The rows drawn, weighted by how often, and (rows,) the group of each, ascending."""
        rng, chosen, counts = np.random.default_rng([self.seed, part.number]), [], []
        members = group_rows(groups.assign(part.table), len(groups))
        for rows, n_draws, whole in zip(members, self.n_draws, self.weight, strict=True):
            weights = np.ones(len(rows)) if part.weights is None else part.weights.take(rows)
            if np.isinf(n_draws) or not len(rows):
                chosen.append(rows)
                counts.append(weights)
                continue
            # A Poisson number from each part makes the draws independent, whatever the parts.
            ends = np.cumsum(weights / (whole or 1))
            spots = np.sort(rng.random(rng.poisson(n_draws * ends[-1]))) * ends[-1]
            places, times = np.unique(ends[:-1].searchsorted(spots, "right"), return_counts=True)
            chosen.append(rows.take(places))
            counts.append(times.astype(float))
        sample = part.take(np.concatenate(chosen), weights=np.concatenate(counts))
        return sample, np.repeat(np.arange(len(groups)), list(map(len, chosen)))


def _size_task(_: Evaluator, part: Part, groups: Groups) -> Array:
    """(2, groups) rows and weights."""
    member_of = groups.assign(part.table)
    return np.stack([group_totals(member_of, w, len(groups))[:, 0] for w in (None, part.weights)])


def _stage_task(
    request: Request, draw: _Draw, is_first: bool, evaluator: Evaluator, part: Part, groups: Groups
) -> tuple[Array, list[Moments]]:
    """(groups,) the rows scored, and each summary's moments. At the first stage, the last axis of
    a small grid goes on with the steps between its points."""
    sample, group = draw.from_part(part, groups)
    n_scored, found = np.bincount(group, minlength=len(groups)), []
    for summary in request.summaries:
        own = replace(request, summaries=(summary,), spread=True)
        n_outputs = len(evaluator.outputs_on(request.output))
        with work.part(1 / len(request.summaries)):
            if is_first and len(own.strips(summary, n_outputs)) == 1:
                found.append(_with_steps(evaluator, sample, own, offsets(n_scored)))
            else:
                found += evaluator.row_moments(sample, group[None], len(groups), own)
    return n_scored, found


def _with_steps(evaluator: Evaluator, sample: Part, request: Request, starts: Array) -> Moments:
    """Of groups whose rows begin at ``starts``."""
    (summary,), weights = request.summaries, np.asarray(sample.weights)
    *others, n_points = (len(evaluator.outputs_on(request.output)), *request.shape(summary))

    def reduce(run: slice, values: Array) -> Moments:
        both = np.concatenate([values, np.diff(values, axis=-2)], axis=-2)
        group = starts.searchsorted(np.arange(run.start, run.stop), "right") - 1
        return Moments.by_group(both, group[None], len(starts) - 1, weights[run], spread=True)

    total = Moments.empty(len(starts) - 1, (*others, 2 * n_points - 1), spread=True)
    for moments in evaluator.score_blocks(sample, request, summary, np.arange(starts[-1]), reduce):
        total.absorb(moments)
    return total


def _extremes_task(
    request: Request, draw: _Draw, evaluator: Evaluator, part: Part, groups: Groups
) -> Array:
    """(outputs, 2 or 0) the least and the greatest prediction among the rows drawn."""
    sample, group = draw.from_part(part, groups)
    if not len(group):
        return np.zeros((len(evaluator.outputs_on(request.output)), 0))
    scores = evaluator.score_at(sample, {}, np.arange(len(group)), request.output)
    return np.stack([scores.min(axis=1), scores.max(axis=1)], axis=1)


def _known_reach(evaluator: Evaluator, request: Request, part: Part) -> float | None:
    """How far apart two rows' results can lie, where the model says so."""
    if evaluator.is_classifier and request.output == "response":
        return 1.0
    is_sum = isinstance(evaluator, Shortcircuit) and evaluator.is_linear(request.output)
    if (forest := evaluator.forest) is None or not is_sum or isinstance(part.offset, np.ndarray):
        return None
    leaves = np.where(forest.feature[:, None] < 0, forest.value, np.nan)
    low, high = (extreme.reduceat(leaves, forest.starts[:-1]) for extreme in (np.fmin, np.fmax))
    return float(np.bincount(forest.tree_output, (high - low).max(axis=1)).max())


def _generator(seed: Any) -> np.random.Generator:
    try:
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(1 << 31)
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be None, an integer from 0 or a NumPy generator, not {seed!r}."
        ) from None
