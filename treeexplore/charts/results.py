"""The chart of each kind of result. Results live in a layer above, so they are only read here."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.charts.curves import Curves, Line, Marker
from treeexplore.charts.heatmap import Heatmap
from treeexplore.charts.ruler import Ruler
from treeexplore.compute.grids import GridAxis, with_all_cuts
from treeexplore.data.column import Column, ColumnType, is_gap, show
from treeexplore.data.wording import describe
from treeexplore.errors import InputError, suggestion

Result = Any  # has ``axes``, ``values``, ``outputs``, ``scale_title``, ``where`` and ``n_rows``

_MEASURES = {
    "effect": "effect (s.d.)",
    "interaction": "interaction (H²)",
    "loss_increase": "increase in loss",
    "rises": "share of rows that rise",
    "falls": "share of rows that fall",
}


def dependence_chart(result: Result, output: Hashable | None = None) -> Curves | Heatmap:
    """A line for each output, or a heatmap of one. A sample's error or the spread is a band."""
    error, std = getattr(result, "error", None), getattr(result, "std", None)
    sample = _sample_notes(result)
    if error is not None and std is None:
        return _chart(
            result, output, (result.values - error, result.values + error), "95% band", sample
        )
    if error is not None:
        sample = [f"{sample[0]}, to ± {show(error.max(), 2)}"]
    band = None if std is None else (result.values - std, result.values + std)
    return _chart(result, output, band, "± 1 s.d. over rows", sample)


def band_chart(result: Result, output: Hashable | None = None) -> Curves | Heatmap:
    """Several models' mean, within the band that holds most of them."""
    n_models = len(result.curves)
    name = f"{result.level:.0%} of {n_models} models"
    return _chart(result, output, (result.low, result.high), name, [f"mean of {n_models} models"])


def ice_chart(result: Result, output: Hashable | None = None, lines: int = 100) -> Curves:
    """The mean over up to ``lines`` rows' curves, picked at random."""
    (k,), y_title = _outputs(result, output, just_one=True)
    shown = np.random.default_rng(0).permutation(result.n_rows)[:lines]
    mean = Line("mean", result.mean[k], ice=result.values[k, shown] if len(shown) else None)
    note = f"thin lines: {len(shown):,} of {result.n_rows:,} rows"
    return _curves(result, [mean], y_title, [note] * bool(len(shown)))


def what_if_chart(result: Result, output: Hashable | None = None) -> Curves:
    """A line for each chosen row, with a ring at its own value and its prediction."""
    (k,), y_title = _outputs(result, output, just_one=True)
    ruler = Ruler.of(_only_axis(result))
    places = [own_place(ruler, value) for value in result.own_values]
    ruler = ruler.including(places)
    lines = [
        Line(
            f"row {row}: {show(prediction, 4)} at {show(value)}",
            result.values[k, i],
            role="other",
            marker=Marker(places[i], float(prediction), "the row as it is"),
        )
        for i, (row, value, prediction) in enumerate(
            zip(result.rows, result.own_values, result.predictions[k], strict=True)
        )
    ]
    return Curves(ruler, lines, y_title, bars_name=_bars_name(ruler.bars))


def own_place(ruler: Ruler, value: Any) -> float:
    """A marker's x for a value in the user's units; -1 for a category that the grid lacks."""
    if ruler.kind != "categories":
        return np.nan if is_gap(value) else ruler.axis.column.type.to_number(value)
    matches = (is_gap(p) if is_gap(value) else p == value for p in ruler.axis.points.tolist())
    return next((place for place, is_it in enumerate(matches) if is_it), -1)


def groups_chart(groups: Mapping[str, Result], output: Hashable | None = None) -> Curves:
    """A line for each group of rows, each fading outside its own, over all their rows."""
    first = next(iter(groups.values()))
    (k,), y_title = _outputs(first, output, just_one=True)
    ruler = Ruler.of(_only_axis(first))
    bars = [_counted(result, [ruler]) for result in groups.values()]
    lines = [
        Line(
            name,
            result.values[k],
            result.n_rows,
            "other",
            _error_band(result, k),
            "95% band",
            bars=own,
        )
        for (name, result), own in zip(groups.items(), bars, strict=True)
    ]
    total = None if bars[0] is None else np.sum(np.array(bars), axis=0)
    total = None if total is None or np.allclose(total, ruler.bars, atol=0) else total
    notes = ["estimated from samples of the rows"] * any(line.band is not None for line in lines)
    chart = Curves(ruler, lines, y_title, total, notes=notes, baseline=first._baseline)
    return replace(
        chart, bars_name=_bars_name(chart.distribution, sum(line.rows or 0 for line in lines))
    )


