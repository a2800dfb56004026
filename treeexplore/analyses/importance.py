"""What matters: each feature's effect, interaction strength and permutation importance.

All three come from the rows' own curves at the feature's own values. With ``c`` a row's curve,
``mean(c)`` is its mean over those values, which is its dependence on all the *other* features.
So Friedman's residual is ``c(own value) - mean(c) - dependence(own value)``, and the mean loss
over every possible shuffle is the mean of ``loss(y, c)``.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.effects import (
    centered,
    effects,
    is_counted,
    largest_first,
    request_at,
    variance,
)
from treeexplore.analyses.losses import Loss, choose_loss
from treeexplore.analyses.own_values import OwnValues, own_values
from treeexplore.analyses.slicing import Slice, counted_rows
from treeexplore.analyses.study import Study
from treeexplore.analyses.targets import targets
from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.moments import Moments
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.data.column import objects
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.errors import InputError
from treeexplore.model.node_table import Output, check_output

COLUMNS = ["effect", "interaction", "loss_increase"]
N_SAMPLES = 8
CACHED_VALUES = 1 << 17  # losses are taken so many at a time, to stay in the processor's cache


@dataclass(frozen=True)
class Budget:
    """A feature is sampled if it has more than ``steps``, and rows x steps exceed ``values``."""

    steps: int
    values: float
    sample_rows: int


ENGINE_BUDGET = Budget(steps=1024, values=5e8, sample_rows=4096)
COMPLEX_BUDGET = Budget(steps=1024, values=1e8, sample_rows=2048)  # more than a sum of leaves
NAIVE_BUDGET = Budget(steps=256, values=1e7, sample_rows=500)


def importance(
    study: Study,
    features: Sequence[int] | None = None,
    *,
    where: Where = None,
    output: Output = "response",
    loss: Any = None,
) -> pd.DataFrame:
    """As ``Explorer.importance``, which documents the columns."""
    check_output(output)
    features = range(len(study.binding.features)) if features is None else features
    loss, rows = _loss_for(study, loss), Slice(study.source, where)
    budget = ENGINE_BUDGET if isinstance(study.evaluator, Shortcircuit) else COMPLEX_BUDGET
    budget = NAIVE_BUDGET if study.evaluator.method == "naive" else budget
    most_steps = max(budget.steps, budget.values / rows.n_rows)
    own = {
        f: v for f, v in own_values(study.source, features, where).items() if len(v) <= most_steps
    }
    found, errors = np.zeros((2, len(study.binding.features), len(COLUMNS)))
    with work.part(len(own) / len(features)):
        found[list(own)] = _measure(study, own, where, output, loss)

    if sampled := [feature for feature in features if feature not in own]:
        with work.part(len(sampled) / len(features) / N_SAMPLES):
            samples = (rows.sample(budget.sample_rows, seed) for seed in range(N_SAMPLES))
            estimates = [
                _measure(study, own_values(study.source, sampled, sample), sample, output, loss)
                for sample in samples
            ]
        found[sampled] = np.mean(estimates, axis=0)
        errors[sampled] = np.std(estimates, axis=0, ddof=1) / np.sqrt(N_SAMPLES)
        if is_counted(study, output):
            with work.part(0):
                found[sampled, 0], errors[sampled, 0] = effects(study, sampled, where, output), 0

    order = np.array(features)[largest_first(found[list(features), 0])]
    names = COLUMNS if loss else COLUMNS[:2]
    columns = dict(zip(names, found[order].T, strict=False))
    if sampled:
        columns |= {
            f"{name}_se": error for name, error in zip(names, errors[order].T, strict=False)
        }
    return pd.DataFrame({"feature": objects(study.binding.names)[order], **columns})


def _loss_for(study: Study, loss: Any) -> Loss | None:
    if not study.has_y:
        if loss is not None:
            raise InputError("loss needs the observed target. Pass y= to the Explorer.")
        return None
    return choose_loss(loss, is_classifier=study.evaluator.is_classifier)


@dataclass(eq=False)
class _Means:
    """What some rows' curves of one feature come to."""

    curve: Moments  # (outputs, points) the dependence
    share_of_gap: Moments  # (outputs, points) c(own value) - mean(c), or 0 off the own value
    scores: Moments  # (2, outputs) with their spread: that gap, and c(own value)
    loss_increase: Moments  # (1,)

    def absorb(self, other: "_Means") -> "_Means":
        for name, moments in vars(self).items():
            moments.absorb(getattr(other, name))
        return self

    def interaction(self, shares: Array) -> float:
        """Friedman's H², as the variance of a difference: the gap less the dependence."""
        curve, (of_gap, of_score) = self.curve.mean[0], self.scores.variance(0).sum(axis=1)
        covariance = (centered(curve, shares) * self.share_of_gap.mean[0]).sum()
        residual = of_gap + variance(curve, shares) - 2 * covariance
        is_rounding = residual < 1e-12 * of_score or of_score < 1e-26 * np.square(curve).max()
        return 0.0 if is_rounding or not of_score else float(residual / of_score)


