"""The minutiae explorer."""

import pytest
from frames import click_panel, get_frame, send_request

import fpwb
from fpwb import views


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:1])


def test_markup_edit_refreshes_minutiae_explorer(prints, tmp_path):
    unlabeled = fpwb.Fingerprint(prints[0].image)
    explorer, editor = (
        views.MinutiaeExplorer(unlabeled, markup=tmp_path),
        views.MarkupExplorer(unlabeled, directory=tmp_path),
    )
    assert "no ground truth" in get_frame(explorer).state["readout"]
    click_panel(editor, "detail", editor.window[0])
    send_request(editor, "resize", scale=1)  # waits for the refresh that the click scheduled
    assert "your markup" in explorer.frame.state["readout"]
