"""What every adapter provides."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from treeexplore.adapters.batches import rows_apart
from treeexplore.arrays import Array
from treeexplore.data.table import Table
from treeexplore.errors import InputError, ModelError, quietly
from treeexplore.model.binding import Binding
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.foreign import calling_out, current_container, snapshot
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, Output

_INNER_MODELS = (
    "estimators_",
    "estimator_",
    "best_estimator_",
    "regressor_",
    "final_estimator_",
    "calibrated_classifiers_",
    "estimator",
    "boosters",
)
_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")


class Member(NamedTuple):
    adapter: "Adapter"
    output: Output  # which of its scales the wrapper reads


@dataclass(frozen=True)
class Combination:
    """A model whose response is a function, row by row, of what some tree models give."""

    members: Sequence[Member]
    combine: Callable[[Sequence[Array]], Array]  # each member's (outputs, n) to (outputs, n)
    # The raw score: the members' own side by side, the response if none has a link, or none.
    raw: Literal["members", "average", "none"]
    shares_offset: bool = False  # an offset belongs to each of the members
    is_linear: bool = False  # so `combine` takes the members' means to the model's


class Adapter(ABC):
    """A fitted model of one library. ``adapt`` gives the adapter of a model nested inside it."""

    library: ClassVar[str]
    absent: ClassVar[float] = 0.0  # the value of an entry that a sparse matrix does not store

    def __init__(self, model: Any, adapt: Callable[[Any], "Adapter"]) -> None:
        self.model, self.adapt, self.container = model, adapt, current_container()

    @abstractmethod
    def forest(self, table: Table | None = None) -> NodeTable:
        """The node table, or ``NotAdditiveError``. Only a pipeline needs to see the table."""

    @abstractmethod
    def inputs(self, table: Table | None = None) -> Inputs:
        """The features, as far as they are known without a node table."""

    @abstractmethod
    def call(self, rows: Any, output: Output) -> Any:
        """The model's own answer, as it gives it. Raises ``NoRawScoreError`` if there is none."""

    def combination(self, table: Table | None = None) -> Combination | None:
        """For a model with no node table of its own, whose members may have them."""
        return None

    def converted(self, rows: Any, binding: Binding) -> Any:
        """The user's rows in a form that the library takes, or None if it has no other."""
        return None

    def needs_converting(self, rows: Any, binding: Binding) -> bool:
        """Whether the library would misread the user's rows, where they match by label for us."""
        return False

    def vetted(self, binding: Binding, table: Table) -> Binding:
        """Refuses a model whose answer for a row depends on the other rows."""
        return rows_apart(lambda rows: self.predict(binding, rows).T, binding, table, self.name)

    def scale(self) -> tuple[Link, Array | float]:
        """The link, and the part of the raw score that an offset takes the place of."""
        forest = self.forest()
        return forest.link, forest.intercept[:, None] * forest.offset_replaces_intercept

    def frozen(self) -> "Adapter":
        """A copy that a later refit of the user's model does not reach."""
        # A copied LightGBM Booster forgets its best round, and a refit makes a new one anyway.
        inner = (getattr(part, "__dict__", {}).get("_Booster", part) for part in parts(self.model))
        return snapshot(self, [part for part in inner if is_instance(part, "lightgbm", "Booster")])

    @property
    def name(self) -> str:
        name = type(self.model).__name__
        return f"{self.library} Booster" if name == "Booster" else name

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

    def predict(self, binding: Binding, rows: Any, output: Output = "response") -> Array:
        """(outputs, rows) through the model's own predict, on a ``Binding.frame``."""
        with calling_out(self.container), quietly():
            if self.needs_converting(rows, binding):
                return self.answer(self.converted(rows, binding), output)
            try:
                return self.answer(rows, output)
            except Exception:  # as for a table of a library that it does not know
                if (other := self.converted(rows, binding)) is None:
                    raise
            return self.answer(other, output)

    def answer(self, rows: Any, output: Output) -> Array:
        """``call`` as (outputs, rows), with one output for two classes."""
        n_rows, answer = rows.shape[0], self.call(rows, output)
        if isinstance(answer, list) and np.ndim(answer[0]) == 2:  # one array a target
            answer = np.hstack([part[:, -1:] if part.shape[1] == 2 else part for part in answer])
        elif np.shape(answer)[1:] == (2,) and self.has_two_columns_for_one():
            answer = np.asarray(answer)[:, 1:]
        if len(answer) != n_rows:
            raise ModelError(f"{self.name} gives {len(answer):,} answers for {n_rows:,} rows.")
        return np.asarray(answer, dtype=float).reshape(n_rows, -1).T

    def has_two_columns_for_one(self) -> bool:
        """Whether two columns of answers are the two classes of one score."""
        classes = self.classes
        is_binary = classes is not None and len(classes) == 2 and np.ndim(classes[0]) == 0
        return is_binary and not getattr(self.model, "multilabel_", False)


class NoRawScoreError(InputError):
    def __init__(self, name: str) -> None:
        super().__init__(name)

    def __str__(self) -> str:
        return (
            f'This {self.args[0]} has no single additive score, so there is no output="raw". '
            "Use the response."
        )


def plain_inputs(names: Sequence[Hashable] | None, n_features: int, **habits: Any) -> Inputs:
    features = tuple(map(Feature, range(n_features) if names is None else names))
    return Inputs(features, names is not None, **habits)


def not_fitted(model: Any) -> ModelError:
    return ModelError(f"This {type(model).__name__} is not fitted yet. Call fit first.")


def is_instance(model: Any, module: str, *names: str) -> bool:
    """Recognise a foreign class without importing its library."""
    loaded = sys.modules.get(module)
    return isinstance(model, tuple(getattr(loaded, n) for n in names if hasattr(loaded, n)))


def is_overridden(model: Any, *methods: str) -> bool:
    """Whether any of these methods is the user's own, or from a library that we do not know."""
    own = getattr(model, "__dict__", {})
    kind: Any = type(model)
    return any(name in own for name in methods) or _is_foreign(kind, methods)


@cache
def _is_foreign(kind: type, methods: tuple[str, ...]) -> bool:
    homes = (next((c for c in kind.__mro__ if name in vars(c)), None) for name in methods)
    return any(home and home.__module__.partition(".")[0] not in _LIBRARIES for home in homes)


def has_own_predict(model: Any) -> bool:
    if getattr(model, "_estimator_type", None) == "classifier" or hasattr(model, "predict_proba"):
        return is_overridden(model, "predict_proba", "decision_function")
    return is_overridden(model, "predict", "score_samples")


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


def has_labels_as_text(rows: Any, binding: Binding) -> bool:
    """Whether a booster's labelled feature comes in anything but a pandas category column."""
    is_pandas = isinstance(rows, pd.DataFrame)
    return not binding.as_codes and any(
        feature.labels is not None and not (is_pandas and kind.is_category)
        for feature, kind in zip(binding.features, binding.types, strict=True)
    )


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
