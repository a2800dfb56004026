"""Arbitrary trees and rows, with a predict that shares no code with the package."""

import numpy as np
import pandas as pd

import treeexplore as te
from treeexplore.model.forest import node_table_of

LABELS = ["p", "q", "r", "s"]
NUMBERS = [-np.inf, -1.0, 0.0, 0.5, 1.0, 2.0, 3.0, np.inf]  # rows and thresholds share these
NAMES = ["a", "b", "c", "kind"]


class RandomTrees:
    """Contradictory paths included."""

    def __init__(self, seed, width, link, symmetric=False, n_trees=3):
        rng, self.link, self.nodes = np.random.default_rng(seed), link, []
        self._level_tests = {} if symmetric else None
        self.roots = [self._grow(rng, tree, len(self.nodes), 0, width) for tree in range(n_trees)]

    def _grow(self, rng, tree, root, depth, width):
        number, node = len(self.nodes), {"tree": tree, "left": -1, "right": -1, "feature": -1}
        node |= {"value": rng.normal(size=width), "cover": rng.integers(1, 9)}
        node |= {"threshold": rng.choice(NUMBERS), "missing_left": rng.random() < 0.5}
        self.nodes.append(node)
        if self._level_tests is None:
            is_split = depth < 6 and rng.random() < 0.8
        else:  # one test a level, and one short tree
            is_split = depth < (5, 5, 4)[tree % 3]
        if is_split:
            node["feature"] = rng.integers(4)
            node["labels"] = [label for label in LABELS if rng.random() < 0.5]
            if self._level_tests is not None:
                test = {key: node[key] for key in ("threshold", "missing_left", "labels")}
                test["feature"] = node["feature"] % 3  # each split on labels has a set of its own
                node |= self._level_tests.setdefault((tree, depth), test)
            for side in ("left", "right"):
                node[side] = self._grow(rng, tree, root, depth + 1, width) - root
        return number

    def forest(self):
        table = pd.DataFrame(self.nodes)
        arrays = {name: list(table[name]) for name in table if name != "labels"}
        sets = {i: node["labels"] for i, node in enumerate(self.nodes) if node["feature"] == 3}
        forest = te.Forest.from_arrays(
            **arrays,
            features=NAMES,
            categories={"kind": LABELS},
            left_labels=sets,
            intercept=0.25,
            link=self.link,
        )
        return node_table_of(forest)

    def predict(self, X, weighted=False):
        columns = [X[name].to_numpy() for name in NAMES]

        def below(root, number):
            node = self.nodes[number]
            if node["left"] < 0:
                return node["value"][None]
            x, left, right = columns[node["feature"]], root + node["left"], root + node["right"]
            share = np.isin(x, node["labels"]) if node["feature"] == 3 else x <= node["threshold"]
            covers = self.nodes[left]["cover"], self.nodes[right]["cover"]
            gap = covers[0] / sum(covers) if weighted else node["missing_left"]
            share = np.where(pd.isna(x), gap, share)[:, None] * 1.0
            return share * below(root, left) + (1 - share) * below(root, right)

        raw = 0.25 + np.zeros((len(X), 1)) + sum(below(root, root) for root in self.roots)
        return (
            np.exp(raw) / np.exp(raw).sum(axis=1, keepdims=True) if self.link == "softmax" else raw
        )


def random_rows(rng, n):
    X = pd.DataFrame(rng.choice([*NUMBERS, 0.7, np.nan], (n, 3)), columns=NAMES[:3])
    return X.assign(
        kind=pd.Categorical(rng.choice(np.array([*LABELS, "new", None]), n), [*LABELS, "new"])
    )
