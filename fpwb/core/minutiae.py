"""The Minutiae type: a table of minutiae, with the resolution and size of their image."""

import hashlib
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fpwb.common import DPI_RANGE, FpwbError, PathLike, check_array, freeze_array
from fpwb.core.formats import contents as schema
from fpwb.core.formats.contents import BIFURCATION, COLUMNS, ENDING, KINDS, OTHER
from fpwb.core.formats.writing import write_template

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["BIFURCATION", "COLUMNS", "ENDING", "KINDS", "OTHER", "Minutiae"]


@dataclass(frozen=True, eq=False)
class Minutiae:
    """The minutiae of one print, in the pixel coordinates of the original image.

    The table is read-only, because cache keys depend on it. To edit it, pass a modified copy to
    ``dataclasses.replace(minutiae, table=...)``.

    Parameters
    ----------
    table : (n, 5) array_like
        Columns x and y (pixels from the top left), angle_deg (degrees counter-clockwise on screen from
        east), kind (0 ending, 1 bifurcation, 2 other) and quality (0 to 1). Stored as float32.
    dpi : float
        Image resolution, from 100 to 5000.
    shape : (int, int), optional
        Image height and width, in pixels.
    name : str
        Name of the print.
    dpi_guessed : bool
        Whether `dpi` is an estimate.
    finger : str, optional
        Finger label, equal for mated prints.
    impression : int, optional
        Impression number.
    classes : tuple of str
        Pattern class labels.

    Raises
    ------
    FpwbError
        If `table`, `dpi` or `shape` has an invalid shape, type or value.

    Examples
    --------
    >>> import fpwb
    >>> minutiae = fpwb.Minutiae([[100, 14, 90, 0, 0.9], [300, 20, 225, 1, 0.4]], dpi=500)
    >>> minutiae[minutiae.quality > 0.5].kind.tolist()
    ['ending']
    """

    table: np.ndarray = field(repr=False)
    dpi: float = 500
    shape: tuple[int, int] | None = None
    name: str = "minutiae"
    dpi_guessed: bool = False
    _: KW_ONLY
    finger: str | None = field(default=None, repr=False)
    impression: int | None = field(default=None, repr=False)
    classes: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        is_empty = isinstance(self.table, list | tuple | np.ndarray) and np.shape(self.table[:1]) == (0,)
        label = f"table of {', '.join(COLUMNS)}"
        table = check_array(np.empty((0, 5)) if is_empty else self.table, label, ("n", 5), finite=False)
        schema.check_values(table, self.name)
        if not (isinstance(self.dpi, Real) and DPI_RANGE[0] <= self.dpi <= DPI_RANGE[1]):
            raise FpwbError(f"{self.name}: dpi must be in the range {DPI_RANGE}; got {self.dpi!r}.")
        if self.shape is not None and check_array(self.shape, "shape", (2,)).min() < 1:
            raise FpwbError(f"{self.name}: shape must be a positive (height, width); got {self.shape}.")
        object.__setattr__(self, "table", freeze_array(table, np.float32))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Freeze the table again, since unpickled and copied arrays are writable."""
        vars(self).update(state, table=freeze_array(state["table"]))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: np.ndarray | slice | list[int] | int) -> Self:
        """Select minutiae by mask, indices or slice. All other attributes are preserved."""
        return replace(self, table=np.atleast_2d(self.table[rows]))

    @property
    def points(self) -> np.ndarray:
        """Coordinates as (x, y) rows, in pixels."""
        return self.table[:, : schema.ANGLE]

    @property
    def angle_deg(self) -> np.ndarray:
        """Directions in degrees, counter-clockwise on screen from east."""
        return self.table[:, schema.ANGLE]

    @property
    def kind(self) -> np.ndarray:
        """Minutia types as strings: "ending", "bifurcation" or "other"."""
        return np.array(KINDS)[self.table[:, schema.KIND].astype(int)]

    @property
    def quality(self) -> np.ndarray:
        """Minutia qualities, from 0 to 1."""
        return self.table[:, schema.QUALITY]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the table, in hexadecimal."""
        return hashlib.sha256(self.table.tobytes()).hexdigest()

    @property
    def template_record(self) -> schema.TemplateRecord:
        """The attributes that a template file stores."""
        return schema.TemplateRecord(self.table, self.dpi, self.shape, self.dpi_guessed)

    def strip_labels(self) -> Self:
        """Return a copy without the name and labels, which must not reach a method under evaluation."""
        return replace(self, name="minutiae", finger=None, impression=None, classes=())

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with the columns x, y, angle_deg, kind (as strings) and quality."""
        import pandas as pd

        return pd.DataFrame(self.table.astype(float), columns=list(COLUMNS)).assign(kind=self.kind)

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Write a template file that only its owner can read.

        Parameters
        ----------
        path : path-like
            Output file. An existing file is replaced only if it is the template of one print.
        format : {"csv", "iso", "ansi", "xyt", "xyt-m1", "nbis-py"}, optional
            By default the file extension selects it.

        Raises
        ------
        FpwbError
            If the format cannot store these minutiae, or `path` is another kind of file.
        """
        write_template(self.template_record, path, format)
