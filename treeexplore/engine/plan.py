"""The states that a set of summaries needs, found before any row is seen.

A state is a node together with a set of freed features. At a split on a freed feature a row goes
both ways, so a leaf state holds the rows that reach the leaf for some value of those features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from treeexplore.arrays import Array
from treeexplore.engine.trees import CodedTrees
from treeexplore.errors import LimitError

Summary = tuple[int, ...]

MAX_ORDER = 5  # the states grow with its factorial


class Lattice:
    """The sets of freed features that some summaries need.

    Features that every summary has are ``common``: they are freed from the root. Any other is
    freed at the first split on it, so the summaries share the path above. A *component* is a
    sorted set of those other features. A *label* lists a component in the order in which a path
    meets its features. A state's *slots* are the common features followed by its label.
    """

    def __init__(self, summaries: Sequence[Summary], n_features: int) -> None:
        self.common = tuple(sorted(set.intersection(*map(set, summaries))))
        if max(map(len, summaries)) > len(self.common) + MAX_ORDER:
            raise LimitError(
                f"Summaries that are computed together can differ in at most {MAX_ORDER} features. "
                "Ask for the larger ones singly."
            )
        parts = {part for summary in summaries for part in self.components_of(summary)}
        self.components = sorted(parts, key=lambda part: (len(part), part))
        self.order = len(self.components[-1])
        self.n_slots = len(self.common) + self.order

        labels = [
            (label, i) for i, part in enumerate(self.components) for label in permutations(part)
        ]
        number = {label: i for i, (label, _) in enumerate(labels)}
        self.component = np.array([i for _, i in labels])  # (labels,)
        self.size = np.array([len(label) for label in number])  # (labels,)
        self.slots = np.array(  # (labels, slots) features; -2 pads, since -1 marks a leaf
            [self.common + label + (-2,) * (self.order - len(label)) for label in number],
            dtype=np.int32,
        ).reshape(len(number), self.n_slots)

        # The last row serves all the longest labels, which cannot grow.
        self._grown = np.full((int((self.size < self.order).sum()) + 1, n_features), -1, np.int32)
        for label, i in number.items():
            if label:
                self._grown[number[label[:-1]], label[-1]] = i
        self.is_freed = np.zeros(n_features + 1, dtype=bool)  # the extra entry is for leaves
        self.is_freed[self.slots[self.slots >= 0]] = True

    def components_of(self, summary: Summary) -> list[Summary]:
        own = sorted(set(summary) - set(self.common))
        return [part for size in range(len(own) + 1) for part in combinations(own, size)]

    def grow(self, labels: Array, features: Array) -> Array:
        """Each label with a feature appended, or -1 where no summary needs that."""
        grown: Array = self._grown[np.minimum(labels, len(self._grown) - 1), features]
        return grown


@dataclass(frozen=True, eq=False)
class Leaves:
    """The leaf states of a plan: all that is needed to turn counts into summaries.

    An *edge* is named by the node at its lower end; the root stands for "no edge".
    """

    trees: CodedTrees
    lattice: Lattice
    node: Array  # (leaves,)
    label: Array  # (leaves,)
    edge: Array  # (leaves, slots) the last edge on the path that tests the slot's feature
    without: Array  # (leaves, order) the leaf state that lacks this entry of the label
    splits: Array  # (splits,) the nodes that split on any freed feature
    previous: Array  # (splits,) the edge above each that tests the same feature, or -1

    def dropping(self, states: Array, size: int) -> Iterator[tuple[tuple[int, ...], Array]]:
        """For states with labels of this size: each subset of the label's entries, and the leaf
        states that lack those entries."""
        for n in range(size + 1):
            for dropped in combinations(range(size), n):
                smaller = states
                for entry in reversed(dropped):
                    smaller = self.without[:, entry].take(smaller)
                yield dropped, smaller


@dataclass(frozen=True, eq=False)
class Plan:
    """All states, level by level. The first ``trees.n_trees`` are the roots."""

    levels: list[slice]
    node: Array  # (states,)
    child: Array  # (states,) the left child state; the right one follows it; -1 at a leaf
    freed: Array  # (states,) whether the state's own split is left undecided
    born: Array  # (states,) the state that begins here by also freeing this split's feature, or -1
    lifted: Array  # (states,) that state whether or not it begins here, or -1
    leaf_states: Array  # (leaves,)
    leaves: Leaves

    def shares(self, is_open: Array | None) -> Array:
        """(states,) about what share of the rows reaches each state, going by the training rows.

        It is 0 below a freed edge that no grid point can pass, according to (nodes,) ``is_open``.
        Such states add to no summary, so the walks leave them out.
        """
        trees = self.leaves.trees
        cover = trees.cover + 1e-9  # so that an unknown cover divides evenly
        both = cover.take(trees.children[:, 0]) + cover.take(trees.children[:, 1])
        passing = np.maximum(cover / both.take(trees.parent), 1e-6).take(self.node)
        share = np.ones(len(self.node))
        below = self.child[self.freed]
        below = np.concatenate([below, below + 1])
        passing[below] = 1 if is_open is None else is_open.take(self.node.take(below))
        for level in self.levels:
            mothers = level.start + np.flatnonzero(self.born[level] >= 0)
            share[self.born.take(mothers)] = share.take(mothers)
            inner = share[level].take(np.flatnonzero(self.child[level] >= 0))
            inner[(inner > 0) & (inner < 1e-200)] = 1e-200  # only a closed edge may give 0
            children = slice(level.stop, level.stop + 2 * len(inner))
            share[children] = np.repeat(inner, 2) * passing[children]
        return share

    def leads_past_freed_split(self) -> Array:
        """(states,) whether a state is above or below a freed split. For a single summary."""
        leaves, leads = self.leaves, np.zeros(len(self.node), dtype=bool)
        leads[self.leaf_states] = (leaves.trees.parent.take(leaves.edge) >= 0).any(axis=1)
        for level in reversed(self.levels):
            inner = level.start + np.flatnonzero(self.child[level] >= 0)
            leads[inner] = leads.take(self.child.take(inner)) | leads.take(
                self.child.take(inner) + 1
            )
        return leads


def make_plan(trees: CodedTrees, lattice: Lattice) -> Plan:
    splits = np.flatnonzero(lattice.is_freed[trees.feature])
    previous = trees.previous_edge(splits)
    is_first = np.zeros(len(trees.feature), dtype=bool)
    is_first[splits[previous < 0]] = lattice.order > 0

    node = trees.starts[:-1]
    label = np.zeros(len(node), dtype=np.intp)
    edge = np.repeat(node[:, None], lattice.n_slots, axis=1)
    without = np.zeros((len(node), lattice.order), dtype=np.intp)  # positions within the level
    start, levels, states, ends = 0, [], [], []
    while len(node):
        mothers = np.flatnonzero(is_first.take(node))
        born = np.full(len(node), -1)
        if len(mothers):
            grown = lattice.grow(label.take(mothers), trees.feature.take(node.take(mothers)))
            mothers, grown = mothers[grown >= 0], grown[grown >= 0]
            born[mothers] = len(node) + np.arange(len(mothers))
            links = born.take(without.take(mothers, axis=0))
            links[np.arange(len(mothers)), lattice.size.take(grown) - 1] = mothers
            node = np.concatenate([node, node.take(mothers)])
            label = np.concatenate([label, grown])
            edge = np.concatenate([edge, edge.take(mothers, axis=0)])
            without = np.concatenate([without, np.maximum(links, 0)])
            born = np.concatenate([np.where(born < 0, -1, born + start), np.full(len(mothers), -1)])

        feature = trees.feature.take(node)
        inner, outer = np.flatnonzero(feature >= 0), np.flatnonzero(feature < 0)
        stop = start + len(node)
        first_child = np.full(len(node), -1)
        first_child[inner] = np.arange(0, 2 * len(inner), 2)
        freeing, slot = np.divmod(
            np.flatnonzero(lattice.slots.take(label, axis=0) == feature[:, None]),
            max(lattice.n_slots, 1),
        )
        freed = np.zeros(len(node), dtype=bool)
        freed[freeing] = True
        own = slot >= len(lattice.common)
        lifted = np.full(len(node), -1)
        lifted[without[freeing[own], slot[own] - len(lattice.common)]] = start + freeing[own]
        levels.append(slice(start, stop))
        states.append((node, np.where(feature < 0, -1, first_child + stop), freed, born, lifted))
        ends.append(
            (
                outer + start,
                label.take(outer),
                edge.take(outer, axis=0),
                without.take(outer, axis=0) + start,
            )
        )

        parents = np.repeat(inner, 2)
        node = trees.children.take(node.take(inner), axis=0).ravel().astype(np.intp)
        label, edge = label.take(parents), edge.take(parents, axis=0)
        without = np.maximum(first_child.take(without.take(parents, axis=0)), 0)
        without[1::2] += 1
        below = first_child.take(freeing)
        edge[below, slot], edge[below + 1, slot] = node.take(below), node.take(below + 1)
        start = stop

    node, child, freed, born, lifted = map(np.concatenate, zip(*states, strict=True))
    leaf_states, label, edge, without = map(np.concatenate, zip(*ends, strict=True))
    leaf_number = np.zeros(len(node), dtype=np.intp)
    leaf_number[leaf_states] = np.arange(len(leaf_states))
    leaves = Leaves(
        trees, lattice, node[leaf_states], label, edge, leaf_number.take(without), splits, previous
    )
    return Plan(levels, node, child, freed, born, lifted, leaf_states, leaves)
