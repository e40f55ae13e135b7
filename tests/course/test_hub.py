"""The course on a local JupyterHub: under a URL prefix, with a home directory for each user."""

import os
import secrets
import socket
import subprocess
import sys
import time

import pytest
from browser import CHROMIUM, open_browser, run_notebook, wait_until_idle

from fpwb.course import copy_course

pytest.importorskip("jupyterhub")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
CONFIG = """
c.JupyterHub.bind_url = "http://127.0.0.1:{0}/biometrics/"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{1}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{2}"
c.JupyterHub.authenticator_class, c.JupyterHub.spawner_class = "dummy", "simple"
c.DummyAuthenticator.password, c.Authenticator.allow_all = {password!r}, True
c.SimpleLocalProcessSpawner.home_dir_template = {home!r}
c.Spawner.notebook_dir = {home!r}
c.Spawner.args = ["--allow-root", "--LabApp.expose_app_in_browser=True", "--LabApp.news_url=None"]
c.Spawner.env_keep = ["PATH", "PYTHONPATH"]
c.Spawner.http_timeout = 180
"""


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def hub(tmp_path):
    """Yield the hub's URL and password."""
    ports, password = [find_free_port() for _ in range(3)], secrets.token_hex(16)
    config = CONFIG.format(*ports, password=password, home=str(tmp_path / "{username}"))
    (tmp_path / "jupyterhub_config.py").write_text(config)
    environment = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    with (tmp_path / "hub.log").open("w") as log:
        command = [sys.executable, "-m", "jupyterhub"]
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log)
    try:
        while "JupyterHub is now running" not in (text := (tmp_path / "hub.log").read_text()):
            assert server.poll() is None, text
            time.sleep(0.1)
        yield f"http://127.0.0.1:{ports[0]}/biometrics/", password
    finally:
        server.terminate()
        server.wait()


def test_explorer_responds_under_url_prefix(hub, tmp_path):
    url, password = hub
    copy_course(tmp_path / "student", student=True)
    settings = tmp_path / "student/.jupyter/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')  # renders every cell
    with open_browser() as page:
        page.goto(url + "hub/login")
        page.fill("#username_input", "student")
        page.fill("#password_input", password)
        page.click("#login_submit")
        page.wait_for_url("**/biometrics/user/student/lab*")
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        explorer, *_ = run_notebook(page, "02-tessellation.ipynb")
        explorer.scroll_into_view_if_needed()
        before = wait_until_idle(explorer)
        explorer.locator("input[type=range]").first.press("ArrowLeft")
        assert wait_until_idle(explorer) != before
