"""Matching a model's features to the columns of a table."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import Column, ColumnType, is_number
from treeexplore.data.editing import Changes, edited, fits
from treeexplore.data.table import ABSENT, Table, to_frame
from treeexplore.errors import InputError, suggestion
from treeexplore.model.features import Feature, Inputs

Labels = tuple[Hashable, ...]


@dataclass(frozen=True, eq=False)
class Binding:
    """Where each feature is in a table. It serves any table with the same columns."""

    inputs: Inputs  # with every label that the table helped to find
    positions: tuple[int, ...]
    types: tuple[ColumnType, ...]
    from_array: bool = False
    as_codes: bool = False
    rounds: bool = False
    is_sparse: bool = False
    divides_missing: bool = False  # so gaps are welcome even where the model rejects them

    @classmethod
    def without_table(cls, inputs: Inputs) -> "Binding":
        types = tuple(ColumnType(feature.name, "number") for feature in inputs.features)
        return cls(inputs, tuple(range(len(types))), types)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.inputs.features

    @property
    def names(self) -> list[Hashable]:
        """What the user calls each feature."""
        return [column.name for column in self.types]

    def title(self, feature: int) -> str:
        name = self.types[feature].name
        name = self.features[feature].name if isinstance(name, int) else name
        return f"feature {name}" if isinstance(name, int) else str(name)

    @cached_property
    def _number(self) -> dict[Hashable, int]:
        """The table's names, and failing those the model's."""
        own = {feature.name: i for i, feature in enumerate(self.features)}
        return own | {name: i for i, name in enumerate(self.names)}

    def find(self, name: Any) -> int | None:
        try:
            return self._number.get(name)
        except TypeError:  # a list, which is no name
            return None

    def feature(self, name: Any) -> int:
        feature = self.find(name)
        if feature is None:
            raise InputError(f"The model has no feature {name!r}. {suggestion(name, self.names)}")
        return feature

    def summary(self, names: Any) -> tuple[int, ...]:
        """From a feature's name or a tuple of names."""
        if not isinstance(names, tuple | list) or self.find(names) is not None:
            return (self.feature(names),)
        summary = tuple(map(self.feature, names))
        if not summary or len(set(summary)) < len(summary):
            raise InputError(f"A joint dependence needs distinct features, not {names!r}.")
        return summary

    def column(self, table: Table, feature: int) -> Column:
        return table.column(self.positions[feature])

    def read(self, feature: int, column: Column, *, check: bool = True) -> Array:
        check = check and not self.divides_missing
        numbers = self.features[feature].read(column, as_codes=self.as_codes, check=check)
        if self.rounds and column.type.dtype.kind != "f":
            return numbers.astype(np.float32)
        return numbers

    def frame(
        self,
        table: Table,
        rows: Array,
        changes: Changes | None = None,
        which: Array | None = None,
    ) -> Any:
        """What the model is given: the user's own ``rows``, with the model's columns in its order.
        ``changes`` and ``which`` are as in ``edited``, but keyed by feature."""
        own = {self.positions[f]: new for f, new in (changes or {}).items()}
        own.pop(ABSENT, None)
        frame = edited(table, rows, own, which)
        present = [f for f, position in enumerate(self.positions) if position != ABSENT]
        positions = [self.positions[f] for f in present]
        names = [self.features[f].name for f in present]
        if positions != list(range(len(table.names))):
            frame = _select(frame, positions)
        if self.inputs.needs_unique_index and isinstance(frame, pd.DataFrame):
            frame = frame if frame.index.is_unique else frame.reset_index(drop=True)
        found = [table.names[position] for position in positions]
        if not self.inputs.is_strict or table.is_sparse or found == names:
            return frame
        if not self.inputs.named:
            return np.asarray(frame)
        if not table.has_names:
            return to_frame(names, list(frame.T))
        if isinstance(frame, pd.DataFrame):
            return frame.set_axis(names, axis=1)
        renaming = dict(zip(map(str, found), map(str, names), strict=True))
        return nw.from_native(frame, eager_only=True).rename(renaming).to_native()

    def by_width(
        self, points: Mapping[int, Column], which: Array
    ) -> Iterator[tuple[Array | slice, dict[int, Column], Array]]:
        """For rows that each take the point ``which``: the batches in which to run them, so that
        a point that widens its column's dtype does so for no other. Yields a batch's rows, its
        points, and which of those each row takes."""
        key = sum(
            fits(column, self.types[f].dtype) << i for i, (f, column) in enumerate(points.items())
        )
        sides = np.unique(key)
        if len(sides) <= 1:
            yield slice(None), dict(points), which
            return
        for side in sides:
            is_own = key == side
            if len(rows := np.flatnonzero(is_own[which])):
                own = {f: column.take(np.flatnonzero(is_own)) for f, column in points.items()}
                yield rows, own, (np.cumsum(is_own) - 1)[which[rows]]

    def rebuilt(self, rows: Any) -> pd.DataFrame:
        """From a ``frame``, a plain pandas one, for a library that cannot take the user's own."""
        table = Table(rows, absent=self.inputs.absent)
        arrays = [table.column(i).to_pandas() for i in range(len(self.features))]
        if self.rounds:
            arrays = [array.astype(np.float32) for array in arrays]
        return to_frame([feature.name for feature in self.features], arrays)


