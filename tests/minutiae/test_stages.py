"""Custom functions for the stages of extraction."""

import traceback
from functools import partial

import numpy as np
import pytest
from fixtures import RELEASED
from skimage.morphology import skeletonize

import fpwb
from fpwb.common.errors import FpwbError
from fpwb.experiments.metrics.minutiae import score_minutiae
from fpwb.minutiae.filters import passes_filters
from fpwb.minutiae.principal import fit_principal_graph
from fpwb.ridges.enhancement import enhance_gabor
from fpwb.ridges.field import ridge_field

BUILTIN_STAGES = {
    "field": ridge_field,
    "enhancement": enhance_gabor,
    "skeleton": partial(fit_principal_graph, settings=fpwb.Extractor().curves),
    "filters": passes_filters,
}


@pytest.mark.parametrize("stage", BUILTIN_STAGES)
def test_builtin_stage_as_function_gives_default_result(print_, extraction, stage):
    rerun = fpwb.extract_minutiae(print_, fpwb.Extractor(**{stage: BUILTIN_STAGES[stage]}))
    assert np.array_equal(rerun.table, extraction.table)
    assert np.array_equal(rerun.steps.enhanced, extraction.steps.enhanced)


@pytest.mark.parametrize("gain", [0.001, 255])
def test_enhancement_gain_does_not_change_minutiae(print_, extraction, gain):
    scaled = fpwb.extract_minutiae(
        print_, fpwb.Extractor(enhancement=lambda field: gain * enhance_gabor(field))
    )
    assert np.array_equal(scaled.table, extraction.table)


def test_anonymous_removes_labels_from_extraction(print_, extraction):
    assert (extraction.finger, extraction.impression, extraction.classes) == ("001", 1, ("L",))
    anonymized = extraction.strip_labels()
    assert anonymized.finger is anonymized.print_.finger is anonymized.print_.truth is None
    assert print_.name not in (anonymized.name, anonymized.print_.name, anonymized.candidates.name)


def test_scikit_image_skeleton_gives_similar_minutiae(print_, extraction):
    assert (
        score_minutiae(fpwb.extract_minutiae(print_, fpwb.Extractor(skeleton=skeletonize)), extraction).f1
        > 0.85
    )


def test_custom_filter_replaces_builtin_filters_and_gets_no_name(print_, extraction):
    def select_endings(candidates):
        assert print_.name not in candidates.name
        return candidates.kind == "ending"

    kept = fpwb.extract_minutiae(print_, fpwb.Extractor(filters=select_endings))
    assert np.array_equal(kept.table, extraction.candidates.table[extraction.candidates.kind == "ending"])
    assert set(kept.rejected.reason) == {"your filter"}


@pytest.mark.parametrize(
    ("stage", "function", "message"),
    [
        ("field", lambda image: image, r"an array of uint8 .* a RidgeField of shape \(\d+, \d+\)"),
        ("field", lambda image: ridge_field(image[:100]), r"a RidgeField of shape \(100,"),
        ("enhancement", lambda field: field.orientation, r"an array of shape \(\d+, \d+\)"),
        ("enhancement", lambda field: field.normalised * np.nan, "NaN"),
        ("enhancement", lambda field: field.normalised + 128, "only positive"),
        ("skeleton", lambda ridges: None, r"None; return a bool array of shape \(\d+, \d+\)"),
        ("skeleton", lambda ridges: ridges, "thick lines"),
        ("filters", lambda candidates: candidates.quality, r"a bool for each candidate, in shape \(\d+,\)"),
        ("filters", lambda candidates: candidates[:3], "a bool for each"),
    ],
)
def test_invalid_return_value_names_stage_and_shape(print_, stage, function, message):
    with pytest.raises(FpwbError, match=f"The {stage} function.*{message}"):
        fpwb.extract_minutiae(print_, fpwb.Extractor(**{stage: function}))


@pytest.mark.parametrize("stage", BUILTIN_STAGES)
def test_custom_stage_exception_propagates(print_, stage):
    def divide_by_zero(value):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as raised:
        fpwb.extract_minutiae(print_, fpwb.Extractor(**{stage: divide_by_zero}))
    assert traceback.extract_tb(raised.tb)[-1].name == "divide_by_zero"


