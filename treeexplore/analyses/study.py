"""A model bound to its rows: what every analysis, the dashboard and the report work from."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from treeexplore import work
from treeexplore.analyses.descriptions import scale_title
from treeexplore.analyses.effects import order_by_effect
from treeexplore.analyses.slicing import check_labels, empty_slice
from treeexplore.compute.evaluator import Request
from treeexplore.compute.grids import (
    GridSpec,
    check_result_size,
    choose_axes,
    given_values,
    n_cells,
)
from treeexplore.compute.moments import Tally
from treeexplore.compute.sampling import Estimate, tally_within
from treeexplore.compute.sources import Source
from treeexplore.data.groups import Groups
from treeexplore.data.profile import Profile
from treeexplore.data.slices import Where
from treeexplore.engine import Summary
from treeexplore.errors import LimitError
from treeexplore.model.node_table import Output, check_output

MAX_GROUPS = 1 << 22


class Study:
    """Turns a user's arguments into checked requests, and has the source answer them.

    Features are positions in the model's list. ``y`` is the user's argument, which the source's
    parts already carry.
    """

    def __init__(self, source: Source, *, y: Any = None, n_jobs: int | None = None) -> None:
        self.source, self.evaluator = source, source.evaluator
        self.binding = source.evaluator.binding
        self.has_y, self.n_jobs = y is not None or source.head.target is not None, n_jobs
        name = y if isinstance(y, str) else getattr(y, "name", None)
        is_named = isinstance(name, str) and name and not hasattr(y, "chunks")  # Dask makes one up
        self.target: str | None = name if is_named else None

    @cached_property
    def feature_order(self) -> list[int]:
        """The features, largest effect first: the one order that every view uses."""
        with work.limited_to(self.n_jobs), work.part(0):
            return order_by_effect(self)

    @property
    def additive_scale(self) -> Output:
        """The scale on which interactions are measured: raw, if the model has a raw score."""
        return "raw" if self.evaluator.has_raw else "response"

    @contextmanager
    def working(self, title: str) -> Iterator["Study"]:
        """The surroundings of a user's call: its threads, and a progress bar if it lasts."""
        with work.limited_to(self.n_jobs), work.progress_bar(title):
            yield self

    def scale_title(self, output: Output) -> str:
        return scale_title(self.evaluator, output, self.target)

    def named(self, features: Any) -> list[Any]:
        """The names in a ``features`` argument: one, several, or None for all."""
        return self.binding.names if features is None else listed(features)

    def features(self, features: Any) -> list[int]:
        """The same as distinct positions."""
        return list(dict.fromkeys(map(self.binding.feature, self.named(features))))

    def profile(self, name: Hashable) -> Profile:
        return self.source.profiles([self.source.head.table.position(name)])[0]

    def request(
        self, summaries: Sequence[Summary], grid: GridSpec, output: Output, **options: Any
    ) -> Request:
        check_output(output)
        features = sorted({feature for summary in summaries for feature in summary})
        given_values(grid, self.binding)
        found = self.source.profiles([self.binding.positions[f] for f in features])
        profiles = dict(zip(features, found, strict=True))
        axes = choose_axes(summaries, grid, self.binding, self.evaluator.steps, profiles)
        return Request(tuple(summaries), axes, output, **options)

    def check(self, request: Request, groups: Groups) -> None:
        """Raise before any work is done on a mistyped slice, or for a result too large to hold."""
        check_result_size(
            n_cells(request.summaries, request.axes) * len(self.evaluator.outputs) * len(groups),
            "the grid or the number of features" + " or of groups" * (len(groups) > 1),
        )
        self.check_groups(groups)

    def check_groups(self, groups: Groups) -> None:
        if len(groups) > MAX_GROUPS:
            raise LimitError(
                f"These columns divide the rows into {len(groups):,} groups; the limit is "
                f"{MAX_GROUPS:,}. Cross fewer columns, or use fewer bins."
            )
        for where in (groups.within, *groups.slices):
            self.check_where(where)

    def tally(self, request: Request, groups: Groups) -> Tally:
        """Exactly. Raises if no group has rows."""
        return self.estimate(request, groups, None, None).tally

    def estimate(
        self, request: Request, groups: Groups, tolerance: float | None, seed: Any
    ) -> Estimate:
        """The same, from a sample of the rows if there is a tolerance."""
        self.check(request, groups)
        if tolerance is None:
            tally = self.source.tally(request, groups)
            found = Estimate(tally, None, tally.n_rows)
        else:
            found = tally_within(self.source, request, groups, tolerance, seed)
        if not found.tally.weight.any():
            raise empty_slice(groups.within, has_rows=found.tally.n_rows.any())
        return found

    def check_where(self, where: Where) -> None:
        check_labels(self.source, where)


def listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) or not np.iterable(names) else list(names)
