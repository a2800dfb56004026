"""The paper's naive algorithm, for tree models that the node table cannot express."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from treeexplore import work
from treeexplore.adapters.base import Adapter
from treeexplore.arrays import Array, blocks
from treeexplore.compute.evaluator import Evaluator, Part, Request, Result
from treeexplore.data.column import Column
from treeexplore.engine import Summary
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.forest import Output, output_labels

BATCH_ROWS = 1 << 15  # a call of predict: large enough to be quick, small enough to interrupt
BATCH_VALUES = 1 << 22


class Naive(Evaluator):
    method = "naive"

    def __init__(self, adapter: Adapter, binding: Binding, part: Part) -> None:
        self._adapter, self.binding = adapter, binding
        self._batch_rows = max(1, min(BATCH_ROWS, BATCH_VALUES // len(binding.features)))
        first = [column.take(slice(1)) for column in self._columns(part)]
        self.outputs = output_labels(len(self._predict(first, "response")), adapter.classes)
        self.is_classifier = adapter.classes is not None

    def check(self, part: Part) -> None:
        """Let the model see every label, a gap and the extremes of each column."""
        columns, rows = self._columns(part), []
        for column in columns:
            if column.type.kind == "label":
                rows += np.unique(column.values, return_index=True)[1].tolist()
            else:
                present = np.where(column.gaps, 0, column.values)
                rows += [column.gaps.argmax(), present.argmin(), present.argmax()]
        chosen = np.unique(rows)[: self._batch_rows]
        self._predict([column.take(chosen) for column in columns], "response")

    def is_linear(self, output: Output) -> bool:
        return False

    def score_blocks(
        self,
        part: Part,
        request: Request,
        summary: Summary,
        rows: Array,
        use: Callable[[slice, Array], Result],
    ) -> Iterator[Result]:
        shape = request.shape(summary)
        places = np.unravel_index(np.arange(math.prod(shape)), shape)
        points = {f: request.axes[f].column.take(p) for f, p in zip(summary, places, strict=True)}
        for run, values in self.score_points(part, points, rows, request.output):
            yield use(run, values.reshape(len(values), *shape, -1))

    def score_points(
        self, part: Part, points: Mapping[int, Column], rows: Array, output: Output
    ) -> Iterator[tuple[slice, Array]]:
        """For each run of ``rows``, (outputs, points, run) with the features set to each point."""
        columns = self._columns(part)
        n_points = len(next(iter(points.values())).values)
        for run in blocks(len(rows), max(1, self._batch_rows // n_points)):
            answers, n_rows = [], run.stop - run.start
            for batch in blocks(n_points, self._batch_rows):
                point = np.repeat(np.arange(batch.start, batch.stop), n_rows)
                row = np.tile(rows[run], batch.stop - batch.start)
                edited = [
                    points[i].take(point) if i in points else column.take(row)
                    for i, column in enumerate(columns)
                ]
                answers.append(self._predict(edited, output))
                work.advance(len(row) / (n_points * len(rows)))
            yield run, np.hstack(answers).reshape(-1, n_points, n_rows)

    def _columns(self, part: Part) -> list[Column]:
        return [self.binding.column(part.table, i) for i in range(len(self.binding.features))]

    def _predict(self, columns: list[Column], output: Output) -> Array:
        for i, feature in enumerate(self.binding.features):
            if feature.labels is not None:
                self.binding.read(i, columns[i])  # names a label that the model cannot route
        try:
            return self._adapter.predict(self.binding, columns, output)
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"The model's own predict rejects these rows: {reason}") from error
