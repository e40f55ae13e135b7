"""The figure of a pair's stages."""

import numpy as np
import pytest

import fpwb
from fpwb.minutiae.matching import pair_minutiae
from fpwb.views import plot_pair
from fpwb.views.style import make_figure

SAMPLE = fpwb.open_dataset("sample")


@pytest.mark.parametrize(("index", "decision"), [(1, "match"), (3, "no match")])
def test_plot_pair_shows_the_matcher_result(index, decision):
    first, second = map(fpwb.extract_minutiae, SAMPLE[[0, index]])
    plot_pair(SAMPLE[0], second, figure=(figure := make_figure(10, 12)))
    pairing, titles = pair_minutiae(first, second), [ax.get_title() for ax in figure.axes]
    assert titles[7] == f"{len(second)} kept, {len(second.rejected)} rejected"
    assert titles[8] == f"{len(pairing.pairs)} paired minutiae"
    assert titles[10] == f"Score {fpwb.match(first, second):.1f} dB: {decision}"
    assert sum(bar.get_width() for bar in figure.axes[10].patches) == pytest.approx(
        sum(pairing.terms.values())
    )


def test_plot_pair_explains_a_blank_print_and_zooms_on_a_small_one():
    small = fpwb.Fingerprint(np.pad(SAMPLE[0].image, ((0, 520), (0, 584)), constant_values=235))
    blank = fpwb.Fingerprint(np.full((200, 200), 255, np.uint8), name="$blank$")
    plot_pair(small, blank, figure=(figure := make_figure(10, 12)))
    assert "$blank$" in figure.axes[8].texts[0].get_text()
    assert np.ptp(figure.axes[0].get_xlim()) < 650
    with pytest.raises(fpwb.FpwbError, match="^second must be"):
        plot_pair(small, "a.png")
