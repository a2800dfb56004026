"""What changed? Several models on the same rows and the same grids."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.effects import centered
from treeexplore.analyses.explorer import Explorer, study_of
from treeexplore.analyses.figures import TOP_CURVES, cut_short, how_many, plot_table
from treeexplore.analyses.results import Dependence, Dice
from treeexplore.analyses.shared_grids import curves_on, shared_grid
from treeexplore.analyses.study import Study, listed
from treeexplore.analyses.support import supports
from treeexplore.charts import results as charts
from treeexplore.compute.grids import GridSpec
from treeexplore.data.column import objects
from treeexplore.data.groups import Groups
from treeexplore.data.slices import Where
from treeexplore.errors import InputError, TreeExploreError
from treeexplore.model.node_table import Output
from treeexplore.plot.figures import draw, draw_grid


def compare(
    models: Mapping[Any, Any] | Sequence[Any], X: Any, sample_weight: Any = None, **options: Any
) -> "Comparison":
    """Set several models, from any libraries, side by side on the same rows.

    Parameters
    ----------
    models : a dict of two or more models by name, or a list
        They must predict the same outputs, but may use different columns of X.
    X, sample_weight : as for ``Explorer``
    **options : any other argument of ``Explorer``
        ``offset`` can also be a dict by model name, for models that were trained differently.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> pair = te.compare({"old": model, "new": challenger}, X)
    >>> list(pair.dependence("age"))
    ['old', 'new']
    """
    if isinstance(models, list | tuple):
        models = dict(enumerate(models))
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError('compare needs two or more models, such as {"old": a, "new": b}.')
    offset = options.pop("offset", None)
    offsets = _by_model(offset, models, "offset") if isinstance(offset, Mapping) else None
    explorers = {}
    for name, model in models.items():
        with _naming(name):
            own = offset if offsets is None else offsets.get(name)
            explorers[name] = Explorer(model, X, sample_weight, offset=own, **options)
    return Comparison(explorers)


class ModelCurves(Dice):
    """A ``Dependence`` for each model on one grid, keyed by the model's name.

    It has the methods of a ``Dice``, with models in place of groups.

    Examples
    --------
    >>> curves = pair.dependence("town")
    >>> (curves["new"].values - curves["old"].values).shape
    (1, 4)
    """

    def __repr__(self) -> str:
        features = " x ".join(map(repr, next(iter(self.values())).features))
        return f"ModelCurves({features}, {', '.join(map(repr, self))})"

    def to_frame(self) -> pd.DataFrame:
        """One row for each model, output and grid point.

        Examples
        --------
        >>> list(pair.dependence("town").to_frame())
        ['model', 'n_rows', 'output', 'town', 'value']
        """
        frame = super().to_frame()
        return frame.set_axis(["model", *frame.columns[1:]], axis=1)

    def plot(self, ax: Any = None, *, output: Hashable | None = None, **style: Any) -> Any:
        """Draw a line for each model.

        Parameters
        ----------
        ax, output, **style : as for ``Dependence.plot``

        Examples
        --------
        >>> ax = pair.dependence("age").plot()
        """
        return draw(charts.models_chart(self, output), ax, **style)


class Comparison:
    """Several models on the same rows, as ``compare`` returns them.

    Parameters
    ----------
    explorers : a dict of an ``Explorer`` for each model, all on one table

    Examples
    --------
    >>> pair = te.compare({"old": model, "new": challenger}, X, y=y)
    >>> pair.explorers["new"].importance().shape
    (5, 4)
    """

    def __init__(self, explorers: Mapping[Any, Explorer]) -> None:
        self._explorers = dict(explorers)
        self._studies = {name: study_of(explorer) for name, explorer in explorers.items()}
        (first, ours), *others = explorers.items()
        self._first = study_of(ours)
        for name, theirs in others:
            if not _same_outputs(study_of(ours), study_of(theirs)):
                raise InputError(
                    f"The models' outputs differ: {first!r} has {ours.outputs}, and {name!r} has "
                    f"{theirs.outputs}."
                )

    @property
    def explorers(self) -> dict[Any, Explorer]:
        """Each model's own ``Explorer``, by name."""
        return dict(self._explorers)

    @property
    def features(self) -> list[Hashable]:
        """The names of the features that any of the models has."""
        return list(dict.fromkeys(f for each in self._explorers.values() for f in each.features))

    def __repr__(self) -> str:
        return f"Comparison({', '.join(map(repr, self._studies))}, {len(self.features):,} features)"

    def dependence(
        self,
        feature: Any,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
    ) -> ModelCurves:
        """Each model's dependence on one grid, which by default has the steps of them all.

        A model that lacks the feature has a flat curve.

        Parameters
        ----------
        feature, where, grid, output : as for ``Explorer.dependence``

        Returns
        -------
        ModelCurves, a mapping of each model's name to its ``Dependence``.

        Examples
        --------
        >>> pair.dependence("age", grid=10)["new"].values.shape
        (1, 10)
        """
        is_joint = isinstance(feature, tuple | list) and feature not in self.features
        with self._first.working("Dependence"):
            curves = self._curves([list(feature) if is_joint else [feature]], where, grid, output)
        return ModelCurves({name: curve for name, (curve,) in curves.items()})

    def differences(
        self,
        features: Iterable[Any] | None = None,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
    ) -> pd.DataFrame:
        """The features whose curves differ most between the models, most changed first.

        Parameters
        ----------
        features : a list of names; by default, all
        where, grid, output : as for ``Explorer.dependence``
            Each row counts at the grid point that stands for it. That is exact if the grid has
            every step, as a booster's has by default, and as ``grid="steps"`` makes sure.

        Returns
        -------
        A DataFrame with the columns ``feature`` and these. Several outputs are pooled.

        difference
            The root mean square gap between the centred curves, over the slice's rows. A change
            in the overall level does not count.
        largest_gap
            The largest such gap at any row.
        model_1, model_2
            With three or more models, the two that differ most.

        Examples
        --------
        >>> list(pair.differences())
        ['feature', 'difference', 'largest_gap']
        """
        names = self.features if features is None else list(dict.fromkeys(listed(features)))
        if not names:
            raise InputError("features must name at least one feature.")
        with self._first.working("Differences") as study:
            curves = self._curves([[name] for name in names], where, grid, output)
            grids = [curve.axes for curve in next(iter(curves.values()))]
            weights = supports(study.source, grids, Groups(where))
        lines = []
        for i, (support,) in enumerate(weights):
            gaps = [
                (*_gap(curves[a][i], curves[b][i], support), a, b)
                for a, b in combinations(curves, 2)
            ]
            lines.append(max(gaps, key=lambda gap: gap[0]))
        frame = pd.DataFrame(lines, columns=["difference", "largest_gap", "model_1", "model_2"])
        frame.insert(0, "feature", objects(names))
        frame = frame if len(curves) > 2 else frame.drop(columns=["model_1", "model_2"])
        return frame.sort_values("difference", ascending=False, kind="stable", ignore_index=True)

    def find_patterns(
        self,
        features: Iterable[Any] | None = None,
        *,
        refits: Mapping[Any, Iterable[Any]] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Search every model, and rank all their findings together.

        Parameters
        ----------
        features, **options : as for ``Explorer.find_patterns``
            Each model is searched for those of the features that it has.
        refits : a dict of each model's list of refits, by name

        Returns
        -------
        The DataFrame of ``Explorer.find_patterns``, with a first column ``model``.

        Examples
        --------
        >>> pair.find_patterns(["hours"], by=["town"]).loc[0, ["model", "slice"]].tolist()
        ['old', 'town is Leeds']
        """
        refits = {} if refits is None else _by_model(refits, self._studies, "refits")
        wanted = self.features if features is None else listed(features)
        has = {
            name: [key for key in wanted if _has(study, key)]
            for name, study in self._studies.items()
        }
        for key in wanted:
            if not any(key in keys for keys in has.values()):
                self._first.binding.summary(key)  # raises
        frames = []
        with self._first.working("Patterns"), work.part(1 / len(has)):
            for name, explorer in self._explorers.items():
                if has[name] or not wanted:
                    with _naming(name):
                        found = explorer.find_patterns(
                            has[name], refits=refits.get(name), **options
                        )
                    found.insert(0, "model", objects([name]).repeat(len(found)))
                    frames.append(found)
        ranked: pd.DataFrame = pd.concat(frames)
        return ranked.sort_values("score", ascending=False, kind="stable", ignore_index=True)

    def plot(
        self,
        what: Any = None,
        *,
        top: int | None = None,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        **style: Any,
    ) -> Any:
        """One matplotlib figure: the models' curves of the most changed features, or a table.

        Parameters
        ----------
        what, top, where, grid, output, **style : as for ``Explorer.plot``
            A table can be from ``differences`` or ``find_patterns``.

        Returns
        -------
        The matplotlib Figure.

        Examples
        --------
        >>> figure = pair.plot(top=2)
        >>> figure = pair.plot(pair.differences())
        """
        with self._first.working("Figure"):
            if isinstance(what, pd.DataFrame):
                return plot_table(self._studies, what, top, where, grid, style)
            if what is None:
                ranked = self.differences(where=where, grid=grid, output=output)["feature"].tolist()
            else:
                ranked = listed(what)
            names = ranked[: how_many(top, TOP_CURVES if what is None else len(ranked))]
            curves = self._curves([[name] for name in names], where, grid, output)
        panels = [
            charts.models_chart(dict(zip(curves, each, strict=True)))
            for each in zip(*curves.values(), strict=True)
        ]
        order = "most changed first" if what is None else "as given"
        heading = cut_short(panels[0].heading, len(names), len(ranked), order) if panels else ""
        return draw_grid([replace(p, heading="") for p in panels], **{"title": heading, **style})

    def _curves(
        self, summaries: list[list[Any]], where: Where, grid: GridSpec, output: Output
    ) -> dict[Any, list[Dependence]]:
        studies, curves = list(self._studies.values()), {}
        grids = [shared_grid(studies, names, grid) for names in summaries]
        with work.part(1 / len(studies)):
            for name, study in self._studies.items():
                curves[name] = curves_on(study, grids, where, output)
        return curves


def studies_of(comparison: Comparison) -> dict[Any, Study]:
    """What the dashboard, the report and the commands build on."""
    return comparison._studies


def open_studies(models: Mapping[Any, Any], X: Any, **options: Any) -> dict[Any, Study]:
    """The same from one or more models by name, with the arguments of ``compare``."""
    if len(models) != 1:
        return studies_of(compare(models, X, **options))
    return {name: study_of(Explorer(model, X, **options)) for name, model in models.items()}


def _same_outputs(ours: Study, theirs: Study) -> bool:
    """A Booster does not know its labels, so a single output can go by any name."""
    first, second = ours.evaluator.outputs, theirs.evaluator.outputs
    is_numbered = tuple(range(len(first))) in (first, second)
    return len(first) == len(second) and (len(first) == 1 or first == second or is_numbered)


def _has(study: Study, key: Any) -> bool:
    names = key if isinstance(key, tuple | list) and study.binding.find(key) is None else [key]
    return all(study.binding.find(name) is not None for name in names)


def _gap(first: Dependence, second: Dependence, support: Any) -> tuple[float, float]:
    shares = support / (support.sum() or 1)
    gap = centered(first.values - second.values, shares)
    return np.sqrt((gap**2 * shares).sum()), np.abs(gap[:, support > 0]).max(initial=0)


def _by_model(given: Any, models: Mapping[Any, Any], option: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping) or not set(given) <= set(models):
        raise InputError(f"{option} must be a dict by model name: {', '.join(map(repr, models))}.")
    return given


@contextmanager
def _naming(model: Any) -> Iterator[None]:
    """Says which model an error is about."""
    try:
        yield
    except TreeExploreError as error:
        error.args = (f"Model {model!r}: {error}",)
        raise
