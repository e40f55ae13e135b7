"""Manual corrections of extracted minutiae, stored as the ground truth of an image."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from filelock import FileLock

from fpwb.common import FpwbError, PathLike, resolve_path
from fpwb.common.files import read_json, write_json
from fpwb.core import Fingerprint, Minutiae
from fpwb.core.minutiae import KINDS
from fpwb.minutiae import extract_minutiae
from fpwb.minutiae.matching.attachment import check_region, extract_region
from fpwb.minutiae.matching.ridge_map import MappedMinutiae, get_patch_source, get_ridge_map

MARKUP_DIRECTORY = "fpwb-markup"
_LOCK_TIMEOUT_S = 30
_SAME_POINT_DISTANCE = 0.1  # px; marks are rounded to 0.01


@dataclass(frozen=True)
class Mark:
    """One minutia of a markup.

    Parameters
    ----------
    x, y : float
        Coordinates in the pixels of the image.
    angle_deg : float
        Direction in degrees, counter-clockwise from the x-axis.
    kind : {"ending", "bifurcation", "other"}
        Minutia type.
    added : bool
        Whether the minutia was added manually, not extracted.
    false : bool
        Whether it is marked as spurious.
    """

    x: float
    y: float
    angle_deg: float
    kind: str
    added: bool = False
    false: bool = False

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not np.isfinite([self.x, self.y, self.angle_deg]).all():
            raise FpwbError(f"x, y and angle_deg must be finite, and kind one of {KINDS}; got {self}.")
        for name, value in (("x", self.x), ("y", self.y), ("angle_deg", self.angle_deg % 360)):
            vars(self)[name] = round(float(value), 2)


type Edit = tuple[int, Mark] | None  # a mark's index and new value, or None for a confirmation


def _list_search_directories(directory: PathLike) -> list[Path]:
    """Return the directories to search for markup, starting with `directory`.

    Notebooks run in the course directory and commands in its parent. The default markup directory is
    therefore also searched for in the start directory of `fpwb lab`, and one level down.
    """
    path = Path(directory).expanduser().resolve()
    if path.name != MARKUP_DIRECTORY:
        return [resolve_path(directory).resolve()]
    start_path = Path(os.environ.get("FPWB_START", path.parent), MARKUP_DIRECTORY)
    return [path, start_path, *sorted(path.parent.glob(f"*/{MARKUP_DIRECTORY}"))]


def list_marked_images(directory: PathLike = MARKUP_DIRECTORY) -> dict[str, Path]:
    """List the markup files that `Markup` can find.

    Parameters
    ----------
    directory : path-like
        Markup directory.

    Returns
    -------
    dict of str to Path
        Files by image digest.
    """
    directories = reversed(_list_search_directories(directory))
    return {path.stem: path for parent in directories for path in sorted(parent.glob("*.json"))}


@lru_cache(2)
def _extract_template(print_: Fingerprint, *vertices: tuple[float, ...]) -> Minutiae:
    """Extract the polygon with these `vertices`, or the whole image if there are none."""
    return extract_region(print_, vertices) if vertices else extract_minutiae(print_)


@lru_cache(2)
def _convert_to_marks(minutiae: Minutiae) -> tuple[Mark, ...]:
    return tuple(Mark(x, y, angle, KINDS[int(kind)]) for x, y, angle, kind, _ in minutiae.table)


class Markup:
    """The markup of one image. Every edit is on disk before its call returns.

    The file is named after the pixel digest, so it stays valid after renaming and lossless conversion.
    Several processes may edit one markup concurrently: each edit applies to the latest saved state.

    Parameters
    ----------
    print_ : Fingerprint
        The image to mark.
    directory : path-like
        Markup directory.
    minutiae : Minutiae, optional
        Initial marks, if the image has no markup yet. The default is the output of `extract_minutiae`.
        With a region of interest, they are always the output of `extract_region`.

    Attributes
    ----------
    region : list of [x, y] or None
        Vertices of the region of interest; see `set_region`.
    """

    def __init__(
        self, print_: Fingerprint, directory: PathLike = MARKUP_DIRECTORY, minutiae: Minutiae | None = None
    ) -> None:
        paths = [parent / f"{print_.digest}.json" for parent in _list_search_directories(directory)]
        self.path = next(filter(os.path.exists, paths), paths[0])
        self.print_, self._minutiae = print_, minutiae
        self.region: list[list[float]] | None = None
        self._saved_marks: list[Mark] | None = None
        self._edits: list[Edit] = []
        self.reload()
        self._edits_at_open = self._edits
        self._undo_stack: list[Edit] = []
        self._redo_stack: list[tuple[Mark | None, Mark | None]] = []  # a mark before and after an edit

    def __len__(self) -> int:
        """Return the number of edits. A print without edits has no ground truth."""
        return sum(not self._ends_in_tombstone(self._edits[: i + 1]) for i in range(len(self._edits)))

    @property
    def marks(self) -> tuple[Mark, ...]:
        """Current marks, including the spurious ones. A mark's index never changes."""
        return self._apply_edits(self._edits)

    @property
    def can_undo(self) -> bool:
        """Whether an edit made through this object can be undone."""
        return any(edit in self._edits for edit in self._undo_stack)

    @property
    def can_redo(self) -> bool:
        """Whether an undone edit can be redone."""
        return bool(self._redo_stack)

    @property
    def truth(self) -> Minutiae:
        """The marks that are not spurious and not outside the region of interest, as Minutiae."""
        marks, print_ = [m for m in self.marks if not m.false and self.is_in_region(m)], self.print_
        table = np.reshape([(m.x, m.y, m.angle_deg, KINDS.index(m.kind), 1) for m in marks], (-1, 5))
        return Minutiae(table, print_.dpi, print_.image.shape, print_.name, print_.dpi_guessed)

    @property
    def depth(self) -> np.ndarray | None:
        """The `depth` with which `score_minutiae` ignores what is outside the region of interest, if any."""
        if not self.region:
            return None
        depth = np.full(self.print_.image.shape, -1, np.float32)
        return cv2.fillPoly(depth, [np.rint(self.region).astype(np.int32)], (np.inf,))

    @property
    def template(self) -> Minutiae:
        """The corrected minutiae in the region of interest, with its ridge map, ready for `match`.

        An extracted minutia keeps its quality, and one that was added or moved has quality 1.
        """
        extracted, table = self._extract_minutiae(), self.truth.table.copy()
        rows, sources = np.nonzero(
            abs(table[:, None, :2] - extracted.points).sum(axis=2) < _SAME_POINT_DISTANCE
        )
        table[rows, -1] = extracted.quality[sources]
        metadata = extracted.dpi, extracted.shape, extracted.name, extracted.dpi_guessed
        return MappedMinutiae(
            table, *metadata, ridges=get_ridge_map(extracted), patches=get_patch_source(extracted)
        )

    def is_in_region(self, mark: Mark) -> bool:
        """Return whether `mark` is in the region of interest. Without a region, every mark is."""
        polygon = np.array(self.region or (), np.float32)
        return not self.region or cv2.pointPolygonTest(polygon, (mark.x, mark.y), False) >= 0

    def set_region(self, region: Any) -> None:
        """Save a polygon, as for `extract_region`, as the region of interest; None removes it.

        Until the first edit of a mark, the marks are extracted from the region. `undo` does not revert this.
        """
        if region is not None:
            check_region(region, self.print_)
        with self._lock_and_reload():
            self.region = None if region is None else np.asarray(region, float).tolist()
            self._save_edits(self._edits)

    def add(self, x: float, y: float, angle_deg: float, kind: str = "ending") -> int:
        """Add a missed minutia, with the parameters of `Mark`, and return its index."""
        with self._lock_and_reload():
            index = len(self.marks)
            self._append_edit((index, Mark(x, y, angle_deg, kind, added=True)))
        return index

    def change(self, index: int, **changes: Any) -> None:
        """Replace fields of the `Mark` at `index`, as in ``change(3, false=True)``."""
        with self._lock_and_reload():
            if index not in range(len(self.marks)):
                raise FpwbError(f"index must be in range({len(self.marks)}); got {index!r}.")
            self._append_edit((int(index), replace(self.marks[index], **changes)))

    def confirm(self) -> None:
        """Confirm the current marks, so that a print that needs no correction also has ground truth."""
        with self._lock_and_reload():
            self._append_edit(None)

    def undo(self, include_earlier: bool = True) -> None:
        """Revert the last edit made through this object. Concurrent edits are preserved.

        Parameters
        ----------
        include_earlier : bool
            If this object has no edits left, revert the last one that existed when it was opened, unless
            another writer has edited since.
        """
        with self._lock_and_reload():
            if edits := [edit for edit in self._undo_stack if edit in self._edits]:
                self._revert_edit(max(i for i, edit in enumerate(self._edits) if edit == edits[-1]))
                self._undo_stack = edits[:-1]
            elif include_earlier and self._edits and self._edits == self._edits_at_open[: len(self._edits)]:
                self._revert_edit(len(self._edits) - 1)

    def redo(self) -> None:
        """Reapply the last undone edit, unless another writer has changed its mark since."""
        with self._lock_and_reload():
            if not self._redo_stack:
                return
            *remaining, (before, after) = self._redo_stack
            if after is None:
                self._append_edit(None)
            elif before is None or before in self.marks:
                self._append_edit((self.marks.index(before) if before else len(self.marks), after))
            self._redo_stack = remaining

    def reload(self) -> None:
        """Read the markup file again. Every edit does this first."""
        if not self.path.exists():
            self._saved_marks, self._edits, self.region = None, [], None
            return
        content = read_json(self.path, "markup")
        try:
            marks = [Mark(**mark) for mark in content["start"]]
            edits = [edit and (int(edit["number"]), Mark(**edit["mark"])) for edit in content["edits"]]
            digest, region = content["image"]["sha256"], content.get("region")
            region = region and [[float(x), float(y)] for x, y in region]
        except (KeyError, TypeError, ValueError) as error:
            raise FpwbError(f"{self.path} is a corrupt markup file ({error}); repair or move it.") from error
        if digest != self.print_.digest:
            raise FpwbError(f"{self.path} is the markup of another image; rename it to {digest}.json.")
        self._saved_marks, self._edits, self.region = marks if edits else None, edits, region

    def _extract_minutiae(self) -> Minutiae:
        """Return the cached extraction of the region of interest, or of the whole image."""
        return _extract_template(self.print_, *map(tuple, self.region or ()))

    @property
    def _extracted_marks(self) -> tuple[Mark, ...]:
        """Initial marks of an image without saved markup."""
        minutiae = self._extract_minutiae() if self.region or self._minutiae is None else self._minutiae
        return _convert_to_marks(minutiae)

    def _apply_edits(self, edits: list[Edit]) -> tuple[Mark, ...]:
        """Return the initial marks with `edits` applied."""
        marks = dict(enumerate(self._extracted_marks if self._saved_marks is None else self._saved_marks))
        marks.update(filter(None, edits))
        return tuple(marks.values())

    @contextmanager
    def _lock_and_reload(self) -> Iterator[None]:
        """Hold the directory's lock for one read-modify-write cycle."""
        self._apply_edits([])  # Run the extraction, which may be slow, before taking the lock.
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.path.with_name(".lock"), _LOCK_TIMEOUT_S):
                self.reload()
                yield
        except OSError as error:
            raise FpwbError(f"The edit was not saved in {self.path.parent}: {error}.") from error

    def _append_edit(self, edit: Edit) -> None:
        """Save `edit`, and push it on the undo stack."""
        self._save_edits([*self._edits, edit])
        self._undo_stack.append(edit)
        self._redo_stack = []

    def _revert_edit(self, edit_index: int) -> None:
        """Remove an edit. An added mark leaves a tombstone while later edits depend on the marks' indices."""
        edits = list(self._edits)
        edit, before = edits.pop(edit_index), None
        if edit:
            index, mark = edit
            before = dict(enumerate(self._apply_edits(edits[:edit_index]))).get(index)
            if before is None:
                edits.insert(edit_index, (index, replace(mark, false=True)))
        while edits and self._ends_in_tombstone(edits):
            edits.pop()
        self._save_edits(edits)
        self._redo_stack.append((before, edit[1] if edit else None))

    def _ends_in_tombstone(self, edits: list[Edit]) -> bool:
        """Return whether the last of `edits` only reserves the index of a reverted addition."""
        *earlier, last = edits
        return last is not None and last[1].false and last[0] >= len(self._apply_edits(earlier))

    def _save_edits(self, edits: list[Edit]) -> None:
        """Write the markup file, and make `edits` current only if that succeeds."""
        height, width = self.print_.image.shape
        image = {"name": self.print_.name, "sha256": self.print_.digest, "width": width, "height": height}
        marks = [asdict(mark) for mark in self._apply_edits([])]
        records = [edit and {"number": edit[0], "mark": asdict(edit[1])} for edit in edits]
        content = {"image": image, "start": marks, "edits": records}
        write_json(
            self.path, "markup", content | ({"region": self.region} if self.region else {}), private=True
        )
        self._edits = edits
