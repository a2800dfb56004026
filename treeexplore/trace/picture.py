"""What the browser shows, as shapes for a file or a saved notebook. It follows trace-draw.js."""

import re
import textwrap
from typing import NamedTuple

import numpy as np

from treeexplore.arrays import Array
from treeexplore.trace.colours import Colouring
from treeexplore.trace.drawing import Drawing, counted
from treeexplore.trace.layout import SLOT, ColumnAxis
from treeexplore.trace.shapes import Box, Line, Shapes, Text
from treeexplore.trace.viewport import SIZES, Viewport

INK, EDGE, MUTED, FAINT = "#111111", "#17365d", "#6e7681", "#dde1e6"
FADED = 0.3  # what is not selected
MOST_SINGLE_LINES = 600  # at a depth; more are merged with their neighbours
LEAST_LEAD = 0.25  # over an ordinary bundle, for one to get a label
LEAST_SHARED = 3  # trees, for a tick to say how many


class Look(NamedTuple):
    """The user's choices. Arrays have one entry for each drawn split."""

    weight: Array
    weight_title: str
    colouring: Colouring
    is_bundled: bool
    opacity: float
    marked: list[int]
    marked_sides: list[int]  # where the selection is one branch of each marked split


class _Layer(NamedTuple):
    """Splits to draw, each with the edge from its parent."""

    chosen: Array  # (drawn splits,) a mask
    palette: list[str]
    entry: Array  # (drawn splits,) positions in the palette
    alpha: float
    is_labelled: bool
    is_selection: bool = False


def trace_picture(drawing: Drawing, view: Viewport, look: Look) -> Shapes:
    return _Painter(drawing, view, look).shapes


