"""Losses of single predictions, for permutation importance."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from treeexplore.arrays import Array
from treeexplore.errors import InputError, check_choice

# From (outputs, 1, rows) observed and (outputs, points, rows) predicted values to (points, rows).
Loss = Callable[[Array, Array], Array]

_TINY = np.finfo(float).eps  # as scikit-learn's log_loss clips a probability


def choose_loss(loss: Any, *, is_classifier: bool) -> Loss:
    """From None, a name or the user's function."""
    if callable(loss):
        return partial(_users_loss, loss)
    name = ("log_loss" if is_classifier else "squared_error") if loss is None else loss
    check_choice("loss", name, tuple(_LOSSES))
    if name == "log_loss" and not is_classifier:
        raise InputError('loss="log_loss" needs a classifier.')
    return _LOSSES[name]


def _over_outputs(losses: Array) -> Array:
    return np.asarray(losses[0] if len(losses) == 1 else losses.sum(axis=0))


def _squared_error(observed: Array, predicted: Array) -> Array:
    error = predicted - observed
    return _over_outputs(np.square(error, out=error))


def _absolute_error(observed: Array, predicted: Array) -> Array:
    return _over_outputs(np.abs(predicted - observed))


def _surprise(probability: Array) -> Array:
    return np.asarray(-np.log(probability.clip(_TINY, 1 - _TINY)))


def _log_loss(observed: Array, predicted: Array) -> Array:
    """Of classes whose probabilities add up to 1, or else of one or more yes-or-no targets."""
    if len(predicted) > 1 and np.allclose(predicted.sum(axis=0), 1, rtol=0, atol=1e-5):
        return _surprise((observed * predicted).sum(axis=0))
    if np.isin(observed, (0, 1)).all():  # one logarithm instead of two
        return _over_outputs(_surprise(np.where(observed > 0, predicted, 1 - predicted)))
    return _over_outputs(
        observed * _surprise(predicted) + (1 - observed) * _surprise(1 - predicted)
    )


def _poisson_deviance(observed: Array, predicted: Array) -> Array:
    if (observed < 0).any() or (predicted <= 0).any():
        raise InputError('loss="poisson" needs positive predictions, and no negative y.')
    # The terms in y alone are left out, since they cancel in a difference of losses.
    return _over_outputs(2 * (predicted - observed * np.log(predicted)))


def _users_loss(function: Callable[[Any, Any], Any], observed: Array, predicted: Array) -> Array:
    def flat(values: Array) -> Array:
        by_row = np.broadcast_to(values, predicted.shape).reshape(len(predicted), -1).T.copy()
        return by_row[:, 0] if len(predicted) == 1 else by_row

    losses = np.asarray(function(flat(observed), flat(predicted)), dtype=float)
    if losses.shape != (predicted[0].size,):
        raise InputError(
            "loss must return one number for each prediction, as `lambda y, p: abs(y - p)` does, "
            f"but it returned the shape {losses.shape} for {predicted[0].size:,} predictions."
        )
    return losses.reshape(predicted.shape[1:])


_LOSSES: dict[str, Loss] = {
    "squared_error": _squared_error,
    "absolute_error": _absolute_error,
    "log_loss": _log_loss,
    "poisson": _poisson_deviance,
}
