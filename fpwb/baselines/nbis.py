"""NIST's NBIS through the package nbis-py: the extractor mindtct and the matcher bozorth3."""

from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from fpwb.common import STANDARD_DPI, FpwbError, NoRidgesError, check_type
from fpwb.core import Fingerprint, Minutiae
from fpwb.core.formats.iso_formats import encode_record, parse_record

_MIN_SIDE = 32  # px; mindtct aborts the process on a narrower image
_MAX_MINUTIAE = 150  # bozorth3's default limit
_native_templates: WeakKeyDictionary[Minutiae, Any] = WeakKeyDictionary()


@cache
def load_nbis() -> Any:
    """Return nbis-py's extractor. Raise FpwbError if the package is not installed."""
    try:
        import nbis
    except ImportError as error:
        raise FpwbError('NBIS requires the package nbis-py; run pip install "fpwb[nbis]".') from error
    options = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
    return nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, ppi=STANDARD_DPI, **options))


def extract_nbis_template(print_: Fingerprint) -> Minutiae:
    """Extract minutiae with mindtct. It requires the extra `nbis`.

    Parameters
    ----------
    print_ : Fingerprint
        It is resampled to 500 dpi, which mindtct assumes.

    Returns
    -------
    Minutiae
        At most 150, in the pixels of `print_.image`.
    """
    check_type(print_, "print_", Fingerprint)
    if min(print_.standard.shape) < _MIN_SIDE:
        raise NoRidgesError(f"mindtct needs sides >= {_MIN_SIDE} px at 500 dpi; got {print_.standard.shape}.")
    template = load_nbis().extract_minutiae(cv2.imencode(".png", print_.standard)[1].tobytes())
    table = parse_record(template.to_iso_19794_2_2005(), print_.name, "nbis-py", None, None).table
    table[:, :2] = print_.from_standard(table[:, :2])
    return Minutiae(table, print_.dpi, print_.image.shape, print_.name, print_.dpi_guessed)


def match_nbis_templates(probe: Minutiae, reference: Minutiae) -> float:
    """Compare two templates with bozorth3. It requires the extra `nbis`.

    Parameters
    ----------
    probe, reference : Minutiae
        From any extractor. The 150 minutiae of highest quality are compared.

    Returns
    -------
    float
        bozorth3's score, a non-negative integer. The customary decision threshold is 40.
    """
    return float(_convert_template(probe).compare(_convert_template(reference)))


def _convert_template(minutiae: Minutiae) -> Any:
    """Return nbis-py's template of `minutiae`, at 500 dpi. It is cached for their lifetime."""
    check_type(minutiae, "template", Minutiae)
    if minutiae not in _native_templates:
        table = minutiae.table[np.sort(np.argsort(-minutiae.quality, kind="stable")[:_MAX_MINUTIAE])]
        table[:, :2] = (table[:, :2] + 0.5) * STANDARD_DPI / minutiae.dpi - 0.5
        table[:, :2] -= table[:, :2].min(axis=0, initial=0)  # The record has no negative coordinates.
        content = encode_record(Minutiae(table).template_record, minutiae.name, "nbis-py")
        _native_templates[minutiae] = load_nbis().load_iso_19794_2_2005(content)
    return _native_templates[minutiae]
