import json

import pandas as pd
import pytest
from fixtures import RELEASED

import fpwb
from fpwb import Extractor
from fpwb.experiments import (
    Protocol,
    Tolerance,
    compare,
    cross_validate,
    evaluate_minutiae,
    evaluate_search,
    load_result,
    save_result,
    side_by_side,
    sweep,
    verify,
)

SAMPLE = fpwb.open_dataset("sample")
SMALL = SAMPLE[:45]
PRINTS = list(SAMPLE[:12])


RELEASED_RESULTS = RELEASED / "0.2.0" / "experiments"


@pytest.mark.parametrize("experiment", [cross_validate, evaluate_search, evaluate_minutiae, verify])
def test_result_round_trips_with_its_record(experiment, tmp_path):
    result = experiment(SMALL if experiment is cross_validate else SMALL[:6])
    save_result(result, tmp_path / "result.json")
    loaded = load_result(tmp_path / "result.json")
    assert type(loaded) is type(result) and loaded.summary().equals(result.summary())
    result.save(tmp_path / "trials.json")
    trials = load_result(tmp_path / "trials.json")
    pd.testing.assert_frame_equal(trials, result.get_trial_table(), check_dtype=False)
    assert trials.attrs == loaded.record == result.record and len(loaded.record["data"]["digest"]) == 64


def test_table_round_trips_with_its_index(tmp_path):
    table = compare(verify, PRINTS, Extractor(), {}).set_index("measure")
    nested = pd.concat({"a": table, "b": table}, names=["run"])
    for expected in (table, nested, nested.T.astype(float), table.reset_index()[2:]):
        save_result(expected, tmp_path / "table.json")
        pd.testing.assert_frame_equal(load_result(tmp_path / "table.json"), expected)


@pytest.mark.parametrize(
    "path",
    [RELEASED / "result.json"]
    + [RELEASED_RESULTS / f"{name}.json" for name in ("sweep", "classification-table", "retrieval-table")],
)
def test_released_table_loads_completely(path):
    table, content = load_result(path), json.loads(path.read_text())
    assert list(table) == content["columns"] and table.attrs == content["record"]
    assert list(table.index) == content.get("index", list(range(len(table))))
    assert table.astype(object).where(table.notna(), None).to_numpy().tolist() == content["rows"]


@pytest.mark.parametrize(
    "name", ["verification", "retrieval", "classification", "minutiae-accuracy", "side-by-side"]
)
def test_released_result_loads_completely(name, tmp_path):
    content = json.loads((RELEASED_RESULTS / f"{name}.json").read_text())
    result = load_result(RELEASED_RESULTS / f"{name}.json")
    assert type(result).__name__ == content["whole"]["result"] and result.record == content["record"]
    expected = pd.DataFrame(content["rows"], columns=content["columns"])
    summary = result.summary()
    assert summary["measure"].tolist() == expected["measure"].tolist()
    compared = expected["measure"] != "EER"  # 0.2.0 interpolated the EER.
    assert summary["value"][compared].tolist() == pytest.approx(expected["value"][compared].tolist())
    save_result(result, tmp_path / "copy.json")
    text = (tmp_path / "copy.json").read_text()
    whole = json.loads(
        text, object_hook=lambda item: {k: v for k, v in item.items() if k != "boolean_columns"}
    )
    assert whole["whole"] == content["whole"]


def test_released_settings_load_completely():
    assert Protocol.load(RELEASED_RESULTS / "protocol.json") == Protocol.paper().replace(seed=7)
    assert Tolerance.load(RELEASED_RESULTS / "tolerance.json") == Tolerance(12, 20, 10)


def test_result_files_contain_no_absolute_paths(tmp_path):
    directory = tmp_path / "private name"
    for print_ in PRINTS[:6]:
        fpwb.extract_minutiae(print_).save(directory / f"{print_.name}.iso")
    (directory / "002_3.iso").write_bytes(b"FMR\0 20\0corrupt")
    with pytest.warns(UserWarning, match="1 of 6"):
        result = verify(fpwb.open_dataset(directory))
    table = sweep(evaluate_minutiae, PRINTS[:1], Extractor(), {"markup": {"a": directory}})
    for item in (result, side_by_side({"a": result}), table):
        save_result(item, tmp_path / "result.json")
        assert tmp_path.name not in (tmp_path / "result.json").read_text()
    assert "002_3.iso" in result.record["failures"][0]
