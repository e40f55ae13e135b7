"""Reading score files."""

import re

import numpy as np
import pytest

import fpwb
from fpwb import FpwbError
from fpwb.cli.commands import main
from fpwb.experiments import load_result, read_scores, verify

ROWS = [
    ("101_1", "101_2", 0.9),
    ("102_1", "102_2", 0.35),
    ("101_1", "102_1", 0.4),
    ("101_1", "102_2", 0.1),
    ("101_2", "102_1", 0.2),
    ("101_2", "102_2", 0.3),
]


def format_rows(row_format, rows=ROWS):
    return "".join(row_format.format(*row, int(row[0][:3] == row[1][:3])) + "\n" for row in rows)


TABLE = "probe,reference,score\n" + format_rows("{},{},{}")


@pytest.fixture
def read_texts(tmp_path):
    def read_texts(*texts, encoding="utf-8", **options):
        paths = [tmp_path / f"{k}.csv" for k in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode(encoding))
        return read_scores(*paths, **options)

    return read_texts


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "Scores\n\n" + TABLE.replace("\n", "\r\n") + ",,\n# the end\n",
        TABLE.replace(",", ";").replace(".", ","),
        TABLE + TABLE + "101_1,101_1,1\n",
        "Score\tQuery file\tGallery\n" + format_rows("{2}\tscans/{0}.tif\tscans/{1}.tif"),
        format_rows("{}  {} {}"),
        "probe,reference,score,genuine\n" + format_rows("x{},x{},{},{}"),
        "label,score\n" + format_rows("{3},{2}"),
        "# bob, two columns\n" + format_rows("{3} {2}").replace("\n0 ", "\n-1 "),
        format_rows("{1:.3} {0:.3} probes/{0} {2}"),
        format_rows("{1:.3} {1} {0:.3} probes/{0} {2}"),
    ],
)
def test_every_layout_gives_equal_scores(read_texts, text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        result = read_texts(text, encoding=encoding)
        assert result.genuine.tolist() == [0.9, 0.35] and result.impostor.tolist() == [0.4, 0.1, 0.2, 0.3]
    assert result.eer.value == 0.125 and "false match" not in result.compute_measures()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "103_1,103_2,0,5\n", "line 8, has more cells"),
        (
            TABLE + "103_1,103_2,high\n",
            "line 8: score must be a number such as 12.5, without a thousands separator; got 'high'",
        ),
        (TABLE + '103_1,103_2,"1,234"\n', "line 8: score must be a number"),
        (TABLE + "103_1,,0.5\n", "line 8: reference must be non-empty"),
        (TABLE + "101_1,101_2,0.5\n", "line 8: 101_1 and 101_2 have conflicting scores"),
        (TABLE + "anna,103_2,0.5\n", "'anna', whose finger is unknown"),
        ("probe,reference,score,genuine\na,b,1,1\nb,c,1,1\na,c,0,0\n", "line 4: genuine must be true"),
        ("probe,reference,score,distance\n", "keep one"),
        ("probe,reference,score\n", "has no scores"),
        ("0.5\n0.6\n", "pass a separate impostor file"),
        ("probe,reference,score\n101_1,101_2,\n", "has no scores"),
        ("0.5\n#DIV/0!\n", "line 2: score must be a number"),
        ("101_1 101_2 failed\n101_1 102_1 0.5\n", "no header row"),
        ("", "no header row"),
        ("genuine;score\n1;1.290\n0;40\n", "ambiguous score 1.290"),
        ("101_1 101_1 1 0.9\n101_1 102_1 0 0.2\n", "seems to have a genuine column"),
        ("101_1 101_1 0.9 1\n101_1 102_1 0.2 0\n", "seems to have a genuine column"),
        ("1 0.9\n2 0.8\n", "line 2: genuine must be"),
    ],
)
def test_invalid_table_is_rejected_with_line_number(read_texts, text, message):
    with pytest.raises(FpwbError, match=re.escape(message)):
        read_texts(text)


def test_read_handles_lists_distances_blanks_and_patterns(read_texts):
    assert read_texts("0.9\n0.35\n", "score\n0,4\n0,1\n0,2\n0,3\n").eer.value == 0.125
    negated = format_rows("{},{},-{}")
    assert read_texts("probe,reference,distance\n" + negated).eer.value == 0.125
    with pytest.warns(UserWarning, match="taken as distances"):
        assert read_texts(negated).eer.value == 0.125
    assert read_texts(negated, distances=False).eer.value == 0.625
    blank = read_texts(TABLE + "103_1,103_2,\n")
    assert blank.compute_rates(0.35) == (0.25, 1 / 3) and len(blank.failures) == 2
    assert read_texts(format_rows("p{},p{},{}"), names="p{finger}_{impression}").eer.value == 0.125
    assert read_texts(TABLE, protocol="fvc").impostor.tolist() == [0.4]
    assert (
        "has 5 pairs of these prints; the file has 4"
        in read_texts(TABLE + "101_1,103_1,0\n", protocol="fvc").notes[-1]
    )
    assert (read_texts(format_rows("DB1_B/{},DB1_B/{},{}")).eer - read_texts(TABLE).eer).value == 0