def test_settings_with_function_reject_nested_replace_and_save(tmp_path):
    settings = fpwb.Extractor(filters=passes_filters).replace({"field.window": 6})
    assert settings.get_functions() == {"filters": passes_filters}
    assert set(settings.values()) - set(settings.get_declarations()) == {"filters"}
    assert eval(settings.as_python(), {"Extractor": fpwb.Extractor} | globals()) == settings
    with pytest.raises(FpwbError, match="filters is a function"):
        settings.replace({"filters.border": 3})
    with pytest.raises(FpwbError, match="cannot store the function .*filters"):
        settings.save(tmp_path / "settings.json")
    with pytest.raises(FpwbError, match="reach is"):
        fpwb.Extractor(reach=len)


def test_released_settings_load_with_every_value():
    assert fpwb.Extractor.load(RELEASED / "extractor.json").filters.border == 9
    paper = fpwb.Extractor.load(RELEASED / "extractor-paper.json")
    assert (paper.enhancement.passes, paper.filters.broken_ridge, paper.valley_tips) == (1, 20, False)


@pytest.mark.parametrize("block_size", [1, 16])
def test_ridge_field_accepts_custom_maps(print_, block_size):
    shape = np.array(print_.image.shape) // block_size
    left = np.indices(shape)[1] < shape[1] / 2
    wrapping = np.where(np.indices(shape)[1] % 2, 0.01, np.pi - 0.01)
    field = ridge_field(print_.image, orientation=wrapping, mask=left, period=np.full(shape, 7))
    assert np.abs(np.sin(field.orientation)).max() < 0.011
    assert field.period == pytest.approx(7)
    assert field.mask.mean() == pytest.approx(0.5, abs=0.03) and not field.quality[~field.mask].any()
    with pytest.raises(FpwbError, match="radians"):
        ridge_field(print_.image, orientation=np.degrees(wrapping))


def test_zero_passes_disable_enhancement(print_):
    steps = fpwb.extract_minutiae(print_, fpwb.Extractor().replace({"enhancement.passes": 0})).steps
    assert np.array_equal(steps.enhanced, steps.field.normalised * steps.field.per_pixel(steps.field.mask))


@pytest.mark.parametrize(("sign", "feature"), [(1, "short_ridges"), (-1, "enclosures")])
def test_indexing_updates_derived_properties(sign, feature):
    y, x = np.indices((200, 160)) - 80.0
    spirals = [np.arctan2(y - row, x + 13) - np.arctan2(y - row, x - 13) for row in (0, 54)]
    wave = np.cos(2 * np.pi * y / 9 + sum(spirals))
    image = 128 - 90 * sign * np.sign(wave[80, 80]) * wave
    extraction = fpwb.extract_minutiae(fpwb.Fingerprint(image.astype(np.uint8), dpi=500))
    (first, second), (third, _) = getattr(extraction, feature)
    subset = extraction[[second, third, first]]
    assert np.array_equal(subset.points, extraction.points[[second, third, first]])
    assert getattr(subset, feature).tolist() == [[2, 0]]
    assert len(subset.rejected) == len(extraction.rejected) + 1


def test_intermediate_arrays_are_read_only(extraction):
    field = extraction.steps.field
    for array in (
        field.orientation,
        field.mask,
        field.normalised,
        extraction.steps.enhanced,
        extraction.steps.reasons,
    ):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_passes_filters_accepts_subset_of_candidates(print_, extraction):
    def filter_subsets(candidates):
        expected, mask = passes_filters(candidates), candidates.kind == "ending"
        for rows in mask, slice(3, None, 2), [7, 2, 2], np.zeros_like(mask):
            assert np.array_equal(passes_filters(candidates[rows]), expected[rows])
        assert np.array_equal(passes_filters(candidates[mask][::-1]), expected[mask][::-1])
        keep = np.zeros_like(mask)
        keep[mask] = passes_filters(candidates[mask])
        return keep

    endings = fpwb.extract_minutiae(print_, fpwb.Extractor(filters=filter_subsets))
    assert np.array_equal(endings.table, extraction.table[extraction.kind == "ending"])


def test_entry_points_reject_wrong_argument_types(print_, extraction):
    with pytest.raises(FpwbError, match="candidates must be .*RatedCandidates; got Minutiae"):
        passes_filters(extraction.candidates)
    with pytest.raises(FpwbError, match="must be of type Extraction or NoneType; got Minutiae"):
        fpwb.extract_minutiae(print_, fpwb.Extractor(), extraction.candidates)
    with pytest.raises(FpwbError, match="print_ is a ndarray"):
        fpwb.assess_quality(print_.image)
