"""XGBoost's scikit-learn wrappers and its Booster."""

import sys
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.adapters import ubjson
from treeexplore.adapters.base import Adapter, has_labels_as_text, is_instance, not_fitted, recode
from treeexplore.adapters.xgboost_format import (
    Document,
    read_document,
    read_inputs,
    read_scale,
    stored_labels,
)
from treeexplore.arrays import Array
from treeexplore.data.table import Table
from treeexplore.model.binding import Binding
from treeexplore.model.features import Inputs, float32_bound
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, Output, output_labels

# The dtypes of integer labels, by the number that XGBoost stores; it insists on the same width.
_LABEL_DTYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], start=9))


def local_xgboost(model: Any) -> Any:
    """Dask's wrappers predict only on a cluster, so their trees go into a plain one."""
    if not is_instance(model, "xgboost.dask", "DaskScikitLearnBase"):
        return model
    if not model.__sklearn_is_fitted__():
        raise not_fitted(model)
    task = "Classifier" if hasattr(model, "predict_proba") else "Regressor"
    local = getattr(sys.modules["xgboost"], f"XGB{task}")(missing=model.missing)
    local.load_model(model.get_booster().save_raw())
    return local


class XGBoostAdapter(Adapter):
    library = "xgboost"
    absent = np.nan

    @property
    def _is_wrapper(self) -> bool:
        return hasattr(self.model, "get_booster")

    @cached_property
    def _document(self) -> Document:
        try:
            booster = self.model.get_booster() if self._is_wrapper else self.model
            document: Document = ubjson.loads(bytes(booster.save_raw("ubj")))
        except ValueError as error:  # both NotFittedError and XGBoostError
            raise not_fitted(self.model) from error
        return document

    def inputs(self, table: Table | None = None) -> Inputs:
        return self._with_sentinel(read_inputs(self._document))

    def forest(self, table: Table | None = None) -> NodeTable:
        # After early stopping the wrapper predicts with the best round, and a Booster with all.
        forest = read_document(self._document, best_round_only=self._is_wrapper)
        outputs = forest.outputs
        if self.classes is not None and (len(outputs) != 2 or forest.link.name == "softmax"):
            outputs = output_labels(len(outputs), self.classes)
        return replace(forest, inputs=self._with_sentinel(forest.inputs), outputs=outputs)

    def _with_sentinel(self, inputs: Inputs) -> Inputs:
        missing = getattr(self.model, "missing", None)
        if missing is None or np.isnan(missing):
            return inputs
        # Everything that rounds to the sentinel in float32.
        low, high = float32_bound(
            np.array([np.nextafter(np.float32(missing), -np.inf), missing], np.float32)
        )
        span = (float(np.nextafter(low, np.inf)), float(high) if missing < np.inf else np.inf)
        features = tuple(replace(feature, missing_range=span) for feature in inputs.features)
        return replace(inputs, features=features)

    def scale(self) -> tuple[Link, Array | float]:
        link, intercept = read_scale(self._document)
        return link, intercept[:, None]

    def needs_converting(self, rows: Any, binding: Binding) -> bool:
        return has_labels_as_text(rows, binding)

    def converted(self, rows: Any, binding: Binding) -> Any:
        frame = binding.rebuilt(rows)
        if binding.as_codes or not any(f.labels is not None for f in binding.features):
            return frame.to_numpy(np.float32)
        stored = stored_labels(self._document)
        return recode(frame, binding, [_LABEL_DTYPES.get(s.get("type", 0)) for s in stored])

    def call(self, rows: Any, output: Output) -> Any:
        objective = self._document["learner"]["objective"]["name"]
        if self._is_wrapper:
            if output == "response" and hasattr(self.model, "predict_proba"):
                return self.model.predict_proba(rows, validate_features=False)
            return self.model.predict(rows, output_margin=output == "raw", validate_features=False)
        margin = output == "raw" or objective == "multi:softmax"  # which would give labels
        if self._document["learner"]["gradient_booster"]["name"] == "gblinear":
            from xgboost import DMatrix  # noqa: PLC0415 - loaded, since the model is

            answer = self.model.predict(DMatrix(rows), margin, validate_features=False)
        else:
            kind = "margin" if margin else "value"
            answer = self.model.inplace_predict(rows, predict_type=kind, validate_features=False)
        return Link("softmax")(answer.T).T if margin and output == "response" else answer

    def has_two_columns_for_one(self) -> bool:
        settings = self._document["learner"]["learner_model_param"]
        is_single = max(int(settings["num_class"]), int(settings["num_target"])) <= 1
        return is_single and super().has_two_columns_for_one()
