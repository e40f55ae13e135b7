import pytest
from command_line import SAMPLE, run_command, save_sample
from fixtures import RELEASED
from PIL import Image

import fpwb


def test_match_accepts_images_and_templates(tmp_path, capsys):
    first, mate, non_mate = (save_sample(index, tmp_path / f"{index}.png") for index in (0, 1, 3))
    fpwb.extract_minutiae(SAMPLE[1]).save(tmp_path / "mate.iso")
    scores = []
    for second in (mate, tmp_path / "mate.iso", non_mate):
        assert run_command("match", first, second) == 0
        scores.append(float(capsys.readouterr().out.split()[0]))
    assert min(scores[:2]) > scores[2]
    Image.new("L", (300, 300), 255).save(non_mate)
    assert run_command("match", first, non_mate) == 2 and capsys.readouterr().out == ""


def read_score(capsys, *arguments):
    assert run_command("match", *arguments) == 0
    return float(capsys.readouterr().out.split()[0])


def test_match_uses_template_resolution(tmp_path, capsys):
    image = Image.fromarray(SAMPLE[1].image)
    image.resize((2 * image.width, 2 * image.height), Image.BICUBIC).save(
        tmp_path / "b.png", compress_level=1
    )
    minutiae, scores = fpwb.extract_minutiae(SAMPLE[0]), []
    for name in ("a.csv", "a.iso", "a.xyt", "a.m1.xyt", "a.nbis.iso"):
        minutiae.save(tmp_path / name)
        scores.append(read_score(capsys, tmp_path / name, tmp_path / "b.png", "--dpi", 1000))
    assert min(scores) > max(50, 0.8 * scores[0])


@pytest.mark.parametrize(
    "name, content, expected",
    [
        ("a.pdf", b"%PDF-1.4\0", "PDF"),
        ("a.csv", b"name,class", "x, y and angle_deg"),
        ("a.xyt", b"1 2 3", "NAME.m1.xyt"),
    ],
)
def test_match_explains_unreadable_file(name, content, expected, tmp_path, capsys):
    (tmp_path / name).write_bytes(content)
    assert run_command("match", tmp_path / name, RELEASED / "001_1.csv") == 2
    captured = capsys.readouterr().err
    assert expected in captured and "as CSV" not in captured and "format=" not in captured
