from dataclasses import replace

import cv2
import numpy as np
import pytest

import fpwb
from fpwb.experiments import verify
from fpwb.minutiae.matching import THRESHOLD, Matcher, match_many, pair_minutiae, prepare_template


def strip_ridge_map(minutiae):
    return fpwb.Minutiae(minutiae.table, minutiae.dpi, dpi_guessed=minutiae.dpi_guessed)


def extract_as_published(extraction):
    return fpwb.extract_minutiae(extraction.print_, fpwb.Extractor.paper())


def extract_from_image(image):
    return fpwb.extract_minutiae(fpwb.Fingerprint(image, dpi=500))


@pytest.mark.parametrize("convert", [lambda minutiae: minutiae, strip_ridge_map, extract_as_published])
def test_scores_are_symmetric_and_threshold_separates_genuine_from_impostor(prints, extractions, convert):
    templates = [prepare_template(convert(extraction)) for extraction in extractions]
    scores = np.array([match_many(template, templates) for template in templates])
    assert np.array_equal(scores, scores.T)
    assert np.array_equal(scores >= THRESHOLD, np.equal.outer(prints.fingers, prints.fingers))
    assert scores.min() >= 0


@pytest.mark.parametrize("degrees", [35, 90, 180, 250])
def test_pairing_recovers_rotation(print_, extraction, degrees):
    matrix = cv2.getRotationMatrix2D((208, 240), degrees, 1) + [[0, 0, 50], [0, 0, 20]]
    rotated = cv2.warpAffine(print_.image, matrix, (520, 520), borderMode=cv2.BORDER_REPLICATE)
    pairing = pair_minutiae(extraction, extract_from_image(rotated))
    assert pairing.score > 2 * THRESHOLD
    assert pairing.transform @ (208, 240, 1) == pytest.approx(matrix @ (208, 240, 1), abs=1)
    assert pairing.transform[:, :2] == pytest.approx(matrix[:, :2], abs=0.01)


def test_pairing_recovers_permutation_at_another_resolution(extraction):
    order = np.random.default_rng(0).permutation(len(extraction))[:-5]
    permuted = fpwb.Minutiae(extraction.table[order] * (2, 2, 1, 1, 1) - (900, 0, 0, 0, 0), dpi=1000)
    forward, backward = pair_minutiae(extraction, permuted), pair_minutiae(permuted, extraction)
    assert sorted(forward.pairs.tolist()) == sorted([i, j] for j, i in enumerate(order))
    assert sorted(backward.pairs[:, ::-1].tolist()) == sorted(forward.pairs.tolist())
    assert forward.score == fpwb.match(extraction, permuted)
    assert forward.score == pytest.approx(sum(forward.terms.values()), abs=0.01)


def test_pairing_has_documented_terms(extractions):
    evidence = "constant,support,closeness,precision,same kind,unpaired,turn,flow,period,choices,size,quality"
    adjustments = ["ridges", "first pass", "fragment", "crowding", "scale", "few pairs", "poor prints"]
    additions = ["atypical quality", "max quality", "similarity", "peak similarity"]
    for reference in extractions[1], extractions[3]:
        terms = pair_minutiae(extractions[0], reference).terms
        assert list(terms) == [*evidence.split(","), *additions, *adjustments]


def test_disabled_term_is_removed_from_score(extractions):
    settings = Matcher(ridges=False)
    default = pair_minutiae(*extractions[:2], settings)
    ablated = pair_minutiae(*extractions[:2], settings.disable_terms("same_kind", "period_error"))
    assert ablated.terms["same kind"] == ablated.terms["period"] == 0 != default.terms["period"]
    expected = default.score - default.terms["same kind"] - default.terms["period"]
    assert ablated.score == pytest.approx(expected, abs=0.01)
    assert settings.disable_terms("rotation").rotation == 180
    with pytest.raises(fpwb.FpwbError, match=r"unknown terms \['luck'\]; the terms are support, "):
        settings.disable_terms("luck")


def test_three_paired_minutiae_do_not_match_whole_prints(extractions):
    pairing = pair_minutiae(extractions[0][:3], extractions[0])
    assert len(pairing.pairs) == 3 and pairing.terms["few pairs"] < 0
    assert pairing.score == pytest.approx(36, abs=3.01)


def test_mirror_image_does_not_match(print_, extraction):
    assert fpwb.match(extraction, extract_from_image(print_.image[:, ::-1])) < THRESHOLD


