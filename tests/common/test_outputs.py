import subprocess
import sys
import threading
import time

import pytest

from fpwb import FpwbError
from fpwb.common.outputs import OutputDirectory

# Stages three files, and exits without cleanup after `sys.argv[2]` of them have been moved.
KILLED_RUN = """
import os, sys
from fpwb.common.outputs import OutputDirectory
move, moved = os.renames, []
os.renames = lambda *paths: os._exit(9) if len(moved) == int(sys.argv[2]) else moved.append(move(*paths))
with OutputDirectory(sys.argv[1]).stage_files("test", "second") as staging:
    for name in "abc":
        (staging / name).write_text("new")
"""


def write_results(directory, data_digest, **files):
    with OutputDirectory(directory).stage_files("test", data_digest) as staging:
        for name, text in files.items():
            (staging / name).write_text(text)


def read_results(directory):
    return {path.name: path.read_text() for path in directory.glob("[!.]*")}


def test_stage_files_commits_all_or_nothing(tmp_path):
    write_results(tmp_path, "first", a="1", b="1")
    write_results(tmp_path, "first", a="2")
    with pytest.raises(FpwbError, match="b is a result of other data"):
        write_results(tmp_path, "second", a="3")
    with pytest.raises(TypeError):
        write_results(tmp_path, "first", a="3", b=None)
    assert read_results(tmp_path) == {"a": "2", "b": "1"}
    write_results(tmp_path, "second", a="4", b="4")
    (tmp_path / "b").write_text("edited")
    with pytest.raises(FpwbError, match="b exists"):
        write_results(tmp_path, "second", a="5", b="5")
    assert read_results(tmp_path) == {"a": "4", "b": "edited"}


@pytest.mark.parametrize("moved_count", [0, 2])
def test_killed_commit_never_mixes_runs_and_next_run_cleans_up(moved_count, tmp_path):
    write_results(tmp_path, "first", a="old", b="old", c="old")
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path, str(moved_count)]).returncode == 9
    assert read_results(tmp_path) == dict.fromkeys("abc"[:moved_count], "new")
    assert (tmp_path / ".fpwb/staging/c").read_text() == "new"
    write_results(tmp_path, "third", a="3", b="3", c="3")
    assert read_results(tmp_path) == dict.fromkeys("abc", "3") and not (tmp_path / ".fpwb/staging").exists()


def test_second_writer_waits_for_lock(tmp_path, capsys):
    writer = threading.Thread(target=write_results, args=(tmp_path, "data"), kwargs={"a": "1"})
    with OutputDirectory(tmp_path).acquire_lock():
        writer.start()
        while "Waiting" not in capsys.readouterr().err and writer.is_alive():
            time.sleep(0.01)
        assert read_results(tmp_path) == {}
    writer.join()
    assert read_results(tmp_path) == {"a": "1"}
