import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from fpwb import FpwbError
from fpwb.common.files import read_json, unescape_cell, write_atomically, write_csv, write_file

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and signals")


def test_read_json_rejects_later_version(tmp_path):
    (tmp_path / "new.json").write_text(json.dumps({"format": "fpwb settings", "version": 2}))
    with pytest.raises(FpwbError, match="upgrade"):
        read_json(tmp_path / "new.json", "settings")


def test_failed_write_keeps_existing_file_and_leaves_no_temporary(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), write_atomically(path, replace_if=Path.exists) as file:
        file.write(b"half")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_write_replaces_nothing_by_default(tmp_path):
    write_file(tmp_path / "a", b"first")
    with pytest.raises(FpwbError, match="a exists"):
        write_file(tmp_path / "a", b"second")
    assert (tmp_path / "a").read_bytes() == b"first"


def test_write_csv_replaces_only_table_with_same_header(tmp_path):
    for value in (1, 2):
        write_csv(tmp_path / "a.csv", pd.DataFrame({"x": [value]}))
    with pytest.raises(FpwbError, match="a.csv exists"):
        write_csv(tmp_path / "a.csv", pd.DataFrame({"y": [3]}))
    assert (tmp_path / "a.csv").read_text("utf-8-sig") == "x\n2\n"


@requires_posix
def test_write_preserves_mode_and_creates_private_files(tmp_path):
    path = tmp_path / "a"
    with write_atomically(path, private=True) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
    for mode, private in [(0o600, False), (0o640, True)]:
        path.chmod(mode)
        write_file(path, b"", private=private)
        assert path.stat().st_mode & 0o777 == mode


@requires_posix
def test_write_removes_only_orphaned_temporaries(tmp_path, monkeypatch):
    script = "import os, sys, fpwb.common.files as f\nwith f.write_atomically(sys.argv[1]): os._exit(0)"
    (tmp_path / ".user.partial").touch()
    (expired := tmp_path / f".{32 * 'a'}.partial").touch()
    with write_atomically(tmp_path / "live"):
        subprocess.run([sys.executable, "-c", script, tmp_path / "killed"], check=True)
        assert len(list(tmp_path.iterdir())) == 4
        os.utime(expired, (0, 0))
        monkeypatch.setattr(time, "monotonic", lambda: 0)
        write_file(tmp_path / "next", b"")
    assert {path.name for path in tmp_path.iterdir()} == {".user.partial", "live", "next"}


def test_csv_escapes_formulas_reversibly(tmp_path):
    names = ["=1+1", "-a", "@b", "'=c", "'d", "é"]
    write_csv(tmp_path / "table.csv", pd.DataFrame({"name": names, "x": -1}))
    table = pd.read_csv(tmp_path / "table.csv")
    assert table["name"].tolist() == ["'=1+1", "'-a", "'@b", "''=c", "'d", "é"]
    assert table["name"].map(unescape_cell).tolist() == names and (table["x"] == -1).all()
