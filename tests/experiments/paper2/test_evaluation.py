from dataclasses import replace

import cv2
import pandas as pd
import pytest

import fpwb
from fpwb import Extractor, FpwbError
from fpwb.experiments import evaluate_minutiae, evaluate_search, paper2, verify
from fpwb.experiments.markup import Markup
from fpwb.experiments.metrics import MinutiaCounts

SAMPLE = fpwb.open_dataset("sample")
PRINTS = list(SAMPLE[:12])


@pytest.fixture(name="unmarked")
def make_unmarked_print():
    return fpwb.Fingerprint(SAMPLE[0].image, dpi=500, name="thumb")


def test_save_tables_writes_measured_and_published_tables(tmp_path):
    result = paper2.evaluate_minutiae(fpwb.open_dataset("sample")[:30:3], fpwb.Extractor.paper())
    assert result.compute_measures()["A"].value == result.score.accuracy > 0.85
    result.save_tables(tmp_path)
    assert pd.read_csv(tmp_path / "paper2_table1.csv").minutiae.sum() == result.score.extracted
    assert pd.read_csv(tmp_path / "paper2_table2.csv").accuracy_percent.tolist()[1:] == [88.4, 87.0]


def test_markup_is_ground_truth_under_any_settings(unmarked, tmp_path):
    with pytest.raises(paper2.NoTruthError):
        paper2.evaluate_minutiae([unmarked], markup=tmp_path)
    markup = Markup(unmarked, tmp_path)
    count = len(markup.marks)
    markup.change(0, false=True)
    markup.add(5, 5, 90)
    markup.add(5, 50, 90, "bifurcation")
    renamed = fpwb.Fingerprint(unmarked.image, dpi=500, name="other")
    assert paper2.evaluate_minutiae([renamed], markup=tmp_path).score == MinutiaCounts(count, 1, 2)
    reject_all = fpwb.Extractor().replace({"filters.low_quality": 1})
    assert paper2.evaluate_minutiae([renamed], reject_all, markup=tmp_path).score == MinutiaCounts(
        0, 0, count + 1
    )


def test_templates_serve_as_prints_and_as_truth(tmp_path):
    for print_ in PRINTS[:6]:
        fpwb.extract_minutiae(print_).save(tmp_path / f"{print_.name}.csv")
    templates = fpwb.open_dataset(tmp_path)
    result = verify(templates)
    assert result.scores[0] == fpwb.match(templates[0], templates[1]) and result.eer.value == 0
    assert evaluate_search(templates).at_rank(1).value == 1
    with pytest.warns(UserWarning, match="no template for 1 of 7"):
        assert evaluate_minutiae(PRINTS[6::-1], truth=templates).score.f1 == 1
    with pytest.raises(FpwbError, match="truth for 001_1 is out of bounds"):
        evaluate_minutiae(
            PRINTS[:1], truth=[replace(templates[0], table=templates[0].table * [1, -1, 1, 1, 1])]
        )
    with pytest.raises(FpwbError, match="nothing to extract"):
        verify(templates, Extractor.paper())


@pytest.fixture(name="scan", scope="module")
def make_569_dpi_print():
    image = cv2.resize(SAMPLE[0].image, None, fx=569 / 500, fy=569 / 500, interpolation=cv2.INTER_CUBIC)
    return fpwb.Fingerprint(image, dpi=569, name="001_1")


@pytest.mark.parametrize("suffix", [".m1.xyt", ".iso", ".csv"])
def test_truth_is_converted_from_the_template_dpi(scan, suffix, tmp_path):
    fpwb.extract_minutiae(scan).save(tmp_path / f"001_1{suffix}")
    assert evaluate_minutiae([scan], truth=fpwb.open_dataset(tmp_path)).score.f1 == 1


@pytest.mark.parametrize("dpi_guessed", [False, True])
def test_truth_in_image_pixels_with_nominal_dpi_is_not_rescaled(scan, dpi_guessed):
    truth = fpwb.Minutiae(fpwb.extract_minutiae(scan).table, 500, name="001_1", dpi_guessed=dpi_guessed)
    assert evaluate_minutiae([scan], truth=[truth]).score.f1 == 1
