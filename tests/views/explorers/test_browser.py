"""The course, started by `fpwb lab` and used in a real browser."""

import os

import pytest
from browser import (
    CHROMIUM,
    LAB_ARGUMENTS,
    click_figure,
    list_errors,
    list_external_urls,
    open_browser,
    open_lab,
    open_notebook,
    run_command,
    run_notebook,
    run_server,
    wait_until_idle,
    write_notebook,
    write_sample,
)
from playwright.sync_api import expect

from fpwb.course.editions import list_notebooks

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
CLICK_POSITIONS = [(x, y) for y in (0.4, 0.75, 0.2) for x in (0.3, 0.14, 0.7, 0.88)]
# nbval runs every notebook. In the browser two represent all, unless FPWB_TEST_ALL is set.
NOTEBOOKS = [
    path.name for path in list_notebooks() if os.environ.get("FPWB_TEST_ALL") or path.name[:2] in ("02", "06")
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def page():
    with open_browser() as page:
        yield page


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """A directory of prints that, unlike the sample, is small and has no ground truth."""
    return write_sample(tmp_path_factory.mktemp("data_directory"), 75)


@pytest.fixture(scope="module")
def lab(page, data_directory, tmp_path_factory):
    """The course's directory, open in JupyterLab."""
    directory = tmp_path_factory.mktemp("lab")
    with run_server(directory, "lab", "course", *LAB_ARGUMENTS, FPWB_DATA=data_directory) as server:
        open_lab(page, server)
        yield directory / "course"
    assert not list_external_urls(page, server)


def responds_to_control(explorer):
    """Move sliders to an end until both the image and the readout have changed."""
    before = wait_until_idle(explorer)
    for slider in explorer.locator(".fpwb-main-controls [type=range]:enabled:visible").all():
        slider.press("Home" if slider.evaluate("input => input.valueAsNumber > input.min") else "End")
        after = wait_until_idle(explorer)
        if after[0] != before[0] and after[1] != before[1]:
            return True
    return False


def responds_to_click(explorer):
    before, _ = wait_until_idle(explorer)
    for position in CLICK_POSITIONS:
        click_figure(explorer, *position)
        if wait_until_idle(explorer)[0] != before:
            return True
    return False


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook_runs_and_explorers_respond(page, lab, name):
    for explorer in run_notebook(page, name):
        explorer.scroll_into_view_if_needed()
        wait_until_idle(explorer)
        title = explorer.locator("h3").inner_text()
        if explorer.locator(".fpwb-clickable").count():
            assert responds_to_click(explorer), title
        assert responds_to_control(explorer), title
        assert not list_errors(explorer)


def test_reopened_notebook_shows_static_image_until_rerun(page, lab):
    write_notebook(lab / "mine.ipynb", "from fpwb import views\nviews.ForestExplorer()")
    (explorer,) = run_notebook(page, "mine.ipynb")
    wait_until_idle(explorer)
    expect(page.locator(".fpwb-static-image")).to_be_hidden()
    explorer.locator("canvas").press("b")  # in JupyterLab, the key for a new cell
    assert page.locator(".jp-Cell").count() == 1
    run_command(page, "docmanager:save")
    run_command(page, "notebook:shutdown-kernel")
    expect(explorer.locator(".fpwb-disconnected")).to_contain_text("not responding")

    open_notebook(page, "mine.ipynb")
    expect(page.locator(".jp-OutputArea img:visible")).to_have_count(1)
    expect(page.get_by_text("model not found")).to_be_hidden()
    (explorer,) = run_notebook(page, "mine.ipynb")
    assert responds_to_control(explorer)
    expect(page.locator(".jp-OutputArea img:visible")).to_have_count(0)
    assert not list_errors(explorer)
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(explorer.locator(".fpwb-disconnected")).to_contain_text("not responding")
