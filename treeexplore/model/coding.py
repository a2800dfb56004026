"""Codes each column once against the model's own thresholds, so the engine sees only integers."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from treeexplore.arrays import Array, count_below, offsets
from treeexplore.data.column import Column
from treeexplore.data.editing import Changes, fits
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
        column, threshold, missing_left = nodes.feature, nodes.threshold, nodes.missing_left
        category_set, self._mixed = nodes.category_set, derived.mixed if derived else ()
        if derived is not None:  # derived columns are numbered after the raw ones
            features += derived.steps.features
            source = np.concatenate([source, derived.steps.source])
            indirect = derived.column >= 0
            column = np.where(indirect, n_raw + derived.column, column)
            threshold = np.where(indirect, derived.threshold, threshold)
            missing_left = np.where(indirect, derived.missing_left, missing_left)
            category_set = np.where(indirect, derived.category_set, category_set)

        splits = np.flatnonzero(column >= 0)
        tested = column.take(splits).astype(np.min_scalar_type(len(features)))
        sizes = np.bincount(tested, minlength=len(features))
        self._columns = np.flatnonzero(sizes)  # (channels,)
        self.source = source[self._columns]  # (channels,) the feature of each
        members = np.split(splits[np.argsort(tested, kind="stable")], offsets(sizes)[1:-1])
        is_set = np.array([features[c].categorical for c in self._columns], dtype=bool)
        channel, cut = np.zeros(nodes.n_nodes, np.int32), np.maximum(category_set, 0)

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
            n_features=n_raw + len(self._mixed),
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

    def mixed_channels(self, features: Collection[int]) -> Array:
        """The channels of the mixed columns that some raw features feed."""
        fed = [k for k, mixed in enumerate(self._mixed) if not mixed.sources.isdisjoint(features)]
        return np.flatnonzero(np.isin(self.source - self._n_raw, fed))

    @property
    def derived_channels(self) -> Array:
        return np.flatnonzero(self._columns >= self._n_raw)

    def model_columns(self, channels: Array) -> list[int]:
        """Of derived channels."""
        return [int(column) for column in self._columns[channels] - self._n_raw]

    def code_table(self, binding: Binding, table: Table) -> Array:
        """(channels, rows). Every column that the model reads is checked, split on or not."""
        codes = np.empty((len(self._columns), table.n_rows), dtype=self._dtype)

        def code(feature: int) -> None:
            if not self.is_derived(feature):
                numbers = binding.read(feature, binding.column(table, feature))
                for channel in self.channels(feature):
                    codes[channel] = self.code(channel, numbers)

        list(in_parallel(code, range(self._n_raw), threaded=table.n_rows > 4096))
        if len(channels := self.derived_channels) and table.n_rows:
            codes[channels] = self.code_rows(binding, table, np.arange(table.n_rows), channels)
        return codes

    def code_rows(
        self,
        binding: Binding,
        table: Table,
        rows: Array,
        channels: Array,
        changes: Changes | None = None,
        which: Array | None = None,
    ) -> Array:
        """(channels, rows) for derived channels, by running the steps on the user's own rows."""
        assert self._derived is not None
        wanted, codes = (
            self.model_columns(channels),
            np.empty((len(channels), len(rows)), self._dtype),
        )
        for run, found in self._derived.steps.at_rows(binding, table, rows, wanted, changes, which):
            for i, (channel, column) in enumerate(zip(channels, wanted, strict=True)):
                codes[i, run] = self.code(channel, found[column])
        return codes

    def recode(
        self,
        codes: Array,
        binding: Binding,
        table: Table,
        rows: Array,
        values: Mapping[int, Column],
    ) -> Array:
        """From the table's codes, (channels, rows) with features set to a value for each row."""
        codes = codes.take(rows, axis=1)
        for feature, own in self.code_points(binding, values).items():
            codes[self.channels(feature)] = own
        if len(channels := self.mixed_channels(values)):
            codes[channels] = self.code_rows(binding, table, rows, channels, values)
        return codes

    def code_points(self, binding: Binding, points: Mapping[int, Column]) -> dict[int, Array]:
        """For each feature, (its channels, points)."""
        coded, batches = {}, dict[bool, dict[int, Array]]()
        for feature, column in points.items():
            channels = self.channels(feature)
            coded[feature] = np.zeros((len(channels), len(column.values)), dtype=np.intp)
            if not self.is_derived(feature):
                numbers = binding.read(feature, column)
                for i, channel in enumerate(channels):
                    coded[feature][i] = self.code(channel, numbers)
            elif len(channels):
                if not binding.divides_missing:
                    binding.features[feature].check_gaps(column.type.name, column.gaps)
                # Points that need a wider dtype than the table has must not lend it to others.
                fit = fits(column, binding.types[feature].dtype)
                for side in np.unique(fit).tolist():
                    batches.setdefault(side, {})[feature] = np.flatnonzero(fit == side)
        for batch in batches.values():  # in one run of the steps, the shorter columns repeated
            assert self._derived is not None
            n = max(map(len, batch.values()))
            padded = {f: points[f].take(np.resize(own, n)) for f, own in batch.items()}
            wanted = self.model_columns(np.flatnonzero(np.isin(self.source, list(batch))))
            found = self._derived.steps.at_points(binding, padded, wanted)
            for feature, own in batch.items():
                channels = self.channels(feature)
                for i, model_column in enumerate(self.model_columns(channels)):
                    coded[feature][i, own] = self.code(channels[i], found[model_column][: len(own)])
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
