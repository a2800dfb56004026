"""Which raw columns each column that comes out of fitted scikit-learn steps depends on."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeexplore.adapters.base import is_instance, is_overridden
from treeexplore.adapters.sklearn_trees import encoder_labels
from treeexplore.arrays import Array
from treeexplore.data.column import is_gap

_ONE_TO_ONE = (
    "StandardScaler",
    "MinMaxScaler",
    "MaxAbsScaler",
    "RobustScaler",
    "PowerTransformer",
    "QuantileTransformer",
    "Binarizer",
)


@dataclass(frozen=True)
class Origin:
    sources: frozenset[int]
    made_by: str = ""  # the step that mixed it, or that we cannot see into
    is_opaque: bool = False  # it may depend on fewer columns, or on the index too
    is_raw: bool = False  # its values are still the user's, though gaps may be filled
    labels: tuple[Hashable, ...] | None = None  # the raw values that an encoder knows
    replaced: tuple[Hashable, ...] = ()  # raw values that an imputer takes for gaps


@dataclass(frozen=True, eq=False)
class AsArray:
    """What an ensemble does to the table before a member sees it."""

    columns: Array

    def transform(self, rows: Any) -> Any:
        return (rows.tocsr() if hasattr(rows, "tocsr") else np.asarray(rows))[:, self.columns]


class UntraceableError(Exception):
    """A step does not say how many columns it gives."""


def trace(step: Any, columns: list[Origin], width: int | None) -> list[Origin]:
    """The origins of a step's output, given those of its input. ``width`` is the number of output
    columns, where the surroundings tell it."""

    def kind(module: str, *names: str) -> bool:
        return is_stock and is_instance(step, f"sklearn.{module}", *names)

    changed = [replace(column, is_raw=False) for column in columns]
    is_stock = not is_overridden(step, "transform")
    if isinstance(step, AsArray):
        return [columns[i] for i in step.columns]
    if kind("frozen", "FrozenEstimator"):
        return trace(step.estimator, columns, width)
    if step is None or isinstance(step, str):
        return [] if step == "drop" else columns
    if kind("pipeline", "Pipeline"):
        return trace_all([inner for _, inner in step.steps], columns, width)
    if kind("compose", "ColumnTransformer"):
        return [
            origin
            for name, inner, _ in step.transformers_
            if (place := step.output_indices_[name]).stop > place.start
            for origin in trace(
                inner,
                [columns[i] for i in step._transformer_to_input_indices[name]],
                place.stop - place.start,
            )
        ]
    if kind("pipeline", "FeatureUnion"):
        return [o for _, inner in step.transformer_list for o in trace(inner, columns, None)]
    if kind("preprocessing", "FunctionTransformer"):
        if step.func is None:
            return columns
        if isinstance(step.func, np.ufunc) and step.func.signature is None:
            return changed
    if kind("preprocessing", *_ONE_TO_ONE):
        return changed
    if kind("preprocessing", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"):
        encoded = [
            replace(new, labels=encoder_labels(categories) + old.replaced) if old.is_raw else new
            for old, new, categories in zip(columns, changed, step.categories_, strict=True)
        ]
        each = len(step.encodings_) // len(columns) if hasattr(step, "encodings_") else 1
        return _repeat(encoded, getattr(step, "_n_features_outs", each))
    if kind("preprocessing", "KBinsDiscretizer"):
        return _repeat(changed, 1 if step.encode == "ordinal" else step.n_bins_)
    if kind("preprocessing", "SplineTransformer"):
        return _repeat(changed, step.n_features_out_ // len(columns))
    if kind("preprocessing", "PolynomialFeatures"):
        return [_mix([changed[i] for i in np.flatnonzero(row)], step) for row in step.powers_]
    if kind("impute", "SimpleImputer"):
        kept = [step.keep_empty_features or fill == fill for fill in step.statistics_]
        flags = trace(step.indicator_, columns, None) if step.add_indicator else []
        marker = () if is_gap(step.missing_values) else (step.missing_values,)
        marked = [replace(column, replaced=column.replaced + marker) for column in columns]
        return _repeat(marked, kept) + flags
    if kind("impute", "MissingIndicator"):
        return [changed[i] for i in step.features_]
    if kind("feature_selection", "SelectorMixin"):
        return _repeat(columns, step.get_support())
    if width is None:
        try:
            width = len(step.get_feature_names_out())
        except Exception as error:
            raise UntraceableError from error
    is_opaque = not is_stock or kind("preprocessing", "FunctionTransformer")
    return [_mix(changed, step, is_opaque)] * width


def trace_all(steps: Sequence[Any], columns: list[Origin], width: int | None) -> list[Origin]:
    for i, step in enumerate(steps):
        later = (s.n_features_in_ for s in steps[i + 1 : i + 2] if hasattr(s, "n_features_in_"))
        columns = trace(step, columns, next(later, width if i == len(steps) - 1 else None))
    return columns


def origins_of(steps: Sequence[Any], start: list[Origin], width: int) -> list[Origin]:
    """Of the ``width`` columns that the final model reads."""
    try:
        if len(origins := trace_all(steps, start, width)) == width:
            return origins
    except (UntraceableError, IndexError, ValueError):
        pass
    return [_mix([replace(origin, is_raw=False) for origin in start], steps[-1], True)] * width


def _repeat(columns: list[Origin], times: Any) -> list[Origin]:
    return [columns[i] for i in np.repeat(np.arange(len(columns)), np.asarray(times, dtype=int))]


def _mix(columns: list[Origin], step: Any, is_opaque: bool = False) -> Origin:
    sources = frozenset[int]().union(*(column.sources for column in columns))
    is_opaque = is_opaque or any(column.is_opaque for column in columns)
    earlier = next((column.made_by for column in columns if column.made_by), "")
    return Origin(sources, earlier or type(step).__name__, is_opaque)
