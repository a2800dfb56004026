"""Migrates stored format 1, which pickled release 0.1.0's own objects.

Whatever class such an object comes back as, only its attributes under their old names are read.
"""

import importlib
import sys
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from treeexplore.stored import format_2
from treeexplore.stored.contents import Contents, every_step

_NAMED = {
    "adapters.catboost_models": ["hash_labels"],
    "adapters.pipelines": ["Transform"],
    "data.column": ["ColumnType"],
    "model.binding": ["Binding"],
    "model.derived": ["Derived", "Steps"],
    "model.features": ["Feature", "Inputs"],
    "model.forest": ["Forest"],
    "model.links": ["Link"],
}


class _Record:
    """Stands in for a class that has moved or gone."""


def provide_old_names() -> None:
    for path, names in _NAMED.items():
        name = f"treeexplore.{path}"
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = ModuleType(name)
        for missing in set(names) - set(vars(module)):
            setattr(module, missing, _Record)


def read(state: dict[str, Any]) -> Contents:
    forest, binding, totals = vars(state["forest"]), vars(state["binding"]), state["totals"]
    is_pipeline = forest["derived"] is not None
    contents = format_2.read(
        {
            **state,
            "offset": None,
            "steps": {},
            "labels": {},
            "totals": totals
            and {**totals, "peak_weight": totals["weight"], "offsets": 0 * forest["intercept"]},
            "forest": {
                **forest,
                "link": vars(forest["link"]),
                "inputs": _inputs(forest["inputs"], is_pipeline),
                "offset_replaces_intercept": _is_xgboost(forest),
            },
            "binding": {
                **binding,
                "inputs": _inputs(binding["inputs"], is_pipeline),
                "types": [_column(vars(kind)) for kind in binding["types"]],
            },
            "pipeline": _pipeline(forest) if is_pipeline else None,
        }
    )
    if contents.output == "raw" or contents.forest.link.is_identity:
        return contents
    features = {feature for summary in contents.summaries for feature in summary}
    return replace(contents, steps=every_step(contents.forest, contents.binding, features))


def _is_xgboost(forest: dict[str, Any]) -> bool:
    final = (
        forest["inputs"]
        if forest["derived"] is None
        else vars(vars(forest["derived"])["steps"])["inputs"]
    )
    return bool(vars(final)["uses_own_codes"])


def _inputs(inputs: Any, is_strict: bool) -> dict[str, Any]:
    old = vars(inputs)
    return {
        **old,
        **dict.fromkeys(("reads_levels_as_codes", "lost_labels", "needs_unique_index"), False),
        "is_strict": is_strict,
        "features": [{**vars(f), "is_optional": False, "gap": "any"} for f in old["features"]],
    }


def _column(old: dict[str, Any]) -> dict[str, Any]:
    added = {"is_ordered": False, "has_two_gaps": False, "ticks_per_number": 1}
    return {**old, **added, "dtype": old["dtype"].str, "zone": format_2.zone_name(old["zone"])}


def _pipeline(forest: dict[str, Any]) -> dict[str, Any]:
    derived = vars(forest["derived"])
    steps = vars(derived["steps"])
    transform, template = vars(steps["transform"]), steps["template"]
    fitted = tuple(step for _, step in transform["steps"].steps)
    return {
        **derived,
        "category_set": np.array(forest["category_set"]),
        "irregular": frozenset(),
        "names": tuple(str(vars(f)["name"]) for f in vars(steps["inputs"])["features"]),
        "source": steps["source"],
        "inputs": _inputs(steps["inputs"], False),
        "container": None,
        "scikit-learn": sys.modules["sklearn"].__version__,
        "fitted": format_2.pickled(
            (fitted, template if transform["named"] else template.to_numpy())
        ),
    }
