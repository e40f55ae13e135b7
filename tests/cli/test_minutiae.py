import errno
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from command_line import SAMPLE, read_outputs, run_command, save_sample
from fixtures import RELEASED
from PIL import Image

import fpwb
from fpwb.cli import minutiae as command_module


def has_minutiae_of(path, index, **options):
    expected = fpwb.extract_minutiae(fpwb.Fingerprint(SAMPLE[index].image, **options))
    return np.array_equal(fpwb.read_minutiae(path).table, expected.table)


def test_minutiae_reports_invalid_files(tmp_path, capsys):
    valid = save_sample(0, tmp_path / "in/=good.png")
    (tmp_path / "in/cut.png").write_bytes(valid.read_bytes()[:999])
    Image.new("L", (300, 300), 255).save(tmp_path / "in/blank.png")
    assert run_command("minutiae", tmp_path / "in", tmp_path / "gone.png", "--out", tmp_path / "out") == 1
    captured = capsys.readouterr()
    assert "1 of 4 prints" in captured.out and all(
        f"{name}.png" in captured.err for name in ("cut", "blank", "gone")
    )
    assert set(read_outputs(tmp_path / "out")) == {"=good.csv", "fpwb-summary.csv"}
    summary = pd.read_csv(tmp_path / "out/fpwb-summary.csv")
    assert summary["error"].count() == 3 and summary["output"][0] == "'=good.csv"


def test_minutiae_assigns_unique_names(tmp_path):
    output_directory = tmp_path / "out"
    for index, name in enumerate(["in/x/a.png", "in/x/a.tif", "in/y/a.png", "in/b.png", "later/b.png"]):
        save_sample(index, tmp_path / name)
    output_directory.mkdir()
    (output_directory / "b.csv").write_text("user data")
    for inputs in ("in", "later", "in"):
        assert run_command("minutiae", tmp_path / inputs, "--out", output_directory) == 0
    names = ["x/a.png", "x/a.tif", "y/a", "b~2", "b~3"]
    assert all(has_minutiae_of(output_directory / f"{name}.csv", index) for index, name in enumerate(names))
    assert (output_directory / "b.csv").read_text() == "user data" and len(
        list(output_directory.rglob("*.csv"))
    ) == 7


def test_minutiae_recomputes_only_stale_outputs(tmp_path, monkeypatch):
    image, output = save_sample(0, tmp_path / "in/a.png"), tmp_path / "out/a.csv"
    command = ("minutiae", image, "--out", output.parent)
    monkeypatch.setattr(command_module, "compute_code_digest", lambda: "code 1")
    run_command(*command)
    with monkeypatch.context() as patch:
        patch.setattr(command_module, "extract_minutiae", None)
        assert run_command(*command) == 0 and has_minutiae_of(output, 0)
        patch.setattr(command_module, "compute_code_digest", lambda: "code 2")
        with pytest.raises(TypeError, match="not callable"):
            run_command(*command)
    run_command(*command, "--format", "iso")
    save_sample(1, image)
    assert run_command(*command) == 0 and has_minutiae_of(output, 1)
    assert run_command(*command, "--polarity", "light") == 0 and has_minutiae_of(output, 1, polarity="light")


def test_minutiae_keeps_user_files(tmp_path, capsys):
    image, output_directory = save_sample(0, tmp_path / "in/a.png"), tmp_path / "out"
    command = ("minutiae", image, "--out", output_directory)
    assert run_command(*command) == run_command(*command, "--format", "ansi") == 0
    (output_directory / "a.iso").write_text("user data")
    (output_directory / "fpwb-summary.csv").write_text("my notes")
    before = read_outputs(output_directory)
    assert run_command(*command, "--format", "iso") == 1 and "a.iso exists" in capsys.readouterr().err
    assert run_command(*command, "--dpi", 5000) == 1
    image.rename(moved := tmp_path / "moved.png")
    assert run_command(*command) == 1
    assert (
        read_outputs(output_directory).items() > before.items()
        and "fpwb-summary~2.csv" in capsys.readouterr().out
    )
    moved.rename(image)
    (output_directory / "a.csv").write_text("edited")
    assert run_command(*command) == 1 and (output_directory / "a.csv").read_text() == "edited"


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("batch", ["batch", "0.2.0/batch"])
def test_minutiae_reads_released_records(batch, edited, tmp_path):
    image, output_directory = (
        save_sample(2, tmp_path / "001_1.png"),
        shutil.copytree(RELEASED / batch, tmp_path / "out"),
    )
    names = output_directory / ".fpwb/names.json"
    names.write_text(names.read_text().replace('"/tmp/scans/001_1.png"', json.dumps(str(image.resolve()))))
    template = output_directory / "001_1.csv"
    template.write_bytes(before := template.read_bytes() + b"\n" * edited)
    assert run_command("minutiae", image, "--out", output_directory) == edited
    assert template.read_bytes() == before if edited else has_minutiae_of(template, 2)


def test_minutiae_tolerates_corrupt_records(tmp_path):
    command = ("minutiae", save_sample(0, tmp_path / "a.png"), "--out", tmp_path / "out")
    run_command(*command)
    for record in (tmp_path / "out/.fpwb").glob("*.json"):
        record.write_bytes(record.read_bytes()[:40])
    assert run_command(*command) == 0
    assert has_minutiae_of(tmp_path / "out" / pd.read_csv(tmp_path / "out/fpwb-summary.csv")["output"][0], 0)


