"""``NodeTable``: the one form in which treeexplore holds any additive tree ensemble."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.data.column import Column
from treeexplore.data.table import Table
from treeexplore.engine import CodedRows, Workspace, plain_scores
from treeexplore.errors import ModelError, check_choice
from treeexplore.model.binding import Binding, bind
from treeexplore.model.coding import Coder
from treeexplore.model.derived import Derived, Mixed
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.links import Link
from treeexplore.model.nodes import Nodes
from treeexplore.model.slopes import Slopes
from treeexplore.model.steps import Numbers, joined

Output = Literal["response", "raw"]
FAR = 1e30  # libraries write "is missing" splits with thresholds beyond this


def check_output(output: object) -> None:
    check_choice("output", output, ("response", "raw"))


@dataclass(frozen=True, eq=False, repr=False)
class NodeTable(Nodes):
    """The raw score is ``intercept`` plus one leaf of each tree, and the response is ``link`` of
    that. ``Nodes`` documents the arrays. Users hold one as a ``Forest``."""

    inputs: Inputs
    intercept: Array  # (outputs,)
    outputs: tuple[Hashable, ...]
    link: Link = Link()  # noqa: RUF009 - frozen
    is_classifier: bool = False
    is_boosted: bool = True  # leaves are corrections, not predictions to be averaged
    derived: Derived | None = None
    slopes: Slopes | None = None
    offset_replaces_intercept: bool = False  # as XGBoost's base_margin does

    def __post_init__(self) -> None:
        super().__post_init__()
        n, width = len(self.outputs), self.value.shape[1]
        if self.intercept.shape != (n,) or not np.isfinite(self.intercept).all():
            raise ModelError(f"The model needs {n} finite intercept(s), one an output.")
        if self.tree_output.min() < 0 or self.tree_output.max() + width > n:
            raise ModelError(f"A tree adds to an output beyond the model's {n}.")
        if self.derived is None:
            wanted = np.array([*(feature.categorical for feature in self.features), False])
            wrong = self.feature[wanted.take(self.feature) != (self.category_set >= 0)]
            if len(wrong):
                name = self.features[wrong[0]].name
                raise ModelError(f"Feature {name!r} is split both as a number and as a category.")

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.inputs.features

    @property
    def mixed(self) -> tuple[Mixed, ...]:
        """The columns made from several features. In ``feature`` they follow ``features``."""
        return () if self.derived is None else self.derived.mixed

    @property
    def absent(self) -> float:
        """The value of an entry that a sparse matrix does not store."""
        return self.inputs.absent

    @cached_property
    def coder(self) -> Coder:
        return Coder(self, self.inputs, len(self.outputs), self.derived)

    @cached_property
    def workspace(self) -> Workspace:
        return Workspace(self.coder.trees)

    def base_score(self, offset: Array | None = None) -> Array:
        """(scores, rows or 1) what the leaves are added to, given (scores or 1, rows) offsets.

        Every result takes its intercept and offset from here, and its link from ``respond``.
        """
        intercept = self.intercept[:, None]
        if offset is None:
            return intercept
        return offset + (np.zeros_like(intercept) if self.offset_replaces_intercept else intercept)

    def respond(self, raw: Array, output: Output, *, is_exponential: bool = False) -> Array:
        """(outputs, ...) on the chosen scale, from (scores, ...) raw scores, which it may
        overwrite. If ``is_exponential``, they are given as ``exp(link.rate * raw)``."""
        if is_exponential:
            return self.link.after_exponential(raw)
        return self.link(raw) if output == "response" else raw

    def finish(self, sums: Array, output: Output, offset: Array | None = None) -> Array:
        """From (scores, ..., rows) sums of leaves, which it overwrites, to the chosen scale."""
        sums += np.expand_dims(self.base_score(offset), tuple(range(1, sums.ndim - 1)))
        return self.respond(sums, output)

    def step_cuts(self, binding: Binding, feature: int) -> Array | None:
        """The values, ascending, just after which the function of a numeric feature can change.
        None unless it is a step function whose steps are all known."""
        cuts, derived = self.coder.cuts(feature), self.derived
        if len(self.coder.mixed_channels([feature])) or len(self.sloped_columns(feature)):
            return None
        if len(self.coder.channels(feature)) and (
            not len(cuts)
            or binding.types[feature].is_time
            or (derived and feature in derived.irregular)
        ):
            return None
        if (span := binding.features[feature].missing_range) and len(cuts):
            cuts = np.union1d(cuts, [np.nextafter(span[0], -np.inf), span[1]])
        return cuts[np.abs(cuts) < FAR]

    def sloped_columns(self, feature: int) -> Array:
        """The places among the slopes' columns of those that come from a raw feature."""
        if self.slopes is None:
            return np.zeros(0, dtype=np.intp)
        columns = self.slopes.columns
        source = columns if self.derived is None else self.derived.steps.source[columns]
        return np.flatnonzero(source == feature)

    def sloped_numbers(
        self,
        binding: Binding,
        table: Table,
        rows: Array,
        values: Mapping[int, Column] | None = None,
    ) -> Numbers:
        """The (rows,) numbers that linear leaves read, with ``values`` set in each row."""
        if self.slopes is None:
            return {}
        columns, values = self.slopes.columns.tolist(), values or {}
        if not len(rows):
            return dict.fromkeys(columns, np.zeros(0))
        if self.derived is not None:
            return joined(self.derived.steps.at_rows(binding, table, rows, columns, values))
        return {
            f: binding.read(f, values[f] if f in values else binding.column(table, f).take(rows))
            for f in columns
        }

    def sums_and_sizes(self, codes: Array, numbers: Numbers) -> Array:
        """(2, outputs, rows) the sum of the leaves that coded rows reach, and of their sizes.
        ``numbers`` are the rows' ``sloped_numbers``."""
        if self.slopes is None:
            return self.workspace.descend(codes, (np.positive, np.abs))
        sums = np.zeros((2, len(self.outputs), codes.shape[1]))
        for run in blocks(codes.shape[1], 1 + (1 << 20) // self.n_trees):
            leaves = self.leaves_reached(codes[:, run], np.arange(self.n_trees))
            own = {column: values[run] for column, values in numbers.items()}
            terms = self.slopes.terms(leaves, self.value[:, 0], own)
            for output in range(len(self.outputs)):
                sums[:, output, run] = terms[:, self.tree_output == output].sum(axis=1)
        return sums

    def leaves_reached(self, codes: Array, chosen: Array) -> Array:
        """(chosen, rows) the leaf that each coded row reaches in each of some trees."""
        return self.workspace.leaves_reached(codes, chosen)

    def predict(self, X: Any, *, output: Output = "response") -> Array:
        """(rows, outputs) float64."""
        check_output(output)
        table = Table(X, absent=self.absent)
        binding, rows = bind(self.inputs, table), np.arange(table.n_rows)
        codes = self.coder.code_table(binding, table)
        if self.slopes is None:
            scores = plain_scores(CodedRows(self.workspace, codes), rows)
        else:
            scores = self.sums_and_sizes(codes, self.sloped_numbers(binding, table, rows))[0]
        return np.ascontiguousarray(self.finish(scores, output).T)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        Nodes.__post_init__(self)


def output_labels(n_outputs: int, classes: Any = None) -> tuple[Hashable, ...]:
    """A binary classifier has one output, the positive class."""
    if isinstance(classes, list) and classes and np.ndim(classes[0]):  # several targets
        labels: tuple[Hashable, ...] = tuple(
            f"{target}={label}"
            for target, own in enumerate(classes)
            for label in np.asarray(own).tolist()[len(own) == 2 :]
        )
        if len(labels) == n_outputs:
            return labels
    elif classes is not None:
        labels = tuple(np.asarray(classes).tolist())
        if len(labels) == n_outputs or (len(labels), n_outputs) == (2, 1):
            return labels[-n_outputs:]
    return ("prediction",) if n_outputs == 1 else tuple(range(n_outputs))
