"""The dashboard's dependence curves as charts, from whatever is ready."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves, Line, Marker
from treeexplore.charts.results import own_place
from treeexplore.charts.ruler import Ruler
from treeexplore.data.wording import describe_band
from treeexplore.live.models import Model
from treeexplore.live.overlays import MAX_GROUPS, N_ICE_LINES, Overlays
from treeexplore.live.selection import EVERYTHING, Selection
from treeexplore.live.session import Session

Shown = Callable[[Array], Array]  # picks the chosen output, and centres it if asked


def chart(session: Session, ruler: Ruler, lines: list[Line], y_title: str) -> Curves:
    """Some lines over the distribution of the current slice."""
    return Curves(
        ruler,
        lines,
        y_title,
        bars=session.distributions.bars(ruler, session.view.selection),
        bars_name=session.bars_name,
    )


def compared(session: Session, *, with_pinned: bool) -> list[tuple[Model, Selection, Line]]:
    """The lines that a chart compares, still without their values.

    Each keeps its slot of the palette whatever else is shown: the models, then the pinned slice.
    """
    view, first = session.view, session.models[0]

    def line(
        model: Model, selection: Selection, name: str, **style: Any
    ) -> tuple[Model, Selection, Line]:
        name = f"{model.name}: {name}" if len(session.models) > 1 else name
        blank = Line(name, np.zeros(0), session.slicer.n_rows(selection))
        return model, selection, replace(blank, **style)

    name = "slice" if view.selection else "all rows"
    lines = [line(first, view.selection, name)]
    lines += [
        line(model, view.selection, name, role="other", colour=model.place)
        for model in session.models[1:]
    ]
    if view.selection:
        lines.append(line(first, EVERYTHING, "all rows", role="reference"))
    if with_pinned and view.pinned is not None:
        lines.append(line(first, view.pinned, "pinned", role="other", colour=len(session.models)))
    return [entry for entry in lines if session.slicer.has_weight(entry[1])]


def dependence_chart(
    session: Session, feature: int, *, centered: bool, overlays: Overlays | None = None
) -> Curves:
    """With ``overlays``, it has the pinned slice too."""
    view, ruler, lines = session.view, session.features.ruler(feature), []

    def shown(values: Array) -> Array:
        """(..., points) from (outputs, ..., points)."""
        return ruler.centered(values[view.label]) if centered else values[view.label]

    for model, selection, blank in compared(session, with_pinned=overlays is not None):
        if feature not in model.own:
            continue
        if moments := session.exact[model].look_up(feature, selection, view.output):
            line = replace(blank, values=shown(moments.mean[0]))
            if overlays is not None and line.role == "main":
                line = _with_rows(session, feature, line, overlays, shown)
            lines.append(line)
        elif selection == view.selection and (  # the status speaks only of this slice's estimates
            estimate := session.estimates[model].look_up(feature, selection, view.output)
        ):
            values, error = shown(estimate.values), estimate.error[view.label]
            # Centring moves the curve by a mean of its own errors, which widens the band.
            error = error + centered * (error @ ruler.share)
            band = values - error, values + error
            lines.append(
                replace(blank, values=values, band=band, band_name="95% band", dashed=True)
            )
    if overlays is not None:
        lines += _groups(session, feature, overlays, shown)
        lines += _what_if(session, feature, overlays, shown)
    found = chart(session, ruler, lines, session.y_title + ", centred" * centered)
    return replace(found, baseline=0.0 if centered else None, notes=unused_by(session, feature))


def unused_by(session: Session, feature: int) -> list[str]:
    return [f"{model.name} does not use it" for model in session.models if feature not in model.own]


def overlay_notes(session: Session, overlays: Overlays) -> list[str]:
    """What the overlays leave out, which is the same for every feature."""
    view, notes = session.view, []
    n_rows = session.slicer.n_rows(view.selection)
    if view.dragging is not None and (view.ice or view.spread or view.split_by is not None):
        notes.append("Groups, spread and ICE lines catch up when the brush is released.")
    if view.ice and n_rows > N_ICE_LINES:
        notes.append(f"ICE lines: {N_ICE_LINES} of {n_rows:,} rows, at random.")
    tally = next(filter(None, map(overlays.groups, view.focused)), None)
    if tally is not None and (n_left_out := n_rows - int(tally.n_rows.sum())):
        notes.append(
            f"Groups: the {MAX_GROUPS} commonest values of {view.split_by}. "
            f"{n_left_out:,} rows with rarer ones have no line."
        )
    return notes


def _with_rows(
    session: Session, feature: int, line: Line, overlays: Overlays, shown: Shown
) -> Line:
    if (std := overlays.spread(feature)) is not None:
        band = line.values - std[session.view.label], line.values + std[session.view.label]
        line = replace(line, band=band, band_name="± 1 s.d. over the rows")
    if (ice := overlays.ice(feature)) is not None:
        line = replace(line, ice=shown(ice))
    return line


def _groups(session: Session, feature: int, overlays: Overlays, shown: Shown) -> list[Line]:
    if (tally := overlays.groups(feature)) is None:
        return []
    bands = overlays.bands(session.view.split_by)
    first_slot = len(session.models) + 2  # after the pinned slice and the single row
    return [
        Line(
            describe_band(bands, group),
            shown(tally.summaries[0].mean[group]),
            int(tally.n_rows[group]),
            role="other",
            colour=first_slot + group,
        )
        for group in np.flatnonzero(tally.weight).tolist()
    ]


def _what_if(session: Session, feature: int, overlays: Overlays, shown: Shown) -> list[Line]:
    if (found := overlays.what_if(feature)) is None:
        return []
    view, ruler = session.view, session.features.ruler(feature)
    name = session.features.names[feature]
    own = session.table.column(session.table.position(name)).take(np.array([view.row]))
    x = own_place(ruler, own.to_array()[0])
    values = shown(found.curve)
    y = found.prediction[view.label] + values[0] - found.curve[view.label, 0]
    marker = Marker(float(x), float(y), f"row {view.row}'s own value and prediction")
    slot = len(session.models) + 1
    return [Line(f"row {view.row}", values, role="other", colour=slot, marker=marker)]
