"""The command `enhance`."""

import numpy as np
import pytest
from command_line import SAMPLE, read_outputs, run_command, save_sample
from PIL import Image

import fpwb


@pytest.mark.parametrize("scale", [1, 2])
def test_enhance_keeps_size_and_dpi(tmp_path, scale):
    image = Image.fromarray(SAMPLE[0].image).resize((416 * scale, 480 * scale))
    image.save(tmp_path / "a.tif", dpi=(500 * scale,) * 2)
    assert run_command("enhance", tmp_path / "a.tif", "--out", tmp_path) == 0
    enhanced, truth = fpwb.read_print(tmp_path / "a.png"), SAMPLE[0].truth
    assert (round(enhanced.dpi), enhanced.dpi_source) == (500 * scale, "tag")
    assert enhanced.image.shape == image.size[::-1] and enhanced.image[0, 0] == 255
    assert np.mean((enhanced.standard < 128) == truth.ridges) > 0.85


def test_enhance_does_not_tag_estimated_dpi(tmp_path, capsys):
    assert run_command("enhance", save_sample(0, tmp_path / "in/a.png"), "--out", tmp_path) == 0
    assert fpwb.read_print(tmp_path / "a.png").dpi_guessed and "pass --dpi" in capsys.readouterr().out


def test_enhance_replaces_only_the_output_of_the_same_input(tmp_path, capsys):
    path, output = save_sample(0, tmp_path / "in/a.png"), tmp_path / "out"
    assert [run_command("enhance", path, "--out", output, "--dpi", dpi) for dpi in (600, 500)] == [0, 0]
    assert round(fpwb.read_print(output / "a.png").dpi) == 500
    before = read_outputs(path.parent), read_outputs(output)
    other = save_sample(3, tmp_path / "other/a.png")
    for source, directory in (path, path.parent), (output, output), (other, output):
        assert run_command("enhance", source, "--out", directory) == 1
        assert "exists and is kept" in capsys.readouterr().err
    assert (read_outputs(path.parent), read_outputs(output)) == before
    Image.new("L", (300, 300), 255).save(path)
    assert run_command("enhance", path, "--out", output) == 1
    assert "earlier output a.png is kept" in capsys.readouterr().err
