"""The package as a user gets it: installed outside the checkout, with pip alone."""

import subprocess
import sys
from pathlib import Path

import pytest

import treeexplore as te
from treeexplore.errors import import_extra

ROOT = Path(__file__).parents[1]
USE = """
import numpy as np, treeexplore as te
forest = te.Forest.from_arrays(
    tree=[0, 0, 0], left=[1, -1, -1], right=[2, -1, -1], feature=[0, -1, -1],
    threshold=[0.5, 0, 0], value=[0, 3, 7], features=1,
)
dashboard = te.explore(forest, np.array([[0.0], [1.0]]))
assert "site-packages" in te.__file__ and "paintBands" in dashboard.trace._esm
te.save_report(forest, np.array([[0.0], [1.0]] * 9), "report.html")
print(dashboard.curves[0].values)
try:
    dashboard.curves[0].plot()
except ImportError as error:
    print(error)
"""


def test_it_installs_from_a_wheel_with_no_extras(tmp_path):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)  # the wheel comes from the sdist
    run(sys.executable, "-m", "venv", "env")
    run(tmp_path / "env/bin/pip", "install", "--no-compile", *(tmp_path / "dist").glob("*.whl"))
    values, message = run(tmp_path / "env/bin/python", "-c", USE).splitlines()
    assert values == "[[3. 7.]]"
    assert 'pip install ".[plot]"' in message
    assert run(tmp_path / "env/bin/treeexplore", "--version").strip() == te.__version__


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "voila", None)
    with pytest.raises(te.TreeExploreError, match=r'pip install "\.\[voila\]"'):
        import_extra("voila", "voila")
