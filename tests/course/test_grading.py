"""The nbgrader edition, through nbgrader's own commands."""

import os
import re
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from fpwb.cli import main
from fpwb.course.editions import get_tags, list_notebooks

ASSIGNMENT = "00-ridge-fields"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    directory = tmp_path_factory.mktemp("graded")
    assert main(["course", str(directory), "--nbgrader", "--seed", "7"]) == 0
    return directory


def run_nbgrader(course, *arguments):
    # nbgrader runs the alembic command.
    environment = os.environ | {"PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}
    command = [sys.executable, "-m", "nbgrader", *arguments]
    result = subprocess.run(command, cwd=course, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def read_graded_cells(course, stage, assignment=ASSIGNMENT):
    notebook = nbformat.read(course / stage / assignment / f"{assignment}.ipynb", 4)
    return notebook, {
        cell.metadata.nbgrader.grade_id: cell for cell in notebook.cells if "nbgrader" in cell.metadata
    }


def list_worked_answers(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if "answer" in get_tags(cell)]
    return [re.findall(r"```python\n(.*?)```", cell.source, re.DOTALL)[0] for cell in cells]


def test_round_trip_gives_full_partial_and_no_marks(course):
    pytest.importorskip("nbgrader")
    run_nbgrader(course, "generate_assignment", "*")
    for path in list_notebooks():
        notebook, cells = read_graded_cells(course, "release", path.stem)
        text = "\n".join(cell.source for cell in notebook.cells)
        assert "Worked answer" not in text and "HIDDEN" not in text and "SOLUTION" not in text
        assert not any(cell.get("outputs") for cell in notebook.cells)
        assert cells["written"].source == "YOUR ANSWER HERE"
        for number, answer in enumerate(list_worked_answers(path), 1):
            assert answer.strip() not in text and "..." in cells[f"code-{number}"].source

    _, solutions = read_graded_cells(course, "source")
    correct = {name: cell.source for name, cell in solutions.items() if name != "written" and "code" in name}
    submissions = {
        "right": correct | {"written": "An explanation."},
        "pasted": correct | {"code-1": "answer = 5", "code-3": "pass"},  # 5 is the public notebook's answer.
        "empty": {},
    }
    for student, sources in submissions.items():
        notebook, cells = read_graded_cells(course, "release")
        for name, source in sources.items():
            cells[name].source = source
        (directory := course / "submitted" / student / ASSIGNMENT).mkdir(parents=True)
        nbformat.write(notebook, directory / f"{ASSIGNMENT}.ipynb")
    run_nbgrader(course, "autograde", ASSIGNMENT)

    from nbgrader.api import Gradebook

    with Gradebook(f"sqlite:///{course}/gradebook.db", "fpwb") as gradebook:  # as the lecturer would mark it
        gradebook.find_grade("written", ASSIGNMENT, ASSIGNMENT, "right").manual_score = 2
        gradebook.db.commit()
    run_nbgrader(course, "export")
    marks = pd.read_csv(course / "grades.csv").query("assignment == @ASSIGNMENT").set_index("student_id")
    assert marks["score"].to_dict() == {"right": 7, "pasted": 2, "empty": 0}
    assert set(marks["max_score"]) == {7}


def test_seed_determines_graded_inputs(course, tmp_path):
    for seed in "7", "8":
        assert main(["course", str(tmp_path / seed), "--nbgrader", "--seed", seed]) == 0
    first, repeated, other = (
        [read_graded_cells(root, "source", path.stem)[1]["test-1"].source for path in list_notebooks()]
        for root in (course, tmp_path / "7", tmp_path / "8")
    )
    assert first == repeated
    assert sum(a != b for a, b in zip(first, other, strict=True)) >= len(first) - 2


def test_existing_course_is_not_replaced(course, capsys):
    assert main(["course", str(course), "--nbgrader", "--seed", "8"]) == 2
    assert "nbgrader_config.py" in capsys.readouterr().err
