"""CatBoost's target statistics: numbers that are looked up by a hash of several columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from treeexplore.arrays import Array, distinct
from treeexplore.data.column import Column
from treeexplore.model.features import Feature, Inputs

MULTIPLIER = 0x4906BA494954CB65  # of CatBoost's hash


class Element(NamedTuple):
    """What one feature adds to a key: its label, or the answer to a test."""

    feature: int
    threshold: float | None = None  # whether the number is above this
    label_hash: int | None = None  # whether the label is this one
    gap_is_above: bool = False


@dataclass(frozen=True, eq=False)
class Statistic:
    name: str
    elements: tuple[Element, ...]
    keys: Array  # (k,) ascending
    values: Array  # (k + 1,) for each key, and then for any other

    @property
    def sources(self) -> frozenset[int]:
        return frozenset(element.feature for element in self.elements)

    def look_up(self, terms: Sequence[Array]) -> Array:
        """From each element's terms, which broadcast."""
        key: Array = np.zeros(1, dtype=np.uint64)
        for term in terms:
            key = np.uint64(MULTIPLIER) * (key + np.uint64(MULTIPLIER) * term)
        place = np.searchsorted(self.keys, key)
        is_known = np.append(self.keys, np.uint64(0)).take(place) == key
        return np.asarray(self.values.take(np.where(is_known, place, len(self.keys))))


class Terms(NamedTuple):
    """An element's terms for some rows."""

    distinct: Array  # uint64
    place: Array  # (rows,) in `distinct`


@dataclass(frozen=True, eq=False)
class Statistics:
    members: tuple[Statistic, ...]

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(Feature(member.name) for member in self.members)

    def at_rows(
        self, inputs: Inputs, column_of: Callable[[int], Column], wanted: Sequence[int]
    ) -> dict[int, Array]:
        """(rows,) each wanted member."""
        found = self.at_grid(inputs, column_of, wanted, {})
        return {k: values[0].take(kind) for k, values, kind in found}

    def at_grid(
        self,
        inputs: Inputs,
        column_of: Callable[[int], Column],
        wanted: Sequence[int],
        points: Mapping[int, Column],
    ) -> Iterator[tuple[int, Array, Array]]:
        """With some features set to equally many points. Rows that agree in a member's other
        elements are of one kind, and need one look-up between them. Yields each member's number,
        its (points, kinds) values, and the (rows,) kind of each row."""
        terms: dict[Element, Terms] = {}
        kinds: dict[tuple[Element, ...], tuple[Array, Array]] = {}
        for k in wanted:
            member = self.members[k]
            for element in set(member.elements) - set(terms):
                f = element.feature
                column = points[f] if f in points else column_of(f)
                terms[element] = _terms(element, inputs.features[f], column)
            fixed = tuple(element for element in member.elements if element.feature not in points)
            if fixed not in kinds:
                n_rows = len(column_of(member.elements[0].feature).values)
                kinds[fixed] = _kinds([terms[element] for element in fixed], n_rows)
            kind, example = kinds[fixed]
            own = [
                terms[e].distinct[
                    terms[e].place[example][None] if e in fixed else terms[e].place[:, None]
                ]
                for e in member.elements
            ]
            yield k, member.look_up(own), kind


def signed(hashes: Array) -> Array:
    """32-bit label hashes as CatBoost widens them, with their sign."""
    return hashes.astype(np.uint32).view(np.int32).astype(np.int64).view(np.uint64)


def _terms(element: Element, feature: Feature, column: Column) -> Terms:
    if element.threshold is not None:
        numbers = feature.read(column)
        above = np.where(
            np.isnan(numbers), element.gap_is_above, numbers > np.float64(element.threshold)
        )
        return Terms(np.arange(2, dtype=np.uint64), above.astype(np.intp))
    assert feature.hasher is not None
    column = column.as_labels()
    hashes, place = (
        np.array(feature.hasher(column.labels), np.uint32),
        column.values.astype(np.intp),
    )
    if element.label_hash is None:
        return Terms(signed(hashes), place)
    return Terms(
        np.arange(2, dtype=np.uint64), (hashes == element.label_hash).astype(np.intp)[place]
    )


def _kinds(terms: Sequence[Terms], n_rows: int) -> tuple[Array, Array]:
    """(rows,) a number for each row's terms, and (kinds,) a row that has each."""
    kind, size = np.zeros(n_rows, dtype=np.intp), 1
    for own, place in terms:
        kind *= len(own)
        kind += place
        size *= len(own)
        if size > 1 << 30:
            kind, size = pd.factorize(kind)[0], n_rows
    seen, kind = distinct(kind, size)
    example = np.empty(len(seen), dtype=np.intp)
    example[kind] = np.arange(n_rows)
    return kind, example
