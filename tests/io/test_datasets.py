import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from image_forms import make_stripes, write_images
from PIL import Image

from fpwb import FpwbError, Minutiae, open_dataset, read_minutiae, read_print
from fpwb.core.dataset import as_dataset, as_images
from fpwb.core.naming import identify_print
from fpwb.prints.mockups import filled_sheet


@pytest.mark.parametrize("prefix", ["", "sd04/png_txt/figs_0/"])
@pytest.mark.parametrize("zipped", [False, True])
def test_nist_names_give_finger_and_classes(prefix, zipped, tmp_path):
    directory = write_images(
        tmp_path / "nist", f"{prefix}f0007_09.png", f"{prefix}s0007_09.png", size=(512, 512)
    )
    (directory / f"{prefix}f0007_09.txt").write_text(
        "Gender: M\nClass: T\nHistory: f0007_09.pct TL a0001.pct\n"
    )
    (directory / f"{prefix}s0007_09.txt").write_text(
        "Gender: M\r\nClass: T\r\nHistory: s0007_09.pct T b.pct\r\n"
    )
    prints = open_dataset(shutil.make_archive(directory, "zip", directory) if zipped else directory)
    assert (prints.fingers, prints.impressions) == (["0007"] * 2, [1, 2])
    assert prints.classes == [print_.classes for print_ in prints] == [("T", "L"), ("T",)]
    assert (prints[0].dpi_source, prints.notes) == ("data set", ())
    assert read_print(directory / f"{prefix}f0007_09.png").classes == ("T", "L")


def test_fvc_sets_have_separate_fingers_and_dpi(tmp_path):
    write_images(tmp_path, "DB1_B/101_1.tif", "DB1_B/101_2.tif", size=(388, 374))
    write_images(tmp_path, "DB2_B/101_1.tif", "DB2_B/101_2.tif", size=(296, 560))
    prints = open_dataset(tmp_path)
    assert prints.fingers == ["DB1_B/101"] * 2 + ["DB2_B/101"] * 2
    assert [print_.dpi for print_ in prints] == [500, 500, 569, 569]
    assert prints.sets == as_dataset(list(prints)).sets == ["DB1_B"] * 2 + ["DB2_B"] * 2
    assert prints.names == ["DB1_B/101_1", "DB1_B/101_2", "DB2_B/101_1", "DB2_B/101_2"]
    for print_ in (open_dataset(tmp_path / "DB2_B")[0], read_print(tmp_path / "DB2_B/101_1.tif")):
        assert (print_.name, print_.finger, print_.dpi) == ("101_1", "DB2_B/101", 569)


@pytest.mark.parametrize(
    "names, fingers, classes",
    [
        (["Left loop/a.png", "whorls/b.png", "z/c.png"], [None] * 3, [("L",), ("W",), ()]),
        (["A/1_1.png", "W/1_1.png"], ["A/1", "W/1"], [("A",), ("W",)]),
        (["left/a.png", "right/b.png"], [None] * 2, [()] * 2),  # hands
        (["A/a.png", "B/b.png"], [None] * 2, [()] * 2),  # subjects
        (["test/1_2.png", "train/1_1.png"], ["1", "1"], [()] * 2),
        (["may/1_1.png", "june/1_1.png"], [None] * 2, [()] * 2),  # two fingers, or two sessions
        (["20240501_1200.png", "2024_05_01.png"], [None] * 2, [()] * 2),
        (["012_3_1.png", "012_3_2.png", "012_4_1.png"], ["012/3", "012/3", "012/4"], [()] * 3),
        (["a/012_3_1.png", "b/012_3_1.png"], [None] * 2, [()] * 2),  # subjects of two sensors
        (["a001_02.png", "a001_07.png", "b001_02.png"], ["001/02", "001/07", "001/02"], [()] * 3),
        (
            ["Easy/1__M_Left_index_finger_CR.png", "Real/1__M_Left_index_finger.png"],
            ["1/left-index"] * 2,
            [()] * 2,
        ),
    ],
)
def test_ambiguous_paths_give_no_labels(names, fingers, classes, tmp_path):
    prints = open_dataset(write_images(tmp_path, *names))
    assert (prints.fingers, prints.classes) == (fingers, classes)
    assert ("cannot be split by finger" in repr(prints)) == (None in fingers)


