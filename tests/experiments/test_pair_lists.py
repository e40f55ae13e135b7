from dataclasses import replace

import pandas as pd
import pytest

import fpwb
from fpwb import FpwbError
from fpwb.experiments import verify

PRINTS = list(fpwb.open_dataset("sample")[:9])
EXPECTED = [["001_2", "001_1", True], ["001_1", "003_2", False]]


def list_compared_pairs(pairs, prints=PRINTS):
    result = verify(prints, descriptor=lambda print_: print_.image.mean(), pairs=pairs)
    return result.to_frame().drop(columns="distance").to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "probe,reference\n001_2,001_1\n001_1,003_2\n",
        "\ufeffLabel;Image 2;Image 1\r\nsame;001_1.png;001_2.png\r\ndifferent;003_2.png;001_1.png\r\n",
        "# protocol one\nDB/001_2.tif  DB\\001_1.tif 1\n\nDB/001_1.tif DB/003_2.tif 0\n",
        "001_2\t001_1\n001_1\t003_2",
    ],
)
def test_file_forms_give_the_listed_pairs(tmp_path, text):
    (tmp_path / "pairs.txt").write_text(text, "utf-8")
    assert list_compared_pairs(tmp_path / "pairs.txt") == EXPECTED


def test_rows_indices_and_tables_give_the_listed_pairs():
    table = pd.DataFrame(EXPECTED, columns=["probe", "reference", "genuine"])
    for pairs in EXPECTED, [(1, 0), (0, 7)], table.iloc[:, ::-1]:
        assert list_compared_pairs(pairs) == EXPECTED


def test_genuine_column_labels_unlabeled_prints():
    unlabeled = [replace(print_, finger=None) for print_ in PRINTS]
    assert list_compared_pairs(EXPECTED, unlabeled) == EXPECTED
    with pytest.raises(FpwbError, match="add a genuine column"):
        list_compared_pairs([(1, 0), (0, 7)], unlabeled)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("001_1", "001_2"), ("001_1", "999_1")], "line 2: reference must be the name of exactly one"),
        ([(0, 9)], "exactly one"),
        ([(0, 0)], "other than the probe"),
        ([(0, 1, 1), (0, 4, 1)], "line 2: genuine must be consistent"),
        ([0, 1], "rows of two"),
    ],
)
def test_invalid_list_names_the_cause(pairs, message):
    with pytest.raises(FpwbError, match=message):
        list_compared_pairs(pairs)


def test_ambiguous_stem_needs_its_directory():
    prints = [replace(print_, name=f"{print_.finger}/{print_.impression}.png") for print_ in PRINTS]
    pairs = [("data/001/1.png", "001/2"), ("001/1", "002/1")]
    assert [genuine for *_, genuine in list_compared_pairs(pairs, prints)] == [True, False]
    with pytest.raises(FpwbError, match="exactly one"):
        list_compared_pairs([("1.png", "2.png")], prints)
