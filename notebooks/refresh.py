"""Run notebooks on the sample and store their outputs: `python notebooks/refresh.py [NOTEBOOK ...]`."""

import base64
import io
import os
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

from fpwb.course.editions import list_notebooks

MAX_PNG_LENGTH = 50_000


def is_transient_output(output: nbformat.NotebookNode) -> bool:
    """Test for a warning, a progress bar, or an explorer's HTML fallback image."""
    return output.get("name") == "stderr" or set(output.get("data", {})) == {"text/html"}


def compact_output(output: nbformat.NotebookNode) -> None:
    """Drop the widget reference, which is valid for one kernel only, and store large images as JPEG."""
    data = output.get("data", {})
    data.pop("application/vnd.jupyter.widget-view+json", None)
    if len(data.get("image/png", "")) > MAX_PNG_LENGTH:
        image, file = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))), io.BytesIO()
        image.convert("RGB").save(file, "jpeg", quality=72, optimize=True, subsampling=0)
        if len(jpeg := base64.b64encode(file.getvalue()).decode()) < len(data["image/png"]):
            data["image/jpeg"] = jpeg
            del data["image/png"]


def refresh_notebook(path: Path) -> None:
    notebook, start_time = nbformat.read(path, 4), time.perf_counter()
    NotebookClient(notebook, record_timing=False, store_widget_state=False, coalesce_streams=True).execute()
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not is_transient_output(output)]
            for output in cell.outputs:
                compact_output(output)
    nbformat.write(notebook, path)
    print(f"{path.name}: {time.perf_counter() - start_time:.1f} s, {path.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    os.environ["FPWB_DATA"] = "sample"
    for path in sys.argv[1:] or list_notebooks():
        refresh_notebook(Path(path))
