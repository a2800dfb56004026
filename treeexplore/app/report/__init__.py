"""One HTML file that needs no server, and gives no row away.

``plan`` chooses the axes (``rulers``) and the ``bins``, which keep the rule in ``privacy``.
``contents`` and ``fit`` make charts of the ``sums`` over them. ``page`` puts it all into words, and
js/src/report.js draws it.
"""

import os
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from treeexplore import work
from treeexplore.analyses.comparison import open_studies
from treeexplore.analyses.study import listed
from treeexplore.app.output_files import write_atomically
from treeexplore.app.report.contents import Contents
from treeexplore.app.report.page import About, render, render_empty
from treeexplore.app.report.privacy import LEAST_ROWS
from treeexplore.app.report.sums import effective_rows
from treeexplore.data.column import is_number
from treeexplore.errors import InputError
from treeexplore.model.node_table import Output, check_output

_TOO_FEW = (
    f"The report is empty: the table has under {LEAST_ROWS} rows, or so few hold nearly all its "
    "weight, and any curve would give them away."
)


def save_report(
    model: Any,
    X: Any,
    path: str | os.PathLike[str],
    *,
    title: str = "What the model has learned",
    notes: str = "",
    data_name: str = "",
    columns: Sequence[Hashable] | None = None,
    output: Output = "response",
    **options: Any,
) -> None:
    """Write one HTML file that explains a model to someone who has neither Python nor the data.

    It has the features' importance, their curves on any slice of one column, the fit if ``y`` is
    given, and the trace plot. It holds no number that is about fewer than five rows.

    Parameters
    ----------
    model : fitted model, path of a saved one, or dict of them by name
        A dict compares the models, with a line for each.
    X : table or array, shaped (rows, columns)
    path : str or Path
        A file that is already there is replaced at once, and keeps its permissions.
    title : str
    notes : str
        Plain text for the top of the page. An empty line starts a new paragraph.
    data_name : str
        What the rows are, such as "Sales in Ames, 2006 to 2010".
    columns : list of names, optional
        The columns of X that a reader can slice by. By default, the features that matter most, as
        many as fit in about 5 MB. A column that the model does not use appears only if named here.
    output : "response" or "raw"
        The scale of the curves.
    **options
        Those of ``Explorer``, such as ``sample_weight``, ``y`` and ``offset``.

    Examples
    --------
    >>> te.save_report(model, X, "report.html", y=y, notes="Fitted on last year's survey.")
    """
    models = model if isinstance(model, Mapping) else {"model": model}
    files = {name: Path(m).name for name, m in models.items() if isinstance(m, str | os.PathLike)}
    about = About(title, notes, data_name, files)
    write_report(models, X, Path(path), about, columns, output, options)


def write_report(
    models: Mapping[Hashable, Any],
    X: Any,
    path: Path,
    about: About,
    columns: Sequence[Hashable] | None,
    output: Output,
    options: Mapping[str, Any],
) -> None:
    check_output(output)
    path = path.expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    studies = open_studies(models, X, **options)
    weights, offset = (_in_words(options.get(key)) for key in ("sample_weight", "offset"))
    about = replace(about, weights=weights, offset=offset)
    if effective_rows(next(iter(studies.values())).source) < LEAST_ROWS - 1e-9:
        warnings.warn(_TOO_FEW, stacklevel=3)
        write_atomically(path, render_empty(about, _TOO_FEW))
        return
    with work.limited_to(options.get("n_jobs")), work.progress_bar("Report"):
        page = render(
            Contents(studies, None if columns is None else listed(columns), output), about
        )
    write_atomically(path, page)


def _in_words(per_row: Any) -> str | None:
    """Weights or an offset, with none of their values."""
    if per_row is None:
        return None
    if isinstance(per_row, Mapping):
        return "; ".join(f"{name}: {_in_words(own) or 'none'}" for name, own in per_row.items())
    if is_number(per_row):
        return f"{per_row} for every row"
    name = per_row if isinstance(per_row, str) else getattr(per_row, "name", None)
    is_named = isinstance(name, str) and name and not hasattr(per_row, "chunks")  # not Dask's own
    return name if is_named else "one for each row"
