import cv2
import numpy as np
import pytest

import fpwb
from fpwb.experiments import verify
from fpwb.minutiae import matching
from fpwb.minutiae.matching import Matcher, attach_ridge_map, describe_evidence, has_ridge_map
from fpwb.minutiae.matching.enrollment import (
    enroll_print,
    make_scorer,
    restore_minutiae,
    run_extractor,
    serialize_minutiae,
)


def extract_table(print_):
    """Wrap an extractor as the documentation does."""
    return fpwb.Minutiae(fpwb.extract_minutiae(print_).table, print_.dpi)


def extract_without_quality(print_):
    return fpwb.Minutiae(fpwb.extract_minutiae(print_).table * (1, 1, 1, 1, 0), print_.dpi)


def upscale_print(print_, dpi=569):
    return fpwb.Fingerprint(cv2.resize(print_.image, None, fx=dpi / 500, fy=dpi / 500), dpi)


@pytest.mark.parametrize(
    "convert",
    [lambda print_: print_, upscale_print, lambda print_: fpwb.Fingerprint(upscale_print(print_, 800).image)],
)
def test_equal_minutiae_get_equal_scores(prints, convert):
    converted = [*map(convert, prints[:6])]
    builtin = [*map(fpwb.extract_minutiae, converted)]
    wrapped = [run_extractor(print_, extract_table) for print_ in converted]
    assert np.array_equal(matching.match_many(wrapped[0], wrapped), matching.match_many(builtin[0], builtin))


def test_wrapped_extractor_gives_equal_verification_and_search(prints):
    assert np.array_equal(verify(prints[:6], extract_table).scores, verify(prints[:6]).scores)
    wrapped, builtin = (
        fpwb.Gallery(prints[1:6], "best", extractor=extract_table),
        fpwb.Gallery(prints[1:6], "best"),
    )
    assert np.array_equal(wrapped.distances(prints[0]), builtin.distances(prints[0]))


@pytest.mark.parametrize(
    "extract",
    [
        lambda print_: fpwb.extract_minutiae(print_, fpwb.Extractor(skeleton="thinning")),
        lambda print_: fpwb.extract_minutiae(print_, fpwb.Extractor().replace({"filters.low_quality": 0})),
        lambda print_: fpwb.extract_minutiae(print_)[::2],
        lambda print_: fpwb.extract_minutiae(print_, fpwb.Extractor.paper()),
    ],
)
def test_wrapped_variants_and_subsets_get_equal_scores(prints, extract):
    builtin = [*map(extract, prints[:4])]
    wrapped = [attach_ridge_map(fpwb.Minutiae(minutiae.table), minutiae.print_) for minutiae in builtin]
    assert np.array_equal(matching.match_many(wrapped[0], wrapped), matching.match_many(builtin[0], builtin))


@pytest.mark.parametrize("convert", [np.zeros_like, np.ones_like, lambda quality: quality / 2])
def test_foreign_quality_scale_is_calibrated_without_changing_table(print_, extractions, convert):
    table = np.column_stack([extractions[0].table[:, :4], convert(extractions[0].quality)])
    attached = attach_ridge_map(fpwb.Minutiae(table), print_)
    expected = matching.prepare_template(extractions[0]).quality
    assert np.array_equal(attached.table, table)
    for minutiae in attached, restore_minutiae(serialize_minutiae(attached)):
        assert matching.prepare_template(minutiae).quality == pytest.approx(expected, rel=1e-5)


def test_minutiae_without_quality_keep_nominal_fmr_on_real_prints(real_data):
    result = verify(fpwb.open_dataset(real_data("fvc2004/DB1_B"))[:48], extract_without_quality)
    assert np.mean(result.impostor >= 20) < 3 * 0.01


def test_minutiae_of_standard_image_get_ridge_map(print_, extractions):
    upscaled = upscale_print(print_)
    standard = fpwb.extract_minutiae(fpwb.Fingerprint(upscaled.standard, 500))
    attached = attach_ridge_map(fpwb.Minutiae(standard.table, 500, standard.shape), upscaled)
    assert fpwb.match(attached, extractions[1]) == fpwb.match(standard, extractions[1])


def test_minutiae_in_another_frame_get_warning_and_no_ridge_map(print_, extraction):
    for minutiae in matching.center_template(extraction), fpwb.Minutiae(extraction.table, dpi=569):
        with pytest.warns(UserWarning, match="not in the pixels and dpi of print_.image"):
            assert attach_ridge_map(minutiae, print_) is minutiae


def test_empty_foreground_falls_back_to_minutiae_only(print_, extractions):
    minutiae = extract_table(print_)
    attached = attach_ridge_map(minutiae, print_.with_image(np.full_like(print_.image, 255)))
    assert not has_ridge_map(attached)
    assert fpwb.match(attached, extractions[1]) == fpwb.match(minutiae, extractions[1])


def test_describe_evidence_labels_each_case(print_, extraction):
    table = extract_table(print_)
    assert describe_evidence([extraction, attach_ridge_map(table, print_)]) == "minutiae and ridges"
    assert describe_evidence([extraction], Matcher(minutiae_only=True)) == "minutiae only"
    assert describe_evidence([table, restore_minutiae(serialize_minutiae(table))]) == "minutiae only"
    assert describe_evidence([extraction, table]) == "mixed"
    assert describe_evidence([extraction], lambda first, second: 0) == "custom matcher"


@pytest.mark.parametrize(
    "convert",
    [
        lambda minutiae: minutiae,
        lambda minutiae: fpwb.Minutiae(minutiae.table),
        lambda minutiae: minutiae[minutiae.quality > 0.6],
    ],
)
def test_serialization_preserves_scores(extractions, convert):
    a, b = map(convert, extractions[:2])
    assert fpwb.match(
        restore_minutiae(serialize_minutiae(a)), restore_minutiae(serialize_minutiae(b))
    ) == fpwb.match(a, b)


def test_indexing_preserves_ridge_map(extractions):
    assert fpwb.match(extractions[0][:], extractions[1]) == fpwb.match(*extractions[:2])


@pytest.mark.parametrize("result", [None, "7", np.nan, [1, 2]])
def test_invalid_return_value_names_function_role(print_, extraction, result):
    with pytest.raises(fpwb.FpwbError, match="The matcher returned"):
        make_scorer(lambda a, b: result)(extraction, extraction)
    with pytest.raises(fpwb.FpwbError, match="The extractor returned"):
        enroll_print(print_, lambda print_: result)


def test_matcher_may_return_array_of_one_element(extraction):
    assert make_scorer(lambda a, b: np.array([2.5]))(extraction, extraction) == 2.5


def test_saved_gallery_keeps_quality_calibration(prints, tmp_path):
    gallery = fpwb.Gallery(prints[1:4], "best", extractor=extract_without_quality)
    gallery.save(tmp_path / "gallery.npz")
    loaded = fpwb.Gallery.load(tmp_path / "gallery.npz", extractor=extract_without_quality)
    assert np.array_equal(loaded.distances(prints[0]), gallery.distances(prints[0]))
