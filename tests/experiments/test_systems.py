import pandas as pd
from simulated_scores import make_score_lists, simulate_verification

import fpwb
from fpwb.experiments import evaluate_search, load_result, save_result, side_by_side, verify
from fpwb.experiments.retrieval import search_scores
from fpwb.minutiae.matching import Matcher

SAMPLE = fpwb.open_dataset("sample")
PRINTS = list(SAMPLE[:12])


def test_side_by_side_reports_paired_differences(tmp_path):
    good, poor = (simulate_verification(100, 2, separation) for separation in (20, 1))
    other = simulate_verification(9, 2, 20)
    systems = side_by_side({"ours": good, "a_b & <i>|": poor, "elsewhere": other})
    rows = systems.summary().query("measure == 'EER'")
    assert rows["difference"].iloc[1] == poor.eer.value and rows["clear"].tolist() == [pd.NA, True, pd.NA]
    assert systems.to_frame()["EER"][0] == "0.00 (0.00 to 2.93)†"
    assert r"a_b \& \<i\>\|" in systems.to_markdown() and r"a\_b \& \textless{}i" in systems.to_latex()
    assert systems.notes == ["elsewhere and ours have different fingers, so no difference is given."]
    save_result(systems, tmp_path / "systems.json")
    assert load_result(tmp_path / "systems.json").to_latex() == systems.to_latex()


def test_caption_names_the_resampling_unit():
    lists, named = make_score_lists([3, 4], [1, 2]), simulate_verification(5, 2, 9)
    assert "intervals over fingers." in side_by_side({"named": named}).to_markdown()
    assert "intervals over single scores for lists," in side_by_side({"lists": lists}).to_markdown()
    assert "over fingers, and over single scores for b," in side_by_side({"a": named, "b": lists}).to_latex()


def test_side_by_side_labels_the_compared_features(tmp_path):
    templates = [
        fpwb.Minutiae(fpwb.extract_minutiae(print_).table, name=print_.name) for print_ in PRINTS[:6]
    ]
    results = {"images": verify(PRINTS[:6]), "templates": verify(templates)}
    results["reduced"] = verify(PRINTS[:6], matcher=Matcher(minutiae_only=True))
    save_result(side_by_side(results), tmp_path / "systems.json")
    labels = load_result(tmp_path / "systems.json").to_frame()["compared"][:3].tolist()
    assert labels == ["minutiae and ridges", "minutiae only", "minutiae only"]
    assert search_scores(results["templates"]).compared_features == "minutiae only"
    assert evaluate_search(PRINTS[:6], method="minutiae").compared_features == "minutiae and ridges"


def test_caption_states_protocols_and_explains_blank_cells():
    sampled, lists = verify(PRINTS, most_strangers=20), make_score_lists([3, 4], [1, 2])
    caption = side_by_side({"a": sampled, "b": lists}).to_markdown()
    counts = f"12 genuine and {len(sampled.impostor)} impostor pairs of 12 prints of 4 fingers."
    assert f"(a) All pairs, with sampled impostors: {counts} (b) Given scores: 2 genuine and 2" in caption
    assert "A blank cell" in caption and "A blank cell" not in side_by_side({"a": sampled}).to_markdown()
    assert verify(PRINTS, protocol="fvc").describe_protocol().startswith("FVC protocol: 12 genuine and 6 ")


def test_templates_are_searched_in_a_gallery():
    templates = [fpwb.Minutiae(fpwb.extract_minutiae(p).table, name=p.name) for p in PRINTS]
    result = evaluate_search(templates, method="best")
    assert result.at_rank(1).value == 1 and result.compared_features == "templates (best)"
