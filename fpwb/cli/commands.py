"""The argument parser and the entry point. A command's module is imported only when the command runs."""

import io
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any

import fpwb
from fpwb.common import FpwbError

# Options common to several commands.
_OPTIONS: dict[str, dict[str, Any]] = {
    "paths": {"nargs": "+", "metavar": "PATH", "help": "images, directories, zip archives, or 'sample'"},
    "--out": {"required": True, "metavar": "DIR", "help": "output directory"},
    "--dpi": {"type": float, "help": "image resolution (default: from the file, or estimated)"},
    "--polarity": {"choices": ("dark", "light"), "help": "ridge intensity (default: detected)"},
    "--capture": {"choices": ("contact", "photo"), "default": "contact", "help": "photo: contactless"},
    "--settings": {"metavar": "JSON", "help": "a file from Extractor.save"},
    "--labels": {"metavar": "CSV", "help": "a labels table"},
    "--names": {"metavar": "PATTERN", "help": "file name pattern, such as '{subject}_{finger}_{impression}'"},
    "--student": {"action": "store_true", "help": "omit the worked answers"},
    "--port": {"type": int, "help": "default: the first free port"},
}
_IMAGE_OPTIONS = ("--dpi", "--polarity", "--capture")
_LABEL_OPTIONS = ("--labels", "--names")

# Each command's module in fpwb.cli, which defines run_COMMAND, and its description.
_COMMANDS = {
    "minutiae": ("minutiae", "Extract minutiae to template files. Run it again to resume."),
    "enhance": ("enhance", "Save each print's enhanced image as a PNG file, with its dpi."),
    "match": ("match", "Compute the comparison score of two images or templates, in dB."),
    "classify": ("tables", "Predict each print's pattern class, with a confidence."),
    "quality": ("tables", "Compute each print's quality score from 0 to 100, with capture advice."),
    "split": ("pages", "Save each print on pages, cards or slaps as a separate image."),
    "sheet": ("pages", "Write a printable collection sheet for ink prints."),
    "evaluate": ("evaluate", "Compare the error rates of systems, from images, templates or score files."),
    "duplicates": ("duplicates", "List the pairs of unlabeled images or templates that are of one finger."),
    "reproduce": ("reproduce", "Rerun paper 1 (needs classes) and paper 2 (needs ground-truth minutiae)."),
    "fetch": ("storage", "Download the free FVC sets."),
    "cache": ("storage", "Show the location of the feature cache, or clear it."),
    "course": ("launch", "Write the notebooks to a directory, without starting a server."),
    "lab": ("launch", "Copy the notebooks and start JupyterLab, which receives any other options."),
    "app": ("launch", "Serve the explorers with Voila, which receives any other options."),
}


def _add_command(subparsers: Any, name: str, *shared_options: str) -> Callable[..., Any]:
    """Add the command `name` with some of _OPTIONS, and return its `add_argument`."""
    module, description = _COMMANDS[name]
    parser = subparsers.add_parser(name, help=description, description=description, allow_abbrev=False)
    parser.set_defaults(handler=f"fpwb.cli.{module}:run_{name}")
    for option in shared_options:
        parser.add_argument(option, **_OPTIONS[option])
    return parser.add_argument


