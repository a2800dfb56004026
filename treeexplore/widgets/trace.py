"""The trace plot widget."""

import os
from collections.abc import Hashable, Iterable
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from treeexplore.arrays import Array
from treeexplore.data.column import show
from treeexplore.errors import InputError, check_choice, import_extra, suggestion
from treeexplore.live.session import error_text
from treeexplore.plot.results import new_axes
from treeexplore.scripts import widget_script
from treeexplore.trace import colours, scene
from treeexplore.trace.diagram import tree_diagram
from treeexplore.trace.figure import draw_trace
from treeexplore.trace.layout import lay_out
from treeexplore.trace.members import Member, read_members
from treeexplore.trace.ordering import count_crossings, fewer_crossings
from treeexplore.trace.splits import Splits
from treeexplore.trace.subgroups import recurring_subgroups
from treeexplore.widgets.base import ScriptWidget, is_being_put, put

FIGURE_COLUMNS = 14


def trace_plot(
    models: Any, X: Any = None, *, allow_pickle: bool = False, **options: Any
) -> "TracePlot":
    """Every split of one model, or of a list or dict of them, on a grid of features and depths.

    ``X`` adds the data's ranges and the rows at each split. ``options`` set ``columns`` or any of
    the traits of ``TracePlot``.
    """
    return TracePlot(read_members(models, X, allow_pickle=allow_pickle), **options)


class _Indices(traitlets.TraitType[list[int], Any]):
    """Positions in ``splits``, from positions, a mask or some of its rows."""

    default_value: Any = []  # noqa: RUF012 - replaced on every change, never changed in place

    def validate(self, plot: Any, value: Any) -> list[int]:
        n = len(plot._splits)
        given = np.ravel(
            value.index if isinstance(value, pd.DataFrame) else [] if value is None else value
        )
        if given.dtype == bool and len(given) == n:
            given = np.flatnonzero(given)
        if len(given) and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= n):
            raise InputError(f"selected takes rows of splits: positions below {n:,}, or a mask.")
        return list(dict.fromkeys(given.tolist()))


