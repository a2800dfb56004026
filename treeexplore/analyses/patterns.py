"""Where does the model behave differently? The paper's search engine: every curve on every
slice, ranked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.dependence import curve_of, describe_cell
from treeexplore.analyses.folding import Overlaps, leaders
from treeexplore.analyses.pattern_scores import SCORES, SliceCurves
from treeexplore.analyses.results import Dependence
from treeexplore.analyses.shapes import likeness, read_shape
from treeexplore.analyses.slicing import bands_of, crossed_columns, narrowed
from treeexplore.analyses.study import Study, listed
from treeexplore.analyses.support import supports
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Request
from treeexplore.compute.grids import GridSpec
from treeexplore.compute.moments import Tally
from treeexplore.data.column import objects
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.data.wording import describe
from treeexplore.errors import InputError, check_choice
from treeexplore.model.node_table import Output

Score = str | Callable[[Dependence, Dependence], float]

DEFAULT_POINTS = 32
# A pattern recurs in a refit that shows this correlation with it, and this share of its score.
RECURRING_SHAPE = 0.9
RECURRING_SCORE = 0.5


def find_patterns(
    study: Study,
    features: Any = None,
    *,
    by: Any = None,
    bins: Any = 4,
    slices: Sequence[Where] | None = None,
    where: Where = None,
    score: Score = "departure",
    like: Any = None,
    min_rows: int = 100,
    grid: GridSpec = DEFAULT_POINTS,
    output: Output | None = None,
    fold: bool = True,
    refits: Sequence[Callable[[], Study]] = (),
) -> pd.DataFrame:
    """As ``Explorer.find_patterns``. Each of ``refits`` opens another model on the same rows."""
    scoring = _Scoring.of(score, like)
    if output is None:
        output = study.additive_scale if scoring.wants_raw else "response"
    summaries = list(dict.fromkeys(map(study.binding.summary, study.named(features))))
    if not summaries:
        raise InputError("find_patterns needs at least one feature.")
    if like is not None and max(map(len, summaries)) > 1:
        raise InputError("like= is the shape of one feature's curve, and cannot match a pair.")
    request = study.request(summaries, grid, output)
    candidates = _Candidates.of(study, by, bins, slices, where, min_rows)
    with work.part(1 / (1 + len(refits))):
        search = _Search(study, request, candidates, scoring, min_rows)
        frames = [search.ranked(i) for i in range(len(summaries))]
        if refits:
            recurs = [search.recurrences(open_refit(), frames) for open_refit in refits]
            for frame, *own in zip(frames, *recurs, strict=True):
                frame["stability"] = np.mean(own, axis=0)
    if fold:
        frames = [search.folded(i, frame) for i, frame in enumerate(frames)]

    found = pd.concat(frames).sort_values(
        "score", ascending=False, kind="stable", ignore_index=True
    )
    return found.assign(
        slice=objects(candidates.titles)[found["slice"]],
        output=objects(study.evaluator.outputs_on(output))[found["output"]],
        scale=output,
        where=search.wheres[found["slice"]],
    )


@dataclass(frozen=True, eq=False)
class _Scoring:
    """The user's choice of a score."""

    score: Score
    knots: Array | None  # of a shape, which then takes the score's place

    @classmethod
    def of(cls, score: Score, like: Any) -> "_Scoring":
        if not callable(score):
            check_choice("score", score, tuple(SCORES))
        if like is not None and score != "departure":
            raise InputError("like= is a score of its own. Pass either it or score=.")
        return cls(score, None if like is None else read_shape(like))

    @property
    def wants_raw(self) -> bool:
        """A link bends every curve by itself, which these scores would take for a pattern."""
        return self.score in ("departure", "reversal")

    @property
    def is_about_own_curve(self) -> bool:
        """Whether the pattern is the slice's curve itself, and not how it differs from others."""
        return self.knots is not None or self.score == "effect"


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The slices to search. The last group is the rows that they are compared with."""

    groups: Groups
    titles: list[str]
    wheres: list[Where]
    columns: list[frozenset[int]]  # the positions of those that made each slice; none if given

    @classmethod
    def of(
        cls, study: Study, by: Any, bins: Any, slices: Any, where: Where, min_rows: int
    ) -> "_Candidates":
        table = study.source.head.table
        given = [] if slices is None else [slices] if isinstance(slices, Mapping) else list(slices)
        if by is None:
            # A slice by the outcome tells nothing about where the model differs.
            by = [name for name in table.names if name != study.target] if slices is None else ()
        crossings = [crossed_columns(study.source, entry) for entry in listed(by)]
        columns = list(dict.fromkeys(name for crossing in crossings for name in crossing))
        bands = bands_of(study.source, columns, bins, min_rows=min_rows)
        dicings = [tuple(bands[name] for name in crossing) for crossing in crossings]
        found = cls(Groups(where, dicings, [*given, None]), [], [], [])
        study.check_groups(found.groups)
        for crossing, dicing in zip(crossings, dicings, strict=True):
            for cell in range(len(Groups(dicings=[dicing]))):
                found._add(*describe_cell(dicing, cell), map(table.position, crossing))
        for own in (*given, None):
            found._add(describe(own), own, ())
        return found

    def _add(self, title: str, where: Where, columns: Iterable[int]) -> None:
        self.titles.append(title)
        self.wheres.append(where)
        self.columns.append(frozenset(columns))


class _Search:
    """Every summary's curve on every candidate. In its frames, ``slice`` and ``output`` are
    positions."""

    def __init__(
        self,
        study: Study,
        request: Request,
        candidates: _Candidates,
        scoring: _Scoring,
        min_rows: int,
    ) -> None:
        self._study, self._request = study, request
        self._candidates, self._scoring = candidates, scoring
        self._tally = tally = study.tally(request, candidates.groups)
        grids = [[request.axes[feature] for feature in summary] for summary in request.summaries]
        self._supports = supports(study.source, grids, candidates.groups)
        is_given = np.array([not columns for columns in candidates.columns])
        usable = (tally.n_rows >= min_rows) & (tally.weight > 0)
        usable &= is_given | (tally.n_rows < tally.n_rows[-1])
        self._usable = np.flatnonzero(usable[:-1]).tolist()
        self.wheres = objects([candidates.groups.within] * len(usable))  # of each usable group
        own = [candidates.wheres[group] for group in self._usable]
        self.wheres[self._usable] = objects(narrowed(study.source, candidates.groups.within, own))

    def _curves(self, i: int, groups: Any, tally: Tally | None = None) -> SliceCurves:
        means = (tally or self._tally).summaries[i].mean
        means = means.reshape(*means.shape[:2], -1)
        support = self._supports[i].reshape(len(means), -1)
        return SliceCurves(means[groups], means[-1], support[groups])

    def _scores(self, i: int, curves: SliceCurves) -> Array:
        """(slices, outputs). The user's function scores all outputs at once, so in its place the
        departure picks the output."""
        score, knots = self._scoring.score, self._scoring.knots
        if knots is not None:
            return likeness(curves, knots, self._request.axes[self._request.summaries[i][0]])
        scores: Array = getattr(curves, "departure" if callable(score) else score)()
        return scores

    def _pattern(self, curves: SliceCurves) -> Array:
        return curves.own if self._scoring.is_about_own_curve else curves.gap

    def ranked(self, i: int) -> pd.DataFrame:
        """The findings of one summary, on the slices that do not cut its own features."""
        binding, summary = self._study.binding, self._request.summaries[i]
        own = {binding.positions[feature] for feature in summary}
        groups = np.array(
            [g for g in self._usable if own.isdisjoint(self._candidates.columns[g])], dtype=np.intp
        )
        curves = self._curves(i, groups)
        scores = self._scores(i, curves)
        best = np.arange(len(groups)), scores.argmax(axis=1)
        names = tuple(binding.names[feature] for feature in summary)
        return pd.DataFrame(
            {
                "feature": objects([names if len(names) > 1 else names[0]]).repeat(len(groups)),
                "slice": groups,
                "score": self._call(i, groups) if callable(self._scoring.score) else scores[best],
                "effect": curves.effect()[best],
                "departure": curves.departure()[best],
                "n_rows": self._tally.n_rows[groups],
                "output": best[1],
            }
        )

    def _call(self, i: int, groups: Array) -> Array:
        function = self._scoring.score
        assert callable(function)
        *curves, overall = (
            replace(
                curve_of(self._study, self._request, self._tally, i, self.wheres[group], group),
                _support=self._supports[i][group],
            )
            for group in [*groups.tolist(), -1]
        )
        return np.array([_checked(function(curve, overall)) for curve in curves], dtype=float)

    def recurrences(self, refit: Study, frames: list[pd.DataFrame]) -> list[Array]:
        """For each summary, (findings,) whether the refit shows the same pattern."""
        study, request = self._study, self._request
        if refit.evaluator.outputs != study.evaluator.outputs:
            raise InputError(
                f"A refit has the outputs {refit.evaluator.outputs}, and the model has "
                f"{study.evaluator.outputs}."
            )
        same = {f: refit.binding.feature(study.binding.names[f]) for f in request.axes}
        summaries = tuple(tuple(same[f] for f in summary) for summary in request.summaries)
        axes = {same[feature]: axis for feature, axis in request.axes.items()}
        tally = refit.tally(Request(summaries, axes, request.output), self._candidates.groups)
        found = []
        for i, frame in enumerate(frames):
            groups, best = frame["slice"].to_numpy(), (np.arange(len(frame)), frame["output"])
            ours, theirs = self._curves(i, groups), self._curves(i, groups, tally)
            agreement = ours.correlation(self._pattern(ours), self._pattern(theirs))
            our_score, their_score = self._scores(i, ours), self._scores(i, theirs)
            is_large = (our_score > 0) & (their_score >= RECURRING_SCORE * our_score)
            found.append((is_large & (agreement >= RECURRING_SHAPE))[best])
        return found

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self._study.source, self._candidates.groups, self._tally.n_rows[-1])

    def folded(self, i: int, frame: pd.DataFrame) -> pd.DataFrame:
        """Without its near-duplicates, which ``similar`` lists. The user's own slices all stay."""
        groups, titles = frame["slice"].to_numpy(), self._candidates.titles
        curves = self._curves(i, groups)
        can_fold = np.array([bool(self._candidates.columns[group]) for group in groups], bool)
        leader = leaders(
            np.where(can_fold, frame["score"], 0),
            self._pattern(curves)[np.arange(len(frame)), frame["output"]],
            curves.shares[:, 0],
            groups,
            # A feature has much the same curve on most slices, and that is one finding.
            None if self._scoring.is_about_own_curve else self._overlaps,
        )
        stays = leader == np.arange(len(frame))
        similar = objects([()] * len(frame))
        for finding in np.flatnonzero(~stays):
            similar[leader[finding]] += (titles[groups[finding]],)
        return pd.DataFrame(frame.assign(similar=similar)[stays])


def _checked(score: Any) -> float:
    if np.size(score) != 1 or not np.issubdtype(np.asarray(score).dtype, np.number):
        raise InputError(f"The score function must return one number, not {score!r}.")
    return float(np.asarray(score).item())
