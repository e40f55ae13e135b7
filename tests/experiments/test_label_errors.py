from dataclasses import replace

import numpy as np

import fpwb
from fpwb.experiments import audit, find_duplicates, label_errors


def test_audit_reports_each_kind_of_label_error():
    prints = list(fpwb.open_dataset("sample")[:21])
    assert audit(prints).empty
    prints[0] = replace(prints[0], finger="002")
    prints[18] = replace(prints[18], finger="003")
    suspects = audit([*prints[:19], replace(prints[9], name="copy")])
    assert suspects[["name", "problem"]].to_numpy().tolist() == [
        ["copy", "duplicate"],
        ["001_1", "matches another finger"],
        ["007_1", "matches none of its mates"],
    ]
    assert suspects["other_finger"][:2].tolist() == ["004", "001"]
    relabeled = [
        replace(print_.with_image(print_.image[5:]), name=f"again {print_.name}", finger="again")
        for print_ in prints[12:15]
    ]
    assert audit([*prints[9:18], *relabeled])["problem"].tolist() == ["one finger under two labels"]


def test_screening_keeps_findings_and_pairs_of_estimated_dpi(monkeypatch):
    prints = list(fpwb.open_dataset("sample")[:21])
    prints[0], prints[20] = replace(prints[0], finger="002"), replace(prints[20], dpi_source="assumed")
    expected = audit(prints)
    monkeypatch.setattr(label_errors, "_MIN_SCREENED_COUNT", 10)
    monkeypatch.setattr(label_errors, "_CANDIDATE_COUNT", 3)
    assert len(expected) == 1 and audit(prints).equals(expected)
    templates, pairs = list(map(fpwb.extract_minutiae, prints)), np.transpose(np.triu_indices(21, 1))
    is_candidate = label_errors.screen_pairs(templates, [""] * 21, pairs)
    assert is_candidate[pairs[:, 1] == 20].all() and is_candidate.sum() <= 20 + 20 * 2


def test_templates_are_audited_and_deduplicated():
    tables = [fpwb.extract_minutiae(print_).table for print_ in fpwb.open_dataset("sample")[[0, 1, 3, 6]]]
    templates = [fpwb.Minutiae(table, name=name) for table, name in zip(tables, "abcd", strict=True)]
    assert audit(templates)["problem"].tolist() == ["matches another finger"]
    assert find_duplicates(templates)[["name", "other"]].to_numpy().tolist() == [["a", "b"]]
