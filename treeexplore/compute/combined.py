"""Models that are a function, row by row, of several tree models: calibration, a transformed
target, voting, stacking. Each member has its own evaluator, and so its own codes."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.adapters.base import Combination, NoRawScoreError
from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Part, Request, RowScorer, TreeEvaluator
from treeexplore.compute.layered import runs_within
from treeexplore.compute.moments import Moments
from treeexplore.data.column import Column
from treeexplore.engine import Summary
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.node_table import Output

Combine = Callable[[Sequence[Array]], Array]
PIECE_VALUES = 1 << 16  # combined at a time, so that the temporaries stay in cache


class Combined(TreeEvaluator):
    """The members all read the same columns of the table."""

    def __init__(
        self,
        evaluators: Sequence[TreeEvaluator],
        combination: Combination,
        outputs: tuple[Hashable, ...],
        *,
        is_classifier: bool,
        has_raw: bool,
    ) -> None:
        self._evaluators, self._scales = evaluators, [m.output for m in combination.members]
        self._combination = replace(combination, members=())  # the user's models stay with them
        self.outputs, self.is_classifier, self.has_raw = outputs, is_classifier, has_raw
        first, views = (
            evaluators[0].binding,
            zip(*(e.binding.features for e in evaluators), strict=True),
        )
        features = tuple(
            next((f for f in own if f.categorical or f.labels), own[0]) for own in views
        )
        self.binding = replace(first, inputs=replace(first.inputs, features=features))

    def check(self, part: Part) -> None:
        if part.offset is not None and not self._combination.shares_offset:
            raise InputError(f"This {self.model_name} has no single score to add an offset to.")
        for evaluator in self._evaluators:
            evaluator.check(part)

    def is_linear(self, output: Output) -> bool:
        _, scales, is_linear = self._on(output if self.has_raw else "response")
        return is_linear and all(map(lambda e, s: e.is_linear(s), self._evaluators, scales))

    def is_slow_to_plan(self) -> bool:
        return any(evaluator.is_slow_to_plan() for evaluator in self._evaluators)

    def members(self) -> dict[Hashable, Any]:
        found = [(e.model_name, one) for e in self._evaluators for one in e.members().values()]
        return {f"{name} {i}": member for i, (name, member) in enumerate(found, 1)}

    def plain_sum(self) -> tuple[Any, frozenset[int]]:
        is_single = self.has_raw and len(self._evaluators) == 1
        return self._evaluators[0].plain_sum() if is_single else super().plain_sum()

    @property
    def steps(self) -> "Combined":
        return self

    def step_cuts(self, binding: Binding, feature: int) -> Array | None:
        cuts = [
            e.steps.step_cuts(e.binding, feature) if e.steps else None for e in self._evaluators
        ]
        known = [own for own in cuts if own is not None]
        return np.unique(np.concatenate(known)) if len(known) == len(cuts) else None

    def listed_codes(self, feature: int, n_codes: int) -> Array:
        listed = [
            evaluator.steps.listed_codes(feature, own.n_codes)
            for evaluator in self._evaluators
            if evaluator.steps and (own := evaluator.binding.features[feature]).categorical
        ]
        return np.unique(np.concatenate(listed))

    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        combine, scales, _ = self._on(output)
        if not len(rows):
            return np.zeros((len(self.outputs), 0))
        pairs = zip(self._evaluators, scales, strict=True)
        return combine(
            [evaluator.score_at(part, values, rows, scale) for evaluator, scale in pairs]
        )

    def scorer(self, part: Part, request: Request, summary: Summary, rows: Array) -> RowScorer:
        combine, scales, _ = self._on(request.output)
        scorers = [
            evaluator.scorer(part, replace(request, output=scale), summary, rows)
            for evaluator, scale in zip(self._evaluators, scales, strict=True)
        ]
        n_values = math.prod(request.shape(summary)) * sum(len(e.outputs) for e in self._evaluators)
        runs = runs_within(len(rows), n_values, [scorer.runs for scorer in scorers])
        return RowScorer(
            lambda some: self._combined(combine, [scorer(some) for scorer in scorers]),
            runs,
            any(scorer.is_worth_threads for scorer in scorers),
        )

    def _moments(
        self, part: Part, member_of: Array, n_rows: Array, request: Request
    ) -> list[Moments]:
        combine, scales, is_linear = self._on(request.output)
        if request.spread or not is_linear:
            return super()._moments(part, member_of, n_rows, request)
        with work.part(1 / len(scales)):
            found = [
                evaluator._moments(part, member_of, n_rows, replace(request, output=scale))
                for evaluator, scale in zip(self._evaluators, scales, strict=True)
            ]
        return [
            Moments(own[0].weight, combine([m.mean.swapaxes(0, 1) for m in own]).swapaxes(0, 1))
            for own in zip(*found, strict=True)
        ]

    def _on(self, output: Output) -> tuple[Combine, list[Output], bool]:
        """The function, the members' scales that it takes, and whether it is linear."""
        if output == "raw" and not self.has_raw:
            raise NoRawScoreError(self.model_name)
        if output == "raw" and self._combination.raw == "members":
            return np.concatenate, ["raw"] * len(self._scales), True
        return self._combination.combine, self._scales, self._combination.is_linear

    def _combined(self, combine: Combine, members: list[Array]) -> Array:
        """From each member's (outputs, points..., rows)."""
        shape, n_rows = members[0].shape[1:], members[0].shape[-1]
        members = [values.reshape(len(values), -1, n_rows) for values in members]
        result = np.empty((len(self.outputs), *members[0].shape[1:]))
        for run in blocks(result.shape[1], max(1, PIECE_VALUES // n_rows)):
            piece = [values[:, run].reshape(len(values), -1) for values in members]
            result[:, run] = combine(piece).reshape(len(result), -1, n_rows)
        return result.reshape(-1, *shape)
