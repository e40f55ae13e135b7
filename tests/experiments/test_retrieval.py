import numpy as np
import pytest

import fpwb
from fpwb import Extractor, FpwbError
from fpwb.core.dataset import as_dataset
from fpwb.experiments import Retrieval, cross_validate, evaluate_search, verify
from fpwb.experiments.retrieval import exclusive_curve, search_scores
from fpwb.minutiae.matching import Matcher

SAMPLE = fpwb.open_dataset("sample")
SMALL = SAMPLE[:45]
PRINTS = list(SAMPLE[:12])


def test_perfect_classifier_searches_a_fifth_of_a_balanced_gallery():
    codes = {print_.digest: "ALRTW".index(print_.classes[0]) for print_ in SMALL}
    curve = exclusive_curve(cross_validate(SMALL, lambda print_: [codes[print_.digest]]))
    assert curve["penetration"].tolist() == pytest.approx([0.2, 0.4, 0.6, 0.8, 1]) and set(
        curve["accuracy"]
    ) == {1}


def test_identification_rates_match_worked_example():
    prints = as_dataset([print_ for print_ in PRINTS if print_.impression < 3])
    distances = np.array([[1, 5, 6, 7], [4, 3, 8, 9], [2, 9, 7, 9], [9, 9, 8, 6]], float)
    result = Retrieval(prints, {}, distances, [])
    assert result.curve()["accuracy"].tolist() == [0.75, 1, 1, 1]
    assert result.ranks["impostor"].tolist() == [5, 4, 2, 8]
    assert [result.fnir(rate).value for rate in (0, 0.25, 0.5, 0.75)] == [0.75, 0.5, 0.5, 0.25]
    assert result.open_set_curve().set_index("radius").loc[3].tolist() == [0.25, 0.5]


def test_search_scores_equals_exhaustive_search():
    assert search_scores(verify(PRINTS)).ranks.equals(evaluate_search(PRINTS, method="minutiae").ranks)
    with pytest.raises(FpwbError, match="some are absent"):
        search_scores(verify(PRINTS, protocol="fvc"))


@pytest.mark.parametrize("method", [None, "paper", "texture"])
@pytest.mark.parametrize("stage", [{"extractor": Extractor.paper()}, {"matcher": Matcher()}])
def test_extractor_and_matcher_do_not_change_the_method(method, stage):
    with pytest.raises(FpwbError, match="uses no extractor or matcher; pass method='best'"):
        evaluate_search(PRINTS, method=method, **stage)


def test_templates_do_not_change_an_explicit_method():
    with pytest.raises(FpwbError, match="Templates have no image"):
        evaluate_search([fpwb.extract_minutiae(print_) for print_ in PRINTS[:6]], method="texture")


def test_retrieval_validates_distances_and_treats_nan_as_failure():
    prints = SAMPLE[[0, 1, 3, 4]]
    with pytest.raises(FpwbError, match=r"distances must have shape \(2, 2\)"):
        Retrieval(prints, {}, np.ones((4, 4)), [])
    result = Retrieval(prints, {}, [[np.nan, 1], [np.nan, 1]], [])
    assert result.ranks["rank"].tolist() == [2, 1] and result.curve()["accuracy"].tolist() == [0.5, 0.5]
