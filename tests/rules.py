"""Reads a printed rule as a person would, and applies it with pandas alone."""

import json
import operator
import re

import numpy as np
import pandas as pd

_SIGNS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge, "=": operator.eq}
_QUOTED = r'"(?:[^"\\]|\\.)*"'


def rule_mask(X, rule):
    mask = np.ones(len(X), dtype=bool)
    for part in [] if rule == "all rows" else _cut(rule, " and "):
        options = _cut(part[1:-1] if part.startswith("(") else part, " or ")
        name = next(str(n) for n in sorted(X, key=lambda n: -len(str(n))) if _names(options[0], n))
        column = X[name]
        mask &= np.any([_holds(column, name, option) for option in options], axis=0)
    return mask


def _names(text, name):
    return re.search(rf"(^|[<≤] ){re.escape(str(name))} ", text)


def _cut(text, separator):
    """At each separator outside quotes and brackets."""
    parts = [""]
    for piece in re.findall(rf"{_QUOTED}|\((?:{_QUOTED}|[^)])*\)|{separator}|.", text):
        parts = [*parts, ""] if piece == separator else [*parts[:-1], parts[-1] + piece]
    return parts


def _holds(column, name, text):
    gaps = column.isna().to_numpy()
    if text in ("missing", f"{name} is missing"):
        return gaps
    if text in (f"{name} is present", f"{name} is none of its values"):
        return ~gaps & text.endswith("present")
    if found := re.fullmatch(rf"{re.escape(name)} (is not|not in|is|in) (.*)", text):
        labels = [json.loads(x) if x.startswith('"') else x for x in _cut(found[2], ", ")]
        written = [re.sub(r"^-(?=0\.0$)|\.0$", "", str(value)) for value in column.astype(object)]
        return (np.isin(written, labels) != ("not" in found[1])) & ~gaps
    low, sign, after, high = re.fullmatch(
        rf"(?:(.+) ([<≤]) )?{re.escape(name)} (\S) (.+)", text
    ).groups()
    read = {"M": pd.Timestamp, "m": pd.Timedelta}.get(column.dtype.kind, float)
    inside = _SIGNS[after](column, read(high)) & (low is None or _SIGNS[sign](read(low), column))
    return inside.fillna(False).to_numpy(bool)
