"""Stored format 2: nested dicts of builtins and NumPy arrays, in which every key is required.

The keys below are the format. They match today's fields by name, but they may not change with
them: a renamed field needs mapping here, and a new one needs a new format.
"""

import pickle
import sys
from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from treeexplore.adapters.catboost_models import hash_labels
from treeexplore.data.column import ColumnType
from treeexplore.errors import InputError, import_extra
from treeexplore.model.binding import Binding
from treeexplore.model.derived import Derived
from treeexplore.model.features import Feature, Inputs
from treeexplore.model.links import Link
from treeexplore.model.node_table import NodeTable
from treeexplore.model.steps import Steps, Transform
from treeexplore.stored.contents import Contents, Totals

State = dict[str, Any]

FORMAT = 2
# The keys whose values are stored as they are. `write` adds those that hold other parts.
CONTENTS = "summaries output offset steps labels"
TOTALS = "n_rows weight peak_weight gaps counts offsets responses"
FOREST = (
    "starts tree_output node_id children parent depth feature threshold category_set missing_left "
    "cover value sets intercept outputs is_classifier is_boosted offset_replaces_intercept"
)
LINK = "name scale"
DERIVED = "column threshold missing_left category_set cuts irregular names"
INPUTS = (
    "named arrays_hold_codes absent_is_missing rejects_sparse_gaps rounds_integer_arrays "
    "uses_own_codes label_lists is_strict reads_levels_as_codes lost_labels needs_unique_index"
)
FEATURE = (
    "name categorical n_codes labels unseen accepts_missing accepts_huge missing_range "
    "lowest_code hashes cut_labels is_optional gap"
)
BINDING = "positions from_array as_codes rounds is_sparse divides_missing"
COLUMN = "name kind is_category is_ordered gap has_two_gaps ticks_per_number"

_TAG = "\0pandas"  # marks the labels that are not builtins


def write(contents: Contents) -> State:
    forest, binding, derived = contents.forest, contents.binding, contents.forest.derived
    state = {
        "format": FORMAT,
        **_own(contents, CONTENTS),
        "totals": contents.totals and _own(contents.totals, TOTALS),
        "forest": {
            **_own(forest, FOREST),
            "link": _own(forest.link, LINK),
            "inputs": _write_inputs(forest.inputs),
        },
        "binding": {
            **_own(binding, BINDING),
            "inputs": _write_inputs(binding.inputs),
            "types": [
                {**_own(kind, COLUMN), "dtype": kind.dtype.str, "zone": zone_name(kind.zone)}
                for kind in binding.types
            ],
        },
        "pipeline": None,
    }
    if derived is not None:
        assert derived.steps.transform is not None
        state["pipeline"] = {
            **_own(derived, DERIVED),
            "source": derived.steps.source,
            "inputs": _write_inputs(derived.steps.inputs),
            "container": derived.steps.transform.container,
            "scikit-learn": sys.modules["sklearn"].__version__,
            "fitted": pickled((derived.steps.transform.steps, derived.steps.template)),
        }
    return state


def read(state: State) -> Contents:
    try:
        forest, binding, totals = state["forest"], state["binding"], state["totals"]
        return Contents(
            forest=NodeTable(
                **_keys(forest, FOREST),
                link=Link(**_keys(forest["link"], LINK)),
                inputs=_read_inputs(forest["inputs"]),
                derived=state["pipeline"] and _read_pipeline(state["pipeline"]),
            ),
            binding=Binding(
                **_keys(binding, BINDING),
                inputs=_read_inputs(binding["inputs"]),
                types=tuple(
                    ColumnType(
                        **_keys(kind, COLUMN),
                        dtype=np.dtype(kind["dtype"]),
                        zone=_read_zone(kind["zone"]),
                    )
                    for kind in binding["types"]
                ),
            ),
            totals=totals and Totals(**_keys(totals, TOTALS)),
            **_keys(state, CONTENTS),
        )
    except KeyError as error:
        raise InputError(f"This stored Accumulator is damaged: it lacks {error}.") from None


def _write_inputs(inputs: Inputs) -> State:
    return {**_own(inputs, INPUTS), "features": [_own(f, FEATURE) for f in inputs.features]}


def _read_inputs(state: State) -> Inputs:
    features = tuple(
        Feature(**_keys(f, FEATURE), hasher=None if f["hashes"] is None else hash_labels)
        for f in state["features"]
    )
    return Inputs(features, **_keys(state, INPUTS))


def pickled(fitted: Any) -> bytes:
    try:
        return pickle.dumps(fitted)
    except (pickle.PicklingError, AttributeError):  # a lambda, which has no name to go by
        return bytes(cloudpickle.dumps(fitted))


def _read_pipeline(state: State) -> Derived:
    stored, installed = state["scikit-learn"], import_extra("sklearn", "sklearn").__version__
    try:
        steps, template = pickle.loads(state["fitted"])
    except KeyError:
        raise
    except Exception as error:
        raise InputError(
            f"The pipeline's steps in this Accumulator, stored with scikit-learn {stored}, do not "
            f"load with {installed}: {error}"
        ) from error
    transform = Transform(steps, state["container"])
    own = Steps(transform, template, _read_inputs(state["inputs"]), state["source"])
    return Derived(own, **_keys(state, DERIVED))


def zone_name(zone: tzinfo | None) -> str | None:
    """Its name, or failing that its offset."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return str(name or pd.Timestamp("2000", tz=zone).isoformat()[-6:])


def _read_zone(name: str | None) -> tzinfo | None:
    return None if name is None else pd.Timestamp(0, tz=name).tzinfo


def _own(holder: Any, keys: str) -> State:
    return {key: _plain(getattr(holder, key)) for key in keys.split()}


def _keys(state: Mapping[str, Any], keys: str) -> State:
    return {key: _restored(state[key]) for key in keys.split()}


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Interval):
        return {_TAG: ("Interval", _plain(value.left), _plain(value.right), value.closed)}
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return {_TAG: (type(value).__name__, value.isoformat())}
    return value.item() if isinstance(value, np.generic) else _mapped(_plain, value)


def _restored(value: Any) -> Any:
    if isinstance(value, dict) and _TAG in value:
        name, *arguments = value[_TAG]
        kinds = {"Interval": pd.Interval, "Timestamp": pd.Timestamp, "Timedelta": pd.Timedelta}
        return kinds[name](*map(_restored, arguments))
    return _mapped(_restored, value)


def _mapped(convert: Any, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {_plain(key): convert(entry) for key, entry in value.items()}
    return type(value)(map(convert, value)) if type(value) in (tuple, list) else value
