"""Everything that the user of a dashboard has chosen."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from treeexplore.live.selection import EVERYTHING, Selection
from treeexplore.model.node_table import Output

Method = Literal["dependence", "ale", "observed"]


@dataclass(frozen=True)
class View:
    selection: Selection = EVERYTHING
    dragging: Hashable = None  # the column whose brush is held
    pinned: Selection | None = None
    focused: tuple[int, ...] = ()  # the features with large curves
    listed: tuple[int, ...] = ()  # the overview's current page
    highlighted: int | None = None
    output: Output = "response"
    label: int = 0  # which of the model's outputs
    method: Method = "dependence"  # what the large curves show
    centered: bool = False
    shared_y: bool = True
    # These four are laid over the dependence only.
    split_by: Hashable = None
    spread: bool = False
    ice: bool = False
    row: int | None = None  # the position in X of a row whose own curves are shown

    @property
    def on_screen(self) -> list[int]:
        return list(dict.fromkeys(self.focused + self.listed))
