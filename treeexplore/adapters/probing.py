"""Asks a pipeline's steps about many raw features in one run.

A run costs in proportion to all the columns, however few matter, so a run for each feature would
make reading a wide pipeline quadratic. Each feature's questions are written as a generator, and
all the generators advance together.
"""

from collections.abc import Generator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from treeexplore.arrays import Array, blocks
from treeexplore.data.column import Column
from treeexplore.errors import InputError
from treeexplore.model.binding import Binding
from treeexplore.model.steps import Steps

Result = TypeVar("Result")
Answer = dict[int, Array]  # the numbers in each wanted model column

FAN_OUT = 8  # a rejected run is repeated in this many parts, to find the features at fault


class Probe(NamedTuple):
    values: Column  # of the raw feature
    wanted: list[int]
    check: bool  # whether the final model must accept the result


Inquiry = Generator[Probe, Answer, Result]  # `yield` raises InputError if the probe is rejected


def run_together(
    steps: Steps, binding: Binding, inquiries: Mapping[int, Inquiry[Result]]
) -> dict[int, Result]:
    """The result of each raw feature's inquiry."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(inquiries)
    while answers:
        probes = {}
        for feature, answer in answers.items():
            inquiry = inquiries[feature]
            try:
                is_error = isinstance(answer, InputError)
                probes[feature] = inquiry.throw(answer) if is_error else inquiry.send(answer)
            except StopIteration as end:
                results[feature] = end.value
        answers = {}
        for check in {probe.check for probe in probes.values()}:
            answers |= _answers(
                steps, binding, [(f, p) for f, p in probes.items() if p.check == check]
            )
    return results


def _answers(
    steps: Steps, binding: Binding, probes: list[tuple[int, Probe]]
) -> dict[int, Answer | InputError]:
    rows = np.arange(max(len(probe.values.values) for _, probe in probes))
    given = {
        feature: probe.values.take(rows % len(probe.values.values)) for feature, probe in probes
    }
    wanted = [column for _, probe in probes for column in probe.wanted]
    rejected: dict[int, InputError] = {}
    try:
        found = steps.at_points(binding, given, wanted, check=probes[0][1].check, rejected=rejected)
    except InputError as error:
        if len(probes) == 1:
            return {probes[0][0]: error}
        parts = blocks(len(probes), -(-len(probes) // FAN_OUT))
        return {
            f: answer
            for part in parts
            for f, answer in _answers(steps, binding, probes[part]).items()
        }
    return {
        feature: rejected.get(feature)
        or {c: found[c][: len(probe.values.values)] for c in probe.wanted}
        for feature, probe in probes
    }
