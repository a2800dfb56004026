"""Each page's Python examples run, in order, after those of the README."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import treeexplore as te
from tests.test_dashboard import status

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.stem)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for source in dict.fromkeys([PAGES[0], page]):
        for example in examples(source):
            exec(compile(example, str(source), "exec"), names)
    plt.close("all")
    for dashboard in [value for value in names.values() if isinstance(value, te.Dashboard)]:
        assert status(dashboard)["error"] == ""
        dashboard.close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
