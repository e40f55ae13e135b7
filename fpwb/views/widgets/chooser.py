"""The opened collections and files, the selected prints, and the user's corrections of dpi and polarity."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from fpwb.common import FpwbError
from fpwb.core import Fingerprint, as_dataset
from fpwb.core.fingerprint import check_options
from fpwb.minutiae import assess_quality
from fpwb.views.widgets.code import find_variable, format_keywords
from fpwb.views.widgets.loading import Collection, correct_prints, load_collection

_CACHE_SIZE = 4  # prints
_SOURCE_LABELS = {"argument": "as stated", "ridges": "guessed from ridges", "assumed": "assumed"}


class Chooser:
    """The current collection, `prints`, and the single `files` opened in addition. One menu lists both.

    `index` is the menu index of the selected print, and `second_index` that of the print to compare it with.
    The selection and the corrections are stored by a print's key, which is stable when the menu changes.
    """

    def __init__(self, source: Any) -> None:
        self._source, self._path = source, str(source) if isinstance(source, str | Path) else ""
        self._collections = {"sample": load_collection("sample"), self._path: load_collection(source)}
        self._files: dict[str, tuple[Fingerprint, str]] = {}  # by key, each with the code that loads it
        self._history: dict[str, dict[str, Any]] = {}  # arguments of the `open_path` calls to restore
        self._corrections: dict[str, dict[str, Any]] = {}  # arguments of `Fingerprint.corrected`, by key
        self._selection = ["", ""]  # keys of the first and second print; a missing key selects the default
        self._assess_quality = lru_cache(1)(assess_quality)
        self._rebuild_menu()

    @property
    def _collection(self) -> Collection:
        return self._collections[self._path]

    def _rebuild_menu(self, reload_collection: bool = True) -> None:
        """Update `prints`, `files`, `names` and `keys`. A new `prints` invalidates the explorers' caches."""
        dataset, files = self._collection.prints, []
        identifiers = dataset.names if self._path else range(len(dataset))  # Objects can share a name.
        self.keys = [*(f"{self._path}:{identifier}" for identifier in identifiers), *self._files]
        self.names, self._indices = list(dataset.names), {key: i for i, key in enumerate(self.keys)}
        for print_, _ in self._files.values():
            names = (f"{print_.name} ({suffix})" if suffix > 1 else print_.name for suffix in count(1))
            self.names.append(next(name for name in names if name not in self.names))
            files.append(print_ if print_.name == self.names[-1] else replace(print_, name=self.names[-1]))
        if reload_collection:
            self.prints = correct_prints(dataset, self._get_corrections(0, len(dataset)))
        corrections = self._get_corrections(len(dataset), len(files))
        self.files = correct_prints(replace(as_dataset(files), title="opened files"), corrections)
        self._cache: dict[int, Fingerprint] = {}

    def _get_corrections(self, start: int, length: int) -> dict[int, dict[str, Any]]:
        keys = enumerate(self.keys[start : start + length])
        return {index: self._corrections[key] for index, key in keys if key in self._corrections}

    @property
    def title(self) -> str:
        """The collection's name, for use in a sentence."""
        return {"prints": "the collection", "sample": "the sample"}.get(self.prints.title, self.prints.title)

    @property
    def index(self) -> int:
        """The menu index of the selected print. The default is the first readable print."""
        return self._indices.get(self._selection[0], self._collection.first_readable)

    @property
    def second_index(self) -> int:
        """The menu index of the second print. The default is the next readable one, mates first."""
        if self._selection[1] in self._indices:
            return self._indices[self._selection[1]]
        first, group, fingers = self.index, self.group, [*self.prints.fingers, *[None] * len(self.files)]
        order = [*range(first + 1, len(fingers)), *range(first)]
        order.sort(key=lambda i: (not fingers[i] or fingers[i] != fingers[first], i not in group))
        for index in order:
            with suppress(FpwbError):
                self.get_print(index)
                return index
        return first

    @property
    def in_collection(self) -> bool:
        """Whether the selected print is in `prints` rather than `files`."""
        return self.index < len(self.prints)

    @property
    def group(self) -> range:
        """The menu indices of `prints` or of `files`, whichever contains the selected print."""
        return range(len(self.prints)) if self.in_collection else range(len(self.prints), len(self.names))

    def format_scope(self) -> str:
        """Format the name of the prints that collection-level measures include."""
        return self.title + (" (not the opened files)" if self.files else "")

    def get_print(self, index: int) -> Fingerprint:
        """Return the print at a menu index. Recently used prints keep their identity, for the stage cache."""
        offset = len(self.prints)
        print_ = self._cache.pop(index, None)
        if print_ is None:
            print_ = self.prints[index] if index < offset else self.files[index - offset]
        self._cache = dict([*self._cache.items(), (index, print_)][-_CACHE_SIZE:])
        return print_

    def select_print(self, first: int | str | None = None, second: int | str | None = None) -> None:
        """Select the first or the second print, by name or menu index."""
        for position, item in enumerate((first, second)):
            if item is not None:
                self._selection[position] = self.keys[self._find_index(item)]

    def _find_index(self, item: int | str) -> int:
        if item in self.names:
            return self.names.index(str(item))
        if item not in range(len(self.names)):
            raise FpwbError(f"No print has the name or index {item!r}; use a name such as {self.names[0]!r}.")
        return int(item)

    def select_collection(self, path: str) -> None:
        """Switch to the opened collection at `path`, and select one of its prints. `files` is unchanged."""
        self._path = path
        self._rebuild_menu()
        self._selection = ["" if key in self._files else key for key in self._selection]

    def open_path(self, path: str, name: str = "", **options: Any) -> list[str]:
        """Open a collection, or add the prints of one file and return their keys. The operation is atomic.

        `name` is an upload's file name, and `options` are the dpi and capture of `open_dataset`.
        """
        path = path.strip().strip("\"'")  # A file manager's "copy as path" adds quotes.
        if not path:
            raise FpwbError("The path is empty; type the path of an image or a directory, or upload a file.")
        collection, keys = load_collection(path, name, **options), []
        if collection.file_expressions:
            keys = list(map(self.add_print, collection.prints, collection.file_expressions, strict=True))
            self._selection[0] = keys[0]
        else:
            self._collections[path] = collection
            self.select_collection(path)
        self._history[keys[0] if keys else path] = {"path": path, "name": name, **options}
        return keys

    def add_print(self, print_: Fingerprint, expression: str = "...") -> str:
        """Add `print_` to `files` if it is not a duplicate, and return its key."""
        key = f"{print_.digest[:16]} at {print_.dpi:g} dpi"
        self._files.setdefault(key, (print_, expression))
        self._rebuild_menu(reload_collection=False)
        return key

    def correct_print(self, dpi: float | None = None, polarity: str | None = None) -> None:
        """Override the selected print's dpi or polarity."""
        check_options(dpi, polarity)
        correction = {name: value for name, value in (("dpi", dpi), ("polarity", polarity)) if value}
        self._update_corrections([self.keys[self.index]], correction)

    def correct_group(self) -> None:
        """Apply the selected print's correction to its whole group."""
        keys = [self.keys[index] for index in self.group]
        self._update_corrections(keys, self._corrections.get(self.keys[self.index], {}))

    def revert_correction(self) -> None:
        """Remove the selected print's correction, and every equal correction in its group."""
        correction = self._corrections.get(self.keys[self.index])
        for index in self.group:
            if self._corrections.get(self.keys[index]) == correction:
                self._corrections.pop(self.keys[index], None)
        self._rebuild_menu(self.in_collection)

    def _update_corrections(self, keys: list[str], correction: dict[str, Any]) -> None:
        self._corrections |= {key: self._corrections.get(key, {}) | correction for key in keys if correction}
        self._rebuild_menu(self.in_collection)

    def get_session(self) -> dict[str, Any]:
        """Return the arguments of `restore_session`, as JSON data."""
        session = {"history": list(self._history.values()), "path": self._path}
        return session | {"selection": list(self._selection), "corrections": dict(self._corrections)}

    def restore_session(self, history: list[Any], path: str, selection: list[str], corrections: Any) -> None:
        """Replay the `open_path` calls in `history`. Then raise one FpwbError for all that failed."""
        errors, self._corrections = [], corrections
        for arguments in history:
            try:
                self.open_path(**arguments)
            except FpwbError as error:
                errors.append(str(error))
        self.select_collection(path if path in self._collections else "sample")
        self._selection = selection
        if errors:
            raise FpwbError("\n".join(errors))

    def format_inputs(self, code: str, explorer: Any) -> str:
        """Prepend the statements that define those of `prints`, `print_` and `second` that `code` uses."""
        for variable in "second", "print_":
            if re.search(rf"\b{variable}\b", code):
                index = self.index if variable == "print_" else self.second_index
                expression = f"prints[{index}]"
                if (key := self.keys[index]) in self._files:
                    expression = self._files[key][1]
                    if key in self._corrections:
                        expression += f".corrected({format_keywords(self._corrections[key])})"
                code = f"{variable} = {expression}\n{code}"
        if not re.search(r"\bprints\b", code):
            return code
        expression = self._collection.expression or self._format_source_object(explorer)
        if corrections := self._get_corrections(0, len(self.prints)):
            expression = f"correct_prints({expression}, {corrections})"
        return f"prints = {expression}\n{code}"

    def _format_source_object(self, explorer: Any) -> str:
        """Return an expression for prints passed as objects, using a global variable that references them."""
        if variable := find_variable(self._source):
            return f"as_dataset({f'[{variable}]' if isinstance(self._source, Fingerprint) else variable})"
        variable = find_variable(explorer)
        return f"{variable}.prints" if variable else "as_dataset(prints)"

    def get_menu(self) -> list[dict[str, Any]]:
        """Return the menu's two option groups, for the browser."""
        groups = {f"{self.prints.title} ({len(self.prints)})": self.prints, "Opened files": self.files}
        return [{"label": label, "names": prints.names} for label, prints in groups.items()]

    def get_state(self, is_pair: bool) -> dict[str, Any]:
        """Return the selection and the selected print's metadata, for the browser."""
        state = {
            "collections": {path: item.prints.title for path, item in self._collections.items()},
            "collection": self._path,
            "notes": list(self.prints.notes),
            "index": self.index,
            "second": self.second_index if is_pair else None,
            "corrected": self.keys[self.index] in self._corrections,
        }
        try:
            quality = self._assess_quality(print_ := self.get_print(self.index))
        except FpwbError:  # The explorer gets the same error and displays it.
            return state
        return state | {
            "quality": round(quality.score),
            "problems": ", ".join(quality.problems),
            "advice": quality.advice,
            "dpi": round(print_.dpi),
            "dpiSource": _format_source(print_.dpi_source),
            "dpiGuessed": print_.dpi_guessed,
            "polarity": "light" if print_.inverted else "dark",
            "polaritySource": _format_source(print_.polarity_source),
        }


def _format_source(source: str) -> str:
    return _SOURCE_LABELS.get(source, f"from the {source}")
