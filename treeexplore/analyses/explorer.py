"""``Explorer``: the front of the API. Each method checks its arguments and calls its own module."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from treeexplore import work
from treeexplore.analyses import dependence
from treeexplore.analyses.ale import DEFAULT_EDGES, Ale, ale
from treeexplore.analyses.figures import TOP_CURVES, cut_short, how_many, plot_table
from treeexplore.analyses.ice import ice
from treeexplore.analyses.importance import importance
from treeexplore.analyses.interactions import interactions
from treeexplore.analyses.monotonicity import monotonicity
from treeexplore.analyses.observed import DEFAULT_BANDS, Observed, observed
from treeexplore.analyses.patterns import DEFAULT_POINTS, Score, find_patterns
from treeexplore.analyses.results import Dependence, Dice, Ice
from treeexplore.analyses.shared_grids import shared_order
from treeexplore.analyses.study import Study
from treeexplore.analyses.targets import targets
from treeexplore.charts.results import panel_charts
from treeexplore.compute.grids import GridSpec
from treeexplore.compute.opening import open_source
from treeexplore.data.slices import Where
from treeexplore.errors import InputError
from treeexplore.model.forest import Forest
from treeexplore.model.node_table import Output
from treeexplore.plot.figures import draw_grid


class Explorer:
    """Exact partial dependence, and its relatives, of a model on the rows of a table.

    Parameters
    ----------
    model : a fitted estimator, Booster or Pipeline, the path of a saved model, or a ``Forest``
    X : a pandas, polars, pyarrow, NumPy, SciPy sparse or Dask table, shaped (rows, columns)
        Columns that the model does not use can serve for slices. Do not change it afterwards.
    sample_weight : (rows,), or a column's name
        Integer weights equal repeated rows.
    y : (rows,), or a column's name
        The observed target, on the scale of the predictions; labels for a classifier.
        ``observed`` needs it, and ``importance`` uses it.
    offset : a number, (rows,), or a column's name
        A term on the raw scale. It replaces XGBoost's ``base_score``, as ``base_margin`` does, and
        adds to the score of any other model. So ``offset=0.0`` gives rates per unit of exposure.
    n_jobs : int
        The number of threads, as in scikit-learn. By default, every core that the process may use.
    missing : "model" or "weighted"
        ``"weighted"`` sends a row with a gap down both branches, in proportion to the training
        counts, in place of the model's own routing.
    split : "rows", "summaries" or "trees"
        How the work on a Dask collection is shared out.
    check : bool
        ``False`` skips the comparison with the model's own predict.
    allow_pickle : bool
        Lets ``model`` be the path of a pickle. Loading one runs its code.

    Examples
    --------
    The examples of every method continue from this one. ``X`` has the columns age, hours,
    income, town and noise.

    >>> import treeexplore as te
    >>> ex = te.Explorer(model, X, y=y)
    >>> ex.dependence("age", where={"town": "York"}, grid=20).values.shape
    (1, 20)
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        sample_weight: Any = None,
        *,
        y: Any = None,
        offset: Any = None,
        n_jobs: int | None = None,
        missing: str = "model",
        split: str = "rows",
        check: bool = True,
        allow_pickle: bool = False,
    ) -> None:
        self._open = partial(
            _open_study,
            X=X,
            sample_weight=sample_weight,
            y=y,
            offset=offset,
            n_jobs=n_jobs,
            missing=missing,
            split=split,
            check=check,
            allow_pickle=allow_pickle,
        )
        self._study = self._open(model)

    @property
    def features(self) -> list[Hashable]:
        """The names of the model's features, as X has them, in the model's order."""
        return self._study.binding.names

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The labels of a result's first axis. A binary classifier has one: its positive class."""
        return self._study.evaluator.outputs

    @property
    def method(self) -> str:
        """``"shortcircuit"``, or ``"naive"`` where the model's own predict does the work."""
        return self._study.evaluator.method

    @property
    def reason(self) -> str:
        """Why the method is naive, in a sentence. Empty if it is not."""
        return self._study.evaluator.reason

    @property
    def forest(self) -> Forest | None:
        """The node table, if the model has one."""
        table = self._study.evaluator.forest
        return None if table is None else Forest(table)

    def __repr__(self) -> str:
        why = f": {self.reason}" if self.reason else ""
        return f"Explorer({len(self.features):,} features, {self.method}{why})"

    def dependence(
        self,
        feature: Any,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        spread: bool = False,
        tolerance: float | None = None,
        random_state: Any = 0,
    ) -> Dependence:
        """The mean prediction over the slice's rows, as a feature is set to each point of a grid.

        Parameters
        ----------
        feature : a name, or a tuple of names for a joint dependence
        where : a boolean mask shaped (rows,), or a dict of conditions that must all hold
            ``(low, high)`` is a closed interval, with None for an open end. A list or a scalar
            names values, and ``[None]`` names the gaps. By default, all rows.
        grid : None, "steps", a number of points, a list of values, or a dict of lists by feature
            By default, every category, or a point on every step of the curve, thinned where there
            are more than about 256. ``"steps"`` never thins them.
        output : "response" or "raw"
            What ``predict`` or ``predict_proba`` gives, or the additive score before any link.
        spread : bool
            Adds ``std``, the standard deviation over the slice's rows.
        tolerance : float
            Sample rows until a 95% band around the whole curve is no wider than ± this, and give
            its half-width as ``error``. By default every row is used, and the curve is exact.
        random_state : an int, a NumPy Generator, or None for a fresh seed
            The seed of that sample.

        Returns
        -------
        Dependence, whose ``values`` are (outputs, points), with one more axis for each further
        feature.

        Examples
        --------
        >>> curve = ex.dependence("hours", where={"age": (30, 50), "town": ["York", "Hull"]})
        >>> ex.dependence(("age", "town"), grid={"age": [20, 40, 60]}).values.shape
        (1, 3, 4)
        """
        with self._study.working("Dependence") as study:
            request = study.request([study.binding.summary(feature)], grid, output, spread=spread)
            return dependence.dependences(study, request, where, tolerance, random_state)[0]

    def dependences(
        self,
        features: Iterable[Any] | None = None,
        *,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        spread: bool = False,
        tolerance: float | None = None,
        random_state: Any = 0,
    ) -> dict[Any, Dependence]:
        """Many dependences from one pass over the rows.

        Parameters
        ----------
        features : a list of names and tuples of names
            By default, every feature on its own.
        where, grid, output, spread, tolerance, random_state : as for ``dependence``

        Returns
        -------
        A dict of ``Dependence``, keyed as ``features`` was given.

        Examples
        --------
        >>> list(ex.dependences(["age", ("hours", "town")]))
        ['age', ('hours', 'town')]
        """
        keys = [tuple(key) if isinstance(key, list) else key for key in self._study.named(features)]
        summaries = list(map(self._study.binding.summary, keys))
        if not summaries:
            return {}
        with self._study.working("Dependence") as study:
            request = study.request(summaries, grid, output, spread=spread)
            found = dependence.dependences(study, request, where, tolerance, random_state)
        return dict(zip(keys, found, strict=True))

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
        tolerance: float | None = None,
        random_state: Any = 0,
    ) -> Dice:
        """The dependence within each group of one column, or of several columns crossed.

        Parameters
        ----------
        feature : a name, or a tuple of names
        by : a column's name, or a list of them
        bins : a number of quantile bands, a list of edges, or a dict of either by column
            Bands are ``[low, high)``, and the last is closed. A column of labels has a group for
            each label, or for those that ``bins`` lists. Gaps are a group of their own.
        where, grid, output, spread, tolerance, random_state : as for ``dependence``

        Returns
        -------
        Dice, a mapping of each group's description to its ``Dependence``.

        Examples
        --------
        >>> list(ex.dice("hours", by="age", bins=[18, 50, 80]))
        ['18 ≤ age ≤ 49', '50 ≤ age ≤ 80']
        """
        with self._study.working("Dice") as study:
            request = study.request([study.binding.summary(feature)], grid, output, spread=spread)
            return dependence.dice(study, request, where, by, bins, tolerance, random_state)

    def ice(
        self,
        feature: Any,
        *,
        rows: Any = None,
        where: Where = None,
        grid: GridSpec = None,
        output: Output = "response",
        centered: bool = False,
    ) -> Ice:
        """Each row's own curve: what the model would predict for it, were one feature different.

        Parameters
        ----------
        feature : a name
        rows : a list of positions in X
            Only these rows, in this order, each with its own value and prediction, which
            ``plot`` marks. By default, every row of the slice.
        where, grid, output : as for ``dependence``
        centered : bool
            Makes each curve start from zero.

        Returns
        -------
        Ice, whose ``values`` are (outputs, rows, points).

        Examples
        --------
        >>> ex.ice("age", rows=[17, 3], grid=10).values.shape
        (1, 2, 10)
        """
        with self._study.working("ICE") as study:
            request = study.request([(study.binding.feature(feature),)], grid, output)
            return ice(study, request, where, rows, centered)

    def ale(
        self,
        feature: Any,
        *,
        where: Where = None,
        grid: GridSpec = DEFAULT_EDGES,
        output: Output = "response",
    ) -> Ale:
        """Accumulated local effects: a curve that, unlike a dependence, stays close to the data.

        Each row moves only across the interval that it lies in. The mean changes are added up,
        and the curve is centred on the rows. Use it where features are correlated.

        Parameters
        ----------
        feature : the name of a feature that holds numbers or dates
        grid : a number of quantiles, "steps", a list of edges, or a dict of lists by feature
            Intervals are ``(low, high]``, and the first is closed. Rows beyond the edges, or with
            a gap, are left out.
        where, output : as for ``dependence``

        Returns
        -------
        Ale, whose ``values`` are (outputs, edges).

        Examples
        --------
        >>> ex.ale("hours", grid=11).values.shape
        (1, 11)
        """
        with self._study.working("ALE") as study:
            return ale(study, study.binding.feature(feature), where, grid, output)

    def observed(self, feature: Any, *, bins: Any = DEFAULT_BANDS, where: Where = None) -> Observed:
        """The mean of ``y`` against the mean prediction, in each band or category of a feature.

        Parameters
        ----------
        feature : a name
        bins : as for ``dice``
        where : as for ``dependence``

        Returns
        -------
        Observed, whose ``observed``, ``predicted`` and ``dependence`` are (outputs, bands).

        Examples
        --------
        >>> ex.observed("age", bins=5).to_frame()[["rows", "observed", "predicted"]].shape
        (5, 3)
        """
        with self._study.working("Observed") as study:
            return observed(study, study.binding.feature(feature), where, bins)

    def importance(
        self,
        features: Iterable[Any] | None = None,
        *,
        where: Where = None,
        output: Output = "response",
        loss: str | Callable[[Any, Any], Any] | None = None,
    ) -> pd.DataFrame:
        """What matters: one row a feature, largest effect first.

        Parameters
        ----------
        features : a list of names; by default, all
        where : as for ``dependence``
        output : "response" or "raw"
            The scale of ``effect``.
        loss : "squared_error", "absolute_error", "log_loss", "poisson", or a function
            By default, squared error for a regressor and log loss for a classifier. A function
            takes observed and predicted values, shaped (n,) or (n, outputs), and returns (n,).

        Returns
        -------
        A DataFrame with these columns. Several outputs are pooled.

        effect
            The standard deviation, over the slice's rows, of the feature's dependence at each
            row's own value.
        interaction
            Friedman's overall H²: the share of the raw score's variance that comes from this
            feature's interactions with all the others.
        loss_increase
            Only with ``y``. Permutation importance without the noise of shuffling: the mean loss
            when each row gets each row's value of the feature, less the plain loss.
        effect_se, interaction_se, loss_increase_se
            Only if some feature has too many steps, and was measured on samples of the rows: the
            standard errors, which are 0 for an exact number.

        Examples
        --------
        >>> list(ex.importance())
        ['feature', 'effect', 'interaction', 'loss_increase']
        """
        with self._study.working("Importance") as study:
            return importance(study, self._some(features), where=where, output=output, loss=loss)

    def monotonicity(
        self,
        features: Iterable[Any] | None = None,
        *,
        where: Where = None,
        grid: GridSpec = "steps",
        output: Output = "response",
    ) -> pd.DataFrame:
        """The share of rows whose own curve steps up anywhere, and the share that step down.

        Parameters
        ----------
        features : a list of names; by default, all
        where, grid, output : as for ``dependence``
            By default every step is looked at. Where the steps are unknown, every value of X is.

        Returns
        -------
        A DataFrame with the columns ``feature``, ``rises`` and ``falls``. A model that never falls
        with a feature has ``falls`` of 0. Categories get NaN unless their dtype is ordered.
        With several outputs there is a row for each, and a column ``output``.

        Examples
        --------
        >>> ex.monotonicity(["age", "hours"]).shape
        (2, 3)
        """
        with self._study.working("Monotonicity") as study:
            return monotonicity(study, self._some(features), where, grid, output)

    def interactions(
        self, features: Iterable[Any] | None = None, *, where: Where = None
    ) -> pd.DataFrame:
        """Friedman's H for every pair of features, on the raw scale, strongest first.

        Parameters
        ----------
        features : a list of names; by default, all
        where : as for ``dependence``

        Returns
        -------
        A DataFrame with the columns ``feature_1``, ``feature_2`` and these two. Several outputs
        are pooled.

        h_unnormalized
            The standard deviation of the pair's dependence less the two features' own.
        h_normalized
            That, divided by the standard deviation of the pair's dependence.

        Examples
        --------
        >>> ex.interactions().iloc[0, :2].tolist()
        ['hours', 'town']
        """
        with self._study.working("Interactions") as study:
            return interactions(study, study.features(features), where)

    def find_patterns(
        self,
        features: Iterable[Any] | None = None,
        *,
        by: Any = None,
        bins: Any = 4,
        slices: Sequence[Where] | None = None,
        where: Where = None,
        score: Score = "departure",
        like: Sequence[float] | None = None,
        min_rows: int = 100,
        grid: GridSpec = DEFAULT_POINTS,
        output: Output | None = None,
        fold: bool = True,
        refits: Iterable[Any] | None = None,
    ) -> pd.DataFrame:
        """Search each feature's curve on each slice, and rank the most striking first.

        Parameters
        ----------
        features : a list of names and pairs of names; by default, every feature on its own
        by : a list of columns to slice by; by default, all but y
            A tuple in the list crosses its columns, as in ``[("latitude", "longitude")]``.
        bins : as for ``dice``
        slices : a list of your own ``where`` values, in place of those from ``by``
        where : as for ``dependence``
            Search only these rows, and compare each slice with them in place of all rows.
        score : "departure", "reversal", "effect", or a function
            How far the slice's curve strays from that of all rows; how strongly it goes against
            it; or its range. Each looks only where the slice has rows. A function takes the
            slice's ``Dependence`` and that of all rows, and returns a number.
        like : a list of numbers
            Rank by likeness to this shape, stretched over each feature's range, and by the size
            of the effect. ``[0, 1, 0]`` is a peak in the middle.
        min_rows : int
            Smaller slices are left out.
        grid : as for ``dependence``
        output : "response" or "raw"
            By default raw, on which a model without interactions has no departures; but the
            response for ``score="effect"`` or a function, and for a model with no raw score.
        fold : bool
            Fold near-duplicate findings into the highest of them.
        refits : a list of fitted models, such as ``bootstrap`` gives
            Adds ``stability``: the share of them in which the pattern recurs.

        Returns
        -------
        A DataFrame, one row a finding: ``feature``, ``slice`` (in words), ``score``, ``effect``,
        ``departure``, ``n_rows``, ``output`` (the one that scored highest), ``similar`` (the
        slices folded into this one), ``scale``, and ``where``, which selects the slice.

        Examples
        --------
        >>> found = ex.find_patterns()
        >>> found["feature"][0], found["slice"][0]
        ('hours', 'town is Leeds')
        >>> curve = ex.dependence(found["feature"][0], where=found["where"][0])
        """
        models = [] if refits is None else _models(refits)
        with self._study.working("Patterns") as study:
            return find_patterns(
                study,
                features,
                by=by,
                bins=bins,
                slices=slices,
                where=where,
                score=score,
                like=like,
                min_rows=min_rows,
                grid=grid,
                output=output,
                fold=fold,
                refits=[partial(self._open, model) for model in models],
            )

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
        """One matplotlib figure: the leading curves, or a table that another method returned.

        Parameters
        ----------
        what : a list of features, or a table
            By default, the features in the order of ``importance``. The findings of
            ``find_patterns`` are drawn as curves, each with a sentence. A table from
            ``importance``, ``monotonicity`` or ``interactions`` is drawn as bars.
        top : int
            How many to draw. By default 9 curves, 6 findings or 20 rows of a table.
        where, grid, output : as for ``dependence``
            For findings, pass the ``where`` that the search had. They keep their own scale.
        **style
            ``sharey``, ``columns``, ``figsize``, ``title``, and any keyword of a matplotlib line.

        Returns
        -------
        The matplotlib Figure.

        Examples
        --------
        >>> figure = ex.plot(top=4)
        >>> figure = ex.plot(ex.importance())
        >>> figure = ex.plot(ex.find_patterns(), top=2)
        """
        with self._study.working("Figure") as study:
            if isinstance(what, pd.DataFrame):
                return plot_table({None: study}, what, top, where, grid, style)
            ranked = shared_order([study]) if what is None else study.named(what)
            names = ranked[: how_many(top, TOP_CURVES if what is None else len(ranked))]
            curves = self.dependences(names, where=where, grid=grid, output=output)
        panels, heading = panel_charts(list(curves.values()))
        order = "largest effect first" if what is None else "as given"
        heading = cut_short(heading, len(names), len(ranked), order)
        return draw_grid(panels, **{"title": heading, **style})

    def _some(self, features: Any) -> list[int]:
        chosen = self._study.features(features)
        if not chosen:
            raise InputError("features must name at least one feature.")
        return chosen


def study_of(explorer: Explorer) -> Study:
    """What the dashboard, the report and the commands build on."""
    return explorer._study


def _open_study(model: Any, X: Any, *, y: Any, n_jobs: int | None, **options: Any) -> Study:
    with work.limited_to(n_jobs):
        source = open_source(model, X, y=y, **options)
    targets(source.evaluator, source.head)  # raises now if y does not suit the model
    return Study(source, y=y, n_jobs=n_jobs)


def _models(refits: Any) -> list[Any]:
    is_several = isinstance(refits, Iterable) and not hasattr(refits, "predict")
    models = list(refits.values() if isinstance(refits, Mapping) else refits) if is_several else []
    if not models or isinstance(refits, str):
        raise InputError("refits must be a list of fitted models, such as te.bootstrap() gives.")
    return models