def models_chart(models: Mapping[Any, Result], output: Hashable | None = None) -> Curves:
    """A line for each model, on the same rows and grid points."""
    first = next(iter(models.values()))
    (k,), y_title = _outputs(first, output, just_one=True)
    lines = [
        Line(
            str(name),
            result.values[k],
            role="other",
            band=_error_band(result, k),
            band_name="95% band",
        )
        for name, result in models.items()
    ]
    axis = with_all_cuts([_only_axis(result) for result in models.values()])
    chart = _curves(first, lines, y_title, _sample_notes(first), Ruler.of(axis))
    return replace(chart, lines=[replace(line, bars=chart.distribution) for line in lines])


def ale_chart(result: Result, output: Hashable | None = None) -> Curves:
    """Straight lines between the edges. Each interval's rows make a bar."""
    chosen, y_title = _outputs(result, output)
    ruler = Ruler.of(replace(_only_axis(result), cuts=None))
    edges = np.r_[ruler.starts[0], ruler.starts, ruler.starts[-1]]
    bars = np.r_[result.support, 0, 0]
    notes = (f"{len(ruler.starts) - 1:,} intervals",)
    ruler = replace(ruler, bar_edges=edges, bars=bars, notes=notes)
    left_out = result.n_left_out
    return Curves(
        ruler,
        _output_lines(result, chosen),
        y_title,
        None if result.where is None else bars,
        _bars_name(bars, result.n_rows),
        [f"{left_out:,} rows left out: missing, or beyond the edges"] * bool(left_out),
        heading=_heading(result),
        baseline=0.0,
    )


def observed_chart(result: Result, output: Hashable | None = None) -> Curves:
    """Observed and predicted means band by band, with the dependence, over the exposure."""
    (k,), y_title = _outputs(result, output, just_one=True)
    ruler = Ruler.of(replace(_only_axis(result), cuts=None, is_given=False))
    if ruler.kind == "categories":
        ruler = replace(ruler, notes=(), bars=np.append(result.weight, 0))
    else:
        note = f"means over {len(ruler.cells)} bands, each at its median"
        ruler = replace(ruler.including(ruler.starts), notes=(note,))
    lines = [
        Line("observed", result.observed[k], role="other", colour=1),
        Line("predicted", result.predicted[k], role="other", colour=0),
        Line("partial dependence", result.values[k], role="other", colour=2),
    ]
    return _curves(result, lines, y_title, [result.warning] * bool(result.warning), ruler)


def panel_charts(
    results: Sequence[Result], output: Hashable | None = None
) -> tuple[list[Any], str]:
    """Charts of one slice for a grid, and the heading that they share."""
    charts = [dependence_chart(result, output) for result in results]
    return [replace(chart, heading="") for chart in charts], charts[0].heading if charts else ""


def finding_chart(finding: Any) -> Curves | Heatmap:
    """A slice's curve against the one that it departs from; for a pair, their difference."""
    curve, overall = finding.curve, finding.overall
    if len(curve.axes) > 1:
        title = f"slice less {'all rows' if overall.where is None else 'the rows searched'}"
        gap = replace(curve, values=curve.values - overall.values, scale_title=title)
        chart = _chart(gap, finding.output)
        assert isinstance(chart, Heatmap)
        return replace(chart, heading=finding.sentence, key=finding.title, is_difference=True)
    (k,), y_title = _outputs(curve, finding.output, just_one=True)
    lines = [
        Line("the slice", curve.values[k]),
        Line(describe(overall.where), overall.values[k], overall.n_rows, "reference"),
    ]
    chart = _curves(curve, lines, y_title, [f"{curve.n_rows:,} rows in the slice"])
    return replace(chart, heading=finding.sentence, key=finding.title, title=finding.title)


