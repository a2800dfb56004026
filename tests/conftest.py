import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

from treeexplore.engine import Route, steered

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["bitmaps", "tiles", "pairs", "descent"])
def walk(request):
    """Runs a test on each of the engine's walks, whatever the size of the trees."""
    route = Route[request.param.upper()]
    if route is Route.DESCENT:
        steering = steered([route, Route.SCORING])
    else:  # tiles only count, so pairs stand in for them elsewhere
        others = [Route.BITMAPS] * (route is Route.TILES)
        steering = steered([route, Route.COUNTING], [Route.DESCENT, Route.SYMMETRIC, *others])
    with steering as taken:
        yield SimpleNamespace(route=route, taken=taken)


@pytest.fixture
def planned():
    """Keeps even a few rows off the descent, and lists the routes that they take."""
    with steered([Route.COUNTING], avoid=[Route.DESCENT]) as taken:
        yield taken


@pytest.fixture(scope="session")
def people():
    from tests.data import people

    return people()


@pytest.fixture(scope="session")
def regressor(people):
    from lightgbm import LGBMRegressor

    return LGBMRegressor(n_estimators=25, num_leaves=12, verbose=-1, n_jobs=1).fit(*people)


@pytest.fixture(scope="session")
def classifier(people):
    from lightgbm import LGBMClassifier

    X, y = people
    model = LGBMClassifier(n_estimators=25, num_leaves=12, verbose=-1, n_jobs=1)
    return model.fit(X, np.where(y > y.median(), "high", "low"))


@pytest.fixture(params=["regressor", "classifier"])
def model(request):
    """One model with an identity link, and one with a sigmoid."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def X(people):  # noqa: N802
    return people[0].copy()


@pytest.fixture
def wide(X):
    """X with columns that the models do not use."""
    days = pd.to_timedelta(np.arange(len(X)) % 200, unit="D")
    return X.assign(
        joined=pd.Timestamp("2020-01-01") + days, team=np.resize(["a", "b", "c"], len(X))
    )