def test_set_column_separates_results(read_texts):
    result = read_texts(
        "set,probe,reference,score\n" + format_rows("optical,{},{},{}") + format_rows("swipe,{0},{1},{3}")
    )
    assert {name: part.eer.value for name, part in result.sets.items()} == {"optical": 0.125, "swipe": 0}


def test_saved_scores_round_trip(tmp_path):
    result = verify(fpwb.open_dataset("sample")[:9])
    result.save_scores(tmp_path / "scores.csv")
    loaded = read_scores(tmp_path / "scores.csv")
    assert np.array_equal(loaded.scores, result.scores) and (loaded.eer - result.eer).value == 0


def test_evaluate_command_compares_images_and_scores(tmp_path, capsys):
    from PIL import Image

    (scans := tmp_path / "scans").mkdir()
    for print_ in fpwb.open_dataset("sample")[:6]:
        Image.fromarray(print_.image).save(scans / f"{print_.name}.png", dpi=(500, 500))
    (table := tmp_path / "other.csv").write_text(TABLE.replace("10", "00"))
    output_directory = tmp_path / "output"
    assert main(["evaluate", str(scans), f"<b>={table}", "--out", str(output_directory)]) == 0
    page = (output_directory / "report.html").read_text("utf-8")
    assert "<h2>&lt;b&gt;</h2>" in page and "<b>" not in page and 'class="pictures"' not in page
    assert all(source.startswith("data:") for source in re.findall(r'src="(.*?)"', page))
    files = {path.name for path in output_directory.glob("[!.]*")}
    assert set(re.findall(r'href="(.*?)"', page)) == files - {"report.html"}
    assert page.count("<figcaption>") == page.count("<img") + page.count("<table>")
    assert "All pairs: 6 genuine and 9 impostor pairs of 6 prints of 2 fingers." in page
    assert r"\label{tab:verification}" in (output_directory / "verification.tex").read_text("utf-8")
    saved = load_result(output_directory / "verification.json")
    assert saved.query("measure == 'EER'")["value"].tolist() == [0, 0.125]
    assert saved.attrs["scans"]["data"]["prints"] == 6 and "12.50" in capsys.readouterr().out
    (output_directory / "report.html").write_text("user content")
    assert main(["evaluate", str(table), "--out", str(output_directory)]) == 2
    assert (output_directory / "report.html").read_text() == "user content"


def test_bob_two_columns_give_zero_eer(read_texts):
    assert read_texts("1 0.9\n1 0.8\n-1 0.1\n-1 0.2\n").eer.value == 0


def test_savetxt_labels_and_three_decimals_are_accepted(read_texts):
    assert read_texts("1.000e+00 9.0e-01\n-1.000e+00 1.0e-01\n").genuine.tolist() == [0.9]
    assert read_texts("genuine;score\n1;12.290\n0;4.000\n0;0\n").genuine.tolist() == [12.29]


def test_bob_ids_define_the_fingers(read_texts):
    result = read_texts("7 7 left 0.9\n8 7 left 0.2\n8 8 left nan\n7 9 left 0.1\n")
    assert result.mates.tolist() == [True, False, True, False] and len(set(result.fingers)) == 3
    assert not result.independent and "1 pairs have no score" in result.notes[0]


@pytest.mark.filterwarnings("ignore:.*taken as distances")
@pytest.mark.parametrize("heading", ["distance", "score"])
@pytest.mark.parametrize("codes", [(-1, -1), (-1, -999)])
def test_negative_distance_code_is_a_failed_comparison(read_texts, heading, codes):
    rows = "1,0.1\n1,0.2\n1,-1e-9\n1,{}\n0,0.7\n0,{}\n".format(*codes)
    result = read_texts(f"genuine,{heading}\n{rows}")
    assert result.distances and result.compute_rates(0.5) == (0, 0.25)
    assert "2 negative distances are taken as failure codes (a guess)." in result.notes


def test_negative_values_within_the_distribution_are_kept(read_texts):
    assert read_texts("genuine,distance\n1,-1\n1,-0.5\n0,0.7\n").compute_rates(0) == (0, 0)
    assert read_texts("genuine,score\n1,2\n0,-1\n").impostor.tolist() == [-1]


def test_formula_prefixes_and_nan_round_trip_as_names(read_texts, tmp_path):
    rows = "=a,-b,0.9,1\n@c,+d,0.8,1\nNan,nan,0.7,1\n=a,@c,0.1,0\n"
    read_texts("probe,reference,score,genuine\n" + rows).save_scores(tmp_path / "saved.csv")
    assert "'=a" in (tmp_path / "saved.csv").read_text()
    assert read_scores(tmp_path / "saved.csv").prints.names == ["+d", "-b", "=a", "@c", "Nan", "nan"]
