"""From the counts at the leaf states to means of the additive score."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from treeexplore.arrays import Array, distinct, in_units_of
from treeexplore.dominance import dominated_sums
from treeexplore.engine.corners import Axis, Grid, running_sums
from treeexplore.engine.plan import Lattice, Leaves, Summary
from treeexplore.engine.trees import CodedTrees
from treeexplore.engine.walks.chunk import Chunk

Corners = tuple[Array, Array]  # ascending places, and the (groups, places) amounts added there


class Totals:
    """Sums on one grid. A corner's place is ``(limb * n_outputs + output) * n_cells + cell``.
    Counts come ``in_units_of`` their group's weight, so that no scale of weights overflows."""

    def __init__(self, trees: CodedTrees, lattice: Lattice, axes: Mapping[int, Axis]) -> None:
        self.grid, self._lattice, self._limbs = Grid(trees, lattice, axes), lattice, trees.limbs
        self._limb_size = trees.n_outputs * self.grid.n_cells

    def corners(self, chunk: Chunk, counts: Array) -> Corners:
        """What a chunk's (groups, leaves) counts add."""
        grid, leaves, trees = self.grid, chunk.leaves, chunk.leaves.trees
        edges, places, amounts = chunk.corners or grid.edge_corners(leaves), [], []
        # Leaves that share a box are summed first, unless that would round a huge one.
        box = leaves.box if len(self._limbs) == 1 else np.arange(len(leaves.box))
        for states, slots, sums in _box_sums(leaves, box, counts):
            output = trees.tree_output.take(trees.tree.take(leaves.node.take(states)))
            origin = output.astype(np.intp) * grid.n_cells
            for terms in grid.terms(leaves, edges, states, slots):
                touched, place = distinct(terms.cell + origin.take(terms.owner), self._limb_size)
                for column, by_group in enumerate(sums):
                    cut = (self._limbs.split(g.take(terms.owner) * terms.factor) for g in by_group)
                    added = [[np.bincount(place, limb, len(touched)) for limb in g] for g in cut]
                    for limb, own in enumerate(zip(*added, strict=True)):
                        places.append(touched + column * grid.n_cells + limb * self._limb_size)
                        amounts.append(own)
        touched, place = distinct(np.concatenate(places), len(self._limbs) * self._limb_size)
        merged = np.concatenate(amounts, axis=1)
        return touched, np.stack([np.bincount(place, row, len(touched)) for row in merged])

    def means(
        self, found: Iterable[tuple[list[int], Corners]], weight: Array, wanted: Sequence[Summary]
    ) -> list[Array]:
        """For each summary, (groups, outputs, points...), from the corners of some groups each."""
        grid, flat = self.grid, np.zeros((len(weight), len(self._limbs) * self._limb_size))
        for groups, (places, amounts) in found:
            flat[np.ix_(np.array(groups), places)] += amounts
        sums, components = flat.reshape(len(weight), len(self._limbs), -1, grid.n_cells), {}
        for i, part in enumerate(self._lattice.components):
            values = sums[..., grid.starts[i] : grid.starts[i + 1]]
            values = values.reshape(*sums.shape[:3], *grid.shapes[i])
            running_sums(values, range(3, values.ndim))
            components[part] = grid.features[i], values
        whole, results = np.where(weight > 0, in_units_of(weight, weight), 1), []
        for summary in wanted:
            ordered = sorted(summary)
            total = np.zeros((*sums.shape[:3], *(grid.axes[f].size for f in ordered)))
            for part in self._lattice.components_of(summary):
                features, values = components[part]
                total += values[(..., *(slice(None) if f in features else None for f in ordered))]
            total = total.sum(axis=1) if len(self._limbs) > 1 else total[:, 0]
            total /= whole.reshape(-1, *[1] * (total.ndim - 1))
            results.append(total.transpose(0, 1, *(2 + ordered.index(f) for f in summary)))
        return results

    def at_rows(self, found: list[Corners], weight: float, part: Summary) -> Array:
        """(outputs, rows) one group's mean in a component of one or two features, read at each
        row's own values, from which the axes were made."""
        grid, axes = self.grid, [self.grid.axes[feature] for feature in sorted(part)]
        own, values = grid.starts[self._lattice.number[tuple(sorted(part))] :][:2], []
        for first in range(0, len(self._limbs) * self._limb_size, grid.n_cells):
            runs = [(p, a[0], slice(*p.searchsorted(first + own))) for p, a in found]
            cells = np.concatenate([places[run] for places, _, run in runs]) - first - own[0]
            amounts = np.concatenate([amounts[run] for _, amounts, run in runs])
            if len(axes) == 1:
                sums = np.bincount(cells, amounts, axes[0].size).cumsum().take(axes[0].inverse)
            else:
                p, q = np.divmod(cells, axes[1].size)
                sums = dominated_sums(p, q, amounts, axes[0].inverse, axes[1].inverse)
            values.append(sums / in_units_of(weight, np.array(weight)))
        return np.asarray(np.reshape(values, (len(self._limbs), -1, len(sums))).sum(axis=0))


def _box_sums(
    leaves: Leaves, box_of: Array, counts: Array
) -> Iterator[tuple[Array, list[int], list[list[Array]]]]:
    """Value times count, summed over the leaf states that share a box, and then less what the
    smaller components already count. Yields a leaf state for each box, the slots that bound the
    boxes, and [width][groups] (boxes,) sums."""
    lattice = leaves.lattice
    n_common, size = len(lattice.common), lattice.size.take(leaves.label)
    for n_own in range(lattice.order + 1):
        states = np.flatnonzero(size == n_own)
        boxes, box = distinct(box_of.take(states), int(box_of.max()) + 1)
        sample = np.empty(len(boxes), dtype=np.intp)
        sample[box] = states
        value = leaves.trees.value.take(leaves.node.take(states), axis=0).T
        for dropped, smaller in leaves.dropping(states, n_own):
            slots = [slot for slot in range(n_common + n_own) if slot - n_common not in dropped]
            signed = counts.take(smaller, axis=1) * (-1) ** len(dropped)
            yield sample, slots, [[np.bincount(box, row * v) for row in signed] for v in value]
