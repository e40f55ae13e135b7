"""The stored notebooks, and their distribution. nbval runs them: see notebooks/conftest.py."""

import json
import re

import nbformat
import pytest

from fpwb import FpwbError, views
from fpwb.cli import main
from fpwb.course.editions import copy_course, list_notebooks, make_student_edition, run_check
from fpwb.views.exercises import CORRECT, WRONG, check


def read_cells(path):
    return json.loads(path.read_bytes())["cells"]


def get_tagged_cells(path, tag):
    return [cell for cell in read_cells(path) if tag in cell["metadata"].get("tags", ())]


@pytest.mark.parametrize("path", list_notebooks(), ids=lambda path: path.stem)
def test_stored_notebook_is_complete_run_on_sample(path):
    code = [cell for cell in read_cells(path) if cell["cell_type"] == "code"]
    pattern = r'open_dataset\((path or os.environ.get\("FPWB_DATA", )?"sample"'
    assert re.search(pattern, "".join(code[0]["source"]))
    assert "".join(code[0]["outputs"][-1]["data"]["text/plain"]).startswith("sample: ")
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert "application/vnd.jupyter.widget" not in path.read_text("utf-8"), "run notebooks/refresh.py"
    printed = json.dumps(
        [{**out, "data": out.get("data", {}).get("text/plain")} for c in code for out in c["outputs"]]
    )
    assert not re.search(r"Traceback|(?<![\w.])/\w+/\w+|100(\.0)?% to 100", printed), (
        "an error, path or certainty"
    )
    assert path.stat().st_size <= 1_500_000
    assert len(get_tagged_cells(path, "exercise")) == len(get_tagged_cells(path, "answer")) >= 3


def test_overview_links_every_notebook_and_course_uses_every_explorer():
    texts = [path.read_text("utf-8") for path in list_notebooks()]
    names = {path.name for path in list_notebooks()}
    assert set(re.findall(r"\((\d\d[\w-]+\.ipynb)", "".join(texts))) | {list_notebooks()[0].name} == names
    assert all(name in texts[0] for name in names - {list_notebooks()[0].name})
    assert [name for name in views.EXPLORERS if f"{name}(" not in "".join(texts)] == []


def test_copy_course_preserves_edited_notebook(tmp_path):
    assert copy_course(tmp_path) == []
    edited = tmp_path / list_notebooks()[0].name
    edited.write_text("my work")
    assert copy_course(tmp_path, student=True) == [f"{edited} may hold your work, and is kept as it is."]
    assert edited.read_text() == "my work"


def test_student_directory_keeps_its_edition_without_flag(tmp_path):
    copy_course(tmp_path, student=True)
    (tmp_path / list_notebooks()[1].name).unlink()
    [notice] = copy_course(tmp_path)
    assert "student edition" in notice
    assert [get_tagged_cells(tmp_path / path.name, "answer") for path in list_notebooks()] == [[]] * len(
        list_notebooks()
    )


def test_student_edition_replaces_unedited_copy_and_reports_edited_copy(tmp_path):
    copy_course(tmp_path)
    opened, edited = (tmp_path / path.name for path in list_notebooks()[:2])
    for path in opened, edited:
        notebook = nbformat.read(path, 4)
        notebook.metadata.language_info.version = "3.11.2"
        notebook.cells[0].source += "my note" * (path == edited)
        nbformat.write(notebook, path)
    checkpoint = tmp_path / ".ipynb_checkpoints" / f"{opened.stem}-checkpoint.ipynb"
    checkpoint.parent.mkdir()
    checkpoint.write_bytes(opened.read_bytes())
    [notice] = copy_course(tmp_path, student=True)
    assert notice.startswith(str(edited)) and "still has its worked answers" in notice
    assert (
        get_tagged_cells(edited, "answer")
        and not get_tagged_cells(opened, "answer")
        and not get_tagged_cells(checkpoint, "answer")
    )


def test_student_edition_has_exercises_without_answers(tmp_path):
    copy_course(tmp_path)
    copy_course(tmp_path, student=True)
    for path in list_notebooks():
        assert get_tagged_cells(tmp_path / path.name, "exercise") == get_tagged_cells(path, "exercise")
        assert "Worked answer" not in (tmp_path / path.name).read_text("utf-8")
        for cell in get_tagged_cells(tmp_path / path.name, "check"):
            assert cell["source"].splitlines()[1:] == [
                "from fpwb.course import run_check",
                "",
                f'run_check("{cell["id"]}", globals())',
            ]


def test_run_check_does_not_modify_variables(capsys):
    variables = {"check": check, "my_recall": 95, "my_accuracy": 0.36}
    run_check("check-07-1", variables)
    right, wrong = capsys.readouterr().out.splitlines()
    assert right == CORRECT and wrong.startswith(WRONG) and "denominator" in wrong
    assert list(variables) == ["check", "my_recall", "my_accuracy"]
    with pytest.raises(FpwbError, match="has no check-99-1"):
        run_check("check-99-1", variables)


def test_check_cell_ids_are_unique():
    ids = [cell["id"] for path in list_notebooks() for cell in get_tagged_cells(path, "check")]
    assert len(set(ids)) == len(ids) >= 3 * len(list_notebooks())


def test_copy_course_never_modifies_originals(tmp_path, monkeypatch):
    copy_course(tmp_path)
    originals = sorted(tmp_path.iterdir())
    monkeypatch.setattr("fpwb.course.editions.list_notebooks", lambda: originals)
    assert len(copy_course(tmp_path, student=True)) == len(originals)
    assert all(get_tagged_cells(path, "answer") for path in originals)


def test_copy_course_error_names_unwritable_directory(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(FpwbError, match="taken"):
        copy_course(tmp_path / "taken")


def test_directory_of_version_0_2_0_is_unchanged_and_gets_subdirectory(tmp_path, capsys):
    notebook = make_student_edition(json.loads(list_notebooks()[0].read_bytes()))
    old_files = {
        tmp_path / name: json.dumps(notebook) for name in ("00-ridge-fields.ipynb", "07-matching.ipynb")
    }
    for path, text in old_files.items():
        path.write_text(text)
    assert main(["course", str(tmp_path)]) == 0
    assert {path: path.read_text() for path in tmp_path.glob("*.ipynb")} == old_files
    copies = sorted(tmp_path.glob("course-0.3/*.ipynb"))
    assert [path.name for path in copies] == [path.name for path in list_notebooks()]
    assert not get_tagged_cells(copies[0], "answer")
    assert "course-0.3" in capsys.readouterr().out


def test_check_shows_input_expected_and_actual_value(capsys):
    check([1, 5], [1, 4], inputs=["x = 1", "x = 2"])
    assert "For x = 2, your result is 5.0, and should be 4." in capsys.readouterr().out
    with pytest.raises(AssertionError, match="Not answered"):
        check(..., 4, strict=True)
