"""Many slices at once: the bands of a column, and families of groups."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise, product
from typing import Any

import numpy as np

from treeexplore.arrays import Array, count_below
from treeexplore.data.column import Column, ColumnType
from treeexplore.data.profile import Profile
from treeexplore.data.slices import Where, slice_mask
from treeexplore.data.table import Table
from treeexplore.data.wording import bound_beside, short_edges
from treeexplore.errors import InputError


@dataclass(frozen=True, eq=False)
class Bands:
    """Divides rows by one column: by value, or into intervals [edge, next edge) of which the last
    is closed. A final band holds the gaps."""

    column: ColumnType
    labels: tuple[Hashable, ...] = ()
    edges: Array | None = None
    given: tuple[Any, ...] = ()  # the user's own edges, which `edges` may round

    @classmethod
    def of(cls, profile: Profile, bins: Any, most_labels: int | None = None) -> "Bands":
        """By label (the most common, if limited), by ``bins`` quantiles, or between given edges."""
        column = profile.type
        if column.kind == "label":
            common = np.sort(np.argsort(-profile.weights, kind="stable")[:most_labels])
            return cls(column, tuple(profile.labels[i] for i in common if profile.weights[i] > 0))
        if np.ndim(bins):
            edges = np.array([column.to_number(edge) for edge in bins])
            ticks = [column.to_ticks(edge) for edge in bins]
            if len(edges) < 2 or not all(low < high for low, high in pairwise(ticks)):
                raise InputError(f"The edges for {column.name!r} must be two or more, ascending.")
            return cls(column, edges=edges, given=tuple(bins))
        if not isinstance(bins, int | np.integer) or bins < 1:
            raise InputError(f"bins must be a positive integer or a list of edges, not {bins!r}.")
        if len(profile.values) <= bins and not profile.is_rounded:
            return cls(column, tuple(map(column.to_value, profile.values)))
        inner = profile.quantiles(np.arange(1, bins) / bins)
        inner = np.unique(np.maximum(inner, profile.values[:2][-1]))  # so the first band has rows
        if not profile.is_rounded:
            inner = short_edges(column, np.append(profile.values, profile.maximum), inner)
        return cls(column, edges=np.concatenate([[-np.inf], inner, [np.inf]]))

    def __len__(self) -> int:
        return len(self.labels) + 1 if self.edges is None else len(self.edges)

    def assign(self, table: Table) -> Array:
        """(rows,) each row's band, or -1."""
        column = table.column(table.position(self.column.name))
        if self.edges is not None and self.column.is_whole and self._is_exact(column):
            first, *inner, last = self._ticks()
            ticks = column.ticks()
            limits = np.iinfo(ticks.dtype)
            starts = [max(start, limits.min) for start in inner if start <= limits.max]
            band = np.searchsorted(np.array(starts, ticks.dtype), ticks, "right")
            band[(ticks < first) | (ticks > last)] = -1
        elif self.edges is not None:
            band = count_below(np.nextafter(self.edges[:-1], -np.inf), column.values) - 1
            band[column.values == -np.inf] = 0 if self.edges[0] == -np.inf else -1
            band[column.values > self.edges[-1]] = -1
        else:
            column = column.as_labels()
            key = self.column.to_number if self.column.kind != "label" else lambda label: label
            number = {key(label): i for i, label in enumerate(self.labels)}
            band = np.array([*(number.get(key(x), -1) for x in column.labels), -1])[column.values]
        band[column.gaps] = len(self) - 1
        return band

    def condition(self, band: int) -> Any:
        """The entry of a ``where`` that selects exactly this band."""
        if band == len(self) - 1:
            return [None]
        if self.edges is None:
            return [self.labels[band]]
        if self.column.is_whole:
            first, last = self._ticks()[band : band + 2]
            ends = first, last - (band < len(self) - 2)
            return tuple(self.column.from_ticks(t) if math.isfinite(t) else None for t in ends)
        low, high = self.edges[band : band + 2].tolist()
        first = self.column.to_value(low) if math.isfinite(low) else None
        if not math.isfinite(high):
            return first, None
        is_last = band == len(self) - 2
        return first, self.column.to_value(high) if is_last else bound_beside(self.column, high, -1)

    def _is_exact(self, column: Column) -> bool:
        return bool(self.given) or column.exact is not None

    def _ticks(self) -> list[Any]:
        """The first tick of each band, and the last of the last. Infinite at an open end."""
        assert self.edges is not None
        column = self.column
        edges = [column.to_ticks(edge) for edge in self.given] or [
            Fraction(edge) * column.ticks_per_number if math.isfinite(edge) else edge
            for edge in self.edges.tolist()
        ]
        rounding = [*[math.ceil] * (len(edges) - 1), math.floor]
        return [to(e) if math.isfinite(e) else e for to, e in zip(rounding, edges, strict=True)]


@dataclass(frozen=True, eq=False)
class Groups:
    """Slices that are computed together, all inside ``within``.

    They come in families whose members share no row: each of ``dicings`` crosses the bands of
    some columns, and each of ``slices`` stands alone. With neither, ``within`` is the one group.
    """

    within: Where = None
    dicings: Sequence[tuple[Bands, ...]] = field(default_factory=tuple)
    slices: Sequence[Where] = field(default_factory=tuple)

    def __len__(self) -> int:
        return max(1, sum(map(_n_cells, self.dicings)) + len(self.slices))

    def assign(self, table: Table) -> Array:
        """(families, rows) each row's group in each family, or -1."""
        inside = slice_mask(table, self.within)
        n_families = max(1, len(self.dicings) + len(self.slices))
        groups = np.zeros((n_families, table.n_rows), dtype=np.min_scalar_type(-len(self)))
        first = 0
        for family, dicing in zip(groups, self.dicings, strict=False):
            cell, valid = 0, True
            for bands in dicing:
                band = bands.assign(table)
                cell, valid = cell * len(bands) + band, valid & (band >= 0)  # type: ignore[assignment]
            family[:] = np.where(valid, first + cell, -1)
            first += _n_cells(dicing)
        for i, where in enumerate(self.slices):
            groups[len(self.dicings) + i] = np.where(slice_mask(table, where), first + i, -1)
        groups[:, ~inside] = -1
        return groups

    def cells(self) -> list[tuple[tuple[Bands, int], ...]]:
        """For each group of the dicings, in order, its band in each column."""
        return [
            tuple(zip(dicing, cell, strict=True))
            for dicing in self.dicings
            for cell in product(*(range(len(bands)) for bands in dicing))
        ]


def _n_cells(dicing: tuple[Bands, ...]) -> int:
    return int(np.prod([len(bands) for bands in dicing]))
