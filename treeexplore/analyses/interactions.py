"""Friedman's H-statistic for pairs of features, on the raw scale.

With F the partial dependence at each row's own values, the *interaction* is
``F_jk - F_j - F_k``. Unnormalised H is its standard deviation over the rows; normalised H divides
that by the standard deviation of ``F_jk``. With several outputs, their variances are added.
"""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.study import Study
from treeexplore.arrays import Array, weighted_blocks
from treeexplore.compute.evaluator import Part
from treeexplore.compute.moments import Moments
from treeexplore.compute.naive import Naive
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import LocalSource
from treeexplore.data.column import objects
from treeexplore.data.groups import Groups
from treeexplore.engine import Axis, Grid, Summary, dominated_sums
from treeexplore.errors import LimitError
from treeexplore.model.forest import Forest

MAX_FEATURES = 4000
BATCH_LEAF_STATES = 6_000_000  # each batch counts again for the single features
MAX_NAIVE_PREDICTIONS = 1e9


def interactions(study: Study, features: Sequence[int]) -> pd.DataFrame:
    if len(features) > MAX_FEATURES:
        raise LimitError(
            f"{len(features):,} features make too many pairs; the limit is {MAX_FEATURES:,}. "
            "Pass features= to choose some."
        )
    first, second = (
        np.array(features, dtype=int)[side] for side in np.triu_indices(len(features), 1)
    )
    variances = np.zeros((len(first), 2))  # of the interaction, and of the joint dependence
    if isinstance(study.evaluator, Shortcircuit):
        cost = _shared_leaves(study.evaluator.forest, features)[np.triu_indices(len(features), 1)]
        linked = np.flatnonzero(cost)
        for batch in weighted_blocks(cost[linked], BATCH_LEAF_STATES):
            chosen = linked[batch]
            pairs = zip(first[chosen].tolist(), second[chosen].tolist(), strict=True)
            with work.part(cost[chosen].sum() / cost.sum() / 2):
                variances[chosen] = _from_counts(study, tuple(pairs))
    elif len(first):
        variances = _from_predictions(study, features)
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


def _shared_leaves(forest: Forest, features: Sequence[int]) -> Array:
    """(features, features) the number of leaves whose path splits on both."""
    n = len(features)
    place = np.full(len(forest.features) + 1, -1)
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


def _from_counts(study: Study, pairs: tuple[Summary, ...]) -> Array:
    """Two passes over the rows: one builds the shortcircuit trees, one reads them at each row."""
    summaries = ((), *pairs)  # the empty one keeps every feature's component apart
    counts = reduce(
        lambda ours, theirs: list(map(np.add, ours, theirs)),
        study.source.run([partial(_count_task, summaries)]),
    )
    parts = study.source.run([partial(_read_task, summaries, counts)])
    total = next(parts)
    for moments in parts:
        total.absorb(moments)
    variances: Array = total.variance(0).sum(axis=-1) / total.weight[0] ** 2
    return variances


def _count_task(
    summaries: tuple[Summary, ...], evaluator: Shortcircuit, part: Part, _: Groups
) -> list[Array]:
    return evaluator.counter(summaries).count(evaluator.coded(part))


def _read_task(
    summaries: tuple[Summary, ...],
    counts: list[Array],
    evaluator: Shortcircuit,
    part: Part,
    _: Groups,
) -> Moments:
    """Moments, shaped (pairs, 2, outputs), of the two quantities times the total weight."""
    n_outputs, pairs = len(evaluator.outputs), summaries[1:]
    if not part.table.n_rows:
        return Moments.empty(1, (len(pairs), 2, n_outputs), spread=True)
    counter, codes, coder = (
        evaluator.counter(summaries),
        evaluator.coded(part).codes,
        evaluator.forest.coder,
    )
    axes = {
        f: Axis.of(coder.channels(f), codes[coder.channels(f)])
        for f in {feature for pair in pairs for feature in pair}
    }
    grid = Grid(counter.ensemble.trees, counter.lattice, axes)
    number = {part: i for i, part in enumerate(counter.lattice.components)}
    chunks = list(counter.corners_from_counts(grid, counts))  # each sorted by cell

    def corners(component: Summary, output: int) -> tuple[Array, Array]:
        span = output * grid.n_cells + grid.starts[number[component] : number[component] + 2]
        runs = [slice(*cells.searchsorted(span)) for cells, _ in chunks]
        cells = np.concatenate([c[run] for (c, _), run in zip(chunks, runs, strict=True)])
        return cells - span[0], np.concatenate(
            [a[0, r] for (_, a), r in zip(chunks, runs, strict=True)]
        )

    alone = {
        (f, k): np.bincount(*corners((f,), k), axis.size).cumsum()
        for f, axis in axes.items()
        for k in range(n_outputs)
    }
    weights = np.ones(part.table.n_rows) if part.weights is None else part.weights

    def read(pair: Summary) -> Moments:
        f, g = sorted(pair)
        x, y = axes[f].inverse, axes[g].inverse
        values = np.empty((2, n_outputs, len(x)))
        for k in range(n_outputs):
            cells, amounts = corners((f, g), k)
            values[0, k] = dominated_sums(*np.divmod(cells, axes[g].size), amounts, x, y)
            values[1, k] = values[0, k] + alone[f, k].take(x) + alone[g, k].take(y)
        return Moments.of(values, weights, spread=True)

    found = []
    for moments in work.in_parallel(read, pairs):
        work.advance(1 / len(pairs))
        found.append(moments)
    scatter: Any = [moments.scatter for moments in found]
    return Moments(found[0].weight, np.stack([m.mean for m in found], 1), np.stack(scatter, 1))


def _from_predictions(study: Study, features: Sequence[int]) -> Array:
    evaluator, part = study.evaluator, study.source.head
    assert isinstance(evaluator, Naive)
    n_rows, pairs = part.table.n_rows, list(combinations(features, 2))
    cost = float(n_rows) ** 2 * (len(pairs) + len(features))
    if cost > MAX_NAIVE_PREDICTIONS or not isinstance(study.source, LocalSource):
        raise LimitError(
            f"Without a node table, interactions() takes a prediction for every two rows and pair: "
            f"at least {cost:,.0f} here, and the limit is {MAX_NAIVE_PREDICTIONS:,.0f}. Pass a "
            "smaller X that is in memory, or choose features=."
        )
    weights = np.ones(n_rows) if part.weights is None else part.weights

    def at_own_values(*summary: int) -> Array:
        points = {f: study.binding.column(part.table, f) for f in summary}
        with work.part(1 / (len(pairs) + len(features))):
            runs = evaluator.score_points(part, points, np.arange(n_rows), "raw")
            return np.asarray(sum(values @ weights[run] for run, values in runs) / weights.sum())

    alone = {f: at_own_values(f) for f in features}
    joint = ((at_own_values(f, g), alone[f] + alone[g]) for f, g in pairs)
    values = [np.stack([both - apart, both]) for both, apart in joint]
    variances: Array = Moments.of(np.stack(values), weights, True).variance(0).sum(axis=-1)
    return variances
