import io
import zipfile

import numpy as np
import psutil
import pytest
from image_forms import make_stripes

from fpwb import FpwbError, open_dataset


def write_archive(path, name="a.bmp", compression=zipfile.ZIP_DEFLATED):
    make_stripes().save(buffer := io.BytesIO(), "BMP")
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr(name, buffer.getvalue())
    return path


@pytest.mark.parametrize("method", ["STORED", "DEFLATED", "BZIP2", "LZMA", "ZSTANDARD"])
def test_corrupt_zip_member_raises_fpwb_error(method, tmp_path):
    path = write_archive(tmp_path / "a.zip", compression=getattr(zipfile, f"ZIP_{method}"))
    assert np.array_equal(open_dataset(path)[0].image, make_stripes())
    content = bytearray(path.read_bytes())
    content[38:60] = b"\xff" * 22
    (tmp_path / "b.zip").write_bytes(content)
    with pytest.raises(FpwbError, match="b.zip/a.bmp is corrupt"):
        open_dataset(tmp_path / "b.zip")[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_name_without_utf8_flag_is_decoded(encoding, tmp_path):
    name = "Müller".encode(encoding)
    path = write_archive(tmp_path / "a.zip", "x" * len(name) + ".bmp")
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    assert open_dataset(path)[0].name == "Müller"


def test_zip_archive_is_not_left_open(tmp_path):
    prints = open_dataset(write_archive(tmp_path / "a.zip"))
    assert prints[0].name == "a"
    assert not [file for file in psutil.Process().open_files() if file.path.endswith("a.zip")]


@pytest.mark.parametrize("name", ["./a.bmp", "../a.bmp", "scans\\a.bmp"])
def test_relative_member_path_is_not_hidden(name, tmp_path):
    assert open_dataset(write_archive(tmp_path / "a.zip", name)).names == ["a"]
