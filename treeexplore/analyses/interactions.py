"""Friedman's H-statistic for pairs of features, on the raw scale.

With F the partial dependence at each row's own values, the *interaction* is
``F_jk - F_j - F_k``. Unnormalised H is its standard deviation over the rows; normalised H divides
that by the standard deviation of ``F_jk``. With several outputs, their variances are added.
"""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.own_values import steps_of
from treeexplore.analyses.slicing import Slice, counted_rows
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array, blocks, weighted_blocks
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.moments import Moments
from treeexplore.data.column import Column, objects
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.engine import Summary
from treeexplore.errors import LimitError
from treeexplore.model.node_table import NodeTable, Output

MAX_FEATURES = 4000
BATCH_LEAF_STATES = 6_000_000  # each batch counts again for the single features
BATCH_PREDICTIONS = 1 << 16
MAX_PREDICTIONS = 1e9


def interactions(study: Study, features: Sequence[int], where: Where = None) -> pd.DataFrame:
    """As ``Explorer.interactions``."""
    n_rows = Slice(study.source, where).n_rows
    if len(features) > MAX_FEATURES:
        raise LimitError(
            f"{len(features):,} features make too many pairs; the limit is {MAX_FEATURES:,}. "
            "Pass features= to choose some."
        )
    first, second = (
        np.array(features, dtype=int)[side] for side in np.triu_indices(len(features), 1)
    )
    variances = np.zeros((len(first), 2))  # of the interaction, and of the joint dependence
    plain, beyond = study.evaluator.plain_sum()
    is_predicted = np.isin(first, list(beyond)) | np.isin(second, list(beyond)) | (plain is None)
    if is_predicted.any():
        pairs = list(zip(first[is_predicted].tolist(), second[is_predicted].tolist(), strict=True))
        with work.part(1 if plain is None else 0.9):
            variances[is_predicted] = _from_predictions(study, pairs, where, n_rows)
    if plain is not None:
        cost = _shared_leaves(plain.forest, features)[np.triu_indices(len(features), 1)]
        linked = np.flatnonzero(cost * ~is_predicted)
        for batch in weighted_blocks(cost[linked], BATCH_LEAF_STATES):
            chosen = linked[batch]
            pairs = list(zip(first[chosen].tolist(), second[chosen].tolist(), strict=True))
            with work.part(cost[chosen].sum() / cost.sum() / (20 if is_predicted.any() else 2)):
                variances[chosen] = _from_counts(study, tuple(pairs), where)
    names = objects(study.binding.names)
    frame = pd.DataFrame(
        {
            "feature_1": names[first],
            "feature_2": names[second],
            "h_unnormalized": np.sqrt(variances[:, 0]),
            "h_normalized": np.sqrt(variances[:, 0] / np.maximum(variances[:, 1], 1e-300)),
        }
    )
    return frame.sort_values("h_unnormalized", ascending=False, kind="stable", ignore_index=True)


def _shared_leaves(forest: NodeTable, features: Sequence[int]) -> Array:
    """(features, features) the number of leaves whose path splits on both."""
    n = len(features)
    place = np.full(len(forest.features) + len(forest.mixed) + 1, -1)
    place[list(features)] = np.arange(n)
    splits = np.flatnonzero(place[forest.feature] >= 0)
    splits = splits[forest.coder.trees.previous_edge(splits) < 0]  # each feature once a path
    first_on = np.full(forest.n_nodes, -1)
    first_on[splits] = place[forest.feature[splits]]
    own, leaves = first_on[splits], forest.sum_below(forest.feature < 0)[splits]
    shared, above = np.zeros(n * n), forest.parent[splits]
    while (rest := above >= 0).any():
        own, leaves, above = own[rest], leaves[rest], above[rest]
        hit = first_on[above] >= 0
        np.add.at(shared, own[hit] * n + first_on[above[hit]], leaves[hit])
        above = forest.parent[above]
    return shared.reshape(n, n) + shared.reshape(n, n).T


def _from_counts(study: Study, pairs: tuple[Summary, ...], where: Where) -> Array:
    """Two passes over the rows: one builds the shortcircuit trees, one reads them at each row."""
    summaries, groups = ((), *pairs), Groups(where)  # () keeps every feature's component apart
    counts, weight = reduce(
        lambda ours, theirs: (list(map(np.add, ours[0], theirs[0])), ours[1] + theirs[1]),
        filter(None, study.source.run([partial(_count_task, summaries)], groups)),
    )
    parts = filter(None, study.source.run([partial(_read_task, summaries, counts, weight)], groups))
    total = next(parts)
    for moments in parts:
        total.absorb(moments)
    variances: Array = total.variance(0).sum(axis=-1)
    return variances


def _slice_of(part: Part, groups: Groups) -> tuple[Part, Array]:
    """The rows that count as a part of their own, and their weights."""
    rows, weights = counted_rows(part, groups)
    return part if len(rows) == part.table.n_rows else part.take(rows), weights


