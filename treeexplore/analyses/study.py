"""A model bound to its rows: what the Explorer, the searches and the dashboard all work from."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.analyses.results import Dependence
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Request
from treeexplore.compute.grids import (
    GridSpec,
    check_result_size,
    choose_axes,
    given_values,
    n_cells,
)
from treeexplore.compute.moments import Moments, Tally
from treeexplore.compute.sources import Source
from treeexplore.data.column import is_gap, is_number
from treeexplore.data.groups import Groups
from treeexplore.data.profile import Profile
from treeexplore.data.slices import Where, named_values
from treeexplore.data.wording import describe
from treeexplore.engine import Summary
from treeexplore.errors import (
    EmptySliceError,
    InputError,
    suggestion,
)
from treeexplore.model.forest import Output, check_output
from treeexplore.model.gain import split_gain


class Study:
    def __init__(self, source: Source) -> None:
        self.source, self.evaluator = source, source.evaluator
        self.binding = source.evaluator.binding

    @cached_property
    def feature_order(self) -> list[int]:
        """The features, most important first: the one order that every view uses."""
        forest, n_features = self.evaluator.forest, len(self.binding.features)
        gain = np.zeros(n_features) if forest is None else split_gain(forest, n_features)
        return [int(feature) for feature in np.argsort(-gain, kind="stable")]

    def profile(self, name: Hashable) -> Profile:
        return self.source.profiles([self.source.head.table.position(name)])[0]

    def request(
        self, summaries: Sequence[Summary], grid: GridSpec, output: Output, **options: Any
    ) -> Request:
        check_output(output)
        given_values(grid, self.binding)
        features = sorted({feature for summary in summaries for feature in summary})
        found = self.source.profiles([self.binding.positions[f] for f in features])
        profiles = dict(zip(features, found, strict=True))
        axes = choose_axes(summaries, grid, self.binding, self.evaluator.forest, profiles)
        return Request(tuple(summaries), axes, output, **options)

    def tally(self, request: Request, groups: Groups) -> Tally:
        """Raises if no group has rows."""
        check_result_size(
            n_cells(request.summaries, request.axes) * len(self.evaluator.outputs) * len(groups),
            "the grid or the number of features" + " or of groups" * (len(groups) > 1),
        )
        for where in (groups.within, *groups.slices):
            self.check_where(where)
        tally = self.source.tally(request, groups)
        if not tally.weight.any():
            raise empty_slice(groups.within, has_rows=tally.n_rows.any())
        return tally

    def check_where(self, where: Where) -> None:
        """A mistyped label would otherwise shrink the slice without a word."""
        if not isinstance(where, Mapping):
            return
        table = self.source.head.table
        for name, condition in where.items():
            if table.column(table.position(name)).type.kind != "label" or isinstance(
                condition, tuple
            ):
                continue
            known = self.profile(name).labels
            if (feature := self.binding.find(name)) is not None:
                known += self.binding.features[feature].labels or ()
            values = [value for value in named_values(condition) if not is_gap(value)]
            unknown = [value for value in values if value not in known]
            if unknown:
                kind = EmptySliceError if len(unknown) == len(values) else InputError
                raise kind(
                    "The slice is empty. " * (kind is EmptySliceError)
                    + f"Column {name!r} has no value {unknown[0]!r}. "
                    + suggestion(unknown[0], known)
                )


def empty_slice(where: Where, *, has_rows: Any = False) -> EmptySliceError:
    reason = "every row has zero weight" if has_rows else "no row matches"
    return EmptySliceError(f"The slice is empty: {reason} ({describe(where)}).")


def describe_result(
    evaluator: Evaluator, request: Request, summary: Summary, where: Where
) -> dict[str, Any]:
    """The fields that every kind of result has, but for its values and its number of rows."""
    if isinstance(where, Mapping):
        where = {name: c.copy() if isinstance(c, list | set) else c for name, c in where.items()}
    return {
        "features": tuple(evaluator.binding.types[feature].name for feature in summary),
        "outputs": evaluator.outputs,
        "output": request.output,
        "method": evaluator.method,
        "where": where,
        "axes": tuple(request.axes[feature] for feature in summary),
        "scale_title": scale_title(evaluator, request.output),
    }


def to_dependence(
    evaluator: Evaluator,
    request: Request,
    summary: Summary,
    moments: Moments,
    n_rows: Array,
    where: Where,
    group: int = 0,
) -> Dependence:
    return Dependence(
        values=np.ascontiguousarray(moments.mean[group]),
        std=np.sqrt(moments.variance(group)) if request.spread else None,
        n_rows=int(n_rows[group]),
        **describe_result(evaluator, request, summary, where),
    )


def scale_title(evaluator: Evaluator, output: Output) -> str:
    forest = evaluator.forest
    if output == "raw" and not (forest and forest.link.is_identity):
        names = {"sigmoid": " (log-odds)", "exp": " (log scale)"}
        return "raw score" + (
            names.get(forest.link.name, "") if forest and forest.link.scale == 1 else ""
        )
    if not evaluator.is_classifier:
        return "anomaly score" if forest and forest.link.name == "anomaly" else "prediction"
    label, *others = evaluator.outputs
    return "probability" if others else f"probability of {'class ' * is_number(label)}{label}"
