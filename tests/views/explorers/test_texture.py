"""The tessellation and filter explorers."""

import cv2
import pytest
from frames import click_panel

import fpwb
from fpwb import views


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:3])


def test_click_centers_grid_in_image_pixels(prints):
    large = fpwb.Fingerprint(cv2.resize(prints[0].image, None, fx=2, fy=2), dpi=1000)
    explorer = views.TessellationExplorer(large)
    click_panel(explorer, "print", (350, 600))
    assert explorer.description.centre == pytest.approx((350, 600), abs=2)


def test_click_on_spectrum_selects_filter(prints):
    explorer, center = views.FilterExplorer(prints), fpwb.Descriptor().window_size / 2
    click_panel(explorer, "steerable-spectrum", (center + 2 * center / 16, center))
    assert (explorer.view.filter_scale, explorer.view.filter_angle) == (1, 90)
