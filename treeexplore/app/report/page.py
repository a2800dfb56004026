"""The report's HTML. All its words, and a picture of the leading curves, need no script."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from html import escape

import pandas as pd

from treeexplore import __version__
from treeexplore.app.report.contents import IMPORTANCE_ROWS, Contents
from treeexplore.app.report.privacy import LEAST_ROWS
from treeexplore.charts.curves import Curves
from treeexplore.charts.svg import to_svg
from treeexplore.scripts import inline_json, script, stylesheet

N_STILLS = 12
N_LEADING = 10  # rows of the table of importance that are open at first

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<body class="treeexplore-page">
<main class="treeexplore treeexplore-report">
<h1>{title}</h1>
{body}
</main>
{scripts}
</body>
</html>
"""
_MEASURES = {
    "effect": "how much the feature's curve varies over the rows (its standard deviation)",
    "interaction": "the share of the model's variation that comes from this feature acting "
    "together with others (Friedman's H²)",
    "loss_increase": "how much the {loss} grows if the feature is shuffled",
}
_CURVES = """A curve is the model's average answer if every row were given that value of the
feature and kept its other values: the partial dependence. It shows what the model has learned,
which need not be cause and effect. The grey bars show where the rows lie. Trust a curve less where
they are few."""
_FIT = """The mean observed and the mean predicted among the rows of each bin. Where the two part,
the model is off for those rows. The partial dependence is the curve above, averaged over the bin;
it differs from them where the bin's rows differ in other features too."""
_TRACE = """The model is a set of decision trees, each a series of yes-or-no questions, called
splits. Here all the trees are laid over each other. Columns are features, and rows are depths in
the trees. Bars show where the trees cut each feature, and a band joins splits to those that follow
them, so a heavy band means that the model often uses two features together. Click a bar or a band
to see what comes before and after it."""
_PRIVACY = f"""No rows. It has sums over bins, pooled so that no total or difference of them is
about fewer than {LEAST_ROWS} rows. Labels with fewer rows are not named, axes stop short of the
most extreme rows, and a step's edge that was one row's value is rounded, by less than a pixel. The
curves themselves describe the model, and a model can remember its rows."""


@dataclass(frozen=True)
class About:
    """What the caller knows, and the numbers do not show."""

    title: str
    notes: str
    data_name: str
    model_files: dict[Hashable, str]  # the names of those that were read from one
    weights: str | None = None
    offset: str | None = None


def render(contents: Contents, about: About) -> str:
    notes = [_tag("p", text) for text in re.split(r"\n\s*\n", about.notes.strip()) if text]
    warnings = contents.fit.warnings(contents.n_rows) if contents.fit else []
    sections = [
        _facts(contents, about),
        *(_tag("p", text, "treeexplore-error") for text in warnings),
        f'<div class="treeexplore-notes">{"".join(notes)}</div>',
        _importance(contents),
        _curves(contents),
        _fit(contents),
        _trace(contents),
        _section("What this file holds", _tag("p", _PRIVACY)),
    ]
    start = script("report", 'startReport(document.getElementById("data").textContent);')
    data = inline_json(contents.for_browser())
    scripts = (
        f'<script type="application/json" id="data">{data}</script>\n'
        f'<script type="module">{start}</script>'
    )
    return _page(about, "\n".join(sections), scripts)


def render_empty(about: About, reason: str) -> str:
    return _page(about, _tag("p", reason, "treeexplore-error"), "")


def _page(about: About, body: str, scripts: str) -> str:
    return _PAGE.format(title=escape(about.title), style=stylesheet(), body=body, scripts=scripts)


def _facts(contents: Contents, about: About) -> str:
    facts = []
    for name, study in contents.studies.items():
        n_trees = sum(member.forest.n_trees for member in study.evaluator.members().values())
        parts = [about.model_files.get(name), study.evaluator.model_name]
        parts += [_counted(n_trees, "tree")] * bool(n_trees)
        text = ", ".join([*filter(None, parts), _counted(len(study.binding.names), "feature")])
        facts.append(("Model" if len(contents.studies) == 1 else f"Model {name}", text))
    rows = _counted(contents.n_rows, "row") + " with a weight" * bool(about.weights)
    scale, outputs = contents.first.scale_title(contents.output), contents.outputs
    facts += [
        ("Data", ", ".join(filter(None, [about.data_name, rows]))),
        (
            "Target",
            contents.first.target
            or ("given, without a name" if contents.first.has_y else "not given"),
        ),
        ("Curves show", scale + (f", for each of {_listed(outputs)}" if outputs[1:] else "")),
        ("Weights", about.weights or "none: every row counts the same"),
        *([("Offset", about.offset)] if about.offset else []),
        ("Made", f"{date.today():%Y-%m-%d}, with treeexplore {__version__}"),
    ]
    return f"<dl>{''.join(_tag('dt', term) + _tag('dd', text) for term, text in facts)}</dl>"


