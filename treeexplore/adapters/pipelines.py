"""scikit-learn's Pipeline, and imbalanced-learn's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from treeexplore.adapters.any_model import inputs_by_trial
from treeexplore.adapters.base import (
    Adapter,
    Combination,
    Member,
    is_instance,
    is_overridden,
)
from treeexplore.adapters.batches import rows_apart
from treeexplore.adapters.lineage import Origin, origins_of
from treeexplore.adapters.rewrite import onto_raw_features
from treeexplore.adapters.sklearn_trees import sklearn_inputs
from treeexplore.arrays import Array
from treeexplore.data.table import Table
from treeexplore.errors import UnsupportedModelError, quietly
from treeexplore.model.binding import Binding, bind
from treeexplore.model.features import Inputs
from treeexplore.model.foreign import snapshot
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, Output
from treeexplore.model.steps import Transform


def adapt_pipeline(model: Any, adapt: Callable[[Any], Adapter]) -> Adapter:
    steps, final = _acting([step for _, step in model.steps[:-1]]), adapt(model.steps[-1][1])
    return PipelineAdapter(model, adapt, steps, final) if steps else final


class PipelineAdapter(Adapter):
    """``model`` is None for a member of a wrapper, together with the steps before that wrapper."""

    library = "sklearn"
    _transform: Transform
    _final: Adapter

    def __init__(
        self,
        model: Any,
        adapt: Callable[[Any], Adapter],
        steps: Sequence[Any],
        final: Adapter,
        inputs: Inputs | None = None,
    ) -> None:
        super().__init__(model, adapt)
        if isinstance(final, PipelineAdapter):
            steps, final = [*steps, *final._transform.steps], final._final
        self._transform, self._final = Transform(tuple(steps), self.container), final
        self._given_inputs = inputs

    @property
    def name(self) -> str:
        return self._final.name

    @property
    def version(self) -> str:
        return " with ".join(dict.fromkeys([super().version, self._final.version]))

    @property
    def classes(self) -> Any:
        return self._final.classes

    @property
    def holds_xgboost(self) -> bool:
        return self._final.holds_xgboost

    def inputs(self, table: Table | None = None) -> Inputs:
        inputs = self._given_inputs or self._recorded_inputs()
        if inputs is None:
            holders = [*self._transform.steps, self._final.model]
            return inputs_by_trial(self, lambda rows: self.call(rows, "response"), holders, table)
        if table is None or not table.has_names:
            return inputs
        kept = [f for f in inputs.features if not f.is_optional or table.find(f.name) is not None]
        return replace(inputs, features=tuple(kept))

    def forest(self, table: Table | None = None) -> NodeTable:
        inner, raw = self._final.forest(), self.inputs(table)
        number = {feature.name: i for i, feature in enumerate(raw.features)}
        start = [
            Origin(frozenset([number[f.name]] if f.name in number else []), is_raw=True)
            for f in (self._given_inputs or self._recorded_inputs() or raw).features
        ]
        origins = origins_of(self._transform.steps, start, len(inner.features))
        if table is not None and any(origin.is_opaque for origin in origins):
            raw = self.vetted(bind(raw, table), table).inputs
        with quietly():  # about probes, which the user never passed
            return onto_raw_features(inner, snapshot(self._transform), origins, raw, table)

    def combination(self, table: Table | None = None) -> Combination | None:
        if (found := self._final.combination()) is None:
            return None
        steps = self._transform.steps
        inputs = self._given_inputs or self._recorded_inputs() or self.inputs(table)
        members = [
            Member(PipelineAdapter(None, self.adapt, steps, member.adapter, inputs), member.output)
            for member in found.members
        ]
        return replace(found, members=members)

    def vetted(self, binding: Binding, table: Table) -> Binding:
        steps = self._transform.steps
        try:
            with quietly():
                return rows_apart(self._transform, binding, table, "the pipeline's steps")
        except UnsupportedModelError:
            for n in range(1, len(steps) + 1):  # to name the first that is at fault
                name = f"the pipeline's {self._step_name(steps[n - 1])}"
                rows_apart(Transform(steps[:n], self.container), binding, table, name)
            raise

    def scale(self) -> tuple[Link, Array | float]:
        return self._final.scale()

    def call(self, rows: Any, output: Output) -> Any:
        last = self._final.model
        # Where the pipeline's own method gives the response, that is the one to call.
        if output == "response" and self.model is not None and not hasattr(last, "score_samples"):
            if self.classes is None:
                return self.model.predict(rows)
            if hasattr(self.model, "predict_proba"):
                return self.model.predict_proba(rows)
        return self._final.call(self._transform(rows), output)

    def has_two_columns_for_one(self) -> bool:
        return self._final.has_two_columns_for_one()

    def _recorded_inputs(self) -> Inputs | None:
        """None if the first step does not say what it was fitted on."""
        first = self._transform.steps[0]
        while is_instance(first, "sklearn.pipeline", "Pipeline"):
            first = next(iter(_acting([step for _, step in first.steps])), None)
        if not hasattr(first, "n_features_in_"):
            if not is_overridden(first, "transform") and not hasattr(first, "transformer_list"):
                self._final.inputs()  # which raises if the pipeline is not fitted
            return None
        inputs = sklearn_inputs(first)
        if not inputs.named and is_overridden(first, "transform"):
            return None  # it may have counted its columns without keeping their names
        if not (inputs.named and hasattr(first, "_transformer_to_input_indices")):
            return inputs
        used = {
            i
            for name, step, _ in first.transformers_
            if step != "drop"
            for i in first._transformer_to_input_indices[name]
        }
        features = [replace(f, is_optional=i not in used) for i, f in enumerate(inputs.features)]
        return replace(inputs, features=tuple(features))

    def _step_name(self, step: Any) -> str:
        names = [name for name, own in getattr(self.model, "steps", []) if own is step]
        return f"step {names[0]!r} ({type(step).__name__})" if names else type(step).__name__


def _acting(steps: Sequence[Any]) -> list[Any]:
    """Samplers act only in training."""
    return [step for step in steps if hasattr(step, "transform")]
