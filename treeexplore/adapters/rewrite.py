"""Moves the splits of a pipeline's final model onto the raw features.

A raw feature that only encoders read has finitely many labels, so each split on it becomes the set
of those that go left. Any other goes forward through the steps whenever it is coded, and its raw
thresholds or sets are for display. A column with several sources stays a column of its own.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.adapters.influence import find_sources
from treeexplore.adapters.lineage import Origin
from treeexplore.adapters.probing import Inquiry, Probe, run_together
from treeexplore.adapters.raw_units import crossings
from treeexplore.arrays import Array
from treeexplore.data.column import Column, ColumnType, is_number, objects
from treeexplore.data.table import Table, to_frame
from treeexplore.data.telling import telling_rows
from treeexplore.errors import InputError, NotAdditiveError
from treeexplore.model.binding import Binding, bind
from treeexplore.model.derived import Derived, Mixed
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.node_table import NodeTable
from treeexplore.model.nodes import stack_sets
from treeexplore.model.steps import Steps, Transform

MAX_SHOWN_LABELS = 1000  # of a feature that goes forward; more make no picture


def onto_raw_features(
    inner: NodeTable, transform: Transform, origins: list[Origin], raw: Inputs, table: Table | None
) -> NodeTable:
    """``origins`` has an entry for each feature of ``inner``."""
    binding = Binding.without_table(raw) if table is None else bind(raw, table)
    columns = [
        None if table is None else binding.column(table, i) for i in range(len(raw.features))
    ]
    origins = [*origins, *(_combined([origins[i] for i in m.sources]) for m in inner.mixed)]
    described = [_describe(f, i, origins, inner, columns[i]) for i, f in enumerate(raw.features)]
    features = tuple(feature for feature, _ in described)
    statistics = inner.derived.steps.statistics if inner.derived else None
    bounds = np.array([min(origin.sources, default=0) for origin in origins])
    steps = Steps(transform, _template(features, binding, table), inner.inputs, bounds, statistics)

    sloped = [] if inner.slopes is None else inner.slopes.columns.tolist()
    keyed = dict(enumerate((m.sources for m in inner.mixed), len(inner.features)))
    tested = np.unique(inner.feature[inner.feature >= 0]).tolist()
    used = sorted(frozenset(tested).union(sloped, *keyed.values()))
    sources = {c: origins[c].sources for c in used}
    opaque, by_index = [c for c in used if origins[c].is_opaque and c not in keyed], set[int]()
    guessed = frozenset[int]().union(*(sources[c] for c in opaque if len(sources[c]) > 1))
    found = None
    if opaque and table is not None:
        tried = frozenset[int]().union(*(sources[c] for c in opaque))
        found = find_sources(steps, binding, table, opaque, tried)
    if found is None:
        guessed = frozenset()
    else:
        sources |= {c: found[0][c] for c in opaque if len(sources[c]) > 1}
        sources |= {c: frozenset[int]().union(*map(sources.__getitem__, keyed[c])) for c in keyed}
        by_index = found[1]
    mixed = [c for c in used if len(sources[c]) != 1 or c in by_index or c in keyed]
    if sloped and (mixed or guessed):
        raise NotAdditiveError("This pipeline has linear leaves after steps that mix columns.")

    source = bounds.copy()  # any will do for a column that nothing reads
    source[used] = [min(sources[c], default=0) for c in used]
    source[mixed] = len(features) + np.arange(len(mixed))
    names = _column_names(steps, origins, inner, binding)
    rewrite = _Rewrite(inner, replace(steps, source=source), binding)
    forest = rewrite.forest(replace(raw, features=features), [f for _, f in described], columns)
    assert forest.derived is not None
    own = tuple(Mixed(names[c], sources[c]) for c in mixed)
    return replace(forest, derived=replace(forest.derived, mixed=own, guessed=guessed, names=names))


def _combined(origins: list[Origin]) -> Origin:
    sources = frozenset[int]().union(*(origin.sources for origin in origins))
    return Origin(sources, "CatBoost", any(origin.is_opaque for origin in origins))


def _describe(
    feature: Feature, i: int, origins: list[Origin], inner: NodeTable, column: Column | None
) -> tuple[Feature, bool]:
    """The raw feature with its labels, if it has any, and whether it goes forward."""
    own = [(c, origin) for c, origin in enumerate(origins) if i in origin.sources]
    if not own:  # dropped
        return feature, True
    lists: list[Any] = []
    for c, origin in own:
        known = inner.features[c].labels if origin.is_raw else origin.labels
        is_alone = len(origin.sources) == 1 and not origin.is_opaque
        if origin.is_raw and known is not None:
            known += origin.replaced
        lists.append(known if is_alone else None)
    labels = [label for known in lists for label in known or ()]
    goes_forward = None in lists or inner.slopes is not None
    goes_forward |= column is not None and (column.type.has_two_gaps or column.type.is_time)
    if goes_forward and column is None and all(map(is_number, labels)):
        return feature, True
    if goes_forward and column is not None:
        if column.type.kind != "label" and (None in lists or column.type.is_time):
            return feature, True
        labels += column.labels
    labels = list(dict.fromkeys(labels))
    labelled = replace(feature, categorical=True, n_codes=len(labels), labels=tuple(labels))
    return labelled, goes_forward


def _template(features: tuple[Feature, ...], binding: Binding, table: Table | None) -> Any:
    """A real row with few gaps, or without a table a made-up one."""
    if table is not None:
        rows = telling_rows(table, ())
        gaps = sum(binding.column(table, i).gaps[rows] for i in range(len(features)))
        return binding.frame(table, rows[[np.argmin(gaps)]])
    values = [f.labels[0] if f.labels else 1.0 for f in features]
    columns = [np.array([value]) if is_number(value) else objects([value]) for value in values]
    frame = to_frame([feature.name for feature in features], columns)
    return frame if binding.inputs.named else frame.to_numpy()


def _column_names(
    steps: Steps, origins: list[Origin], inner: NodeTable, binding: Binding
) -> tuple[str, ...]:
    """The steps' own names for the model columns, or else the step and its first sources."""
    assert steps.transform is not None
    names: Any = [feature.name for feature in inner.features] if inner.inputs.named else None
    if names is None:
        try:
            for step in steps.transform.steps:
                names = step.get_feature_names_out(names)
        except Exception:  # many steps of users' own have none
            names = None
    if names is None or len(names) != len(inner.features):
        names = [
            f"{origin.made_by} {c}"
            if len(origin.sources) != 1
            else f"{origin.made_by or 'function'} {c} of {binding.title(min(origin.sources))}"
            for c, origin in enumerate(origins[: len(inner.features)])
        ]
    short = [str(name).rpartition("__")[2] for name in names]  # less a ColumnTransformer's prefix
    names = short if len(set(short)) == len(short) else list(map(str, names))
    return (*names, *(mixed.name for mixed in inner.mixed))


