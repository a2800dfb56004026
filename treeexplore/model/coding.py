"""Codes each column once against the model's own thresholds, so the engine sees only integers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from treeexplore.arrays import Array, count_below, offsets
from treeexplore.data.column import Column, fit_dtype
from treeexplore.data.table import Table
from treeexplore.engine import Axis, CodedTrees
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.derived import Derived
from treeexplore.model.features import Inputs
from treeexplore.model.nodes import Nodes
from treeexplore.work import in_parallel


class Coder:
    """There is a channel for each feature, or column derived from one, that some split tests."""

    def __init__(
        self, nodes: Nodes, inputs: Inputs, n_outputs: int, derived: Derived | None
    ) -> None:
        self._derived, self._nodes = derived, nodes
        self._n_raw = n_raw = len(inputs.features)
        features, source = inputs.features, np.arange(n_raw)
        self._derived_sources: set[int] = set()  # derived features that are not simply dropped
        column, threshold, missing_left = nodes.feature, nodes.threshold, nodes.missing_left
        if derived is not None:  # derived columns are numbered after the raw ones
            features += derived.steps.inputs.features
            source = np.concatenate([source, derived.steps.source])
            self._derived_sources = set(derived.cuts) & set(derived.steps.source.tolist())
            indirect = derived.column >= 0
            column = np.where(indirect, n_raw + derived.column, column)
            threshold = np.where(indirect, derived.threshold, threshold)
            missing_left = np.where(indirect, derived.missing_left, missing_left)

        splits = np.flatnonzero(column >= 0)
        tested = column.take(splits).astype(np.min_scalar_type(len(features)))
        sizes = np.bincount(tested, minlength=len(features))
        self._columns = np.flatnonzero(sizes)  # (channels,)
        self.source = source[self._columns]  # (channels,) the feature of each
        members = np.split(splits[np.argsort(tested, kind="stable")], offsets(sizes)[1:-1])
        is_set = np.array([features[c].categorical for c in self._columns], dtype=bool)
        channel, cut = np.zeros(nodes.n_nodes, np.int32), np.maximum(nodes.category_set, 0)

        def number_cuts(i: int) -> Array:
            own, cuts = members[self._columns[i]], np.zeros(0)
            channel[own] = i
            if not is_set[i]:
                cuts, cut[own] = np.unique(threshold.take(own), return_inverse=True)
            return cuts

        is_large = len(splits) > 4096 * len(is_set)
        self._cuts = list(in_parallel(number_cuts, range(len(is_set)), threaded=is_large))
        n_codes = [
            features[c].n_codes if features[c].categorical else len(cuts)
            for c, cuts in zip(self._columns, self._cuts, strict=True)
        ]
        self.trees = CodedTrees(
            starts=nodes.starts,
            children=nodes.children,
            parent=nodes.parent,
            feature=nodes.feature,
            channel=channel,
            cut=cut,
            missing_left=missing_left,
            cover=nodes.cover,
            value=nodes.value,
            tree_output=nodes.tree_output,
            sets=nodes.sets,
            is_set=is_set,
            missing_code=np.array(n_codes, dtype=np.int32) + 1,
            n_features=n_raw,
            n_outputs=n_outputs,
        )
        self._dtype = np.min_scalar_type(self.trees.missing_code.max(initial=0))

    def dividing_missing(self) -> CodedTrees:
        """The trees with missing values divided between the branches by training weight."""
        nodes = self._nodes
        left, right = nodes.cover[nodes.children].T
        if not (left + right > 0)[nodes.feature >= 0].all():
            raise InputError('missing="weighted" needs training counts, which this model lacks.')
        return replace(self.trees, missing_left=left / np.maximum(left + right, 1e-300))

    def cuts(self, feature: int) -> Array:
        """The values of a numeric feature, ascending, just after which some split changes sides."""
        if self._derived is not None and feature in self._derived.cuts:
            return self._derived.cuts[feature]
        channels = self.channels(feature)
        return self._cuts[channels[0]] if len(channels) else np.zeros(0)

    def channels(self, feature: int) -> Array:
        return np.flatnonzero(self.source == feature)

    def is_derived(self, feature: int) -> bool:
        return self._derived is not None and feature in self._derived.cuts

    def code_table(self, binding: Binding, table: Table) -> Array:
        """(channels, rows). Every column that the model reads is checked, split on or not."""
        return self.code_columns(binding, partial(binding.column, table), table.n_rows)

    def code_columns(
        self, binding: Binding, column_of: Callable[[int], Column], n_rows: int
    ) -> Array:
        codes = np.empty((len(self._columns), n_rows), dtype=self._dtype)
        indirect = {}

        def code(feature: int) -> None:
            if self.is_derived(feature):
                if feature in self._derived_sources:
                    indirect[feature] = column_of(feature)
                return
            numbers = binding.read(feature, column_of(feature))
            for channel in self.channels(feature):
                codes[channel] = self.code(channel, numbers)

        list(in_parallel(code, range(self._n_raw), threaded=n_rows > 4096))
        channels = np.flatnonzero(self._columns >= self._n_raw)
        if indirect and n_rows:
            codes[channels] = self._code_derived(binding, indirect, channels)
        return codes

    def code_points(self, binding: Binding, points: Mapping[int, Column]) -> dict[int, Array]:
        """For each feature, (its channels, points)."""
        coded, batches = {}, dict[bool, dict[int, Column]]()
        for feature, column in points.items():
            channels = self.channels(feature)
            coded[feature] = np.zeros((len(channels), len(column.values)), dtype=np.intp)
            if not self.is_derived(feature):
                numbers = binding.read(feature, column)
                for i, channel in enumerate(channels):
                    coded[feature][i] = self.code(channel, numbers)
            elif len(channels):
                # Points that need more precision than the table has must not lend it to others.
                dtype = binding.types[feature].dtype
                fits = fit_dtype(column.numbers(), dtype).dtype == dtype
                batches.setdefault(fits, {})[feature] = column
        for indirect in batches.values():  # in one run of the steps, the shorter columns repeated
            rows = np.arange(max(len(column.values) for column in indirect.values()))
            padded = {f: column.take(rows % len(column.values)) for f, column in indirect.items()}
            channels = np.flatnonzero(np.isin(self.source, list(indirect)))
            found = self._code_derived(binding, padded, channels)
            for feature, column in indirect.items():
                coded[feature] = found[self.source[channels] == feature, : len(column.values)]
        return coded

    def axes(self, binding: Binding, points: Mapping[int, Column]) -> dict[int, Axis]:
        coded = self.code_points(binding, points)
        return {f: Axis.of(self.channels(f), codes) for f, codes in coded.items()}

    def code(self, channel: int, numbers: Array) -> Array:
        """From the numbers that ``Feature.read`` gives."""
        missing = self.trees.missing_code[channel]
        if self.trees.is_set[channel]:
            return np.where(np.isnan(numbers), missing, numbers)
        codes = count_below(self._cuts[channel], numbers)
        codes[np.isnan(numbers)] = missing
        return codes

    def _code_derived(
        self, binding: Binding, columns: Mapping[int, Column], channels: Array
    ) -> Array:
        assert self._derived is not None
        steps, n_rows = self._derived.steps, len(next(iter(columns.values())).values)
        # Steps compute in float32 only if all their columns have it, so match the table's dtypes.
        given = {
            i: fit_dtype(np.full(n_rows, steps.template.iloc[0, i], float), binding.types[i].dtype)
            for i in self._derived_sources
            if i not in columns
        }
        for i, column in columns.items():
            given[i] = fit_dtype(column.numbers(), binding.types[i].dtype)
        wanted = (self._columns[channels] - self._n_raw).tolist()
        values = steps.run(
            given, wanted, check=not binding.divides_missing, sparse=binding.is_sparse
        )
        coded = [self.code(*pair) for pair in zip(channels, values.values(), strict=True)]
        return np.array(coded, dtype=np.intp).reshape(len(channels), n_rows)
