import sys

import cv2
import numpy as np
import pytest

import fpwb
from fpwb.baselines import extract_nbis_template, match_nbis_templates
from fpwb.baselines.nbis import load_nbis
from fpwb.experiments import verify

PRINTS = list(fpwb.open_dataset("sample")[:6])


def test_verify_gives_the_scores_of_nbis_py():
    pytest.importorskip("nbis")
    native = [load_nbis().extract_minutiae(cv2.imencode(".png", p.image)[1].tobytes()) for p in PRINTS]
    result = verify(PRINTS, extract_nbis_template, match_nbis_templates)
    assert result.scores.tolist() == [native[i].compare(native[j]) for i, j in result.pairs]
    assert result.compared_features == "minutiae only" and result.genuine.max() > 40


def test_templates_of_any_resolution_and_extractor_match():
    pytest.importorskip("nbis")
    enlarged = fpwb.Fingerprint(cv2.resize(PRINTS[0].image, None, fx=2, fy=2), dpi=1000)
    probe, reference = extract_nbis_template(enlarged), fpwb.extract_minutiae(PRINTS[0])
    assert (
        probe.dpi == 1000 and min(match_nbis_templates(probe, reference), fpwb.match(probe, reference)) > 40
    )


def test_narrow_image_is_refused():
    with pytest.raises(fpwb.FpwbError):
        extract_nbis_template(fpwb.Fingerprint(np.full((20, 300), 255, np.uint8)))


def test_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "nbis", None)
    with pytest.raises(fpwb.FpwbError, match=r"fpwb\[nbis\]"):
        load_nbis.__wrapped__()
