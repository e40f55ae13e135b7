"""The base class of explorers: controls generated from parameters, cached stages and one figure."""

import json
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display

from fpwb.common import FpwbError, Parameters, PathLike
from fpwb.core import Dataset, Fingerprint
from fpwb.views.canvas import Canvas, Zoom, make_cache_key
from fpwb.views.drawing import Box, find_foreground_box
from fpwb.views.style import save_figure
from fpwb.views.widgets.chooser import Chooser
from fpwb.views.widgets.code import add_imports
from fpwb.views.widgets.controls import describe_button, describe_control
from fpwb.views.widgets.frame import UPDATE_LOCK, Frame
from fpwb.views.widgets.static_image import bundle_static_image

#: A table to download, or a function that writes the file to a path.
type Download = pd.DataFrame | Callable[[Path], Any]

#: Lines of Python code.
type Statements = Iterator[str]

#: The reason for disabling the controls of a stage that a custom function replaces.
REPLACED = "A custom function replaces this stage."

#: The last line of a partial result's readout.
PENDING = "Computing the remaining results…"

_CACHE_SIZE = 4  # results per function
_WIDTH, _HEIGHT = 8.0, 4.5  # inches
_CLASS_ATTRIBUTES = "title", "about", "hint", "paper", "shows_quality", "animated"
_RESULT_ATTRIBUTES = "code", "readout", "action_error", "update_error", "pending_panels"


def prefix_names(group: str, *names: str) -> tuple[str, ...]:
    """Return the dotted names of parameters of the nested settings `group`."""
    return tuple(f"{group}.{name}" for name in names)


def _format_error(error: Exception) -> str:
    """Format an error for the widget. JupyterLab sends uncaught callback errors to its log console only."""
    if isinstance(error, FpwbError | OSError):
        return str(error)
    return "".join(traceback.format_exception(error, limit=-3, chain=False))


