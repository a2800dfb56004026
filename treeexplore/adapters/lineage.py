"""Which raw columns each column that comes out of fitted scikit-learn steps depends on."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treeexplore.adapters.base import is_instance
from treeexplore.adapters.sklearn_trees import encoder_labels
from treeexplore.errors import NotAdditiveError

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
    mixed_by: str = ""
    is_raw: bool = False  # its values are still the user's, though gaps may be filled
    labels: tuple[Hashable, ...] | None = None  # the raw values that an encoder knows


def trace(step: Any, columns: list[Origin], width: int | None) -> list[Origin]:
    """The origins of a step's output, given those of its input. ``width`` is the number of output
    columns, where the surroundings tell it."""

    def kind(module: str, *names: str) -> bool:
        return is_instance(step, f"sklearn.{module}", *names)

    changed = [replace(column, is_raw=False) for column in columns]
    if step is None or isinstance(step, str):
        return [] if step == "drop" else columns
    if kind("pipeline", "Pipeline"):
        steps = [inner for _, inner in step.steps]
        for i, inner in enumerate(steps):
            later = (s.n_features_in_ for s in steps[i + 1 : i + 2] if hasattr(s, "n_features_in_"))
            columns = trace(inner, columns, next(later, width if i == len(steps) - 1 else None))
        return columns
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
            replace(new, labels=encoder_labels(categories)) if old.is_raw else new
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
        return _repeat(columns, kept) + flags
    if kind("impute", "MissingIndicator"):
        return [changed[i] for i in step.features_]
    if kind("feature_selection", "SelectorMixin"):
        return _repeat(columns, step.get_support())
    if width is None:
        try:
            width = len(step.get_feature_names_out())
        except (AttributeError, ValueError) as error:
            raise NotAdditiveError(
                f"It is not known which columns the pipeline's {type(step).__name__} combines."
            ) from error
    return [_mix(changed, step)] * width


def _repeat(columns: list[Origin], times: Any) -> list[Origin]:
    return [columns[i] for i in np.repeat(np.arange(len(columns)), np.asarray(times, dtype=int))]


def _mix(columns: list[Origin], step: Any) -> Origin:
    sources = frozenset[int]().union(*(column.sources for column in columns))
    if len(sources) == 1:
        return columns[0]
    earlier = next((column.mixed_by for column in columns if column.mixed_by), "")
    return Origin(sources, earlier or type(step).__name__)