class _Rewrite:
    def __init__(self, inner: NodeTable, steps: Steps, binding: Binding) -> None:
        self._inner, self._steps, self._binding = inner, steps, binding
        self._feature = np.append(steps.source, -1).astype(np.int32)[inner.feature]
        self._threshold = np.where(self._feature >= len(binding.features), inner.threshold, np.nan)
        self._missing_left = inner.missing_left.copy()
        self._category_set = inner.category_set.copy()
        self._sets = [inner.sets]
        self._irregular: set[int] = set()

    def forest(
        self, raw: Inputs, goes_forward: list[bool], columns: list[Column | None]
    ) -> NodeTable:
        inner, labelled, numeric = self._inner, {}, {}
        features = dict(enumerate(raw.features))
        cuts = {i: np.zeros(0) for i in features if goes_forward[i]}
        for i, feature in features.items():
            nodes, column = np.flatnonzero(self._feature == i), columns[i]
            if feature.categorical and not goes_forward[i]:
                labelled[i] = self._encoded(i, feature, column, nodes)
            elif feature.categorical and len(nodes):
                labelled[i] = self._shown_as_sets(i, feature, column, nodes)
            elif len(nodes) and not (column and column.type.is_time):
                numeric[i] = self._numeric(i, feature, column, nodes)
        # Apart, since float64 probes could change the precision in which a step reads the labels.
        features |= run_together(self._steps, self._binding, labelled)
        for i, found in run_together(self._steps, self._binding, numeric).items():
            features[i], cuts[i] = found
        is_set = np.isin(self._feature, [i for i in features if not goes_forward[i]])
        return replace(
            inner,
            inputs=replace(raw, features=tuple(features.values())),
            feature=self._feature,
            threshold=self._threshold,
            missing_left=self._missing_left,
            category_set=self._category_set,
            sets=stack_sets(*self._sets),
            derived=Derived(
                self._steps,
                np.where(is_set, -1, inner.feature).astype(np.int32),
                inner.threshold,
                inner.missing_left,
                inner.category_set,
                cuts,
                frozenset(self._irregular),
            ),
        )

    def _goes_left(self, i: int, values: Column, nodes: Array) -> Inquiry[Array]:
        """(nodes, values) by running the steps forward."""
        inner = self._inner
        left = np.empty((len(nodes), len(values.values)), dtype=bool)
        tested = np.unique(inner.feature[nodes]).tolist()
        own = np.flatnonzero(self._steps.source[: len(inner.features)] == i).tolist()
        found = yield Probe(values, sorted({*tested, *own}), check=True)
        for column in tested:
            here = inner.feature[nodes] == column
            channel = inner.coder.channels(column)[0]
            codes = inner.coder.code(channel, found[column]).astype(np.intp)
            left[here] = inner.coder.trees.goes_left(nodes[here, None], codes)
        return left

    def _try(self, i: int, values: Column, nodes: Array) -> Inquiry[Array | None]:
        """(nodes,) for one value, or None if the pipeline rejects it."""
        try:
            return (yield from self._goes_left(i, values, nodes))[:, 0]
        except InputError:
            return None

    def _encoded(
        self, i: int, feature: Feature, column: Column | None, nodes: Array
    ) -> Inquiry[Feature]:
        assert feature.labels is not None
        labels, kind = feature.labels, ColumnType(feature.name, "label")
        left = np.zeros((len(nodes), len(labels) + 1), dtype=bool)
        if labels:
            every = Column(kind, np.arange(len(labels)), labels)
            left[:, :-1] = yield from self._goes_left(i, every, nodes)
        are_numbers = all(map(is_number, labels))
        novel = max(labels, default=0) + 1 if are_numbers else "\0unseen"  # type: ignore[operator,type-var]
        other = yield from self._try(i, Column(kind, np.array([0]), (novel,)), nodes)
        missing = yield from self._try(i, Column(kind, np.array([-1]), labels), nodes)
        if column is None and not are_numbers:  # which gap the table will use is not known
            as_none = Column(replace(kind, gap=None), np.array([-1]), labels)
            none = yield from self._try(i, as_none, nodes)
            if missing is None or none is None or (none != missing).any():
                is_unseen = missing is None or (other is not None and (missing == other).all())
                is_none = none is not None and is_unseen
                feature = replace(feature, gap="None" if is_none else "NaN")
                missing = none if is_none else missing
        if other is not None:
            left[:, -1] = other
        self._missing_left[nodes] = False if missing is None else missing
        self._add_sets(nodes, left)
        unseen = "error" if other is None else feature.unseen
        return replace(feature, unseen=unseen, accepts_missing=missing is not None)

    def _shown_as_sets(
        self, i: int, feature: Feature, column: Column | None, nodes: Array
    ) -> Inquiry[Feature]:
        if feature.n_codes <= MAX_SHOWN_LABELS:
            try:
                shown = yield from self._encoded(i, feature, column, nodes)
                return replace(feature, accepts_missing=shown.accepts_missing)
            except InputError:  # as for a level of a category column that no row has
                pass
        self._category_set[nodes] = -1
        return feature

    def _add_sets(self, nodes: Array, left: Array) -> None:
        packed = np.packbits(left, axis=1, bitorder="little")
        whole = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")  # far quicker than axis=0
        _, first, which = np.unique(whole, return_index=True, return_inverse=True)
        self._category_set[nodes] = sum(map(len, self._sets)) + which.ravel()
        self._sets.append(packed[first])

    def _numeric(
        self, i: int, feature: Feature, column: Column | None, nodes: Array
    ) -> Inquiry[tuple[Feature, Array]]:
        inner, kind = self._inner, ColumnType(feature.name, "number")
        missing = yield from self._try(i, Column(kind, np.array([np.nan])), nodes)
        if missing is not None:
            self._missing_left[nodes] = missing
        rules = {}
        for c in np.unique(inner.feature[nodes]).tolist():
            own = inner.threshold[nodes[inner.feature[nodes] == c]]
            # A categorical split on codes that the steps compute can change at every code.
            is_set = inner.features[c].categorical
            rules[c] = np.arange(inner.features[c].n_codes) + 0.5 if is_set else np.unique(own)
        finite = np.zeros(0) if column is None else column.values[np.isfinite(column.values)]
        found = yield from crossings(kind, rules, np.unique(finite).astype(float))
        for c, (raw, _, is_regular) in found.items():
            if not inner.features[c].categorical:
                here = nodes[inner.feature[nodes] == c]
                self._threshold[here] = raw[np.searchsorted(rules[c], inner.threshold[here])]
            if not is_regular or inner.features[c].labels or inner.features[c].hashes:
                self._irregular.add(i)
        cuts = np.unique(np.concatenate([every for _, every, _ in found.values()]))
        return replace(feature, accepts_missing=missing is not None), cuts
