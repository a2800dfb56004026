"""The rows that ``where``, ``by`` and ``bins`` stand for, wherever those rows are."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.compute.sources import Source
from treeexplore.data.column import is_gap
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.profile import Profile
from treeexplore.data.slices import Where, named_values, slice_mask
from treeexplore.data.wording import describe
from treeexplore.errors import EmptySliceError, InputError, suggestion

DEFAULT_BINS = 4
MASKS_A_PASS = 64
MAX_LABELS = 1000  # of a column that is searched; rarer ones could hardly reach a useful size


def empty_slice(where: Where, *, has_rows: Any = False) -> EmptySliceError:
    reason = "every row has zero weight" if has_rows else "no row matches"
    return EmptySliceError(f"The slice is empty: {reason} ({describe(where)}).")


def check_labels(source: Source, where: Where) -> None:
    """A mistyped label would otherwise shrink the slice without a word."""
    if not isinstance(where, Mapping):
        return
    table, binding = source.head.table, source.evaluator.binding
    for name, condition in where.items():
        position = table.position(name)
        if table.column(position).type.kind != "label" or isinstance(condition, tuple):
            continue
        known = source.profiles([position])[0].labels
        if (feature := binding.find(name)) is not None:
            known += binding.features[feature].labels or ()
        values = [value for value in named_values(condition) if not is_gap(value)]
        unknown = [value for value in values if value not in known]
        if unknown:
            kind = EmptySliceError if len(unknown) == len(values) else InputError
            raise kind(
                "The slice is empty. " * (kind is EmptySliceError)
                + f"Column {name!r} has no value {unknown[0]!r}. "
                + suggestion(unknown[0], known)
            )


def crossed_columns(source: Source, by: Any) -> list[Hashable]:
    """From one column's name, or a list or tuple of them."""
    table = source.head.table
    columns = list(by) if isinstance(by, list | tuple) and table.find(by) is None else [by]
    if not columns or len(set(map(table.position, columns))) < len(columns):
        raise InputError(f"by needs one or more distinct columns, not {by!r}.")
    return columns


def bands_of(
    source: Source,
    columns: Sequence[Hashable],
    bins: Any,
    *,
    default: int = DEFAULT_BINS,
    min_rows: int | None = None,
) -> dict[Hashable, Bands]:
    """Each column's bands. With ``min_rows``, labels that are too rare get none.

    ``bins`` is a number of bands, a list of edges or labels, or a dict of those by column.
    """
    table = source.head.table
    profiles = source.profiles([table.position(name) for name in columns])
    if not isinstance(bins, Mapping):
        numeric = [c for c, p in zip(columns, profiles, strict=True) if p.type.kind != "label"]
        bins = dict.fromkeys(numeric or columns, bins)  # edges are not meant for the labels
    for name in bins:
        table.position(name)
        if name not in columns:
            raise InputError(
                f"bins names the column {name!r}, by which the rows are not divided. "
                + suggestion(name, columns)
            )
    return {
        name: _bands(source, profile, bins.get(name, default), min_rows)
        for name, profile in zip(columns, profiles, strict=True)
    }


def _bands(source: Source, profile: Profile, bins: Any, min_rows: int | None) -> Bands:
    if profile.type.kind != "label":
        return Bands.of(profile, bins)
    if np.iterable(bins):
        labels = named_values(bins)
        check_labels(source, {profile.type.name: labels})
        present = dict.fromkeys(label for label in labels if not is_gap(label))
        return replace(Bands.of(profile, 1), labels=tuple(present))
    if min_rows is None:
        return Bands.of(profile, bins)
    # Weights say nothing about the number of rows.
    large = np.count_nonzero(profile.weights >= min_rows) if source.is_unweighted else MAX_LABELS
    return Bands.of(profile, bins, min(int(large), MAX_LABELS))


def narrowed(source: Source, where: Where, others: Sequence[Where]) -> list[Where]:
    """For each of ``others``, a ``where`` for its rows that are also in ``where``."""
    if where is None:
        return list(others)
    both = [_joined(where, other) for other in others]
    need_masks = [i for i, joined in enumerate(both) if joined is None]
    for run in blocks(len(need_masks), MASKS_A_PASS):
        found = memberships(source, Groups(where, slices=[others[i] for i in need_masks[run]]))
        for i, member_of in zip(need_masks[run], found, strict=True):
            both[i] = member_of >= 0
    return both


def _joined(first: Where, second: Where) -> Where:
    """None if no dict can say it."""
    if isinstance(first, Mapping) and isinstance(second, Mapping) and not set(first) & set(second):
        return {**first, **second}
    return first if second is None else None


def memberships(source: Source, groups: Groups) -> Array:
    """(families, rows of X) each row's group in each family, or -1."""
    with work.part(0):
        return np.concatenate(list(source.run([_memberships_task], groups)), axis=1)


def _memberships_task(_: Evaluator, part: Part, groups: Groups) -> Array:
    return groups.assign(part.table)


def counted_rows(part: Part, groups: Groups) -> tuple[Array, Array]:
    """The positions and weights of a part's rows that are in the slice and weigh something."""
    inside = slice_mask(part.table, groups.within)
    if part.weights is None:
        rows = np.flatnonzero(inside)
        return rows, np.ones(len(rows))
    rows = np.flatnonzero(inside & (part.weights > 0))
    return rows, part.weights[rows]


class Slice:
    """The rows that count in a slice, as a mask over all of X. Raises if there are none."""

    def __init__(self, source: Source, where: Where) -> None:
        check_labels(source, where)
        with work.part(0):
            masks = np.concatenate(list(source.run([_masks_task], Groups(where))), axis=1)
        self._where, self._counted = where, masks[1]
        self.n_rows = int(np.count_nonzero(self._counted))
        if not self.n_rows:
            raise empty_slice(where, has_rows=masks[0].any())

    def sample(self, size: int, seed: int = 0) -> Where:
        """At most ``size`` of the rows. They do not depend on how X is partitioned."""
        if self.n_rows <= size:
            return self._where
        chosen = np.random.default_rng(seed).choice(self.n_rows, size, replace=False)
        mask = np.zeros(len(self._counted), dtype=bool)
        mask[np.flatnonzero(self._counted)[chosen]] = True
        return mask


def _masks_task(_: Evaluator, part: Part, groups: Groups) -> Array:
    inside = slice_mask(part.table, groups.within)
    return np.stack([inside, inside if part.weights is None else inside & (part.weights > 0)])
