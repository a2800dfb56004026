"""Conditions and slices in words."""

from collections.abc import Hashable, Mapping
from typing import Any

from treeexplore.data.column import show
from treeexplore.data.groups import Bands
from treeexplore.data.slices import Where, named_values


def describe(where: Where) -> str:
    if isinstance(where, Mapping) and where:
        return " and ".join(describe_condition(*entry) for entry in where.items())
    return "all rows" if where is None or isinstance(where, Mapping) else "the rows of a mask"


def describe_condition(name: Hashable, condition: Any) -> str:
    if isinstance(condition, tuple):
        low, high = condition
        if low is None:
            return f"{name} is present" if high is None else f"{name} ≤ {show(high)}"
        if high is None:
            return f"{name} ≥ {show(low)}"
        return f"{name} = {show(low)}" if low == high else f"{show(low)} ≤ {name} ≤ {show(high)}"
    values = [show(value) for value in named_values(condition)]
    if len(values) == 1:
        return f"{name} is {values[0]}"
    more = f" and {len(values) - 5} more" if len(values) > 5 else ""
    return f"{name} in {', '.join(values[:5])}{more}"


def describe_band(bands: Bands, band: int) -> str:
    name = bands.column.name
    if bands.edges is None or band >= len(bands) - 2:
        return describe_condition(name, bands.condition(band))
    low = bands.condition(band)[0]
    below = f"{name} < {show(bands.column.to_value(bands.edges[band + 1]))}"
    return below if low is None else f"{show(low)} ≤ {below}"
