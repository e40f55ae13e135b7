"""The static image that replaces an explorer when no kernel is running."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from fpwb.views.canvas import Canvas
from fpwb.views.style import GRAY

_FALLBACK_HTML = Path(__file__).with_suffix(".html").read_text("utf-8")
_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def bundle_static_image(model_id: str, canvas: Canvas, title: str) -> list[dict[str, Any]]:
    """Build two cell outputs: the widget bundled with a PNG, and a hidden copy of that image.

    A viewer without widget support, such as GitHub, shows the PNG. JupyterLab prefers the widget even
    without a kernel; the second output's CSS then displays the copy instead.
    """
    caption = f"{title}: static image. Run the notebook up to this cell to get the controls."
    banner = FigureCanvasAgg(Figure((canvas.figure.get_figwidth(), 0.3), canvas.figure.dpi))
    banner.figure.text(0.5, 0.5, caption, ha="center", va="center", color=GRAY, size=9, style="italic")
    banner.draw()
    image = cv2.cvtColor(np.vstack([banner.buffer_rgba(), canvas.pixels]), cv2.COLOR_RGBA2BGR)
    png, jpeg = (b64encode(cv2.imencode(suffix, image)[1].tobytes()).decode() for suffix in (".png", ".jpg"))
    widget = {"version_major": 2, "version_minor": 1, "model_id": model_id}
    bundle = {_WIDGET_MIME_TYPE: widget, "image/png": png, "text/plain": f"Explorer: {title}"}
    return [bundle, {"text/html": _FALLBACK_HTML.replace("JPEG_DATA", jpeg)}]
