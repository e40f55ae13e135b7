from dataclasses import replace

import matplotlib.pyplot as plt

import fpwb
from fpwb.views.explanation import plot_class_evidence


def test_plot_shows_label_and_estimated_dpi():
    plot_class_evidence(replace(fpwb.open_dataset("sample")[0], classes=("W",), dpi_source="ridges"))
    assert plt.gcf().get_suptitle().endswith("labeled whorl; dpi guessed as 500")
    assert plt.gcf().axes[1].get_title() == "Red: for left loop. Blue: for whorl"
    plt.close()
