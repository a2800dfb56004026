"""Saved models: whole, damaged and too large."""

import json
import pickle
import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treeexplore as te
from tests import zoo
from tests.oracle import assert_exact, response
from tests.test_adapters import build
from treeexplore.model import nodes

# The wrapper's missing= is not saved, and a pipeline has no such file.
SAVED = [n for n in zoo.CASES if n[:3] in ("xgb", "lgb") and not re.search("sentinel|pipeline", n)]


def save(model, folder, suffix):
    path = folder / f"model{suffix}"
    getattr(model, "booster_", model).save_model(str(path))
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    cases = {
        ".json": "xgb_category_frame",
        ".ubj": "xgb_category_frame",
        ".txt": "lgb_category_frame",
    }
    return {suffix: save(build(name)[0], folder, suffix) for suffix, name in cases.items()}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_predicts_like_its_model(name, tmp_path):
    model, X, _ = build(name)
    for suffix in (".json", ".ubj") if name.startswith("xgb") else (".txt",):
        assert_exact(
            te.read_model(save(model, tmp_path, suffix)).predict(X), response(model, X), model
        )


def test_files_are_read_without_their_libraries(files):
    code = (
        "import sys; sys.modules.update(xgboost=None, lightgbm=None, sklearn=None)\n"
        "import treeexplore; print([treeexplore.read_model(path).n_trees for path in sys.argv[1:]])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, *files.values()], text=True)
        == "[5, 5, 5]\n"
    )


@pytest.mark.parametrize("suffix", [".json", ".txt"])
def test_a_file_saved_on_windows(files, tmp_path, suffix):
    copy = tmp_path / "MODEL.DAT"
    copy.write_bytes(b"\xef\xbb\xbf" + files[suffix].read_bytes().replace(b"\n", b"\r\n"))
    assert te.read_model(copy).to_frame().equals(te.read_model(files[suffix]).to_frame())


def test_a_pickle_needs_an_opt_in(regressor, tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(pickle.dumps(regressor))
    with pytest.raises(te.ModelError, match="allow_pickle"):
        te.read_model(path)
    assert te.read_model(path, allow_pickle=True).n_trees == 25


@settings(max_examples=400)
@given(suffix=st.sampled_from([".json", ".ubj", ".txt"]), seed=st.integers(0, 10**9))
def test_a_damaged_file_is_refused_or_still_a_forest(files, suffix, seed):
    rng, data = np.random.default_rng(seed), files[suffix].read_bytes()
    at, kind = rng.integers(len(data)), rng.integers(4)
    if kind == 0:
        data = data[:at]
    elif kind == 1:
        data = data[:at] + rng.bytes(1) + data[at + 1 :]
    elif kind == 2:
        data = data[:at] + data[at + rng.integers(1, 200) :]
    else:
        start, end = rng.choice([m.span() for m in re.finditer(rb"-?\d+", data)])
        data = (
            data[:start]
            + rng.choice([b"0", b"-7", b"3", b"2000000000", b"9" * 30, b"NaN"])
            + data[end:]
        )
    path = files[suffix].with_name("damaged")
    path.write_bytes(data)
    tracemalloc.start()
    try:
        forest = te.read_model(path)
        assert kind != 0 or suffix == ".txt"  # LightGBM's text ends in parts that are optional
        assert np.isfinite(forest.predict(np.zeros((2, 4)), output="raw")).all()
    except te.TreeExploreError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    ("key", "node", "value", "message"),
    [
        ("left_children", 1, 0, "cycle"),
        ("left_children", 3, 1, "cycle"),
        ("right_children", 0, 99, "outside its tree"),
        ("split_indices", 1, 99, "does not exist"),
        ("split_type", 1, 7, "kind of split"),
    ],
)
def test_broken_links_and_unknown_nodes(files, tmp_path, key, node, value, message):
    document = json.loads(files[".json"].read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][0][key][node] = value
    (tmp_path / "broken.json").write_text(json.dumps(document))
    with pytest.raises(te.ModelError, match=message):
        te.read_model(tmp_path / "broken.json")


@pytest.mark.parametrize(
    ("suffix", "objective"), [(".json", "reg:squarederror"), (".txt", "regression")]
)
def test_an_unknown_objective_is_refused(files, tmp_path, suffix, objective):
    (tmp_path / "new").write_text(files[suffix].read_text().replace(objective, "novel"))
    with pytest.raises(te.UnsupportedModelError, match="'novel' is unknown"):
        te.read_model(tmp_path / "new")


def test_the_node_limit(files, monkeypatch):
    monkeypatch.setattr(nodes, "MAX_NODES", 10)
    for model in (*files.values(), build("sk_forest_classifier")[0], build("cat_multiclass")[0]):
        with pytest.raises(te.LimitError, match="the limit is 10"):
            te.read_model(model)


def test_files_that_are_not_models(tmp_path):
    for content, message in {
        b"": "not an XGBoost",
        b"a,b\n1,2": "not an XGBoost",
        b"{}": "save_model",
    }.items():
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(te.ModelError, match=message):
            te.read_model(tmp_path / "other")
    with pytest.raises(te.ModelError, match="No such file"):
        te.read_model(tmp_path / "absent.json")
