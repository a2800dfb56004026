"""From the additive score to the model's response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array
from treeexplore.errors import check_choice


def _sigmoid(raw: Array) -> Array:
    result: Array = np.negative(raw)
    np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


def _softmax(raw: Array) -> Array:
    result: Array = raw - raw.max(axis=0)
    np.exp(result, out=result)
    result /= result.sum(axis=0)
    return result


def _expectiles(raw: Array) -> Array:
    return np.cumsum(np.concatenate([raw[:1], np.logaddexp(0, raw[1:]) + 1e-6]), axis=0)


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda raw: raw,
    "sigmoid": _sigmoid,
    "softmax": _softmax,
    "exp": np.exp,
    "softplus": lambda raw: np.logaddexp(0, raw),
    "signed_square": lambda raw: raw * np.abs(raw),
    "step": lambda raw: (raw > 0).astype(float),
    "sorted": lambda raw: np.sort(raw, axis=0),
    "expectiles": _expectiles,
    "anomaly": lambda raw: -np.exp2(-raw),
}


@dataclass(frozen=True)
class Link:
    """A named function, applied to ``scale`` times the score."""

    name: str = "identity"
    scale: float = 1.0

    def __post_init__(self) -> None:
        check_choice("link", self.name, tuple(_FUNCTIONS))

    @property
    def is_identity(self) -> bool:
        return self == Link()

    def __call__(self, raw: Array) -> Array:
        """``raw`` is (outputs, ...)."""
        with np.errstate(over="ignore"):
            return _FUNCTIONS[self.name](raw if self.scale == 1 else raw * self.scale)
