from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fpwb
from fpwb.experiments import Estimate, Protocol, claims, cross_validate, load_result, save_result
from fpwb.experiments.metrics import compute_paper_accuracy
from fpwb.experiments.paper1 import load_paper1_table, reproduce_paper1

SAMPLE = fpwb.open_dataset("sample")
SMALL = SAMPLE[:45]
PROTOCOL = Protocol.paper().replace(repeats=2)


@pytest.fixture(scope="module", name="run")
def reproduce_on_sample():
    return reproduce_paper1(SMALL, PROTOCOL)


def test_table_1_cell_equals_cross_validation(run):
    table = run.table1.set_index(["transform", "orientations", "metric"])
    expected = cross_validate(
        SMALL, fpwb.Descriptor(transform="gabor", orientations=6), "canberra", protocol=PROTOCOL
    )
    assert len(table) == 60
    assert table.loc[("gabor", 6, "canberra")].tolist()[::3] == [
        100 * expected.accuracy("paper").value,
        85.83,
    ]
    assert 100 * compute_paper_accuracy(run.table2()) == pytest.approx(
        table["measured"]["steerable", 8, "euclidean"]
    )


def test_save_writes_measured_and_published_tables(run, tmp_path):
    assert all(path.stat().st_size for path in run.save(tmp_path))
    confusion = pd.read_csv(tmp_path / "paper1_table2a.csv").set_index(["source", "true"])
    assert confusion.loc["published"].sum(axis=None) == 1024
    assert pd.read_csv(tmp_path / "paper1_figure4.csv").groupby(["metric", "transform"]).ngroups == 12
    assert load_result(tmp_path / "paper1.json").attrs["settings"]["protocol"]["values"]["split"] == "image"


def test_save_result_stores_the_summary(run, tmp_path):
    save_result(run, tmp_path / "run.json")
    assert load_result(tmp_path / "run.json")["value"].tolist() == [
        estimate.value for estimate in run.accuracies.values()
    ]


def test_table_1_claims_hold_on_the_published_values(run):
    cells = load_paper1_table("table1").set_index(["transform", "orientations", "metric"])["published"] / 100
    published = replace(
        run, accuracies={cell: Estimate(value, np.array([value])) for cell, value in cells.items()}
    )
    table = claims.check_table1_claims(published)
    assert table["verdict"][:2].tolist() == ["holds", "holds"]
    assert table["value"][0] == pytest.approx(100 * (cells["steerable"] - cells["gabor"]).mean())


def test_every_claim_has_a_verdict_and_untimed_claims_are_deterministic(run):
    table = claims.check_claims(run)
    assert table["claim"].nunique() == 7 and np.all(table["low"] <= table["high"])
    assert claims.check_claims(run, timed=False).equals(table[:-1])
    effects = claims.protocol_effects(run)["value"]
    assert effects[4] == pytest.approx(effects[0] - effects[1])
