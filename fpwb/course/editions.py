"""Copy the course's notebooks into a directory, with or without the worked answers."""

import json
import re
from pathlib import Path
from typing import Any

from fpwb.common import FpwbError, PathLike, write_file

PATTERN = "notebooks/[0-9][0-9]-*.ipynb"
# 0.2.0 numbered the notebooks differently. Its directories get the current course in a subdirectory.
_OLD_NAME = re.compile("01-tes|02-dec|03-opt|04-ret|05-pri|06-min|07-mat|08-you|09-seg|10-you|11-ind")
_UPGRADE_DIRECTORY = "course-0.3"
type Notebook = dict[str, Any]
_CHECK_CALL = """# Run this cell to check your answer.
from fpwb.course import run_check

run_check("{name}", globals())"""


def list_notebooks() -> list[Path]:
    """List the course's notebooks, by number. They are in the package (wheel) or its parent (clone)."""
    package = Path(__file__).resolve().parents[1]
    return sorted(package.glob(PATTERN)) or sorted(package.parent.glob(PATTERN))


def make_student_edition(notebook: Notebook) -> Notebook:
    """Remove the worked answers, and replace each check cell, which contains its answer, with a call."""
    cells = [
        {**cell, "source": _CHECK_CALL.format(name=cell["id"])} if "check" in get_tags(cell) else cell
        for cell in notebook["cells"]
        if "answer" not in get_tags(cell)
    ]
    return {**notebook, "cells": cells}


def run_check(name: str, variables: dict[str, Any]) -> None:
    """Run a check cell of the installed course on a copy of a student's variables.

    Parameters
    ----------
    name : str
        ID of the check cell, such as "check-05-2".
    variables : dict
        The notebook's global variables.
    """
    for path in list_notebooks():
        for cell in _read_notebook(path)["cells"]:
            if cell["id"] == name:
                exec("".join(cell["source"]), dict(variables))
                return
    raise FpwbError(f"This version of fpwb has no {name}; rename the notebook and rerun fpwb lab.")


def get_course_directory(directory: PathLike) -> Path:
    """Return `directory`, or its upgrade subdirectory if it contains the notebooks of version 0.2.0."""
    root = Path(directory).expanduser()
    has_old_edition = any(_OLD_NAME.match(path.name) for path in root.glob("*.ipynb"))
    return root / _UPGRADE_DIRECTORY if has_old_edition else root


def copy_course(directory: PathLike, student: bool = False) -> list[str]:
    """Copy the notebooks into `directory`, without overwriting a copy that was edited or executed.

    Parameters
    ----------
    directory : path-like
        Output directory. If it contains the notebooks of 0.2.0, they are unchanged, and the output is
        written to its subdirectory `course-0.3`.
    student : bool
        Omit the worked answers. Implied if `directory` already contains the student edition.

    Returns
    -------
    list of str
        Notices for the user.
    """
    root, target = Path(directory).expanduser(), get_course_directory(directory)
    copies = {source: target / source.name for source in list_notebooks()}
    upgrade_notice = f"{root} holds the notebooks of fpwb 0.2.0. The current ones are in {target}."
    notices = [upgrade_notice] if target != root else []
    notebook_paths = [*root.glob("[0-9][0-9]-*.ipynb"), *copies.values()]
    if not student and any(_is_student_edition(_read_notebook(path)) for path in notebook_paths):
        student = True
        notices.append(f"{directory} holds the student edition. For the answers, name another directory.")
    for source, copy in copies.items():
        full_edition = _read_notebook(source)
        student_edition = make_student_edition(full_edition)
        editions = _get_content(full_edition), _get_content(student_edition)
        notebook = student_edition if student else full_edition
        if copy.exists() and (copy.samefile(source) or _get_content(_read_notebook(copy)) not in editions):
            has_answers = student and _has_tag(_read_notebook(copy), "answer")
            warning = " It still has its worked answers." if has_answers else ""
            notices.append(f"{copy} may hold your work, and is kept as it is.{warning}")
        else:
            _write_notebook(notebook, copy)
        # JupyterLab checkpoints every notebook that it opens, and a checkpoint could restore the answers.
        checkpoint = copy.parent / ".ipynb_checkpoints" / f"{copy.stem}-checkpoint.ipynb"
        if _get_content(_read_notebook(checkpoint)) in editions:
            _write_notebook(notebook, checkpoint)
    return notices


def get_tags(cell: dict[str, Any]) -> list[str]:
    """Return the tags in the metadata of `cell`."""
    return cell["metadata"].get("tags", [])


def _has_tag(notebook: Notebook, tag: str) -> bool:
    return any(tag in get_tags(cell) for cell in notebook["cells"])


def _is_student_edition(notebook: Notebook) -> bool:
    return _has_tag(notebook, "exercise") and not _has_tag(notebook, "answer")


def _get_content(notebook: Notebook) -> list[tuple[str, Any]]:
    """Return each cell's source and outputs. Opening a notebook changes only its metadata."""
    return [("".join(cell["source"]), cell.get("outputs")) for cell in notebook["cells"]]


def _read_notebook(path: Path) -> Notebook:
    """Read the notebook at `path`. A missing or unreadable file gives a notebook with no cells."""
    try:
        return {"cells": [], **json.loads(path.read_bytes())}
    except OSError, ValueError, TypeError:
        return {"cells": []}


def _write_notebook(notebook: Notebook, path: Path) -> None:
    try:
        content = json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"
        write_file(path, content, replace_if=Path.exists)  # The caller has checked that it is unedited.
    except OSError as error:
        raise FpwbError(f"{path} cannot be written ({error.strerror}); choose another directory.") from error