def ranking_charts(table: pd.DataFrame, top: int | None = 20) -> list[Curves]:
    """A chart for each measure in a table with a row a feature, in the table's order."""
    measures = [
        name
        for name in table.select_dtypes("number")
        if name != "feature" and not str(name).endswith("_se")
    ]
    shown = table.iloc[:top]
    names = tuple(map(str, shown["feature"]))
    column = Column(ColumnType("feature", "label", is_ordered=True), np.arange(len(names)), names)
    ruler = Ruler.of(GridAxis("feature", column, is_categorical=True))
    charts: list[Curves] = []
    for measure in measures:
        values, errors = shown[measure].to_numpy(float), shown.get(f"{measure}_se", pd.Series([0]))
        notes = [f"first {len(shown):,} of {len(table):,} features"] * (
            len(shown) < len(table) and not charts
        )
        if errors.any():
            notes.append(
                f"{(errors > 0).sum()} sampled, standard error up to {show(errors.max(), 2)}"
            )
        title = _MEASURES.get(str(measure), str(measure).replace("_", " "))
        stem = Line("", values, band=(np.minimum(values, 0), np.maximum(values, 0)))
        charts.append(Curves(ruler, [stem], notes=notes, key=title, title=title, baseline=0.0))
    return charts


def _chart(
    result: Result,
    output: Hashable | None,
    band: tuple[Array, Array] | None = None,
    band_name: str = "",
    notes: Sequence[str] = (),
) -> Curves | Heatmap:
    chosen, y_title = _outputs(result, output, just_one=len(result.axes) == 2)
    if len(result.axes) != 2:
        return _curves(result, _output_lines(result, chosen, band, band_name), y_title, notes)
    x, y = map(Ruler.of, result.axes)
    bars = _counted(result, [x, y])
    return Heatmap(
        x,
        y,
        result.values[chosen[0]],
        y_title,
        bars,
        notes,
        bars_name="rows" if bars is None else _bars_name(bars, result.n_rows),
        heading=_heading(result),
    )


def _curves(
    result: Result,
    lines: Sequence[Line],
    y_title: str,
    notes: Sequence[str] = (),
    ruler: Ruler | None = None,
) -> Curves:
    """Over the distribution of the result's own slice."""
    ruler = ruler or Ruler.of(_only_axis(result))
    bars = None if result.where is None else _counted(result, [ruler])
    is_uncounted = bars is None and result.where is not None
    if is_uncounted and ruler.kind == "categories" and ruler.bars.any():
        notes = [*notes, "the counts are of all rows"]
    name = _bars_name(
        ruler.bars if bars is None else bars, np.inf if is_uncounted else result.n_rows
    )
    heading = _heading(result)
    return Curves(
        ruler, lines, y_title, bars, name, notes, heading=heading, baseline=result._baseline
    )


def _output_lines(
    result: Result,
    chosen: list[int],
    band: tuple[Array, Array] | None = None,
    band_name: str = "",
) -> list[Line]:
    is_one = len(chosen) == 1
    return [
        Line(
            "" if is_one else str(result.outputs[k]),
            result.values[k],
            colour=None if is_one else slot,
            band=band and (band[0][k], band[1][k]),
            band_name=band_name,
        )
        for slot, k in enumerate(chosen)
    ]


def _outputs(
    result: Result, output: Hashable | None, *, just_one: bool = False
) -> tuple[list[int], str]:
    """The positions of the outputs to draw, and the title of their values."""
    outputs = result.outputs
    if output is not None and output not in outputs:
        raise InputError(f"There is no output {output!r}. {suggestion(output, outputs)}")
    if output is None and not just_one:
        return list(range(len(outputs))), result.scale_title
    k = 0 if output is None else outputs.index(output)
    return [k], result.scale_title + f": {outputs[k]}" * (len(outputs) > 1)


def _only_axis(result: Result) -> GridAxis:
    if len(result.axes) > 1:
        raise InputError(
            "plot() draws curves of one feature, or one heatmap of two. Try to_frame()."
        )
    axis: GridAxis = result.axes[0]
    return axis


def _counted(result: Result, rulers: Sequence[Ruler]) -> Array | None:
    """(bars...) the slice's weight, if the result can still count its rows."""
    counted = result._weight_on([ruler.bar_axis for ruler in rulers])
    if counted is None:
        return None
    return np.pad(counted, [(0, r.n_bars - n) for r, n in zip(rulers, counted.shape, strict=True)])


def _bars_name(bars: Array, n_rows: float = np.inf) -> str:
    return "weight" if (bars % 1).any() or bars.sum() > n_rows else "rows"


def _heading(result: Result) -> str:
    return f"{describe(result.where)} ({result.n_rows:,})"


def _error_band(result: Result, k: int) -> tuple[Array, Array] | None:
    error = getattr(result, "error", None)
    return None if error is None else (result.values[k] - error[k], result.values[k] + error[k])


def _sample_notes(result: Result) -> list[str]:
    if getattr(result, "error", None) is None:
        return []
    return [f"estimated from {result.n_sampled:,} of {result.n_rows:,} rows"]
