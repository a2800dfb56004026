"""Forests with linear leaves.

A leaf's constant and its slopes are the values of one wider constant leaf. The engine sums those,
and each row's score is their product with 1 and the row's own numbers. For means, that product is
a count in which each row weighs as much as its number.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Part, Request, RowScorer, TreeEvaluator, group_rows
from treeexplore.compute.layered import crossed_points
from treeexplore.compute.moments import Moments
from treeexplore.compute.shortcircuit import Shortcircuit
from treeexplore.data.column import Column
from treeexplore.data.table import Table
from treeexplore.engine import CodedRows, Summary
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.node_table import NodeTable, Output
from treeexplore.model.widening import widened


class Sloped(TreeEvaluator):
    forest: NodeTable

    def __init__(self, forest: NodeTable, binding: Binding) -> None:
        if binding.divides_missing:
            raise InputError('missing="weighted" cannot give a linear leaf the number it lacks.')
        assert forest.slopes is not None
        self.forest, self.binding, self._plain = forest, binding, Shortcircuit(forest, binding)
        self.outputs, self.is_classifier = forest.outputs, forest.is_classifier
        self._columns: list[int] = forest.slopes.columns.tolist()
        self._numbers = WeakKeyDictionary[Table, Array]()
        self._wide: dict[bytes, Shortcircuit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Sloped, (self.forest, self.binding), {"model_name": self.model_name}

    def check(self, part: Part) -> None:
        self._plain.check(part)
        self._row_numbers(part)

    def is_linear(self, output: Output) -> bool:
        return self._plain.is_linear(output)

    def members(self) -> dict[Hashable, Any]:
        return self._plain.members()

    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        forest, binding, table = self.forest, self.binding, part.table
        codes = forest.coder.recode(self._plain.coded(part).codes, binding, table, rows, values)
        sums = forest.sums_and_sizes(codes, forest.sloped_numbers(binding, table, rows, values))[0]
        return forest.finish(sums, output, self._plain.offset(part, rows))

    def scorer(self, part: Part, request: Request, summary: Summary, rows: Array) -> RowScorer:
        at_points, own = self._point_numbers(request, summary), self._row_numbers(part)
        wide = self._widened(own, [at_points])
        scorer = wide.scorer(
            replace(part, offset=None), replace(request, output="raw"), summary, rows
        )

        def score(some: Array) -> Array:
            terms = scorer(some)
            terms = terms.reshape(len(self.outputs), -1, *terms.shape[1:])
            sums = terms[:, 0].copy()
            for j, numbers in enumerate(np.nan_to_num(own[:, some])):
                factor = np.nan_to_num(at_points[j])[..., None] if j in at_points else numbers
                sums += terms[:, 1 + j] * factor
            return self.forest.finish(sums, request.output, self._plain.offset(part, some))

        return replace(scorer, score=score)

    def _moments(
        self, part: Part, member_of: Array, n_rows: Array, request: Request
    ) -> list[Moments]:
        if request.spread or not self.is_linear(request.output):
            return super()._moments(part, member_of, n_rows, request)
        own, raw = self._row_numbers(part), replace(request, output="raw")
        at_points = [self._point_numbers(request, summary) for summary in request.summaries]
        wide = self._widened(own, at_points)
        codes = wide.coded(part).codes

        def means(weights: Array | None) -> tuple[Array, list[Array]]:
            """Each group's weight, and each summary's (groups, outputs, 1 + slopes, ...)."""
            weighed = Part(part.table, weights)
            weighed.codes[wide.forest] = CodedRows(wide.workspace, codes, weights)
            with work.part(1 / (1 + 2 * len(own))):
                found = wide._moments(weighed, member_of, n_rows, raw)
            shape = (len(n_rows), len(self.outputs), 1 + len(own))
            return found[0].weight, [m.mean.reshape(*shape, *m.mean.shape[2:]) for m in found]

        weight, plain = means(part.weights)
        sums = [
            terms[:, :, 0] + sum(terms[:, :, 1 + j] * np.nan_to_num(x) for j, x in points.items())
            for terms, points in zip(plain, at_points, strict=True)
        ]
        unit = 1.0 if part.weights is None else part.weights.max() or 1.0
        for j, numbers in enumerate(np.nan_to_num(own)):
            for sign in (1, -1):  # weights cannot be negative
                sizes = np.maximum(sign * numbers, 0)
                if not sizes.any() or all(j in points for points in at_points):
                    continue
                total, found = means(
                    sizes if part.weights is None else sizes * (part.weights / unit)
                )
                share = sign * total / np.where(weight > 0, weight / unit, 1)
                for summed, terms, points in zip(sums, found, at_points, strict=True):
                    if j not in points:
                        np.moveaxis(summed, 0, -1)[:] += (
                            np.moveaxis(terms[:, :, 1 + j], 0, -1) * share
                        )
        offset = self._plain.mean_offset(part, group_rows(member_of, len(n_rows)))
        for summed in sums:
            self.forest.finish(np.moveaxis(summed, 0, -1), "raw", offset)
        return [Moments(weight.copy(), summed) for summed in sums]

    def _row_numbers(self, part: Part) -> Array:
        """(slopes, rows)."""
        if (numbers := self._numbers.get(part.table)) is None:
            rows = np.arange(part.table.n_rows)
            found = self.forest.sloped_numbers(self.binding, part.table, rows)
            numbers = np.array([found[c] for c in self._columns], dtype=float)
            numbers = self._numbers[part.table] = _finite(numbers.reshape(len(found), len(rows)))
        return numbers

    def _point_numbers(self, request: Request, summary: Summary) -> dict[int, Array]:
        """For each slope whose column comes from the summary's features: (points...)."""
        forest, found = self.forest, {}
        for feature, points in crossed_points(request, summary)[0].items():
            for j in forest.sloped_columns(feature).tolist():
                if forest.derived is None:
                    numbers = self.binding.read(feature, points)
                else:
                    wanted = [self._columns[j]]
                    numbers = forest.derived.steps.at_points(
                        self.binding, {feature: points}, wanted
                    )[wanted[0]]
                found[j] = _finite(numbers.astype(float).reshape(request.shape(summary)))
        return found

    def _widened(self, own: Array, at_points: list[dict[int, Array]]) -> Shortcircuit:
        has_gaps = np.asarray(np.isnan(own).any(axis=1))
        for points in at_points:
            for j, numbers in points.items():
                has_gaps[j] |= np.isnan(numbers).any()
        if (wide := self._wide.get(has_gaps.tobytes())) is None:
            wide = Shortcircuit(widened(self.forest, np.flatnonzero(has_gaps)), self.binding)
            self._wide = {has_gaps.tobytes(): wide}
        return wide


class InfiniteInputError(InputError):
    """The engine's sums would turn into NaN where the model's own stay infinite, or finite."""


def _finite(numbers: Array) -> Array:
    if np.isinf(numbers).any():
        raise InfiniteInputError(
            "A column that this model's linear leaves read has an infinite value."
        )
    return numbers
