"""A Pipeline as one Forest over the raw columns."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.adapters.base import Adapter, is_instance, not_fitted
from treeexplore.adapters.lineage import Origin, trace
from treeexplore.adapters.probing import Inquiry, Probe, run_together
from treeexplore.adapters.raw_units import crossings
from treeexplore.adapters.sklearn_trees import sklearn_inputs
from treeexplore.arrays import Array
from treeexplore.data.column import Column, ColumnType, is_number, objects, read_column
from treeexplore.data.table import Table, to_frame, to_sparse
from treeexplore.errors import InputError, NotAdditiveError
from treeexplore.model.binding import Binding, bind
from treeexplore.model.derived import Derived, Steps
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.forest import Forest, Output
from treeexplore.model.nodes import stack_sets


class PipelineAdapter(Adapter):
    library = "sklearn"

    def __init__(self, model: Any, adapt: Callable[[Any], Adapter]) -> None:
        super().__init__(model, adapt)
        self._final = adapt(model[-1])

    @cached_property
    def _steps(self) -> Any:
        """The steps that act at prediction: samplers act only in training."""
        from sklearn.pipeline import Pipeline  # noqa: PLC0415 - loaded, since the model is

        return Pipeline(preparing_steps(self.model))

    @property
    def version(self) -> str:
        return " with ".join(dict.fromkeys([super().version, self._final.version]))

    @property
    def classes(self) -> Any:
        return self._final.classes

    def inputs(self) -> Inputs:
        self._final.inputs()
        if not hasattr(self._steps, "n_features_in_"):
            raise not_fitted(self._steps[0])
        return sklearn_inputs(self._steps)

    def _native(self, frame: pd.DataFrame, binding: Binding) -> Any:
        return as_trained(frame, binding.inputs.named, binding.is_sparse and self.holds_xgboost)

    def _predict(self, rows: Any, output: Output) -> Any:
        return self._final._predict(_transform(self._steps, rows), output)

    def _has_two_columns_for_one(self) -> bool:
        return self._final._has_two_columns_for_one()

    def forest(self, table: Table | None = None) -> Forest:
        raw, inner = self.inputs(), self._final.forest()
        if inner.derived is not None:
            raise NotAdditiveError("The last step of this pipeline holds another pipeline.")
        start = [Origin(frozenset([i]), is_raw=True) for i in range(len(raw.features))]
        origins = trace(self._steps, start, len(inner.features))
        if len(origins) != len(inner.features):
            raise NotAdditiveError("The columns of this pipeline could not be traced.")
        for column in np.unique(inner.feature[inner.feature >= 0]):
            if len(origins[column].sources) != 1:
                raise NotAdditiveError(f"The pipeline's {origins[column].mixed_by} mixes columns.")
        # A column that is constant or mixed is not split on, so any source will do for it.
        source = np.array([min(origin.sources, default=0) for origin in origins])

        columns = _raw_columns(raw, table)
        features = [
            _raw_feature(feature, i, origins, inner, columns[i])
            for i, feature in enumerate(raw.features)
        ]
        template = to_frame([f.name for f in features], list(map(_example, features, columns)))
        steps = Steps(
            Transform(self._steps, raw.named, self.holds_xgboost), template, inner.inputs, source
        )
        return _Rewrite(inner, steps).forest(replace(raw, features=tuple(features)), columns)


class Transform:
    """The fitted steps as a function of a frame. Stored pickles name this class."""

    def __init__(self, steps: Any, named: bool, minds_sparse: bool) -> None:
        self.steps, self.named, self.minds_sparse = steps, named, minds_sparse

    def __call__(self, frame: pd.DataFrame, was_sparse: bool) -> Any:
        return _transform(
            self.steps, as_trained(frame, self.named, was_sparse and self.minds_sparse)
        )


def as_trained(frame: pd.DataFrame, named: bool, sparse: bool) -> Any:
    return to_sparse(frame) if sparse else frame if named else frame.to_numpy()


def _transform(steps: Any, rows: Any) -> Any:
    for _, step in steps.steps:
        rows = step.transform(rows)
    return rows


def preparing_steps(pipeline: Any) -> list[tuple[str, Any]]:
    return [(name, step) for name, step in pipeline.steps[:-1] if hasattr(step, "transform")]


def flattened(pipeline: Any) -> Any:
    """The same model with any pipeline at its end spliced in, or its last step if that is all."""
    steps = list(pipeline.steps)
    while is_instance(steps[-1][1], "sklearn.pipeline", "Pipeline"):
        steps[-1:] = [(f"{steps[-1][0]}.{name}", step) for name, step in steps[-1][1].steps]
    whole = type(pipeline)(steps)
    return whole if preparing_steps(whole) else steps[-1][1]


def _raw_columns(raw: Inputs, table: Table | None) -> list[Column | None]:
    if table is None:
        return [None] * len(raw.features)
    return [table.column(position) for position in bind(raw, table).positions]


def _raw_feature(
    feature: Feature, i: int, origins: list[Origin], inner: Forest, column: Column | None
) -> Feature:
    """Categorical if encoders alone read the column, or if it holds labels."""
    own = [(c, origin) for c, origin in enumerate(origins) if origin.sources == {i}]
    lists = [inner.features[c].labels if o.is_raw else o.labels for c, o in own]
    labels = [label for known in lists for label in known or ()]
    if not own:  # dropped
        return feature
    if None in lists:
        if column is None or column.type.kind == "number":
            return feature
        if column.type.is_time:
            raise NotAdditiveError(
                f"The pipeline computes features from the dates in {feature.name!r}."
            )
        # Steps that we cannot see into decide what becomes of any other label.
        labels, feature = [*labels, *column.labels], replace(feature, unseen="error")
    labels = list(dict.fromkeys(labels))
    return replace(feature, categorical=True, n_codes=len(labels), labels=tuple(labels))


def _example(feature: Feature, column: Column | None) -> Any:
    """One valid value, in the column's dtype."""
    if feature.labels:
        return _label_column(feature, column, [feature.labels[0]])
    if column is None or column.gaps.all():
        return np.ones(1)
    return column.take(np.flatnonzero(~column.gaps)[:1]).to_pandas()


