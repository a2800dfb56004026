"""CatBoost's models, read through their JSON export."""

import json
import tempfile
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from treeexplore.adapters.base import Adapter, is_instance, not_fitted, plain_inputs
from treeexplore.adapters.catboost_format import read_export
from treeexplore.adapters.catboost_statistics import Json
from treeexplore.arrays import Array
from treeexplore.data.column import is_number
from treeexplore.data.table import Table
from treeexplore.errors import InputError, NotAdditiveError, import_extra
from treeexplore.model.binding import Binding
from treeexplore.model.features import Inputs
from treeexplore.model.foreign import calling_out
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, Output, output_labels

MAX_KEPT_HASHES = 1 << 20
# Any other loss, the user's own included, predicts the raw score unless it is a classifier's.
_LOSSES = {
    "exp": "Poisson Tweedie",
    "sigmoid": "Logloss CrossEntropy MultiClassOneVsAll MultiLogloss MultiCrossEntropy Focal",
    "softmax": "MultiClass",
}
_LINKS = {name: link for link, names in _LOSSES.items() for name in names.split()}
_hashes: dict[str, int] = {}


class CatBoostAdapter(Adapter):
    library = "catboost"

    @property
    def classes(self) -> Any:
        is_classifier = self._link in ("sigmoid", "softmax") and len(self.model.classes_)
        return self.model.classes_ if is_classifier else None

    @cached_property
    def _loss(self) -> str:
        return loss_of(self.model)

    @cached_property
    def _link(self) -> str:
        link = _LINKS.get(self._loss, "identity")
        if link == "identity" and is_instance(self.model, "catboost", "CatBoostClassifier"):
            return "softmax" if len(self.model.classes_) > 2 else "sigmoid"
        is_regressor = is_instance(self.model, "catboost", "CatBoostRegressor")
        # Only the regressor takes the exponential, and it takes no other link.
        return link if is_regressor == (link == "exp") else "identity"

    def inputs(self, table: Table | None = None) -> Inputs:
        if not self.model.is_fitted():
            raise not_fitted(self.model)
        names = self.model.feature_names_
        numbered = names == [str(i) for i in range(len(names))] or not all(names)
        return plain_inputs(None if numbered else names, len(names))

    def forest(self, table: Table | None = None) -> NodeTable:
        inputs = self.inputs()
        if self.model.get_text_feature_indices() or self.model.get_embedding_feature_indices():
            raise NotAdditiveError("This CatBoost model has text or embedding features.")
        if self._loss == "RMSEWithUncertainty":
            raise NotAdditiveError("This CatBoost model predicts a variance beside its mean.")
        try:
            document = _export(self.model)
        except import_extra("catboost", "catboost").CatBoostError as error:
            raise NotAdditiveError(
                "CatBoost cannot export this model, as happens after training on infinite values."
            ) from error
        forest = read_export(document, inputs, hash_labels)
        return replace(
            forest,
            outputs=output_labels(len(forest.outputs), self.classes),
            link=Link(self._link),
            is_classifier=self._link in ("sigmoid", "softmax"),
        )

    def scale(self) -> tuple[Link, Array | float]:
        return Link(self._link), 0.0

    def converted(self, rows: Any, binding: Binding) -> Any:
        frame, categorical = binding.rebuilt(rows), self.model.get_cat_feature_indices()
        for i in set(range(frame.shape[1])) - set(self.model.get_text_feature_indices()):
            column = frame.iloc[:, i]
            if i in categorical:
                frame.isetitem(i, column.astype(object).map(_as_text).to_numpy())
            elif column.dtype.kind not in "iubf":
                frame.isetitem(i, column.astype(float).to_numpy())
        return frame.set_axis(self.model.feature_names_, axis=1)

    def call(self, rows: Any, output: Output) -> Any:
        if is_instance(self.model, "catboost", "CatBoostRanker"):
            return self.model.predict(rows)
        if output == "raw":
            return self.model.predict(rows, prediction_type="RawFormulaVal")
        if self._link in ("sigmoid", "softmax"):
            return self.model.predict(rows, prediction_type="Probability")
        return self.model.predict(rows)

    def has_two_columns_for_one(self) -> bool:
        return self._link == "sigmoid" and not self._loss.startswith("Multi")


def load_catboost(path: Path, kind: str) -> Any:
    """From a ``"cbm"`` or ``"json"`` file, as the class that its loss belongs to."""
    catboost = import_extra("catboost", "catboost")
    try:
        model = catboost.CatBoost().load_model(str(path), kind)
    except catboost.CatBoostError as error:
        raise ValueError(str(error)) from error
    return catboost.to_regressor(model) if _LINKS.get(loss_of(model)) == "exp" else model


def loss_of(model: Any) -> str:
    """Empty for a sum of models, which keeps no parameters."""
    settings = json.loads(dict(model.get_metadata()).get("params", "{}"))
    return str(settings.get("loss_function", {}).get("type", ""))


def hash_labels(labels: Sequence[Hashable]) -> list[int]:
    """CatBoost's own hash of each label."""
    texts = list(map(_as_text, labels))
    with calling_out():
        if len(_hashes) > MAX_KEPT_HASHES:
            _hashes.clear()
        if new := set(texts).difference(_hashes):
            _hashes.update(_hash_texts(list(new)))
        return [_hashes[text] for text in texts]


def _hash_texts(texts: list[str]) -> dict[str, int]:
    """The only public way to the hashes is the table that an export lists for a data set."""
    catboost = import_extra("catboost", "catboost")
    rows = [[text] for text in (*texts, "a", "b")]
    pool = catboost.Pool(rows, np.arange(len(rows)), cat_features=[0], thread_count=1)
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    tiny = catboost.CatBoost({"iterations": 1, **quiet})
    tiny.fit(pool.slice([len(rows) - 2, len(rows) - 1]))
    table = _export(tiny, pool=pool)["features_info"]["cat_features_hash"]
    return {entry["value"]: entry["hash"] % 2**32 for entry in table}


def _as_text(label: Any) -> str:
    if is_number(label):
        if label % 1 != 0:
            raise InputError(f"CatBoost needs text or whole numbers as categories, not {label}.")
        return str(int(label))
    return str(label)


def _export(model: Any, **options: Any) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", **options)
        document: Json = json.loads(path.read_bytes())
    return document
