"""``Forest``: a node table as users hold it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.data.column import objects
from treeexplore.errors import ModelError
from treeexplore.model.from_arrays import nodes_from_arrays, slopes_from_arrays
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable, Output, output_labels
from treeexplore.model.nodes import Nodes

_ARRAYS = (*(field.name for field in fields(Nodes)), "intercept")


class Forest:
    """An immutable node table: every node of every tree of a model, in read-only arrays.

    The raw score is ``intercept`` plus one leaf of each tree, and the response is ``link`` of that.
    Get one from ``read_model`` or ``Forest.from_arrays``, and pass it wherever a model goes.

    Its read-only arrays, such as ``threshold``, are described in docs/architecture.md.
    ``Forest(table)`` itself is for the library's own use.

    Examples
    --------
    >>> forest = te.read_model(model)
    >>> forest.predict(X).shape
    (900, 1)
    """

    def __init__(self, table: NodeTable) -> None:
        self._table = table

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
        slopes: Any = None,
    ) -> "Forest":
        """Build a forest from plain arrays with one entry a node, tree after tree, root first.

        Parameters
        ----------
        tree : (nodes,)
            Which tree a node is in.
        left, right : (nodes,)
            The children, counted from the tree's root; -1 at a leaf.
        feature, threshold : (nodes,)
            A position in ``features``. ``x <= threshold`` goes left.
        value : (nodes,) or (nodes, outputs)
            Trees are *summed*: divide by their number for an average.
        features : list of names, or how many there are
        missing_left, cover : (nodes,), optional
            Whether a gap goes left, and the training weight at the node.
        categories : dict, optional
            The labels of each categorical feature.
        left_labels : dict, optional
            For each split on one, keyed by its position in the arrays, the labels that go left.
        intercept : number or (outputs,)
        link : str
            Such as "identity", "sigmoid", "softmax" or "exp".
        outputs : list of labels, optional
        slopes : (nodes, features), optional
            Makes the leaves linear: each adds ``value`` plus its slopes times the features, or
            ``value`` alone if one that has a slope is missing.

        Examples
        --------
        >>> stump = te.Forest.from_arrays(
        ...     tree=[0, 0, 0], left=[1, -1, -1], right=[2, -1, -1], feature=[0, -1, -1],
        ...     threshold=[40, 0, 0], value=[0, 1.0, 2.0], features=["age"],
        ... )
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
        outputs = output_labels(width) if outputs is None else tuple(outputs)
        if len(set(outputs)) < len(outputs) or width not in (1, len(outputs)):
            raise ModelError(f"outputs needs {width} distinct label(s), one for each value.")
        table = NodeTable(
            **nodes.node_arrays(),
            inputs=inputs,
            intercept=np.full(width, intercept) if intercept.ndim == 0 else intercept,
            outputs=outputs,
            link=Link(link),
            slopes=None if slopes is None else slopes_from_arrays(slopes, tree, nodes, inputs),
            is_classifier=link in ("sigmoid", "softmax"),
        )
        return cls(table)

    @property
    def features(self) -> list[Hashable]:
        """The names of the columns that the model reads, or their positions."""
        return [feature.name for feature in self._table.features]

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The labels of what it gives."""
        return self._table.outputs

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return self._table.n_trees

    @property
    def n_nodes(self) -> int:
        """The number of splits and leaves."""
        return self._table.n_nodes

    def predict(self, X: Any, *, output: Output = "response") -> Array:
        """The model's predictions from the node table, as (rows, outputs) float64.

        Parameters
        ----------
        X : table
            In memory, with the model's columns.
        output : "response" or "raw"

        Examples
        --------
        >>> scores = te.read_model(model).predict(X, output="raw")
        """
        return self._table.predict(X, output=output)

    def to_frame(self) -> pd.DataFrame:
        """One row a node. ``node``, ``parent``, ``left`` and ``right`` count within the tree.

        Examples
        --------
        >>> roots = te.read_model(model).to_frame().query("depth == 0")
        """
        table = self._table
        number = np.concatenate([table.node_id, [-1]])
        labels = np.full(table.n_nodes, None)
        for node in np.flatnonzero(table.category_set >= 0):
            if table.feature[node] >= len(table.features):  # a mixed column
                continue
            feature = table.features[table.feature[node]]
            if feature.categorical:
                codes = np.flatnonzero(table.left_codes(node, feature.n_codes)[:-1]).tolist()
                labels[node] = tuple(feature.labels[c] if feature.labels else c for c in codes)
        value = np.where(table.feature[:, None] < 0, table.value, np.nan)
        if value.shape[1] == 1:
            values = {"output": objects(table.outputs)[table.tree_output[table.tree]]}
            values["value"] = value[:, 0]
        else:
            values = {f"value_{name}": v for name, v in zip(table.outputs, value.T, strict=True)}
        if table.slopes is not None:
            names = table.derived.names if table.derived else [f.name for f in table.features]
            values["constant"] = np.where(table.feature < 0, table.slopes.constant, np.nan)
            for column, slope in zip(table.slopes.columns, table.slopes.slope.T, strict=True):
                values[f"slope_{names[column]}"] = slope
        return pd.DataFrame(
            {
                "tree": table.tree,
                "node": table.node_id,
                "parent": number[table.parent],
                "left": number[table.children[:, 0]],
                "right": number[table.children[:, 1]],
                "depth": table.depth,
                "feature": objects(
                    [*(f.name for f in table.features), *(m.name for m in table.mixed), None]
                )[table.feature],
                "threshold": table.threshold,
                "left_labels": labels,
                "missing_left": table.missing_left,
                "cover": table.cover,
                **values,
            }
        )

    def __getattr__(self, name: str) -> Array:
        if name not in _ARRAYS:
            raise AttributeError(f"'Forest' object has no attribute {name!r}")
        array: Array = getattr(self._table, name)
        return array

    def __repr__(self) -> str:
        return (
            f"Forest({self.n_trees:,} trees, {self.n_nodes:,} nodes, {len(self.features):,} "
            f"features, {len(self.outputs)} output(s), link={self._table.link.name!r})"
        )


def node_table_of(forest: Forest) -> NodeTable:
    return forest._table
