"""The widget that displays an explorer. The browser sends requests and receives an image and a state.

One background thread handles all queued requests and then renders once. Drag events are therefore
coalesced, and a new request cancels a long computation.
"""

import os
import re
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anywidget
import pandas as pd
import traitlets

from fpwb.common import write_csv
from fpwb.common.parallel import report_progress_to
from fpwb.views.canvas import Zoom
from fpwb.views.style import FORMATS

#: Held while an explorer changes, because a notebook cell can call one while the background thread runs.
UPDATE_LOCK = threading.RLock()

_SCRIPTS = ("dom.js", "controls.js", "chooser.js", "viewer.js", "help.js", "frame.js")
_EXECUTOR = ThreadPoolExecutor(1, "fpwb-explorer")
_PROGRESS_INTERVAL_S = 0.15
_DEBOUNCE_S = 0.04  # after a partial result: the time to send and paint it before the workers take the CPU
_MESSAGE_NAMES = "readout", "action_error", "update_error"
_SELECTION_ACTIONS = "select_print", "select_collection", "open_path"
_CHOOSER_ACTIONS = *_SELECTION_ACTIONS, "correct_print", "correct_group", "revert_correction"


class _Cancelled(BaseException):
    """Aborts a computation that a newer request has superseded. `except Exception` does not catch it."""


