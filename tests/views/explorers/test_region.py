"""The region of interest: drawn in the markup editor, and used by the matching explorer."""

import numpy as np
import pytest
from frames import click_panel, download_file, get_frame, press_button, run_code, send_request

import fpwb
from fpwb import views
from fpwb.experiments.markup import Markup
from fpwb.experiments.paper2 import evaluate_minutiae
from fpwb.minutiae.matching import THRESHOLD, extract_region

REGION = [[60, 60], [350, 60], [350, 235], [60, 235]]


@pytest.fixture(scope="module")
def prints():
    """The upper half of one finger above the lower half of another, and a mate of each half."""
    sample = fpwb.open_dataset("sample")
    images = np.vstack([sample[0].image[:240], sample[3].image[240:]]), sample[1].image, sample[4].image
    return [fpwb.Fingerprint(image, 500, name) for image, name in zip(images, "abc", strict=True)]


@pytest.fixture
def editor(prints, tmp_path):
    return views.MarkupExplorer(prints, directory=tmp_path)


def draw_vertices(editor, vertices):
    editor.set(tool="region")
    for vertex in vertices:
        click_panel(editor, "overview", vertex)


def load_region(editor):
    return Markup(editor.print_, editor.directory).region


def test_clicks_save_region_and_extract_its_minutiae(editor, tmp_path):
    draw_vertices(editor, REGION[:2])
    assert not list(tmp_path.glob("*.json"))
    draw_vertices(editor, [REGION[2], REGION[2], REGION[3]])  # A double click adds one vertex.
    send_request(editor, "drag", position=[0.2, 0.8])
    draw_vertices(editor, REGION[:1])
    assert (load_region(editor), editor.view.tool) == (REGION, "minutiae")
    expected = extract_region(editor.print_, REGION)
    assert editor.markup.truth.points == pytest.approx(expected.points, abs=0.01)
    assert editor.readout.startswith(f"{len(expected)} minutiae in the region")
    name, content = download_file(editor, "markup.iso")
    (tmp_path / name).write_bytes(content)
    assert len(fpwb.read_minutiae(tmp_path / name)) == len(expected)
    press_button(editor, "reset")
    assert load_region(editor) == REGION


def test_undo_removes_vertices_and_restores_cleared_region(editor):
    initial_marks = editor.markup.marks
    draw_vertices(editor, REGION)
    press_button(editor, "clear_region")
    assert (load_region(editor), editor.markup.marks) == (None, initial_marks)
    for expected in REGION, REGION[:3], None:
        press_button(editor, "undo")
        assert load_region(editor) == expected
    draw_vertices(editor, REGION[3:])
    assert load_region(editor) == [*REGION[:2], REGION[3]]


def test_edited_marks_are_kept_and_only_region_is_scored(editor, prints, tmp_path):
    press_button(editor, "confirm_all")
    marks, points = editor.markup.marks, editor.minutiae.points
    draw_vertices(editor, REGION)
    count = ((points >= REGION[0]) & (points <= REGION[2])).all(axis=1).sum()
    assert editor.markup.marks == marks and 0 < len(editor.markup.truth) == count < len(marks)
    counts = evaluate_minutiae(prints, markup=tmp_path).score
    assert (counts.extracted, counts.spurious, counts.missed) == (count, 0, 0)
    assert editor.accuracy.score == counts == run_code(editor, prints=prints)["counts"]
    readout = views.MinutiaeExplorer(prints, markup=tmp_path).readout
    assert f"your markup: {count} detected" in readout
    assert f"outside the region: {len(marks) - count}" in readout


def test_region_is_drawn_where_segmentation_finds_nothing(tmp_path):
    editor = views.MarkupExplorer(fpwb.Fingerprint(np.full((400, 400), 200, np.uint8)), directory=tmp_path)
    assert "Region tool" in editor.readout
    draw_vertices(editor, REGION)
    editor.set(tool="minutiae")
    click_panel(editor, "detail", (200, 150))
    assert editor.markup.template.points.tolist() == [[200, 150]]


def test_matching_uses_markup_on_request_and_follows_edits(editor, prints, tmp_path):
    explorer = views.MatchExplorer(prints, markup=tmp_path)
    explorer.choose("a", "c")
    automatic_score = explorer.pairing.score
    assert "use_markup" in explorer.get_disabled()
    get_frame(explorer)
    draw_vertices(editor, [*REGION, REGION[0]])
    send_request(editor, "resize", scale=1)  # waits for the refresh that the click scheduled
    assert "markup of a is not used" in explorer.frame.state["readout"]
    assert explorer.pairing.score == automatic_score > THRESHOLD
    explorer.set(use_markup=True)
    assert explorer.pairing.score < THRESHOLD and "uses your markup of a" in explorer.readout
    editor.markup.change(0, false=True)
    explorer.choose("b", "a")
    assert len(explorer.pairing.second) == len(editor.markup.marks) - 1
    assert explorer.pairing.score == run_code(explorer, prints=prints)["score"] > THRESHOLD
