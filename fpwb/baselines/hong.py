"""Hong, Wan and Jain's ridge field, and its three stages."""

import numpy as np

from fpwb.ridges import (
    FieldSettings,
    RidgeField,
    gradient_orientation,
    ridge_field,
    signature_period,
    variance_mask,
)

__all__ = ["gradient_orientation", "hong_field", "signature_period", "variance_mask"]


def hong_field(image: np.ndarray) -> RidgeField:
    """Estimate the ridge field from local variance, gradients and x-signatures, as `Extractor.paper()` does.

    Parameters
    ----------
    image : (height, width) uint8 array
        Fingerprint at 500 dpi, with dark ridges.

    Returns
    -------
    RidgeField
        Equal to ``ridge_field(image, FieldSettings.paper())``.

    References
    ----------
    L. Hong, Y. Wan and A. Jain, "Fingerprint image enhancement: algorithm and performance evaluation",
    IEEE TPAMI 20(8), 1998.
    """
    return ridge_field(image, FieldSettings.paper())
