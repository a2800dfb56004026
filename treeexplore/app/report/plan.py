"""Which features get a curve and which columns get bins, within the file's size."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from treeexplore.analyses.shared_grids import shared_grid
from treeexplore.analyses.study import Study
from treeexplore.app.report.bins import Bins, pool
from treeexplore.app.report.rulers import public_ruler, take_census
from treeexplore.charts.ruler import Ruler

SLICE_VALUES = 1_000_000  # float32: 5.3 MB as text
MOST_COLUMNS = 30  # that get bins unasked


@dataclass(frozen=True)
class Plan:
    rulers: dict[Hashable, Ruler]  # by the feature's name
    slicers: list[Bins]
    for_fit: list[Bins]  # the slicers and more, since the fit takes little room
    too_thin: list[str]  # the titles of would-be slicers that were pooled into one bin
    is_cut_short: bool  # whether more features could slice, but for the file's size


def make_plan(
    studies: Sequence[Study], features: Sequence[Hashable], named: Sequence[Hashable] | None
) -> Plan:
    """``named`` are the columns to slice by, if the caller chose them."""
    first = studies[0]
    axes = {name: shared_grid(studies, [name])[0] for name in features}
    cuts = dict.fromkeys(named or ()) | {name: axis.cuts for name, axis in axes.items()}
    census = take_census(first.source, cuts)
    rulers = {
        name: ruler
        for name, axis in axes.items()
        if (ruler := public_ruler(axis, census[name], len(studies)))
    }
    leading = list(rulers)[:MOST_COLUMNS]
    binnings = {
        name: Bins.of(
            axes[name].title if name in axes else str(name),
            census[name].profile,
            is_categorical=name in axes and axes[name].is_categorical,
        )
        for name in [*(named or ()), *leading]
    }
    wanted = named
    if wanted is None:
        n_lines = len(studies) * len(first.evaluator.outputs)
        values_a_bin = sum(n_lines * len(ruler.axis) + ruler.n_bars for ruler in rulers.values())
        sizes = values_a_bin * np.cumsum([len(bins) for bins in binnings.values()])
        wanted = leading[: max(1, int(np.count_nonzero(sizes <= SLICE_VALUES)))]

    published = [bins for name, bins in binnings.items() if name in wanted or first.has_y]
    pool(published, first.source)
    return Plan(
        rulers,
        slicers=[binnings[name] for name in wanted if len(binnings[name]) > 1],
        for_fit=[bins for bins in published if len(bins) > 1],
        too_thin=[binnings[name].title for name in wanted if len(binnings[name]) < 2],
        is_cut_short=named is None and len(wanted) < len(rulers),
    )