def _build_parser() -> ArgumentParser:
    parser = ArgumentParser("fpwb", description="A fingerprint analysis workbench.", suggest_on_error=True)
    parser.add_argument("--version", action="version", version=f"fpwb {fpwb.__version__}")
    add_command = partial(_add_command, parser.add_subparsers(required=True, metavar="COMMAND"))

    add = add_command("minutiae", "paths", "--out", "--settings", *_IMAGE_OPTIONS)
    add("--format", default="csv", help="csv (default), iso, ansi, xyt, xyt-m1 or nbis-py")
    add("--overlays", action="store_true", help="also draw the minutiae on each print")

    add_command("enhance", "paths", "--out", "--settings", *_IMAGE_OPTIONS)

    add = add_command("match", *_IMAGE_OPTIONS)
    add("files", nargs=2, metavar="FILE")
    add("--view", type=int, nargs=2, default=(None, None), metavar="N", help="index of each record's finger")

    for name in "classify", "quality":
        add = add_command(name, "paths", *_IMAGE_OPTIONS)
        add("--out", metavar="CSV", help="save the table instead of printing it")

    add_command("split", "paths", "--out", *_IMAGE_OPTIONS)

    add = add_command("sheet")
    add("--out", default="fpwb-sheet.pdf", metavar="PDF", help="default: %(default)s")
    add("--paper", choices=("a4", "letter"), default="a4", help="default: %(default)s")

    add = add_command("evaluate", "--out", "--settings", *_LABEL_OPTIONS, *_IMAGE_OPTIONS)
    add("paths", nargs="*", metavar="[NAME=]PATH", help="one system's images, templates or scores")
    add("--lists", nargs=2, action="append", metavar=("GENUINE", "IMPOSTOR"), help="two lists of scores")
    add("--protocol", choices=("all", "fvc"), default="all", help="which pairs to compare (default: all)")
    add("--pairs", metavar="CSV", help="compare only the listed pairs of images or templates")
    add("--nbis", action="store_true", help="add NBIS as a system, on the first set of images")
    add("--distances", action="store_true", default=None, help="score files hold distances")
    add("--pictures", action="store_true", help="include the prints of the hardest pairs in the report")

    add = add_command("duplicates", "paths", *_IMAGE_OPTIONS)
    add("--out", metavar="CSV", help="save the table instead of printing it")
    add("--threshold", type=float, metavar="DB", help="default: 40 or more, by the number of pairs")

    add = add_command("reproduce", "--out", *_LABEL_OPTIONS, *_IMAGE_OPTIONS)
    add("dataset", metavar="DATASET", help="a directory, a zip archive, a labels table, or 'sample'")
    add("--paper", type=int, choices=(1, 2), help="default: both")
    add("--protocol", metavar="JSON", help="a file from Protocol.save (default: paper 1's protocol)")
    add("--markup", metavar="DIR", help="the markup directory of notebook 07")

    add = add_command("fetch")
    add("name", help="fvc2000, fvc2002 or fvc2004")
    add("--out", default="data", metavar="DIR", help="default: %(default)s")
    add("--site", metavar="URL", help="a mirror of the official site")

    add_command("cache")("--clear", action="store_true", help="delete every entry")

    add = add_command("course", "--student")
    add("directory", metavar="DIR", help="output directory")
    add("--nbgrader", action="store_true", help="write an nbgrader course, with solutions and hidden tests")
    add("--seed", type=int, help="seed of the graded inputs (default: random)")

    add = add_command("lab", "--port", "--student")
    add("directory", nargs="?", metavar="DIR", help="default: fpwb-course")

    add_command("app", "--port")
    return parser


def report_errors(messages: Iterable[str]) -> int:
    """Print each message to stderr, and return the exit status: 1 if there are any, else 0."""
    text = "".join(f"fpwb: {message}\n" for message in messages)
    sys.stderr.write(text)
    return int(bool(text))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the `fpwb` command.

    Parameters
    ----------
    arguments : sequence of str, optional
        Command-line arguments. The default is ``sys.argv[1:]``.

    Returns
    -------
    int
        Exit status: 0 on success, 1 if some inputs failed, 2 on a fatal error, 130 if interrupted.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # A redirected stream may default to cp1252 or ASCII.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    parser = _build_parser()
    options, unknown_options = parser.parse_known_args(arguments)
    if unknown_options and "port" not in options:
        parser.error(f"unrecognized arguments: {' '.join(unknown_options)}")
    options.server_options = unknown_options
    try:
        return resolve_name(options.handler)(options) or 0
    except FpwbError as error:
        report_errors([str(error)])
    except OSError as error:
        report_errors([f"{error}; check the path, its permissions and the free disk space."])
    except KeyboardInterrupt:
        return 130
    return 2
