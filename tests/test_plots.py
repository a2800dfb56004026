import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import treeexplore as te


@pytest.fixture
def explorer(classifier, X):
    yield te.Explorer(classifier, X)
    plt.close("all")


def test_a_curve_steps_at_the_models_thresholds(explorer):
    result = explorer.dependence("hours", spread=True)
    ax = result.plot()
    x, y = ax.lines[0].get_data()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("hours", "probability of low")
    np.testing.assert_array_equal(y[::2], result.values[0])
    np.testing.assert_array_equal(x[2::2], explorer.forest.coder.cuts(1))


def test_bars_lines_groups_and_the_missing_point(explorer):
    result = explorer.dependence("town")
    ax = result.plot()
    assert [bar.get_height() for bar in ax.patches] == result.values[0].tolist()
    assert [label.get_text() for label in ax.get_xticklabels()] == result.grid[0].tolist()
    assert len(explorer.ice("age").plot(lines=20).lines) == 21
    ax = explorer.dice("income", by="town").plot()
    assert ax.get_legend().get_texts()[0].get_text() == "town is Bath"
    assert ax.texts[0].get_text() == "missing"


def test_a_heatmap_of_a_number_by_a_category(explorer):
    result = explorer.dependence(("income", "town"), grid=9, output="raw")
    ax = result.plot()
    np.testing.assert_array_equal(ax.collections[0].get_array(), result.values[0].T)
    assert ax.figure.axes[1].get_ylabel() == "raw score (log-odds)"
    with pytest.raises(te.InputError, match="to_frame"):
        explorer.dependence(("age", "hours", "town"), grid=2).plot()


def test_names_are_not_read_as_mathtext(X):
    X = X[["age"]].set_axis([r"$\oops$"], axis=1)
    model = DecisionTreeClassifier().fit(X, np.resize([r"$\a$", "_b", "c"], len(X)))
    ax = te.Explorer(model, X).dependence(r"$\oops$").plot()
    ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 3
    plt.close("all")
