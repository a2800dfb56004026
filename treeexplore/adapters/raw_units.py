"""Where, in a raw column's own units, a pipeline's thresholds lie. For display and grids only."""

import numpy as np

from treeexplore.adapters.probing import Inquiry, Probe
from treeexplore.arrays import Array, expand
from treeexplore.data.column import Column, ColumnType
from treeexplore.errors import InputError

MAX_CROSSINGS = 4  # a threshold, on average; more means a periodic step outside its data
_MAGNITUDES = np.geomspace(1.1e-9, 1.1e15, 400)


def crossings(
    kind: ColumnType, thresholds: dict[int, Array], seen: Array
) -> Inquiry[dict[int, tuple[Array, Array, bool]]]:
    """For each model column with sorted thresholds, all of them derived from one raw feature:
    (thresholds,) the ``t`` that makes the rule ``raw <= t``, NaN where no such rule is the same;
    the raw values at which one of the rules changes; and whether those are surely all. ``seen``
    holds the distinct finite values of the raw column, ascending, if there is a table."""
    usual = seen[:: 1 + len(seen) // 500]  # an encoder answers to these very values
    usual = np.append(usual, np.linspace(seen[0], seen[-1], 500) if len(seen) else seen)
    ranges = [np.r_[-_MAGNITUDES, 0, _MAGNITUDES, usual], np.r_[_MAGNITUDES, usual], usual]
    ranges = [np.unique(probes) for probes in ranges if len(probes)]
    for probes in ranges:
        try:
            values = yield Probe(Column(kind, probes), list(thresholds), check=False)
            brackets = {c: _bracket(values[c], cuts) for c, cuts in thresholds.items()}
            periodic = any(
                len(brackets[c][0]) > MAX_CROSSINGS * len(cuts) for c, cuts in thresholds.items()
            )
            if not periodic or (len(seen) and probes is ranges[-1]):
                found = {}
                for c, cuts in thresholds.items():
                    raw, every = yield from _refine(kind, c, cuts, probes, values[c], *brackets[c])
                    # A bin or a hump crosses a threshold twice. More may hide between the probes.
                    found[c] = raw, every, bool(np.bincount(brackets[c][0]).max(initial=0) <= 2)
                return found
        except InputError:
            continue  # the steps reject these probes, as Box-Cox does negative numbers
    return {c: (np.full(len(cuts), np.nan), np.zeros(0), False) for c, cuts in thresholds.items()}


def _bracket(values: Array, thresholds: Array) -> tuple[Array, Array]:
    """Each rule that changes between two neighbouring probes, and the first of the two."""
    valid = ~np.isnan(values[:-1]) & ~np.isnan(values[1:])
    rank = np.searchsorted(thresholds, values)
    probe, rule = expand(np.minimum(rank[:-1], rank[1:]), np.abs(np.diff(rank)) * valid)
    return rule, probe


def _refine(
    kind: ColumnType,
    column: int,
    thresholds: Array,
    probes: Array,
    values: Array,
    rule: Array,
    probe: Array,
) -> Inquiry[tuple[Array, Array]]:
    low, high, goal = probes[probe], probes[probe + 1], thresholds[rule]
    at_low, at_high = values[probe].astype(float), values[probe + 1].astype(float)
    rising = at_low <= goal
    active = np.arange(len(rule))
    # Interpolation lands at once on a scaler's threshold; halving finds the edge of a bin.
    for turn in range(128):
        if not len(active):
            break
        with np.errstate(all="ignore"):
            share = (goal - at_low)[active] / (at_high - at_low)[active]
        share = np.where((turn % 2 == 0) & (share > 0) & (share < 1), share, 0.5)
        trial = low[active] + share * (high - low)[active]
        value = (yield Probe(Column(kind, trial), [column], check=False))[column].astype(float)
        arrived = np.isclose(value, goal[active], rtol=1e-13, atol=1e-15)
        before = arrived | ((value <= goal[active]) == rising[active])
        low[active[before]], at_low[active[before]] = trial[before], value[before]
        high[active[~before]], at_high[active[~before]] = trial[~before], value[~before]
        active = active[~arrived & (np.nextafter(low, high) < high)[active]]
    raw = np.full(len(thresholds), np.nan)
    simple = rising & (np.bincount(rule, minlength=len(thresholds))[rule] == 1)
    raw[rule[simple]] = low[simple]
    raw[thresholds == np.inf] = np.inf
    return raw, low
