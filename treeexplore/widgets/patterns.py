"""The leading findings of ``find_patterns()``. A click opens one's slice and feature."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from treeexplore.analyses.findings import Finding, findings
from treeexplore.analyses.patterns import find_patterns
from treeexplore.charts.curves import Curves
from treeexplore.charts.results import finding_chart
from treeexplore.data.column import show
from treeexplore.live.jobs import Job
from treeexplore.live.selection import Selection
from treeexplore.live.session import Session
from treeexplore.widgets.screen import Screen, TabPanel

N_SHOWN = 12
MAX_FEATURES = 30
MAX_COLUMNS = 60


class Pattern(NamedTuple):
    feature: int
    selection: Selection
    label: int
    sentence: str
    chart: Curves


class PatternPanel(TabPanel):
    """It searches when it first comes on screen."""

    name = "patterns"

    def __init__(self, session: Session, screen: Screen) -> None:
        super().__init__(session, screen)
        ranked = [
            session.features.names[f] for f in session.models[0].among(session.features.order)
        ]
        self._n_features, self._features = len(ranked), ranked[:MAX_FEATURES]
        self._columns = list(dict.fromkeys([*self._features, *session.table.names]))[:MAX_COLUMNS]
        self._min_rows = max(10, min(100, session.table.n_rows // 10))
        self.open_widget("patterns")

    @property
    def found(self) -> list[Pattern] | None:
        """None before the search has ended."""
        found: list[Pattern] | None = self.session.cache.get("patterns")
        return found

    def jobs(self) -> Iterator[Job]:
        if self.is_open and self.found is None and self.session.view.dragging is None:
            yield Job("searching for patterns", ("patterns",), self._search, priority=1)

    def refresh(self) -> None:
        view, found = self.session.view, self.found
        if not self.is_open:
            return
        if found is None:
            self.show(note="Searching…", charts=[])
            return
        opened = (p for p in found if p.selection == view.selection and p.feature in view.focused)
        best = max(opened, key=lambda p: p.feature == view.highlighted, default=None)
        self.show(
            note=self._note(len(found)),
            charts=[pattern.chart for pattern in found],
            sentences={pattern.chart.key: pattern.sentence for pattern in found},
            marked=[] if best is None else [best.chart.key],
        )

    def on_open(self, place: int) -> None:
        assert self.found is not None
        pattern = self.found[place]
        self.session.focus(
            pattern.feature,
            selection=pattern.selection,
            output=self.session.study.additive_scale,
            label=pattern.label,
            method="dependence",
            centered=True,
        )

    def _note(self, n_found: int) -> str:
        searched = (
            f"Searched {len(self._features)} of {self._n_features} features on slices of "
            f"{len(self._columns)} of {len(self.session.table.names)} columns, each with at least "
            f"{self._min_rows} rows."
        )
        if not n_found:
            return f"{self.whose}No feature acts differently in any slice. {searched}"
        return (
            f"{self.whose}The {n_found} slices where a feature acts most differently; click one to "
            "open it. They are ranked by departure: the typical gap between the two curves, where "
            f"the slice has rows. {searched}"
        )

    def _search(self) -> list[list[Pattern]]:
        study = self.session.study
        found = find_patterns(study, self._features, by=self._columns, min_rows=self._min_rows)
        found = found[found["departure"] > 0].head(N_SHOWN)
        both = zip(found.to_dict("records"), findings(study, found, grid=None), strict=True)
        return [[self._pattern(place, *each) for place, each in enumerate(both)]]

    def _pattern(self, place: int, row: Any, finding: Finding) -> Pattern:
        session, curve = self.session, finding.curve
        chart, gap = finding_chart(finding), row["departure"]
        assert isinstance(chart, Curves)
        departure = f"{gap:,.0f}" if gap >= 100 else show(gap, 2)
        chart = replace(chart, key=str(place), notes=[*chart.notes, f"departure {departure}"])
        label, selection = curve.outputs.index(finding.output), session.selection_of(row["where"])
        feature = session.features.number(row["feature"])
        return Pattern(feature, selection, label, finding.sentence, chart)
