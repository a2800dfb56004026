"""``serve`` and Voila: who gets in, behind a real proxy too, and what a visitor sees on a fault."""

import contextlib
import http.client
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from support import harness
from tests.browser.scenes import brush, expect_rows, fitted

ROOT = Path(__file__).parents[2]
NGINX = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
needs_nginx = pytest.mark.skipif(not NGINX, reason="needs nginx")


@pytest.fixture
def files(tmp_path):
    model, X = fitted()
    model.booster_.save_model(tmp_path / "it's $a model.txt")
    X.to_parquet(tmp_path / "data.parquet")
    return tmp_path / "it's $a model.txt", tmp_path / "data.parquet"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + harness.TIMEOUT / 1000
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def status_of(url, **headers):
    """Of a request that needs the token and starts no kernel: 404 if it is let in."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    with contextlib.closing(connection):
        path = f"/api/kernels/a-b-c-d-e?{urlsplit(url).query}"
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


@contextlib.contextmanager
def proxy(folder, port, upstream):
    """nginx with the very block that the manual gives, and a page that frames the dashboard."""
    manual = (ROOT / "docs/sharing.md").read_text()
    block = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1].replace("8866", str(upstream))
    frame = "<iframe src=/flights/ width=1300 height=1400></iframe>"
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ "
        + "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        + f"access_log off; server {{ listen 127.0.0.1:{port}; {block} "
        f"location = / {{ default_type text/html; return 200 '{frame}'; }} }} }}"
    )
    command = [NGINX, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until(lambda: nginx.poll() is not None or is_listening(port))
            yield f"http://127.0.0.1:{port}/"
        finally:
            nginx.terminate()


def log_in_within_the_frame(page, site, token):
    page.goto(site)
    frame = page.frame_locator("iframe")
    frame.locator("#password_input").fill(token)
    frame.locator("#password_input").press("Enter")
    expect(frame.locator(".treeexplore-status")).to_be_visible()
    page.outside.clear()  # Voila's own pages ask a CDN for icons
    return frame


def test_two_visitors_have_a_kernel_each_until_they_leave(browser, page, files):
    with harness.served("serve", *files, "--idle", "10") as (url, server):

        def family():
            return psutil.Process(server.pid).children(recursive=True)

        other = harness.new_page(browser)
        other.goto(url)
        page.goto(url)
        expect_rows(other, None)
        expect_rows(other, {"age": brush(other, "age", 0.7, 0.9)})
        expect_rows(page, None)
        assert len(family()) == 3
        other.close()
        wait_until(lambda: len(family()) == 2)
        last = family()
    assert psutil.wait_procs(last, timeout=30)[1] == []


def test_the_demo(page):
    with harness.served("demo") as (url, _):
        page.goto(url)
        expect(page.locator(".treeexplore-status")).to_contain_text("336,776 rows")


def test_the_working_directory_and_the_browsers_command_line_give_nothing_away(files, tmp_path):
    (tmp_path / "voila.json").write_text('{"Voila": {"token": ""}}')
    for name in ("voila.py", "tornado.py"):
        (tmp_path / name).write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    opener, asked = tmp_path / "browser", tmp_path / "asked"
    opener.write_text(f'#!/bin/sh\necho "$@" > {asked}.tmp && mv {asked}.tmp {asked}\n')
    opener.chmod(0o700)
    command = [sys.executable, "-P", "-m", "treeexplore", "serve", *files]  # as the script starts
    environment = {**os.environ, "BROWSER": str(opener), "PYTHONPATH": str(ROOT)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline()).group()
            assert (status_of(url.split("?")[0]), status_of(url)) == (403, 404)
            wait_until(asked.exists)
            link, token = Path(urlsplit(asked.read_text().strip()).path), url.split("=")[1]
            assert token not in asked.read_text()
            assert url in link.read_text()
            assert link.stat().st_mode & 0o077 == 0
        finally:
            server.terminate()
    assert not (tmp_path / "ran").exists()


def test_without_a_token_only_this_machines_names_get_in(files):
    with harness.served("serve", *files, "--no-token") as (url, _):
        found = [status_of(url, Host=host) for host in ("127.0.0.1", "localhost:1", "other.test")]
    assert found == [404, 404, 403]


def test_a_visitor_is_told_of_a_failure(page, files, tmp_path, monkeypatch):
    (tmp_path / "modules").mkdir()
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "modules"), str(ROOT)]))
    with harness.served("serve", *files) as (url, _):
        files[1].unlink()
        page.goto(url)
        expect(page.get_by_text("could not load its files")).to_contain_text("data.parquet")
        # A kernel that dies as it loads them, then one that cannot start.
        for module in ("bqplot", "ipykernel_launcher"):
            (tmp_path / f"modules/{module}.py").write_text("import os; os._exit(1)")
            page.goto(url)
            expect(page.get_by_role("alert")).to_contain_text("could not start")
            expect(page.get_by_text("Running")).to_be_hidden()


@needs_nginx
def test_serve_in_a_frame_at_a_sub_path_behind_nginx(page, files, tmp_path):
    port, upstream = free_port(), free_port()
    options = ("--port", upstream, "--url", f"http://127.0.0.1:{port}/flights/")
    with (
        harness.served("serve", *files, *options) as (url, _),
        proxy(tmp_path, port, upstream) as site,
    ):
        log_in_within_the_frame(page, site, url.split("=")[1])
        page.context.clear_cookies()
        page.goto(url)  # the printed address works too
        expect_rows(page, None)
        expect_rows(page, {"age": brush(page, "age", 0.7, 0.9)})


@needs_nginx
def test_the_narrative_notebook_by_the_manuals_recipe(page, tmp_path, monkeypatch):
    manual = (ROOT / "docs/sharing.md").read_text().replace("\\\n", "")
    token, notebook, options = re.search(r"JUPYTER_TOKEN=(\S+) voila (\S+) (.*)", manual).groups()
    monkeypatch.setenv("JUPYTER_TOKEN", token)
    command = ["voila", ROOT / notebook, *options.replace("--port=8866", "").split()]
    with (
        harness.listening(command, tmp_path) as address,
        proxy(tmp_path, free_port(), urlsplit(address).port) as site,
    ):
        frame = log_in_within_the_frame(page, site, token)
        expect(frame.locator(".treeexplore-status")).to_contain_text("336,776 rows")
        expect(frame.locator(".treeexplore-trace canvas").first).to_be_visible()