class Frame(anywidget.AnyWidget):
    """The widget of one explorer. The request {"action": "zoom", "arguments": {...}} calls `_handle_zoom`."""

    _esm = "\n".join(Path(__file__).with_name(name).read_text("utf-8") for name in _SCRIPTS)
    _css = Path(__file__).with_name("explorer.css").read_text("utf-8")
    state: Any = traitlets.Dict().tag(sync=True)
    menu: Any = traitlets.List().tag(sync=True)
    image = traitlets.Bytes().tag(sync=True)
    progress: Any = traitlets.Dict().tag(sync=True)

    def __init__(self, explorer: Any) -> None:
        super().__init__()
        self.explorer, self.chooser = explorer, explorer.chooser
        self._queue: deque[tuple[dict[str, Any], tuple[Any, ...]]] = deque()
        self._request_id = None
        self._uploaded_keys: list[str] = []  # the prints of the files that were last uploaded together
        self._scale, self._progress_time = 1.0, 0.0
        self.on_msg(lambda _, request, buffers: self.submit_request(request, *buffers))
        self.publish_state()

    def submit_request(self, request: dict[str, Any], *buffers: Any) -> Future[None]:
        """Queue a request for the background thread."""
        self._queue.append((request, buffers))
        return _EXECUTOR.submit(self._process_queue)

    def schedule_refresh(self) -> None:
        """Redraw in the background, after a change outside the explorer."""
        self.submit_request({"action": "resize", "arguments": {"scale": self._scale}, "id": self._request_id})

    def publish_state(self) -> None:
        """Send the explorer's image and state to the browser."""
        image, state = self.explorer.canvas.encode_image(".jpg"), self._get_state()
        with self.hold_sync():
            self.image, self.state, self.progress = image, state, {}
            self.menu = self.chooser.get_menu() if self.chooser else []

    def _get_state(self) -> dict[str, Any]:
        selection = self.chooser and self.chooser.get_state(self.explorer.input_kind == "pair")
        state = self.explorer.get_state() | {"requestId": self._request_id, "selection": selection}
        if selection and "directory" in vars(self):
            selection["notes"] = list(map(self._hide_upload_paths, selection["notes"]))
            state |= {name: self._hide_upload_paths(state[name]) for name in _MESSAGE_NAMES}
        return state

    def _hide_upload_paths(self, text: str) -> str:
        """Replace each upload path in `text` with its file name."""
        return re.sub(re.escape(f"{self.directory}{os.sep}") + r"\d+[/\\]", "", text)

    def _process_queue(self) -> None:
        with UPDATE_LOCK:
            if not self._queue:
                return
            while self._queue:
                self._dispatch_request(*self._queue.popleft())
            if self.comm is None:  # The widget is closed.
                return
            self._progress_time = time.monotonic()
            try:
                with suppress(_Cancelled), report_progress_to(self._report_progress):
                    self._refresh_explorer()
                    self.publish_state()
            except Exception as error:  # Without a response, the browser would stay busy.
                self.explorer.show_error(error)
                self.publish_state()

    def _dispatch_request(self, request: dict[str, Any], buffers: tuple[Any, ...]) -> None:
        action, arguments = request["action"], request.get("arguments", {})
        self._request_id = request.get("id")
        # An error stays visible until the user's next action; a multi-file upload is one action.
        if action not in ("resize", "zoom", "close") and not arguments.pop("continued", False):
            self.explorer.action_error, self._uploaded_keys = "", []
        target, name = (self.chooser, action) if action in _CHOOSER_ACTIONS else (self, f"_handle_{action}")
        self.explorer.apply_change(partial(getattr(target, name), *buffers, **arguments))

    def _refresh_explorer(self) -> None:
        self.explorer.canvas.set_scale(self._scale)
        self.explorer.refresh_result(self._publish_pending)

    def _publish_pending(self) -> None:
        self.publish_state()
        time.sleep(_DEBOUNCE_S)
        self._report_progress("", 0, 0)

    def _report_progress(self, label: str, count: int, total: int) -> None:
        if self._queue:
            raise _Cancelled
        if time.monotonic() - self._progress_time > _PROGRESS_INTERVAL_S:
            self.progress = {"label": label, "completed": count, "total": total}
            self._progress_time = time.monotonic()

    def _handle_resize(self, scale: float) -> None:
        self._scale = scale

    def _handle_dismiss(self) -> None:
        """No-op: `_dispatch_request` has already cleared the error message."""

    def _handle_close(self) -> None:
        self.explorer.release_memory()
        self.close()

    def _handle_zoom(self, panel: str, **zoom: float) -> None:
        self.explorer.canvas.set_zoom(panel, Zoom(**zoom))

    def _handle_set(self, name: str, value: Any) -> None:
        self.explorer.set({name: value})

    def _handle_button(self, name: str) -> None:
        if name in self.explorer.buttons and self.explorer.pending_panels is not None:
            self.explorer.refresh_result()  # The button must not act on the previous result.
        if name in (*self.explorer.buttons, "reset", "use_paper"):
            getattr(self.explorer, name)()

    def _handle_click(self, position: list[float], shift: bool = False) -> None:
        if location := self.explorer.canvas.locate_point(*position):
            self.explorer.click(*location, shift)

    def _handle_drag(self, position: list[float]) -> None:
        if location := self.explorer.canvas.locate_point(*position):
            self.explorer.drag(*location)

    @cached_property
    def directory(self) -> Path:
        """A private directory for uploads, deleted with this widget."""
        self._temporary_directory = TemporaryDirectory(prefix="fpwb-")
        return Path(self._temporary_directory.name)

    def _handle_upload(self, chunk: bytes, name: str, upload_id: int, size: int, **options: Any) -> None:
        """Append one chunk of a file, and open the file after the last. Jupyter limits messages to 10 MB."""
        path = self.directory / str(int(upload_id)) / Path(name).name
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(chunk)
        if path.stat().st_size >= size:
            self._uploaded_keys += self.chooser.open_path(str(path), path.name, **options)
            self.chooser.select_print(*map(self.chooser.keys.index, self._uploaded_keys[:2]))

    def _handle_download(self, suffix: str) -> None:
        explorer, prefix = self.explorer, ""
        explorer.refresh_result()  # This request may have canceled the update.
        if explorer.chooser:
            prefix = explorer.prints.title if explorer.input_kind == "collection" else explorer.print_.name
        if suffix in FORMATS:
            suffix, content = f"{explorer.title.lower()}.{suffix}", explorer.save
        else:
            content = explorer.get_downloads()[suffix]
        name = re.sub(r"[^\w.]+", "-", f"{prefix} {suffix}").strip("-").replace("-.", ".")
        with TemporaryDirectory() as directory:
            path = Path(directory, name)
            write_csv(path, content) if isinstance(content, pd.DataFrame) else content(path)
            self.send({"download": name}, [path.read_bytes()])