def test_system_files_are_skipped_and_unreadable_file_keeps_index(tmp_path):
    write_images(
        tmp_path, "p10.PNG", "p9.png", "p9.tif", "__MACOSX/p.png", "._p9.png", ".ipynb_checkpoints/p.png"
    )
    for name in ("Thumbs.db", "notes.pdf", "p1.png"):
        (tmp_path / name).write_text("x")
    prints = open_dataset(tmp_path)
    assert prints.names == ["p1", "p9.png", "p9.tif", "p10"]
    assert prints.notes == ("Skipped 1 other files: notes.pdf.",)
    with pytest.raises(FpwbError, match="p1.png"):
        prints[0]


def test_dataset_supports_indexing_and_pickling(tmp_path):
    prints = open_dataset(write_images(tmp_path, "1_1.png", "1_2.png", "2_1.png"), polarity="light")
    assert prints[1:].names == prints[[1, 2]].names == prints[np.arange(3) > 0].names == ["1_2", "2_1"]
    assert prints[-1].name == prints["2_1"].name == prints[np.int64(2)].name == "2_1"
    assert len(prints[[]]) == 0 and len(prints + [prints[0]]) == 4
    assert np.array_equal(pickle.loads(pickle.dumps(prints))[0].image, 255 - np.array(make_stripes()))
    assert as_dataset(list(prints)).fingers == ["1", "1", "2"]


def test_names_pattern_gives_fingers_and_impressions(tmp_path):
    write_images(
        tmp_path, "anna_maria/left index-1.png", "anna_maria/left index-2.png", "bo/left index-1.png", "z.png"
    )
    prints = open_dataset(tmp_path, names="{subject}/{finger}-{impression}")
    assert prints.fingers == ["anna_maria/left index"] * 2 + ["bo/left index", None]
    assert prints.impressions == [1, 2, 1, None]
    assert identify_print("C:\\ink\\ann_b_2_x7.m1.xyt", "{database}/{subject}_{finger}_*") == (
        "ink::ann_b/2",
        None,
    )
    assert identify_print("DB1_B/101_2.tif") == ("DB1_B/101", 2)
    for names, cause in {
        "{person}/{finger}": "use {finger} or {subject}",
        "{finger}#*": "matches no file",
        "{finger}-{impression}": "does not distinguish anna_maria",
    }.items():
        with pytest.raises(FpwbError, match=cause):
            open_dataset(tmp_path, names=names)


def make_template(seed):
    rng = np.random.default_rng(seed)
    return Minutiae(np.c_[rng.integers(0, 300, (30, 3)), np.zeros(30), np.ones(30)], 569, (300, 300))


@pytest.mark.parametrize("zipped", [False, True])
def test_open_directory_of_templates(zipped, tmp_path):
    directory = tmp_path / "in"
    for seed, name in enumerate(["1_1.csv", "1_2.iso", "2_1.m1.xyt", "2_2.xyt"]):
        make_template(seed).save(directory / name)
    make_template(0).save(directory / "1_1.ansi")
    make_template(5).save(directory / "3_1.dat", "ansi")
    (directory / "4_1.iso").write_text("damaged")
    (directory / "fpwb-summary.csv").write_text("input,output\na,b\n")
    (directory / "labels.csv").write_text("name,class\n2_1.tif,W\n")
    prints = open_dataset(shutil.make_archive(directory, "zip", directory) if zipped else directory)
    assert (prints.names, prints.fingers) == (["1_1", "1_2", "2_1", "2_2", "3_1", "4_1"], list("112234"))
    assert np.array_equal(prints[0].table, make_template(0).table) and prints[1].dpi == 569
    assert (prints[2].finger, prints[2].classes, prints[1:].holds_templates) == ("2", ("W",), True)
    assert np.allclose(
        np.diff(prints[3].points, axis=0), np.diff(make_template(3).points, axis=0) * 500 / 569, atol=1
    )
    assert pickle.loads(pickle.dumps(prints))[4].name == "3_1"
    with pytest.raises(FpwbError, match="4_1.iso"):
        prints[5]
    with pytest.raises(FpwbError, match="needs images"):
        as_images(prints)


def test_dpi_applies_to_templates_without_resolution(tmp_path):
    for name in ("a.csv", "b.m1.xyt", "c.iso"):
        make_template(0).save(tmp_path / name)
    resolutions = {print_.name: print_.dpi for print_ in open_dataset(tmp_path, dpi=600)}
    assert resolutions == {"a": 569, "b": 600, "c": 569}


