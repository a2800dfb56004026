"""A trace plot to publish: all the state that the browser needs, and nothing about a few rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from treeexplore.trace import colours, scene
from treeexplore.trace.drawing import counted, default_levels, draw_up
from treeexplore.trace.members import Member
from treeexplore.trace.rules import Rules
from treeexplore.trace.splits import Splits


def static_state(
    members: list[Member], order: list[Hashable], *, least_rows: int, most_splits: int
) -> dict[str, Any]:
    """The traits of ``renderTrace``. ``order`` names the features, the most important first.

    No split is drawn that fewer than ``least_rows`` rows reach, and one that has so small a branch
    is drawn without its rule. The words name no value or label that so few rows hold. Counts
    are rounded to that many, or two nearly equal cuts would tell of the one row between them.
    """
    members = [member.on_weighted_rows() for member in members]
    splits = Splits(members)
    at_nodes = [member.rows_at_nodes() for member in members]
    rows = splits.gather(at_nodes)
    smaller_branch = splits.gather(
        [n[m.forest.children].min(axis=1) for m, n in zip(members, at_nodes, strict=True)]
    )
    allowed, withheld = rows >= least_rows, smaller_branch < least_rows
    n_levels = default_levels(splits, most_splits)
    drawing = draw_up(splits, Rules(splits, least_rows, withheld), n_levels, allowed=allowed)
    drawn, caption = drawing.layout.split, drawing.caption
    if withheld.any():
        caption += (
            f" So that no fewer than {least_rows} rows can be told apart, "
            f"{counted(np.count_nonzero(~allowed), 'split')} are left out, and "
            f"{np.count_nonzero(withheld[drawn]):,} sit under NA without their rules."
        )
    layout = scene.layout_scene(replace(drawing, caption=caption))
    titles = enumerate(layout["titles"])
    layout["titles"] = [title if f in drawing.layout.axes else "" for f, title in titles]
    title = f"{members[0].rows_title} (to the nearest {least_rows})"
    by = colours.usual_colouring(splits)
    return {
        "color": by,
        "weight": drawing.usual_weight,
        "edges": drawing.usual_edges,
        "opacity": 1,
        "n_columns": None,
        "max_depth": n_levels,
        "_first_column": 0,
        "_order": [f for f in splits.in_order(order) if f in drawing.layout.axes],
        "_marked": {"splits": [], "sides": []},
        "_scene": layout,
        "_colours": scene.colour_scene(colours.colour(splits, drawn, by, None)),
        "_rows": scene.rows_scene(least_rows * np.round(rows[drawn] / least_rows), title),
        "_choices": {"colours": [by], "classes": [], "live": False},
        "_diagram": {},
        "_subgroups": {},
    }
