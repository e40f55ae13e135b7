"""The delimited-text parser."""

import pytest

from fpwb import FpwbError
from fpwb.common import tables

PATTERNS = {"name": "name|file", "subject": "subject"}


def read_rows(text):
    return tables.read_table(text, "a.csv", PATTERNS, lambda keys: "name" in keys, "name,subject")


@pytest.mark.parametrize("separator", tables.SEPARATORS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_read_table_skips_titles_comments_and_repeated_headers(separator, newline):
    text = "Class of 2026\n\nFile,Subject\na,Anna,,,\n,\n# checked\nFile,Subject\nb\n"
    rows = read_rows(text.replace(",", separator).replace("\n", newline))
    assert rows == [(4, {"name": "a", "subject": "Anna"}), (8, {"name": "b"})]


def test_personal_names_are_not_missing_values():
    cells = ["Nan", "Na", "Null", "NaN", "nan", "NA", "#N/A", "Unknown"]
    rows = read_rows("name,subject\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert [row.get("subject") for _, row in rows] == ["Nan", "Na", "Null", *[None] * 5]


def test_unknown_columns_are_keyed_by_quoted_heading():
    assert read_rows('name,Notes\n007,"two\nlines"\n') == [(2, {"name": "007", "'Notes'": "two\nlines"})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,subject\na,b,c\n", "line 2, has more cells"),
        ('name,subject\n"a,b\nc",d\n', "line 2: name must be on one line"),
        ('name,subject\n"a,b\n', "check its quotes"),
        ("name,file\n", "equivalent columns"),
        ("subject\nAnna\n", "no header row"),
    ],
)
def test_read_table_rejects_malformed_text(text, message):
    with pytest.raises(FpwbError, match=message):
        read_rows(text)


@pytest.mark.parametrize("head_length", [20, 2**16], ids=["categorical", "object"])
def test_chunk_boundaries_preserve_rows_and_line_numbers(monkeypatch, head_length):
    monkeypatch.setattr(tables, "HEAD_LENGTH", head_length)
    monkeypatch.setattr(tables, "_CHUNK_CELLS", 6)
    rows = read_rows("name,subject\na,1\nb,2\n\n\nc\nd\ne,5\n")
    assert [(line, row["name"]) for line, row in rows] == list(zip((2, 3, 6, 7, 8), "abcde", strict=True))
