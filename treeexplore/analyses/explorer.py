"""``Explorer``: exact summaries of one model on one table."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.analyses.interactions import interactions
from treeexplore.analyses.patterns import DEFAULT_POINTS, Score, find_patterns
from treeexplore.analyses.results import Dependence, Dice, Ice
from treeexplore.analyses.study import (
    Study,
    describe_result,
    empty_slice,
    to_dependence,
)
from treeexplore.arrays import Array, offsets
from treeexplore.compute.evaluator import Evaluator, Part, Request
from treeexplore.compute.grids import GridSpec, check_result_size, n_cells
from treeexplore.compute.opening import open_source
from treeexplore.data.groups import Bands, Groups
from treeexplore.data.slices import Where, slice_mask
from treeexplore.data.wording import describe_band
from treeexplore.errors import InputError, check_choice
from treeexplore.model.forest import Forest, Output
from treeexplore.work import part, progress_bar


class Explorer:
    """Exact partial dependence, and its relatives, of ``model`` on the rows of ``X``.

    ``sample_weight`` is one number a row, or the name of a column. ``missing="weighted"`` sends a
    row with a gap down both branches, in proportion to the training counts, in place of the
    model's own routing. ``split`` shares out the work on a Dask collection by ``"rows"``, or also
    by ``"summaries"`` or ``"trees"``. ``check=False`` skips the comparison of the node table with
    the model's own predict. ``allow_pickle=True`` lets ``model`` be the path of a pickle.

    docs/api.md describes ``where``, ``grid`` and ``output``, which most methods take.
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        sample_weight: Any = None,
        *,
        missing: str = "model",
        split: str = "rows",
        check: bool = True,
        allow_pickle: bool = False,
    ) -> None:
        self._study = Study(
            open_source(
                model,
                X,
                sample_weight=sample_weight,
                missing=missing,
                split=split,
                check=check,
                allow_pickle=allow_pickle,
            )
        )

    @property
    def features(self) -> list[Hashable]:
        return self._study.binding.names

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        return self._study.evaluator.outputs

    @property
    def method(self) -> str:
        return self._study.evaluator.method

    @property
    def forest(self) -> Forest | None:
        """The node table, unless the method is naive."""
        return self._study.evaluator.forest

    def __repr__(self) -> str:
        return f"Explorer({len(self.features):,} features, {self.method})"

    def dependence(
        self,
        feature: Any,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        spread: bool = False,
    ) -> Dependence:
        """The mean output over the slice's rows as a feature, or a tuple of them, is varied."""
        found = self.dependences([feature], where=where, grid=grid, output=output, spread=spread)
        return next(iter(found.values()))

    def dependences(
        self,
        features: Iterable[Any] | None = None,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        spread: bool = False,
    ) -> dict[Any, Dependence]:
        """Many at once, keyed as given. By default, every feature on its own."""
        keys = [tuple(key) if isinstance(key, list) else key for key in self._names(features)]
        summaries = list(map(self._study.binding.summary, keys))
        if not summaries:
            return {}
        with progress_bar("Dependence"):
            request = self._study.request(summaries, grid, output, spread=spread)
            tally = self._study.tally(request, Groups(where))
        return {
            key: to_dependence(
                self._study.evaluator, request, summary, moments, tally.n_rows, where
            )
            for key, summary, moments in zip(keys, summaries, tally.summaries, strict=True)
        }

    def dice(
        self,
        feature: Any,
        *,
        by: Any,
        bins: Any = 4,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        spread: bool = False,
    ) -> Dice:
        """The dependence within each group of one column, or of a list of columns crossed.

        A column of labels groups by label. For others, ``bins`` is a number of quantile bands, a
        list of edges, or a dict that gives either for each column.
        """
        study, table = self._study, self._study.source.head.table
        summary = study.binding.summary(feature)
        columns = list(by) if isinstance(by, list | tuple) and table.find(by) is None else [by]
        if not columns or len(set(map(table.position, columns))) < len(columns):
            raise InputError(f"by needs one or more distinct columns, not {by!r}.")
        each = bins if isinstance(bins, Mapping) else dict.fromkeys(columns, bins)
        with progress_bar("Dice"):
            dicing = tuple(Bands.of(study.profile(name), each.get(name, 4)) for name in columns)
            groups = Groups(where, [dicing])
            request = study.request([summary], grid, output, spread=spread)
            tally = study.tally(request, groups)
        curves: dict[str, Dependence] = {}
        for group in np.flatnonzero(tally.weight).tolist():
            places = np.unravel_index(group, [len(bands) for bands in dicing])
            cell = list(zip(dicing, map(int, places), strict=True))
            title = " and ".join(describe_band(bands, band) for bands, band in cell)
            own = self._narrowed(where, {b.column.name: b.condition(band) for b, band in cell})
            curves[title if title not in curves else f"{title} ({group})"] = to_dependence(
                study.evaluator, request, summary, tally.summaries[0], tally.n_rows, own, group
            )
        return Dice(curves)

    def ice(
        self,
        feature: Any,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        centered: bool = False,
    ) -> Ice:
        """One curve for each row of the slice. Centred curves start from zero."""
        study, groups = self._study, Groups(where)
        summary = (study.binding.feature(feature),)
        study.check_where(where)
        with progress_bar("ICE"):
            request = study.request([summary], grid, output)
            with part(0):
                lengths, rows, weights = zip(*study.source.run([_rows_task], groups), strict=True)
            n_rows = sum(map(len, rows))
            if not n_rows:
                raise empty_slice(where)
            size = n_cells([summary], request.axes) * n_rows * len(self.outputs)
            check_result_size(size, "the grid, or the rows with where=")
            parts = list(study.source.run([partial(_ice_task, request)], groups))
        values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        fields = describe_result(study.evaluator, request, summary, where)
        if centered:
            values -= values[:, :, :1].copy()
            fields["scale_title"] = f"change in {fields['scale_title']}"
        return Ice(
            values=values,
            n_rows=n_rows,
            rows=np.concatenate(list(map(np.add, rows, offsets(lengths)))),
            weights=None if weights[0] is None else np.concatenate(weights),
            centered=centered,
            **fields,
        )

    def interactions(self, features: Iterable[Any] | None = None) -> pd.DataFrame:
        """Every pair's Friedman's H on the raw scale, strongest first by ``h_unnormalized``."""
        chosen = dict.fromkeys(map(self._study.binding.feature, self._names(features)))
        with progress_bar("Interactions"):
            return interactions(self._study, list(chosen))

    def find_patterns(
        self,
        features: Iterable[Any] | None = None,
        *,
        by: Iterable[Hashable] | None = None,
        bins: int = 4,
        slices: Sequence[Where] | None = None,
        score: Score = "departure",
        min_rows: int = 100,
        grid: GridSpec = DEFAULT_POINTS,
        output: Output = "response",
    ) -> pd.DataFrame:
        """Each feature's curve on each slice, most striking first.

        The slices are the categories and quantile bands of the other columns in ``by`` (by
        default all of them), or the given ``slices``. ``score`` is ``"departure"`` from the
        all-rows curve, ``"effect"``, or a function of the slice's and the all-rows ``Dependence``.
        """
        if not callable(score):
            check_choice("score", score, ("departure", "effect"))
        if isinstance(slices, Mapping):
            slices = [slices]
        if by is None:
            by = self._study.source.head.table.names if slices is None else ()
        summaries = [(self._study.binding.feature(name),) for name in self._names(features)]
        if not summaries:
            raise InputError("find_patterns needs at least one feature.")
        with progress_bar("Patterns"):
            request = self._study.request(summaries, grid, output, support=True)
            given = [] if slices is None else list(slices)
            return find_patterns(
                self._study, request, self._names(by), bins, given, score, min_rows
            )

    def _names(self, names: Any) -> list[Any]:
        if names is None:
            return self.features
        return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)

    def _narrowed(self, where: Where, conditions: dict[Hashable, Any]) -> Where:
        """A ``where`` for the rows that meet both."""
        if where is None or (isinstance(where, Mapping) and not set(where) & set(conditions)):
            return {**(where or {}), **conditions}
        with part(0):
            both = Groups(where, slices=[conditions])
            return np.concatenate(list(self._study.source.run([_mask_task], both)))


def study_of(explorer: Explorer) -> Study:
    """What the dashboard, the report and the commands build on."""
    return explorer._study


def _mask_task(_: Evaluator, rows: Part, groups: Groups) -> Array:
    inside: Array = groups.assign(rows.table)[0] >= 0
    return inside


def _rows_task(_: Evaluator, rows: Part, groups: Groups) -> tuple[int, Array, Array | None]:
    chosen = np.flatnonzero(slice_mask(rows.table, groups.within))
    return rows.table.n_rows, chosen, None if rows.weights is None else rows.weights[chosen]


def _ice_task(request: Request, evaluator: Evaluator, rows: Part, groups: Groups) -> Array:
    return evaluator.ice(rows, request, np.flatnonzero(slice_mask(rows.table, groups.within)))
