"""What a trace plot draws under the user's filters, and the caption that accounts for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array
from treeexplore.trace.colours import classes, majority_class
from treeexplore.trace.layout import TraceLayout, lay_out
from treeexplore.trace.rules import Rules
from treeexplore.trace.splits import Splits

DEFAULT_LEVELS = 10
DEFAULT_SPLITS = 600_000
MAX_LEVELS = 150  # a taller canvas than this needs is more than browsers allow
MOST_SINGLE_EDGES = 2500  # beyond this, thin edges are a haze
MOST_SINGLE_EDGES_IF_WIDE = 300
WIDE = 16  # features


@dataclass(frozen=True, eq=False)
class Drawing:
    splits: Splits
    rules: Rules
    layout: TraceLayout
    caption: str

    @property
    def usual_edges(self) -> str:
        is_wide = len(self.layout.axes) > WIDE
        most = MOST_SINGLE_EDGES_IF_WIDE if is_wide else MOST_SINGLE_EDGES
        return "bundled" if np.count_nonzero(self.layout.parent >= 0) > most else "single"

    @property
    def usual_weight(self) -> str:
        """Most of a large booster's splits are late corrections, which hide the few that matter."""
        is_boosted = all(member.forest.is_boosted for member in self.splits.members)
        return "gain" if is_boosted and self.usual_edges == "bundled" else "trees"


def default_levels(splits: Splits, most_splits: int = DEFAULT_SPLITS) -> int:
    within = np.cumsum(np.bincount(splits.depth, minlength=1))[:DEFAULT_LEVELS] <= most_splits
    return max(1, int(within.sum()))


def draw_up(
    splits: Splits,
    rules: Rules,
    n_levels: int,
    trees: Sequence[int] | None = None,
    only_class: int | None = None,
    allowed: Array | None = None,
) -> Drawing:
    """``trees`` is (first, last), and ``only_class`` a position in ``classes``. ``allowed`` masks
    out splits, with all below them, that the caller accounts for."""
    kept = np.ones(len(splits), dtype=bool) if allowed is None else allowed.copy()
    sizes = np.array([member.forest.n_trees for member in splits.members])
    subject = counted(sizes.sum(), "tree")
    if trees is not None:
        kept &= (splits.tree >= trees[0]) & (splits.tree <= trees[1])
        n_trees = (np.minimum(sizes, trees[1] + 1) - max(trees[0], 0)).clip(0).sum()
        subject = f"{n_trees:,} of {subject} ({trees[0]} to {trees[1]})"
    if len(splits.members) > 1:
        subject += f" in {len(splits.members):,} models"
    if only_class is not None:
        kept &= splits.with_ancestors(majority_class(splits) == only_class)
        subject += f", on the paths to class {classes(splits)[only_class]}"
    deeper = kept & (splits.depth >= min(n_levels, MAX_LEVELS))
    layout = lay_out(splits, rules, kept & ~deeper)
    n_edges = np.count_nonzero(layout.parent >= 0)
    caption = f"{subject}: {counted(len(layout.split), 'split')} and {counted(n_edges, 'edge')}."
    if deeper.any():
        caption += (
            f" Not drawn: {counted(deeper.sum(), 'deeper split')} with their edges, "
            f"down to depth {splits.depth[deeper].max()}."
        )
    return Drawing(splits, rules, layout, caption)


def counted(n: int | np.integer, noun: str) -> str:
    return f"{n:,} {noun}{'s' * bool(n != 1)}"
