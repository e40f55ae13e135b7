import cv2
import numpy as np
import pandas as pd
import pytest

import fpwb
from fpwb.experiments.metrics.minutiae import MinutiaCounts, Tolerance, assign_minutiae, score_minutiae
from fpwb.minutiae.detection import find_candidates
from fpwb.minutiae.filters import REASONS, FilterSettings, apply_filters
from fpwb.minutiae.principal import fit_principal_graph
from fpwb.prints.patterns import ExactSettings, exact_pattern


@pytest.mark.parametrize("shape", ["planar", "arched", "concentric"])
@pytest.mark.parametrize(("seed", "period"), [(11, 7), (12, 9), (13, 9), (14, 11)])
def test_extraction_finds_exactly_true_minutiae_of_exact_pattern(shape, seed, period):
    pattern = exact_pattern(ExactSettings(shape, seed, minutiae=16, period=period))
    minutiae, truth = fpwb.extract_minutiae(pattern), fpwb.Minutiae(pattern.truth.minutiae)
    pairs = assign_minutiae(minutiae, truth, Tolerance(period / 2, 15))[0]
    assert len(pairs) == len(minutiae) == len(truth)
    assert minutiae.kind[pairs[:, 0]].tolist() == truth.kind[pairs[:, 1]].tolist()


def list_filter_reasons(*lines, **changes):
    image = cv2.polylines(np.zeros((120, 200), np.uint8), [np.array(line) for line in lines], False, 1, 3)
    candidates = find_candidates(fit_principal_graph(image > 0).graph, 10)
    reasons = apply_filters(
        candidates, np.ones(len(candidates)), np.ones((30, 50), bool), FilterSettings.paper().replace(changes)
    )
    return sorted(REASONS[reason] or "kept" for reason in reasons)


@pytest.mark.parametrize(
    ("lines", "name", "value", "expected"),
    [
        (
            [[(30, 60), (90, 60)], [(105, 60), (170, 60)]],
            "broken_ridge",
            20,
            ["broken ridge"] * 2 + ["kept"] * 2,
        ),
        (
            [[(30, 55), (170, 55)], [(30, 65), (170, 65)], [(100, 55), (100, 65)]],
            "bridge",
            12,
            ["bridge"] * 2 + ["kept"] * 4,
        ),
        ([[(5, 60), (150, 60)]], "border", 14, ["border", "kept"]),
        ([[(30, 60), (170, 60)], [(100, 60), (100, 70)]], "spur", 15, ["kept"] * 2 + ["spur"] * 2),
    ],
)
def test_filter_rejects_its_defect_unless_disabled(lines, name, value, expected):
    assert list_filter_reasons(*lines, **{name: value}) == expected
    assert list_filter_reasons(*lines, **{name: 0}) == ["kept"] * len(expected)


def test_broken_ridge_filter_keeps_unopposed_endings():
    assert list_filter_reasons([(30, 55), (100, 55)], [(30, 65), (100, 65)]) == ["kept"] * 4
    assert list_filter_reasons([(90, 60), (104, 60)]) == ["kept"] * 2


@pytest.mark.parametrize(("sign", "short_ridges", "enclosures"), [(1, 1, 0), (-1, 0, 1)])
def test_short_ridge_becomes_enclosure_when_negated(sign, short_ridges, enclosures):
    y, x = np.indices((160, 160)) - 80.0
    phase = 2 * np.pi * y / 9 + np.arctan2(y, x + 13) - np.arctan2(y, x - 13)
    if np.cos(phase[80, 80]) < 0:
        phase += np.pi
    minutiae = fpwb.extract_minutiae(
        fpwb.Fingerprint((128 - sign * 90 * np.cos(phase)).astype(np.uint8), dpi=500)
    )
    assert (len(minutiae), len(minutiae.short_ridges), len(minutiae.enclosures)) == (
        2,
        short_ridges,
        enclosures,
    )


@pytest.mark.parametrize(
    "settings", [fpwb.Extractor(), fpwb.Extractor.paper(), fpwb.Extractor(skeleton="thinning")]
)
def test_noise_and_blank_images_have_no_minutiae(settings):
    for image in (np.full((300, 300), 255), np.random.default_rng(0).integers(0, 256, (300, 300))):
        minutiae = fpwb.extract_minutiae(fpwb.Fingerprint(image.astype(np.uint8), dpi=500), settings)
        assert (
            len(minutiae) == len(minutiae.rejected) == len(minutiae.curves) == len(minutiae.enclosures) == 0
        )


def test_every_candidate_is_kept_or_rejected_with_reason(print_):
    minutiae = fpwb.extract_minutiae(print_)
    assert list(minutiae.to_frame()) == ["x", "y", "angle_deg", "kind", "quality"]
    assert len(minutiae) + len(minutiae.rejected) == len(minutiae.candidates)
    assert set(minutiae.rejected.reason) <= set(REASONS[1:])
    assert set(minutiae.kind) == {"ending", "bifurcation"}


def test_results_use_input_image_coordinates(print_):
    minutiae = fpwb.extract_minutiae(print_)
    upscaled = fpwb.extract_minutiae(
        fpwb.Fingerprint(cv2.resize(print_.image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), dpi=1000)
    )
    expected = fpwb.Minutiae(minutiae.table * (2, 2, 1, 1, 1) + (0.5, 0.5, 0, 0, 0), dpi=1000)
    assert score_minutiae(upscaled, expected, Tolerance(3, 10)).f1 > 0.9
    assert upscaled.curves.lengths.sum() == pytest.approx(2 * minutiae.curves.lengths.sum(), rel=0.02)


@pytest.mark.parametrize(
    "change",
    [
        {"field.window": 6},
        {"enhancement.passes": 1},
        {"curves.smoothness": 3},
        {"skeleton": "thinning"},
        {"filters.border": 30},
    ],
)
def test_reusing_stages_preserves_result(print_, change):
    settings, earlier = fpwb.Extractor().replace(change), fpwb.extract_minutiae(print_)
    rerun = fpwb.extract_minutiae(print_, settings, earlier)
    assert np.array_equal(rerun.table, fpwb.extract_minutiae(print_, settings).table)
    assert (rerun.steps.field is earlier.steps.field) == ("field.window" not in change)


def test_f1_against_neural_reference_exceeds_bound(real_data):
    reference = pd.read_csv(real_data("reference-minutiae") / "fvc2002-leader.csv").assign(kind=0)
    reference = reference.set_index(["set", "image"]).sort_index()
    total = MinutiaCounts()
    for name in ("DB1_B", "DB2_B", "DB3_B", "DB4_B"):
        for print_ in fpwb.open_dataset(real_data("fvc2002") / name)[::3]:
            total += score_minutiae(
                fpwb.extract_minutiae(print_), fpwb.Minutiae(reference.loc[name, print_.name])
            )
    assert total.f1 > 0.84
