"""LightGBM's scikit-learn wrappers, its Booster, and the boosters of ``lightgbm.cv``."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore.adapters.base import (
    Adapter,
    Combination,
    Member,
    has_labels_as_text,
    not_fitted,
    recode,
)
from treeexplore.adapters.lightgbm_format import read_inputs, read_link, read_text
from treeexplore.adapters.wrappers import Mean, raw_of
from treeexplore.arrays import Array
from treeexplore.data.table import Table
from treeexplore.errors import NotAdditiveError
from treeexplore.model.binding import Binding
from treeexplore.model.features import Inputs
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, Output, output_labels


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

    def inputs(self, table: Table | None = None) -> Inputs:
        return read_inputs(self._text)

    def forest(self, table: Table | None = None) -> NodeTable:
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

    def scale(self) -> tuple[Link, Array | float]:
        return read_link(self._text), 0.0

    def needs_converting(self, rows: Any, binding: Binding) -> bool:
        return has_labels_as_text(rows, binding)

    def converted(self, rows: Any, binding: Binding) -> Any:
        frame = binding.rebuilt(rows)
        if binding.as_codes or not self._booster.pandas_categorical:
            return frame.to_numpy(float)
        return recode(frame, binding)

    def call(self, rows: Any, output: Output) -> Any:
        if output == "response":
            return getattr(self.model, "predict_proba", self.model.predict)(rows)
        score = self.model.predict(rows, raw_score=True)
        if "\naverage_output\n" in self._text:  # rf mode reports the sum, but links the mean
            return score * self._booster.num_model_per_iteration() / self._text.count("\nTree=")
        return score

    def has_two_columns_for_one(self) -> bool:
        return self._booster.num_model_per_iteration() == 1 and super().has_two_columns_for_one()


class FoldsAdapter(Adapter):
    """The boosters of ``lightgbm.cv``, as the mean of their predictions."""

    library = "lightgbm"

    @cached_property
    def _folds(self) -> list[Adapter]:
        if not self.model.boosters:
            raise not_fitted(self.model)
        return list(map(self.adapt, self.model.boosters))

    @property
    def classes(self) -> Any:
        first = self._folds[0].forest()
        n_classes = max(2, len(first.outputs))
        return np.arange(n_classes) if first.is_classifier else None

    def inputs(self, table: Table | None = None) -> Inputs:
        return self._folds[0].inputs()

    def forest(self, table: Table | None = None) -> NodeTable:
        raise NotAdditiveError("This CVBooster averages the predictions of several boosters.")

    def combination(self, table: Table | None = None) -> Combination:
        members = [Member(fold, "response") for fold in self._folds]
        return Combination(
            members, Mean(np.ones(len(members))), "average", shares_offset=True, is_linear=True
        )

    def needs_converting(self, rows: Any, binding: Binding) -> bool:
        return self._folds[0].needs_converting(rows, binding)

    def converted(self, rows: Any, binding: Binding) -> Any:
        return self._folds[0].converted(rows, binding)

    def call(self, rows: Any, output: Output) -> Any:
        if output == "raw":
            return raw_of(self, rows)
        return np.mean(self.model.predict(rows), axis=0)

    def has_two_columns_for_one(self) -> bool:
        return False