@pytest.mark.parametrize("count", [4, 10, 40, 250, 2000])
def test_random_minutiae_do_not_match(extraction, count):
    tables = np.random.default_rng(count).random((6, count, 5)) * (400, 400, 360, 2, 1)
    first, *others = map(fpwb.Minutiae, tables // (1, 1, 1, 1, 0.01) * (1, 1, 1, 1, 0.01))
    assert max(match_many(first, others).max(), match_many(extraction, others).max()) < THRESHOLD


def test_match_rejects_too_few_minutiae(extraction):
    with pytest.raises(fpwb.NoRidgesError, match="thumb has 3 minutiae"):
        fpwb.match(extraction, fpwb.Minutiae(extraction.table[:3], name="thumb"))


def test_match_rejects_coordinates_in_millimeters(extractions):
    with pytest.raises(fpwb.FpwbError, match="millimet"):
        fpwb.match(extractions[0], fpwb.Minutiae(extractions[1].table * (0.0508, 0.0508, 1, 1, 1)))


def test_close_minutiae_from_image_are_not_taken_for_millimeters(extractions):
    crowded = replace(extractions[0], table=extractions[0].table * (0.05, 0.05, 1, 1, 1))
    assert fpwb.match(crowded, extractions[3], Matcher(minutiae_only=True)) < THRESHOLD


def test_match_rejects_wrong_argument_types(print_, extraction):
    with pytest.raises(fpwb.FpwbError, match="A Fingerprint cannot be matched"):
        fpwb.match(extraction, print_)
    with pytest.raises(fpwb.FpwbError, match="settings must be of type Matcher; got int"):
        fpwb.match(extraction, extraction, 40)
    with pytest.raises(fpwb.FpwbError, match="must be Minutiae; got a Template"):
        pair_minutiae(extraction, prepare_template(extraction))


def test_template_is_cached_per_mode(extraction):
    assert prepare_template(extraction) is prepare_template(extraction)
    assert prepare_template(extraction, True) is prepare_template(extraction, True)
    assert prepare_template(extraction).has_phases and not prepare_template(extraction, True).has_phases


def test_minutiae_only_score_equals_score_of_plain_tables(extractions):
    settings, tables = Matcher(minutiae_only=True), [*map(strip_ridge_map, extractions)]
    expected = match_many(tables[0], tables[1:])
    assert np.array_equal(match_many(extractions[0], extractions[1:], settings), expected)
    assert not np.array_equal(match_many(extractions[0], extractions[1:]), expected)
    assert fpwb.match(extractions[0][:3], extractions[1], settings) == 0


def test_rotation_limit_rejects_larger_rotation(prints, extractions):
    probe, upright, inverted = *extractions[:2], extract_from_image(prints[1].image[::-1, ::-1])
    settings = Matcher(rotation=45)
    assert fpwb.match(probe, inverted, settings) < 20 < THRESHOLD < fpwb.match(probe, inverted)
    assert fpwb.match(probe, upright, settings) == pytest.approx(fpwb.match(probe, upright), abs=5)


@pytest.mark.parametrize("scale", [0.72, 1.35])
def test_match_rescales_guessed_dpi_only(prints, extractions, scale):
    image = cv2.resize(prints[1].image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    stated = extract_from_image(image)
    guessed = replace(stated, dpi_guessed=True)
    assert pair_minutiae(extractions[0], stated).scale == 1
    for settings in Matcher(), Matcher(minutiae_only=True):
        scores = match_many(guessed, [extractions[0], *extractions[2:]], settings)
        assert (scores >= THRESHOLD).tolist() == [True, True] + [False] * 15
        pairing = pair_minutiae(extractions[0], guessed, settings)
        assert pairing.score == scores[0] and pairing.scale == pytest.approx(scale, rel=0.08)


def test_elastic_refinement_identifies_fragment_with_three_minutiae(prints, extractions):
    hit_count = 0
    for mate in (0, 3, 6, 9):
        fragment = extract_from_image(prints[mate + 1].image[170:298, 144:272])
        fragment = fragment[np.argsort(-fragment.quality)[:3]]
        is_rank_one = match_many(fragment, extractions[::3]).argmax() == mate // 3
        hit_count += is_rank_one and pair_minutiae(fragment, extractions[mate]).terms["ridges"] > 10
    assert hit_count >= 3


def test_match_penalizes_fragment_and_estimated_dpi(extractions):
    fragment, mate = extractions[1][:11], extractions[0]
    assert pair_minutiae(extractions[1][:12], mate).terms["fragment"] == 0
    assert pair_minutiae(replace(fragment, dpi_guessed=True), mate).terms["scale"] == 0
    pairing = pair_minutiae(replace(fragment, dpi=501, dpi_guessed=True), mate)
    assert pairing.terms["fragment"] == pairing.terms["scale"] == -3
    assert pairing.score == pytest.approx(sum(pairing.terms.values()), abs=0.01)


def test_match_penalizes_crowding_and_still_accepts_mates(extractions):
    """The templates are at 200 dpi, but state 500."""
    crowded = [fpwb.Minutiae(extraction.table * (0.4, 0.4, 1, 1, 1)) for extraction in extractions]
    scores = np.array([match_many(probe, crowded[::3]) for probe in crowded[1::3]])
    is_mated = np.eye(len(scores), dtype=bool)
    assert scores[is_mated].min() > THRESHOLD > np.quantile(scores[~is_mated], 0.9)
    assert pair_minutiae(crowded[0], crowded[1]).terms["crowding"] < -20
    assert pair_minutiae(*map(strip_ridge_map, extractions[:2])).terms["crowding"] == 0


def test_mean_eer_on_fvc2002_is_below_bound(real_data):
    rates = [verify(fpwb.open_dataset(directory)).eer.value for directory in real_data("fvc2002").iterdir()]
    assert len(rates) == 4
    assert np.mean(rates) <= 0.002


def test_distorted_real_prints_match_at_threshold(real_data):
    result = verify(fpwb.open_dataset(real_data("fvc2004/DB1_B")))
    assert result.eer.value < 0.03 and np.mean(result.genuine < THRESHOLD) < 0.09
    assert 0.01 / 5 < np.mean(result.impostor >= 20) < 0.01 * 3


@pytest.mark.parametrize("extractor", [fpwb.Extractor(), fpwb.Extractor.paper()])
def test_calibration_holds_for_small_low_resolution_prints(real_data, extractor):
    templates = [
        fpwb.extract_minutiae(print_, extractor) for print_ in fpwb.open_dataset(real_data("socofing"))
    ]
    scores = np.concatenate([match_many(probe, templates[:i]) for i, probe in enumerate(templates)])
    assert np.mean(scores >= 20) < 3 * 0.01
