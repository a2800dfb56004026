"""The slice that the user has built, and its rows."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.data.column import is_gap
from treeexplore.data.slices import Where, condition_mask, named_values, slice_mask
from treeexplore.data.table import Table
from treeexplore.data.wording import all_of, describe_condition

Condition = tuple[Any, Any] | frozenset[Any]


@dataclass(frozen=True)
class Mask:
    """Rows that no dict of conditions describes. Equal masks compare equal."""

    digest: bytes
    rows: Array = field(compare=False)
    title: str = field(compare=False)

    @classmethod
    def of(cls, rows: Array, title: str) -> "Mask":
        return cls(hashlib.sha256(np.packbits(rows).tobytes()).digest(), rows, title)


@dataclass(frozen=True, eq=False)
class Selection:
    """Immutable, and usable as a key."""

    conditions: Mapping[Hashable, Any] = field(default_factory=dict)
    mask: Mask | None = None

    @classmethod
    def of(cls, table: Table, where: Where) -> "Selection":
        rows = slice_mask(table, where)  # checks it
        if where is None or isinstance(where, Mapping):
            given = (where or {}).items()
            return cls({n: c if isinstance(c, tuple) else named_values(c) for n, c in given})
        return cls(mask=Mask.of(rows, "rows chosen in Python"))

    @cached_property
    def key(self) -> tuple[frozenset[tuple[Hashable, Condition]], Mask | None]:
        def frozen(condition: Any) -> Condition:
            if isinstance(condition, tuple):
                return condition
            return frozenset(None if is_gap(value) else value for value in condition)

        return frozenset((name, frozen(c)) for name, c in self.conditions.items()), self.mask

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Selection) and self.key == other.key

    def __bool__(self) -> bool:
        return bool(self.conditions) or self.mask is not None

    def set(self, name: Hashable, condition: Any) -> "Selection":
        """With one column's condition replaced, or removed by None."""
        conditions = {**self.conditions, name: condition}
        return replace(self, conditions={n: c for n, c in conditions.items() if c is not None})

    def titles(self) -> list[str]:
        titles = [describe_condition(*entry) for entry in self.conditions.items()]
        return titles if self.mask is None else [*titles, self.mask.title]

    @property
    def title(self) -> str:
        return all_of(self.titles())


EVERYTHING = Selection()


class Slicer:
    """Masks of selections. A brush move changes one condition, so the others' masks are kept."""

    def __init__(self, table: Table, weights: Array | None) -> None:
        self.table, self._weights = table, weights
        self.n_rows = lru_cache(maxsize=12)(self._n_rows)
        self.has_weight = lru_cache(maxsize=12)(self._has_weight)
        self.rows = lru_cache(maxsize=3)(self._rows)
        self._condition = lru_cache(maxsize=12)(self._condition_mask)
        self.mask = lru_cache(maxsize=12)(self._mask)

    def where(self, selection: Selection) -> Where:
        if selection.mask is not None:
            return self.mask(selection).copy()
        return {n: c if isinstance(c, tuple) else list(c) for n, c in selection.conditions.items()}

    def weights(self, selection: Selection, rows: Array | slice = slice(None)) -> Array:
        """(rows,) the weight of all rows, or of these, with 0 outside the slice."""
        inside = self.mask(selection)[rows]
        return np.asarray(inside * (1.0 if self._weights is None else self._weights[rows]))

    def totals(self, selection: Selection, cell: Array, n_cells: int) -> Array:
        """(cells,) the slice's weight in each, from the (rows,) cell of every row."""
        rows = self.rows(selection)
        weights = None if self._weights is None else self._weights.take(rows)
        return np.bincount(cell.take(rows), weights, n_cells)

    def clear(self) -> None:
        for cached in (self._condition, self.mask, self.rows):
            cached.cache_clear()

    def _rows(self, selection: Selection) -> Array:
        return np.flatnonzero(self.mask(selection))

    def _n_rows(self, selection: Selection) -> int:
        return int(np.count_nonzero(self.mask(selection)))

    def _has_weight(self, selection: Selection) -> bool:
        return bool(self.mask(selection).any(where=self._weights is None or self._weights > 0))

    def _condition_mask(self, name: Hashable, condition: Condition) -> Array:
        return condition_mask(self.table.column(self.table.position(name)), condition)

    def _mask(self, selection: Selection) -> Array:
        conditions, mask = selection.key
        rows = np.ones(self.table.n_rows, dtype=bool) if mask is None else mask.rows.copy()
        for entry in conditions:
            rows &= self._condition(*entry)
        return rows
