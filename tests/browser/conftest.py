import os
from pathlib import Path

import pytest

from support import harness


@pytest.fixture(scope="session")
def browser():
    with harness.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with harness.listening(harness.Lab.COMMAND, folder) as address:
        yield harness.Lab(address, folder)


@pytest.fixture
def page(browser, request):
    """Set SCREENSHOTS to a folder to keep a picture of how each test ends."""
    page = harness.new_page(browser)
    yield page
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"))
    errors, outside = list(page.errors), list(page.outside)
    if "/lab/" in page.url:
        harness.end_kernel(page)
    page.close()
    assert (errors, outside) == ([], [])
