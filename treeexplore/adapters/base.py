"""What every adapter provides."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import Column
from treeexplore.data.table import Table, to_sparse
from treeexplore.errors import ModelError
from treeexplore.model.binding import Binding
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.forest import Forest, Output

_INNER_MODELS = (
    "estimators_",
    "estimator_",
    "best_estimator_",
    "regressor_",
    "final_estimator_",
    "calibrated_classifiers_",
    "estimator",
)


class Adapter(ABC):
    """A fitted model of one library. ``adapt`` gives the adapter of a model nested inside it."""

    library: ClassVar[str]
    absent: ClassVar[float] = 0.0  # the value of an entry that a sparse matrix does not store

    def __init__(self, model: Any, adapt: Callable[[Any], "Adapter"]) -> None:
        self.model, self.adapt = model, adapt

    @abstractmethod
    def forest(self, table: Table | None = None) -> Forest:
        """The node table, or ``NotAdditiveError``. Only a pipeline needs to see the table."""

    @abstractmethod
    def inputs(self) -> Inputs:
        """The features, as far as they are known without a node table."""

    @abstractmethod
    def _predict(self, rows: Any, output: Output) -> Any:
        """The model's own answer, for rows in a form that it takes."""

    def _native(self, frame: pd.DataFrame, binding: Binding) -> Any:
        if binding.is_sparse and self.holds_xgboost:
            return to_sparse(frame)
        return frame if binding.inputs.named or not binding.from_array else frame.to_numpy()

    @property
    def classes(self) -> Any:
        return getattr(self.model, "classes_", None)

    @property
    def holds_xgboost(self) -> bool:
        """XGBoost sums in float32, and reads the zeros of a sparse matrix as missing."""
        return any(
            is_instance(part, "xgboost", "XGBModel", "Booster") for part in parts(self.model)
        )

    @property
    def version(self) -> str:
        return f"{self.library} {sys.modules[self.library].__version__}"

    def predict(self, binding: Binding, columns: Sequence[Column], output: Output) -> Array:
        """(outputs, rows) through the model's own predict."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about rows that we made, which the user cannot mend
            rows = self._native(binding.frame(columns), binding)
            answer = self._predict(rows, output)
        if isinstance(answer, list):  # one array a target
            answer = np.hstack([part[:, -1:] if part.shape[1] == 2 else part for part in answer])
        elif self.classes is not None and np.shape(answer)[1:] == (2,):
            is_binary = len(self.classes) == 2 and np.ndim(self.classes[0]) == 0
            answer = answer[:, 1:] if is_binary and self._has_two_columns_for_one() else answer
        return np.asarray(answer, dtype=float).reshape(rows.shape[0], -1).T

    def _has_two_columns_for_one(self) -> bool:
        """Whether two columns of answers are the two classes of one score."""
        return True


def plain_inputs(names: Sequence[Hashable] | None, n_features: int, **habits: Any) -> Inputs:
    features = tuple(map(Feature, range(n_features) if names is None else names))
    return Inputs(features, names is not None, **habits)


def not_fitted(model: Any) -> ModelError:
    return ModelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def is_instance(model: Any, module: str, *names: str) -> bool:
    """Recognise a foreign class without importing its library."""
    loaded = sys.modules.get(module)
    return isinstance(model, tuple(getattr(loaded, n) for n in names if hasattr(loaded, n)))


def parts(model: Any) -> Iterator[Any]:
    """A model, and the fitted models that it wraps, however deep."""
    yield model
    held = getattr(model, "__dict__", {})
    inner = [step for _, step in held.get("steps", [])[-1:]]
    for name in _INNER_MODELS:
        value = held.get(name)
        if value is not None:
            is_several = isinstance(value, np.ndarray | list)
            inner += (
                list(value.ravel() if isinstance(value, np.ndarray) else value)
                if is_several
                else [value]
            )
    for member in inner:
        yield from parts(member)


def recode(frame: pd.DataFrame, binding: Binding, dtypes: Sequence[Any] = ()) -> pd.DataFrame:
    """For boosters: category columns, with the levels of training, exactly where they had them."""
    for i, feature in enumerate(binding.features):
        values = frame.iloc[:, i]
        if feature.labels is not None:
            levels = pd.Index(list(feature.labels), dtype=dtypes[i] if dtypes else None)
            frame.isetitem(
                i, pd.Categorical.from_codes(levels.get_indexer(pd.Index(values)), levels)
            )
        elif values.dtype.kind not in "iubf":
            frame.isetitem(i, values.astype(float).to_numpy())
    return frame
