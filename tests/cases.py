"""The ways in which every analysis is tried: links, slices, weights, offsets, naive and Dask."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit, softmax

import treeexplore as te
from tests.data import people
from tests.oracle import Opaque, with_value

FEATURES = ["age", "hours", "income", "town", "noise"]
SLICE = {"age": (25, 70), "team": ["a", "b"]}
CASES = {
    "regressor": {},
    "classifier, weights, slice": {"kind": "binary", "weighted": True, "where": SLICE},
    "three classes, slice": {"kind": "multiclass", "where": SLICE},
    "poisson, offset, weights": {"kind": "poisson", "weighted": True, "shifted": True},
    "naive, weights, slice": {"naive": True, "weighted": True, "where": SLICE},
    "naive classifier": {"kind": "binary", "naive": True},
    "dask, offset, weights, slice": {
        "kind": "poisson",
        "dask": True,
        "weighted": True,
        "shifted": True,
        "where": SLICE,
    },
    "dask, naive": {"dask": True, "naive": True, "where": SLICE},
}


@cache
def fitted(kind):
    X, y = people()
    options = {"n_estimators": 12, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
    if kind in ("binary", "multiclass"):
        cuts = [y.median()] if kind == "binary" else [0.5, 1.5]
        y = np.array(["a", "b", "c"])[np.digitize(y, cuts)]
        return LGBMClassifier(**options).fit(X, y), y
    y = np.random.default_rng(0).poisson(np.exp(y / 2)) if kind == "poisson" else y.to_numpy()
    return LGBMRegressor(objective=kind, **options).fit(X, y), y


@dataclass
class Case:
    """An Explorer on 90 rows, and what brute force needs to know of its slice."""

    kind: str = "regression"
    weighted: bool = False
    shifted: bool = False
    naive: bool = False
    dask: bool = False
    where: Any = None

    def __post_init__(self):
        self.model, y = fitted(self.kind)
        rng = np.random.default_rng(1)
        self.table = people()[0][:90].assign(
            y=y[:90],
            team=np.resize(["a", "b", "c"], 90),
            w=rng.uniform(0, 3, 90) * (rng.random(90) > 0.1) if self.weighted else 1.0,
            shift=rng.normal(size=90) / 2 if self.shifted else 0.0,
        )
        self.options = {
            "sample_weight": "w" if self.weighted else None,
            "offset": "shift" if self.shifted else None,
            "y": "y",
        }
        self.data = self.table
        if self.dask:
            import dask.dataframe as dd

            self.data = dd.from_pandas(self.table, npartitions=3)
        model = Opaque(self.model) if self.naive else self.model
        self.explorer = te.Explorer(model, self.data, **self.options)
        assert (self.explorer.method == "naive") == self.naive
        inside = "age >= 0" if self.where is None else "25 <= age <= 70 and team != 'c'"
        self.rows = self.table.query(inside)
        self.weights = self.rows["w"].to_numpy()
        self.additive = "response" if self.naive else "raw"

    def predict(self, rows, output="response"):
        """(rows, outputs), through the library."""
        raw = self.model.predict(rows[FEATURES], raw_score=True).reshape(len(rows), -1)
        raw = raw + rows[["shift"]].to_numpy()
        links = {"binary": expit, "multiclass": lambda x: softmax(x, axis=1), "poisson": np.exp}
        return links.get(self.kind, np.asarray)(raw) if output == "response" else raw

    def at(self, feature, value, output="response"):
        """(rows, outputs) for the slice's rows."""
        return self.predict(with_value(self.rows, feature, value), output)

    def swapped(self, features, output="response"):
        """(k, i, outputs): row i with row k's values of the features."""
        n = len(self.rows)
        crossed = self.rows.iloc[np.tile(np.arange(n), n)].reset_index(drop=True)
        for feature in features:
            crossed[feature] = self.rows[feature].iloc[np.arange(n).repeat(n)].array
        return self.predict(crossed, output).reshape(n, n, -1)

    def observed(self):
        """(rows, outputs)."""
        if self.kind in ("binary", "multiclass"):
            classes = self.model.classes_[self.kind == "binary" :]
            return pd.get_dummies(self.rows["y"])[classes].to_numpy(float)
        return self.rows[["y"]].to_numpy(float)

    def mean(self, values, axis=0):
        return np.average(values, axis=axis, weights=self.weights)

    def variance(self, values):
        """Of (rows, outputs), with the outputs' variances added."""
        return self.mean((values - self.mean(values)) ** 2).sum()


@cache
def case_named(name):
    return Case(**CASES[name])
