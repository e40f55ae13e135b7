"""The markup editor, driven by the requests that a browser sends."""

import dataclasses

import cv2
import numpy as np
import pytest
from frames import (
    click_panel,
    download_file,
    press_button,
    send_request,
    upload_file,
)

import fpwb
from fpwb import views
from fpwb.experiments.markup import Markup
from fpwb.experiments.metrics.minutiae import MinutiaCounts
from fpwb.experiments.paper2 import evaluate_minutiae
from fpwb.prints.patterns import ExactSettings, exact_pattern

MINUTIA_COUNT = 6
EMPTY_POINT = 24, 24  # an exact pattern has no minutia this close to its border


@pytest.fixture(scope="module")
def prints():
    return [exact_pattern(ExactSettings(seed=seed, minutiae=MINUTIA_COUNT, size=224)) for seed in range(3)]


@pytest.fixture
def editor(prints, tmp_path):
    return views.MarkupExplorer(prints, directory=tmp_path)


def click_image(editor, point, shift=False):
    """Move the window to a point of the image, and click it there."""
    click_panel(editor, "overview", point)
    click_panel(editor, "detail", point, shift)


def load_marks(editor, directory):
    return Markup(editor.print_, directory).marks


def test_selection_creates_no_markup(editor, tmp_path):
    for name in ("swap_kind", "reverse_angle", "undo"):
        press_button(editor, name)
    click_image(editor, EMPTY_POINT, shift=True)
    click_image(editor, editor.minutiae.points[0], shift=True)
    click_panel(editor, "overview", (5, 5))
    click_panel(editor, "detail", (-20, -20))  # outside the image
    assert editor.accuracy is None and not list(tmp_path.glob("*.json"))


def test_click_toggles_false_flag(editor, tmp_path):
    click_image(editor, editor.minutiae.points[2] + 1)
    assert [mark.false for mark in load_marks(editor, tmp_path)] == [
        index == 2 for index in range(MINUTIA_COUNT)
    ]
    assert editor.accuracy.score == MinutiaCounts(MINUTIA_COUNT, 1, 0)
    assert "A 80.0%" in editor.readout
    click_image(editor, editor.minutiae.points[2])
    assert editor.accuracy.score == MinutiaCounts(MINUTIA_COUNT, 0, 0)


def test_click_adds_minutia_along_orientation(editor, tmp_path):
    click_image(editor, EMPTY_POINT)
    added = load_marks(editor, tmp_path)[-1]
    assert (added.x, added.y, added.added) == (*EMPTY_POINT, True)
    assert abs(np.sin(np.radians(added.angle_deg) - editor.print_.truth.orientation[EMPTY_POINT])) < 0.2
    assert editor.accuracy.score == MinutiaCounts(MINUTIA_COUNT, 0, 1)


def test_added_mark_copies_rejected_candidate(prints, tmp_path):
    unfiltered = fpwb.extract_minutiae(prints[0])
    editor = views.MarkupExplorer(prints, fpwb.Extractor().replace({"filters.low_quality": 1}), tmp_path)
    bifurcation_index = list(unfiltered.kind).index("bifurcation")
    click_image(editor, unfiltered.points[bifurcation_index] + 1)
    (added,) = load_marks(editor, tmp_path)
    assert (added.kind, added.angle_deg) == (
        "bifurcation",
        pytest.approx(unfiltered.angle_deg[bifurcation_index], abs=0.01),
    )


def test_kind_and_angle_edits_are_undone_in_order(editor, tmp_path):
    initial_marks, point = editor.markup.marks, editor.minutiae.points[1]
    click_image(editor, point, shift=True)
    press_button(editor, "swap_kind")
    assert {load_marks(editor, tmp_path)[1].kind, initial_marks[1].kind} == {"ending", "bifurcation"}
    assert editor.accuracy.score == MinutiaCounts(MINUTIA_COUNT, 0, 0)
    click_image(editor, point + (10, -10), shift=True)  # up and to the right
    assert load_marks(editor, tmp_path)[1].angle_deg == pytest.approx(45, abs=0.1)
    press_button(editor, "reverse_angle")
    assert load_marks(editor, tmp_path)[1].angle_deg == pytest.approx(225, abs=0.1)
    for _ in range(3):
        press_button(editor, "undo")
    assert load_marks(editor, tmp_path) == initial_marks
    assert editor.accuracy is None and editor.get_tables() == {}
    press_button(editor, "redo")
    assert load_marks(editor, tmp_path)[1].kind != initial_marks[1].kind


def test_undoing_addition_clears_selection(editor):
    click_image(editor, EMPTY_POINT)
    for name in ("undo", "swap_kind"):
        press_button(editor, name)
    assert len(editor.markup) == 0