def _count_task(
    summaries: tuple[Summary, ...], evaluator: Evaluator, part: Part, groups: Groups
) -> tuple[list[Array], float] | None:
    part, weights = _slice_of(part, groups)
    return (
        (evaluator.plain_sum()[0].chunk_counts(part, summaries), weights.sum())
        if len(weights)
        else None
    )


def _read_task(
    summaries: tuple[Summary, ...],
    counts: list[Array],
    weight: float,
    evaluator: Evaluator,
    part: Part,
    groups: Groups,
) -> Moments | None:
    """Moments, shaped (pairs, 2, outputs), of the interaction and the joint dependence."""
    (part, weights), pairs = _slice_of(part, groups), summaries[1:]
    if not len(weights):
        return None
    term = evaluator.plain_sum()[0].terms_at_rows(part, summaries, counts, weight)

    def read(pair: Summary) -> Moments:
        interaction = term(pair)
        joint = interaction + term(pair[:1]) + term(pair[1:])
        return Moments.of(np.stack([interaction, joint]), weights, spread=True)

    found = []
    for moments in work.in_parallel(read, pairs):
        work.advance(1 / len(pairs))
        found.append(moments)
    scatter: Any = [moments.scatter for moments in found]
    return Moments(found[0].weight, np.stack([m.mean for m in found], 1), np.stack(scatter, 1))


def _from_predictions(study: Study, pairs: Sequence[Summary], where: Where, n_rows: int) -> Array:
    """Every row is given each distinct pair of the rows' own values, so this serves any model."""
    features = sorted({feature for pair in pairs for feature in pair})
    groups, output = Groups(where), study.additive_scale
    parts = study.source.run([partial(_values_task, features)], groups)
    weights, *columns = map(np.concatenate, zip(*filter(None, parts), strict=True))
    steps, grid = {}, {}
    for feature, values, names in zip(features, columns[::2], columns[1::2], strict=True):
        steps[feature] = pd.factorize(names, use_na_sentinel=False)[0]
        grid[study.binding.names[feature]] = values[np.unique(steps[feature], return_index=True)[1]]

    def cells(summary: Summary) -> tuple[Array, Array]:
        """A row in each distinct cell of the summary's steps, and each row's cell."""
        key = steps[summary[0]] * n_rows + steps[summary[-1]]
        _, example, cell = np.unique(key, return_index=True, return_inverse=True)
        return example, cell

    n_cells = 0
    for summary in (*((feature,) for feature in features), *pairs):
        n_cells += len(cells(summary)[0])
        if n_cells * n_rows > MAX_PREDICTIONS:
            raise LimitError(
                "For this model, interactions() takes a prediction for every row and each distinct "
                f"pair of values, and the limit is {MAX_PREDICTIONS:,.0f}. Choose fewer rows with "
                "where=, or fewer features."
            )
    axes = study.request([(feature,) for feature in features], grid, output).axes

    def at_own_values(summary: Summary) -> Array:
        example, cell = cells(summary)
        points = {f: axes[f].column.take(steps[f][example]) for f in summary}
        task = partial(_mean_task, points, weights.sum(), output)
        with work.part(len(example) / n_cells):
            return np.asarray(sum(study.source.run([task], groups)))[:, cell]

    alone = {feature: at_own_values((feature,)) for feature in features}
    variances = []
    for f, g in pairs:
        joint = at_own_values((f, g))
        moments = Moments.of(np.stack([joint - alone[f] - alone[g], joint]), weights, spread=True)
        variances.append(moments.variance(0).sum(axis=-1))
    return np.array(variances)


def _values_task(
    features: Sequence[int], evaluator: Evaluator, part: Part, groups: Groups
) -> list[Array] | None:
    """The weights of the slice's rows, and for each feature their values and their steps."""
    rows, weights = counted_rows(part, groups)
    found = [weights]
    for feature in features if len(rows) else ():
        found.append(evaluator.binding.column(part.table, feature).take(rows).to_array())
        found.append(steps_of(evaluator, part, feature, rows))
    return found if len(rows) else None


def _mean_task(
    points: Mapping[int, Column],
    weight: float,
    output: Output,
    evaluator: Evaluator,
    part: Part,
    groups: Groups,
) -> Array:
    """(outputs, points) these rows' share of the dependence, at points that are not crossed."""
    rows, weights = counted_rows(part, groups)
    n_points = len(next(iter(points.values())).values)
    means = np.zeros((len(evaluator.outputs_on(output)), n_points))
    for run in blocks(n_points, 1 + BATCH_PREDICTIONS // len(rows)) if len(rows) else ():
        point = np.arange(run.start, run.stop).repeat(len(rows))
        values = {feature: column.take(point) for feature, column in points.items()}
        with work.part(0):
            scores = evaluator.score_at(part, values, np.resize(rows, len(point)), output)
        means[:, run] = (scores.reshape(len(means), -1, len(rows)) * (weights / weight)).sum(axis=2)
        work.advance((run.stop - run.start) / n_points)
    return means