def test_open_csv_of_many_templates(tmp_path):
    paths = [("DB1_B", "101_1.tif"), ("DB1_B", "101_2.tif"), ("DB2_B", "101_1.tif")]
    tables = [
        make_template(i).to_frame().assign(set=set_name, image=name)
        for i, (set_name, name) in enumerate(paths)
    ]
    pd.concat(tables).sort_index(kind="stable").to_csv(tmp_path / "all.csv", index=False, sep=";")
    prints = open_dataset(tmp_path / "all.csv", dpi=569)
    assert prints.names == ["DB1_B/101_1", "101_2", "DB2_B/101_1"]
    assert prints.fingers == as_dataset(list(prints)).fingers == ["DB1_B/101", "DB1_B/101", "DB2_B/101"]
    assert all(
        np.array_equal(print_.table, make_template(i).table) and print_.dpi == 569
        for i, print_ in enumerate(prints)
    )
    with pytest.raises(FpwbError, match="open it as a data set"):
        read_minutiae(tmp_path / "all.csv")


def test_csv_without_image_column_is_split_by_labels(tmp_path):
    tables = [make_template(i).to_frame().assign(Subject="ann", Finger=2, Impression=i) for i in (1, 2)]
    pd.concat(tables).to_csv(tmp_path / "all.csv", index=False)
    prints = open_dataset(tmp_path / "all.csv", names="{subject}_{finger}_{impression}")
    assert [(print_.finger, print_.impression, len(print_)) for print_ in prints] == [
        ("ann/2", 1, 30),
        ("ann/2", 2, 30),
    ]


def test_as_dataset_parses_fingers_from_distinct_names():
    def parse_fingers(*names):
        return as_dataset([Minutiae([], name=name) for name in names]).fingers

    assert parse_fingers("1_1", "1_2") == ["1", "1"] and parse_fingers("1_1", "1_1") == [None, None]


def test_open_filled_sheets_as_separate_subjects(tmp_path):
    page = Image.fromarray(filled_sheet(list(open_dataset("sample")[:4]), dpi=300))
    for subject in ("ann", "bo"):
        page.save(write_images(tmp_path, f"{subject}/loose.png") / subject / "scan.bmp")
    prints = open_dataset(tmp_path)
    assert prints.fingers[:3] == [None, "ann/scan/right-thumb", "ann/scan/right-index"]
    assert (len(prints), len(set(prints.fingers)), prints.fingers.count(prints[1].finger)) == (10, 5, 3)
    assert (prints["bo/scan_right-thumb_2"].impression, prints[1].dpi_source) == (2, "sheet")


def test_open_dataset_searches_start_directory(tmp_path, monkeypatch):
    write_images(tmp_path, "data/scans/a.png", "course/b.png", "b.png")
    monkeypatch.chdir(tmp_path / "course")
    monkeypatch.setenv("FPWB_START", str(tmp_path))
    assert open_dataset("data/scans").names == ["a"]
    assert open_dataset("b.png").records[0].source.path == tmp_path / "course/b.png"


def test_open_dataset_rejects_invalid_collections(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    (tmp_path / "truncated.zip").write_bytes(b"PK\x03\x04")
    for name, cause in {
        "none": "does not exist",
        "empty": "no images",
        "truncated.zip": "not a readable",
    }.items():
        with pytest.raises(FpwbError, match=f"{name} .*{cause}"):
            open_dataset(tmp_path / name)
    archive = shutil.make_archive(tmp_path / "big", "zip", write_images(tmp_path / "big", "a.bmp"))
    for limit in ("fpwb.common.sources.MAX_MEMBER_BYTES", "fpwb.io.sources.MAX_ARCHIVE_BYTES"):
        monkeypatch.setattr(limit, 1000)
        with pytest.raises(FpwbError, match="exceeds the limit"):
            open_dataset(archive)[0]


def test_open_real_datasets(real_data):
    nist, fvc = open_dataset(real_data("nist4")), open_dataset(real_data("fvc2002"))
    assert (len(nist), len(set(nist.fingers)), sum(len(classes) == 2 for classes in nist.classes)) == (
        600,
        300,
        116,
    )
    assert (len(fvc), len(set(fvc.fingers))) == (320, 40)
    assert [print_.dpi for print_ in fvc[::80]] == [500, 569, 500, 500]
    minex, socofing = open_dataset(real_data("minex"), dpi=500), open_dataset(real_data("socofing"), dpi=200)
    assert (len(minex) - len(set(minex.fingers)), len(set(socofing.fingers))) == (197, 100)
    reference = open_dataset(real_data("reference-minutiae/fvc2002-mindtct.csv"))
    assert (reference.names, reference.fingers) == (fvc.names, fvc.fingers)
