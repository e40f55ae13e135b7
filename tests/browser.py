"""Drive `fpwb lab` and `fpwb app` in headless Chromium, for the tests and the explorers' benchmark."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import cv2
import nbformat
import psutil
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import sync_playwright

import fpwb

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LAB_ARGUMENTS = ("--allow-root", "--LabApp.expose_app_in_browser=True", "--ServerApp.port_retries=0")
TIMEOUT_MS = 180_000


class Server(NamedTuple):
    address: str
    token: str
    process: psutil.Process

    def list_kernels(self):
        kernels = []
        for child in self.process.children():
            with suppress(psutil.Error):
                kernels += [child] * ("ipykernel_launcher" in child.cmdline())
        return kernels


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_server(directory, *command, python=sys.executable, **variables):
    """Run an fpwb command as a server in `directory`, with private Jupyter settings. Yields a Server."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex(16)
    settings = (
        directory / "jupyter/lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    )
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(json.dumps({"windowingMode": "none"}))  # keeps off-screen cells in the DOM
    jupyter_directories = {
        f"JUPYTER_{kind}_DIR": str(directory / "jupyter") for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    arguments = [
        python,
        "-c",
        "from fpwb.cli import main; main()",
        *command,
        "--no-browser",
        "--port",
        str(port),
    ]
    with (directory / "server.log").open("w") as log:
        environment = os.environ | jupyter_directories | variables | {"JUPYTER_TOKEN": token}
        server = subprocess.Popen(arguments, cwd=directory, env=environment, stdout=log, stderr=log)
    try:
        while not is_listening(port):
            assert server.poll() is None, (directory / "server.log").read_text()
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{port}", token, psutil.Process(server.pid))
    finally:
        server.terminate()
        server.wait()


@contextmanager
def open_browser(width=1280, height=720):
    """Yield a page that can reach only localhost. Its `requested_urls` lists every URL that it requested."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_FLAGS)
        page = browser.new_context(viewport={"width": width, "height": height}).new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.requested_urls = []
        page.on("request", lambda request: page.requested_urls.append(request.url))
        yield page
        browser.close()


def write_sample(directory, print_count):
    """Write the first prints of the sample with their labels, and return the directory's path."""
    rows = ["file,finger,class"]
    for print_ in fpwb.open_dataset("sample")[:print_count]:
        cv2.imwrite(str(directory / f"{print_.name}.png"), print_.image)
        rows.append(f"{print_.name}.png,{print_.finger},{print_.classes[0]}")
    (directory / "labels.csv").write_text("\n".join(rows))
    return str(directory)


def list_external_urls(page, server):
    return [url for url in page.requested_urls if not url.startswith((server.address, "blob:", "data:"))]


def list_errors(explorer):
    return explorer.locator(".fpwb-error:visible").all_inner_texts()


def run_command(page, name, **arguments):
    """Run one of JupyterLab's commands, and wait for it to finish."""
    page.evaluate("async (call) => { await jupyterapp.commands.execute(...call) }", [name, arguments])


def open_app(page, server):
    page.goto(f"{server.address}/?token={server.token}")
    app = wait_for_app(page)
    page.get_by_role("button", name="Close", exact=True).click()  # the first screen
    return app


def wait_for_app(page):
    page.locator(".fpwb-heading h3:not(:empty)").wait_for()
    wait_until_idle(app := page.locator(".fpwb-app"))
    return app


def select_stage(app, title):
    app.locator("nav").get_by_role("button", name=title, exact=True).click()
    return wait_until_idle(app)


def open_lab(page, server):
    page.goto(f"{server.address}/lab?token={server.token}")
    page.wait_for_function("window.jupyterapp?.restored.then(() => true)")


def write_notebook(path, code):
    notebook = new_notebook(cells=[new_code_cell(code)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, path)


def open_notebook(page, name):
    """Open a notebook, with a new kernel, and close the previous notebook."""
    page.evaluate("""async () => {
        for (const open of [...jupyterapp.shell.widgets("main")]) {
            await open.sessionContext?.shutdown();
            open.dispose();
        }
    }""")
    run_command(page, "docmanager:open", path=name)
    page.wait_for_function(
        "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )


def run_notebook(page, name):
    """Open a notebook, run it all, and return its live explorers."""
    open_notebook(page, name)
    run_command(page, "notebook:run-all-cells")
    outputs = page.evaluate(
        "jupyterapp.shell.currentWidget.model.toJSON().cells.flatMap(c => c.outputs ?? [])"
    )
    assert not [output["evalue"] for output in outputs if output["output_type"] == "error"]
    assert not [output["text"] for output in outputs if "Warning" in str(output.get("text"))]
    count = sum("Explorer: " in str(output.get("data", {}).get("text/plain")) for output in outputs)
    page.wait_for_function(f"document.querySelectorAll('.fpwb-explorer').length == {count}")
    return page.locator(".fpwb-explorer").all()


def wait_until_idle(explorer):
    """Wait until the kernel has responded to all requests. Return the image's hash and the readout."""
    explorer.page.wait_for_function("(frame) => frame.ariaBusy === 'false'", arg=explorer.element_handle())
    canvas = explorer.locator("canvas").evaluate("(canvas) => canvas.toDataURL('image/jpeg')")
    return hash(canvas), explorer.locator(".fpwb-readout").inner_text()


def click_figure(explorer, x, y):
    canvas = explorer.locator("canvas")
    box = canvas.bounding_box()
    canvas.click(position={"x": x * box["width"], "y": y * box["height"]})
