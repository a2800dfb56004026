"""A trace plot for a page that has no kernel."""

from collections.abc import Hashable
from typing import Any

from treeexplore.compute.sources import LocalSource
from treeexplore.trace import colours, scene
from treeexplore.trace.layout import lay_out
from treeexplore.trace.members import Member
from treeexplore.trace.splits import Splits


def static_state(
    members: list[Member], order: list[Hashable], *, least_rows: int, most_splits: int
) -> dict[str, Any]:
    splits = Splits(members)
    levels = scene.default_levels(splits, most_splits)
    layout = lay_out(splits, splits.depth < levels)
    by = colours.usual_colouring(splits)
    member = members[0]
    is_local = isinstance(member.source, LocalSource)
    rows = member.rows_at_nodes() if is_local else member.forest.cover
    return {
        "_marked": [],
        "color": by,
        "weight": "rows",
        "opacity": 1,
        "max_depth": levels,
        "_order": splits.by_importance,
        "_scene": scene.layout_scene(splits, layout),
        "_colours": scene.colour_scene(colours.colour(splits, layout.split, by, None)),
        "_rows": scene.rows_scene(
            rows[splits.node[layout.split]], "rows" if is_local else "training weight"
        ),
        "_choices": {"colours": [by], "classes": [], "live": False},
        "_diagram": {},
        "_subgroups": {},
    }
