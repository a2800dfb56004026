"""A drawing in the form that the browser reads, for the widget and for the saved report alike."""

from typing import Any

import numpy as np

from treeexplore.arrays import Array, runs
from treeexplore.data.wording import Bound, describe_ranges
from treeexplore.scripts import packed
from treeexplore.trace.colours import Colouring
from treeexplore.trace.drawing import MAX_LEVELS, Drawing
from treeexplore.trace.forms import Threshold
from treeexplore.trace.layout import SLOT
from treeexplore.trace.viewport import SIZES

_NUMBER = "\0"  # stands for a rule's number, which the browser fills in


def layout_scene(drawing: Drawing) -> dict[str, Any]:
    splits, layout = drawing.splits, drawing.layout
    is_used = np.bincount(layout.rule, minlength=1) > 0
    used = np.flatnonzero(is_used)
    # The order of the layout fixes each split's parent, side, depth and tree, given which of its
    # own sides lead on. Sending only that halves the message.
    children = np.flatnonzero(layout.parent >= 0)
    sides = np.bincount(layout.parent[children], 1 + layout.side[children], len(layout.split))
    gain = splits.gain[layout.split].astype(np.float32)
    return {
        "rootTrees": packed(splits.any_tree[layout.split[layout.parent < 0]], "i4"),
        "sides": packed(sides, "u1"),
        "rule": packed((np.cumsum(is_used) - 1)[layout.rule], "u2" if len(used) < 65536 else "i4"),
        "gain": packed((gain.view(np.uint32) + 0x8000) >> 16, "u2"),  # a float32's upper half
        "numbers": packed(drawing.rules.number[used], "f8"),
        "forms": _forms(drawing, used),
        "slot": SLOT,
        "sizes": SIZES._asdict(),
        "titles": [feature.title for feature in splits.features],
        "axes": {
            str(feature): {
                "extent": axis.extent,
                "span": axis.span,
                "ticks": axis.ticks,
                "labels": axis.labels,
                "hasSlot": axis.has_slot,
                "shades": {str(d): packed(np.round(255 * s), "u1") for d, s in axis.shades.items()},
            }
            for feature, axis in layout.axes.items()
        },
        "models": [[str(member.name), member.forest.n_trees] for member in splits.members],
        "caption": drawing.caption,
        "mostLevels": min(int(splits.depth.max(initial=-1)) + 1, MAX_LEVELS),
    }


def colour_scene(colouring: Colouring) -> dict[str, Any]:
    return {
        **colouring._asdict(),
        "entry": packed(colouring.entry if colouring.names else [], "u1"),
    }


def rows_scene(rows: Array, title: str) -> dict[str, Any]:
    """``rows`` has one number for each drawn split. Some models keep no counts."""
    dtype = "f4" if rows.max(initial=0) < 2**24 else "f8"
    return {"title": title, "counts": packed(rows if rows.any() else [], dtype)}


def _forms(drawing: Drawing, used: Array) -> list[list[Any]]:
    """Runs of rules, each as its length, its feature, its position, and the words of its sides.

    A model can have half a million thresholds, so those that differ only in their number share
    their words, which come cut in two where the number goes. They have no position of their own.
    """
    rules, found = drawing.rules, list[list[Any]]()
    starts, sizes = runs(rules.form[used])
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        feature, form = rules.forms[rules.form[used[start]]]
        domain = rules.domains[feature]
        if isinstance(form, Threshold) and domain.type.kind == "number":
            ends = (None, Bound(_NUMBER, form.is_after)), (Bound(_NUMBER, not form.is_after), None)
            texts = [
                describe_ranges(domain.title, [ends[side]], gaps=form.gap_side == side)
                for side in (0, 1)
            ]
            pieces = [text.rsplit(_NUMBER, 1) for text in texts]
            found.append([size, feature, None, *pieces])
            continue
        for rule in used[start : start + size].tolist():
            position = round(float(drawing.layout.rule_position[rule]), 4)
            found.append([1, feature, position, [rules.text(rule, 0)], [rules.text(rule, 1)]])
    return found
