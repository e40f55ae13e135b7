"""The confusion matrix explorer."""

import pytest
from frames import click_panel, get_controls, run_code, send_request

import fpwb
from fpwb import views


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:30])


def test_click_on_cell_shows_its_prints(prints):
    explorer = views.ConfusionExplorer(prints)
    click_panel(explorer, "matrix", (3, 3))
    captions = [text.get_text() for text in explorer.canvas.axes["cell"].texts]
    assert len(captions) == min(explorer.result.confusion().loc["L", "L"], 6) > 0
    assert all("predicted L" in caption for caption in captions)


def test_page_slider_reaches_last_page(prints):
    duplicates = [
        fpwb.Fingerprint(print_.image, finger=str(i), classes=print_.classes)
        for i, print_ in enumerate(prints[:6] * 27)
    ]
    explorer = views.ConfusionExplorer(duplicates)
    index = explorer.result.confusion().index.get_loc(prints[0].classes[0])
    click_panel(explorer, "matrix", (index, index))
    send_request(explorer, "set", name="page", value=get_controls(explorer)["page"]["high"])
    assert explorer.canvas.axes["cell"].get_title().endswith("81 prints, page 14 of 14")


def test_cell_title_states_tests_and_prints(prints):
    explorer = views.ConfusionExplorer(prints)
    click_panel(explorer, "matrix", (3, 3))
    rows = explorer.result.predictions.query("true == predicted == 'L'")
    assert (
        f"{len(rows)} tests of {rows['print'].nunique()} prints" in explorer.canvas.axes["cell"].get_title()
    )


def test_code_classifies_opened_file(prints):
    explorer, thumb = views.ConfusionExplorer(prints), fpwb.Fingerprint(prints[7].image, name="thumb")
    explorer.chooser.add_print(thumb, "thumb")
    explorer.choose("thumb")
    assert (
        f"thumb is classified as {run_code(explorer, prints=prints, thumb=thumb)['label']}."
        in explorer.readout
    )
