import numpy as np
import pytest

import fpwb
from fpwb.minutiae.matching import (
    THRESHOLD,
    Protection,
    center_template,
    compute_keyed_warp,
    protect_template,
)


def test_warp_has_stated_rms_displacement():
    points = np.random.default_rng(0).uniform(-5000, 5000, (20_000, 2))
    assert compute_keyed_warp(points, Protection(strength=20)).std(axis=0) == pytest.approx(
        [20, 20, 40], rel=0.05
    )


def test_protected_templates_match_only_under_same_key(extraction):
    template = center_template(extraction)
    first, second = (protect_template(template, Protection(key, strength=40)) for key in (1, 2))
    assert fpwb.match(first, protect_template(template[5:], Protection(1, strength=40))) > 2 * THRESHOLD
    assert fpwb.match(first, second) < THRESHOLD


def test_protection_rejects_invalid_arguments(extraction):
    with pytest.raises(fpwb.FpwbError, match=r"points must have shape \(n, 2\)"):
        compute_keyed_warp(extraction.points.T, Protection())
    with pytest.raises(fpwb.FpwbError, match="extraction must be of type Extraction"):
        center_template(fpwb.Minutiae(extraction.table))
    with pytest.raises(fpwb.FpwbError, match="template must be of type Minutiae"):
        protect_template(extraction.table)
