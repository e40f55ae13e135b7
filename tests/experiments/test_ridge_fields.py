"""`evaluate_field`, with estimators whose errors are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import fpwb
from fpwb.experiments import compare, evaluate_field, load_result, save_result, sweep
from fpwb.ridges import FieldSettings, SingularSettings, ridge_field

PRINTS = fpwb.open_dataset("sample")[:15:3]


def make_oracle(angle_deg=0, period_factor=1, last_column=None):
    truths = {print_.image.tobytes(): print_.truth for print_ in PRINTS}

    def estimate(image):
        truth = truths[image.tobytes()]
        mask = truth.mask[2::4, 2::4].copy()
        mask[:, last_column or mask.shape[1] :] = False
        orientation = (truth.orientation[2::4, 2::4] + np.radians(angle_deg)) % np.pi
        period = np.nan_to_num(truth.period[2::4, 2::4], nan=9) * period_factor
        return replace(ridge_field(image), mask=mask, orientation=orientation, period=period)

    return estimate


def get_values(result):
    return {name: estimate.value for name, estimate in result.compute_measures().items()}


def test_known_errors_are_measured_exactly():
    result = evaluate_field(PRINTS, make_oracle(-7, 1.1), singular=SingularSettings(smoothing=0))
    assert list(get_values(result).values()) == pytest.approx([7, 0.1, 1, 1, 1], abs=1e-4)
    assert result.rows["true_points"].tolist() == [2, 4, 2, 0, 2]
    recall = result.compute_measures()["singular point recall"]
    assert 0.2 < recall.low < 0.9 and recall.high == 1


def test_smaller_mask_lowers_iou_and_recall_only():
    values = get_values(evaluate_field(PRINTS, make_oracle(angle_deg=7, last_column=52)))
    expected = np.mean([print_.truth.mask[:, :208].sum() / print_.truth.mask.sum() for print_ in PRINTS])
    assert values["segmentation IoU"] == pytest.approx(expected, abs=0.002)
    assert values["orientation RMSD"] == pytest.approx(7, abs=1e-4) and values["singular point recall"] < 0.7


@pytest.mark.parametrize("scale", [1, 2])
def test_directory_of_maps_replaces_generated_truth(tmp_path, scale):
    print_, truth = PRINTS[0], PRINTS[0].truth
    pixels = np.ones((scale, scale), np.uint8)
    print_ = replace(print_, image=np.kron(print_.image, pixels), dpi=500 * scale, truth=None)
    Image.fromarray(np.kron(truth.mask, pixels)).save(tmp_path / "001_1.mask.png")
    degrees = np.degrees(truth.orientation[4::8, 4::8]).round().astype(np.uint8)
    degrees[:8] = 255
    Image.fromarray(degrees).save(tmp_path / "001_1.orientation.png")
    np.save(tmp_path / "001_1.period.npy", truth.period * scale)
    with pytest.warns(UserWarning, match="truth has no map of 002_1"):
        result = evaluate_field([print_, PRINTS[1]], make_oracle(20, 0.8), tmp_path)
    assert list(get_values(result).values()) == pytest.approx([20, 0.2, 1, 1, 1], rel=0.04)


def test_measures_without_truth_are_omitted(tmp_path):
    Image.new("RGB", (416, 480), "white").save(tmp_path / "001_1.mask.png")
    values = get_values(evaluate_field(PRINTS[:1], make_oracle(), tmp_path))
    assert values == pytest.approx({"segmentation IoU": PRINTS[0].truth.mask.mean()}, abs=0.002)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("orientation", np.full((120, 104), 3.0), "must be in degrees"),
        ("orientation", np.full((120, 104), 250), "must be in degrees"),
        ("period", np.full((120, 104), 0.11), "not a frequency"),
        ("mask", np.ones((416, 480)), "per square block"),
        ("mask", np.ones((480, 416, 3)), "must have shape"),
        ("mask", np.array([None]), "not a readable"),
    ],
)
def test_invalid_map_is_rejected(tmp_path, name, values, message):
    np.save(tmp_path / f"001_1.{name}.npy", values)
    with pytest.raises(fpwb.FpwbError, match=message):
        evaluate_field(PRINTS[:1], truth=tmp_path)


def test_invalid_arguments_are_named(tmp_path):
    for arguments in {"truth": tmp_path / "missing"}, {"estimator": "gradients"}, {"tolerance": -1}:
        with pytest.raises(fpwb.FpwbError, match=f"^{next(iter(arguments))} must"):
            evaluate_field(PRINTS, **arguments)
    with pytest.raises(fpwb.FpwbError, match="has no ground truth"):
        evaluate_field([PRINTS[0].strip_labels()])


def test_compare_sweep_and_storage(tmp_path):
    row = compare(evaluate_field, PRINTS, make_oracle(2), make_oracle(5)).iloc[0]
    assert (row["measure"], row["clear"]) == ("orientation RMSD", True)
    assert [row["low"], row["high"]] == pytest.approx([3, 3], abs=1e-3)
    table = sweep(evaluate_field, PRINTS[:2], FieldSettings(), {"tolerance": [0, 16]})
    assert table.loc[table["measure"] == "singular point precision", "value"].tolist() == [0, 1]
    save_result(result := evaluate_field(PRINTS[:2]), tmp_path / "field.json")
    assert get_values(load_result(tmp_path / "field.json")) == pytest.approx(get_values(result))


def test_coarse_orientation_is_scored_at_block_centers(tmp_path):
    np.save(tmp_path / "001_1.orientation.npy", np.degrees(PRINTS[0].truth.orientation[10::20, 10::20]))
    assert get_values(evaluate_field(PRINTS[:1], make_oracle(), tmp_path))["orientation RMSD"] < 0.01