class _Painter:
    def __init__(self, drawing: Drawing, view: Viewport, look: Look) -> None:
        self._drawing, self._view, self._look = drawing, view, look
        self._layout = layout = drawing.layout
        self._column = view.place[layout.feature]
        self._x = view.x(self._column, layout.position)
        self.shapes = Shapes(view.width, view.height)
        self._draw_grid()
        for layer in self._layers():
            for level in range(view.n_levels):
                own = np.arange(*layout.depth.searchsorted([level, level + 1]))
                own = own[layer.chosen[own] & (look.weight[own] > 0)]
                if len(own):
                    if level:
                        (self._bundles if look.is_bundled else self._edges)(layer, level, own)
                    self._bars(layer, level, own)
        self._draw_footer()

    def _layers(self) -> list[_Layer]:
        """Everything; or else everything faded, and over it the selection with its paths."""
        layout, look = self._layout, self._look
        palette, everything = look.colouring.colours or [EDGE], np.ones(len(layout.split), bool)
        if not look.marked:
            return [_Layer(everything, palette, look.colouring.entry, 1.0, True)]
        tree = self._drawing.splits.any_tree[layout.split]
        side = np.full(len(tree) + 1, -1)  # 2 for both; the last entry is a root's parent
        side[look.marked] = look.marked_sides or 2
        near = (side[layout.parent] == 2) | (side[layout.parent] == layout.side)
        path = np.array(look.marked)
        while len(path):
            near[path] = True
            path = np.unique(layout.parent[path[layout.parent[path] >= 0]])
        own_trees = np.isin(tree, tree[look.marked])
        return [
            _Layer(everything, [MUTED], 0 * tree, FADED, False),
            _Layer(own_trees & ~near, palette, look.colouring.entry, 1.5 * FADED, False),
            _Layer(near, [INK], 0 * tree, 1.0, True, is_selection=True),
        ]

    def _band(self, level: int) -> tuple[float, float]:
        return self._view.y(level - 1) + SIZES.box + 1, self._view.y(level) - SIZES.bar

    def _bundles(self, layer: _Layer, level: int, own: Array) -> None:
        (top, bottom), n = self._band(level), len(self._view.columns) + 1
        above, weight = self._layout.parent[own], self._look.weight[own]
        cells, which = np.unique(self._column[above] * n + self._column[own], return_inverse=True)
        by_entry = np.zeros((len(cells), len(layer.palette)))
        np.add.at(by_entry, (which, layer.entry[own]), weight)
        total, count = by_entry.sum(axis=1), np.bincount(which)
        starts, ends = (np.bincount(which, weight * self._x[i]) / total for i in (above, own))
        is_aside = ((cells // n == n - 1) | (cells % n == n - 1)) & (not layer.is_selection)
        order = np.lexsort((total, ~is_aside))
        share, alpha = np.zeros(len(cells)), np.zeros(len(cells))
        for group in filter(len, (order[is_aside[order]], order[~is_aside[order]])):
            share[group] = total[group] / total[group[-1]]
            alpha[group] = np.clip(1.5 / (share[group] + 0.1).sum(), 0.015, 0.2)
        named = np.append(share[order[~is_aside[order]]][::-1], np.zeros(SIZES.ordinary_rank))
        lead = (share - named[SIZES.ordinary_rank - 1]).clip(min=0) * ~is_aside
        alpha += 0.9 * lead**1.2 + 0.45 * layer.is_selection
        alpha *= layer.alpha * self._look.opacity
        for i in order.tolist():
            width = 0.6 + SIZES.widest_bundle * share[i] * (0.5 if is_aside[i] else 1)
            stripes = [(c, w / total[i]) for c, w in zip(layer.palette, by_entry[i], strict=True)]
            stripes, shift = [(MUTED, 1.0)] if is_aside[i] else stripes, -width / 2
            shade = min(alpha[i], 1.0)
            for colour, part in stripes:
                if part:
                    x1, x2 = (x[i] + shift + part * width / 2 for x in (starts, ends))
                    lift = (shift + part * width / 2) * -np.sign(x2 - x1)
                    self.shapes.lines.append(
                        Line(x1, top + lift, x2, bottom + lift, colour, shade, part * width, True)
                    )
                    shift += part * width
        placed: list[float] = []
        for i in order[: -SIZES.labelled - 1 : -1] if layer.is_labelled else ():
            x = (starts[i] + ends[i]) / 2
            if (
                count[i] > 1
                and lead[i] > LEAST_LEAD
                and all(abs(x - other) > 26 for other in placed)
            ):
                placed.append(x)
                text = Text(x, (top + bottom) / 2, f"{count[i]:,}", INK, 10, is_bold=True)
                self.shapes.texts.append(text._replace(has_halo=True))

    def _edges(self, layer: _Layer, level: int, own: Array) -> None:
        top, bottom = self._band(level)
        starts = self._x[self._layout.parent[own]] + 4.0 * self._layout.side[own] - 2
        for step in 2.0 ** np.arange(12):
            across, down = ((x / step).astype(np.int64) for x in (starts, self._x[own]))
            keys = (across << 32) + (down << 8) + layer.entry[own]
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            if len(first) <= MOST_SINGLE_LINES:
                break
        weight = np.bincount(which, self._look.weight[own])
        roots = self._look.weight[layer.chosen & (self._layout.depth == 0)].sum()
        alpha = (weight / max(weight.max(), roots / 10)) ** 0.6
        alpha /= max(1, alpha.sum() / (3 * len(self._view.columns) + 3))  # a crowded depth fades
        alpha = (alpha * layer.alpha * self._look.opacity).clip(0.5 * layer.is_selection + 0.02, 1)
        for i, shade in zip(first.tolist(), alpha.tolist(), strict=True):
            colour, end = layer.palette[layer.entry[own[i]]], self._x[own[i]]
            self.shapes.lines.append(Line(starts[i], top, end, bottom, colour, shade, 1.2, False))

    def _bars(self, layer: _Layer, level: int, own: Array) -> None:
        """The distribution of the cut points, and a count on the ticks that most trees share."""
        view, y = self._view, self._view.y(level)
        is_other = self._column[own] == len(view.columns)
        if is_other.any() and layer.is_labelled:
            x = self._x[own[is_other][0]]
            self.shapes.texts.append(
                Text(x, y - SIZES.bar / 2, counted(is_other.sum(), "split"), INK)
            )
        if not len(own := own[~is_other]):
            return
        step = view.column_width if view.is_narrow else SIZES.bin
        bins, which = np.unique((self._x[own] - SIZES.gutter) // step, return_inverse=True)
        heights = np.zeros((len(bins), len(layer.palette)))
        np.add.at(heights, (which, layer.entry[own]), self._look.weight[own])
        total = heights.sum(axis=1, keepdims=True)
        heights *= np.maximum(SIZES.bar * total / total.max(), 1.5) / total
        for x, stack in zip(SIZES.gutter + bins * step, heights, strict=True):
            if not self._look.is_bundled:  # so that every edge meets a tick
                colour, size = layer.palette[stack.argmax()], SIZES.bar + SIZES.box + 1
                tick = Box(x + step / 2 - 0.5, y - SIZES.bar, 1, size, colour, 0.3 * layer.alpha)
                self.shapes.marks.append(tick)
            for entry in np.flatnonzero(stack).tolist():
                top, colour = y - stack[: entry + 1].sum(), layer.palette[entry]
                self.shapes.marks.append(Box(x, top, step - 0.5, stack[entry], colour, layer.alpha))
        if layer.is_labelled and not view.is_narrow:
            self._count_shared(own, y)

    def _count_shared(self, own: Array, y: float) -> None:
        tree = self._drawing.splits.any_tree[self._layout.split[own]]
        rule = self._layout.rule[own].astype(np.int64)
        _, once = np.unique((rule << 32) + tree, return_index=True)
        _, first, n_trees = np.unique(rule[once], return_index=True, return_counts=True)
        placed: list[float] = []
        for i in np.argsort(-n_trees, kind="stable")[: SIZES.labelled].tolist():
            x = self._x[own[once[first[i]]]]
            if n_trees[i] >= LEAST_SHARED and all(abs(x - other) > 30 for other in placed):
                placed.append(x)
                x = min(x + 4, float(self._view.left(len(self._view.columns))) - 22)
                text = Text(x, y - SIZES.bar + 3, f"×{n_trees[i]:,}", INK, anchor="start")
                self.shapes.texts.append(text._replace(has_halo=True))

    def _draw_grid(self) -> None:
        view, shapes = self._view, self.shapes
        shapes.texts.append(Text(1, view.header - 8, "depth", MUTED, anchor="start"))
        for level in range(view.n_levels):
            shapes.texts.append(Text(SIZES.gutter / 2, view.y(level) - 5, str(level), MUTED, 10))
        top = view.header * view.is_narrow
        for column, feature in enumerate(view.columns):
            left = float(view.left(column))
            if column % 2:
                shapes.backdrop.append(
                    Box(left, top, view.column_width, view.bottom - top, FAINT, 0.3)
                )
            self._draw_name(column, self._drawing.splits.features[feature].title)
            if feature in self._layout.axes and not view.is_narrow:
                self._draw_axis(left, self._layout.axes[feature])
        if view.n_others:
            left = float(view.left(len(view.columns)))
            shapes.backdrop.append(
                Box(left, top, SIZES.other_column, view.bottom - top, FAINT, 0.7)
            )
            for i, line in enumerate(
                [f"{view.n_others:,} other", "feature" + "s" * (view.n_others > 1)]
            ):
                x = left + SIZES.other_column / 2
                shapes.texts.append(Text(x, top + 9 + 12 * i, line, MUTED, 11, is_bold=True))

    def _draw_name(self, column: int, title: str) -> None:
        view, texts = self._view, self.shapes.texts
        x = float(view.left(column)) + view.column_width / 2
        if not view.is_narrow:
            for i, line in enumerate(_two_lines(title, int(view.column_width / SIZES.letter))):
                texts.append(Text(x, 9 + 12 * i, line, INK, 10, is_bold=True))
            return
        title = _cut(title, int(SIZES.longest_name / SIZES.letter) + 3)
        angle = 90 if view.column_width < SIZES.upright_column else 60
        if view.column_width < SIZES.staggered_column and column % 2:
            texts.append(Text(x, view.bottom + 3, title, INK, 10, "end", angle))
        else:
            texts.append(Text(x, view.header - 4, title, INK, 10, "start", angle))

    def _draw_axis(self, left: float, axis: ColumnAxis) -> None:
        view, shapes = self._view, self.shapes
        start, end = (left + view.column_width * x for x in axis.extent)
        stride = int(np.ceil(30 * len(axis.ticks) / (end - start))) or 1
        for position, text in axis.ticks[::stride] + [(SLOT, "NA")] * axis.has_slot:
            shapes.texts.append(
                Text(left + view.column_width * position, view.header - 8, text, MUTED)
            )
        width = view.label_width(axis)
        if width < SIZES.least_label:
            text = f"{len(axis.labels):,} categories"
            shapes.texts.append(Text((start + end) / 2, view.header - 8, text, MUTED))
        for i, label in enumerate(axis.labels if width >= SIZES.least_label else ()):
            x = start + (i + 0.5) * width
            if width < SIZES.level_label:
                shapes.texts.append(
                    Text(
                        x,
                        view.header + 4,
                        _cut(label, SIZES.upright_labels // 5),
                        MUTED,
                        9,
                        "start",
                        90,
                    )
                )
            else:
                shapes.texts.append(Text(x, view.header - 8, _cut(label, int(width / 5)), MUTED))
        for level in range(view.n_levels):
            shapes.backdrop.append(Box(start, view.y(level), end - start, 1, FAINT))
            for i, share in enumerate(axis.shades.get(level, ())):
                size = width - (width > 4), SIZES.box - 1
                box = Box(start + i * width, view.y(level) + 2, *size, INK, 0.07 + 0.6 * share)
                shapes.backdrop.append(box)

    def _draw_footer(self) -> None:
        """The legend and the caption."""
        shapes, look, x = self.shapes, self._look, 4.0
        names, y = [f"{look.colouring.title}:", *look.colouring.names], shapes.height + 8
        entries = list(zip(names, ["", *look.colouring.colours], strict=True)) * bool(names[1:])
        entries += [("selected, with what leads to it and follows it", INK)] * bool(look.marked)
        for name, colour in entries:
            if x + 18 + SIZES.letter * len(name) > shapes.width:
                x, y = 4.0, y + 15
            if colour:
                shapes.marks.append(Box(x, y - 2.5, 14, 5, colour))
                x += 18
            shapes.texts.append(Text(x, y, name, MUTED, 11, "start"))
            x += SIZES.letter * len(name) + 12
        y += 16 * bool(entries)
        for line in textwrap.wrap(self._caption(), int(shapes.width / 6)):
            shapes.texts.append(Text(4, y, line, MUTED, 11, "start"))
            y += 15
        shapes.height = y

    def _caption(self) -> str:
        drawing, view, look = self._drawing, self._view, self._look
        parts = [drawing.caption]
        if n_unreached := np.count_nonzero(look.weight == 0):
            parts.append(f"No row reaches {n_unreached:,} of them, which are not drawn.")
        if view.n_others:
            parts.append(f"The last column pools {counted(view.n_others, 'more feature')}.")
        parts.append(
            f"{'Width' if look.is_bundled else 'Darkness'} and height show {look.weight_title}"
        )
        parts[-1] += " within a depth; ×n trees share a split" + (
            "; a number on a bundle counts its edges." if look.is_bundled else "."
        )
        if look.marked:
            trees = np.unique(drawing.splits.any_tree[self._layout.split[look.marked]])
            noun = "branch of " * bool(look.marked_sides)
            parts.append(
                f"Selected: {'one ' * bool(noun)}{noun}{counted(len(look.marked), 'split')} "
                f"in {counted(len(trees), 'tree')}."
            )
        return " ".join(parts)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: max(most - 1, 1)]}…"


def _two_lines(title: str, most: int) -> list[str]:
    """Broken after the last separator that fits, or else in the middle of a word."""
    if len(title) <= most:
        return [title]
    head = re.match(rf".{{2,{max(most - 1, 2)}}}[ _.\-/]", title)
    end = head.end() if head and len(title) - head.end() <= most else most
    return [title[:end], _cut(title[end:], most)]