class TracePlot(ScriptWidget):
    """docs/trace-plot.md explains how to read it."""

    _esm = widget_script("trace", "renderTrace")

    selected = _Indices().tag(sync=True)
    color = traitlets.Unicode("none").tag(sync=True)  # or "class", "value", "round", "model"
    weight = traitlets.Unicode("trees").tag(sync=True)  # or "rows"
    opacity = traitlets.Float(1.0).tag(sync=True)  # a factor on the automatic opacity
    max_depth = traitlets.Int(1).tag(sync=True)  # the number of levels
    trees = traitlets.Any(None).tag(sync=True)  # (first, last) within each model, or None for all

    _only_class = traitlets.Int(-1).tag(sync=True)
    _marked = traitlets.List[int]().tag(sync=True)  # the selection, as positions in the layout
    _order = traitlets.List[int]().tag(sync=True)
    _scene = traitlets.Dict().tag(sync=True)
    _colours = traitlets.Dict().tag(sync=True)
    _rows = traitlets.Dict().tag(sync=True)
    _choices = traitlets.Dict().tag(sync=True)
    _highlighted = traitlets.Int(-1).tag(sync=True)
    _is_stale = traitlets.Bool(False).tag(sync=True)  # the rows are not yet those of the slice
    _diagram = traitlets.Dict().tag(sync=True)
    _subgroups = traitlets.Dict().tag(sync=True)
    _notice = traitlets.Unicode().tag(sync=True)

    def __init__(self, members: list[Member], *, count_rows: bool = True, **options: Any) -> None:
        self._splits = splits = Splits(members)
        self._classes = colours.classes(splits) if len(colours.classes(splits)) > 1 else []
        self._node_rows = [member.forest.cover for member in members]
        self._rows_title = "training weight"
        if count_rows and members[0].part is not None:
            self._node_rows, self._rows_title = [m.rows_at_nodes() for m in members], "rows"
        for name in set(options) - {*_OPTIONS}:
            raise InputError(f"trace_plot has no option {name!r}. {suggestion(name, _OPTIONS)}")
        available = colours.colourings(splits)
        super().__init__(
            color=colours.usual_colouring(splits),
            max_depth=scene.default_levels(splits),
            _order=splits.by_importance,
            _choices={
                "colours": available,
                "classes": list(map(show, self._classes)),
                "live": True,
            },
        )
        try:
            for name, value in options.items():
                setattr(self, name, value)
        except Exception:
            self.close()
            raise
        self._lay_out()
        self._open_tree()
        self.observe(self._lay_out, ["max_depth", "trees", "_only_class"])
        self.observe(self._colour, "color")
        self.observe(self._open_tree, "selected")
        self.observe(self._mark, "selected")
        self.observe(self._select_marked, "_marked")
        self.on_msg(self._receive)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """One row a split. ``parent`` is the parent's ``node``, or -1 at a root."""
        return self._splits.to_frame()

    @property
    def columns(self) -> list[Hashable]:
        """The features from left to right. Any that an assignment omits are left out."""
        return [self._splits.features[feature].name for feature in self._order]

    @columns.setter
    def columns(self, names: Iterable[Hashable]) -> None:
        number = {feature.name: i for i, feature in enumerate(self._splits.features)}
        names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        for name in (name for name in names if name not in number):
            raise InputError(f"The model has no feature {name!r}. {suggestion(name, number)}")
        self._order = [number[name] for name in names]

    @property
    def only_class(self) -> Hashable | None:
        """Show only the splits that favour this class or output, and the paths to them."""
        return None if self._only_class < 0 else self._classes[self._only_class]

    @only_class.setter
    def only_class(self, label: Hashable | None) -> None:
        if label is not None and label not in self._classes:
            raise InputError(
                f"The model has no class {label!r}. {suggestion(label, self._classes)}"
            )
        self._only_class = -1 if label is None else self._classes.index(label)

    def crossings(self) -> int:
        """The pairs of edges that cross."""
        return count_crossings(self._layout, self._order)

    def reduce_crossings(self) -> tuple[int, int]:
        """Reorder the columns, and return the number of crossings before and after."""
        before = self.crossings()
        self._order = fewer_crossings(self._layout, self._order)
        after = self.crossings()
        self._notice = f"Crossings: {before:,} before, {after:,} after."
        return before, after

    def mask(self, split: int | None = None) -> Array:
        """(rows,) the rows of X that reach a split; by default, any of the selected ones."""
        chosen = self.selected if split is None else _Indices().validate(self, split)
        if not chosen:
            raise InputError("No split is selected.")
        masks = (member.reaching(node) for member, node in map(self._splits.locate, chosen))
        return reduce(np.logical_or, masks)

    def rows(self, split: int | None = None) -> Any:
        """The same rows, as a table like X."""
        mask, part = self.mask(split), self._splits.members[0].part
        assert part is not None
        return part.table.take(np.flatnonzero(mask))

    def subgroups(self, *, max_depth: int = 4, top: int = 50) -> pd.DataFrame:
        """The subgroups that the most trees form within ``max_depth`` splits, by however many
        different ``routes``. Assign a row's ``splits`` to ``selected`` to see them."""
        return recurring_subgroups(self._splits, max_depth, top)

    def plot(self, ax: Any = None) -> Any:
        """Draw the same layout on matplotlib axes, and return them."""
        columns, layout = self._order[:FIGURE_COLUMNS], self._layout
        ax = new_axes(ax, self._figure_size())
        shown = np.isin(layout.feature, columns).sum()
        note = (
            f"{shown:,} of {len(self._splits):,} splits in {self._splits.n_trees:,} trees; "
            f"{len(columns)} of {len(self._splits.by_importance)} features; "
            f"edges count {self.weight}"
        )
        weight = self._drawn_rows() if self.weight == "rows" else np.ones(len(layout.split))
        note = note if len(self._splits) else "This model has no splits."
        draw_trace(ax, layout, columns, weight, self._colouring, self.opacity, note)
        return ax

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG, SVG or PDF file, by the path's suffix."""
        check_choice("The file's suffix", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
        figure = import_extra("matplotlib.figure", "plot").Figure(
            self._figure_size(), layout="constrained"
        )
        self.plot(figure.subplots())
        figure.savefig(path, dpi=200)

    def show_rows(self, node_rows: list[Array], title: str) -> None:
        """Weigh the edges by these (nodes,) counts, one array a model."""
        if node_rows[0] is not self._node_rows[0] or title != self._rows_title:
            self._node_rows, self._rows_title = node_rows, title
            put(self, _rows=scene.rows_scene(self._drawn_rows(), title))
            self._open_tree()

    @traitlets.validate("color", "weight", "max_depth", "trees", "opacity")
    def _check(self, proposal: Any) -> Any:
        name, value = proposal["trait"].name, proposal["value"]
        if name in ("color", "weight"):
            choices = colours.colourings(self._splits) if name == "color" else ("trees", "rows")
            check_choice(name, value, tuple(choices))
        elif name != "trees" and value <= 0:
            raise InputError(f"{name} must be positive, not {value}.")
        elif name == "trees" and value is not None:
            value = (value[0], value[-1]) if isinstance(value, range) and value else value
            if np.shape(value) != (2,) or np.asarray(value).dtype.kind not in "iu":
                raise InputError(f"trees must be (first, last) or None, not {value!r}.")
            return [int(end) for end in value]
        return value

    def _figure_size(self) -> tuple[float, float]:
        n_levels = int(self._layout.depth.max(initial=0)) + 1
        return max(6, 2 + 1.1 * len(self._order[:FIGURE_COLUMNS])), min(1.5 + 0.7 * n_levels, 40)

    def _drawn_rows(self) -> Array:
        return np.asarray(self._splits.gather(self._node_rows)[self._layout.split])

    def _lay_out(self, _: Any = None) -> None:
        splits = self._splits
        kept = splits.depth < self.max_depth
        if self.trees is not None:
            kept &= (splits.tree >= self.trees[0]) & (splits.tree <= self.trees[1])
        if self._only_class >= 0:
            kept &= splits.with_ancestors(colours.majority_class(splits) == self._only_class)
        self._layout = lay_out(splits, kept)
        with self.hold_sync():  # these must reach the browser together
            self._scene = scene.layout_scene(splits, self._layout)
            self._rows = scene.rows_scene(self._drawn_rows(), self._rows_title)
            self._colour()
            self._mark()

    def _mark(self, _: Any = None) -> None:
        put(self, _marked=np.flatnonzero(np.isin(self._layout.split, self.selected)).tolist())

    def _select_marked(self, _: Any) -> None:
        if not is_being_put(self):
            self.selected = self._layout.split[self._marked]

    def _colour(self, _: Any = None) -> None:
        self._colouring = colours.colour(
            self._splits, self._layout.split, self.color, self.only_class
        )
        self._colours = scene.colour_scene(self._colouring)

    def _open_tree(self, _: Any = None) -> None:
        diagram = {}
        if self.selected:
            split = self.selected[0]
            diagram = tree_diagram(self._splits, split, self._node_rows[self._splits.model[split]])
        put(self, _diagram=diagram)

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        try:
            if message["ask"] == "importance":
                self._order, self._notice = self._splits.by_importance, ""
            elif message["ask"] == "crossings":
                self.reduce_crossings()
            elif message["ask"] == "subgroups":
                found = self.subgroups(top=20)
                rows = found[["subgroup", "trees", "routes", "rows"]].to_numpy().tolist()
                headers = ["Subgroup", "Trees", "Routes", self._rows_title.capitalize()]
                self._subgroups = {
                    "headers": headers,
                    "rows": rows,
                    "splits": list(found["splits"]),
                }
        except Exception as error:  # nobody would see it raised
            self._notice = error_text(error)


_OPTIONS = ("columns", "color", "weight", "opacity", "max_depth", "trees", "only_class", "selected")
