"""Rows of the user's table, with some columns changed."""

import numpy as np
import pandas as pd
import pytest

from treeexplore.data.column import read_column
from treeexplore.data.editing import MANY_COLUMNS, edited
from treeexplore.data.table import Table


@pytest.mark.parametrize("n_columns", [6, 4 * MANY_COLUMNS])
def test_changed_columns_keep_their_places_and_the_rest_their_dtypes(n_columns):
    rng = np.random.default_rng(0)
    for _ in range(20):
        dtypes = rng.choice(["f4", "f8", "i8", "u1", "O"], n_columns)
        columns = {f"c{j}": rng.integers(9, size=6).astype(d) for j, d in enumerate(dtypes)}
        X = pd.DataFrame(columns, index=rng.integers(3, size=6))
        before, rows = X.copy(), rng.integers(6, size=8)
        positions = rng.permutation(n_columns)[: n_columns // 2].tolist()
        values = {p: rng.integers(9, size=8) + rng.choice([0, 0.5]) for p in positions}
        found = edited(Table(X), rows, {p: read_column(f"c{p}", v) for p, v in values.items()})

        expected = X.to_numpy(float)[rows]
        expected[:, positions] = np.transpose(list(values.values()))
        np.testing.assert_array_equal(found.to_numpy(float), expected)
        np.testing.assert_array_equal([found[name].to_numpy(float) for name in X], expected.T)
        kept = X.columns.delete(positions)
        pd.testing.assert_frame_equal(found[kept], X.iloc[rows][kept])
        pd.testing.assert_frame_equal(X, before)
