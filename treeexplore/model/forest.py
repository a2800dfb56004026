"""``Forest``: the one form in which treeexplore holds any additive tree ensemble."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import objects
from treeexplore.data.table import Table
from treeexplore.engine import CodedRows, Workspace, plain_scores
from treeexplore.errors import ModelError, check_choice
from treeexplore.model.binding import Binding, bind
from treeexplore.model.coding import Coder
from treeexplore.model.derived import Derived
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.from_arrays import nodes_from_arrays
from treeexplore.model.links import Link
from treeexplore.model.nodes import Nodes

Output = Literal["response", "raw"]
FAR = 1e30  # libraries write "is missing" splits with thresholds beyond this


def check_output(output: object) -> None:
    check_choice("output", output, ("response", "raw"))


@dataclass(frozen=True, eq=False, repr=False)
class Forest(Nodes):
    """An immutable node table: the raw score is ``intercept`` plus one leaf of each tree, and the
    response is ``link`` of that. ``Nodes`` documents the arrays."""

    inputs: Inputs
    intercept: Array  # (outputs,)
    outputs: tuple[Hashable, ...]
    link: Link = Link()  # noqa: RUF009 - frozen
    is_classifier: bool = False
    is_boosted: bool = True  # leaves are corrections, not predictions to be averaged
    derived: Derived | None = None
    offset_replaces_intercept: bool = False  # as XGBoost's base_margin does

    def __post_init__(self) -> None:
        super().__post_init__()
        n, width = len(self.outputs), self.value.shape[1]
        if self.intercept.shape != (n,) or not np.isfinite(self.intercept).all():
            raise ModelError(f"The model needs {n} finite intercept(s), one an output.")
        if width not in (1, n) or self.tree_output.min() < 0 or self.tree_output.max() + width > n:
            raise ModelError(f"A tree adds to an output beyond the model's {n}.")
        if self.derived is None:
            wanted = np.array([*(feature.categorical for feature in self.features), False])
            wrong = self.feature[wanted.take(self.feature) != (self.category_set >= 0)]
            if len(wrong):
                name = self.features[wrong[0]].name
                raise ModelError(f"Feature {name!r} is split both as a number and as a category.")

    @classmethod
    def from_arrays(
        cls,
        *,
        tree: Any,
        left: Any,
        right: Any,
        feature: Any,
        threshold: Any,
        value: Any,
        features: int | Sequence[Hashable],
        missing_left: Any = False,
        cover: Any = 0.0,
        categories: Mapping[Hashable, Sequence[Hashable]] | None = None,
        left_labels: Mapping[int, Sequence[Hashable]] | None = None,
        intercept: Any = 0.0,
        link: str = "identity",
        outputs: Sequence[Hashable] | None = None,
    ) -> "Forest":
        """Build a forest from plain arrays with one entry a node, tree after tree, root first.

        ``tree`` says which tree a node is in. ``left`` and ``right`` count from the tree's root
        and are -1 at a leaf. ``feature`` is a position in ``features``, which are names, or just
        how many there are. ``x <= threshold`` goes left. ``value`` is (nodes,) or (nodes, outputs),
        and trees are *summed*: divide by their number for an average. ``categories`` gives the
        labels of each categorical feature, and ``left_labels`` those that go left at each such
        split, keyed by the node's position in the arrays; any other label goes right.
        """
        nodes, inputs = nodes_from_arrays(
            {"tree": tree, "left": left, "right": right, "feature": feature},
            {"threshold": threshold, "missing_left": missing_left, "cover": cover},
            value,
            features,
            categories or {},
            left_labels or {},
        )
        width = nodes.value.shape[1]
        intercept = np.array(intercept, dtype=float)
        return cls(
            **nodes.node_arrays(),
            inputs=inputs,
            intercept=np.full(width, intercept) if intercept.ndim == 0 else intercept,
            outputs=output_labels(width) if outputs is None else tuple(outputs),
            link=Link(link),
            is_classifier=link in ("sigmoid", "softmax"),
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.inputs.features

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

    @property
    def ensemble(self) -> Workspace:
        return self.workspace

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
        cuts = self.coder.cuts(feature)
        if not len(cuts) and len(self.coder.channels(feature)):
            return None
        if (span := binding.features[feature].missing_range) and len(cuts):
            cuts = np.union1d(cuts, [np.nextafter(span[0], -np.inf), span[1]])
        return cuts[np.abs(cuts) < FAR]

    def sums_and_sizes(self, codes: Array) -> Array:
        """(2, outputs, rows) the sum of the leaves that coded rows reach, and of their sizes."""
        return self.workspace.descend(codes, (np.positive, np.abs))

    def leaves_reached(self, codes: Array, chosen: Array) -> Array:
        """(chosen, rows) the leaf that each coded row reaches in each of some trees."""
        return self.workspace.leaves_reached(codes, chosen)

    def predict(self, X: Any, *, output: Output = "response") -> Array:
        """(rows, outputs) float64."""
        check_output(output)
        table = Table(X, absent=self.absent)
        codes = self.coder.code_table(bind(self.inputs, table), table)
        scores = plain_scores(CodedRows(self.workspace, codes), np.arange(table.n_rows))
        return np.ascontiguousarray(self.finish(scores, output).T)

    def to_frame(self) -> pd.DataFrame:
        """One row a node. ``node``, ``parent``, ``left`` and ``right`` count within the tree."""
        number = np.concatenate([self.node_id, [-1]])
        labels = np.full(self.n_nodes, None)
        for node in np.flatnonzero(self.category_set >= 0):
            feature = self.features[self.feature[node]]
            if feature.categorical:
                codes = np.flatnonzero(self.left_codes(node, feature.n_codes)[:-1]).tolist()
                labels[node] = tuple(feature.labels[c] if feature.labels else c for c in codes)
        value = np.where(self.feature[:, None] < 0, self.value, np.nan)
        if value.shape[1] == 1:
            values = {"output": objects(self.outputs)[self.tree_output[self.tree]]}
            values["value"] = value[:, 0]
        else:
            values = {f"value_{name}": v for name, v in zip(self.outputs, value.T, strict=True)}
        return pd.DataFrame(
            {
                "tree": self.tree,
                "node": self.node_id,
                "parent": number[self.parent],
                "left": number[self.children[:, 0]],
                "right": number[self.children[:, 1]],
                "depth": self.depth,
                "feature": objects([*(f.name for f in self.features), None])[self.feature],
                "threshold": self.threshold,
                "left_labels": labels,
                "missing_left": self.missing_left,
                "cover": self.cover,
                **values,
            }
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        Nodes.__post_init__(self)

    def __repr__(self) -> str:
        return (
            f"Forest({self.n_trees:,} trees, {self.n_nodes:,} nodes, {len(self.features):,} "
            f"features, {len(self.outputs)} output(s), link={self.link.name!r})"
        )


def output_labels(n_outputs: int, classes: Any = None) -> tuple[Hashable, ...]:
    """A binary classifier has one output, the positive class."""
    if classes is not None:
        labels = tuple(np.asarray(classes).tolist())
        if len(labels) == n_outputs or (len(labels), n_outputs) == (2, 1):
            return labels[-n_outputs:]
    return ("prediction",) if n_outputs == 1 else tuple(range(n_outputs))
