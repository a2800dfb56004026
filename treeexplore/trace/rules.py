"""The distinct rules among all the splits, and splits and paths in words."""

from collections.abc import Iterator

import numpy as np

from treeexplore.arrays import Array, offsets, run_starts
from treeexplore.data.wording import all_of
from treeexplore.trace.conditions import Condition, Domain
from treeexplore.trace.forms import Division, Form, Found, LabelReader, NumberReader, model_labels
from treeexplore.trace.splits import Splits


class Rules:
    """Splits that do the same to the same feature share a rule, across trees and models.

    A rule is a form and a number. Its sides, 0 and 1, do not depend on which branch a library
    calls the left one. Where a plot is to be published, ``least_rows`` keeps any value or label
    that fewer rows hold out of the words, and ``withheld`` marks splits that get no words at all.
    """

    def __init__(self, splits: Splits, least_rows: int = 0, withheld: Array | None = None) -> None:
        self._splits, self._least_rows = splits, least_rows
        self.domains: dict[int, Domain] = {}  # of each feature that has splits
        self.forms: list[tuple[int, Form]] = []  # each with its feature
        self.of_split = np.zeros(len(splits), dtype=np.int32)
        self.left_side = np.zeros(len(splits), dtype=np.uint8)  # (splits,) the side that is left
        forms, numbers, n_rules = [np.zeros(0, dtype=np.int32)], [np.zeros(0)], 0
        for feature, own in _grouped(splits.feature):
            form, number = self._read(feature, own, withheld)
            for one_form, alike in _grouped(form):
                by_number = alike[np.argsort(number[alike])]
                starts = run_starts(np.nan_to_num(number[by_number], nan=np.inf))
                sizes = np.diff(starts, append=len(alike))
                self.of_split[own[by_number]] = np.repeat(n_rules + np.arange(len(starts)), sizes)
                forms.append(np.full(len(starts), one_form, dtype=np.int32))
                numbers.append(number[by_number[starts]])
                n_rules += len(starts)
        self.form = np.concatenate(forms)  # (rules,) positions in `forms`, ascending
        self.number = np.concatenate(numbers)  # (rules,) NaN if it has no place on an axis

    def sides(self, rule: int) -> tuple[Condition, Condition]:
        return self.forms[int(self.form[rule])][1].sides(float(self.number[rule]))

    def text(self, rule: int, side: int) -> str:
        domain = self.domains[self.forms[self.form[rule]][0]]
        return all_of(domain.words(self.sides(rule)[side]))

    def left_texts(self) -> Array:
        """(splits,) the condition for each split's left branch."""
        distinct, which = np.unique(2 * self.of_split + self.left_side, return_inverse=True)
        return np.array([self.text(*divmod(key, 2)) for key in distinct.tolist()], object)[which]

    def path_text(self, model: int, node: int) -> str:
        """The conditions for reaching a node, one a feature, in no order that the path chose."""
        by_feature: dict[int, Condition] = {}
        for above, is_left in self._splits.members[model].forest.path(node):
            split = self._splits.number(model, above)
            feature, side = int(self._splits.feature[split]), self.side(split, is_left)
            condition = self.sides(self.of_split[split])[side]
            by_feature[feature] = condition & by_feature.get(feature, condition)
        features = sorted(by_feature, key=lambda feature: self.domains[feature].title)
        return all_of(text for f in features for text in self.domains[f].words(by_feature[f]))

    def side(self, split: int, is_left: bool) -> int:
        return int(self.left_side[split]) ^ (not is_left)

    def _read(self, feature: int, own: Array, withheld: Array | None) -> tuple[Array, Array]:
        """(own,) each, the form and the number of the splits on a feature."""
        form, number = np.zeros(len(own), dtype=np.int32), np.full(len(own), np.nan)
        known: dict[Form, int] = {}
        for places, found in self._find(feature, own):
            numbered = [known.setdefault(one, len(known)) for one in found.forms]
            form[places], number[places] = np.take(numbered, found.form), found.number
            self.left_side[own[places]] = found.left_side
        if withheld is not None:
            title, least = self.domains[feature].title, self._least_rows
            remark = f"a withheld rule on {title}, which sets apart fewer than {least} rows"
            unsaid = Condition(gaps=True, remarks=(remark,))
            form[withheld[own]] = known.setdefault(Division(unsaid, unsaid), len(known))
            number[withheld[own]] = np.nan
        form += len(self.forms)
        self.forms += [(feature, one) for one in known]
        return form, number

    def _find(self, feature: int, own: Array) -> Iterator[tuple[Array, Found]]:
        """Gives positions in ``own``, with what was found for them."""
        splits, shared = self._splits, self._splits.features[feature]
        views = [(splits.members[model], view) for model, view in shared.views.items()]
        column = views[0][0].columns.values(views[0][1])
        lists = [labels for view in views if (labels := model_labels(*view)) is not None]
        reader: LabelReader | NumberReader
        if lists or (column and (column.type.kind == "label" or column.type.dtype == bool)):
            labels = list(dict.fromkeys(label for labels in lists for label in labels))
            reader = LabelReader(shared.title, column, labels, self._least_rows)
        else:
            reader = NumberReader(shared.title, column, self._least_rows)
        self.domains[feature] = reader.domain
        for model, places in _grouped(splits.model[own]):
            nodes = splits.node[own[places]]
            for found in reader.read(splits.members[model], shared.views[model], nodes):
                yield places[found.splits], found


def _grouped(keys: Array) -> Iterator[tuple[int, Array]]:
    """Each small whole number that occurs, with its positions."""
    first = int(keys.min()) if len(keys) else 0
    sizes = np.bincount(keys - first)
    order = np.argsort((keys - first).astype(np.min_scalar_type(len(sizes))), kind="stable")
    starts = offsets(sizes)
    for key in np.flatnonzero(sizes).tolist():
        yield first + key, order[starts[key] : starts[key + 1]]