def test_minutiae_resumes_after_kill(tmp_path):
    first = save_sample(0, tmp_path / "in/0.png")
    for index in range(1, 40):
        shutil.copy(first, first.with_stem(str(index)))
    assert run_command("minutiae", first.parent, "--out", tmp_path / "complete") == 0
    command = ["minutiae", first.parent, "--out", tmp_path / "resumed"]
    with subprocess.Popen([sys.executable, "-m", "fpwb", *command]) as process:
        while process.poll() is None and not (tmp_path / "resumed/5.csv").exists():
            time.sleep(0.002)
        process.kill()
    assert run_command(*command) == 0 and read_outputs(tmp_path / "resumed") == read_outputs(
        tmp_path / "complete"
    )


def test_minutiae_keeps_outputs_on_full_disk(tmp_path, monkeypatch, capsys):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = ("minutiae", save_sample(0, tmp_path / "a.png"), "--out", tmp_path / "out")
    run_command(*command)
    before = read_outputs(tmp_path / "out")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    assert run_command(*command, "--dpi", 600) == 2 and "No space left" in capsys.readouterr().err
    assert read_outputs(tmp_path / "out") == before


@pytest.mark.parametrize("option, expected", [("--dpi=5", "got 5.0"), ("--format=pdf", "format is 'pdf'")])
def test_minutiae_rejects_invalid_option(option, expected, tmp_path, capsys):
    assert run_command("minutiae", save_sample(0, tmp_path / "a.png"), "--out", tmp_path / "out", option) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert expected in line and not (tmp_path / "out").exists()


def test_minutiae_draws_overlays_and_skips_them_as_inputs(tmp_path):
    save_sample(0, tmp_path / "a.png")
    for _ in range(2):
        assert run_command("minutiae", tmp_path, "--out", tmp_path, "--overlays") == 0
    assert set(read_outputs(tmp_path)) == {"a.png", "a.csv", "a.overlay.png", "fpwb-summary.csv"}
    assert np.ptp(np.array(Image.open(tmp_path / "a.overlay.png").convert("RGB")), axis=2).max() > 100


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_minutiae_accepts_unusual_file_names(tmp_path):
    for name in ("é" * 125, os.fsdecode(b"caf\xe9"), "$\\frac{ <b>"):
        save_sample(0, tmp_path / "in" / f"{name}.png")
    assert run_command("minutiae", tmp_path / "in", "--out", tmp_path / "out", "--overlays") == 0
    assert len(read_outputs(tmp_path / "out")) == 7


def test_minutiae_updates_other_formats_of_replaced_scan(tmp_path):
    command = ("minutiae", save_sample(0, tmp_path / "in/a.png"), "--out", tmp_path / "out")
    run_command(*command, "--overlays")
    overlay = read_outputs(tmp_path / "out")["a.overlay.png"]
    save_sample(3, tmp_path / "in/a.png")
    assert run_command(*command, "--format", "iso") == 0
    assert has_minutiae_of(tmp_path / "out/a.csv", 3)
    assert len(fpwb.open_dataset(tmp_path / "out")[0]) == len(fpwb.read_minutiae(tmp_path / "out/a.iso"))
    assert read_outputs(tmp_path / "out")["a.overlay.png"] != overlay


def test_minutiae_keeps_outputs_of_concurrent_runs(tmp_path):
    directories = [save_sample(index, tmp_path / f"in{index}/a.png").parent for index in range(4)]
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(
            lambda path: run_command("minutiae", path, "--out", tmp_path / "out"), directories
        )
    assert list(statuses) == [0] * 4
    templates = list((tmp_path / "out").glob("a*.csv"))
    assert [sum(has_minutiae_of(path, index) for path in templates) for index in range(4)] == [1] * 4


def test_minutiae_writes_from_worker_processes(tmp_path, monkeypatch):
    with joblib.parallel_config("loky", n_jobs=2):
        joblib.Parallel()(joblib.delayed(abs)(number) for number in range(4))  # starts the workers
        monkeypatch.chdir(tmp_path)
        assert run_command("minutiae", save_sample(0, tmp_path / "a.png"), "--out", "out") == 0
        assert run_command("quality", "a.png") == 0
    assert has_minutiae_of(tmp_path / "out/a.csv", 0)


def test_summary_has_relative_paths_and_names_kept_outputs(tmp_path, capsys):
    save_sample(0, tmp_path / "in/x/a.png")
    failing, command = save_sample(1, tmp_path / "in/b.png"), ("minutiae", tmp_path / "in", "--out", tmp_path)
    assert run_command(*command) == 0
    failing.write_bytes(b"")
    assert run_command(*command) == 1
    summary = pd.read_csv(tmp_path / "fpwb-summary.csv")
    assert summary["input"].tolist() == ["b.png", os.path.join("x", "a.png")]
    assert summary["error"][0].startswith("b.png ") and summary["error"][0].endswith("out of date: b.csv.")
    assert "out of date: b.csv." in capsys.readouterr().err and has_minutiae_of(tmp_path / "b.csv", 1)
