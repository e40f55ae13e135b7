from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm
from simulated_scores import make_score_lists, simulate_verification

import fpwb
from fpwb import FpwbError
from fpwb.experiments import (
    Verification,
    fuse_scores,
    load_result,
    read_scores,
    save_result,
    side_by_side,
    verify,
)
from fpwb.experiments.fusion import _split_pairs
from fpwb.experiments.metrics import compute_eer


def measure_eer(result):
    return compute_eer(result.genuine, result.impostor)


def simulate_system(separation, seed, finger_count=6000):
    """Draw independent unit normal scores: one mated and two non-mated pairs per finger."""
    first = 2 * np.arange(finger_count)
    pairs = np.c_[np.tile(first, 3), np.r_[first + 1, np.roll(first, 1), np.roll(first, 2)]]
    scores = np.random.default_rng(seed).normal(np.repeat([separation, 0, 0], finger_count))
    return Verification(pairs, scores, np.arange(finger_count).repeat(2))


@pytest.mark.parametrize(
    ("rule", "normalization"), [*product(["sum", "logistic"], ["z-score", "min-max", "tanh"])]
)
def test_independent_systems_reach_analytic_eer(rule, normalization):
    first, second = simulate_system(2, 0), simulate_system(2, 1)
    second = replace(second, scores=500 - 30 * second.scores, distances=True)
    fused = fuse_scores({"a": first, "b": second}, rule, normalization)
    assert measure_eer(fused) == pytest.approx(norm.cdf(-(2**0.5)), abs=0.006)


def test_max_rule_reaches_analytic_eer():
    threshold = brentq(lambda t: 1 - norm.cdf(t) ** 2 - norm.cdf(t - 2) ** 2, 0, 3)
    fused = fuse_scores({"a": simulate_system(2, 0), "b": simulate_system(2, 1)}, "max")
    assert measure_eer(fused) == pytest.approx(norm.cdf(threshold - 2) ** 2, abs=0.006)


def test_logistic_rule_weights_unequal_systems_optimally():
    fused = fuse_scores({"a": simulate_system(3, 0), "b": simulate_system(0.5, 1)})
    assert measure_eer(fused) == pytest.approx(norm.cdf(-np.hypot(3, 0.5) / 2), abs=0.006)


@pytest.mark.parametrize(
    ("rule", "normalization"), [("logistic", "z-score"), ("sum", "min-max"), ("max", "tanh")]
)
def test_noise_stays_at_chance(rule, normalization):
    """With 30 systems and 60 fingers, a rule that is fitted on its test pairs would overfit."""
    studies = [{k: simulate_system(0, [run, k], 60) for k in range(30)} for run in range(8)]
    eers = [measure_eer(fuse_scores(systems, rule, normalization)) for systems in studies]
    assert np.mean(eers) == pytest.approx(0.5, abs=0.04)


def test_splits_share_no_finger_and_test_each_pair_once():
    result = simulate_verification(12, 3, 2)
    splits, fingers = (
        list(_split_pairs(result.pairs, result.fingers, result.mates)),
        result.fingers[result.pairs],
    )
    assert not any(np.isin(fingers[test], fingers[train]).any() for train, test in splits)
    assert (np.sum([test for _, test in splits], axis=0) == 1).all()


def test_comparison_fails_only_if_all_systems_fail():
    first, second = simulate_system(9, 0, 50), simulate_system(9, 1, 50)
    first = replace(first, scores=np.r_[np.nan, np.nan, np.inf, first.scores[3:]])
    fused = fuse_scores({"a": first, "b": replace(second, scores=np.r_[np.nan, second.scores[1:]])}, "sum")
    assert np.isnan(fused.scores[0]) and fused.genuine[1:].min() > fused.impostor.max()


def test_score_file_is_aligned_by_names_and_result_is_comparable(tmp_path):
    ours = verify(fpwb.open_dataset("sample")[:18], descriptor=fpwb.Descriptor())
    table = ours.to_frame()[:0:-1].rename(columns={"probe": "reference", "reference": "probe"})
    table.assign(probe="images/" + table["probe"] + ".png").replace(
        {"reference": {name: f"images/{name}.png" for name in ours.names}}
    ).to_csv(tmp_path / "scores.csv", index=False)
    fused = fuse_scores({"ours": ours, "file": read_scores(tmp_path / "scores.csv")}, "max")
    remaining = replace(ours, pairs=ours.pairs[1:], scores=ours.scores[1:])
    assert fused.scores == pytest.approx(fuse_scores({"a": remaining, "b": remaining}, "max").scores)
    assert "152 pairs" in fused.notes[0]
    save_result(systems := side_by_side({"ours": ours, "fused": fused}), tmp_path / "systems.json")
    assert systems.summary().query("system == 'fused'")["difference"].notna().all()
    assert load_result(tmp_path / "systems.json").results["fused"].eer.value == fused.eer.value


def test_invalid_input_is_rejected():
    result, small = simulate_verification(10, 2, 2), simulate_verification(2, 2, 2)
    for results, options, message in [
        ({"a": result}, {}, "two or more"),
        ({"a": result, "b": result}, {"rule": "mean"}, "rule must be"),
        ({"a": result, "b": small}, {}, "20 prints; got 4"),
        ({"a": small, "b": small}, {}, "more fingers"),
        ({"a": result, "b": make_score_lists([1], [0])}, {}, "no probe and reference names"),
        ({"a": result, "b": replace(result, fingers=np.roll(result.fingers, 1))}, {}, "same finger labels"),
    ]:
        with pytest.raises(FpwbError, match=message):
            fuse_scores(results, **options)
