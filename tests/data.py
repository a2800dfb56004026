"""Synthetic tables for the tests."""

import numpy as np
import pandas as pd


def people(n=900, seed=0):
    """Whole numbers, gaps, categories and noise. Hours matter only in Leeds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "hours": rng.normal(40, 10, n),
            "income": np.where(rng.random(n) < 0.15, np.nan, rng.lognormal(3, 0.5, n)),
            "town": pd.Categorical(rng.choice(["York", "Bath", "Leeds", "Hull"], n)),
            "noise": rng.normal(size=n),
        }
    )
    y = np.sin(X["age"] / 12) + 0.02 * X["income"].fillna(60) + (X["town"] == "Bath")
    y += (X["town"] == "Leeds") * (X["hours"] - 40) / 6 + 0.1 * rng.normal(size=n)
    return X, y
