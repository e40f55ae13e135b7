from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import distance
from simulated_scores import make_score_lists, simulate_verification
from sklearn.metrics import roc_curve

import fpwb
from fpwb import Extractor, FpwbError
from fpwb.experiments import Verification, evaluate_minutiae, evaluate_search, verify
from fpwb.experiments.pairs import choose_pairs, is_mated

SAMPLE = fpwb.open_dataset("sample")
PRINTS = list(SAMPLE[:12])
BLANK = SAMPLE[0].with_image(np.full((200, 200), 255, np.uint8))


def test_nan_never_matches():
    result = simulate_verification(100, 2, 20)
    scores = result.scores.copy()
    with pytest.raises(ValueError, match="read-only"):
        result.scores[0] = np.nan
    scores[np.flatnonzero(result.mates)[:20]] = scores[np.flatnonzero(~result.mates)[:99]] = np.nan
    result = replace(result, scores=scores)
    assert result.eer.value == pytest.approx(0.2) and result.compute_rates(10) == (0, 0.2)


def test_large_set_keeps_mated_pairs_and_samples_impostors():
    fingers = np.arange(300).repeat(2)
    mates = is_mated(choose_pairs(fingers, 5000), fingers)
    assert mates.sum() == 300 and (~mates).sum() == pytest.approx(5000, rel=0.05)


def test_blank_print_fails_to_enroll_and_to_match():
    with pytest.warns(UserWarning, match="1 of 7"):
        measures = verify([*PRINTS[:6], BLANK]).compute_measures()
    assert measures["false non-match"].value == pytest.approx(3 / 9)
    assert measures["failure to enrol"].value == pytest.approx(1 / 7)


def test_pairs_stay_within_a_set_and_follow_the_fvc_protocol():
    prints = [replace(print_, finger=f"DB{1 + k // 6}_B/{print_.finger}") for k, print_ in enumerate(PRINTS)][
        ::-1
    ]
    result, fvc = verify(prints), verify(prints, protocol="fvc")
    assert (len(result.genuine), len(result.impostor)) == (12, 2 * 9)
    assert np.array_equal(result.sets["DB2_B"].scores, verify(prints[:6]).scores)
    assert list(result.summary()["set"].unique()) == ["all", "DB2_B", "DB1_B"]
    impostors = fvc.to_frame().query("not genuine")[["probe", "reference"]]
    assert (
        impostors.to_numpy().tolist() == [["004_1", "003_1"], ["002_1", "001_1"]] and len(fvc.genuine) == 12
    )
    assert not fvc.summary().query("measure == 'FMR100'")["enough_pairs"].any()
    assert set(evaluate_search(prints, method="minutiae").ranks["entries"]) == {2}


def test_builtin_functions_give_default_scores_with_and_without_cache():
    expected = verify(PRINTS).scores
    for _ in range(2):
        assert np.array_equal(verify(PRINTS, fpwb.extract_minutiae, fpwb.match).scores, expected)


def test_custom_functions_receive_no_labels_and_are_cached_by_version(tmp_path):
    def extract_and_log(print_):
        (tmp_path / f"{print_.name} {print_.finger} {print_.truth is None}").touch()
        return fpwb.extract_minutiae(print_)

    def compare_counts(first, second):
        assert first.name == second.name and first.finger is None
        return -abs(len(first) - len(second))

    extract_and_log.version = 1
    result = verify(PRINTS[:6], extract_and_log, compare_counts)
    assert result.threshold is None and result.scores.max() <= 0
    assert [path.name for path in tmp_path.iterdir()] == ["print None True"]
    (tmp_path / "print None True").unlink()
    assert np.array_equal(verify(PRINTS[:6], extract_and_log, compare_counts).scores, result.scores)
    assert not list(tmp_path.iterdir())
    custom, default = (
        evaluate_minutiae(PRINTS[:2], extractor).score for extractor in (extract_and_log, Extractor())
    )
    assert custom == default


def test_custom_stage_is_part_of_the_cache_key():
    def make_extractor(min_quality):
        def filter_by_quality(candidates):
            return candidates.quality > min_quality

        filter_by_quality.version = 1
        return Extractor(filters=filter_by_quality)

    first, second = (verify(PRINTS[:6], make_extractor(min_quality)).scores for min_quality in (0.2, 0.6))
    assert not np.array_equal(first, second)


