"""Opening files, uploading them, and correcting dpi and polarity."""

import sys

import cv2
import numpy as np
import pytest
from frames import run_code, send_request, upload_file

import fpwb
from fpwb import views


@pytest.fixture(scope="module")
def prints():
    return list(fpwb.open_dataset("sample")[:6])


@pytest.fixture
def explorer(prints):
    return views.RidgeFieldExplorer(prints)


def encode_png(image):
    return cv2.imencode(".png", image)[1].tobytes()


def test_open_path_rejects_missing_file_and_keeps_result(explorer, prints, tmp_path):
    before = explorer.readout
    state = send_request(explorer, "open_path", path=str(tmp_path / "missing.png"))
    assert "missing.png" in state["action_error"] and state["readout"] == before
    assert send_request(explorer, "resize", scale=1.25)["action_error"]
    (tmp_path / "a $_^$ thumb.png").write_bytes(encode_png(prints[3].image))
    send_request(explorer, "open_path", path=f'"{tmp_path / "a $_^$ thumb.png"}"')
    assert not explorer.error and len(explorer.prints) == len(prints)
    assert np.array_equal(explorer.print_.image, prints[3].image)


def test_open_path_rereads_directory_and_keeps_selection(explorer, prints, tmp_path):
    for name in "bc":
        (tmp_path / f"{name}.png").write_bytes(encode_png(prints[0].image))
    send_request(explorer, "open_path", path=str(tmp_path))
    explorer.choose("c")
    (tmp_path / "a.png").write_bytes(encode_png(prints[1].image))
    send_request(explorer, "open_path", path=str(tmp_path))
    assert (explorer.prints.names, explorer.print_.name) == (["a", "b", "c"], "c")


def test_upload_joins_chunks_and_makes_names_unique(explorer, prints):
    content = encode_png(prints[1].image)
    for chunk in content[:1000], content[1000:]:
        send_request(explorer, "upload", chunk, name="../thumb.png", upload_id=1, size=len(content))
    assert explorer.print_.digest == prints[1].digest
    upload_file(explorer, "thumb.png", encode_png(prints[2].image), upload_id=2)
    upload_file(explorer, "thumb.png", content, upload_id=3)
    assert explorer.frame.menu[1]["names"] == ["thumb", "thumb (2)"] and explorer.print_.name == "thumb"
    assert upload_file(explorer, "notes.png", b"no image", upload_id=4)["action_error"].startswith(
        "notes.png"
    )
    state = send_request(
        explorer, "upload", content, name="next.png", upload_id=5, size=len(content), continued=True
    )
    assert state["action_error"].startswith("notes.png")


def test_correction_applies_to_one_print_until_applied_to_group(explorer, prints):
    selection = send_request(explorer, "correct_print", polarity="light", dpi=450)["selection"]
    assert (selection["dpi"], selection["polarity"], selection["polaritySource"]) == (
        450,
        "light",
        "as stated",
    )
    assert np.array_equal(explorer.print_.image, 255 - prints[0].image)
    assert send_request(explorer, "select_print", first=1)["selection"]["polarity"] == "dark"
    explorer.choose(0)
    send_request(explorer, "correct_group")
    assert {print_.dpi for print_ in explorer.prints} == {450}
    send_request(explorer, "revert_correction")
    assert [print_.digest for print_ in explorer.prints] == [print_.digest for print_ in prints]
    assert (
        "dpi" in send_request(explorer, "correct_print", dpi=3)["action_error"] and explorer.print_.dpi == 500
    )


def test_code_loads_opened_files_with_their_corrections(prints, tmp_path):
    (tmp_path / "thumb.png").write_bytes(encode_png(prints[3].image))
    explorer = views.MinutiaeExplorer("sample", markup=None)
    send_request(explorer, "correct_print", dpi=450)
    assert np.array_equal(run_code(explorer)["minutiae"].table, explorer.minutiae.table)
    send_request(explorer, "open_path", path=str(tmp_path / "thumb.png"), dpi=550)
    send_request(explorer, "correct_print", polarity="light")
    variables = run_code(explorer)
    assert (variables["print_"].dpi, variables["print_"].inverted) == (550, True)
    assert np.array_equal(variables["minutiae"].table, explorer.minutiae.table)
    upload_file(explorer, "index.png", encode_png(prints[4].image))
    assert "read_print('index.png')" in explorer.code


def test_code_refers_to_objects_by_their_global_variable(prints, monkeypatch):
    explorer = views.MinutiaeExplorer(prints[3:], markup=None)
    monkeypatch.setattr(sys.modules["__main__"], "viewer", explorer, raising=False)
    assert np.array_equal(run_code(explorer, viewer=explorer)["minutiae"].table, explorer.minutiae.table)
    explorer = views.MinutiaeExplorer(prints[2], markup=None)
    monkeypatch.setattr(sys.modules["__main__"], "thumb", prints[2], raising=False)
    assert np.array_equal(run_code(explorer, thumb=prints[2])["minutiae"].table, explorer.minutiae.table)


def test_corrections_and_files_survive_change_of_collection(explorer, prints):
    send_request(explorer, "correct_print", dpi=450)
    upload_file(explorer, "thumb.png", encode_png(prints[1].image))
    send_request(explorer, "correct_print", dpi=550)
    send_request(explorer, "select_collection", path="sample")
    assert (explorer.print_.dpi, explorer.chooser.files["thumb"].dpi) == (500, 550)
    send_request(explorer, "select_collection", path="")
    assert (len(explorer.prints), explorer.print_.dpi) == (len(prints), 450)


def test_default_second_print_is_readable_and_of_same_group(prints, tmp_path):
    (tmp_path / "1_1.png").write_bytes(b"no image")
    for name, print_ in ("1_2", prints[0]), ("2_1", prints[3]):
        (tmp_path / f"{name}.png").write_bytes(encode_png(print_.image))
    explorer = views.ProtectionExplorer(tmp_path)
    assert (explorer.print_.name, explorer.second.name, explorer.error) == ("1_2", "2_1", "")
    for upload_id, name in enumerate("ab"):
        upload_file(explorer, f"{name}.png", encode_png(prints[4 + upload_id].image), upload_id)
    assert (explorer.print_.name, explorer.second.name) == ("b", "a")
