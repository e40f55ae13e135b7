import re
import shutil

import pandas as pd
import pytest
from command_line import SAMPLE, read_outputs, run_command, save_sample
from fixtures import RELEASED
from PIL import Image

import fpwb
from fpwb.cli import reproduce
from fpwb.experiments.protocols import Protocol


def test_classify_saves_table_and_reports_failures(tmp_path, capsys):
    for index in (0, 3):
        save_sample(index, tmp_path / f"{index}.png")
    Image.new("L", (300, 300), 255).save(tmp_path / "blank.png")
    assert run_command("classify", tmp_path, "--out", tmp_path / "classes.csv") == 1
    assert "blank" in capsys.readouterr().err
    assert list(pd.read_csv(tmp_path / "classes.csv")["class"].fillna("")) == ["L", "W", ""]


def test_classify_replaces_only_recorded_table(tmp_path, capsys):
    image, labels = save_sample(0, tmp_path / "a.png"), tmp_path / "labels.csv"
    labels.write_text("name,class\na,L\n")
    for existing in (tmp_path / "a.png", labels):
        before = existing.read_bytes()
        assert run_command("classify", image, "--out", existing) == 2
        assert existing.read_bytes() == before and "exists" in capsys.readouterr().err
    assert [run_command("classify", image, "--out", tmp_path / "classes.csv") for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    "call, expected",
    [
        (lambda: fpwb.match(SAMPLE[0], SAMPLE[0]), "extract_minutiae"),
        (lambda: fpwb.match("a.png", "b.png"), "extract_minutiae"),
        (lambda: fpwb.read_minutiae("a.png"), "extract_minutiae"),
        (lambda: fpwb.extract_minutiae(SAMPLE[0], "paper"), "Extractor.paper"),
        (lambda: fpwb.open_dataset(["a.png"]), "read_print"),
    ],
)
def test_api_misuse_names_correct_function(call, expected):
    with pytest.raises(fpwb.FpwbError, match=expected):
        call()


def test_reproduce_runs_applicable_papers(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_command("reproduce", save_sample(0, tmp_path / "a.png"), "--out", "out") == 2
    assert capsys.readouterr().out.count("is skipped") == 2
    monkeypatch.setattr(reproduce, "open_labeled", lambda *_: SAMPLE[:30])
    Protocol(folds=2, every_fold=False).save("protocol.json")
    assert run_command("reproduce", "sample", "--out", "out", "--protocol", "protocol.json") == 0
    assert re.search(r"Split by finger.* (\d+) test prints, in which \1 of 30 ", capsys.readouterr().out)
    assert [len(pd.read_csv(f"out/paper{number}_table1.csv")) for number in (1, 2)] == [60, 30]
    assert len(list((tmp_path / "out").glob("*.pdf"))) == 3
    before = read_outputs(tmp_path / "out")
    monkeypatch.setattr(reproduce, "open_labeled", lambda *_: SAMPLE[:3])
    assert run_command("reproduce", "sample", "--out", "out", "--paper", 2) == 2
    assert "other data" in capsys.readouterr().err and read_outputs(tmp_path / "out") == before


def test_commands_show_estimated_dpi(tmp_path, capsys):
    image = save_sample(0, tmp_path / "a.png")
    for command in (("match", image, image), ("classify", image)):
        assert run_command(*command) == 0 and "dpi (guessed)" in capsys.readouterr().out
        assert run_command(*command, "--dpi", 500) == 0 and "(guessed)" not in capsys.readouterr().out


def test_classify_replaces_table_recorded_by_released_version(tmp_path):
    table = shutil.copytree(RELEASED / "0.2.0/batch", tmp_path / "out") / "classes.csv"
    assert run_command("classify", save_sample(3, tmp_path / "a.png"), "--out", table) == 0
    assert pd.read_csv(table)["class"].tolist() == ["W"]


def test_cache_lists_and_clears_entries_of_released_version(tmp_path, monkeypatch, capsys):
    for variable in ("HOME", "USERPROFILE", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.delenv("FPWB_CACHE", raising=False)
    (directory := tmp_path / ".cache/fpwb/fpwb-features").mkdir(parents=True)
    (directory / "0.entry").touch()
    assert run_command("cache") == 0 and "fpwb-features holds 1 entries" in capsys.readouterr().out
    assert run_command("cache", "--clear") == 0 and not list(directory.iterdir())
