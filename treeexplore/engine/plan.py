"""The states that a set of summaries needs, found before any row is seen.

A state is a node together with a set of freed features. At a split on a freed feature a row goes
both ways, so a leaf state holds the rows that reach the leaf for some value of those features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise, permutations

import numpy as np

from treeexplore.arrays import Array, offsets
from treeexplore.engine.memory import lazy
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
        self.number = {part: i for i, part in enumerate(self.components)}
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
    box: Array  # (leaves,) equal for the leaf states of a tree that have the same label and edges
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
    """All states, level by level. The first ``trees.n_trees`` are the roots.

    At the first split on a feature that its label could gain, a state is the *mother* of another
    at the same node and level, in which that feature is freed too.
    """

    trees: CodedTrees
    lattice: Lattice
    levels: list[slice]
    node: Array  # (states,)
    label: Array  # (states,)
    without: Array  # (states, order) the state at the same node that lacks this entry of the label
    child: Array  # (states,) the left child state; the right one follows it; -1 at a leaf
    above: Array  # (states,) the parent state, or the mother's; -1 on the first level
    mothers: Array  # (births,)
    born: Array  # (births,)
    freeing: Array  # the states whose own split is left undecided
    slot: Array  # the slot of each one's feature
    splits: Array  # as in Leaves
    previous: Array

    @lazy
    def is_tested(self) -> Array:
        """(states,) whether the state is at a split that is not left undecided."""
        is_tested = self.child >= 0
        is_tested[self.freeing] = False
        return is_tested

    @lazy
    def leaf_states(self) -> Array:
        return np.flatnonzero(self.child < 0)

    @lazy
    def leaves(self) -> Leaves:
        trees, states, below = self.trees, self.leaf_states, self.child.take(self.freeing)
        # States are numbered downwards, so the last edge on a path is the largest.
        edge = np.zeros((len(self.node), max(self.lattice.n_slots, 1)), dtype=np.int32)
        edge[: trees.n_trees] = np.arange(trees.n_trees)[:, None]
        edge[below, self.slot], edge[below + 1, self.slot] = below, below + 1
        edge = self.fold_down(np.maximum, edge).take(states, axis=0)
        leaf_number = np.zeros(len(self.node), dtype=np.intp)
        leaf_number[states] = np.arange(len(states))
        return Leaves(
            trees,
            self.lattice,
            node=self.node.take(states),
            label=self.label.take(states),
            edge=self.node.take(edge[:, : self.lattice.n_slots]),
            box=reduce(np.maximum, edge.T),
            without=leaf_number.take(self.without.take(states, axis=0)),
            splits=self.splits,
            previous=self.previous,
        )

    def fold_down(self, combine: np.ufunc, values: Array) -> Array:
        """Combines each of (states, ...) values with all those above it, in place. A state that
        is born counts as having its mother's value."""
        values[self.born] = values.take(self.mothers, axis=0)
        for level in self.levels[1:]:
            own = values[level]
            combine(own, values.take(self.above[level], axis=0), out=own)
        return values

    def lifted(self) -> tuple[Array, Array]:
        """The states that test a feature, and those at the same nodes that have it freed too."""
        entry = self.slot - len(self.lattice.common)
        freeing = self.freeing[entry >= 0]
        return self.without[freeing, entry[entry >= 0]], freeing

    def shares(self, is_open: Array | None) -> Array:
        """(states,) about what share of the rows reaches each state, going by the training rows.

        It is 0 below a freed edge that no grid point can pass, according to (nodes,) ``is_open``.
        Such states add to no summary, so the walks leave them out.
        """
        cover = self.trees.cover.clip(max=1e30).astype(np.float32).take(self.node)
        passing = (cover + 1e-7) / (cover.take(self.above) + 2e-7)  # unknown covers divide evenly
        logs = np.log(passing.clip(1e-6, 1))
        logs[self.levels[0]] = 0
        below = self.child.take(self.freeing)
        below = np.concatenate([below, below + 1])
        logs[below] = 0 if is_open is None else np.where(is_open[self.node[below]], 0, -np.inf)
        self.fold_down(np.add, logs)
        share: Array = np.exp(logs.clip(min=-60)) * (logs > -np.inf)  # no underflow may give 0
        return share

    def leads_past_freed_split(self) -> Array:
        """(states,) whether a state is above or below a freed split. For a single summary."""
        leads = self.fold_down(np.logical_or, (self.child >= 0) & ~self.is_tested)
        for level in reversed(self.levels[1:]):
            leads[self.above[level][leads[level]]] = True
        return leads


