import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing

import joblib
import numpy as np
import pytest

import fpwb
from fpwb import FpwbError, Gallery
from fpwb.search import store

TABLES = np.random.default_rng(0).random((12, 30, 5)) * (220, 220, 360, 0, 1)
TEMPLATES = [fpwb.Minutiae(table, name=f"entry {index}") for index, table in enumerate(TABLES)]


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A database of eight entries, which is large enough to be read as needed."""
    monkeypatch.setattr(store, "MAX_LOADED_COUNT", 4)
    monkeypatch.setattr(store, "_BATCH_SIZE", 3)
    Gallery(TEMPLATES[:8], shortlist=2).save(tmp_path / "gallery #1?.db")
    return tmp_path / "gallery #1?.db"


def test_save_appends_and_ranks_as_gallery_in_memory(path):
    expected, inode = Gallery(TEMPLATES, shortlist=2).search(TEMPLATES[9]), path.stat().st_ino
    gallery = Gallery.load(path)
    for template in TEMPLATES[8:]:
        gallery.add(template).search(template)
        gallery.save(path)
    assert path.stat().st_ino == inode and list(path.parent.iterdir()) == [path]
    for copy in (gallery, Gallery.load(path), pickle.loads(pickle.dumps(gallery))):
        assert copy.search(TEMPLATES[9]).equals(expected)


@pytest.mark.parametrize("name", ["copy.npz", "copy.db"])
def test_copy_is_complete_and_independent(path, name):
    gallery = Gallery.load(path).add(TEMPLATES[8])
    gallery.save(path.with_name(name))
    expected = Gallery.load(path.with_name(name)).search(TEMPLATES[5])
    path.with_name(name).unlink()
    assert len(expected) == 9 and gallery.search(TEMPLATES[5]).equals(expected)


def test_npz_name_gives_numpy_archive(path):
    Gallery.load(path).save(path.with_name("gallery.npz"))
    with np.load(path.with_name("gallery.npz")) as archive:
        np.testing.assert_allclose(archive["minutiae"].reshape(8, 30, 5), TABLES[:8], rtol=1e-6)


def test_save_keeps_entries_of_another_writer(path):
    first, second = Gallery.load(path), Gallery.load(path)
    first.add(TEMPLATES[8]).save(path)
    with pytest.raises(FpwbError, match="saved since"):
        second.add(TEMPLATES[9]).save(path)
    assert Gallery.load(path).entries["name"].iloc[-1] == "entry 8"
    assert second.search(TEMPLATES[9])["name"][0] == "entry 9"


def test_search_rejects_replaced_or_missing_file(path):
    gallery = Gallery.load(path)
    Gallery(TEMPLATES[::-1]).save(path)
    with pytest.raises(FpwbError, match="replaced"):
        gallery.search(TEMPLATES[3])
    path.unlink()
    with pytest.raises(FpwbError, match="gallery #1"):
        gallery.search(TEMPLATES[3])


def test_save_keeps_other_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "user.db")) as connection:
        connection.execute("CREATE TABLE header (text)")
    with pytest.raises(FpwbError, match="is kept"):
        Gallery(TEMPLATES[:1]).save(tmp_path / "user.db")


# The new entries exceed SQLite's page cache, so the file has been modified when the process ends.
INTERRUPTED_SAVE = """
import os, sys, fpwb
from fpwb.search.store import EntryStore

gallery = fpwb.Gallery.load(sys.argv[1])
def read_batches(self, start):
    yield range(start, start + 2000), [self.loaded[0]] * 2000
    os._exit(9)
EntryStore._read_batches = read_batches
gallery.save(sys.argv[1])
"""


def test_interrupted_save_leaves_previous_content(path):
    content = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", INTERRUPTED_SAVE, path]).returncode == 9
    assert path.stat().st_size > len(content)
    assert len(Gallery.load(path)) == 8 and path.read_bytes() == content


def test_enrollment_runs_on_dask():
    from dask.distributed import Client

    prints = fpwb.open_dataset("sample")[:9:3]
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with Client(**options), joblib.parallel_config("dask"):
        gallery = Gallery(prints)
    assert gallery.search(prints[1]).equals(Gallery(prints).search(prints[1]))
