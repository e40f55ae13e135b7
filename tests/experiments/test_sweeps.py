import joblib
import numpy as np
import pandas as pd
import pytest

import fpwb
from fpwb import Descriptor, Extractor, FpwbError
from fpwb.experiments import (
    Protocol,
    compare,
    cross_validate,
    evaluate_minutiae,
    evaluate_search,
    load_result,
    paper2,
    save_result,
    sweep,
    verify,
)
from fpwb.texture.features import describe_all

SAMPLE = fpwb.open_dataset("sample")
SMALL = SAMPLE[:45]
PRINTS = list(SAMPLE[:12])


def test_sweep_varies_settings_arguments_and_protocol(tmp_path):
    grid = {"bands": [2, 5], "metric": ["manhattan"], "protocol.split": ["image"]}
    table = sweep(cross_validate, SMALL, Descriptor(), grid)
    expected = cross_validate(
        SMALL, Descriptor(bands=2), "manhattan", protocol=Protocol(split="image")
    ).accuracy()
    assert table.iloc[0].tolist() == [
        2,
        "manhattan",
        "image",
        "accuracy",
        expected.value,
        expected.low,
        expected.high,
    ]
    save_result(table, tmp_path / "sweep.json")
    saved = load_result(tmp_path / "sweep.json")
    assert saved.equals(table) and saved.attrs == table.attrs
    assert saved.attrs["settings"]["protocol"]["values"]["seed"] == 0 and saved.attrs["data"]["prints"] == 45
    with pytest.raises(FpwbError, match="'band'.*bands"):
        sweep(cross_validate, SMALL, Descriptor(), {"band": [2]})


def test_sweep_varies_the_skeleton():
    table = sweep(
        evaluate_minutiae, SMALL[:3], fpwb.Extractor(), {"skeleton": ["principal curves", "thinning"]}
    )
    assert table.groupby("measure")["value"].nunique().max() == 2


def test_sweep_varies_the_filters():
    table = sweep(
        paper2.evaluate_minutiae,
        fpwb.open_dataset("sample")[:4],
        fpwb.Extractor(),
        {"filters.border": [8, 60]},
    )
    narrow, wide = table[table.measure == "lost"].value
    assert wide > narrow + 3


def test_compare_pairs_the_estimates():
    same = compare(evaluate_search, SMALL, Descriptor(), {"metric": "euclidean"})
    assert not same[["difference", "clear"]].any(axis=None)
    assert same.set_index("measure").loc["rank 1", "high"] == pytest.approx(1 - 0.05 ** (1 / 15), rel=0.1)
    poor = compare(evaluate_search, SMALL, Descriptor(), Descriptor(orientations=1, bands=1, sectors=1))
    assert poor.set_index("measure").loc["rank 1", "clear"] and poor["difference"][0] < 0


def test_compare_and_sweep_accept_functions():
    def score_zero(first, second):
        return 0

    table = compare(verify, PRINTS, Extractor(), fpwb.extract_minutiae).set_index("measure")
    assert (table.loc[["false match", "false non-match"], "high"] > 0).all() and not table["clear"].any()
    table = sweep(verify, PRINTS, Extractor(), {"matcher": [fpwb.match, score_zero]}).query(
        "measure == 'EER'"
    )
    assert table[["matcher", "value"]].to_numpy().tolist() == [["match", 0], ["score_zero", 0.5]]


@pytest.mark.filterwarnings("ignore")
def test_dask_cluster_gives_the_same_results(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("FPWB_CACHE", "off")
    prints = SMALL[:12]

    def run_experiments():
        return describe_all(prints).vectors, sweep(evaluate_search, prints, Descriptor(), {"bands": [2, 3]})

    vectors, table = run_experiments()
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config("dask"):
            remote_vectors, remote_table = run_experiments()
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert np.array_equal(remote_vectors, vectors) and remote_table.equals(table)


def test_compare_gives_no_verdict_without_an_interval(tmp_path):
    table = compare(lambda prints, value: value, PRINTS, 0.1, 0.9)
    assert table["difference"][0] == pytest.approx(0.8) and table["clear"][0] is pd.NA
    save_result(table, tmp_path / "table.json")
    assert load_result(tmp_path / "table.json")["clear"][0] is pd.NA


def test_compare_gives_no_verdict_for_one_finger():
    unfiltered = Extractor().replace({"filters.low_quality": 0, "filters.border": 0})
    table = compare(evaluate_minutiae, PRINTS[:3], Extractor(), unfiltered, markup=None)
    assert table["difference"].any() and table[["low", "high", "clear"]].isna().all(axis=None)