def make_plan(trees: CodedTrees, lattice: Lattice) -> Plan:
    """As little as possible is done a level at a time: threads that make many short calls mostly
    wait for each other."""
    splits = np.flatnonzero(lattice.is_freed.take(trees.feature))
    previous = trees.previous_edge(splits)
    labels = _Labels(trees, lattice, splits[previous < 0]) if lattice.order else None
    node, nodes, n_inner = trees.starts[:-1], [], []
    while len(node):
        if labels:
            node = np.concatenate([node, node.take(labels.give_birth(node))])
        (inner,) = (trees.feature.take(node) >= 0).nonzero()
        nodes.append(node)
        n_inner.append(len(inner))
        node = trees.children.take(node.take(inner), axis=0).ravel()
        if labels:
            labels.pass_down(inner)

    node, starts = np.concatenate(nodes, dtype=np.intp), offsets(list(map(len, nodes)))
    if labels:
        label, without, mothers, born = map(np.concatenate, zip(*labels.levels, strict=True))
    else:
        label, without = np.zeros(len(node), np.intp), np.zeros((len(node), 0), np.intp)
        mothers = born = np.zeros(0, np.intp)
    feature = trees.feature.take(node)
    inner = np.flatnonzero(feature >= 0)
    left = np.repeat(starts[1:] - 2 * offsets(n_inner)[:-1], n_inner) + 2 * np.arange(len(inner))
    child, above = np.full((2, len(node)), -1)
    child[inner] = left
    above[left] = above[left + 1] = inner
    above[born] = above.take(mothers)
    maybe = np.flatnonzero(lattice.is_freed.take(feature))
    matches = lattice.slots.take(label.take(maybe), axis=0) == feature.take(maybe)[:, None]
    found, slot = np.divmod(np.flatnonzero(matches), max(lattice.n_slots, 1))
    return Plan(
        trees,
        lattice,
        levels=[slice(*ends) for ends in pairwise(starts.tolist())],
        node=node,
        label=label,
        without=without,
        child=child,
        above=above,
        mothers=mothers,
        born=born,
        freeing=maybe.take(found),
        slot=slot,
        splits=splits,
        previous=previous,
    )


class _Labels:
    """Follows ``make_plan`` down the levels, where the summaries differ."""

    def __init__(self, trees: CodedTrees, lattice: Lattice, first_splits: Array) -> None:
        self._lattice = lattice
        self._feature, self._is_first = trees.feature, np.zeros(len(trees.feature), dtype=bool)
        self._is_first[first_splits] = True
        self._start, self._label = 0, np.zeros(trees.n_trees, dtype=np.intp)
        self._without = np.zeros((trees.n_trees, lattice.order), dtype=np.intp)  # within the level
        self.levels: list[tuple[Array, Array, Array, Array]] = []  # as the fields of a Plan

    def give_birth(self, node: Array) -> Array:
        """Adds states to the end of the level, and gives their mothers' places in it."""
        mothers = np.flatnonzero(self._is_first.take(node))
        grown = self._lattice.grow(
            self._label.take(mothers), self._feature.take(node.take(mothers))
        )
        mothers, grown = mothers[grown >= 0], grown[grown >= 0]
        born = len(node) + np.arange(len(mothers))
        born_of = np.zeros(len(node), dtype=np.intp)
        born_of[mothers] = born
        links = born_of.take(self._without.take(mothers, axis=0))
        links[np.arange(len(mothers)), self._lattice.size.take(grown) - 1] = mothers
        self._label = np.concatenate([self._label, grown])
        self._without = np.concatenate([self._without, links])
        start = self._start
        self.levels.append((self._label, self._without + start, mothers + start, born + start))
        return mothers

    def pass_down(self, inner: Array) -> None:
        first_child = np.zeros(len(self._label), dtype=np.intp)
        first_child[inner] = np.arange(0, 2 * len(inner), 2)
        self._start += len(self._label)
        parents = np.repeat(inner, 2)
        self._label = self._label.take(parents)
        self._without = first_child.take(self._without.take(parents, axis=0))
        self._without[1::2] += 1
