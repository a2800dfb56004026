"""Gives a pipeline its dates in the form that it was trained on, which a CSV does not record.

A step that scales dates counts their ticks, so it depends on their unit, and an encoder may know
them as text. In a wrong form the model fails, or cannot tell the dates apart: all are unseen
labels, or lie a thousandfold off, beyond every split.
"""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.errors import InputError

_ROWS = 500  # that are tried


def settle_date_forms(
    table: pd.DataFrame, texts: Mapping[Hashable, Any], model: Any, features: Sequence[Hashable]
) -> None:
    """Changes ``table``. ``texts`` has the cells of the columns that were read as dates."""
    dated = [name for name in features if name in texts]
    if not dated or not set(features) <= set(table):  # the Explorer says which is absent
        return
    step = len(table) // _ROWS + 1

    def answer(columns: Mapping[Hashable, Any]) -> Any:
        rows = pd.DataFrame({name: columns.get(name, table[name])[::step] for name in features})
        with suppress(Exception):  # the user's own steps can raise anything
            return (getattr(model, "predict_proba", None) or model.predict)(rows)
        return None

    if answer({}) is None and answer(texts) is not None:
        for name in dated:
            table[name] = texts[name]
    for name in dated:
        forms = [table[name], texts[name], *_in_other_units(table[name])]
        tried = [(form, found) for form in forms if (found := answer({name: form})) is not None]
        if _agree(tried):
            continue
        shuffled = np.random.default_rng(0).permutation(len(table))
        telling = [
            (form, found)
            for form, found in tried
            if not np.array_equal(found, answer({name: form[shuffled].set_axis(table.index)}))
        ]
        if not telling or not _agree(telling):
            raise InputError(
                f"The model's answer depends on the time unit of column {name!r}, which a CSV "
                "does not record. Save the table as Parquet."
            )
        table[name] = telling[0][0]


def _in_other_units(dates: Any) -> list[Any]:
    found = []
    for unit in ("ns", "us", "ms", "s") if dates.dtype.kind == "M" else ():
        with suppress(ValueError):  # the unit cannot hold them
            found.append(pd.Series(dates.array.as_unit(unit, round_ok=False), dates.index))
    return found


def _agree(tried: Sequence[tuple[Any, Any]]) -> bool:
    return all(np.array_equal(found, tried[0][1]) for _, found in tried)