def _measure(
    study: Study, own: Mapping[int, OwnValues], where: Where, output: Output, loss: Loss | None
) -> Array:
    """(features, columns) exactly, with one pass over the rows' curves for each scale."""
    varying = {feature: values for feature, values in own.items() if len(values) > 1}
    additive = study.additive_scale
    if study.evaluator.is_linear("response"):  # then the two scales are one
        output = additive = "response"
    scales = dict.fromkeys([additive, output, *(["response"] if loss else [])])
    means: dict[str, dict[int, _Means]] = {}
    for scale in scales if varying else ():
        request = request_at(study, varying, scale)  # type: ignore[arg-type]
        task = partial(_task, request, varying, loss if scale == "response" else None)
        with work.part(1 / len(scales)):
            parts = filter(None, study.source.run([task], Groups(where)))
            merged = reduce(lambda ours, theirs: list(map(_Means.absorb, ours, theirs)), parts)
        means[scale] = dict(zip(varying, merged, strict=True))

    found = np.zeros((len(own), len(COLUMNS)))
    for line, (feature, values) in zip(found, own.items(), strict=True):
        if feature in varying:
            line[0] = np.sqrt(variance(means[output][feature].curve.mean[0], values.shares))
            line[1] = means[additive][feature].interaction(values.shares)
            line[2] = means["response"][feature].loss_increase.mean.item() if loss else 0
    return found


def _task(
    request: Request,
    own: Mapping[int, OwnValues],
    loss: Loss | None,
    evaluator: Evaluator,
    part: Part,
    groups: Groups,
) -> list[_Means]:
    rows, weights = counted_rows(part, groups)
    observed = targets(evaluator, part) if loss else None
    found = []
    for feature, values in own.items() if len(rows) else ():
        place = values.locate(evaluator, part, feature, rows)

        def summarise(
            run: slice, curves: Array, place: Array = place, shares: Array = values.shares
        ) -> _Means:
            loss_of = None
            if loss and observed is not None:
                loss_of = partial(loss, observed[:, None, rows[run]])
            return _means_of(curves, shares, place[run], weights[run], loss_of)

        with work.part(1 / len(own)):
            runs = evaluator.score_blocks(part, request, (feature,), rows, summarise)
            found.append(reduce(_Means.absorb, runs))
    return found


def _means_of(curves: Array, shares: Array, place: Array, weights: Array, loss_of: Any) -> _Means:
    """From (outputs, points, rows) curves, each point's share, and each row's own point."""
    n_outputs, n_points, n_rows = curves.shape
    plain = curves[:, place, np.arange(n_rows)]
    gap = plain - np.einsum("opr,p->or", curves, shares)
    total = weights.sum()
    by_point = np.stack([np.bincount(place, line * (weights / total), n_points) for line in gap])
    increase = np.zeros(n_rows)
    if loss_of:
        for points in blocks(n_points, max(1, CACHED_VALUES // (n_outputs * n_rows))):
            increase += np.einsum("pr,p->r", loss_of(curves[:, points]), shares[points])
        increase -= loss_of(plain[:, None])[0]
    return _Means(
        curve=Moments.of(curves, weights, spread=False),
        share_of_gap=Moments(np.array([total]), by_point[None]),
        scores=Moments.of(np.stack([gap, plain]), weights, spread=True),
        loss_increase=Moments.of(increase[None], weights, spread=False),
    )
