"""Input validation of the drawing functions."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import fpwb
from fpwb import views


@pytest.mark.parametrize(
    ("function", "arguments", "parameter"),
    [
        (views.draw_discs, (np.ones((16, 5)), fpwb.Descriptor()), "discs"),
        (views.draw_enhanced, (np.ones((4, 4, 3)),), "enhanced"),
        (views.draw_errors, (np.ones((2, 4)), np.ones((0, 2))), "spurious"),
        (views.draw_filter, (np.ones((2, 8, 8)),), "spectrum"),
        (views.draw_map, (None, "frequency"), "name"),
        (views.draw_signed, (np.ones(4),), "values"),
        (views.draw_skeleton, (np.ones(4, bool), None), "binary"),
        (views.draw_spectrum, (np.ones((8, 6)),), "window"),
    ],
)
def test_invalid_argument_is_named(function, arguments, parameter):
    with pytest.raises(fpwb.FpwbError, match=f"^{parameter} must"):
        function(Figure().subplots(), *arguments)
