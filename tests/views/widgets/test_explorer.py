"""The Explorer base class: the stage cache, disabled controls and custom functions."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from frames import get_controls, get_frame, press_button, run_code
from skimage.morphology import skeletonize

import fpwb
from fpwb import views
from fpwb.minutiae.matching.enrollment import run_extractor
from fpwb.views.explorers import ridges
from fpwb.views.ridges import RidgeSettings


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:6])


def test_stage_cache_skips_unchanged_stages(prints, monkeypatch):
    calls, original = [], ridges.estimate_field
    monkeypatch.setattr(ridges, "estimate_field", lambda *arguments: calls.append(1) or original(*arguments))
    explorer = views.RidgeFieldExplorer(prints)
    explorer.set({"enhancement.along": 7})
    assert (len(calls), explorer.settings.enhancement.along) == (1, 7)
    explorer.set({"field.window": 10})
    assert len(calls) == 2


def test_explorers_share_no_state_with_each_other_or_pyplot(prints):
    figures = plt.get_fignums()
    first, second = views.TessellationExplorer(prints), views.TessellationExplorer(prints)
    pixels = second.canvas.pixels.copy()
    first.set(bands=2)
    second.run_action()
    assert np.array_equal(second.canvas.pixels, pixels) and not np.array_equal(first.canvas.pixels, pixels)
    assert get_controls(first)["bands"]["value"] == 2 and "Descriptor(bands=2)" in first.code
    assert plt.get_fignums() == figures


def test_control_without_effect_is_disabled(prints):
    def list_disabled(explorer):
        return {name for name, control in get_controls(explorer).items() if control["disabled"]}

    explorer = views.RetrievalExplorer(prints)
    assert list_disabled(explorer) == {"shortlist"}
    explorer.set(method="texture")
    assert list_disabled(explorer) == explorer.settings.values().keys() - {"method"}


def test_custom_stage_disables_its_controls(prints):
    def skip_enhancement(field):
        return field.normalised

    explorer = views.MinutiaeExplorer(
        prints, fpwb.Extractor(enhancement=skip_enhancement, skeleton=skeletonize)
    )
    assert np.array_equal(explorer.minutiae.table, fpwb.extract_minutiae(prints[0], explorer.settings).table)
    disabled = {name.split(".")[0] for name, control in get_controls(explorer).items() if control["disabled"]}
    assert disabled == {"enhancement", "skeleton", "curves"}
    assert "skip_enhancement" in get_frame(explorer).state["code"]
    assert (
        "=skip_enhancement"
        in views.RidgeFieldExplorer(prints, RidgeSettings(enhancement=skip_enhancement)).code
    )
    assert "skeletonize: " in views.CurveExplorer(prints, skeleton=skeletonize).readout


def test_custom_extractor_and_matcher_use_their_own_scale(prints, tmp_path):
    def extract_twenty(print_):
        assert print_.finger is None
        return fpwb.Minutiae(fpwb.extract_minutiae(print_).table[:20])

    def match_rescaled(first, second):
        return fpwb.match(first, second) / 1000

    assert "extract_twenty detects 20" in views.MinutiaeExplorer(prints, extract_twenty, None).readout
    editor = views.MarkupExplorer(prints, extract_twenty, tmp_path)
    press_button(editor, "confirm_all")
    assert editor.accuracy.score.extracted == 20
    assert run_code(editor, prints=prints, extract_twenty=extract_twenty)["counts"] == editor.accuracy.score
    explorer = views.MatchExplorer(prints, match_rescaled, extractor=extract_twenty)
    assert explorer.pairing.score == match_rescaled(
        *(run_extractor(print_, extract_twenty) for print_ in prints[:2])
    )
    variables = run_code(
        explorer, prints=prints, extract_twenty=extract_twenty, match_rescaled=match_rescaled
    )
    assert variables["score"] == explorer.pairing.score
    assert 0 < explorer.view.threshold < 1 and "dB" not in explorer.readout
    assert get_controls(explorer)["distance"]["disabled"] and get_controls(explorer)["threshold"]["high"] == 1


def test_custom_stage_error_shows_traceback(prints):
    explorer = views.MinutiaeExplorer(prints, fpwb.Extractor(filters=lambda candidates: 1 / 0))
    assert "1 / 0" in explorer.error and "ZeroDivisionError" in explorer.error
