"""The evaluation report: one self-contained HTML page, and its tables and figures for a paper."""

import base64
import decimal
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

import fpwb
from fpwb.common import PathLike, write_csv, write_file
from fpwb.experiments import SideBySide, Verification, save_result
from fpwb.views.errors import draw_scores, journal_figure, plot_hardest
from fpwb.views.style import make_figure, save_figure

_MAX_ROWS = 50  # listed failures or suspected label errors per system


def save_report(
    directory: PathLike,
    verification: SideBySide,
    identification: SideBySide | None = None,
    *,
    suspects: Mapping[str, pd.DataFrame] | None = None,
    pictures: bool = False,
) -> Path:
    """Write report.html, the tables as CSV, Markdown, LaTeX and JSON, the figures, and the scores.

    Parameters
    ----------
    directory : path-like
        Output directory. No existing file is replaced.
    verification, identification : SideBySide
        Results of the systems. Identification is optional.
    suspects : mapping of str to DataFrame, optional
        Suspected label errors, by system name.
    pictures : bool
        Include images of the hardest pairs. By default the report contains no print.

    Returns
    -------
    Path
        The HTML file.
    """
    directory = Path(directory).expanduser()
    parts = {"verification": verification, "identification": identification}
    sections = {name: _save_section(directory / name, systems) for name, systems in parts.items() if systems}
    sections["verification"]["roc"] = _save_figure(journal_figure(verification, roc=True), directory / "roc")
    systems = [
        _save_system(directory, number, name, result, pictures) | {"suspects": (suspects or {}).get(name)}
        for number, (name, result) in enumerate(verification.results.items(), 1)
    ]
    template = jinja2.Template(Path(__file__).with_name("report.html").read_text("utf-8"), autoescape=True)
    text = template.render(version=fpwb.__version__, sections=sections, systems=systems, max_rows=_MAX_ROWS)
    write_file(directory / "report.html", text.encode(), private=pictures)
    return directory / "report.html"


def _save_section(stem: Path, systems: SideBySide) -> dict[str, Any]:
    """Save one comparison's files, and return its template variables."""
    write_csv(stem.with_suffix(".csv"), table := systems.summary())
    table.attrs = systems.record
    save_result(table, stem.with_suffix(".json"))
    write_file(stem.with_suffix(".md"), systems.to_markdown().encode())
    write_file(stem.with_suffix(".tex"), systems.to_latex(label=f"tab:{stem.name}").encode())
    wide_table, figure = systems.to_frame(), _save_figure(journal_figure(systems), stem)
    return {"table": wide_table, "caption": systems.make_caption(wide_table), "figure": figure}


def _save_figure(figure: Figure, stem: Path) -> str:
    """Save `figure` as PDF and PNG, and return the PNG as a data URL."""
    for suffix in (".pdf", ".png"):
        save_figure(figure, stem.with_suffix(suffix))
    return "data:image/png;base64," + base64.b64encode(stem.with_suffix(".png").read_bytes()).decode()


def _save_system(
    directory: Path, number: int, name: str, result: Verification, pictures: bool
) -> dict[str, Any]:
    """Save the scores of a system unless they were read from a file, and return its template variables."""
    draw_scores((histogram := make_figure(2.8, 5)).subplots(), result)
    variables = {"name": name, "result": result, "histogram": _encode_data_url(histogram)}
    # A threshold lies next to an impostor score, so rounding it toward that score would admit the pair.
    context = decimal.Context(6, decimal.ROUND_FLOOR if result.distances else decimal.ROUND_CEILING)
    points = result.list_operating_points()
    variables["points"] = points.assign(threshold=points["threshold"].map(context.create_decimal_from_float))
    if "files" not in result.settings:
        variables["scores_file"] = f"scores-{number}-{re.sub(r'[^A-Za-z0-9_-]', '_', name)}.csv"
        result.save_scores(directory / str(variables["scores_file"]))
        if pictures:
            plot_hardest(result, figure=(pairs_figure := make_figure(9.2)))
            variables["pictures"] = _encode_data_url(pairs_figure, 110)
    return variables | {"record": json.dumps(result.record, indent=1, ensure_ascii=False)}


def _encode_data_url(figure: Figure, dpi: int = 180) -> str:
    figure.savefig(content := io.BytesIO(), format="png", dpi=dpi)
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
