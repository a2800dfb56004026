"""Pickled Accumulators of every format open whole, and can be added to.

``stored/accumulators-1.pickle.gz`` was written by release 0.1.0. Each entry has an Accumulator of
the first 80 of its 120 weighted rows, an empty one, and the curves of the first 80 and of all,
by brute force (by that release's Explorer where gaps are weighted). ``accumulators-2`` holds the
same Accumulators in format 2.
"""

import dataclasses
import gzip
import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import treeexplore as te
from tests.oracle import assert_exact, check
from treeexplore.stored import format_2

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FOLDER = Path(__file__).parent / "stored"
SAMPLES, IN_FORMAT_2 = (
    pickle.loads(gzip.decompress((FOLDER / f"accumulators-{n}.pickle.gz").read_bytes()))
    for n in (1, 2)
)


def rows_of(sample):
    if sample["dtypes"] == "float32":
        return np.array(sample["rows"], dtype=np.float32)
    X = pd.DataFrame(sample["rows"])
    if "day" in X:
        X["day"] = pd.to_datetime(X["day"], utc=True)
    return X.astype(sample["dtypes"])


def assert_holds(accumulator, name, key):
    sample, tolerance = SAMPLES[name], 1e-5 if "xgboost" in name or "float32" in name else 1e-9
    for summary, expected in zip(sample["summaries"], sample[key]):
        values = accumulator.dependence(summary, grid=sample["grid"]).values
        np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", SAMPLES)
def test_it_opens_whole_and_can_be_added_to(name, version):
    sample = SAMPLES[name]
    X, weights = rows_of(sample), np.array(sample["weights"])
    accumulator = pickle.loads(sample["pickle"] if version == 1 else IN_FORMAT_2[name])
    assert accumulator.n_rows == 80
    assert_holds(accumulator, name, "first_80")
    accumulator.add(X[80:100], weights[80:100])
    other = pickle.loads(sample["empty"])
    other.add(X[100:], weights[100:])
    accumulator = pickle.loads(pickle.dumps(accumulator))
    accumulator.merge(other)
    assert_holds(accumulator, name, "all_120")
    accumulator.remove(X[80:], weights[80:])
    assert_holds(accumulator, name, "first_80")


def test_a_plain_forest_of_format_1_opens_in_a_new_process():
    """Two accumulators, raw and response, that hold the rows (0, p), (2, q) and (2, p) for the
    forest sigmoid(x <= 1 ? -1 : (kind == p ? 2 : 0))."""
    path = FOLDER / "accumulator-1.pickle"
    script = (
        "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(pickle.load(sys.stdin.buffer)))"
    )
    raw, linked = pickle.loads(
        subprocess.check_output([sys.executable, "-c", script], input=path.read_bytes())
    )
    grid, leaves = {"x": [0, 5]}, np.array([[[-1, -1], [2, 0]]])
    assert_exact(raw.dependence("x", grid=grid).values, [[-1, 4 / 3]])
    assert_exact(linked.dependence(("x", "kind"), grid=grid).values, 1 / (1 + np.exp(-leaves)))


def classes_named(data):
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watcher(io.BytesIO(data)).load()
    return {name for name in named if not name.startswith(("numpy", "builtins"))}


@pytest.mark.parametrize("name", SAMPLES)
def test_format_2_names_no_other_class(name):
    data = pickle.dumps(pickle.loads(SAMPLES[name]["pickle"]))
    assert classes_named(data) == {"treeexplore.Accumulator"}


def test_interval_labels_and_a_lambda(people):
    X = pd.DataFrame({"band": pd.cut(people[0]["age"], 3), "hours": people[0]["hours"]})
    steps = make_column_transformer(
        (OneHotEncoder(), ["band"]), (FunctionTransformer(lambda rows: rows * 2), ["hours"])
    )
    model = make_pipeline(steps, DecisionTreeRegressor(max_depth=4)).fit(X, people[1])
    accumulator = te.Accumulator(model)
    accumulator.add(X[:300])
    data = pickle.dumps(accumulator)
    assert classes_named(data) == {"treeexplore.Accumulator"}
    restored, fresh = pickle.loads(data), te.Accumulator(model)
    fresh.add(X[300:])
    restored.merge(fresh)
    for feature in X:
        check(restored.dependence(feature, grid=3), model, X)


def test_every_key_is_required():
    state = pickle.loads(IN_FORMAT_2["pipeline, sigmoid"]).__getstate__()
    binding = state["binding"]
    parts = [state["totals"], state["forest"], state["forest"]["link"], binding, binding["inputs"]]
    for part in [*parts, state["pipeline"], binding["types"][0], binding["inputs"]["features"][0]]:
        for key in list(part):
            value = part.pop(key)
            with pytest.raises(te.InputError, match=f"lacks '{key}'"):
                format_2.read(state)
            part[key] = value


def test_no_field_is_left_out_of_the_format():
    held = pickle.loads(IN_FORMAT_2["pipeline, sigmoid"])._held
    state, binding = format_2.write(held), held.binding
    refused = {"slopes", "mixed", "guessed"}  # an Accumulator takes no model that has them
    for part, keys in [
        (held, state),
        (held.totals, state["totals"]),
        (held.forest, [*state["forest"], "derived"]),
        (held.forest.link, state["forest"]["link"]),
        (held.forest.derived, [*state["pipeline"], "steps"]),
        (binding, state["binding"]),
        (binding.inputs, state["binding"]["inputs"]),
        (binding.types[0], state["binding"]["types"][0]),
        (binding.features[0], [*state["binding"]["inputs"]["features"][0], "hasher"]),
    ]:
        assert {field.name for field in dataclasses.fields(part)} - refused <= set(keys)
