"""The paper's summary search engine: every feature's curve on every slice, ranked."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.analyses.results import Dependence
from treeexplore.analyses.study import Study, to_dependence
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Request
from treeexplore.data.column import objects
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.profile import Profile
from treeexplore.data.slices import Where
from treeexplore.data.wording import describe, describe_band
from treeexplore.errors import InputError

Score = str | Callable[[Dependence, Dependence], float]

DEFAULT_POINTS = 32
MAX_LABELS = 1000  # of a column, the most common; rarer ones could hardly reach a useful size


def find_patterns(
    study: Study,
    request: Request,
    columns: Sequence[Hashable],
    bins: Any,
    slices: Sequence[Where],
    score: Score,
    min_rows: int,
) -> pd.DataFrame:
    table = study.source.head.table
    profiles = study.source.profiles([table.position(name) for name in columns])
    dicings = [
        (Bands.of(profile, bins, _most_labels(study, profile, min_rows)),) for profile in profiles
    ]
    groups = Groups(dicings=dicings, slices=[*slices, None])  # the last group is all rows
    tally = study.tally(request, groups)
    cells = [cell for (cell,) in groups.cells()]
    wheres = [{bands.column.name: bands.condition(band)} for bands, band in cells] + [*slices, None]
    titles = [describe_band(bands, band) for bands, band in cells] + list(map(describe, slices))
    sliced_on = np.array(
        [table.position(bands.column.name) for bands, _ in cells] + [-1] * len(slices)
    )
    usable = (tally.n_rows[:-1] >= min_rows) & (tally.weight[:-1] > 0)
    usable[: len(cells)] &= tally.n_rows[: len(cells)] < tally.n_rows[-1]

    frames = []
    for summary, moments, support in zip(
        request.summaries, tally.summaries, tally.support, strict=True
    ):
        chosen = np.flatnonzero(usable & (sliced_on != study.binding.positions[summary[0]]))
        effect, departure = _measures(moments.mean[chosen], moments.mean[-1], support[chosen])
        output = (effect if score == "effect" else departure).argmax(axis=1)
        found: dict[str, Any] = {
            "effect": effect[np.arange(len(chosen)), output],
            "departure": departure[np.arange(len(chosen)), output],
        }
        if callable(score):
            *curves, overall = (
                to_dependence(
                    study.evaluator, request, summary, moments, tally.n_rows, wheres[g], g
                )
                for g in [*chosen.tolist(), -1]
            )
            scores = [_checked(score(curve, overall)) for curve in curves]
        frames.append(
            pd.DataFrame(
                {
                    "feature": objects([study.binding.types[summary[0]].name]).repeat(len(chosen)),
                    "slice": chosen,
                    "score": np.array(scores if callable(score) else found[score], dtype=float),
                    **found,
                    "n_rows": tally.n_rows[chosen],
                    "output": objects(study.evaluator.outputs)[output],
                }
            )
        )
    frame = pd.concat(frames).sort_values(
        "score", ascending=False, kind="stable", ignore_index=True
    )
    group = frame["slice"].to_numpy()
    return frame.assign(slice=objects(titles)[group], where=objects(wheres)[group])


def _most_labels(study: Study, profile: Profile, min_rows: int) -> int:
    large = np.count_nonzero(profile.weights >= min_rows) if study.source.is_unweighted else np.inf
    return int(min(large, MAX_LABELS))


def _measures(curves: Array, overall: Array, support: Array) -> tuple[Array, Array]:
    """(slices, outputs) effect and departure, from (slices, outputs, points) curves, the
    (outputs, points) curve of all rows, and the (slices, points) weight of each slice's rows.

    Both look only where the slice has data, and departure ignores a mere shift up or down.
    """
    share = (support / np.maximum(support.sum(axis=1, keepdims=True), 1e-300))[:, None]
    has_data = share > 0
    highest = np.max(curves, axis=2, where=has_data, initial=-np.inf)
    effect = np.maximum(highest - np.min(curves, axis=2, where=has_data, initial=np.inf), 0)
    gap = curves - overall
    gap -= (share * gap).sum(axis=2, keepdims=True)
    return effect, np.sqrt((share * gap**2).sum(axis=2))


def _checked(score: Any) -> float:
    if np.size(score) != 1 or not np.issubdtype(np.asarray(score).dtype, np.number):
        raise InputError(f"The score function must return one number, not {score!r}.")
    return float(np.asarray(score).item())
