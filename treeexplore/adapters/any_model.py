"""Any object with a predict of its own. It takes the naive path."""

from collections.abc import Callable, Sequence
from inspect import getattr_static
from typing import Any

import numpy as np

from treeexplore.adapters.base import Adapter, NoRawScoreError, not_fitted, plain_inputs
from treeexplore.data.table import Table
from treeexplore.data.telling import telling_rows
from treeexplore.errors import InputError, NotAdditiveError, UnsupportedModelError, quietly
from treeexplore.model.binding import bind
from treeexplore.model.features import Inputs
from treeexplore.model.foreign import calling_out
from treeexplore.model.node_table import NodeTable, Output


class UnknownColumnsError(NotAdditiveError, InputError):
    """A model that cannot be read without its table."""


class AnyModelAdapter(Adapter):
    library = "builtins"

    def __init__(self, model: Any, adapt: Callable[[Any], Adapter], reason: str) -> None:
        super().__init__(model, adapt)
        self._reason = reason
        classes = _attribute(model, "classes_")
        self._classes = classes if classes is not None and len(classes) else None
        # AutoML objects have both methods whatever their task, and no classes in a regression.
        self._is_classifier = hasattr(model, "predict_proba") and (
            self._classes is not None or getattr_static(model, "classes_", False) is False
        )
        if self._classes is not None and not self._is_classifier:
            raise UnsupportedModelError(
                f"This {self.name} gives only class labels, as hard voting does, so it has no "
                "probabilities to average."
            )

    @property
    def version(self) -> str:
        return self.name

    @property
    def classes(self) -> Any:
        return (0, 1) if self._classes is None and self._is_classifier else self._classes

    def forest(self, table: Table | None = None) -> NodeTable:
        raise NotAdditiveError(self._reason)

    def inputs(self, table: Table | None = None) -> Inputs:
        return inputs_by_trial(self, lambda rows: self.call(rows, "response"), [self.model], table)

    def call(self, rows: Any, output: Output) -> Any:
        if output == "raw":
            raise NoRawScoreError(self.name)
        return (self.model.predict_proba if self._is_classifier else self.model.predict)(rows)


def inputs_by_trial(
    adapter: Adapter, run: Callable[[Any], Any], holders: Sequence[Any], table: Table | None
) -> Inputs:
    """For a model that may read any column: all of the table's, unless ``run`` rejects them and
    takes those that one of the ``holders`` names."""
    known = [names for holder in holders if (names := _names(holder))]
    if table is None:
        if not known:
            raise UnknownColumnsError(
                f"This {adapter.name} does not record its columns. Pass X as well."
            )
        return plain_inputs(known[0], len(known[0]), is_strict=True)
    everything = plain_inputs(table.names if table.has_names else None, len(table.names))
    options = [everything]
    for names in known:
        present = [name for name in names if table.find(name) is not None]
        options.append(plain_inputs(present or names, len(present or names), is_strict=True))
    rows = telling_rows(table, ())
    for inputs in options:
        try:
            with calling_out(adapter.container), quietly():
                run(bind(inputs, table).frame(table, rows))
            return inputs
        except Exception as error:
            if type(error).__name__ == "NotFittedError":
                raise not_fitted(adapter.model) from error
    # The caller's own run of it will give the reason.
    return (
        plain_inputs(known[0], len(known[0]), is_strict=True)
        if len(holders) == 1 and known
        else everything
    )


def _names(model: Any) -> list[Any]:
    for name in ("feature_names_in_", "feature_names_"):
        if (names := _attribute(model, name)) is not None:
            return list(np.asarray(names, dtype=object))
    return []


def _attribute(model: Any, name: str) -> Any:
    try:
        return getattr(model, name, None)
    except Exception:  # a property that needs the model to be fitted, or fitted otherwise
        return None
