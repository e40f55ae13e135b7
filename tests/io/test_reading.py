import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from fixtures import RELEASED
from hypothesis import given, settings
from hypothesis import strategies as st
from image_forms import LOSSLESS, as_wsq, decode_print, make_rings, make_rotated_writer
from PIL import Image, ImageOps

from fpwb import Fingerprint, FpwbError, open_dataset, read_print


@pytest.fixture(scope="module")
def image():
    return open_dataset("sample")[0].image[110:370, 90:330]


def encode_image(image, format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(image).save(file, format, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_formats_decode_identically(name, image, tmp_path):
    LOSSLESS[name](image, tmp_path / name)
    print_ = read_print(tmp_path / name)
    assert np.array_equal(print_.image, image)
    assert (print_.dpi, print_.dpi_source, print_.name) == (500, "assumed", name.rpartition(".")[0])


def test_read_1_bit_files_and_rotated_jpeg(image, tmp_path):
    for format in ("PNG", "TIFF", "BMP", "PPM"):
        assert np.array_equal(decode_print(encode_image(image > 128, format), "a").image, 255 * (image > 128))
    make_rotated_writer(quality=95)(image, tmp_path / "a.jpg")
    assert np.abs(read_print(tmp_path / "a.jpg").image - image.astype(int)).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(orientation, image):
    exif = Image.Exif()
    exif[274] = orientation
    content = encode_image(image, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert np.array_equal(decode_print(content, "a").image, expected)


@pytest.mark.parametrize("dtype, scale, shift", [("u4", 0x01010101, 0), ("i1", 1, -128), ("f8", 1, 0)])
def test_array_tiff_preserves_sign_and_dpi(dtype, scale, shift, image, tmp_path):
    array, path = (image.astype(int) * scale + shift).astype(dtype), tmp_path / "a.tif"
    tifffile.imwrite(path, array, resolution=(224, 224), resolutionunit="centimeter")
    print_ = read_print(path)
    assert np.corrcoef(print_.image.ravel(), image.ravel())[0, 1] > 0.999
    assert (print_.dpi, print_.dpi_source) == (569, "tag")
    tifffile.imwrite(path, array, append=True)
    with pytest.raises(FpwbError, match="several pages"):
        read_print(path)


def test_digest_matches_released_markup():
    assert (RELEASED / "markup" / f"{read_print(RELEASED / '001_1.png').digest}.json").exists()


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_tiff_rejects_page_after_thumbnail(dtype, image, tmp_path):
    for page in (image, image[::4, ::4]):
        tifffile.imwrite(tmp_path / "a.tif", page.astype(dtype), append=True)
    assert np.array_equal(read_print(tmp_path / "a.tif").image, image)
    tifffile.imwrite(tmp_path / "a.tif", image.astype(dtype), append=True)
    with pytest.raises(FpwbError, match="several pages"):
        read_print(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "period, tag, expected",
    [
        (7, None, (500, "assumed")),
        (12, None, (500, "assumed")),
        (14, None, (778, "ridges")),
        (18, None, (1000, "ridges")),
        (4.6, None, (256, "ridges")),
        (2.7, None, (150, "ridges")),
        (18, 72, (1000, "ridges")),
        (18, 1000, (1000, "tag")),
        (11, 600, (600, "tag")),
        (14, 500, (500, "tag")),
        (5.5, 500, (500, "tag")),
        (18, 500, (1000, "ridges")),
        (9, 1000, (500, "assumed")),
        (9, 300, (500, "assumed")),
    ],
)
def test_dpi_comes_from_consistent_tag_or_ridges(period, tag, expected):
    content = encode_image(make_rings(period), **({"dpi": (tag, tag)} if tag else {}))
    print_ = decode_print(content, "a.png")
    dpi, source = expected
    assert print_.dpi == pytest.approx(dpi, rel=0.04 if source == "ridges" else 0)
    assert (print_.dpi_source, bool(print_.guesses)) == (source, source != "tag")
    assert decode_print(content, "a.png", dpi=700).dpi == 700


@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG"])
def test_anisotropic_tag_resamples_to_square_pixels(format, image):
    anisotropic = cv2.resize(image, None, fx=1.2, fy=0.6, interpolation=cv2.INTER_AREA)
    exif = Image.Exif()
    exif[274] = 6
    for content in (
        encode_image(anisotropic, format, dpi=(600, 300)),
        encode_image(np.rot90(anisotropic), format, dpi=(300, 600), exif=exif),
    ):
        print_ = decode_print(content, "a")
        assert (print_.dpi, print_.dpi_source) == (600, "tag")
        assert np.corrcoef(print_.standard.ravel(), image.ravel())[0, 1] > 0.9


def test_consistent_tag_overrides_documented_dpi():
    def read_dpi(period, **tag):
        print_ = decode_print(encode_image(make_rings(period, 640)[:480], **tag), "1_1.png")
        return print_.dpi, print_.dpi_source

    assert read_dpi(18, dpi=(1000, 1000)) == (1000, "tag")
    assert read_dpi(9) == read_dpi(9, dpi=(96, 96)) == read_dpi(9, dpi=(1200, 1200)) == (500, "data set")


def test_similar_images_share_dpi_except_outliers(tmp_path):
    for index, period in enumerate([17, 18, 18, 19, 27]):
        Image.fromarray(make_rings(period)).save(tmp_path / f"{index}.png")
    resolutions = [print_.dpi for print_ in open_dataset(tmp_path)]
    assert len(set(resolutions[:4])) == 1 and resolutions == pytest.approx([1000] * 4 + [1500], rel=0.04)


def test_polarity_argument_overrides_detection():
    original = open_dataset("sample")[0].image
    content = encode_image(255 - original, dpi=(500, 500))
    guessed, stated = decode_print(content, "a"), decode_print(content, "a", polarity="dark")
    assert np.array_equal(guessed.image, original) and guessed.guesses == "light ridges (guessed)"
    assert np.array_equal(Fingerprint(255 - original, polarity=None).image, original)
    for print_ in stated, guessed.corrected(polarity="dark"):
        assert np.array_equal(print_.image, 255 - original)
        assert (print_.inverted, print_.polarity_source, print_.guesses) == (False, "argument", "")
    assert np.array_equal(guessed.corrected(600, "light").image, original)


def test_ambiguous_image_takes_collection_polarity(tmp_path):
    prints = open_dataset("sample")[:9]
    for index, pixels in enumerate([make_rings(9), *(print_.image for print_ in prints)]):
        Image.fromarray(255 - pixels).save(tmp_path / f"{index}.png")
    assert not read_print(tmp_path / "0.png").inverted
    assert all(print_.inverted for print_ in open_dataset(tmp_path, polarity=None))


def test_read_print_rejects_invalid_files(image, tmp_path):
    pages = encode_image(image, "TIFF", save_all=True, append_images=[Image.fromarray(image)])
    cases = {
        "empty": b"",
        "not an image": b"some text",
        "too small": encode_image(image[:9]),
        "several pages": pages,
        "ANSI/NIST-ITL.*open_dataset": b"1.001:177\x1d1.002:0400",
        "corrupt": b"%PDF-1.4",
        "read_minutiae": b"FMR\0 20\0",
    }
    contents = [
        encode_image(image, format) for format in ("PNG", "TIFF", "BMP", "JPEG", "PPM", "JPEG2000", "WEBP")
    ]
    for cause, content in [*cases.items(), *(("corrupt", data[: len(data) // 2]) for data in contents)]:
        (tmp_path / "bad.png").write_bytes(content)
        with pytest.raises(FpwbError, match=f"bad.png .*{cause}"):
            read_print(tmp_path / "bad.png")
    for path, cause in [
        (tmp_path / "none.png", "none.png cannot"),
        (tmp_path, "directory"),
        (image, "Fingerprint"),
    ]:
        with pytest.raises(FpwbError, match=cause):
            read_print(path)


def test_read_print_rejects_image_without_ridges(image):
    blocks = np.random.default_rng(0).integers(0, 256, (9, 9), np.uint8).repeat(70, 0).repeat(70, 1)
    with pytest.raises(FpwbError, match="blocks.png shows no ridges"):
        decode_print(encode_image(blocks), "blocks.png")
    blocks[-260:, :240] = image
    assert decode_print(encode_image(blocks), "blocks.png").dpi == 500


@pytest.mark.parametrize("side", [8000, 60000])
def test_oversized_image_is_rejected_from_header(side, image):
    content = bytearray(encode_image(image))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(FpwbError, match="limit of 50 million"):
        decode_print(content, "huge.png")


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["PNG", "TIFF", "BMP", "JPEG", "PPM", "WEBP"]),
    st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=3),
)
def test_corrupted_file_decodes_or_raises_fpwb_error(format, damage):
    content = bytearray(encode_image(make_rings(9, 64), format))
    for offset, value in damage.items():
        content[offset] = value
    try:
        assert decode_print(content, "damaged").image.dtype == np.uint8
    except FpwbError as error:
        assert str(error).startswith("damaged ")


def test_wsq_decodes_silently_and_rejects_truncation(image, capfd):
    pytest.importorskip("wsq")
    content = as_wsq(image)
    assert np.corrcoef(decode_print(content, "a.wsq").image.ravel(), image.ravel())[0, 1] > 0.98
    with pytest.raises(FpwbError, match="a.wsq is truncated"):
        decode_print(content[:2000], "a.wsq")
    assert capfd.readouterr() == ("", "")


def test_missing_wsq_decoder_reports_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "wsq", None)
    with pytest.raises(FpwbError, match="pip install wsq"):
        decode_print(b"\xff\xa0\xff\xa4", "a.wsq")


def test_reading_imports_no_heavy_library():
    code = "import sys, fpwb; fpwb.open_dataset, fpwb.read_minutiae; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "pandas", "scipy", "sklearn"} & set(loaded)


def test_read_real_wsq_and_jpeg_2000(real_data):
    pytest.importorskip("wsq")
    for rate in ("rate075", "rate225"):
        wsq, reference = (
            read_print(real_data(f"formats/wsq/{rate}.{suffix}")) for suffix in ("wsq", "decoded.webp")
        )
        assert np.array_equal(wsq.image, reference.image)
    tagged = read_print(real_data("formats/1000ppi.jp2"))
    assert (tagged.dpi, tagged.dpi_source) == (1000, "tag")
    assert Fingerprint(tagged.image, dpi=None).dpi == pytest.approx(1000, rel=0.15)


def test_read_real_tags_and_socofing(real_data):
    for name in ("a019_10", "b019_10"):
        assert read_print(real_data(f"minex/{name}.png")).dpi_source == "tag"
    framed = np.pad(read_print(real_data("nist4") / "f0001_01.png").image, 64, constant_values=255)
    assert decode_print(encode_image(framed, dpi=(500, 500)), "a").dpi_source == "tag"
    assert all(140 < read_print(path).dpi < 250 for path in real_data("socofing").glob("*.BMP"))
