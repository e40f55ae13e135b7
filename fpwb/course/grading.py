"""Write the course as nbgrader source assignments. nbgrader releases, collects and grades them."""

import re
import tomllib
from copy import deepcopy
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
from nbformat.v4 import new_code_cell, new_markdown_cell

from fpwb.common import PathLike, check_minimum, write_file
from fpwb.course.editions import get_tags, list_notebooks

_POINTS = {"1": 1, "2": 2, "3": 2}  # by the exercise's number in its notebook
_WRITTEN_POINTS = 2
_CONFIG = """c = get_config()
c.CourseDirectory.course_id = "fpwb"
c.ClearSolutions.code_stub = {"python": "# Replace each ... above."}
c.Execute.timeout = 600
"""
_TEST = """# This cell holds the hidden tests of the exercise above.
### BEGIN HIDDEN TESTS
from functools import partial
from fpwb import views
check = partial(views.check, strict=True)
{}
### END HIDDEN TESTS"""
# The reference solution is defined in a separate namespace, so that it does not replace the student's.
_FUNCTION_TEST = """from copy import deepcopy
rng = np.random.default_rng({seed})
exec({solution!r}, reference := dict(globals()))
for arguments in [{arguments} for _ in range(5)]:
    expected = reference["{name}"](*deepcopy(arguments))
    check(lambda: {name}(*arguments), expected, tolerance={tolerance})"""


def write_graded_course(directory: PathLike, seed: int) -> None:
    """Write an nbgrader course, with one assignment for each notebook. No existing file is replaced.

    Parameters
    ----------
    directory : path-like
        Course root. It receives `nbgrader_config.py` and `source/`.
    seed : int
        Non-negative seed of the graded inputs. Do not disclose it to students.
    """
    check_minimum(0, seed=seed)
    write_file(Path(directory, "nbgrader_config.py"), _CONFIG.encode())
    for path in list_notebooks():
        notebook = nbformat.read(path, 4)
        notebook.cells = convert_cells(notebook.cells, seed)
        write_file(Path(directory, "source", path.stem, path.name), nbformat.writes(notebook).encode())


def convert_cells(cells: list[Any], seed: int) -> list[Any]:
    """Replace each exercise, check and worked answer with nbgrader's solution and test cells."""
    variants = tomllib.loads(list_notebooks()[0].with_name("graded.toml").read_text("utf-8"))
    new_cells: list[Any] = []
    for index, cell in enumerate(cells):
        if "check" in get_tags(cell):
            new_cells += _convert_exercise(new_cells[-1], cells[index - 1 : index + 2], variants, seed)
        elif not {"exercise", "answer"} & set(get_tags(cell)):
            new_cells.append(deepcopy(cell))
    return new_cells


def _convert_exercise(prompt: Any, originals: list[Any], variants: dict[str, Any], seed: int) -> list[Any]:
    """Make the graded cells of one exercise. A seeded question replaces the text of `prompt` in place."""
    exercise, check, answer = originals
    explanation, solution = re.findall(r"</summary>(.*?)```python\n(.*?)```", answer.source, re.DOTALL)[0]
    stub, test, variant = exercise.source, check.source, variants.get(check.id, {})
    exercise_seed = [seed, *check.id.encode()]
    if "question" in variant:
        exec(variant["inputs"], inputs := {"np": np, "rng": np.random.default_rng(exercise_seed)})
        expected = np.asarray(eval(variant["answer"], inputs)).tolist()
        heading = re.findall(r"(?s).*### [^\n]*", prompt.source)[0]
        prompt.source = f"{heading}\n\n{variant['question'].format(**inputs)}"
        stub, solution = "answer = ...", f"answer = {expected}\n"
        test = f"check(answer, {expected}, tolerance={variant['tolerance']})"
    elif "arguments" in variant:
        name = re.findall(r"def (\w+)", stub)[0]
        test = _FUNCTION_TEST.format(seed=exercise_seed, solution=solution, name=name, **variant)
    number = check.id[-1]
    solution_cell = new_code_cell(f"{stub}\n### BEGIN SOLUTION\n{solution}### END SOLUTION")
    test_cell = _mark_cell(new_code_cell(_TEST.format(test)), f"test-{number}", _POINTS[number], False)
    cells = [_mark_cell(solution_cell, f"code-{number}"), test_cell]
    if number == "3":  # The last exercise is open, and ends with written questions.
        cells.append(new_markdown_cell("Answer this exercise's questions in the next cell."))
        cells.append(_mark_cell(new_markdown_cell(explanation.strip()), "written", _WRITTEN_POINTS))
    return cells


def _mark_cell(cell: Any, grade_id: str, points: int = 0, is_solution: bool = True) -> Any:
    """Add nbgrader's metadata. A cell with `points` is graded."""
    flags = {"solution": is_solution, "locked": not is_solution, "grade": bool(points), "task": False}
    cell.metadata.nbgrader = {"schema_version": 3, "grade_id": grade_id, **flags}
    if points:
        cell.metadata.nbgrader.points = points
    return cell
