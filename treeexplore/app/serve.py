"""The dashboard under Voila. Every visitor gets a kernel, and so a dashboard, of their own."""

import html
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from treeexplore.analyses.comparison import open_studies
from treeexplore.app.inputs import Files
from treeexplore.errors import InputError, TreeExploreError, require_extra

HOST = "127.0.0.1"
_FILES_VARIABLE = "TREEEXPLORE_FILES"  # paths reach the page as data, never as code

_NOTEBOOK = {
    "nbformat": 4,
    "nbformat_minor": 4,
    "metadata": {
        "title": "treeexplore",
        "kernelspec": {"name": "treeexplore", "display_name": "treeexplore", "language": "python"},
    },
    "cells": [
        {
            "cell_type": "code",
            "source": "from treeexplore.app.serve import page\n\npage()",
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
    ],
}
_KERNEL = {
    "argv": [
        sys.executable,
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
        "--log-level=ERROR",
    ],
    "display_name": "treeexplore",
    "language": "python",
}
# Voila's page asks a CDN for icons that it also ships.
_TEMPLATE = """{%- extends "voila/templates/lab/index.html.j2" -%}
{%- block notebook_css -%}
{{ super() | replace("https://cdn.jsdelivr.net", "data:text/css,") | safe }}
{%- endblock notebook_css -%}
"""


def page() -> Any:
    """What the served notebook shows."""
    from treeexplore.widgets.dashboard import explore  # noqa: PLC0415 - only in the kernel

    try:
        loaded = Files(**json.loads(os.environ[_FILES_VARIABLE])).load()
        first, *others = loaded.models.values()
        return explore(loaded.models if others else first, loaded.table, **loaded.options)
    except (TreeExploreError, OSError, MemoryError) as error:  # the files can change as we serve
        print("The dashboard could not load its files.", str(error) or "Memory ran out.")
        return None


def serve(
    files: Files,
    *,
    port: int | None,
    browser: bool,
    token: bool,
    theme: str,
    idle_seconds: int,
    public_url: str | None,
) -> None:
    """Runs until interrupted. ``public_url`` is where a reverse proxy shows the dashboard."""
    require_extra("voila", "voila")
    port, secret = _free_port(port), secrets.token_urlsafe(24) * token
    url = (public_url or f"http://{HOST}:{port}").rstrip("/") + "/"
    address = urlsplit(url)
    if address.scheme not in ("http", "https") or not address.hostname or address.query:
        raise InputError(f"--url takes an address such as https://example.org/a/, not {url!r}.")
    # Without a token, only the Host header tells us from a site whose name was pointed at us.
    hosts = {"allow_remote_access": token, "local_hostnames": ["localhost", address.hostname]}
    with tempfile.TemporaryDirectory(prefix="treeexplore-") as name:
        folder = Path(name)
        environment = {
            **os.environ,
            _FILES_VARIABLE: json.dumps(asdict(files.absolute())),
            "JUPYTER_PATH": os.pathsep.join(
                [name, *filter(None, [os.environ.get("JUPYTER_PATH")])]
            ),
            "JUPYTER_TOKEN": secret,  # not an argument, which other users of the machine could see
        }
        notebook = _write_site(folder, {"Voila": {"tornado_settings": hosts}})
        command = [sys.executable, "-m", "treeexplore.app.voila_server", str(notebook)]
        command += [
            "--no-browser",
            f"--base_url={address.path}",
            "--server_url=/",  # the proxy strips the path: Voila's login works only at the root
            f"--port={port}",
            f"--theme={theme}",
            "--template=treeexplore",
            f"--Voila.ip={HOST}",
            "--Voila.port_retries=0",
            f"--Voila.auto_token={token}",
            "--Voila.log_level=ERROR",
            "--VoilaConfiguration.extension_denylist=bqplot-gl",  # it breaks the brushes
            # Voila does not end a kernel when its page closes, so idle ones have to be culled.
            f"--MappingKernelManager.cull_idle_timeout={idle_seconds}",
            f"--MappingKernelManager.cull_interval={max(1, idle_seconds // 10)}",
        ]
        url += f"?token={secret}" * token
        with _running(command, environment, folder) as voila:
            _check(files)  # while Voila starts
            _attend(voila, port, url, _write_link(folder, url) if browser else None)


def _check(files: Files) -> None:
    """So that a fault is one line in the terminal, and not a broken page."""
    loaded = files.load()
    open_studies(loaded.models, loaded.table, **loaded.options)


def _write_link(folder: Path, url: str) -> Path:
    """A page in our private folder that leads to ``url``, to keep the token out of the browser's
    command line, which every user of the machine can read."""
    page = folder / "open.html"
    page.touch(mode=0o600)
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">', "utf-8")
    return page


def _write_site(folder: Path, settings: dict[str, Any]) -> Path:
    contents = {
        "voila.json": json.dumps(settings),
        "site/treeexplore.ipynb": json.dumps(_NOTEBOOK),
        "kernels/treeexplore/kernel.json": json.dumps(_KERNEL),
        "voila/templates/treeexplore/conf.json": json.dumps({"base_template": "lab"}),
        "voila/templates/treeexplore/index.html.j2": _TEMPLATE,
    }
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / "site/treeexplore.ipynb"


def _free_port(wanted: int | None) -> int:
    try:
        with socket.create_server((HOST, wanted or 0)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on port {wanted}: it is in use, or not allowed."
        ) from error


@contextmanager
def _running(
    command: list[str], environment: dict[str, str], folder: Path
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs in ``folder``, since Voila and Python load settings and code from where they start."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Voila is stopped too
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as voila:
        try:
            with suppress(KeyboardInterrupt):
                yield voila
        finally:
            voila.terminate()


def _attend(voila: "subprocess.Popen[bytes]", port: int, url: str, link: Path | None) -> None:
    while voila.poll() is None and not _is_listening(port):
        time.sleep(0.05)
    if voila.poll() is None:
        print(f"The dashboard is at {url} (Ctrl-C stops it)", flush=True)
        if link:
            webbrowser.open(link.as_uri())
    if voila.wait():
        raise TreeExploreError(f"Voila stopped with status {voila.returncode}.")


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
