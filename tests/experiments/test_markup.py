import json
import os
import shutil
import subprocess
import sys

import pytest
from fixtures import RELEASED

import fpwb
from fpwb.experiments import (
    paper2,
)
from fpwb.experiments.markup import MARKUP_DIRECTORY, Markup, list_marked_images

SAMPLE = fpwb.open_dataset("sample")


PRINT = fpwb.read_print(RELEASED / "001_1.png", 500, "dark")


@pytest.fixture(name="unmarked")
def make_unmarked_print():
    return fpwb.Fingerprint(SAMPLE[0].image, dpi=500, name="thumb")


@pytest.fixture
def open_markup(tmp_path):
    return lambda: Markup(PRINT, tmp_path, fpwb.Minutiae([[50, 50, 0, 0, 1]]))


def read_x_coordinates(markup):
    markup.reload()
    return markup.truth.points[:, 0].tolist()


def test_released_markup_loads_completely_and_is_editable(tmp_path):
    markup = Markup(PRINT, shutil.copytree(RELEASED / "markup", tmp_path / "markup"))
    marks = markup.marks
    assert (len(markup), len(marks), len(markup.truth)) == (4, 63, 62)
    assert marks[0].false and marks[1].kind == "bifurcation" and (marks[62].x, marks[62].y) == (100, 120)
    before = markup.path.read_bytes()
    markup.undo()
    assert len(markup) == 3
    markup.redo()
    assert markup.path.read_bytes() == before


def test_markup_of_0_2_0_loads_completely():
    markup = Markup(PRINT, RELEASED / "0.2.0" / "experiments" / "markup")
    assert len(markup) == 4 and markup.marks[0].false and markup.marks[2].added
    assert markup.truth.table.tolist() == [[80, 90, 45, 1, 1], [100, 120, 90, 1, 1]]


def test_concurrent_processes_lose_no_edit(tmp_path, open_markup):
    code = """import sys, fpwb, fpwb.experiments.markup as m
markup = m.Markup(fpwb.read_print(sys.argv[1], 500, "dark"), sys.argv[2], fpwb.Minutiae([[50, 50, 0, 0, 1]]))
print(flush=True)
for x in range(30): markup.add(100 + x, 9, 0)"""
    command = [sys.executable, "-c", code, RELEASED / "001_1.png", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        markup = open_markup()
        for x in range(30):
            markup.add(x, 9, 0)
    assert sorted(read_x_coordinates(markup)) == [*range(30), 50, *range(100, 130)]
    assert os.name != "posix" or markup.path.stat().st_mode & 0o777 == 0o600


def test_undo_reverts_only_edits_of_the_same_object(open_markup):
    first, second = open_markup(), open_markup()
    first.add(1, 1, 0)
    second.undo()
    index = second.add(2, 2, 0)
    for _ in range(2):
        first.undo()
    assert read_x_coordinates(first) == [50, 2] and len(first) == 1 and not first.can_undo
    open_markup().undo(include_earlier=False)
    second.change(index, x=3)
    assert read_x_coordinates(first) == [50, 3]
    for _ in range(2):
        second.undo()
    assert read_x_coordinates(first) == [50] and len(first) == 0 and len(first.marks) == 1


def test_redo_tracks_its_mark_and_preserves_newer_edits(open_markup):
    first, second = open_markup(), open_markup()
    first.change(first.add(1, 1, 0), x=7)
    first.undo()
    first.undo()
    second.add(2, 2, 0)
    first.redo()
    first.redo()
    assert read_x_coordinates(first) == [50, 2, 7] and not first.can_redo
    first.change(0, x=51)
    first.undo()
    second.change(0, x=52)
    first.redo()
    assert read_x_coordinates(first) == [52, 2, 7]
    first.undo()
    first.confirm()
    assert not first.can_redo


def test_markup_is_found_from_the_parent_and_the_course_directory(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "markup", tmp_path / "fpwb-course" / MARKUP_DIRECTORY)
    monkeypatch.chdir(tmp_path)
    assert len(Markup(PRINT)) == 4 and len(Markup(PRINT, "mine")) == 0
    (tmp_path / "fpwb-course" / MARKUP_DIRECTORY).rename(MARKUP_DIRECTORY)
    monkeypatch.chdir("fpwb-course")
    monkeypatch.setenv("FPWB_START", str(tmp_path))
    assert len(Markup(PRINT)) == 4
    assert list_marked_images() == {PRINT.digest: Markup(PRINT).path}


def test_edits_are_saved_immediately_and_can_be_undone(unmarked, tmp_path):
    first, second = Markup(unmarked, tmp_path), Markup(unmarked, tmp_path)
    start = first.marks
    first.change(2, angle_deg=370, kind="bifurcation")
    added = second.add(30, 40, 0)
    reopened = Markup(unmarked, tmp_path)
    assert (reopened.marks[2].angle_deg, reopened.marks[2].kind, reopened.marks[added].x) == (
        10,
        "bifurcation",
        30,
    )
    for _ in range(3):
        reopened.undo()
    assert Markup(unmarked, tmp_path).marks == start
    assert paper2.get_true_minutiae(unmarked, tmp_path) is None
    reopened.confirm()
    assert len(paper2.get_true_minutiae(unmarked, tmp_path)[0]) == len(start)


def test_version_1_file_loads_completely(unmarked, tmp_path):
    mark = {"x": 1, "y": 2, "angle_deg": 3, "kind": "ending", "added": False, "false": False}
    edits = [
        {"number": 0, "mark": mark | {"false": True}},
        {"number": 1, "mark": mark | {"x": 9, "added": True}},
        None,
    ]
    content = {
        "format": "fpwb markup",
        "version": 1,
        "image": {"sha256": unmarked.digest},
        "start": [mark],
        "edits": edits,
    }
    (tmp_path / f"{unmarked.digest}.json").write_text(json.dumps(content))
    assert Markup(unmarked, tmp_path).truth.table.tolist() == [[9, 2, 3, 0, 1]]


def test_corrupt_file_is_reported_and_preserved(unmarked, tmp_path):
    markup = Markup(unmarked, tmp_path)
    markup.confirm()
    markup.path.write_text(truncated := markup.path.read_text()[:-30])
    with pytest.raises(fpwb.FpwbError, match=markup.path.name):
        markup.add(1, 1, 0)
    assert markup.path.read_text() == truncated


def test_unsaved_edit_is_not_applied(unmarked, tmp_path):
    (tmp_path / "file").touch()
    markup = Markup(unmarked, tmp_path / "file" / "directory")
    with pytest.raises(fpwb.FpwbError, match="not saved"):
        markup.add(1, 1, 0)
    assert len(markup) == 0
