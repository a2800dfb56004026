"""Every public name answers to ``?``: it names its parameters, and has an example that runs."""

import dataclasses
import doctest
import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor

import treeexplore as te


def members(kind):
    """Those that treeexplore defines, and not the ones inherited from a library."""
    for owner in reversed(kind.__mro__):
        if owner.__module__.startswith("treeexplore"):
            yield from ((n, m) for n, m in vars(owner).items() if not n.startswith("_"))


def public_objects():
    found = {}
    for name in te.__all__:
        found[name] = thing = getattr(te, name)
        for member, value in members(thing) if inspect.isclass(thing) else ():
            value = getattr(value, "__func__", value)  # noqa: PLW2901
            if inspect.isfunction(value) or hasattr(value, "fget") or hasattr(value, "attrname"):
                found[f"{name}.{member}"] = value
    return found


PUBLIC = public_objects()
CALLABLE = [
    name
    for name, thing in PUBLIC.items()
    if callable(thing) and not (inspect.isclass(thing) and issubclass(thing, Exception))
]


@pytest.fixture(scope="module")
def names(people, regressor):
    """What the examples take for granted."""
    X, y = people
    challenger = LGBMRegressor(n_estimators=10, num_leaves=6, verbose=-1, n_jobs=1).fit(X, y)
    return {
        **{"te": te, "np": np, "pd": pd, "X": X, "y": y},
        **{"model": regressor, "challenger": challenger},
        "ex": te.Explorer(regressor, X, y=y),
        "pair": te.compare({"old": regressor, "new": challenger}, X),
    }


def test_every_public_name_has_a_docstring():
    assert [name for name, thing in PUBLIC.items() if not thing.__doc__] == []


@pytest.mark.parametrize("name", CALLABLE)
def test_it_names_its_parameters_and_its_example_runs(name, names, tmp_path, monkeypatch):
    thing, text = PUBLIC[name], inspect.getdoc(PUBLIC[name]) or ""
    if not dataclasses.is_dataclass(thing):  # which only the library builds
        parameters = set(inspect.signature(thing).parameters) - {"self", "cls"}
        assert parameters - set(re.findall(r"\w+", text)) == set()

    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(text, dict(names), name, None, 0)
    assert test.examples
    for example in test.examples:
        if not example.want:  # it need not show what it prints
            example.want, example.options = "...", {doctest.ELLIPSIS: True}
    try:
        assert not doctest.DocTestRunner().run(test, clear_globs=False).failed
    finally:
        plt.close("all")
        for value in test.globs.values():
            if isinstance(value, te.Dashboard):
                value.close()
