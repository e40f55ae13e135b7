"""nbval runs each notebook and compares what it prints. Its tasks and exercises then run in that kernel."""

import ast
import os
import re
import tomllib
from collections import defaultdict
from itertools import batched, pairwise
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell
from nbval.plugin import IPyNbCell, IPyNbFile

from fpwb.course.grading import convert_cells

ATTEMPTS = tomllib.loads(Path(__file__).with_name("attempts.toml").read_text("utf-8"))
TASKS = Path(__file__).with_name("tasks.py")
# The check is called as in the student edition, on a copy of the notebook's variables.
TRIAL = """
def _attempt():
    import contextlib, io
    from fpwb.course import run_check
    from fpwb.views import exercises
    variables = dict(globals())
    exec({code!r}, variables)
    with contextlib.redirect_stdout(io.StringIO()) as output:
        run_check({check!r}, variables)
    text = output.getvalue()
    verdicts = [line for line in text.splitlines() if line.startswith(("✓", "✗", "Not answered"))]
    assert verdicts and {quantifier}(line.startswith(exercises.{verdict}) for line in verdicts), text
    assert {hint!r} in text, text
_attempt()
"""


def pytest_configure(config):
    """Keep the kernels out of the user's feature cache."""
    os.environ.pop("FPWB_CACHE", None)


def list_feedback(check):
    """List the feedback texts in the `mistakes` argument of a check cell."""
    keywords = [node for node in ast.walk(ast.parse(check.source)) if isinstance(node, ast.keyword)]
    return [key.value for keyword in keywords if keyword.arg == "mistakes" for key in keyword.value.keys]


def make_check_cells(cells):
    """Yield cells that run each exercise's check unanswered, with correct answers and with wrong ones."""
    tagged = [
        [cell for cell in cells if tag in cell.metadata.get("tags", ())]
        for tag in ("exercise", "check", "answer")
    ]
    for blank, check, answer in zip(*tagged, strict=True):
        worked, tempting = re.findall(r"```python\n(.*?)```", answer.source, re.DOTALL)
        attempts = ATTEMPTS.get(check.id, {})
        wrong = [(tempting, attempts.get("tempting", "")), *attempts.get("wrong", [])]
        untried = [
            text for text in list_feedback(check) if not any(hint and hint in text for _, hint in wrong)
        ]
        assert not untried, f"attempts.toml has no answer to {check.id} that triggers {untried}"
        cases = [("", "", "all", "UNANSWERED")]
        cases += [(code, "", "all", "CORRECT") for code in [worked, *attempts.get("right", [])]]
        cases += [(code, hint, "any", "WRONG") for code, hint in wrong]
        for index, (code, hint, quantifier, verdict) in enumerate(cases):
            details = {"check": check.id, "hint": hint, "quantifier": quantifier, "verdict": verdict}
            source = TRIAL.format(code=f"{blank.source}\n{code}", **details)
            yield f"{check.id} {verdict.lower()} {index}", new_code_cell(source)


def make_task_cells(cells):
    """Yield a cell for each explorer, which opens it and performs the tasks in the preceding cell."""
    for text, cell in pairwise(cells):
        if opened := re.search(r"views\.(\w+Explorer)\(", cell.source):
            *setup, last = cell.source.splitlines()
            call = f"__import__('runpy').run_path({str(TASKS)!r})['run_tasks']({last}, {text.source!r})"
            yield f"{opened[1]} tasks", new_code_cell("\n".join([*setup, call]))


def make_graded_cells(notebook):
    """Yield cells that run the nbgrader edition's seeded solutions against its hidden tests."""
    sources = [cell.source for cell in convert_cells(notebook.cells, seed=1) if "nbgrader" in cell.metadata]
    for number, (solution, test) in enumerate(batched(sources[:4], 2, strict=True), 1):
        yield f"graded {number}", new_code_cell(f"exec({solution + chr(10) + test!r}, dict(globals()))")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if isinstance(collector, IPyNbFile) and report.passed:
        # stderr has the compilation notice and progress bars. A table is compared as its plain text.
        collector.skip_compare += ("stderr", "text/html")
        for name, cell in [
            *make_task_cells(collector.nb.cells),
            *make_check_cells(collector.nb.cells),
            *make_graded_cells(collector.nb),
        ]:
            details = {
                "name": name,
                "cell_num": len(report.result),
                "cell": cell,
                "options": defaultdict(bool),
            }
            report.result.append(IPyNbCell.from_parent(collector, **details))
    return report