class Explorer:
    """A figure with controls. A subclass sets the class attributes and implements `update`.

    Parameters
    ----------
    prints : str, path, Fingerprint, sequence of Fingerprint or None
        The prints to select from, or None if the explorer generates its data.
    settings : Parameters
        Initial parameters of the method. Each gets a control.
    view : Parameters, optional
        Initial parameters that belong to the explorer rather than the method. Each gets a control.

    Attributes
    ----------
    settings, view : Parameters
        Current values of the controls.
    view_state : dict
        State set by clicks and buttons. `reset` clears it.
    readout : str
        Text below the figure.
    """

    title = ""
    about = ""  # one sentence that describes the figure
    hint = ""  # the effect of a click
    layout: tuple[str, ...] = ("left right",)  # panel names, one string per row
    main_controls: tuple[str, ...] | None = None  # The other settings are under "More settings".
    input_kind = "print"  # or "pair", or "collection"
    has_paper = True  # whether a paper publishes values for the settings
    paper: int | None = None  # the paper that describes the stage: 1 or 2
    has_key = False  # whether the panels have a shared legend of their labeled markers
    shows_quality = False  # whether the readout states a quality, which then replaces the header's
    buttons: tuple[str, ...] = ()  # method names; the docstring is the tooltip, and "show_" is not displayed
    slider_steps: dict[str, int] = {}  # step sizes of integer sliders, where not 1
    animated: str | None = None  # the integer control that gets a Play button

    def __init__(self, prints: Any, settings: Parameters, view: Parameters | None = None) -> None:
        self.settings: Any = settings
        self.view: Any = view or Parameters()
        self.view_state: dict[Any, Any] = {}
        self.chooser: Any = prints if prints is None or isinstance(prints, Chooser) else Chooser(prints)
        self.canvas = Canvas(self.layout, _HEIGHT, _WIDTH, self.has_key)
        self.panel, self.overlay = self.canvas.draw_panel, self.canvas.draw_overlay
        self.pending_panels: tuple[str, ...] | None = None  # None unless the result is partial
        self._deferred: tuple[str, tuple[str, ...]] | None = None  # arguments of the active `defer_panels`
        self.readout = self.action_error = self.update_error = ""
        self.frame: Frame | None = None
        self._initial_values = self.settings, self.view
        self._cache: dict[str, dict[Any, Any]] = {}
        self._in_action = False
        self.run_action()

    # Methods for subclasses to override or call.

    def update(self) -> str:
        """Compute with `self.stage`, draw with `self.panel(name, draw, *arguments)`; return the readout."""
        return ""

    def click(self, panel: str, x: float, y: float, shift: bool) -> None:
        """Handle a click at (x, y) in the panel's data coordinates. A redraw follows."""
        self.drag(panel, x, y)

    def drag(self, panel: str, x: float, y: float) -> None:
        """Handle the latest pointer position of a drag. A redraw follows."""

    def get_disabled(self) -> dict[str, str]:
        """Map each control, button or group (such as "filters") that is disabled to the reason."""
        return {}

    def get_limits(self) -> dict[str, tuple[float, float]]:
        """Return the range of each slider whose range depends on the result."""
        return {}

    def get_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables to display beside the figure, by caption."""
        return {}

    def get_downloads(self) -> dict[str, Download]:
        """Return the downloadable results, by file name suffix."""
        return {}

    def format_code(self) -> Statements:
        """Yield statements that compute the result from `prints`, `print_` and `second`."""
        yield f"settings = {self.settings.as_python()}"

    def get_box(self, standard: bool = False) -> Box:
        """Return the selected print's foreground, as the `box` of a panel of its image or its `standard`."""
        return find_foreground_box(self.print_, standard)

    def stage[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Return `function(*arguments)`, from an LRU cache of that function's last four results."""
        cache = self._cache.setdefault(getattr(function, "__qualname__", ""), {})
        key = tuple(map(make_cache_key, (function, *arguments)))
        if key not in cache:
            self.publish_pending()
        cache[key] = cache.pop(key, None) or (function(*arguments), arguments)
        if len(cache) > _CACHE_SIZE:
            del cache[next(iter(cache))]
        return cache[key][0]

    @contextmanager
    def defer_panels(self, readout: str, *panels: str) -> Iterator[None]:
        """Enclose the slow stages of `panels`. Unless all are cached, the widget first displays the rest.

        Until `update` returns, it then has placeholders for `panels`, and `readout` for the finished part.
        """
        self._deferred = readout, panels
        try:
            yield
        finally:
            self._deferred = None

    def publish_pending(self) -> None:
        """Display the partial result, on the first call within `defer_panels`."""
        if self._deferred and self._on_pending:
            (readout, self.pending_panels), self._deferred = self._deferred, None
            self._finish_update(f"{readout}\n{PENDING}")
            self._on_pending()

    # The interface for notebooks.

    @property
    def prints(self) -> Dataset:
        """The selected collection."""
        return self.chooser.prints

    @property
    def print_(self) -> Fingerprint:
        """The selected print."""
        return self.chooser.get_print(self.chooser.index)

    @property
    def second(self) -> Fingerprint:
        """The print that the selected print is compared with."""
        return self.chooser.get_print(self.chooser.second_index)

    @property
    def error(self) -> str:
        """The error message of the last action or update, or an empty string."""
        return self.action_error or self.update_error

    @property
    def code(self) -> str:
        """Python code, with its imports, that reproduces the displayed result."""
        code = "\n".join(self.format_code())
        code = self.chooser.format_inputs(code, self) if self.chooser else code
        return add_imports(code, type(self.settings), *type(self).__mro__[:-1])

    def set(self, changes: dict[str, Any] | None = None, /, **values: Any) -> None:
        """Set controls and redraw: `set(bands=4)`, or `set({"filters.border": 20})` for a nested setting."""
        self.run_action(self._set_values, (changes or {}) | values)

    def choose(self, first: int | str | None = None, second: int | str | None = None) -> None:
        """Select the print, or the print to compare it with, by name or index, and redraw."""
        self.run_action(self.chooser.select_print, first, second)

    def reset(self) -> None:
        """Restore the initial controls, view state and zoom."""
        self.run_action(self._restore_initial_state)

    def use_paper(self) -> None:
        """Set every parameter of the method to its published value."""
        self.run_action(setattr, self, "settings", type(self.settings).paper())

    def save(self, path: PathLike) -> None:
        """Write the figure as PNG, SVG or PDF, according to the extension of `path`."""
        with UPDATE_LOCK:
            self.refresh_result()
            if self.update_error:
                raise FpwbError(f"There is no figure to save: the last update failed. {self.update_error}")
            save_figure(self.canvas.figure, path)

    def run_action(self, action: Callable[..., Any] | None = None, *arguments: Any) -> None:
        """Call `action(*arguments)` and redraw once, even if the action sets several controls."""
        with UPDATE_LOCK:
            if action and self._in_action:
                action(*arguments)
                return
            self.action_error = ""
            if action:
                self.apply_change(action, *arguments)
            self.refresh_result()
            if self.frame:
                self.frame.publish_state()

    def _ipython_display_(self) -> None:
        with UPDATE_LOCK:
            self.refresh_result()
            self.frame = self.frame or Frame(self)
            display(*bundle_static_image(self.frame.model_id, self.canvas, self.title), raw=True)

    # The interface for the widget.

    def apply_change(self, action: Callable[..., Any], *arguments: Any) -> None:
        """Call `action(*arguments)` without redrawing, and append any error to `action_error`."""
        self._in_action = True
        try:
            action(*arguments)
        except Exception as error:
            self.action_error = f"{self.action_error}\n{_format_error(error)}".strip()
        finally:
            self._in_action = False

    def refresh_result(self, on_pending: Callable[[], None] | None = None) -> None:
        """Update the figure and the readout, or set `update_error`. A partial result calls `on_pending`."""
        self._on_pending = on_pending
        try:
            readout, self.pending_panels = self.update(), None
            self._finish_update(readout)
        except Exception as error:
            self.show_error(error)

    def _finish_update(self, readout: str) -> None:
        self.readout, self.update_error = f"{readout}\n{self._format_guesses()}".strip(), ""
        self.canvas.draw_key()
        self.canvas.render_panels(self.pending_panels or ())

    def show_error(self, error: Exception) -> None:
        """Display an error instead of the figure."""
        self.readout, self.update_error, self.pending_panels = "", _format_error(error), None
        self.canvas.clear_panels()

    def release_memory(self) -> None:
        """Clear the caches. IPython retains a reference to a cell's result even after a rerun."""
        self.frame = None
        self._cache.clear()
        self.canvas.clear_panels()

    def get_state(self) -> dict[str, Any]:
        """Return the JSON state of the widget: texts, controls, buttons, tables and downloads."""
        is_incomplete, reasons = self.update_error or self.pending_panels is not None, self.get_disabled()
        is_draggable = type(self).drag is not Explorer.drag
        tables, reason = ({}, "There is no result.") if is_incomplete else (self.get_tables(), "")
        buttons = [describe_button(getattr(self, name), reasons.get(name, reason)) for name in self.buttons]
        return {name: getattr(self, name) for name in _CLASS_ATTRIBUTES + _RESULT_ATTRIBUTES} | {
            "inputKind": self.input_kind if self.chooser else None,
            "isPaper": self.settings == type(self.settings).paper() if self.has_paper else None,
            "clickable": is_draggable or type(self).click is not Explorer.click,
            "draggable": is_draggable,
            "panels": self.canvas.list_panels(),
            "controls": self.list_controls(),
            "buttons": buttons,
            "tables": {name: json.loads(table.to_json(orient="split")) for name, table in tables.items()},
            "downloads": [] if is_incomplete else list(self.get_downloads()),
        }

    def list_controls(self) -> list[dict[str, Any]]:
        """Describe every control: first the main settings, then the view's, then the other settings."""
        defaults = type(self.settings)()
        declarations = defaults.get_declarations() | self.view.get_declarations()
        values = defaults.values() | self.settings.values() | self.view.values()
        reasons = dict.fromkeys(self.settings.get_functions(), REPLACED) | self.get_disabled()
        for name, value in defaults.values().items():  # A nested stage can override its class's defaults.
            declarations[name] = replace(declarations[name], default=value)
        for name, (low, high) in ({} if self.update_error else self.get_limits()).items():
            declarations[name] = replace(declarations[name], low=low, high=high)
            values[name] = min(values[name], high)
        main_names = list(defaults.values() if self.main_controls is None else self.main_controls)
        main_names += self.view.values()
        return [
            describe_control(name, declarations[name], values[name], reasons, name in main_names)
            | ({"step": self.slider_steps[name]} if name in self.slider_steps else {})
            for name in dict.fromkeys([*main_names, *declarations])
        ]

    def _format_guesses(self) -> str:
        """Format the estimated dpi and polarity of each displayed print, for the readout."""
        if not self.chooser:
            return ""
        try:
            prints = [self.print_, self.second] if self.input_kind == "pair" else [self.print_]
        except FpwbError:  # A collection's result does not need the selected print to be readable.
            return ""
        guesses = (f"{print_.name}: {print_.guesses}." for print_ in prints if print_.guesses)
        return " ".join(dict.fromkeys(guesses))

    def _set_values(self, changes: dict[str, Any]) -> None:
        view_changes = {name: changes.pop(name) for name in self.view.values() if name in changes}
        self.settings, self.view = self.settings.replace(changes), self.view.replace(view_changes)

    def _restore_initial_state(self) -> None:
        self.settings, self.view = self._initial_values
        self.view_state.clear()
        for name in self.canvas.axes:
            self.canvas.set_zoom(name, Zoom())
