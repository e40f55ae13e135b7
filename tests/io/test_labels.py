import pytest
from image_forms import write_images

from fpwb import FpwbError, open_dataset

CLEAN_TABLE = "name,class,finger\n007,L,1\ncafé,T/W,2\n"


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN_TABLE.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        CLEAN_TABLE.replace(",", "\t").replace("\n", "\r").encode(),
        "Mine;;\r\n\r\nFile Name;Pattern;Finger ID\r\n7;Left loop;01\r\n;;\r\nCAFÉ.PNG; tw ;2.0".encode(),
        'path,label,second class,finger\nC:\\my\\007.jpg,"left_loop",,1\ncafe\u0301,Tented,whorl,2'.encode(),
    ],
)
def test_labels_accept_spreadsheet_exports(content, tmp_path):
    (write_images(tmp_path, "007.png", "café.png") / "Labels.csv").write_bytes(content)
    prints = open_dataset(tmp_path)
    assert (prints.classes, prints.fingers) == ([("L",), ("T", "W")], ["1", "2"])


@pytest.mark.parametrize(
    "content, cause",
    [
        ("name,class\nb,loop", "line 2, has the class 'loop'"),
        ("name,class\nb,L\nb,R", "line 3, lists b again"),
        ("name,class\na,L", "line 2, matches"),
        ("name,class\nb,L,R", "line 2, has more cells"),
        ("name,class,label\nb,L,R", "keep one"),
        ("name,class\nz,L", "matches no image"),
        ("b,L", "no header"),
        ("PK\x03\x04\x00", "save it as CSV"),
    ],
)
def test_labels_reject_ambiguous_table(content, cause, tmp_path):
    (write_images(tmp_path, "x/a.png", "y/a.png", "b.png") / "table.csv").write_text(content)
    with pytest.raises(FpwbError, match=f"table.csv.*{cause}"):
        open_dataset(tmp_path, labels=tmp_path / "table.csv")


def test_open_table_selects_listed_prints(tmp_path):
    table = write_images(tmp_path, "x/a.png", "y/a.png", "b.png") / "table.csv"
    table.write_text("file,subject,finger,impression\nx/a,ann,2,1\ny/a.png,bo,2,3\nbb,bo,2,4")
    with pytest.warns(UserWarning, match="match no image: bb. 1 images have no row: b."):
        prints = open_dataset(table)
    assert (prints.names, prints.fingers, prints.impressions) == (["x/a", "y/a"], ["ann/2", "bo/2"], [1, 3])


def open_labeled(directory, header, *rows):
    """Open a.png to d.png with a table that has these columns after their names."""
    lines = [f"{name},{row}" for name, row in zip(["file", *"abcd"], [header, *rows], strict=True)]
    (write_images(directory, *(f"{name}.png" for name in "abcd")) / "labels.csv").write_text("\n".join(lines))
    return open_dataset(directory, dpi=500)


@pytest.mark.parametrize(
    "table",
    [
        *(
            [f"{subject},finger", "ann,2", "ann,2", "bo,2", "bo,2"]
            for subject in ("student", "Donor", "subject name")
        ),
        ["subject,hand,finger", "ann,L,index", "ann,Left,index", "ann,R,index", "ann,right,index"],
        ["subject id,subject name,finger", "1,Li,2", "1,Li,2", "2,Li,2", "2,Li,2"],
        ["database,finger", "ink,1", "ink,1", "optical,1", "optical,1"],
        ["id,finger", "1,101", "2,101", "3,102", "4,102"],
        ["id,finger,impression", "1,1,1", "2,1,2", "3,2,1", "4,2,2"],
        [",finger", "0,1", "1,1", "2,2", "3,2"],
        ["subject,finger", "Nan,2", "Nan,2", "Na,2", "Na,2"],
        ["session,finger,impression", "may,1,1", "june,1,1", "may,2,1", "june,2,1"],
        ["pressure,finger,impression", "hard,ann-2,1", "soft,ann-2,2", "hard,bo-2,1", "soft,bo-2,2"],
    ],
    ids=lambda table: table[0],
)
def test_labels_distinguish_fingers(table, tmp_path):
    a, b, c, d = open_labeled(tmp_path, *table).fingers
    assert a == b != c == d


@pytest.mark.parametrize(
    "table, cause",
    [
        (["subject,finger", *["2.01E+11,2"] * 4], "line 2, has a corrupt subject '2.01E.11'"),
        (["subject,finger", "ann,2", "ann,#REF!", "bo,2", "bo,2"], "line 3, has a corrupt finger '#REF!'"),
        (["subject,finger", "ann,2", ",2", "bo,2", ",2"], "line 3, has a finger but no subject"),
        (
            ["student,hand,finger", "ann,L,2", "ann,L,3", "ann,R,2", "ann,,3"],
            "line 5, has a finger but no hand",
        ),
        *(
            (["id,finger", *(f"{subject},{finger}" for subject in subjects)], "differ in the column 'id'")
            for finger in ("2", "Thumb (R)", "RTh", "Daumen", "pinkie")
            for subjects in ("7788", "1234")
        ),
        (
            ["subject,main,finger", "ann,G,pouce", "ann,G,pouce", "ann,D,pouce", "ann,D,pouce"],
            "column 'main'",
        ),
        (["id,finger", "5,thumb", "6,thumb", "7,thumb", "8,thumb"], "differ in the column 'id'"),
        (
            ["subject,which,finger", "ann,L,2", "ann,L,2", "ann,R,2", "ann,R,2"],
            "differ in the column 'which'",
        ),
        (
            ["wer,finger,impression", "a,Daumen,1", "a,Daumen,2", "b,Daumen,1", "b,Daumen,2"],
            "unrecognized columns: 'wer'",
        ),
    ],
)
def test_labels_reject_possibly_merged_fingers(table, cause, tmp_path):
    with pytest.raises(FpwbError, match=f"labels.csv.*{cause}"):
        open_labeled(tmp_path, *table)


def test_sensor_column_defines_sets_only_with_disjoint_fingers(tmp_path):
    assert open_labeled(tmp_path, "sensor,finger", "x,1", "x,1", "y,2", "y,2").sets == ["x", "x", "y", "y"]
    shared = open_labeled(tmp_path, "Sensor,finger,notes", "x,1,wet", "y,1,", "x,2,", "y,2,")
    assert shared.sets == [""] * 4 and "ignored: 'Sensor', 'notes'." in repr(shared)


@pytest.mark.parametrize(
    "directories, subject",
    [(("ann", "bo"), ""), (("ann/left", "ann/right"), "ann")],
    ids=["subjects", "hands"],
)
def test_labels_reject_position_shared_by_directories(directories, subject, tmp_path):
    names = [f"{directory}/a.png" for directory in directories]
    rows = "".join(f"{name},{subject},Daumen\n" for name in names)
    (write_images(tmp_path, *names) / "labels.csv").write_text("file,subject,finger\n" + rows)
    with pytest.raises(FpwbError, match="differ in their directories"):
        open_dataset(tmp_path)
