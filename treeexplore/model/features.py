"""What a model expects of its inputs, and the numbers that its splits see."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import Column, is_number
from treeexplore.errors import InputError, suggestion

FLOAT32_MAX = float(np.finfo(np.float32).max)


class MissingValuesError(InputError):
    """Gaps in a column, given to a model that rejects them."""


@dataclass(frozen=True)
class Feature:
    """One input of a model.

    A categorical feature has codes 0 to ``n_codes - 1``, then one code for any other value. If
    there are ``labels``, a label's code is its position; if not, the column holds the codes. A
    feature with labels that is not categorical is split on their positions, as numbers.
    """

    name: Hashable
    categorical: bool = False
    n_codes: int = 0
    labels: tuple[Hashable, ...] | None = None
    unseen: Literal["other", "missing", "error"] = "other"  # what becomes of any other label
    accepts_missing: bool = True
    accepts_huge: bool = True  # values beyond the range of float32
    missing_range: tuple[float, float] | None = None  # numbers that also count as missing
    lowest_code: float = 0.0  # a fraction truncates to a code if it is at least this
    hashes: tuple[int, ...] | None = None  # stand in for the labels of a model that hashes them
    hasher: Callable[[Sequence[Hashable]], list[int]] | None = None
    cut_labels: tuple[tuple[str, int], ...] | None = None  # start and length of each label
    is_optional: bool = False  # a pipeline drops it, and does without it
    gap: Literal["any", "None", "NaN"] = "any"  # the one kind, among labels, that was routed

    @cached_property
    def _code_of(self) -> dict[Hashable, int]:
        return {key: code for code, key in enumerate(self.hashes or self.labels or ())}

    def label_codes(self, labels: Sequence[Hashable]) -> Array:
        """The code of each label, or -1."""
        keys: Sequence[Hashable] = self.hasher(labels) if self.hasher else labels
        return np.array([self._code_of.get(key, -1) for key in keys], dtype=float)

    def read(self, column: Column, *, as_codes: bool = False, check: bool = True) -> Array:
        """(rows,) the numbers or codes that the splits see, with NaN for missing."""
        name = column.type.name
        if column.type.is_time:
            raise InputError(
                f"Column {name!r} holds {column.type.kind}s, but the model needs numbers there."
            )
        by_label = (self.labels is not None or self.hasher) and not as_codes
        numbers = self._read_labels(column) if by_label else column.numbers()
        if self.missing_range is not None:
            low, high = np.array(self.missing_range)
            numbers = np.where((numbers >= low) & (numbers <= high), np.nan, numbers)
        if self.categorical:
            outside = (numbers < np.float64(self.lowest_code)) | (numbers >= self.n_codes)
            numbers = np.where(outside, self.n_codes, np.trunc(numbers.astype(float)))
        if check and numbers.dtype.kind == "f":
            if not self.accepts_missing:
                self.check_gaps(name, np.isnan(numbers))
            if not self.accepts_huge and (np.abs(numbers) > np.float64(FLOAT32_MAX)).any():
                raise InputError(
                    f"Column {name!r} has infinite or huge values, which this model rejects."
                )
        return numbers

    def check_gaps(self, name: Hashable, gaps: Array) -> None:
        if not self.accepts_missing and gaps.any():
            raise MissingValuesError(
                f"Column {name!r} has missing values, which this model rejects. Fill them, or "
                'pass missing="weighted" to send such rows down both branches.'
            )

    def _read_labels(self, column: Column) -> Array:
        column = column.as_labels()
        if self.gap != "any" and column.gaps.any():
            own = "None" if column.type.gap is None else "NaN"
            if own != self.gap or column.type.has_two_gaps:
                raise InputError(
                    f"The pipeline tells None from NaN in {column.type.name!r}, and was read "
                    f"for {self.gap} alone. Read it with its table: te.read_model(model, X)."
                )
        codes = self.label_codes(column.labels)
        used = np.bincount(column.values.astype(np.intp) + 1, minlength=len(codes) + 1)[1:] > 0
        unseen = [column.labels[i] for i in np.flatnonzero(used & (codes < 0))]
        if unseen and self.labels and not self.hasher:
            name, first = column.type.name, unseen[0]
            if all(is_number(label) != is_number(first) for label in self.labels):
                raise InputError(
                    f"Column {name!r} holds {first!r}, but the model knows it by labels of "
                    f"another type, such as {self.labels[0]!r}."
                )
            if self.unseen == "error":
                raise InputError(
                    f"Column {name!r} has the label {first!r}, which the model has not seen "
                    f"and cannot route. {suggestion(first, self.labels)}"
                )
        codes[codes < 0] = self.n_codes if self.unseen == "other" else np.nan
        return np.append(codes, np.nan).take(column.values)


@dataclass(frozen=True)
class Inputs:
    """A model's features, and its library's habits in reading a table."""

    features: tuple[Feature, ...]
    named: bool = True  # otherwise columns match by position
    arrays_hold_codes: bool = False  # a table without names has codes in place of labels
    absent_is_missing: bool = False  # in a sparse matrix
    rejects_sparse_gaps: bool = False  # NaN in a sparse matrix
    rounds_integer_arrays: bool = False  # to float32
    uses_own_codes: bool = False  # a category column of a feature without labels
    label_lists: tuple[tuple[Hashable, ...], ...] = ()  # in column order, columns unknown
    is_strict: bool = False  # it must be given its own names, or an array if it has none
    reads_levels_as_codes: bool = False  # LightGBM that was fitted on an array
    lost_labels: bool = False  # XGBoost before 3.1 that was fitted on category columns
    needs_unique_index: bool = False  # its steps join on the index

    @property
    def absent(self) -> float:
        return np.nan if self.absent_is_missing else 0.0


def float32_bound(largest_left: Array) -> Array:
    """For a rule that rounds to float32 first, the float64 ``b`` that makes it ``x <= b``."""
    with np.errstate(over="ignore", invalid="ignore"):
        above = np.nextafter(largest_left, np.float32(np.inf)).astype(float)
        middle = (largest_left + above) / 2
        rounds_left = middle.astype(np.float32) == largest_left
        return np.asarray(np.where(rounds_left, middle, np.nextafter(middle, -np.inf)))


def rounded_input_bound(threshold: Array) -> Array:
    """The float64 form of ``float32(x) <= threshold``."""
    with np.errstate(over="ignore"):
        rounded = threshold.astype(np.float32)
        lower = np.nextafter(rounded, np.float32(-np.inf))
    return float32_bound(np.where(rounded > threshold, lower, rounded))
