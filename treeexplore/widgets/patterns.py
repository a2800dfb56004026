"""The most striking rows of ``find_patterns()``. A click opens one's slice and feature."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd
import traitlets

from treeexplore.analyses.patterns import DEFAULT_POINTS, find_patterns
from treeexplore.live.jobs import Job
from treeexplore.live.session import Session
from treeexplore.model.forest import Output
from treeexplore.scripts import widget_script
from treeexplore.widgets.base import ScriptWidget, SessionPanel, put

N_SHOWN = 25
MAX_FEATURES = 30
MAX_COLUMNS = 60


class PatternPanel(SessionPanel, ScriptWidget):
    """It searches when it first comes on screen."""

    _esm = widget_script("patterns", "renderPatterns")

    is_open = traitlets.Bool(False).tag(sync=True)
    table = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.join(session)
        binding, names = session.study.binding, session.table.names
        self._features = session.by_importance[:MAX_FEATURES]
        ranked = [binding.types[feature].name for feature in session.by_importance]
        self._columns = list(dict.fromkeys([*ranked[:MAX_FEATURES], *names]))[:MAX_COLUMNS]
        self._min_rows = max(10, min(100, session.table.n_rows // 10))
        self.watch(self, "is_open", lambda _: session.update())
        self.listen(self, lambda message: self.open_row(message["row"]))

    @property
    def found(self) -> pd.DataFrame | None:
        """The rows on show, or None before the search has ended."""
        found: pd.DataFrame | None = self.session.cache.get(("patterns", self.session.view.output))
        return found

    def open_row(self, row: int) -> None:
        assert self.found is not None
        pattern, study = self.found.iloc[row], self.session.study
        self.session.select(pattern["where"])
        self.session.update(label=study.evaluator.outputs.index(pattern["output"]), centered=True)
        self.session.focus(study.binding.feature(pattern["feature"]))

    def jobs(self) -> Iterator[Job]:
        if self.is_open and self.found is None:
            output = self.session.view.output
            yield Job(
                "searching for patterns", (("patterns", output),), partial(self._search, output), 1
            )

    def refresh(self) -> None:
        if not self.is_open:
            return
        columns = {
            "feature": "Feature",
            "slice": "Slice",
            "n_rows": "Rows",
            "departure": "Departure",
            "effect": "Effect",
        }
        if len(self.session.study.evaluator.outputs) > 1:
            columns["output"] = "Output"
        found, note = self.found, "Searching…"
        rows: list[list[Any]] = []
        if found is not None:
            rows = found[list(columns)].astype({"feature": str}).to_numpy().tolist()
            rows = [[*row[:5], *map(str, row[5:])] for row in rows]
            note = (
                "Where a feature's curve differs most from its curve on all rows: "
                f"{len(self._features)} features on slices of {len(self._columns)} columns, "
                f"with at least {self._min_rows} rows. Click a row to open it."
            )
        put(self, table={"headers": list(columns.values()), "rows": rows, "note": note})

    def _search(self, output: Output) -> list[pd.DataFrame]:
        study = self.session.study
        request = study.request(
            [(f,) for f in self._features], DEFAULT_POINTS, output, support=True
        )
        return [
            find_patterns(study, request, self._columns, 4, [], "departure", self._min_rows).head(
                N_SHOWN
            )
        ]
