"""``Accumulator``: the paper's incremental shortcircuit tree, for streams."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.adapters import open_model
from treeexplore.adapters.self_check import self_check
from treeexplore.analyses.results import Dependence
from treeexplore.analyses.study import to_dependence
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Request
from treeexplore.compute.grids import GridAxis, GridSpec, check_result_size, choose_axes, n_cells
from treeexplore.compute.moments import Moments
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.compute.sources import make_part
from treeexplore.data.column import Column
from treeexplore.data.groups import Groups
from treeexplore.data.profile import Profile
from treeexplore.engine import Axis, Summary
from treeexplore.errors import EmptySliceError, InputError, InputTypeError, check_choice, suggestion
from treeexplore.model.binding import Binding, bind
from treeexplore.model.forest import Forest, Output, check_output

PICKLE_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Totals:
    """Everything that adds over batches."""

    n_rows: int
    weight: float
    gaps: Array  # (features,) rows with a missing value
    counts: Array  # the weight at each leaf state
    responses: list[Array]  # where a link follows the sum: each summary's sums on every step

    def plus(self, other: "Totals", sign: int) -> "Totals":
        return Totals(
            self.n_rows + sign * other.n_rows,
            self.weight + sign * other.weight,
            self.gaps + sign * other.gaps,
            self.counts + sign * other.counts,
            [a + sign * b for a, b in zip(self.responses, other.responses, strict=True)],
        )


class Accumulator:
    """Keeps what some summaries need of a stream of rows, in memory that does not grow with them.

    ``add``, ``remove`` and ``merge`` work in place, and change nothing if they raise.
    """

    def __init__(
        self,
        model: Any,
        summaries: Iterable[Any] | None = None,
        *,
        output: Output = "response",
        missing: str = "model",
        allow_pickle: bool = False,
    ) -> None:
        check_output(output)
        check_choice("missing", missing, ("model", "weighted"))
        opened = open_model(model, allow_pickle=allow_pickle)
        forest = opened if isinstance(opened, Forest) else opened.forest()
        self._unchecked = None if isinstance(opened, Forest) else opened
        binding = replace(
            Binding.without_table(forest.inputs), divides_missing=missing == "weighted"
        )
        names = binding.names if summaries is None else summaries
        chosen = map(binding.summary, [names] if isinstance(names, str) else names)
        self._summaries = tuple(sorted({tuple(sorted(summary)) for summary in chosen}))
        if not self._summaries:
            raise InputError("An Accumulator needs at least one feature or tuple of features.")
        self.output, self._evaluator = output, Shortcircuit(forest, binding)
        self._totals: Totals | None = None
        if not self._evaluator.is_linear(output):
            size = n_cells(self._summaries, self._every_step.axes) * len(forest.outputs)
            check_result_size(size, 'the summaries, or use output="raw", which needs no grid')

    @property
    def n_rows(self) -> int:
        return self._totals.n_rows if self._totals else 0

    def __repr__(self) -> str:
        return f"Accumulator({len(self._summaries)} summaries, {self.n_rows:,} rows, {self.output})"

    def add(self, rows: Any, sample_weight: Any = None) -> None:
        self._update(*self._measure(rows, sample_weight), 1)

    def remove(self, rows: Any, sample_weight: Any = None) -> None:
        """Take out rows that were added, with the same weights."""
        self._update(*self._measure(rows, sample_weight), -1)

    def merge(self, other: "Accumulator") -> None:
        """Add all the rows of another, which stays as it is."""
        if not isinstance(other, Accumulator):
            raise InputTypeError(f"merge needs another Accumulator, not {type(other).__name__}.")
        if other._fingerprint != self._fingerprint:
            raise InputError("These accumulators were made for different models.")
        settings = [
            (a._summaries, a.output, a._evaluator.binding.divides_missing) for a in (self, other)
        ]
        if settings[0] != settings[1]:
            raise InputError("These accumulators differ in their summaries, output or missing.")
        if other._totals is not None:
            self._update(other._totals, other._evaluator.binding, 1)

    def dependence(self, feature: Any, *, grid: GridSpec = None) -> Dependence:
        """On any grid. With no data at hand, a number of points is spread over the steps."""
        evaluator, totals = self._evaluator, self._totals
        summary = evaluator.binding.summary(feature)
        key = tuple(sorted(summary))
        if key not in self._summaries:
            names = evaluator.binding.names
            kept = [
                names[s[0]] if len(s) == 1 else tuple(names[f] for f in s) for s in self._summaries
            ]
            raise InputError(
                f"This Accumulator does not keep {feature!r}. {suggestion(feature, kept)}"
            )
        if totals is None or totals.weight <= 0:
            raise EmptySliceError("The Accumulator is empty: add rows first.")
        request = self._request([summary], grid, totals.gaps)
        check_result_size(n_cells([summary], request.axes) * len(evaluator.outputs), "the grid")
        weight = np.array([totals.weight])
        if evaluator.is_linear(self.output):
            moments = evaluator.means_from_counts(
                request, self._summaries, totals.counts, totals.weight
            )
        else:
            values = totals.responses[self._summaries.index(key)]
            values = values.transpose(0, *(1 + key.index(f) for f in summary))
            for i, f in enumerate(summary, 1):
                values = values.take(self._steps_of(f, request.axes[f]), axis=i)
            moments = Moments(weight, values[None] / totals.weight)
        return to_dependence(evaluator, request, summary, moments, np.array([self.n_rows]), None)

    def _measure(self, rows: Any, sample_weight: Any) -> tuple[Totals, Binding]:
        evaluator = self._evaluator
        forest, known = evaluator.forest, evaluator.binding
        part = make_part(rows, sample_weight, forest.inputs.absent)
        inputs = known.inputs if self._totals else forest.inputs  # the first batch settles labels
        binding = replace(bind(inputs, part.table), divides_missing=known.divides_missing)
        evaluator.code(part, binding)
        if self._unchecked is not None and part.table.n_rows:
            self_check(self._unchecked, forest, binding, part.table)
            self._unchecked = None
        gaps = np.zeros(len(binding.features), dtype=np.intp)
        for f in {feature for summary in self._summaries for feature in summary}:
            gaps[f] = np.count_nonzero(binding.column(part.table, f).gaps)
        weight = float(part.table.n_rows if part.weights is None else part.weights.sum())
        linear, responses = evaluator.is_linear(self.output), []
        with work.progress_bar("Accumulating"):
            with work.part(1 if linear else 0.1):
                counts = evaluator.state_counts(part, self._summaries)
            if not linear:
                with work.part(0.9):
                    tally = self._stepper.tally(part, Groups(), self._every_step)
                responses = [moments.mean[0] * weight for moments in tally.summaries]
        return Totals(part.table.n_rows, weight, gaps, counts, responses), binding

    def _update(self, change: Totals, binding: Binding, sign: int) -> None:
        if not change.n_rows:
            return
        totals = (self._totals or change.plus(change, -1)).plus(change, sign)
        slack = 1e-11 * (abs(totals.weight) + change.weight)
        if totals.n_rows < 0 or any(c.min() < -slack for c in (totals.gaps, totals.counts)):
            raise InputError("These rows were not all added, so they cannot be removed.")
        if self._totals is None:
            self._evaluator.binding = binding
        self._totals = totals if totals.n_rows else None

    def _request(self, summaries: Iterable[Summary], grid: GridSpec, gaps: Array) -> Request:
        binding = self._evaluator.binding
        profiles = {
            f: Profile(kind, np.zeros(0), np.zeros(0), missing=gaps[f])
            for f, kind in enumerate(binding.types)
        }
        axes = choose_axes(list(summaries), grid, binding, self._evaluator.forest, profiles)
        return Request(tuple(summaries), axes, self.output)

    @cached_property
    def _stepper(self) -> Shortcircuit:
        """Reads grid points as plain numbers and codes, whatever the tables were like."""
        forest, known = self._evaluator.forest, self._evaluator.binding
        binding = Binding.without_table(forest.inputs)
        return Shortcircuit(
            forest, replace(binding, as_codes=True, divides_missing=known.divides_missing)
        )

    @cached_property
    def _every_step(self) -> Request:
        """A link acts on each row's total, so counts cannot give the response. But the model has
        only so many steps, and sums on all of them serve any grid."""
        forest, binding, candidates = self._evaluator.forest, self._stepper.binding, {}
        for f in {feature for summary in self._summaries for feature in summary}:
            feature, cuts = forest.features[f], forest.coder.cuts(f)
            if forest.coder.is_derived(f):  # its cuts are good to the last few bits only
                ends = np.r_[
                    cuts[:1] - 1e-6 * (1 + np.abs(cuts[:1])),
                    cuts,
                    cuts[-1:] + 1e-6 * (1 + np.abs(cuts[-1:])),
                ]
                points = (ends[1:] + ends[:-1]) / 2 if len(cuts) else np.ones(1)
            elif feature.categorical:
                points = np.arange(feature.n_codes + 1.0)
            else:
                points = np.r_[cuts, np.nextafter(cuts, np.inf), 0]
                points = points[np.abs(points) < 3e38] if not feature.accepts_huge else points
            if feature.accepts_missing or binding.divides_missing:
                points = np.append(points, np.nan)
            candidates[f] = Column(binding.types[f], points)
        axes = {}
        for f, axis in forest.coder.axes(binding, candidates).items():
            distinct = candidates[f].take(np.unique(axis.inverse, return_index=True)[1])
            axes[f] = GridAxis("", distinct, is_categorical=False)
        return Request(self._summaries, axes, self.output)

    def _steps_of(self, feature: int, axis: GridAxis) -> Array:
        """(points,) the kept step on which each point lies."""
        coder = self._evaluator.forest.coder
        kept = coder.code_points(
            self._stepper.binding, {feature: self._every_step.axes[feature].column}
        )[feature]
        asked = coder.code_points(self._evaluator.binding, {feature: axis.column})[feature]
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
        forest, digest = self._evaluator.forest, hashlib.sha256()
        for array in (*forest.node_arrays().values(), forest.intercept):
            digest.update(array.tobytes())
        features = [(f.name, f.labels, f.hashes, f.missing_range) for f in forest.features]
        digest.update(repr((features, forest.link, forest.outputs)).encode())
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        totals = None if self._totals is None else vars(self._totals).copy()
        return {
            "format": PICKLE_FORMAT,
            "forest": self._evaluator.forest,
            "binding": self._evaluator.binding,
            "summaries": self._summaries,
            "output": self.output,
            "totals": totals,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise InputError("A newer treeexplore stored this Accumulator. Upgrade to open it.")
        self._evaluator = Shortcircuit(state["forest"], state["binding"])
        self._summaries, self.output = state["summaries"], state["output"]
        self._unchecked = self._totals = None
        if (totals := state["totals"]) is not None:
            self._totals = Totals(**totals)
