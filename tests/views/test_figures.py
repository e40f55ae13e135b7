"""Image placement, exercise checks and saved figures."""

import io

import cv2
import numpy as np
import pytest
from matplotlib.figure import Figure
from simulated_scores import make_score_lists

import fpwb
from fpwb.experiments.paper1 import reproduce_paper1
from fpwb.experiments.protocols import Protocol
from fpwb.views import draw_roc
from fpwb.views.drawing import draw_points, show_image, zoom_to
from fpwb.views.exercises import check
from fpwb.views.overlay import save_overlay
from fpwb.views.paper1 import save_figures
from fpwb.views.style import make_figure


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:30])


@pytest.mark.parametrize("size", [20, 300, 900])
@pytest.mark.parametrize("dpi", [110, 300])
def test_image_aligns_with_markers(size, dpi):
    image = np.full((700, 500), 255, np.uint8)
    image[197:204, 117:124] = 0

    def find_centroid(marked):
        figure, file = Figure((3, 3)), io.BytesIO()
        ax = figure.subplots()
        show_image(ax, image, fade=marked)
        draw_points(ax, [(120, 200)][:marked], "black")
        zoom_to(ax, (123, 198), size)
        figure.savefig(file, dpi=dpi)
        darkness = 255 - cv2.imdecode(np.frombuffer(file.getvalue(), np.uint8), cv2.IMREAD_GRAYSCALE)
        return np.average(np.argwhere(darkness), axis=0, weights=darkness[darkness > 0])

    assert find_centroid(0) == pytest.approx(find_centroid(1), abs=1.5)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ([1, 2.00001], "Correct"),
        (..., "Not answered"),
        ([1, 3], "1 of your 2 values differ, the first at [1]. A hint."),
        ([2, 1], "Swapped."),
        (1, "shape ()"),
        ("one", "only numbers"),
        ([1, np.nan], "Not yet"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_check_reports_the_error(answer, expected, capsys):
    check(answer, [1, 2], "A hint.", mistakes={"Swapped.": [2, 1]})
    assert expected in capsys.readouterr().out


def test_figures_and_overlay_are_saved(prints, tmp_path):
    run = reproduce_paper1(prints, Protocol(folds=2))
    paths = save_figures(run, tmp_path)
    assert {path.stem for path in paths} == {"paper1_table1", "paper1_table2", "paper1_figure4"}
    assert all(path.read_bytes().startswith((b"%PDF", b"\x89PNG")) for path in paths)
    save_overlay(fpwb.extract_minutiae(prints[0]), tmp_path / "overlay.png")
    assert np.ptp(cv2.imread(str(tmp_path / "overlay.png")), axis=2).max() > 150  # colored markers on gray


def test_roc_draws_true_match_rate_against_log_fmr():
    draw_roc(ax := make_figure(3).subplots(), {"a": make_score_lists([2, 4], [1] * 9 + [3])})
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [-1, 1], [-1, 0.5], [-2, 0.5]]
