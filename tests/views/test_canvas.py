"""The persistent figure."""

import io

import numpy as np
import pytest
from scipy.ndimage import center_of_mass

import fpwb
from fpwb.views.canvas import Canvas
from fpwb.views.drawing import draw_points, draw_singular_points, find_foreground_box, show_image


def test_redrawn_panel_equals_new_panel():
    def draw_line(ax, height):
        ax.plot([0, height])

    reused, fresh = Canvas(("a b",), 3), Canvas(("a b",), 3)
    reused.draw_panel("a", show_image, np.eye(4), "first")
    reused.draw_panel("a", draw_line, 1000)
    reused.render_panels()
    for canvas in reused, fresh:
        canvas.draw_panel("a", draw_line, 1)
        canvas.render_panels()
    assert np.array_equal(reused.pixels, fresh.pixels)


def test_key_lists_labeled_markers():
    canvas = Canvas(("left",), 3, has_key=True)
    canvas.draw_panel("left", lambda ax: (show_image(ax, np.eye(9)), draw_singular_points(ax, [(1, 1)], [])))
    canvas.draw_key()
    assert [text.get_text() for text in canvas.axes["marker key"].get_legend().texts] == ["core", "delta"]
    assert [panel["name"] for panel in canvas.list_panels()] == ["left"]


def test_foreground_box_bounds_print_on_large_page():
    page = np.full((1600, 2000), 255, np.uint8)
    page[400:1360, 1000:1832] = fpwb.open_dataset("sample")[0].image.repeat(2, 0).repeat(2, 1)
    box = find_foreground_box(fpwb.Fingerprint(page, 1000))
    assert box == pytest.approx((1000, 1832, 1360, 400), abs=120)


def test_moved_overlay_equals_line_of_panel_and_is_saved():
    def draw_image(ax, *points):
        show_image(ax, np.eye(9), "two words")
        draw_points(ax, points)

    layered, plain = Canvas(("a",), 3), Canvas(("a",), 3)
    for point in (1, 1), (6, 2):
        layered.draw_panel("a", draw_image)
        layered.draw_overlay("a", draw_points, point)
        layered.render_panels()
    plain.draw_panel("a", draw_image, (6, 2))
    plain.render_panels()
    assert np.array_equal(layered.pixels, plain.pixels)
    files = io.BytesIO(), io.BytesIO()
    for canvas, file in zip((layered, plain), files, strict=True):
        canvas.figure.savefig(file, format="raw")
    assert files[0].getvalue() == files[1].getvalue()


@pytest.mark.parametrize("dtype", [np.uint8, float])
@pytest.mark.parametrize("size", [201, 701, 1501])
def test_resampled_image_is_aligned_with_data_coordinates(size, dtype):
    image, canvas = np.full((size, size), 255, dtype), Canvas(("a",), 3)
    image[-60:-19, -90:-49] = 0
    canvas.draw_panel("a", show_image, image)
    canvas.render_panels()
    y, x = center_of_mass(255 - canvas.pixels[..., 0])
    expected = canvas.axes["a"].transData.transform((size - 70, size - 40))
    assert (x + 0.5, len(canvas.pixels) - y - 0.5) == pytest.approx(expected, abs=0.3)