def _label_column(feature: Feature, column: Column | None, labels: list[Any]) -> Any:
    """Labels in a form like the user's own column. None stands for a gap."""
    assert feature.labels is not None
    numeric = all(map(is_number, feature.labels))
    if column is not None and column.type.is_category:
        levels = column.labels or feature.labels
        known = tuple(dict.fromkeys([*levels, *(x for x in labels if x is not None)]))
        codes = np.array([-1 if x is None else known.index(x) for x in labels])
        return Column(column.type, codes, known).to_pandas()
    if numeric:
        return read_column(feature.name, objects(labels)).to_array()
    gap = (column.type if column else ColumnType(feature.name, "label")).gap
    return objects(gap if label is None else label for label in labels)


class _Rewrite:
    """Moves the final model's splits onto the raw features."""

    def __init__(self, inner: Forest, steps: Steps) -> None:
        self._inner, self._steps = inner, steps
        self._feature = np.append(steps.source, -1).astype(np.int32)[inner.feature]
        self._threshold = np.full(inner.n_nodes, np.nan)
        self._missing_left = inner.missing_left.copy()
        self._category_set = inner.category_set.copy()
        self._sets = [inner.sets]

    def forest(self, raw: Inputs, columns: list[Column | None]) -> Forest:
        derived = np.full(self._inner.n_nodes, -1, dtype=np.int32)
        labelled, numeric = {}, {}
        for i, (feature, column) in enumerate(zip(raw.features, columns, strict=True)):
            nodes = np.flatnonzero(self._feature == i)
            if feature.categorical:
                labelled[i] = self._categorical(i, feature, column, nodes)
            else:
                derived[nodes] = self._inner.feature[nodes]
                numeric[i] = self._numeric(i, feature, column, nodes)
        # Apart, since float64 probes could change the precision in which a step reads the labels.
        features, cuts = run_together(self._steps, labelled), {}
        for i, found in run_together(self._steps, numeric).items():
            features[i], cuts[i] = found
        inner = self._inner
        return replace(
            inner,
            inputs=replace(raw, features=tuple(features[i] for i in sorted(features))),
            feature=self._feature,
            threshold=self._threshold,
            missing_left=self._missing_left,
            category_set=self._category_set,
            sets=stack_sets(*self._sets),
            derived=Derived(self._steps, derived, inner.threshold, inner.missing_left, cuts),
        )

    def _goes_left(self, i: int, values: Any, nodes: Array) -> Inquiry[Array]:
        """(nodes, values) by running the steps forward."""
        inner = self._inner
        left = np.empty((len(nodes), len(values)), dtype=bool)
        wanted = np.flatnonzero(self._steps.source == i).tolist()
        found = yield Probe(values, wanted, check=True)
        for column in np.unique(inner.feature[nodes]).tolist():
            here = inner.feature[nodes] == column
            channel = inner.coder.channels(column)[0]
            codes = inner.coder.code(channel, found[column]).astype(np.intp)
            left[here] = inner.coder.trees.goes_left(nodes[here, None], codes)
        return left

    def _try(self, i: int, values: Any, nodes: Array) -> Inquiry[Array | None]:
        """(nodes,) for one value, or None if the pipeline rejects it."""
        try:
            return (yield from self._goes_left(i, values, nodes))[:, 0]
        except InputError:
            return None

    def _categorical(
        self, i: int, feature: Feature, column: Column | None, nodes: Array
    ) -> Inquiry[Feature]:
        """There are only so many labels, so each split becomes the set of those that go left."""
        assert feature.labels is not None
        labels = list(feature.labels)
        left = np.zeros((len(nodes), len(labels) + 1), dtype=bool)
        if labels:
            left[:, :-1] = yield from self._goes_left(
                i, _label_column(feature, column, labels), nodes
            )
        novel = max(labels, default=0) + 1 if all(map(is_number, labels)) else "\0unseen"  # type: ignore[operator,type-var]
        other = yield from self._try(i, _label_column(feature, column, [novel]), nodes)
        missing = yield from self._try(i, _label_column(feature, column, [None]), nodes)
        if other is not None:
            left[:, -1] = other
        self._missing_left[nodes] = False if missing is None else missing
        sets, which = np.unique(
            np.packbits(left, axis=1, bitorder="little"), axis=0, return_inverse=True
        )
        self._category_set[nodes] = sum(map(len, self._sets)) + which.ravel()
        self._sets.append(sets)
        unseen = "error" if other is None else feature.unseen
        return replace(feature, unseen=unseen, accepts_missing=missing is not None)

    def _numeric(
        self, i: int, feature: Feature, column: Column | None, nodes: Array
    ) -> Inquiry[tuple[Feature, Array]]:
        inner = self._inner
        if not len(nodes):
            return feature, np.zeros(0)
        missing = yield from self._try(i, np.array([np.nan]), nodes)
        if missing is not None:
            self._missing_left[nodes] = missing
        rules = {}
        for c in np.unique(inner.feature[nodes]).tolist():
            own = inner.threshold[nodes[inner.feature[nodes] == c]]
            # A categorical split on codes that the steps compute can change at every code.
            is_set = inner.features[c].categorical
            rules[c] = np.arange(inner.features[c].n_codes) + 0.5 if is_set else np.unique(own)
        finite = np.zeros(0) if column is None else column.values[np.isfinite(column.values)]
        found = yield from crossings(rules, np.unique(finite).astype(float))
        for c, (raw, _) in found.items():
            if not inner.features[c].categorical:
                here = nodes[inner.feature[nodes] == c]
                self._threshold[here] = raw[np.searchsorted(rules[c], inner.threshold[here])]
        cuts = np.unique(np.concatenate([every for _, every in found.values()]))
        return replace(feature, accepts_missing=missing is not None), cuts
