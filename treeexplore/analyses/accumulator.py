"""``Accumulator``: the paper's incremental shortcircuit tree, for streams."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.adapters import open_model
from treeexplore.adapters.base import Adapter
from treeexplore.adapters.self_check import self_check
from treeexplore.analyses.descriptions import to_dependence
from treeexplore.analyses.results import Dependence
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Request
from treeexplore.compute.grids import GridAxis, GridSpec, check_result_size, choose_axes, n_cells
from treeexplore.compute.moments import Moments
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import make_part
from treeexplore.data.column import is_number
from treeexplore.data.groups import Groups
from treeexplore.data.profile import Profile
from treeexplore.engine import Axis
from treeexplore.errors import (
    EmptySliceError,
    InputError,
    InputTypeError,
    NotAdditiveError,
    check_choice,
    suggestion,
)
from treeexplore.model.binding import Binding, bind
from treeexplore.model.node_table import NodeTable, Output, check_output
from treeexplore.stored import format_1, format_2
from treeexplore.stored.contents import Contents, Totals, code_binding, every_step, step_column

MAX_SEEN_LABELS = 4096  # of a feature, beyond those that the model knows
LEAST_WEIGHT = 1e-10  # of the most that was held: below it, what is left is rounding error


class Accumulator:
    """Keeps what some summaries need of a stream of rows, in memory that does not grow with them.

    It pickles. ``add``, ``remove`` and ``merge`` work in place, and change nothing if they raise.

    Parameters
    ----------
    model
        As for ``Explorer``. It must be one sum of constant leaves, each split on one feature.
    summaries : list, optional
        The features, or tuples of features, to keep. By default every feature on its own.
    output : "response" or "raw"
        The scale. Where a link follows the sum, the response is slower and larger to keep.
    offset : number or column name, optional
        A term on the raw scale, for each batch that does not bring its own.
    missing : "model" or "weighted"
        As for ``Explorer``.
    allow_pickle : bool
        Lets ``model`` be the path of a pickle. Loading one runs its code.

    Examples
    --------
    >>> acc = te.Accumulator(model, ["age", ("age", "hours")])
    >>> acc.add(X[:500])
    >>> curve = acc.dependence("age")
    """

    _unchecked: Adapter | None  # until the first batch

    def __init__(
        self,
        model: Any,
        summaries: Iterable[Any] | None = None,
        *,
        output: Output = "response",
        offset: float | str | None = None,
        missing: str = "model",
        allow_pickle: bool = False,
    ) -> None:
        check_output(output)
        check_choice("missing", missing, ("model", "weighted"))
        if not (offset is None or isinstance(offset, str) or is_number(offset)):
            raise InputError("offset must be a number or a column's name. Pass an array to add().")
        opened = open_model(model, allow_pickle=allow_pickle)
        forest = opened if isinstance(opened, NodeTable) else opened.forest()
        if forest.slopes or forest.mixed or (forest.derived and forest.derived.guessed):
            raise NotAdditiveError(
                "An Accumulator keeps only counts, which cannot give the curves of a model with "
                "linear leaves or with splits on several columns. Use an Explorer on Dask."
            )
        binding = replace(
            Binding.without_table(forest.inputs), divides_missing=missing == "weighted"
        )
        names = binding.names if summaries is None else summaries
        chosen = map(binding.summary, [names] if isinstance(names, str) else names)
        kept = tuple(sorted({tuple(sorted(summary)) for summary in chosen}))
        if not kept:
            raise InputError("An Accumulator needs at least one feature or tuple of features.")
        steps = {}
        if output == "response" and not forest.link.is_identity:
            steps = every_step(forest, binding, {f for summary in kept for f in summary})
            size = sum(math.prod(len(steps[f]) for f in summary) for summary in kept)
            advice = 'the summaries, or use output="raw", which needs no grid'
            check_result_size(size * len(forest.outputs), advice)
        self._open(Contents(forest, binding, kept, output, offset, steps, {}, None))
        self._unchecked = None if isinstance(opened, NodeTable) else opened.frozen()

    @property
    def output(self) -> Output:
        """The scale of the results: ``"response"`` or ``"raw"``."""
        return self._held.output

    @property
    def n_rows(self) -> int:
        """The rows added, less those removed."""
        return self._held.totals.n_rows if self._held.totals else 0

    def __repr__(self) -> str:
        n_summaries = len(self._held.summaries)
        return f"Accumulator({n_summaries} summaries, {self.n_rows:,} rows, {self.output})"

    def add(self, rows: Any, sample_weight: Any = None, *, offset: Any = None) -> None:
        """Take in a batch.

        Parameters
        ----------
        rows : table
            In memory, with the model's columns.
        sample_weight, offset : (rows,) or column name, optional
            As for ``Explorer``.

        Examples
        --------
        >>> te.Accumulator(model).add(X, sample_weight="age")
        """
        self._update(self._measure(rows, sample_weight, offset), 1)

    def remove(self, rows: Any, sample_weight: Any = None, *, offset: Any = None) -> None:
        """Take out rows that were added. It raises where a count would turn negative.

        Parameters
        ----------
        rows, sample_weight, offset
            As they were given to ``add``.

        Examples
        --------
        >>> acc = te.Accumulator(model)
        >>> acc.add(X)
        >>> acc.remove(X[:100])
        """
        self._update(self._measure(rows, sample_weight, offset), -1)

    def merge(self, other: "Accumulator") -> None:
        """Add all the rows of another.

        Parameters
        ----------
        other : Accumulator
            Of the same model, summaries and options. It stays as it is.

        Examples
        --------
        >>> first, second = te.Accumulator(model), te.Accumulator(model)
        >>> second.add(X)
        >>> first.merge(second)
        """
        if not isinstance(other, Accumulator):
            raise InputTypeError(f"merge needs another Accumulator, not {type(other).__name__}.")
        if other._fingerprint != self._fingerprint:
            raise InputError("These accumulators were made for different models.")
        ours, theirs = (
            (held.summaries, held.output, held.binding.divides_missing)
            for held in (self._held, other._held)
        )
        if ours != theirs:
            raise InputError("These accumulators differ in their summaries, output or missing.")
        self._update(other._held, 1)

    def dependence(self, feature: Any, *, grid: GridSpec = None) -> Dependence:
        """The dependence over the rows held, with ``values`` shaped (outputs, points...).

        Parameters
        ----------
        feature : name or tuple of names
            One of the summaries that are kept.
        grid : optional
            As for ``Explorer``. With no rows at hand, a number of points is spread over the steps.

        Examples
        --------
        >>> acc = te.Accumulator(model)
        >>> acc.add(X)
        >>> curve = acc.dependence("age", grid={"age": [30, 50]})
        """
        held, evaluator, totals = self._held, self._evaluator, self._held.totals
        summary = held.binding.summary(feature)
        key = tuple(sorted(summary))
        if key not in held.summaries:
            names = held.binding.names
            kept = [
                names[s[0]] if len(s) == 1 else tuple(names[f] for f in s) for s in held.summaries
            ]
            raise InputError(
                f"This Accumulator does not keep {feature!r}. {suggestion(feature, kept)}"
            )
        if totals is None:
            raise EmptySliceError("The Accumulator is empty: add rows first.")
        if totals.weight <= LEAST_WEIGHT * totals.peak_weight:
            raise EmptySliceError("The rows that are left in the Accumulator have no weight.")
        profiles = {f: self._profile(f, totals) for f in summary}
        axes = choose_axes([summary], grid, held.binding, held.forest, profiles)
        request = Request((summary,), axes, held.output)
        check_result_size(n_cells([summary], axes) * len(evaluator.outputs), "the grid")
        if held.steps:
            values = totals.responses[held.summaries.index(key)]
            values = values.transpose(0, *(1 + key.index(f) for f in summary))
            for i, f in enumerate(summary, 1):
                values = values.take(self._steps_of(f, axes[f]), axis=i)
            moments = Moments(np.array([totals.weight]), values[None] / totals.weight)
        else:
            moments = evaluator.means_from_counts(
                request, held.summaries, totals.counts, totals.weight
            )
            moments.mean += (totals.offsets / totals.weight).reshape(-1, *[1] * len(summary))
        return to_dependence(evaluator, request, summary, moments, np.array([self.n_rows]), None)

    def _open(self, contents: Contents) -> None:
        self._held, self._evaluator = contents, Shortcircuit(contents.forest, contents.binding)
        self._unchecked = None
        # It scores the batches on the steps, which are numbers and codes.
        self._stepper = Shortcircuit(
            contents.forest, code_binding(contents.forest, contents.binding)
        )
        axes = {
            f: GridAxis("", step_column(contents.forest, f, points), is_categorical=False)
            for f, points in contents.steps.items()
        }
        self._on_steps = Request(contents.summaries, axes, contents.output)

    def _measure(self, rows: Any, sample_weight: Any, offset: Any) -> Contents:
        """What an Accumulator of this batch alone would hold."""
        held, evaluator, forest = self._held, self._evaluator, self._held.forest
        offset = held.offset if offset is None else offset
        part = make_part(rows, sample_weight, forest.inputs.absent, offset=offset)
        table = part.table
        inputs = held.binding.inputs if held.totals else forest.inputs  # the first settles labels
        binding = replace(bind(inputs, table), divides_missing=held.binding.divides_missing)
        if not table.n_rows:
            return replace(held, totals=None)
        if self._unchecked is not None and forest.derived is not None:
            binding = self._unchecked.vetted(binding, table)
        evaluator.code(part, binding)
        if self._unchecked is not None:
            binding, self._unchecked = self_check(self._unchecked, forest, binding, table), None
        gaps, labels = np.zeros(len(binding.features), dtype=np.intp), {}
        for f in {feature for summary in held.summaries for feature in summary}:
            column = binding.column(table, f)
            gaps[f] = np.count_nonzero(column.gaps)
            if binding.features[f].hashes is not None:
                column = column.as_labels()
                labels[f] = tuple(column.labels[code] for code in np.unique(column.values))
        weight = float(table.n_rows if part.weights is None else part.weights.sum())
        start = forest.base_score(evaluator.mean_offset(part, [np.arange(table.n_rows)]))
        offsets, responses = (start[:, 0] - forest.intercept) * weight, []
        with work.progress_bar("Accumulating"):
            with work.part(0.1 if held.steps else 1):
                counts = evaluator.state_counts(part, held.summaries)
            if held.steps:
                with work.part(0.9):
                    tally = self._stepper.tally(part, Groups(), self._on_steps)
                responses = [moments.mean[0] * weight for moments in tally.summaries]
        totals = Totals(table.n_rows, weight, weight, gaps, counts, offsets, responses)
        return replace(held, binding=binding, labels=labels, totals=totals)

    def _update(self, batch: Contents, sign: int) -> None:
        held, change = self._held, batch.totals
        if change is None:
            return
        totals = (held.totals or change.plus(change, -1)).plus(change, sign)
        slack = LEAST_WEIGHT / 10 * totals.peak_weight
        if totals.n_rows < 0 or totals.gaps.min() < 0 or totals.counts.min() < -slack:
            raise InputError("These rows were not all added, so they cannot be removed.")
        labels = dict(held.labels)
        for f, new in batch.labels.items():
            most = MAX_SEEN_LABELS + held.forest.features[f].n_codes
            labels[f] = tuple(dict.fromkeys([*labels.get(f, ()), *new]))[:most]
        binding = self._evaluator.binding = batch.binding if held.totals is None else held.binding
        totals_left = totals if totals.n_rows else None
        self._held = replace(held, binding=binding, labels=labels, totals=totals_left)

    def _profile(self, feature: int, totals: Totals) -> Profile:
        kind, labels = self._held.binding.types[feature], self._held.labels.get(feature, ())
        weights, missing = np.ones(len(labels)), totals.gaps[feature]
        if kind.kind == "label":
            return Profile(kind, np.zeros(0), weights, labels, missing=missing)
        return Profile(kind, np.sort(np.array(labels, dtype=float)), weights, missing=missing)

    def _steps_of(self, feature: int, axis: GridAxis) -> Array:
        """(points,) the kept step on which each point lies."""
        coder, steps = self._held.forest.coder, {feature: self._on_steps.axes[feature].column}
        kept = coder.code_points(self._stepper.binding, steps)[feature]
        asked = coder.code_points(self._held.binding, {feature: axis.column})[feature]
        place = Axis.of(coder.channels(feature), np.hstack([kept, asked])).inverse
        step = np.full(len(place), -1)
        step[place[: kept.shape[1]]] = np.arange(kept.shape[1])
        if (found := step[place[kept.shape[1] :]]).min() < 0:
            raise InputError(
                f"The pipeline's steps are too irregular in {axis.title!r} for this grid. "
                'Use output="raw", or an Explorer.'
            )
        return found

    @cached_property
    def _fingerprint(self) -> str:
        """Of what the model does, and not of how its category sets happen to be numbered."""
        forest, digest = self._held.forest, hashlib.sha256()
        for name, array in {**forest.node_arrays(), "intercept": forest.intercept}.items():
            if name not in ("sets", "category_set"):
                digest.update(array.tobytes())
        for f, feature in enumerate(forest.features):
            nodes = np.flatnonzero((forest.feature == f) & (forest.category_set >= 0))
            for node in nodes if feature.categorical else ():
                digest.update(forest.left_codes(node, feature.n_codes).tobytes())
        features = [
            (str(f.name), [*map(str, f.labels or ())], f.hashes, f.missing_range)
            for f in forest.features
        ]
        digest.update(repr((features, forest.link, [*map(str, forest.outputs)])).encode())
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return format_2.write(self._held)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > format_2.FORMAT:
            raise InputError("A newer treeexplore stored this Accumulator. Upgrade to open it.")
        self._open((format_1 if state["format"] == 1 else format_2).read(state))


Accumulator.__module__ = "treeexplore"  # the one name that a pickle holds
