"""Each notebook runs on the small directories that students bring, and says when it uses the sample."""

import re

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from PIL import Image

import fpwb
from fpwb.course import lesson_data
from fpwb.course.editions import list_notebooks
from fpwb.course.lesson_data import find_foreground_point, select_lesson_prints

SAMPLE = fpwb.open_dataset("sample")
# For each directory: its files' names, and the indices of the sample prints that they are cropped from.
DIRECTORIES = {
    "one print": {"thumb": 0},
    "one finger": {"101_1": 0, "101_2": 1},
    "unlabeled": {"anna": 0, "ben": 3, "carl": 6},
    "mates": {
        f"{101 + finger}_{impression + 1}": 3 * finger + impression
        for finger in range(5)
        for impression in range(2)
    },
}
DATA_NOTEBOOKS = [path for path in list_notebooks() if "FPWB_DATA" in path.read_text("utf-8")]


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    """The prints are smaller than the sample's. Two directories start with a blank and a damaged file."""
    root = tmp_path_factory.mktemp("data_root")
    for name, files in DIRECTORIES.items():
        (root / name).mkdir()
        for stem, index in files.items():
            Image.fromarray(SAMPLE[index].image[130:330, 110:310]).save(
                root / name / f"{stem}.png", dpi=(500, 500)
            )
    for name, blank, damaged in ("unlabeled", "a-blank", "a-damaged"), ("mates", "100_1", "100_2"):
        Image.new("L", (200, 200), 255).save(root / name / f"{blank}.png")
        (root / name / f"{damaged}.png").write_bytes(b"not an image")
    return root


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("directory", DIRECTORIES)
@pytest.mark.parametrize("path", DATA_NOTEBOOKS, ids=lambda path: path.stem[:2])
def test_notebook_runs_on_small_directory(path, directory, data_root, monkeypatch, tmp_path, capsys):
    """nbval covers the tagged cells, and the cells after a fallback to the sample."""
    monkeypatch.setenv("FPWB_DATA", str(data_root / directory))
    monkeypatch.chdir(tmp_path)
    small_sample = SAMPLE[: 30 if path.stem[:2] == "05" else 6]  # two fingers of each class, or two in all
    monkeypatch.setattr(lesson_data, "open_dataset", lambda name: small_sample)
    plt.switch_backend("agg")
    variables = {}
    for cell in nbformat.read(path, 4).cells:
        if cell.cell_type == "code" and not cell.metadata.get("tags"):
            if selection := re.search("^prints = select_lesson_prints.*", cell.source, re.MULTILINE):
                exec(selection[0], variables)
                if variables["prints"].title == "sample":
                    break
            exec(cell.source, variables)
            plt.close("all")
    needs_classes, needs_mates = path.stem[:2] in ("04", "05", "12"), path.stem[:2] in ("07", "08", "01")
    needs_several_fingers = path.stem[:2] in ("02", "03") and directory.startswith("one")
    expected = needs_classes or (needs_mates and directory != "mates") or needs_several_fingers
    assert ("so the sample is used" in capsys.readouterr().out) == expected


@pytest.mark.parametrize("path", DATA_NOTEBOOKS, ids=lambda path: path.stem[:2])
def test_typed_path_overrides_environment_variable(path, data_root, monkeypatch):
    monkeypatch.setenv("FPWB_DATA", str(data_root / "one finger"))
    source = next(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code")
    exec(source.replace("path = None", f"path = {str(data_root / 'one print')!r}"), variables := {})
    assert variables["prints"].names == ["thumb"]


def test_select_lesson_prints_skips_unusable_files(data_root, capsys):
    mates = fpwb.open_dataset(data_root / "mates")
    assert select_lesson_prints(mates, mated=5).names == list(DIRECTORIES["mates"])
    assert select_lesson_prints(mates, 3).names == ["101_1", "101_2", "102_1"]
    assert select_lesson_prints(SAMPLE, 4, impressions=(0, -1)).names == ["001_1", "001_3", "002_1", "002_3"]
    assert capsys.readouterr().out == ""
    assert select_lesson_prints(mates, 4, mated=3).names == SAMPLE.names[:4]
    assert "3 or more fingers with two impressions each" in capsys.readouterr().out


def test_find_foreground_point_follows_offset_foreground():
    page = np.full((600, 700), 240, np.uint8)
    page[350:550, 40:240] = SAMPLE[0].image[130:330, 110:310]
    assert find_foreground_point(fpwb.Fingerprint(page)) == pytest.approx((140, 450), abs=10)
    assert find_foreground_point(fpwb.Fingerprint(page), x_offset=0.5, y_offset=-0.5) == pytest.approx(
        (190, 400), abs=15
    )
