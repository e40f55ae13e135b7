"""The matching and protection explorers."""

import cv2
import numpy as np
import pytest
from frames import get_controls, upload_file

import fpwb
from fpwb import views
from fpwb.minutiae.matching.protection import Protection
from fpwb.prints.transforms import crop_centers
from fpwb.views.explorers.matching import format_decision, index_first_fingers


@pytest.fixture(scope="module")
def prints():
    return fpwb.open_dataset("sample")[:12]


def test_crop_centers_keeps_center_and_labels(prints):
    cropped = crop_centers(prints, 100)[4]
    assert np.array_equal(cropped.image, prints[4].image[190:290, 158:258])
    assert (cropped.name, cropped.finger, cropped.truth.mask.shape) == ("002_2", "002", (100, 100))
    high_dpi = fpwb.Fingerprint(prints[0].image, dpi=1000)
    assert crop_centers([high_dpi], 100)[0].image.shape == (200, 200)
    assert crop_centers([high_dpi], 4000)[0].image.shape == high_dpi.image.shape


def test_index_first_fingers_includes_mates(prints):
    assert index_first_fingers(prints[::3] + prints[1::3], 4) == [0, 4, 1, 5]


def test_displayed_score_agrees_with_decision():
    assert format_decision(39.96) == "39.96 dB: no match"
    assert format_decision(39.999) == "39.999 dB: no match"
    assert format_decision(40.04, 40.02) == "40.04 dB: a match"
    assert format_decision(52.26) == "52.3 dB: a match"
    assert format_decision(0.49996, 0.5, in_db=False) == "0.49996: no match"


def test_file_name_is_not_ground_truth(prints):
    explorer = views.MatchExplorer(prints)
    assert "Ground truth: mated." in explorer.readout and "opened files" not in explorer.readout
    assert get_controls(explorer)["threshold"]["high"] >= explorer.pairing.score > 100
    explorer.choose("002_3")
    assert explorer.chooser.names[explorer.chooser.second_index] == "002_1"
    upload_file(explorer, "001_2.png", cv2.imencode(".png", prints[7].image)[1].tobytes())
    explorer.choose(second="001_1")
    assert (
        "Ground truth: unknown" in explorer.readout
        and "of the sample (not the opened files)" in explorer.readout
    )


def test_buttons_select_extreme_pairs_and_click_sets_threshold(prints):
    explorer = views.MatchExplorer(prints)
    templates = [fpwb.extract_minutiae(print_) for print_ in prints]
    scores = {(i, j): fpwb.match(templates[i], templates[j]) for i in range(12) for j in range(i)}
    explorer.run_action(explorer.show_worst_genuine)
    assert explorer.pairing.score == min(score for (i, j), score in scores.items() if i // 3 == j // 3)
    explorer.run_action(explorer.show_best_impostor)
    assert explorer.pairing.score == max(score for (i, j), score in scores.items() if i // 3 != j // 3)
    assert "non-mated" in explorer.readout
    explorer.run_action(explorer.click, "scores", -0.2, 0.5, False)
    assert explorer.view.threshold == 0 and "100.00% false matches" in explorer.readout


def test_unlabeled_prints_are_paired_without_error_rates(prints):
    explorer = views.MatchExplorer([fpwb.Fingerprint(print_.image) for print_ in prints[:2]])
    assert "dB: a match." in explorer.readout and "No error rates" in explorer.readout


def test_protection_compares_equal_inputs_and_labels_each_score(prints):
    explorer = views.ProtectionExplorer(prints, Protection(strength=0))
    assert len(set(explorer.scores.values())) == 1
    assert explorer.full_score == views.MatchExplorer(prints).pairing.score > explorer.scores["no key"]
    assert f"Minutiae only, with no key: {explorer.scores['no key']:.1f} dB" in explorer.readout
    assert f"Minutiae and ridge map, as in Matching: {explorer.full_score:.1f} dB" in explorer.readout


def test_wrapped_extractor_gets_equal_scores(prints):
    def extract_table(print_):
        return fpwb.Minutiae(fpwb.extract_minutiae(print_).table, print_.dpi)

    wrapped, default = views.MatchExplorer(prints, extractor=extract_table), views.MatchExplorer(prints)
    assert wrapped.pairing.score == default.pairing.score
    assert np.array_equal(wrapped.result.scores, default.result.scores)
