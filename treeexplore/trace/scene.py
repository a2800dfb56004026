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
    return {
        "split": packed(layout.split, "i4"),
        "feature": packed(layout.feature, "u2" if len(splits.features) < 1 << 16 else "i4"),
        "depth": packed(layout.depth, "u2"),
        "position": packed(np.round(65535 * layout.position), "u2"),
        "parent": packed(layout.parent, "i4"),
        "side": packed(layout.side, "u1"),
        "rule": packed(layout.rule if (layout.rule >= 0).any() else [], "i4"),
        "threshold": packed(splits.threshold[layout.split], "f4"),
        "tree": packed(splits.any_tree[layout.split], "u2" if splits.n_trees < 1 << 16 else "i4"),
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
    return {**colouring._asdict(), "entry": packed(colouring.entry, "u1")}


def rows_scene(rows: Array, title: str) -> dict[str, Any]:
    """``rows`` has one number for each drawn split."""
    return {"title": title, "counts": packed(rows, "f4")}