def test_tables_cover_renamed_and_reopened_prints(editor, prints, tmp_path):
    click_image(editor, editor.minutiae.points[0])
    press_button(editor, "show_next_print")
    press_button(editor, "confirm_all")
    assert editor.accuracy.table1.values.tolist() == [["arched0", 6, 1, 0, 0.8], ["arched1", 6, 0, 0, 1]]
    assert editor.accuracy.table2.iloc[0, -1] == pytest.approx(100 * (1 - 1 / 11))

    renamed = [dataclasses.replace(print_, name=f"<b>{print_.name}", truth=None) for print_ in prints[::-1]]
    reopened = views.MarkupExplorer(renamed, directory=tmp_path)
    assert (
        reopened.accuracy.score
        == MinutiaCounts(12, 1, 0)
        == evaluate_minutiae(renamed, markup=tmp_path).score
    )
    assert "<b>arched0" in str(reopened.get_tables()) and "88.4" in str(reopened.get_tables())


def test_table_covers_selected_group_and_lists_exclusions(editor, prints, tmp_path):
    press_button(editor, "confirm_all")
    upload_file(editor, "thumb.png", cv2.imencode(".png", prints[2].image[:, ::-1])[1].tobytes())
    press_button(editor, "confirm_all")
    assert editor.accuracy.table1["name"].tolist() == ["thumb"] and "1 marked (arched0)" in editor.readout
    reopened = views.MarkupExplorer([*prints, prints[0]], directory=tmp_path)
    assert reopened.accuracy.table1["name"].tolist() == ["arched0"] and "1 marked (thumb)" in reopened.readout
    assert f"saved in {tmp_path}" in reopened.readout


def test_drag_adds_no_mark_and_markup_downloads(editor, tmp_path):
    send_request(editor, "drag", position=[0.75, 0.5])
    assert not len(editor.markup)
    click_image(editor, editor.minutiae.points[0])
    name, content = download_file(editor, "markup.csv")
    (tmp_path / name).write_bytes(content)
    assert name == "arched0-markup.csv" and len(fpwb.read_minutiae(tmp_path / name)) == MINUTIA_COUNT - 1


def test_markup_is_ground_truth_for_other_settings_and_explorers(editor, prints, tmp_path):
    click_image(editor, editor.minutiae.points[0])
    second = views.MinutiaeExplorer(prints, markup=tmp_path)
    assert "your markup: 6 detected, 1 spurious, 0 missed" in second.readout
    editor.set({"filters.low_quality": 1})
    assert editor.accuracy.score == MinutiaCounts(0, 0, MINUTIA_COUNT - 1)


def test_concurrent_editors_keep_both_edits(editor, prints, tmp_path):
    second = views.MarkupExplorer(prints, directory=tmp_path)
    click_image(editor, editor.minutiae.points[0])
    click_image(second, editor.minutiae.points[1])
    assert second.accuracy.score == MinutiaCounts(MINUTIA_COUNT, 2, 0)
    press_button(editor, "undo")
    assert [mark.false for mark in load_marks(editor, tmp_path)][:2] == [False, True]


def test_marks_use_image_pixels(prints, tmp_path):
    doubled = fpwb.Fingerprint(prints[0].image.repeat(2, 0).repeat(2, 1), dpi=1000)
    editor = views.MarkupExplorer(doubled, directory=tmp_path)
    click_image(editor, 2 * fpwb.extract_minutiae(prints[0]).points[0])
    click_image(editor, (48, 48))
    assert editor.accuracy.score == MinutiaCounts(MINUTIA_COUNT, 1, 1)


def test_corrupt_file_is_reported_kept_and_excluded(editor, tmp_path):
    press_button(editor, "confirm_all")
    path = editor.markup.path
    press_button(editor, "show_next_print")
    path.write_text("{")
    press_button(editor, "confirm_all")
    assert editor.accuracy.table1["name"].tolist() == ["arched1"] and path.name in editor.readout
    editor.choose(0)
    editor.run_action(editor.confirm_all)
    assert path.name in editor.error and path.read_text() == "{"


def test_undo_works_after_restart_and_directory_is_relative(editor, prints, tmp_path, monkeypatch):
    click_image(editor, editor.minutiae.points[0])
    monkeypatch.chdir(tmp_path.parent)
    restarted = views.MarkupExplorer(prints, directory=tmp_path)
    assert restarted.readout.endswith(f"saved in {tmp_path.name}") and str(tmp_path) not in restarted.code
    assert "undo" not in restarted.get_disabled()
    press_button(restarted, "undo")
    assert not any(mark.false for mark in load_marks(editor, tmp_path))
