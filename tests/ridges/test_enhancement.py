import numpy as np
import pytest
from scipy import ndimage

from fpwb.ridges import EnhancementSettings, enhance_gabor, ridge_field
from fpwb.ridges.enhancement import make_gabor_filter


def test_single_pass_equals_convolution(make_wave, render_ridges):
    field, settings = ridge_field(render_ridges(make_wave(45, 9))), EnhancementSettings.paper()
    kernel = make_gabor_filter(np.pi / 4, 9, settings.along, settings.across)
    expected = ndimage.correlate(field.normalised, kernel)
    assert enhance_gabor(field, settings)[40:-40, 40:-40] == pytest.approx(expected[40:-40, 40:-40], abs=0.05)


def test_enhancement_removes_noise_and_crease(make_wave, render_ridges):
    clean = make_wave(70, 9)
    degraded = clean + np.random.default_rng(0).normal(0, 1.2, clean.shape)
    degraded[100:103] = -1
    enhanced = enhance_gabor(ridge_field(render_ridges(degraded)))
    assert ((enhanced > 0) == (clean > 0))[np.abs(clean) > 0.5].mean() > 0.99
