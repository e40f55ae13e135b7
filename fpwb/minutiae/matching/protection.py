"""A cancelable template: minutiae under a keyed, non-invertible warp.

This demonstrates the method and its cost in accuracy. It does not secure real templates: given the key, most
of the warp can be inverted.
"""

from dataclasses import dataclass

import numpy as np

from fpwb.common import Parameters, check_array, check_type, declare_parameter
from fpwb.core import Minutiae
from fpwb.minutiae.extraction import Extraction
from fpwb.ridges import gradient_flow, reference_point

_WAVE_COUNT = 3  # plane waves in each of three fields: x displacement, y displacement and rotation
_ROTATION_GAIN = 2  # degrees of rotation per pixel of `strength`


@dataclass(frozen=True)
class Protection(Parameters):
    """The key, amplitude and wavelength of a keyed warp."""

    key: int = declare_parameter(1, "Seed of the warp. Each key gives a different one.", low=0, high=99)
    strength: float = declare_parameter(20.0, "RMS displacement in x and in y.", unit="px", low=0, high=80)
    wavelength: float = declare_parameter(
        300.0, "Short wavelengths fold the plane, so the warp is many-to-one.", unit="px", low=100, high=800
    )


def compute_keyed_warp(points: np.ndarray, settings: Protection) -> np.ndarray:
    """Evaluate the keyed warp at `points`.

    Parameters
    ----------
    points : (n, 2) array
        x and y in pixels at 500 dpi, relative to the reference point.
    settings : Protection

    Returns
    -------
    (n, 3) float array
        Displacement in x and y, in pixels, and rotation in degrees.
    """
    angles, phases = np.random.default_rng(settings.key).uniform(0, 2 * np.pi, (2, 3, _WAVE_COUNT))
    x, y = check_array(points, "points", ("n", 2)).T[..., None, None]
    waves = np.sin(2 * np.pi * (x * np.cos(angles) + y * np.sin(angles)) / settings.wavelength + phases)
    return settings.strength * waves.sum(axis=-1) / np.sqrt(_WAVE_COUNT / 2) * (1, 1, _ROTATION_GAIN)


def center_template(extraction: Extraction) -> Minutiae:
    """Register minutiae to their print's reference point.

    Parameters
    ----------
    extraction : Extraction
        The result of `extract_minutiae`.

    Returns
    -------
    Minutiae
        At 500 dpi, with the reference point as the origin and with no ridge map.
    """
    check_type(extraction, "extraction", Extraction)
    print_ = extraction.print_
    points = print_.to_standard(extraction.points) - reference_point(gradient_flow(print_.standard))
    return Minutiae(np.column_stack([points, extraction.table[:, 2:]]))


def protect_template(template: Minutiae, settings: Protection = Protection()) -> Minutiae:
    """Translate and rotate each minutia by the keyed warp.

    Parameters
    ----------
    template : Minutiae
        The result of `center_template`.
    settings : Protection

    Returns
    -------
    Minutiae

    References
    ----------
    N. K. Ratha, S. Chikkerur, J. H. Connell and R. M. Bolle, "Generating cancelable fingerprint
    templates", IEEE TPAMI, 2007.
    """
    check_type(template, "template", Minutiae)
    table = template.table.copy()
    table[:, :3] += compute_keyed_warp(template.points, settings)
    table[:, 2] %= 360
    return Minutiae(table, template.dpi)