def _select(frame: Any, positions: list[int]) -> Any:
    if isinstance(frame, pd.DataFrame):
        return frame.iloc[:, positions]
    return nw.from_native(frame, eager_only=True)[:, positions].to_native()


def bind(inputs: Inputs, table: Table) -> Binding:
    positions = _positions(inputs, table)
    if table.has_names or table.data.dtype == object:
        columns = [table.column(position) for position in positions]
        types = tuple(
            replace(column.type, name=feature.name) if position == ABSENT else column.type
            for column, feature, position in zip(columns, inputs.features, positions, strict=True)
        )
    else:
        kind = table.column(0).type
        columns, types = [], tuple(replace(kind, name=position) for position in positions)
    as_codes = inputs.arrays_hold_codes and not table.has_names
    as_codes &= all(column.kind == "number" for column in types)
    if columns and not as_codes:
        features = _place_label_lists(inputs, columns)
        features = [_find_labels(inputs, *pair) for pair in zip(features, columns, strict=True)]
        inputs = replace(inputs, features=tuple(features), label_lists=())
    if table.is_sparse and inputs.rejects_sparse_gaps:
        features = [replace(feature, accepts_missing=False) for feature in inputs.features]
        inputs = replace(inputs, features=tuple(features))
    rounds = inputs.rounds_integer_arrays and not table.has_names and table.data.dtype.kind != "f"
    return Binding(inputs, positions, types, not table.has_names, as_codes, rounds, table.is_sparse)


def _positions(inputs: Inputs, table: Table) -> tuple[int, ...]:
    names = [feature.name for feature in inputs.features]
    if inputs.named and table.has_names:
        found = [table.find(name) for name in names]
        if None in found:
            spelled: dict[str, list[int]] = {}
            for position, name in enumerate(table.names):
                if position not in found:
                    spelled.setdefault(stored_spelling(name), []).append(position)
            for i, name in enumerate(names):
                matches = spelled.get(stored_spelling(name), [])
                if found[i] is None and len(matches) == 1:
                    found[i] = matches[0]
        if found.count(None) < len(found):
            found = [
                ABSENT if position is None and feature.is_optional else position
                for position, feature in zip(found, inputs.features, strict=True)
            ]
        if None not in found:
            return tuple(position for position in found if position is not None)
        if table.names != tuple(range(len(names))):  # numbered columns are as good as unnamed
            absent = [name for name, position in zip(names, found, strict=True) if position is None]
            spare = [name for position, name in enumerate(table.names) if position not in found]
            raise InputError(
                f"X lacks the model's column {absent[0]!r}"
                + (f" and {len(absent) - 1} more." if len(absent) > 1 else ".")
                + (f" {suggestion(absent[0], spare, or_list=False)}".rstrip())
            )
    if len(table.names) != len(names):
        unnamed = "The model" if not inputs.named else "X"
        raise InputError(
            f"{unnamed} has no column names, so columns match by position, but the model has "
            f"{len(names)} features and X has {len(table.names)} columns."
        )
    return tuple(range(len(names)))


def stored_spelling(name: Hashable) -> str:
    """Libraries store names as text, join the parts of a tuple, and may replace spaces."""
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(map(str, parts)).replace(" ", "_")


