"""What the two ways to an exact summary, shortcircuit and naive, have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from treeexplore import work
from treeexplore.arrays import Array, blocks, distinct
from treeexplore.compute.grids import GridAxis
from treeexplore.compute.moments import Moments, Tally
from treeexplore.data.column import Column
from treeexplore.data.groups import Groups
from treeexplore.data.table import Table
from treeexplore.engine import BLOCK_VALUES, CodedRows, Summary, release_scratch
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.node_table import NodeTable, Output
from treeexplore.model.shape import KnownSteps

Result = TypeVar("Result")

MEMBERSHIPS = 1 << 19  # rows times families, reduced at a time
STRIP_VALUES = BLOCK_VALUES // 64  # of a row's result, so that the smallest block of rows fits


@dataclass(eq=False)
class Part:
    """Rows that are in memory, all of X or one partition, and the columns that go with them.

    Several models can share one: each keeps its own codes, for as long as it lives.
    """

    table: Table
    weights: Array | None  # (rows,)
    offset: Array | float | None = None  # one for all, (rows,) or (rows, scores)
    target: Array | None = None  # (rows,) numbers or labels, or (rows, outputs)
    is_transient: bool = False  # it serves one request, so nothing is worth preparing for more
    number: int = 0  # among the partitions
    codes: WeakKeyDictionary[NodeTable, CodedRows] = field(default_factory=WeakKeyDictionary)

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.table, self.weights, self.offset, self.target)

    def take(self, rows: Array, weights: Array | None = None) -> "Part":
        """The rows at these positions, with whatever codes they already have, and perhaps
        with new weights."""

        def own(column: Any) -> Any:
            return column[rows] if np.ndim(column) else column

        weights = own(self.weights) if weights is None else weights
        part = Part(self.table.subset(rows), weights, own(self.offset), own(self.target))
        for forest, coded in list(self.codes.items()):
            part.codes[forest] = CodedRows(coded.workspace, coded.codes[:, rows], part.weights)
        return part

    def offset_at(self, rows: Array, n_scores: int) -> Array | None:
        """(scores or 1, rows), for a model with so many raw scores."""
        if self.offset is None:
            return None
        if not isinstance(self.offset, np.ndarray):
            return np.full((1, len(rows)), self.offset)
        offset = np.atleast_2d(self.offset[rows].T)
        if len(offset) != n_scores:  # one column added to every class would change no probability
            raise InputError(
                f"The model has {n_scores} raw score(s) a row, and offset has {len(offset)}. "
                f"Pass a number, or an array shaped (rows, {n_scores})."
            )
        return offset


@dataclass(frozen=True, eq=False)
class Request:
    summaries: tuple[Summary, ...]
    axes: Mapping[int, GridAxis]
    output: Output
    spread: bool = False
    tree_share: tuple[int, int] = (0, 1)  # (i, n): only every n-th tree, from the i-th

    def shape(self, summary: Summary) -> tuple[int, ...]:
        return tuple(len(self.axes[feature]) for feature in summary)

    def strips(self, summary: Summary, n_outputs: int) -> list[tuple[tuple[Any, ...], "Request"]]:
        """A large grid in strips that are scored one after another, to bound the memory. Each
        comes with its index into an array whose last axes are the points."""
        shape = self.shape(summary)
        size = n_outputs * math.prod(shape)
        if size <= STRIP_VALUES or not summary:
            return [((...,), self)]
        longest = int(np.argmax(shape))
        feature, later = summary[longest], (slice(None),) * (len(shape) - 1 - longest)
        axis, strips = self.axes[feature], []
        for run in blocks(len(axis), max(1, STRIP_VALUES * len(axis) // size)):
            own = GridAxis(axis.title, axis.column.take(run), axis.is_categorical)
            strips.append(((..., run, *later), replace(self, axes={**self.axes, feature: own})))
        return strips


@dataclass(frozen=True)
class RowScorer:
    """Called with the positions of some rows, from any thread, it gives their (outputs, points...,
    rows) results. These are valid until the same thread calls it again."""

    score: Callable[[Array], Array]
    runs: list[slice]  # of the rows that it was made for, each within the memory budget
    is_worth_threads: bool

    def __call__(self, rows: Array) -> Array:
        return self.score(rows)

    def in_blocks(self, rows: Array, use: Callable[[slice, Array], Result]) -> Iterator[Result]:
        """As ``Evaluator.score_blocks``, for the rows that it was made for."""
        for result in work.in_parallel(
            lambda run: use(run, self(rows[run])), self.runs, threaded=self.is_worth_threads
        ):
            work.advance(1 / len(self.runs))
            yield result
        release_scratch()


class Evaluator(ABC):
    """Computes on one part at a time. This is what a cluster's workers are sent."""

    method: str
    binding: Binding
    outputs: tuple[Hashable, ...]
    is_classifier: bool
    forest: NodeTable | None = None
    model_name: str = ""
    has_raw: bool = True  # whether there is one additive score
    reason: str = ""  # why the method is naive

    @abstractmethod
    def check(self, part: Part) -> None:
        """Raise if the model cannot read these rows."""

    @abstractmethod
    def is_linear(self, output: Output) -> bool:
        """Whether the output is a plain sum over the trees."""

    @property
    def steps(self) -> KnownSteps | None:
        """Where the model's curves can change, if that is known."""
        return self.forest

    def members(self) -> dict[Hashable, Any]:
        """A ``Shortcircuit`` for each node table behind the model."""
        return {}

    def plain_sum(self) -> tuple[Any, frozenset[int]]:
        """A ``Shortcircuit`` whose raw score is this model's, or None, and the features whose
        curves it cannot give."""
        return None, frozenset()

    def outputs_on(self, output: Output) -> tuple[Hashable, ...]:
        """The labels of a result's first axis on this scale."""
        return self.outputs

    def is_slow_to_plan(self) -> bool:
        """Whether a few rows take about as long as many, as in deep trees."""
        return False

    @abstractmethod
    def score_at(
        self, part: Part, values: Mapping[int, Column], rows: Array, output: Output
    ) -> Array:
        """(outputs, rows) with each feature in ``values`` set to one value for each of ``rows``.

        ``rows`` may repeat. Without values, these are the plain predictions.
        """

    def prefers_counting(
        self, request: Request, n_rows: int, n_memberships: int, n_groups: int
    ) -> bool:
        """Whether each group is counted on its own. If not, one pass over the rows serves all."""
        return False

    @abstractmethod
    def score_blocks(
        self,
        part: Part,
        request: Request,
        summary: Summary,
        rows: Array,
        use: Callable[[slice, Array], Result],
    ) -> Iterator[Result]:
        """``use(run, values)`` for each run of ``rows``, with (outputs, points..., run) values."""

    def ice(self, part: Part, request: Request, rows: Array) -> Array:
        """(outputs, rows, points...)."""
        (summary,) = request.summaries
        curves = np.empty(
            (len(self.outputs_on(request.output)), len(rows), *request.shape(summary))
        )

        def store(strip: Array, run: slice, values: Array) -> None:
            strip[:, run] = np.moveaxis(values, -1, 1)

        strips = request.strips(summary, len(curves))
        for place, own in strips:
            with work.part(1 / len(strips)):
                list(self.score_blocks(part, own, summary, rows, partial(store, curves[place])))
        return curves

    def tally(self, part: Part, groups: Groups, request: Request) -> Tally:
        member_of = groups.assign(part.table)
        n_rows = group_totals(member_of, None, len(groups))[:, 0].astype(np.intp)
        return Tally(n_rows, self._moments(part, member_of, n_rows, request))

    def _moments(
        self, part: Part, member_of: Array, n_rows: Array, request: Request
    ) -> list[Moments]:
        """``member_of`` is (families, rows), and ``n_rows`` (groups,)."""
        return self.row_moments(part, member_of, len(n_rows), request)

    def row_moments(
        self, part: Part, member_of: Array, n_groups: int, request: Request
    ) -> list[Moments]:
        """Each summary's moments, from each row's own results."""
        rows = np.flatnonzero((member_of >= 0).any(axis=0))
        if len(member_of) == 1:  # then a block of rows meets few groups
            rows = rows[np.argsort(member_of[0, rows], kind="stable")]

        def reduce(run: slice, values: Array) -> list[tuple[Moments, Array]]:
            """In pieces, since many families make a tall table of members."""
            pieces = blocks(run.stop - run.start, 1 + MEMBERSHIPS // len(member_of))
            return [reduce_piece(rows[run][piece], values[..., piece]) for piece in pieces]

        def reduce_piece(own: Array, values: Array) -> tuple[Moments, Array]:
            weights = np.ones(len(own)) if part.weights is None else part.weights.take(own)
            here = member_of.take(own, axis=1).astype(np.intp) + 1  # 0 is outside the family
            present, place = distinct(here.ravel(), n_groups + 1)
            present -= 1
            if len(present) == 1:
                return Moments.of(values, weights, request.spread), present
            here = place.reshape(here.shape)
            moments = Moments.by_group(values, here, len(present), weights, request.spread)
            return moments.groups(present >= 0), present[present >= 0]

        results = []
        for summary in request.summaries:
            shape = (len(self.outputs_on(request.output)), *request.shape(summary))
            results.append(Moments.empty(n_groups, shape, request.spread))
            strips = request.strips(summary, shape[0])
            for place, own in strips:
                with work.part(1 / len(request.summaries) / len(strips)):
                    found = self.score_blocks(part, own, summary, rows, reduce)
                    strip = results[-1].strip(place)
                    for moments, present in chain.from_iterable(found):
                        strip.absorb(moments, present)
            results[-1].weight = strip.weight
        return results


class TreeEvaluator(Evaluator):
    """Reads the trees, and never calls the model's own predict."""

    method = "shortcircuit"

    @abstractmethod
    def scorer(self, part: Part, request: Request, summary: Summary, rows: Array) -> RowScorer:
        """For any of these rows, of which there must be some."""

    def score_blocks(
        self,
        part: Part,
        request: Request,
        summary: Summary,
        rows: Array,
        use: Callable[[slice, Array], Result],
    ) -> Iterator[Result]:
        if len(rows):
            yield from self.scorer(part, request, summary, rows).in_blocks(rows, use)


def group_rows(member_of: Array, n_groups: int) -> list[Array]:
    """The ascending positions of each group's rows, from (families, rows) ``member_of``."""
    orders = [np.argsort(f, kind="stable")[np.count_nonzero(f < 0) :] for f in member_of]
    sizes = np.bincount(member_of[member_of >= 0], minlength=n_groups)
    return np.split(np.concatenate(orders), np.cumsum(sizes)[:-1])


def group_totals(
    member_of: Array, weights: Array | None, n_groups: int, cell: Array | int = 0, n_cells: int = 1
) -> Array:
    """(groups, cells) the weight of each group's rows in each cell."""
    totals = np.zeros((n_groups + 1) * n_cells)
    for family in member_of:
        place = np.multiply(family, n_cells, dtype=np.intp) + (cell + n_cells)
        totals += np.bincount(place, weights, len(totals))
    return totals.reshape(n_groups + 1, n_cells)[1:]
