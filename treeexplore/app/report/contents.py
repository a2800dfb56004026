"""Everything that a report says, as charts and numbers."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from treeexplore import work
from treeexplore.analyses.importance import importance
from treeexplore.analyses.shared_grids import shared_order
from treeexplore.analyses.slicing import Slice
from treeexplore.analyses.study import Study
from treeexplore.app.report import sums
from treeexplore.app.report.bins import Bins
from treeexplore.app.report.fit import Fit
from treeexplore.app.report.plan import make_plan
from treeexplore.app.report.privacy import LEAST_ROWS
from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves, Line
from treeexplore.charts.wire import pack
from treeexplore.model.node_table import Output
from treeexplore.scripts import packed
from treeexplore.trace.members import Member, members_of
from treeexplore.trace.static import static_state

TRACE_SPLITS = 30_000
IMPORTANCE_ROWS = 50_000
BARS_NAME = "rough count"


class Contents:
    """``studies`` has one entry, under any name, unless models are compared."""

    def __init__(
        self, studies: Mapping[Hashable, Study], columns: Sequence[Hashable] | None, output: Output
    ) -> None:
        self.studies, self.output = studies, output
        self.first = next(iter(studies.values()))
        rows = Slice(self.first.source, None)
        self.n_rows = rows.n_rows
        table = self.first.source.head.table
        named = [table.names[table.position(name)] for name in dict.fromkeys(columns or ())]

        with work.part(0.4 / len(studies)):
            sample = rows.sample(IMPORTANCE_ROWS)
            self.importance: dict[Hashable, pd.DataFrame] = {
                name: importance(study, where=sample, output=output).set_index("feature")
                for name, study in studies.items()
            }
        self.features = shared_order(studies.values())
        self.used = [name for name in self.features if self._is_used(name)]
        with work.part(0):
            self.plan = make_plan(list(studies.values()), self.used, columns and named)
            groups = sums.groups_of(self.plan.slicers)
            self._counts = sums.counts(self.first.source, self.plan.rulers, groups)
        self.rulers = {
            name: replace(ruler, bars=self._counts.bars[name][-1])
            for name, ruler in self.plan.rulers.items()
        }
        with work.part(0.6 / len(studies)):
            self._curves = {
                name: sums.curves(study, self.rulers, groups, output)
                for name, study in studies.items()
            }
        self.fit: Fit | None = None
        if self.first.has_y:
            own, *others = self._curves.values()
            is_comparable = output == "response" and not others
            beside = {name: curves[-1] for name, curves in own.items() if is_comparable}
            with work.part(0):
                self.fit = Fit(studies, self.plan, beside)

    def _is_used(self, name: Hashable) -> bool:
        """The table of importance may come from a sample, so the splits have a say too."""
        return any(
            table[["effect", "interaction"]].to_numpy()[table.index.get_loc(name)].any()
            for table in self.importance.values()
            if name in table.index
        ) or any(
            len(member.forest.coder.channels(member.binding.feature(name)))
            for member in self.members
            if name in member.binding.names
        )

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        return self.first.evaluator.outputs_on(self.output)

    def title(self, name: Hashable) -> str:
        """Of a column. One of an array has only a number for its name."""
        binding = self.first.binding
        return binding.title(binding.feature(name)) if name in binding.names else str(name)

    def _y_title(self, index: int) -> str:
        title = self.first.scale_title(self.output)
        return title if len(self.outputs) == 1 else f"{title}: {self.outputs[index]}"

    @cached_property
    def charts(self) -> list[list[Curves]]:
        """For each output, each feature's curves over all rows."""

        def line(place: int, model: Hashable, values: Array) -> Line:
            if len(self.studies) == 1:
                return Line("all rows", values, self.n_rows)
            return Line(str(model), values, self.n_rows, "other", colour=place)

        return [
            [
                Curves(
                    ruler,
                    [
                        line(place, model, own[name][-1, index])
                        for place, (model, own) in enumerate(self._curves.items())
                        if name in own
                    ],
                    self._y_title(index),
                    bars_name=BARS_NAME,
                )
                for name, ruler in self.rulers.items()
            ]
            for index in range(len(self.outputs))
        ]

    @cached_property
    def members(self) -> list[Member]:
        """The node tables that the trace plot shows."""
        return members_of({name: study.source for name, study in self.studies.items()})

    def for_browser(self) -> dict[str, Any]:
        """What ``startReport`` in report.js reads."""
        slicers = self.plan.slicers
        return {
            "nRows": self.n_rows,
            "curves": _packed(self.charts),
            "fit": self.fit and _packed(self.fit.charts),
            "columns": list(map(self._column, slicers, sums.runs(slicers))),
            "trace": self.members
            and static_state(
                self.members, self.used, least_rows=LEAST_ROWS, most_splits=TRACE_SPLITS
            ),
        }

    def _column(self, bins: Bins, run: slice) -> dict[str, Any]:
        """Its arrays follow the order of ``charts`` and of their lines."""
        shifts = [
            own[name][run, index] - own[name][-1, index]
            for index in range(len(self.outputs))
            for name in self.rulers
            for own in self._curves.values()
            if name in own
        ]
        nothing = np.zeros((len(bins), 0))
        return {
            "name": bins.title,
            "captions": bins.captions(),
            "conditions": bins.conditions(),
            "rows": self._counts.rows[run].astype(int).tolist(),
            "shares": (self._counts.weight[run] / self._counts.weight[-1]).tolist(),
            "shifts": packed(np.hstack([nothing, *shifts]), "f4"),
            "bars": packed(
                np.hstack([nothing, *(b[run] for b in self._counts.bars.values())]), "f4"
            ),
        }


def _packed(charts: list[list[Curves]]) -> dict[str, Any]:
    return pack({"rulers": [chart.ruler for chart in charts[0]], "charts": charts})