def _place_label_lists(inputs: Inputs, columns: list[Column]) -> list[Feature]:
    """Give each of LightGBM's label lists to its column: it stores only their order."""
    lists, features = inputs.label_lists, list(inputs.features)
    if not lists:
        return features
    places = [i for i, column in enumerate(columns) if column.type.kind == "label"]
    if len(places) != len(lists):  # categories of numbers came back from a file as plain numbers
        order = list(range(len(columns)))
        places = _first_fits(lists, order, features, columns)
        backwards = _first_fits(lists[::-1], order[::-1], features, columns)
        if len(places) < len(lists) or places != backwards[::-1]:
            starts = "; ".join(", ".join(map(repr, labels[:3])) + ", ..." for labels in lists)
            raise InputError(
                f"The model was trained with {len(lists)} category column(s), but it is not clear "
                f"which columns of X those are. Give them the category dtype. Labels: {starts}"
            )
    features = [replace(feature, labels=None) for feature in features]
    for place, labels in zip(places, lists, strict=True):
        features[place] = replace(features[place], labels=labels, unseen="missing")
    return features


def _first_fits(
    lists: Sequence[Labels], order: list[int], features: list[Feature], columns: list[Column]
) -> list[int]:
    def fits(labels: Labels, i: int) -> bool:
        if columns[i].type.kind == "label":
            return not set(labels).isdisjoint(columns[i].labels)
        if columns[i].gaps.all():
            return features[i].categorical
        if not all(map(is_number, labels)) or columns[i].type.is_time:
            return False
        known = np.isin(columns[i].values[~columns[i].gaps], np.array(labels, dtype=float))
        return bool(known.any() if features[i].labels == labels else known.all())

    remaining = iter(order)
    places = (next((i for i in remaining if fits(labels, i)), None) for labels in lists)
    return [place for place in places if place is not None]


def _find_labels(inputs: Inputs, feature: Feature, column: Column) -> Feature:
    """Complete a feature whose model stored its labels in part or not at all."""
    name = column.type.name
    _refuse_doubtful_codes(inputs, feature, column)
    if feature.hashes is not None:
        labels = column.as_labels().labels
        known = dict(zip(feature.label_codes(labels), labels, strict=True))
        return replace(feature, labels=tuple(known.get(i) for i in range(len(feature.hashes))))
    if feature.cut_labels is not None:
        return replace(feature, labels=_complete(feature.cut_labels, column), cut_labels=None)
    if inputs.uses_own_codes and feature.categorical and feature.labels is None:
        if column.type.is_category:
            return replace(feature, labels=column.labels, unseen="error")
        if column.type.kind == "label":
            raise InputError(
                f"The model stores codes but no labels for {name!r}. Pass a category column with "
                f"its levels in the order of training (--levels {name}=A,B,C on the command line), "
                "or the codes themselves."
            )
    return feature


def _refuse_doubtful_codes(inputs: Inputs, feature: Feature, column: Column) -> None:
    """Whole numbers can be a category's labels or its codes, and the wrong guess is silent."""
    name, labels = column.type.name, column.labels
    if (
        inputs.reads_levels_as_codes
        and column.type.is_category
        and all(map(is_number, labels))
        and labels != tuple(range(len(labels)))
    ):
        raise InputError(
            f"LightGBM was fitted on an array, so it would read the category column {name!r} by "
            f"its codes and not by its labels. If the array held the labels, pass "
            f"X[{name!r}].astype(float). If it held the codes, pass X[{name!r}].cat.codes."
        )
    if inputs.lost_labels and feature.categorical and column.type.kind == "number":
        seen = np.unique(column.values[~column.gaps])
        is_complete = np.array_equal(seen, np.arange(len(seen)))
        if not is_complete and not np.isin(seen, np.arange(feature.n_codes)).all():
            raise InputError(
                f"This XGBoost model stores codes but no labels for {name!r}, whose numbers do "
                "not look like those codes. Pass a category column with its levels in the order "
                f"of training, or --levels {name}=A,B,C on the command line."
            )


def _complete(cut_labels: tuple[tuple[str, int], ...], column: Column) -> Labels:
    def matches(label: Any, start: str, length: int) -> bool:
        return isinstance(label, str) and len(label) == length and label.startswith(start)

    own = column.labels
    if len(own) == len(cut_labels) and all(
        matches(label, *cut) for label, cut in zip(own, cut_labels, strict=True)
    ):
        return own
    whole = {start for start, length in cut_labels if len(start) == length}
    labels: list[Hashable] = []
    for start, length in cut_labels:
        options = [x for x in own if x not in whole and matches(x, start, length)]
        if len(start) < length and len(options) != 1:
            raise InputError(
                f"This XGBoost version cut short the non-ASCII labels of {column.type.name!r}. "
                "Pass a category column with all its levels in the order of training."
            )
        labels.append(start if len(start) == length else options[0])
    return tuple(labels)
