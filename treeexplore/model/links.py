"""From the additive score to the model's response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treeexplore.arrays import Array
from treeexplore.errors import check_choice


def _from_odds_against(odds: Array) -> Array:
    odds += 1
    return np.reciprocal(odds, out=odds)


def _as_shares(weights: Array) -> Array:
    weights *= 1 / weights.sum(axis=0)
    return weights


def _expectiles(raw: Array) -> Array:
    return np.cumsum(np.concatenate([raw[:1], np.logaddexp(0, raw[1:]) + 1e-6]), axis=0)


_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda raw: raw,
    "sigmoid": lambda raw: _from_odds_against(np.exp(-raw)),
    "softmax": lambda raw: _as_shares(np.exp(raw - raw.max(axis=0))),
    "exp": np.exp,
    "softplus": lambda raw: np.logaddexp(0, raw),
    "signed_square": lambda raw: raw * np.abs(raw),
    "step": lambda raw: (raw > 0).astype(float),
    "sorted": lambda raw: np.sort(raw, axis=0),
    "expectiles": _expectiles,
    "anomaly": lambda raw: -np.exp2(-raw),
}
# Links that begin with exp(sign * score): the sign, and the rest of the link, done in place.
_AFTER_EXPONENTIAL: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "sigmoid": (-1, _from_odds_against),
    "softmax": (1, _as_shares),
    "exp": (1, lambda exponentials: exponentials),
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

    @property
    def rate(self) -> float:
        """The link is a simple function of ``exp(rate * score)``, unless this is 0."""
        return self.scale * _AFTER_EXPONENTIAL.get(self.name, (0,))[0]

    def after_exponential(self, exponentials: Array) -> Array:
        """The response from ``exp(rate * score)``, which it overwrites."""
        return _AFTER_EXPONENTIAL[self.name][1](exponentials)

    def __call__(self, raw: Array) -> Array:
        """``raw`` is (outputs, ...)."""
        with np.errstate(over="ignore"):
            return _FUNCTIONS[self.name](raw if self.scale == 1 else raw * self.scale)
