"""The observed target, on the scale of the model's response."""

import numpy as np
import pandas as pd

from treeexplore.arrays import Array
from treeexplore.compute.evaluator import Evaluator, Part
from treeexplore.data.column import is_number
from treeexplore.errors import InputError, suggestion


def targets(evaluator: Evaluator, part: Part) -> Array | None:
    """(outputs, rows), with a class as 1 in its own output and 0 in the others. None without y."""
    if part.target is None:
        return None
    given, outputs = np.atleast_2d(part.target.T), evaluator.outputs
    if pd.isna(given).any():
        raise InputError("y has missing values. Leave those rows out of X.")
    if evaluator.is_classifier and len(given) == 1:
        return _indicators(given[0], outputs)
    if len(given) not in (1, len(outputs)):
        raise InputError(f"y has {len(given)} columns, but the model {len(outputs)} output(s).")
    if given.dtype.kind not in "iubf" and not all(map(is_number, pd.unique(given.ravel()))):
        raise InputError(f"y must hold numbers for this model, but it has {given.flat[0]!r}.")
    numbers = given.astype(float)
    if not np.isfinite(numbers).all():
        raise InputError("y must be finite.")
    return np.broadcast_to(numbers, (len(outputs), numbers.shape[1]))  # quantiles share one y


def _indicators(labels: Array, outputs: tuple[object, ...]) -> Array:
    if outputs in ((1,), ("prediction",)) and labels.dtype.kind in "iubf":
        numbers = labels.astype(float)
        if ((numbers >= 0) & (numbers <= 1)).all():  # shares of successes will do as well
            return numbers[None]
    code, distinct = pd.factorize(labels)
    unknown = [label for label in distinct.tolist() if label not in outputs]
    # A binary classifier names only its positive class, so one other label is expected.
    if len(unknown) > (len(outputs) == 1):
        raise InputError(
            f"y has labels that the model does not predict, among them {unknown[-1]!r}. "
            + suggestion(unknown[-1], outputs)
        )
    matches = [[label == output for label in distinct.tolist()] for output in outputs]
    return np.array(matches, dtype=float).reshape(len(outputs), -1)[:, code]
