"""LightGBM's scikit-learn wrappers and its Booster."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from treeexplore.adapters.base import Adapter, not_fitted, recode
from treeexplore.adapters.lightgbm_format import read_inputs, read_text
from treeexplore.data.table import Table
from treeexplore.errors import NotAdditiveError
from treeexplore.model.binding import Binding
from treeexplore.model.features import Inputs
from treeexplore.model.forest import Forest, Output, output_labels


class LightGBMAdapter(Adapter):
    library = "lightgbm"

    @cached_property
    def _booster(self) -> Any:
        if not getattr(self.model, "__sklearn_is_fitted__", lambda: True)():
            raise not_fitted(self.model)
        return getattr(self.model, "booster_", self.model)

    @cached_property
    def _text(self) -> str:
        return str(self._booster.model_to_string())  # stops at the best round, as predict does

    def inputs(self) -> Inputs:
        return read_inputs(self._text)

    def forest(self, table: Table | None = None) -> Forest:
        forest = read_text(self._text)
        settings = self._booster.params
        if self.model is not self._booster and settings.get("pred_early_stop"):
            raise NotAdditiveError("With pred_early_stop, LightGBM stops summing row by row.")
        link = forest.link
        if link.scale != 1 and hasattr(self._booster, "train_set"):
            # The text rounds it, and this booster has not been reloaded from its text.
            link = replace(link, scale=float(settings.get("sigmoid", link.scale)))
        if self.classes is None:
            return replace(forest, link=link)
        return replace(forest, link=link, outputs=output_labels(len(forest.outputs), self.classes))

    def _native(self, frame: pd.DataFrame, binding: Binding) -> Any:
        if binding.as_codes or not self._booster.pandas_categorical:
            return frame.to_numpy(float)
        return recode(frame, binding)

    def _predict(self, rows: Any, output: Output) -> Any:
        if output == "response":
            return getattr(self.model, "predict_proba", self.model.predict)(rows)
        score = self.model.predict(rows, raw_score=True)
        if "\naverage_output\n" in self._text:  # rf mode reports the sum, but links the mean
            return score * self._booster.num_model_per_iteration() / self._text.count("\nTree=")
        return score

    def _has_two_columns_for_one(self) -> bool:
        return bool(self._booster.num_model_per_iteration() == 1)
