"""Saved models. XGBoost and LightGBM files are read without their libraries."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from treeexplore.adapters import ubjson
from treeexplore.adapters.catboost_models import load_catboost
from treeexplore.adapters.lightgbm_format import read_text
from treeexplore.adapters.xgboost_format import read_document
from treeexplore.errors import (
    LimitError,
    ModelError,
    TreeExploreError,
    UnsupportedModelError,
    import_extra,
)

MAX_FILE_BYTES = 1 << 31
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")
# What a damaged document raises as it is decoded and walked.
_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    struct.error,
)


def load(path: Path, *, allow_pickle: bool) -> Any:
    """A NodeTable, or else the model itself. The content tells the format, whatever the suffix."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise LimitError(f"{path} is larger than 2 GiB, the limit for a model file.")
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise ModelError(f"Cannot read the model file {path}: {error.strerror}.") from error
    if start.startswith(b"\x80") or path.suffix.lower() in _PICKLE_SUFFIXES:
        return _unpickle(path, allow_pickle)
    try:
        with np.errstate(all="ignore"):  # whatever a wild number becomes is checked afterwards
            return _parse(path, start.removeprefix(b"\xef\xbb\xbf").lstrip())
    except TreeExploreError as error:
        raise type(error)(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise ModelError(
            f"{path} is truncated or malformed ({type(error).__name__}: {str(error)[:200]})."
        ) from error


def _parse(path: Path, start: bytes) -> Any:
    if start.startswith(b"tree"):
        return read_text(path.read_text(encoding="utf-8-sig"))
    if start.startswith(b"CBM1"):
        return load_catboost(path, "cbm")
    if not start.startswith(b"{"):
        raise UnsupportedModelError(
            "This is not an XGBoost .json or .ubj, LightGBM .txt, or CatBoost .cbm or .json file. "
            "Load it with its own library and pass the model, or save it in one of those formats."
        )
    data = path.read_bytes()
    document = ubjson.loads(data) if start[1:2] in b"iUIlL" else json.loads(data)
    if "features_info" in document:
        return load_catboost(path, "json")
    if "learner" not in document:
        raise UnsupportedModelError("This JSON is not from XGBoost's or CatBoost's save_model.")
    # XGBoost's wrapper marks the files that it saves, and predicts with the best round.
    from_wrapper = "scikit_learn" in document["learner"].get("attributes", {})
    return read_document(document, best_round_only=from_wrapper)


def _unpickle(path: Path, allowed: bool) -> Any:
    if not allowed:
        raise ModelError(
            f"{path} is a pickle, and loading one runs whatever code it holds. If you trust it, "
            "pass allow_pickle=True, or --allow-pickle on the command line."
        )
    joblib = import_extra("joblib", "sklearn")  # reads plain pickles too
    try:
        return joblib.load(path)
    except Exception as error:
        raise ModelError(f"Cannot unpickle {path}: {type(error).__name__}: {error}") from error
