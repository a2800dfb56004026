"""A layout in the form that the browser draws, for the widget and for the saved report alike."""

from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.scripts import packed
from treeexplore.trace.colours import Colouring
from treeexplore.trace.layout import SLOT, Layout
from treeexplore.trace.splits import Splits

DEFAULT_LEVELS = 10
DEFAULT_SPLITS = 600_000


def default_levels(splits: Splits, most_splits: int = DEFAULT_SPLITS) -> int:
    within = np.cumsum(np.bincount(splits.depth, minlength=1))[:DEFAULT_LEVELS] <= most_splits
    return max(1, int(within.sum()))


def layout_scene(splits: Splits, layout: Layout) -> dict[str, Any]:
    boxes: dict[int, dict[int, Any]] = {}
    for (feature, depth), shares in layout.boxes.items():
        boxes.setdefault(feature, {})[depth] = packed(np.round(255 * shares), "u1")
    # The order of the layout fixes each split's parent, side, depth and tree, given which of its
    # own sides lead on. Sending only that halves the message.
    children = np.flatnonzero(layout.parent >= 0)
    sides = np.bincount(layout.parent[children], 1 << layout.side[children], len(layout.split))
    return {
        "rootTrees": packed(splits.any_tree[layout.split[layout.parent < 0]], "i4"),
        "sides": packed(sides, "u1"),
        "feature": packed(layout.feature, "u1" if len(splits.features) <= 256 else "i4"),
        "position": packed(np.round(65535 * layout.position), "u2"),
        "rule": packed(layout.rule if (layout.rule >= 0).any() else [], "i4"),
        "threshold": packed(splits.threshold[layout.split], "f4"),
        "rules": layout.rules,
        "slot": SLOT,
        "titles": [feature.title for feature in splits.features],
        "axes": {
            str(feature): {
                "extent": axis.extent,
                "ticks": axis.ticks,
                "labels": axis.labels,
                "hasSlot": axis.has_slot,
                "boxes": {str(depth): box for depth, box in boxes.get(feature, {}).items()},
            }
            for feature, axis in layout.axes.items()
        },
        "models": [[str(member.name), member.forest.n_trees] for member in splits.members],
        "totals": {
            "splits": len(splits),
            "features": len(splits.by_importance),
            "levels": int(splits.depth.max(initial=-1)) + 1,
        },
    }


def colour_scene(colouring: Colouring) -> dict[str, Any]:
    return {
        **colouring._asdict(),
        "entry": packed(colouring.entry if colouring.names else [], "u1"),
    }


def rows_scene(rows: Array, title: str) -> dict[str, Any]:
    """``rows`` has one number for each drawn split."""
    return {"title": title, "counts": packed(rows, "f4")}
