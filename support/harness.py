"""Real servers and a real browser, all on loopback."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import nbformat
from playwright.sync_api import expect, sync_playwright

TIMEOUT = int(os.environ.get("BROWSER_TIMEOUT_MS", "120000"))
expect.set_options(timeout=TIMEOUT)


@contextlib.contextmanager
def chromium():
    """The one on PATH, or else the one that ``make test`` had Playwright install."""
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, found), None),
            args=[
                "--no-proxy-server",
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
        )
        yield browser
        browser.close()


def new_page(browser, width=1400, height=1500, **options):
    """A page that records script errors, and requests that leave this machine."""
    page = browser.new_page(viewport={"width": width, "height": height}, **options)
    page.set_default_timeout(TIMEOUT)
    page.errors, page.late_modules, page.outside = [], [], []

    def record(error):
        # anywidget complains of a module that loads slowly, which connection.js makes harmless.
        is_late = "[anywidget] Failed to initialize model" in str(error)
        (page.late_modules if is_late else page.errors).append(f"{error} {error.stack}")

    page.on("pageerror", record)
    local = re.compile(r"(http://127\.0\.0\.1|file:|data:|blob:)")
    page.on("request", lambda r: local.match(r.url) or page.outside.append(r.url))
    return page


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, command)], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def listening(command, folder, port_prefix="--port="):
    """A server that reads none of this user's Jupyter settings. Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    private = ("JUPYTER_CONFIG_DIR", "JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    environment = {**os.environ, **{name: str(Path(folder, name)) for name in private}}
    environment["PYTHONPATH"] = str(Path(__file__).parents[1])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running(
        [*command, f"{port_prefix}{port}"], cwd=folder, env=environment, **quiet
    ) as server:
        while not _accepts(port):
            with contextlib.suppress(subprocess.TimeoutExpired):
                raise RuntimeError(f"The server ended with status {server.wait(0.1)}.")
        yield f"http://127.0.0.1:{port}"


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Lab:
    COMMAND = (
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--IdentityProvider.token=test",
        "--expose-app-in-browser",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    )

    def __init__(self, address, folder):
        self.address, self.folder = address, Path(folder)

    def open(self, page, *cells):
        """Run the cells in a new notebook."""
        name = f"{uuid4().hex[:8]}.ipynb"
        write_notebook(self.folder / name, *cells)
        settings = self.folder / "JUPYTERLAB_SETTINGS_DIR/@jupyterlab/apputils-extension"
        settings.mkdir(parents=True, exist_ok=True)
        (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
        (settings / "themes.jupyterlab-settings").write_text('{"theme": "JupyterLab Light"}')
        page.goto(f"{self.address}/lab/workspaces/{name[:8]}/tree/{name}?token=test")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'"
        )
        page.evaluate("jupyterapp.shell.collapseLeft()")
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        return page


def run_cell(page, index):
    """Run one cell of the open notebook again, and wait for it."""
    page.evaluate(
        """async (index) => {
            const notebook = jupyterapp.shell.currentWidget.content;
            notebook.activeCellIndex = index;
            notebook.deselectAll();
            await jupyterapp.commands.execute("notebook:run-cell");
        }""",
        index,
    )


def write_notebook(path, *cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3",
        "language": "python",
    }
    nbformat.write(notebook, path)


def kernel(page, code):
    """Run Python in the open notebook's kernel, and give what it printed."""
    reply = page.evaluate(
        """async (code) => {
            const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
            const future = kernel.requestExecute({code});
            let text = "";
            future.onIOPub = ({content}) => (text += content.name === "stdout" ? content.text : "");
            return {...(await future.done).content, text};
        }""",
        code,
    )
    assert reply["status"] == "ok", "\n".join(reply.get("traceback", []))
    return reply["text"].strip()


def next_frame(page):
    """Until whatever has been asked for is painted."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def end_kernel(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")


@contextlib.contextmanager
def served(*arguments):
    """A ``treeexplore serve`` or ``demo`` command. Yields its URL and its process."""
    command = ["treeexplore", *arguments, "--no-browser"]
    with running(command, stdout=subprocess.PIPE, text=True) as process:
        yield re.search(r"http://\S+", process.stdout.readline()).group(), process


def drag(page, target, start, end, *, release=True, steps=8):
    """Across an element, between two fractions of its width."""
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    y = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + start * box["width"], y)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], y, steps=steps)
    if release:
        page.mouse.up()
