"""The paper's naive algorithm: the model's own predict on the user's rows, at every point."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np

from treeexplore import work
from treeexplore.adapters.base import Adapter, NoRawScoreError
from treeexplore.adapters.self_check import checked_rows
from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Evaluator, Part, Request, Result
from treeexplore.compute.layered import crossed_points
from treeexplore.data.column import Column
from treeexplore.engine import BLOCK_VALUES, Summary
from treeexplore.errors import InputError, ModelError, TreeExploreError
from treeexplore.model.binding import Binding
from treeexplore.model.links import Link
from treeexplore.model.node_table import Output, output_labels

BATCH_ROWS = 1 << 16  # a call of predict: large enough to be quick, small enough to interrupt


class Naive(Evaluator):
    method = "naive"

    def __init__(self, adapter: Adapter, binding: Binding, part: Part, reason: str) -> None:
        self._adapter, self.binding, self.model_name = adapter, binding, adapter.name
        self.reason = f"{reason} So every point takes a call of the model's own predict."
        self._batch_rows = max(1, min(BATCH_ROWS, BLOCK_VALUES // len(binding.features)))
        rows = checked_rows(binding, part.table)
        self._check_labels({f: binding.column(part.table, f) for f in range(len(binding.features))})
        answer = self._predict(binding.frame(part.table, rows), "response")
        self.binding = adapter.vetted(binding, part.table)
        self.outputs = output_labels(len(answer), adapter.classes)
        self.is_classifier = adapter.classes is not None
        self.has_raw = has_raw_score(adapter, binding, binding.frame(part.table, rows), len(answer))
        self._adapter = adapter.frozen()

    def check(self, part: Part) -> None:
        self.score_at(part, {}, np.arange(min(1, part.table.n_rows)), "response")

    def is_linear(self, output: Output) -> bool:
        return False

    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        self._check_labels(values)
        result = np.empty((len(self.outputs), len(rows)))
        for run in blocks(len(rows), self._batch_rows):
            own = {feature: column.take(run) for feature, column in values.items()}
            result[:, run] = self._score(part, rows[run], own, np.arange(len(rows[run])), output)
        return result

    def score_blocks(
        self,
        part: Part,
        request: Request,
        summary: Summary,
        rows: Array,
        use: Callable[[slice, Array], Result],
    ) -> Iterator[Result]:
        points, places = crossed_points(request, summary)
        self._check_labels(points)
        n_points = places.shape[1]
        most = min(self._batch_rows, 4 * BLOCK_VALUES // (n_points * len(self.outputs)))
        for run in blocks(len(rows), max(1, most)):
            n = run.stop - run.start
            values = np.empty((len(self.outputs), n_points, n))
            for batch in blocks(n_points, max(1, self._batch_rows // n)):
                own = {feature: column.take(batch) for feature, column in points.items()}
                point = np.repeat(np.arange(batch.stop - batch.start), n)
                found = self._score(
                    part, np.resize(rows[run], len(point)), own, point, request.output
                )
                values[:, batch] = found.reshape(len(values), -1, n)
                work.advance(len(point) / (n_points * len(rows)))
            yield use(run, values.reshape(len(values), *request.shape(summary), n))

    def _score(
        self, part: Part, rows: Array, points: Mapping[int, Column], which: Array, output: Output
    ) -> Array:
        """(outputs, rows) with each row at the point ``which``."""
        if not self.has_raw and (output == "raw" or part.offset is not None):
            if output == "raw":
                raise NoRawScoreError(self.model_name)
            raise InputError(f"This {self.model_name} has no single score to add an offset to.")
        values, scale = (
            np.empty((len(self.outputs), len(rows))),
            output if part.offset is None else "raw",
        )
        for own, some, place in self.binding.by_width(points, which):
            frame = self.binding.frame(part.table, rows[own], some, place)
            values[:, own] = self._predict(frame, scale)
        if (offset := part.offset_at(rows, len(values))) is None:
            return values
        link, replaced = self._scale
        values += offset - replaced
        return link(values) if output == "response" else values

    @cached_property
    def _scale(self) -> tuple[Link, Array | float]:
        try:
            return self._adapter.scale()
        except ModelError as error:
            raise InputError(
                f"An offset needs the model's link, which is not known. {error}"
            ) from error

    def _check_labels(self, columns: Mapping[int, Column]) -> None:
        for feature, column in columns.items():
            if self.binding.features[feature].labels is not None:
                self.binding.read(feature, column)  # names a label that the model cannot route

    def _predict(self, frame: object, output: Output) -> Array:
        try:
            return self._adapter.predict(self.binding, frame, output)
        except TreeExploreError:
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"The model's own predict rejects these rows: {reason}") from error


def has_raw_score(adapter: Adapter, binding: Binding, rows: object, n_outputs: int) -> bool:
    try:
        return len(adapter.predict(binding, rows, "raw")) == n_outputs
    except NoRawScoreError:
        return False
