import os
import subprocess
import sys
import tempfile
from argparse import Namespace

import pandas as pd
import pytest
from command_line import SAMPLE, read_outputs, run_command
from PIL import Image

from fpwb import Extractor
from fpwb.baselines import extract_nbis_template, match_nbis_templates
from fpwb.cli import evaluate
from fpwb.experiments import evaluate_search, verify
from fpwb.experiments.retrieval import search_scores
from fpwb.minutiae.matching import Matcher


@pytest.fixture
def scans(tmp_path):
    (directory := tmp_path / "scans").mkdir()
    for print_ in SAMPLE[:6]:
        Image.fromarray(print_.image).save(directory / f"{print_.name}.png", dpi=(500, 500))
    return directory


def test_evaluate_scores_images_like_their_templates(scans, tmp_path):
    run_command("minutiae", scans, "--out", tmp_path / "templates")
    assert run_command("evaluate", scans, tmp_path / "templates", "--out", tmp_path / "out") == 0
    images, templates = (pd.read_csv(path)["score"] for path in sorted(tmp_path.glob("out/scores-*.csv")))
    assert images.tolist() == pytest.approx(templates.tolist(), abs=0.01)
    rows = (tmp_path / "out/verification.md").read_text("utf-8").splitlines()[2:4]
    assert all("minutiae" in row and "ridge" not in row for row in rows)


def test_evaluate_writes_no_absolute_path_and_no_temporary_file(scans, tmp_path, monkeypatch):
    (scans / "002_4.png").write_bytes(b"corrupt")
    rows = [f"{name},{name[:3]}" for name in [*SAMPLE[:6].names, "002_4", "absent"]]
    (labels := tmp_path / "labels.csv").write_text("\n".join(["name,finger", *rows]))
    staging_directories, save_report = [], evaluate.save_report

    def record_staging(directory, *arguments, **options):
        staging_directories.append(directory)
        save_report(directory, *arguments, **options)

    monkeypatch.setattr(evaluate, "save_report", record_staging)
    monkeypatch.setattr(tempfile, "mkdtemp", None)
    assert run_command("evaluate", scans, "--labels", labels, "--pictures", "--out", tmp_path / "out") == 1
    assert staging_directories == [tmp_path / "out/.fpwb/staging"]
    (scores,) = tmp_path.glob("out/scores-*.csv")
    assert run_command("evaluate", scores, "--out", tmp_path / "from-scores") in (0, 1)
    outputs = [read_outputs(tmp_path / name) for name in ("out", "from-scores")]
    assert b"002_4.png" in outputs[0]["report.html"]
    assert not [name for files in outputs for name, content in files.items() if bytes(tmp_path) in content]


def test_evaluate_prints_utf8_to_cp1252_stream(tmp_path):
    (tmp_path / "genuine.txt").write_text("3\n4\n")
    (tmp_path / "impostor.txt").write_text("1\n2\n")
    command = [sys.executable, "-m", "fpwb", "evaluate", "--lists", f"指纹={tmp_path / 'genuine.txt'}"]
    command += [tmp_path / "impostor.txt", "--out", tmp_path / "out"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "| 指纹" in output.decode("utf-8")


def test_evaluate_runs_nbis_on_listed_pairs(scans, tmp_path):
    pytest.importorskip("nbis")
    (pairs := tmp_path / "pairs.csv").write_text("001_1.png,001_2.png\n001_1.png,002_1.png\n")
    assert run_command("evaluate", scans, "--nbis", "--pairs", pairs, "--out", tmp_path / "out") == 0
    expected = verify(SAMPLE, extract_nbis_template, match_nbis_templates, pairs=pairs).scores
    assert pd.read_csv(tmp_path / "out/scores-2-NBIS.csv")["score"].tolist() == expected.tolist()
    rounded_threshold = f"<td>{expected[1] + 10 ** -(6 - len(str(int(expected[1])))):.6g}</td>"
    assert rounded_threshold in (tmp_path / "out/report.html").read_text("utf-8")


def test_identification_adds_pairs_without_changing_verification():
    options = Namespace(protocol="fvc", pairs=None)
    result, all_scores = evaluate._run_system((SAMPLE[:9], Extractor(), Matcher()), options)
    assert result.scores.tolist() == verify(SAMPLE[:9], protocol="fvc").scores.tolist()
    assert (
        search_scores(all_scores).distances == evaluate_search(SAMPLE[:9], method="minutiae").distances
    ).all()


def test_duplicates_lists_mates_across_directories(tmp_path, capsys):
    for name, index in {"a/x.png": 0, "a/y.png": 3, "b/x.png": 6, "b/z.png": 4}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(SAMPLE[index].image).save(tmp_path / name, dpi=(500, 500))
    (tmp_path / "b/corrupt.png").write_bytes(b"corrupt")
    assert run_command("duplicates", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "pairs.csv") == 1
    assert pd.read_csv(tmp_path / "pairs.csv")[["name", "other"]].to_numpy().tolist() == [
        ["a/y.png", "b/z.png"]
    ]
    assert "corrupt.png" in capsys.readouterr().err
    assert run_command("duplicates", tmp_path / "a/x.png") == 0 and "0 pairs" in capsys.readouterr().out
