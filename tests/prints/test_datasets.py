"""Generated data sets: labels, seeds, laziness, and truth that is consistent across impressions."""

import pickle
import time
import tracemalloc

import joblib
import numpy as np
import pytest

import fpwb
from fpwb.common.parallel import report_progress_to
from fpwb.prints import ImpressionSettings, datasets


def test_iteration_indexing_and_pickling_give_the_same_prints():
    prints, progress = fpwb.generate_dataset(2, 5, seed=3), []
    with report_progress_to(lambda *state: progress.append(state)):
        iterated = list(prints)
    datasets._grow_finger.cache_clear()
    assert pickle.loads(pickle.dumps(prints[5:]))[-2].digest == prints["s3f1_4"].digest == iterated[8].digest
    assert len({print_.digest for print_ in iterated}) == 10 and progress[-1] == ("Generating", 10, 10)
    assert [(p.name, p.finger, p.impression, p.classes, None) for p in iterated] == list(prints.records)
    assert prints.fingers == ["s3f0"] * 5 + ["s3f1"] * 5


def test_seed_selects_the_fingers_and_counts_do_not():
    first = fpwb.generate_dataset(2, 2)[3]
    assert first.digest == fpwb.generate_dataset(50, 8)[9].digest
    assert not np.array_equal(first.truth.cores, fpwb.generate_dataset(2, 2, seed=1)[3].truth.cores)


def test_patterns_cycle_and_datasets_concatenate():
    prints, sample = fpwb.generate_dataset(4, 1, patterns="WWA"), fpwb.open_dataset("sample")[:1]
    assert prints.classes == [("W",), ("W",), ("A",), ("W",)]
    assert (sample + prints[[2]] + prints[:1]).names == ["001_1", "s0f2_1", "s0f0_1"]
    assert (prints[:1] + sample).names == ["s0f0_1", "001_1"]


def test_memory_is_independent_of_finger_count():
    fpwb.generate_dataset(1)
    tracemalloc.start()
    prints = fpwb.generate_dataset(10**9)
    last_record, peak = prints[::2].records[-1], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last_record.name == "s0f999999999_7" and peak < 1e6


def test_iteration_does_not_run_ahead_of_the_consumer(monkeypatch):
    rendered = []
    monkeypatch.setattr(datasets._PrintGenerator, "render_print", lambda _, index: rendered.append(index))
    with joblib.parallel_config(n_jobs=2):
        next(iterator := iter(fpwb.generate_dataset(1000)))
    time.sleep(0.05)
    iterator.close()
    assert 8 <= len(rendered) <= 40


def test_pose_maps_identified_minutiae_to_the_same_master_position():
    positions = []
    for print_ in fpwb.generate_dataset(1, 2, settings=ImpressionSettings(turn=180, shift=60, warp=0)):
        (x, y, angle_deg), truth = print_.truth.pose, print_.truth
        points = (truth.minutiae[:, :2] - (x, y)) @ (1, 1j) * np.exp(1j * np.radians(angle_deg))
        directions = np.exp(1j * np.radians(truth.minutiae[:, 2] - angle_deg))
        positions.append(dict(zip(truth.minutia_ids, np.c_[points, directions], strict=True)))
    common = positions[0].keys() & positions[1].keys()
    assert len(common) > 15 and max(abs(positions[0][i] - positions[1][i]).max() for i in common) < 0.01


@pytest.mark.parametrize(
    "arguments",
    [{"finger_count": 0}, {"impression_count": 2.5}, {"seed": -1}, {"settings": 3}, {"patterns": "LX"}],
)
def test_invalid_arguments_are_named(arguments):
    with pytest.raises(fpwb.FpwbError, match=f"^{next(iter(arguments))} "):
        fpwb.generate_dataset(**arguments)
