"""The widget: zoom, downloads, progress and cancellation."""

import gc
import threading
import weakref

import numpy as np
import pytest
from frames import (
    download_file,
    get_frame,
    send_request,
)

import fpwb
from fpwb import views
from fpwb.common.parallel import track_progress
from fpwb.common.parameters import Parameters
from fpwb.views.drawing import find_foreground_box, show_image
from fpwb.views.widgets.explorer import Explorer


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:6])


def test_click_accounts_for_zoom(explorer, prints):
    left, top, width, height = send_request(explorer, "zoom", panel="left", left=0.5, top=0.25, size=0.25)[
        "panels"
    ][0]["box"]
    send_request(explorer, "click", position=[left + width / 2, top + height / 2])
    x0, x1, y1, y0 = find_foreground_box(prints[0])
    expected = x0 + 0.625 * (x1 - x0), y0 + 0.375 * (y1 - y0)
    assert explorer.view_state[prints[0].digest] == pytest.approx(expected, abs=0.5)


def test_download_is_named_after_print_and_is_readable(prints, tmp_path):
    explorer = views.MinutiaeExplorer(prints, markup=None)
    explorer.choose("002_1")
    for suffix in "minutiae.csv", "minutiae.iso":
        name, content = download_file(explorer, suffix)
        (tmp_path / name).write_bytes(content)
        assert name == f"002_1-{suffix}"
        assert fpwb.read_minutiae(tmp_path / name).points == pytest.approx(explorer.minutiae.points, abs=0.51)


def test_update_error_clears_figure(tmp_path):
    explorer = views.TessellationExplorer(fpwb.Fingerprint(np.full((300, 300), 200, np.uint8), name="blank"))
    assert "blank shows no usable ridges" in explorer.error
    assert explorer.canvas.pixels.min() == 255
    assert "no figure" in send_request(explorer, "download", suffix="png")["action_error"]


def test_slow_update_reports_progress_and_is_cancelled():
    started, resume, completed = threading.Event(), threading.Event(), []

    class SlowExplorer(Explorer):
        def update(self):
            for step in track_progress(range(3), "Counting", 3) if self.settings.bands == 9 else ():
                completed.append(step)
                if step:
                    started.set()
                    resume.wait()
                else:
                    threading.Event().wait(0.2)
            self.panel("left", show_image, np.eye(self.settings.bands))
            return f"{self.settings.bands} bands"

    frame = get_frame(SlowExplorer(None, fpwb.Descriptor(), Parameters()))
    frame.submit_request({"action": "set", "arguments": {"name": "bands", "value": 9}})
    started.wait(60)
    progress = frame.progress
    response = frame.submit_request({"action": "set", "arguments": {"name": "bands", "value": 2}})
    resume.set()
    response.result()
    assert progress == {"label": "Counting", "completed": 2, "total": 3}
    assert (completed, frame.state["readout"], frame.progress) == ([0, 1], "2 bands", {})


def test_undisplayed_explorer_is_garbage_collected(prints):
    never_shown, closed = views.RidgeFieldExplorer(prints), views.RidgeFieldExplorer(prints)
    send_request(closed, "close")
    references = weakref.ref(never_shown), weakref.ref(closed)
    del never_shown, closed
    gc.collect()
    assert [reference() for reference in references] == [None, None]


@pytest.fixture
def explorer(prints):
    return views.RidgeFieldExplorer(prints)
