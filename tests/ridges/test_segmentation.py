"""The mask excludes text, ruled lines and residue. The font is absent from the training data."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

import fpwb
from fpwb.classify.orientation_features import FlowDescriptor
from fpwb.minutiae.matching import THRESHOLD
from fpwb.prints.ink import Ink, make_smooth_noise
from fpwb.prints.synthesis import ImpressionSettings, synthetic_print
from fpwb.ridges.field import ridge_field
from fpwb.ridges.grids import rescale_image

MARGIN = 100


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:12:3])


def render_page(print_):
    """Return the reflectance of a page with the print at its center."""
    return np.pad(np.minimum(print_.image / 232, 1), MARGIN, constant_values=1)


def render_form(shape, text_rows):
    page = Image.new("L", shape[::-1], 255)
    draw = ImageDraw.Draw(page)
    for row in text_rows:
        draw.text((10, row), "Right thumb, 17 May: sign here", 20, ImageFont.load_default(60))
    draw.rectangle((90, 90, shape[1] - 90, shape[0] - 90), outline=20, width=4)
    return np.asarray(page) / 255


def extract_from_reflectance(reflectance):
    return fpwb.extract_minutiae(fpwb.Fingerprint((240 * reflectance).astype(np.uint8), dpi=500))


def test_empty_form_has_empty_mask():
    assert not extract_from_reflectance(render_form((680, 616), range(0, 680, 70))).steps.field.mask.any()


@pytest.mark.parametrize("text_rows", [(15, 590), (230, 380)], ids=["beside", "across"])
def test_shared_form_does_not_cause_false_match(prints, text_rows):
    marks = render_form((680, 616), text_rows)
    templates = [extract_from_reflectance(marks * render_page(print_)) for print_ in prints]
    for template, non_mate, print_ in zip(templates, templates[1:], prints, strict=False):
        assert template.steps.field.per_pixel(template.steps.field.mask)[marks < 0.5].mean() < 0.1
        assert (
            fpwb.match(template, non_mate) < THRESHOLD < fpwb.match(template, fpwb.extract_minutiae(print_))
        )


def test_classifier_ignores_adjacent_text(prints):
    page = (240 * render_form((680, 616), (15, 590)) * render_page(prints[0])).astype(np.uint8)
    foreground = FlowDescriptor(upright=False).estimate_field(fpwb.Fingerprint(page)).any(axis=2)
    assert foreground[20:-20].any() and not foreground[:10].any() and not foreground[-10:].any()


def test_mask_excludes_fainter_residue(prints):
    residue = 1 - 0.25 * (1 - np.roll(render_page(prints[0]), (70, 90), (0, 1)))
    for print_ in prints[1:]:
        field = extract_from_reflectance(residue * render_page(print_)).steps.field
        distance = ndimage.distance_transform_edt(~np.pad(print_.truth.mask, MARGIN))
        assert distance[field.per_pixel(field.mask)].max() < 30
        assert field.per_pixel(field.mask)[distance == 0].mean() > 0.9


@pytest.mark.parametrize("degradation", ["dots", "wrinkles", "smear"])
def test_degraded_print_matches_clean_mate(degradation):
    def render_impression(ink, impression):
        return synthetic_print("L", 5, impression, ImpressionSettings(variety=0, ink=ink))

    degraded = render_impression(Ink().replace({degradation: 1}), 1)
    assert np.abs(degraded.image.astype(int) - render_impression(Ink(), 1).image).mean() > 10
    field = ridge_field(degraded.image)
    assert field.per_pixel(field.mask)[degraded.truth.mask].mean() > 0.85
    assert (
        fpwb.match(*map(fpwb.extract_minutiae, (degraded, render_impression(Ink.level(0.2), 2)))) > THRESHOLD
    )


def test_wet_print_keeps_mask_and_matches_mate():
    first, mate = fpwb.open_dataset("sample")[:2]
    image, mate_image = (rescale_image(print_.image, 1.2) for print_ in (first, mate))
    field, rng = ridge_field(image), np.random.default_rng(0)
    contact = ndimage.binary_erosion(field.per_pixel(field.mask), iterations=8)
    relief = field.normalised / 1.5 + 0.4 + make_smooth_noise(rng, image.shape, 13)
    minutiae = extract_from_reflectance(1 - 0.9 * contact * ndimage.gaussian_filter(1.0 * (relief > 0), 0.6))
    assert field.per_pixel(minutiae.steps.field.mask)[contact].mean() > 0.95
    assert len(minutiae) >= 15
    assert fpwb.match(minutiae, fpwb.extract_minutiae(fpwb.Fingerprint(mate_image))) > THRESHOLD
