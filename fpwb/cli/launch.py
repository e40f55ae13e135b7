"""The commands `course`, `lab` and `app`. The servers listen on localhost only, and require a token."""

import json
import os
import re
import secrets
import subprocess
import sys
import sysconfig
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat.v4 as notebook_format
from traitlets.config import Config

from fpwb.common import FpwbError, PathLike, write_file
from fpwb.course import copy_course, write_graded_course
from fpwb.course.editions import get_course_directory, list_notebooks

DEFAULT_DIRECTORY = "fpwb-course"
_LAB_OPTIONS = (
    "--ServerApp.ip=127.0.0.1",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)
_APP_OPTIONS = (
    "--Voila.ip=127.0.0.1",
    "--Voila.auto_token=True",
    # A page that is closed while loading, or whose browser crashes, cannot shut its kernel down.
    "--MappingKernelManager.cull_idle_timeout=30",
    "--MappingKernelManager.cull_interval=5",
)
_APP_CELL = "import os\nfrom fpwb.views.explorers.app import Workbench\nos.chdir({!r})\nWorkbench({!r})"


@contextmanager
def _prepare_server(path_variable: str) -> Iterator[Path]:
    """Set the kernels' environment, and compile the inner loops in a background process.

    Yields a temporary directory that is first on the Jupyter search path `path_variable`.
    """
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")  # selects this interpreter's kernel
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]  # for terminals
    os.environ["FPWB_START"] = os.getcwd()
    for variable, keyword in ("FPWB_DATA", "sample"), ("FPWB_CACHE", "off"):  # Kernels change directory.
        if os.environ.get(variable, "") not in ("", keyword):
            os.environ[variable] = str(Path(os.environ[variable]).expanduser().absolute())
    streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with tempfile.TemporaryDirectory(prefix="fpwb-") as directory:
        os.environ[path_variable] = os.pathsep.join(filter(None, [directory, os.environ.get(path_variable)]))
        with subprocess.Popen([sys.executable, "-m", "fpwb.cli.warm_up"], **streams) as process:
            try:
                yield Path(directory)
            finally:
                process.terminate()


def _list_server_options(options: Namespace) -> list[str]:
    return options.server_options + ([] if options.port is None else [f"--port={options.port}"])


def run_course(options: Namespace) -> None:
    if options.nbgrader and options.student:
        raise FpwbError("--student and --nbgrader are mutually exclusive; nbgrader removes the answers.")
    if options.nbgrader:
        seed = secrets.randbelow(10**9) if options.seed is None else options.seed
        write_graded_course(options.directory, seed)
        print(f"Wrote an nbgrader course to {options.directory}, with --seed {seed}.")
    elif options.seed is not None:
        raise FpwbError(f"--seed {options.seed} requires --nbgrader.")
    else:
        notices = copy_course(options.directory, options.student)
        print(*notices, f"The notebooks are in {get_course_directory(options.directory)}.", sep="\n")


def run_lab(options: Namespace) -> None:
    launch_lab(options.directory, options.student, _list_server_options(options))


def launch_lab(directory: PathLike | None, student: bool, server_options: Sequence[str]) -> None:
    """Copy the course into `directory`, and run JupyterLab on its first notebook."""
    from jupyterlab.labapp import LabApp

    root = Path(directory or DEFAULT_DIRECTORY).expanduser().absolute()
    for notice in copy_course(root, student):
        print(notice, flush=True)
    start_path = (get_course_directory(root) / list_notebooks()[0].name).relative_to(root).as_posix()
    flags = [f"--ServerApp.root_dir={root}", f"--LabApp.default_url=/lab/tree/{start_path}"]
    if os.name == "posix":  # JupyterLab would start a login shell, whose profile may reset PATH.
        flags.append(f"--ServerApp.terminado_settings={ {'shell_command': [os.environ.get('SHELL', 'sh')]} }")
    with _prepare_server("JUPYTER_CONFIG_PATH") as config_directory:
        # JupyterLab prompts about announcements even when news_url is None.
        page_config = {"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": True}}
        write_file(config_directory / "labconfig/page_config.json", json.dumps(page_config).encode())
        LabApp.launch_instance([*_LAB_OPTIONS, *flags, *server_options])


def run_app(options: Namespace) -> None:
    try:
        from voila.app import Voila
    except ImportError as error:
        raise FpwbError(f"fpwb app requires Voila; run: {sys.executable} -m pip install voila") from error
    with _prepare_server("JUPYTER_PATH") as directory:
        cell = notebook_format.new_code_cell(_APP_CELL.format(os.getcwd(), str(directory)))
        notebook, page = notebook_format.new_notebook(cells=[cell]), directory / "fpwb.ipynb"
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        page.write_text(notebook_format.writes(notebook), "utf-8")
        _write_offline_templates(directory / "voila" / "templates")
        config = Config({"VoilaConfiguration": {"prelaunch_hook": _set_xsrf_cookie}})
        Voila.launch_instance([str(page), *_APP_OPTIONS, *_list_server_options(options)], config=config)


def _write_offline_templates(directory: Path) -> None:
    """Override Voila's templates with copies that do not load icon fonts from the internet."""
    from voila.paths import collect_template_paths

    for source in map(Path, reversed(collect_template_paths(["voila"], "lab", prune=True))):
        for page in source.glob("*.html*"):
            content = re.sub(rb'<link [^>]*href="https://[^>]*>', b"", page.read_bytes())
            write_file(directory / source.name / page.name, content, replace_if=Path.exists, sync=False)


def _set_xsrf_cookie(handler: Any, **_: Any) -> None:
    """Set the cookie without which the server rejects a closing page's request to stop its kernel."""
    handler.set_cookie("_xsrf", handler.xsrf_token)