def test_invalid_functions_are_reported_with_their_traceback():
    with pytest.raises(FpwbError, match="extractor.*ndarray"):
        verify(PRINTS[:6], lambda print_: np.zeros((9, 5)))
    with pytest.raises(FpwbError, match="matcher.*None"):
        verify(PRINTS[:6], matcher=lambda a, b: None)

    with pytest.raises(FpwbError, match="if it is a matcher, pass it as matcher="):
        verify(PRINTS[:6], fpwb.match)

    def divide_by_zero(first, second):
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as exception_info:
        verify(PRINTS[:6], matcher=divide_by_zero)
    assert exception_info.traceback[-1].name == "divide_by_zero"


def test_hardest_returns_the_extreme_pairs():
    result = simulate_verification(10, 3, 2)
    expected = [*np.sort(result.genuine)[:2], *np.sort(result.impostor)[:-3:-1]]
    assert result.hardest(2)["score"].tolist() == expected


def test_constructed_result_has_no_default_threshold():
    result = simulate_verification(10, 2, 20)
    assert "false match" not in result.compute_measures() and not result.in_decibels
    with pytest.raises(FpwbError, match="no default threshold"):
        result.false_non_match()


@pytest.mark.parametrize(
    ("pairs", "scores"),
    [
        ([[0, 1, 0], [0, 2, 1]], [1, 2]),
        ([[0, 1], [0, -1]], [1, 2]),
        ([[0, 1], [0, 3]], [1, 2]),
        ([[0, 1], [0, 2]], [1]),
    ],
)
def test_constructor_validates_pairs_and_scores(pairs, scores):
    with pytest.raises(FpwbError, match="(pairs|scores) must"):
        Verification(pairs, scores, ["a", "a", "b"])


def compute_thumbnail(print_):
    return print_.image[::40, ::40].ravel() - 128.0


@pytest.mark.parametrize("metric", ["cosine", "euclidean", distance.chebyshev])
def test_descriptor_distances_equal_scipy(metric):
    result = verify(PRINTS, descriptor=compute_thumbnail, metric=metric)
    vectors = list(map(compute_thumbnail, PRINTS))
    expected = distance.cdist(vectors, vectors, metric)[tuple(result.pairs.T)]
    assert result.distances and result.scores == pytest.approx(expected, rel=1e-5)


def test_failed_descriptor_never_matches():
    with pytest.warns(UserWarning, match="1 of 7"):
        result = verify([*PRINTS[:6], BLANK], descriptor=fpwb.Descriptor())
    assert result.compute_rates(1e9) == pytest.approx((9 / 12, 3 / 9))


def test_descriptor_excludes_extractor_and_matcher():
    for options in {"metric": "cosine"}, {"descriptor": compute_thumbnail, "extractor": Extractor.paper()}:
        with pytest.raises(FpwbError, match="metric requires descriptor"):
            verify(PRINTS, **options)


@pytest.mark.parametrize(
    "wrap", [np.atleast_1d, lambda mean: {"mean": mean}, lambda mean: (x for x in [mean])]
)
def test_custom_matcher_takes_any_template(wrap):
    templates = {print_.digest: wrap(print_.image.mean()) for print_ in PRINTS}
    indices = {id(template): index for index, template in enumerate(templates.values())}

    def compare_indices(first, second):
        return -abs(indices[id(first)] // 3 - indices[id(second)] // 3)

    options = {"extractor": lambda print_: templates[print_.digest], "matcher": compare_indices}
    assert verify(PRINTS, **options).eer.value == 0
    assert evaluate_search(PRINTS, method="minutiae", **options).at_rank(1).value == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_operating_points_are_in_the_unit_of_the_scores(sign):
    result = make_score_lists(sign * np.arange(81, 181), sign * np.arange(1, 101), distances=sign < 0)
    assert (result.eer_threshold, result.eer.value) == (sign * 90.5, 0.1)
    assert result.find_threshold(fmr=0.05) == pytest.approx(sign * 95)
    assert result.compute_rates(result.find_threshold(fmr=0.05)) == (0.05, 0.15)
    assert result.compute_fnmr(fmr=0.05).value == 0.15
    points = result.list_operating_points().set_index("point")
    assert points["false_non_match"].to_dict() == {"EER": 0.1, "FMR100": 0.19, "FMR1000": 0.2, "ZeroFMR": 0.2}
    curve = result.compute_roc_curve()[::-1]
    expected = roc_curve(result.mates, result.similarities, drop_intermediate=False)[:2]
    assert np.allclose(curve[["false_match", "true_match"]].T, expected)


def test_versioned_extractor_may_return_any_object():
    def list_means(print_):
        return [print_.image.mean()]

    list_means.version = 1
    for _ in range(2):
        scores = verify(PRINTS[:4], list_means, lambda a, b: a[0] - b[0]).scores
        assert scores[0] == PRINTS[0].image.mean() - PRINTS[1].image.mean()
