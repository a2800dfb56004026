"""The trace plot widget."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import traitlets

from treeexplore.arrays import Array, offsets
from treeexplore.data.column import show
from treeexplore.errors import InputError, check_choice, import_extra, suggestion
from treeexplore.live.session import error_text
from treeexplore.scripts import script
from treeexplore.trace import colours, scene
from treeexplore.trace.diagram import tree_diagram
from treeexplore.trace.drawing import default_levels, draw_up
from treeexplore.trace.forms import model_cuts
from treeexplore.trace.members import Member, importance_order, read_members
from treeexplore.trace.ordering import count_crossings, fewer_crossings
from treeexplore.trace.picture import Look, trace_picture
from treeexplore.trace.rules import Rules
from treeexplore.trace.shapes import Shapes
from treeexplore.trace.splits import Splits
from treeexplore.trace.subgroups import Branches, recurring_subgroups
from treeexplore.trace.viewport import Viewport
from treeexplore.widgets.base import ScriptWidget, is_being_put, put
from treeexplore.widgets.notebook import Shown, svg_image

_OPTIONS = (
    "columns", "n_columns", "color", "weight", "edges", "opacity", "max_depth", "trees",
    "only_class", "selected",
)  # fmt: skip
_CHOICES = {"weight": ("trees", "rows", "gain"), "edges": ("single", "bundled")}
_PIXELS_PER_INCH = 100


def trace_plot(
    models: Any, X: Any = None, *, allow_pickle: bool = False, **options: Any
) -> "TracePlot":
    """Every split of one or more tree models, on a grid of features and depths.

    Parameters
    ----------
    models : a fitted model, the path of a model file, or a list or dict of them
        Several models, from any libraries, share one grid. A dict's keys name them.
    X : table of shape (rows, columns), optional
        Adds the data's ranges and the rows at each split, and lets each rule use the shortest
        number that divides this table as the model does.
    allow_pickle : bool, default False
        Whether a path may be a pickle, which can run any code.
    **options
        The first value of any attribute of `TracePlot`, such as ``color`` or ``columns``.

    Returns
    -------
    TracePlot
        A widget. Make it a cell's last line to see it.

    Examples
    --------
    >>> plot = te.trace_plot(model, X, weight="gain")
    >>> plot.selected = plot.splits.query("depth == 0 and feature == 'age'")
    >>> plot.save("trace.png")
    """
    return TracePlot(read_members(models, X, allow_pickle=allow_pickle), **options)


class SliceLink(NamedTuple):
    """What a dashboard tells its trace plot."""

    order: Sequence[Hashable]  # the features' names, the most important first
    count_rows: Callable[[], list[Array]]  # for each model, the slice's rows at each node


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
        if isinstance(value, Branches):
            return Branches(value, value.is_left)
        return list(dict.fromkeys(given.tolist()))


class TracePlot(Shown, ScriptWidget):
    """The widget that `trace_plot` makes. Set an attribute, and the picture follows.

    Columns are features and rows are depths. A bar marks the splits at a cut point, and an edge
    joins a split to one that follows it. Features without a column share the last one.

    Parameters
    ----------
    members, link, **options
        Filled in by `trace_plot`, and by the dashboard for its own plot.

    Attributes
    ----------
    splits : DataFrame
        One row a split, with its rule.
    selected : list of int
        Positions in ``splits``. Assign positions, a mask, some rows of ``splits``, or the
        ``splits`` of one row of `subgroups`.
    columns : list
        The features, from left to right.
    n_columns : int or None
        How many of them are in view. None fits as many as keep their axes readable.
    color : {"none", "class", "value", "round", "model"}
    weight : {"trees", "rows", "gain"}
        What a split counts for: one, its rows, or its share of the variance between leaves.
        Large boosters start with "gain".
    edges : {"single", "bundled"}
        Each edge on its own, or one band between two cells. Large models start bundled.
    opacity : float
        A factor on the automatic opacity.
    max_depth : int
        The number of levels that are drawn.
    trees : (first, last) or None
        The trees that are drawn, within each model.
    only_class : label or None
        Draw only the splits that favour this class, and the paths to them.

    Examples
    --------
    >>> plot = te.trace_plot(model, X)
    >>> plot.trees = (0, 49)
    >>> plot.n_columns = len(plot.columns)  # the overview of all features
    """

    _esm = script("trace")

    selected = _Indices()
    n_columns = traitlets.Int(None, allow_none=True).tag(sync=True)
    color = traitlets.Unicode("none").tag(sync=True)
    weight = traitlets.Unicode("trees").tag(sync=True)
    edges = traitlets.Unicode("single").tag(sync=True)
    opacity = traitlets.Float(1.0).tag(sync=True)
    max_depth = traitlets.Int(1).tag(sync=True)
    trees = traitlets.Any(None).tag(sync=True)

    _only_class = traitlets.Int(-1).tag(sync=True)
    _marked = traitlets.Dict().tag(sync=True)  # the selection, as positions in the layout
    _order = traitlets.List[int]().tag(sync=True)
    _first_column = traitlets.Int(0).tag(sync=True)
    _width = traitlets.Int(1200).tag(sync=True)  # on screen, which a saved picture then has too
    _scene = traitlets.Dict().tag(sync=True)
    _colours = traitlets.Dict().tag(sync=True)
    _rows = traitlets.Dict().tag(sync=True)
    _choices = traitlets.Dict().tag(sync=True)
    _highlighted = traitlets.Int(-1).tag(sync=True)
    _is_stale = traitlets.Bool(False).tag(sync=True)  # the rows are not yet those of the slice
    _diagram = traitlets.Dict().tag(sync=True)
    _subgroups = traitlets.Dict().tag(sync=True)
    _notice = traitlets.Unicode().tag(sync=True)

    def __init__(
        self, members: list[Member], link: SliceLink | None = None, **options: Any
    ) -> None:
        for name in set(options) - {*_OPTIONS}:
            raise InputError(f"trace_plot has no option {name!r}. {suggestion(name, _OPTIONS)}")
        self._splits = splits = Splits(members)
        self._rules = Rules(splits)
        self._classes = colours.classes(splits) if len(colours.classes(splits)) > 1 else []
        self._by_importance = splits.in_order(link.order if link else importance_order(members))
        # A dashboard counts its slice in the background, and on demand if that is not done.
        self._link, is_linked = link, link is not None
        self._node_rows = [m.forest.cover if is_linked else m.rows_at_nodes() for m in members]
        self._rows_title, self._is_stale = members[0].rows_title, is_linked
        self._counts: Array | None = None
        self._listed: pd.DataFrame | None = None  # the subgroups on screen
        self._choices = {
            "colours": colours.colourings(splits),
            "classes": list(map(show, self._classes)),
            "live": True,
            "linked": is_linked,
        }
        self.color, self.max_depth = colours.usual_colouring(splits), default_levels(splits)
        self._order = self._by_importance
        for name, value in options.items():
            setattr(self, name, value)
        self._lay_out()
        self._open_tree()
        self.edges = options.get("edges", self._drawing.usual_edges)
        self.weight = options.get("weight", self._drawing.usual_weight)
        super().__init__()  # only now, so that the first message holds the whole picture
        self.observe(self._lay_out, ["max_depth", "trees", "_only_class"])
        self.observe(self._colour, "color")
        self.observe(self._open_tree, "selected")
        self.observe(self._mark, "selected")
        self.observe(self._select_marked, "_marked")
        self.observe(self._renew_picture, ["_order", "_only_class", *_OPTIONS])
        self.on_msg(self._receive)

    @cached_property
    def splits(self) -> pd.DataFrame:
        """One row a split.

        ``model``, ``tree``, ``node`` and ``depth`` place it, and ``parent`` is the parent's
        ``node``, or -1 at a root. ``rule`` is the condition for its left branch, in words.

        A number goes left where ``x <= threshold``, exactly. The same in the library's own terms
        is ``x operator cut``, with ``operator`` "<" or "<=", which tells where a value equal to
        ``cut`` goes. A split on categories has none of the three.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.splits.query("depth == 0")["rule"].value_counts()
        """
        frame = self._splits.to_frame()
        cut, is_left = model_cuts(frame["threshold"].to_numpy())
        operator = pd.Series(np.where(is_left, "<=", "<")).where(~np.isnan(cut))
        return frame.assign(operator=operator, cut=cut, rule=self._rules.left_texts())

    @property
    def columns(self) -> list[Hashable]:
        """The features from left to right. Any that an assignment omits share the last column.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.columns = ["age", "hours"]
        """
        return [self._splits.features[feature].name for feature in self._order]

    @columns.setter
    def columns(self, names: Iterable[Hashable]) -> None:
        number = {feature.name: i for i, feature in enumerate(self._splits.features)}
        names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        for name in (name for name in names if name not in number):
            raise InputError(f"The model has no feature {name!r}. {suggestion(name, number)}")
        put(self, _order=[number[name] for name in names], _first_column=0)

    @property
    def only_class(self) -> Hashable | None:
        """Draw only the splits that favour this class or output, and the paths to them.

        Examples
        --------
        >>> from lightgbm import LGBMClassifier
        >>> towns = LGBMClassifier(n_estimators=5, verbose=-1).fit(X[["age"]], X["town"])
        >>> plot = te.trace_plot(towns)
        >>> plot.only_class = "York"  # None draws all again
        """
        return None if self._only_class < 0 else self._classes[self._only_class]

    @only_class.setter
    def only_class(self, label: Hashable | None) -> None:
        if label is not None and label not in self._classes:
            raise InputError(
                f"The model has no class {label!r}. {suggestion(label, self._classes)}"
            )
        self._only_class = -1 if label is None else self._classes.index(label)

    def crossings(self) -> int:
        """The number of pairs of edges that cross, among those between two of ``columns``.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.crossings()
        """
        return count_crossings(self._layout, self._order)

    def reduce_crossings(self) -> tuple[int, int]:
        """Reorder the first 16 columns so that fewer edges cross.

        Returns
        -------
        (int, int)
            The number of crossings before and after.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> before, after = plot.reduce_crossings()
        """
        before = self.crossings()
        self._order = fewer_crossings(self._layout, self._order)
        after = self.crossings()
        self._notice = f"Crossings: {before:,} before, {after:,} after."
        return before, after

    def mask(self, split: Any = None) -> Array:
        """Which rows of X reach a split.

        Parameters
        ----------
        split : int, or anything that ``selected`` takes, optional
            By default, the selection. Of several splits, a row need reach only one. For a
            subgroup, the rows are the subgroup's own.

        Returns
        -------
        ndarray of bool, shape (rows,)

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> y[plot.mask(7)].mean()
        """
        chosen = self.selected if split is None else _Indices().validate(self, split)
        if not chosen:
            raise InputError("No split is selected.")
        members = self._splits.members
        return reduce(np.logical_or, (members[m].reaching(n) for m, n in self._nodes(chosen)))

    def rows(self, split: Any = None) -> Any:
        """The rows of X that reach a split, as a table of the same kind as X.

        Parameters
        ----------
        split : optional
            As for `mask`.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.rows(7).describe()
        """
        mask, part = self.mask(split), self._splits.members[0].part
        assert part is not None
        return part.table.take(np.flatnonzero(mask))

    def subgroups(self, *, max_depth: int = 4, top: int = 50) -> pd.DataFrame:
        """The groups of rows that the most trees form, whatever the order of their splits.

        Parameters
        ----------
        max_depth : int, default 4
            The most splits on the way to a subgroup.
        top : int, default 50
            How many to list.

        Returns
        -------
        DataFrame
            ``subgroup`` is its rule, ``trees`` the number that form it, ``routes`` the number of
            sequences of features that lead to it, and ``rows`` its size: in a dashboard, within
            the slice. Assign one row's ``splits`` to ``selected`` to select the subgroup.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.selected = plot.subgroups()["splits"][0]
        >>> plot.rows()
        """
        rows = self._link.count_rows() if self._is_stale and self._link else self._node_rows
        return recurring_subgroups(self._splits, self._rules, rows, max_depth, top)

    def plot(self, ax: Any = None) -> Any:
        """Draw what is on screen with matplotlib: the columns in view, the selection, the legend
        and the caption.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.plot().set_title("Every tree")
        """
        shapes = self._shapes()
        if ax is None:
            figure = import_extra("matplotlib.pyplot", "plot").figure(figsize=_inches(shapes))
            ax = figure.add_axes((0, 0, 1, 1))
        shapes.paint(ax)
        return ax

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what is on screen to a file.

        Parameters
        ----------
        path : str or path
            Its suffix, .png, .svg or .pdf, sets the format.

        Examples
        --------
        >>> plot = te.trace_plot(model, X)
        >>> plot.save("trace.svg")
        """
        check_choice("The file's suffix", Path(path).suffix.lower(), (".png", ".svg", ".pdf"))
        shapes = self._shapes()
        figure = import_extra("matplotlib.figure", "plot").Figure(_inches(shapes))
        shapes.paint(figure.add_axes((0, 0, 1, 1)))
        figure.savefig(path, dpi=2 * _PIXELS_PER_INCH)

    def close(self) -> None:
        """Remove the plot from every cell that shows it, and free its memory in the browser.

        Examples
        --------
        >>> te.trace_plot(model, X).close()
        """
        self._stay.end()
        super().close()

    def __repr__(self) -> str:
        return f"TracePlot({self._drawing.caption})"

    @traitlets.validate("color", "weight", "edges", "max_depth", "trees", "opacity", "n_columns")
    def _check(self, proposal: Any) -> Any:
        name, value = proposal["trait"].name, proposal["value"]
        if isinstance(value, str) and name != "trees":
            check_choice(name, value, _CHOICES.get(name) or tuple(colours.colourings(self._splits)))
        elif name == "trees" and value is not None:
            value = (value[0], value[-1]) if isinstance(value, range) and value else value
            if np.shape(value) != (2,) or np.asarray(value).dtype.kind not in "iu":
                raise InputError(f"trees must be (first, last) or None, not {value!r}.")
            return [int(end) for end in value]
        elif value is not None and not value > 0:
            raise InputError(f"{name} must be positive, not {value}.")
        return value

    def _nodes(self, chosen: list[int]) -> list[tuple[int, int]]:
        """The model and the node of each chosen split, or of its chosen branch."""
        splits = self._splits
        found = list(zip(splits.model[chosen].tolist(), splits.node[chosen].tolist(), strict=True))
        if not isinstance(chosen, Branches):
            return found
        return [
            (model, int(splits.members[model].forest.children[node, 1 - is_left]))
            for (model, node), is_left in zip(found, chosen.is_left, strict=True)
        ]

    def _show_rows(self, counts: Array, title: str) -> None:
        """``counts`` has the rows at the nodes of all the models, end to end."""
        if counts is not self._counts or title != self._rows_title:
            ends = offsets([member.forest.n_nodes for member in self._splits.members])
            self._counts, self._rows_title = counts, title
            self._node_rows = np.split(counts, ends[1:-1])
            put(self, _rows=scene.rows_scene(self._drawn_rows(), title))
            self._open_tree()
            self._list_subgroups()

    def _drawn_rows(self) -> Array:
        return np.asarray(self._splits.gather(self._node_rows)[self._layout.split])

    def _shapes(self) -> Shapes:
        layout, splits, rows = self._layout, self._splits, self._drawn_rows()
        view = Viewport(
            self._order,
            [feature.title for feature in splits.features],
            layout.axes,
            layout.n_levels,
            self._width,
            self._first_column,
            self.n_columns,
        )
        weight, title = np.ones(len(rows)), "the number of splits"
        if self.weight == "gain":
            weight, title = splits.gain[layout.split], "gain"
        elif self.weight == "rows" and rows.any() and not self._is_stale:
            weight, title = rows, self._rows_title
        marked = self._marked["splits"], self._marked["sides"]
        look = Look(weight, title, self._colouring, self.edges == "bundled", self.opacity, *marked)
        return trace_picture(self._drawing, view, look)

    def _picture(self) -> str:
        return svg_image(self._shapes().to_svg(), f"A trace plot. {self._drawing.caption}")

    def _renew_picture(self, _: Any) -> None:
        """A saved notebook shows what its code set. Redrawing for each click would slow them."""
        if not self._property_lock:
            self._stay.renew_pictures()

    def _lay_out(self, _: Any = None) -> None:
        only_class = None if self._only_class < 0 else self._only_class
        self._drawing = draw_up(self._splits, self._rules, self.max_depth, self.trees, only_class)
        self._layout = self._drawing.layout
        with self.hold_sync():  # these must reach the browser together
            self._scene = scene.layout_scene(self._drawing)
            self._rows = scene.rows_scene(self._drawn_rows(), self._rows_title)
            self._colour()
            self._mark()

    def _mark(self, _: Any = None) -> None:
        chosen, drawn = self.selected, self._layout.split
        marked, sides = np.flatnonzero(np.isin(drawn, chosen)), []
        if isinstance(chosen, Branches):
            is_left = dict(zip(chosen, chosen.is_left, strict=True))
            sides = [self._rules.side(split, is_left[split]) for split in drawn[marked].tolist()]
        put(self, _marked={"splits": marked.tolist(), "sides": sides})

    def _select_marked(self, _: Any) -> None:
        if not is_being_put(self):
            self.selected = self._layout.split[self._marked["splits"]]

    def _colour(self, _: Any = None) -> None:
        self._colouring = colours.colour(
            self._splits, self._layout.split, self.color, self.only_class
        )
        self._colours = scene.colour_scene(self._colouring)

    def _open_tree(self, _: Any = None) -> None:
        diagram = {}
        if self.selected:
            model, node = self._nodes(self.selected)[0]
            diagram = tree_diagram(self._splits, self._rules, model, node, self._node_rows[model])
        put(self, _diagram=diagram)

    def _list_subgroups(self) -> None:
        """Their counts follow the slice; which they are does not."""
        if self._listed is not None:
            rows = []
            for text, trees, routes, _, branches in self._listed.to_numpy().tolist():
                counts = [self._node_rows[model][node] for model, node in self._nodes(branches)]
                rows.append([text, trees, routes, round(np.mean(counts))])
            headers = ["Subgroup", "Trees", "Routes", self._rows_title.capitalize()]
            put(self, _subgroups={"headers": headers, "rows": rows})

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        try:
            if message["ask"] == "importance":
                put(self, _order=self._by_importance, _first_column=0, _notice="")
            elif message["ask"] == "crossings":
                self.reduce_crossings()
            elif message["ask"] == "subgroups":
                self._listed = self.subgroups(top=20)
                self._list_subgroups()
            elif message["ask"] == "subgroup" and self._listed is not None:
                self.selected = self._listed["splits"][message["row"]]
            elif message["ask"] == "split":
                self.selected = [message["split"]]
        except Exception as error:  # nobody would see it raised
            self._notice = error_text(error)


def _inches(shapes: Shapes) -> tuple[float, float]:
    return shapes.width / _PIXELS_PER_INCH, shapes.height / _PIXELS_PER_INCH