def _importance(contents: Contents) -> str:
    tables, is_one = contents.importance, len(contents.studies) == 1
    measures = [name for name in _MEASURES if name in next(iter(tables.values()))]
    columns = {
        measure.replace("_", " ") + f" ({model})" * (not is_one): (measure, table[measure])
        for measure in measures
        for model, table in tables.items()
    }
    most = {m: max(table[m].max() for table in tables.values()) or 1 for m in measures}

    def cell(measure: str, values: "pd.Series[float]", name: Hashable) -> str:
        if name not in values.index:
            return "<td>not used</td>"
        value = float(values.to_numpy()[values.index.get_loc(name)])
        text = f"{value:.1%}" if measure == "interaction" else _rounded(value)
        return f'<td style="--share:{max(0, value / most[measure]):.0%}">{text}</td>'

    def table(names: Sequence[Hashable]) -> str:
        head = "".join(_tag("th", text) for text in ["feature", *columns])
        rows = (
            _tag("th", contents.title(name))
            + "".join(cell(*column, name) for column in columns.values())
            for name in names
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        start = f'<table style="--columns:{len(columns)}">'
        return f"{start}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"

    leading, rest = contents.used[:N_LEADING], contents.used[N_LEADING:]
    words = [f"{name.replace('_', ' ').capitalize()} is {_MEASURES[name]}." for name in measures]
    loss = "log loss" if contents.first.evaluator.is_classifier else "mean squared error"
    words = [sentence.format(loss=loss) for sentence in words]
    is_sampled = any("effect_se" in own for own in tables.values())
    if is_sampled or contents.n_rows > IMPORTANCE_ROWS:
        words.append("These figures are estimated from a sample of the rows.")
    if n_unused := len(contents.features) - len(contents.used):
        words.append(f"Left out, as never used: {_counted(n_unused, 'feature')}.")
    more = (
        f"<details><summary>{_counted(len(rest), 'more feature')}</summary>{table(rest)}</details>"
    )
    return _section(
        "Which features matter most",
        _tag("p", " ".join(words)),
        f'<div class="treeexplore-importance">{table(leading)}{more * bool(rest)}</div>',
    )


def _curves(contents: Contents) -> str:
    limits = []
    if thin := [name for name in contents.used if name not in contents.rulers]:
        limits.append(f"No curve for {_listed(map(contents.title, thin))}: too few rows differ.")
    if unsliced := _listed(contents.plan.too_thin):
        limits.append(f"No slices by {unsliced}: they would single out rows.")
    if contents.plan.is_cut_short:
        n_sliced, n_curves = len(contents.plan.slicers), len(contents.rulers)
        limits.append(f"To keep the file small, {n_sliced} of the {n_curves} features can slice.")
    limits.append(
        f"The bars are rounded to {LEAST_ROWS}s, and a place with under {LEAST_ROWS} rows in a bin "
        "counts as empty."
    )
    return _section(
        "How the prediction depends on each feature",
        _tag("p", _CURVES),
        _tag("p", " ".join(limits), "treeexplore-note"),
        _stills("curves", contents.charts),
    )


def _fit(contents: Contents) -> str:
    if not contents.fit:
        return ""
    means = contents.fit.means(slice(-1, None), 0)
    overall = _listed(f"{_rounded(mean.item())} {name}" for name, mean in means.items())
    overall = f" Over all rows: {overall}." * (len(contents.fit.charts) == 1)
    n_shown = sum(bins.bands.column.name in contents.used for bins in contents.plan.for_fit)
    limit = f" Shown for {n_shown} of the {len(contents.used)} features."
    return _section(
        "Does the model fit?",
        _tag("p", _FIT + overall + limit * (n_shown < len(contents.used))),
        _stills("fit", contents.fit.charts),
    )


def _trace(contents: Contents) -> str:
    if not contents.members:
        return _section("Inside the model", _tag("p", "No trace plot: no trees could be read."))
    absent = [name for name, study in contents.studies.items() if not study.evaluator.members()]
    return _section(
        "Inside the model: the trace plot",
        _tag("p", _TRACE + f" It cannot show {_listed(absent)}." * bool(absent)),
        f'<div id="trace">{_tag("p", "This plot needs scripts.", "treeexplore-note")}</div>',
    )


def _stills(name: str, charts: list[list[Curves]]) -> str:
    """What the script replaces."""
    shown = charts[0][:N_STILLS]
    note = (
        f"Scripts are off, so these are still pictures: {len(shown)} of {sum(map(len, charts))}. "
        "Open the file in a browser to see all, read values and slice the rows."
    )
    stills = f'<div class="treeexplore-stills">{"".join(map(to_svg, shown))}</div>'
    return f'<div id="{name}">{_tag("p", note, "treeexplore-note")}{stills}</div>'


def _section(heading: str, *parts: str) -> str:
    return f"<section>{_tag('h2', heading)}{''.join(parts)}</section>"


def _tag(name: str, text: str, style: str = "") -> str:
    attributes = f' class="{style}"' if style else ""
    return f"<{name}{attributes}>{escape(text)}</{name}>"


def _counted(n: int, thing: str) -> str:
    return f"{n:,} {thing}{'s' * (n != 1)}"


def _listed(names: Iterable[Hashable]) -> str:
    return ", ".join(map(str, names))


def _rounded(value: float) -> str:
    short = float(f"{value:.3g}")
    return f"{short:,.0f}" if 1000 <= abs(short) < 1e7 else f"{short:.3g}"
