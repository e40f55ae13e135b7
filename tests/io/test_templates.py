"""Reading and writing every template format."""

import base64
import io
import json
import struct
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fixtures import RELEASED
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fpwb import FpwbError, Minutiae, extract_minutiae, match, open_dataset, read_minutiae
from fpwb.core.formats.writing import EXTENSIONS, encode_template

TWO_MINUTIAE = Minutiae([[100, 14, 90, 0, 0.9], [300.25, 20, 225, 1, 0.5]], 500, (400, 320))
SEEDED = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("templates")


def compute_angle_error(first, second):
    return np.abs((first - second + 180) % 360 - 180)


def save_and_read_bytes(minutiae, path):
    minutiae.save(path)
    return path.read_bytes()


def test_save_matches_manually_encoded_bytes(tmp_path):
    assert save_and_read_bytes(TWO_MINUTIAE, tmp_path / "a.xyt") == b"100 386 270 90\n300 380 45 50\n"
    assert save_and_read_bytes(TWO_MINUTIAE, tmp_path / "a.m1.xyt") == b"100 14 45 90\n300 20 112 50\n"
    start, image = b"FMR\0 20\0", "0000 0140 0190 00c5 00c5 0100 00004602"
    iso = bytes.fromhex(f"0000002a {image} 4064000e405a 812c0014a032 0000")
    ansi = bytes.fromhex(f"002c 0103 0000 {image} 4064000e2d5a 812c00147032 0000")
    assert (
        save_and_read_bytes(TWO_MINUTIAE, tmp_path / "a.iso"),
        save_and_read_bytes(TWO_MINUTIAE, tmp_path / "a.ANSI"),
    ) == (
        start + iso,
        start + ansi,
    )
    TWO_MINUTIAE.save(tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv").iloc[1].tolist() == [
        300.25,
        20,
        225,
        "bifurcation",
        0.5,
        500,
        320,
        400,
        1,
    ]


ROW = st.tuples(
    st.floats(0, 1999), st.floats(0, 1499), st.floats(0, 359.99), st.integers(0, 2), st.floats(0, 1)
)


@pytest.mark.parametrize("format", EXTENSIONS)
@SEEDED
@given(st.lists(ROW, max_size=4), st.sampled_from([250, 500, 569, 1000]))
def test_round_trip_is_within_quantization_error(directory, format, rows, dpi):
    saved = Minutiae(rows, dpi, (1500, 2000))
    saved.save(directory / "a", format)
    if format in ("xyt", "xyt-m1", "nbis-py"):  # These are always at 500 dpi.
        table = saved.table.astype(float)
        table[:, :2] = (table[:, :2] + 0.5) * (500 / dpi) - 0.5
        table = sorted(table, key=lambda row: tuple(np.rint(row[:2]))) if format == "nbis-py" else table
        saved = Minutiae(table, 500, (round(1500 * 500 / dpi), round(2000 * 500 / dpi)))
    is_xyt = "xyt" in format
    loaded = (
        read_minutiae(directory / "a", format, shape=saved.shape)
        if is_xyt
        else read_minutiae(directory / "a")
    )
    assert len(loaded) == len(saved)
    assert (np.abs(loaded.points - saved.points) <= 0.5001).all() and (
        compute_angle_error(loaded.angle_deg, saved.angle_deg) < 1.01
    ).all()
    assert np.allclose(loaded.quality, saved.quality, atol=0.016)
    assert is_xyt or list(loaded.kind) == list(saved.kind)
    if rows and format in ("csv", "iso", "ansi"):
        assert (loaded.dpi, loaded.shape) == (dpi, saved.shape)
    assert format != "csv" or np.array_equal(loaded.table, saved.table)


MIN_LISTING = (
    b"Image (w,h) 320 400\n\n1 Minutiae Detected\n\n   0 :  100,   14 :  8 :  0.900 :RIG : DIS :  1\n"
)


@pytest.mark.parametrize("format", [*EXTENSIONS, "min"])
@settings(SEEDED, max_examples=80)
@given(
    st.dictionaries(st.integers(0, 199), st.integers(0, 255), max_size=3),
    st.none() | st.integers(0, 99),
    st.binary(),
)
def test_corrupt_content_parses_or_raises_fpwb_error(directory, format, mutations, length, tail):
    content = bytearray(
        MIN_LISTING
        if format == "min"
        else save_and_read_bytes(TWO_MINUTIAE, directory / f"a{EXTENSIONS[format]}")
    )
    for position, value in mutations.items():
        content[position % len(content)] = value
    (directory / "damaged").write_bytes(content if length is None else content[:length] + tail)
    try:
        assert np.isfinite(read_minutiae(directory / "damaged", format, shape=(400, 320)).table).all()
    except FpwbError as error:
        assert "damaged" in str(error)


def test_min_directions_run_clockwise_from_north(tmp_path):
    (tmp_path / "a.min").write_bytes(MIN_LISTING)
    loaded = read_minutiae(tmp_path / "a.min")
    assert np.allclose(loaded.table, [[100, 14, 0, 0, 0.9]]) and loaded.shape == (400, 320)


def test_xyt_requires_explicit_convention(tmp_path):
    TWO_MINUTIAE.save(tmp_path / "a.xyt")
    for format, message in {None: "which .xyt convention", "xyt": "shape", "xyt-m1": "above 179"}.items():
        with pytest.raises(FpwbError, match=message):
            read_minutiae(tmp_path / "a.xyt", format)


def test_read_accepts_spreadsheet_export(tmp_path):
    text = "Left thumb\r\n\r\nKind;X;Y;Angle (deg);Quality\r\n"
    text += "Ending;100;14;90;90%\r\n;;;;\r\nBIF;300,25;20;-135;0,5"
    (tmp_path / "a.csv").write_bytes(text.encode("utf-16"))
    assert np.array_equal(read_minutiae(tmp_path / "a.csv").table, TWO_MINUTIAE.table)


@pytest.mark.parametrize(
    "text, message",
    [
        ("x;y;angle_deg\n1.234;5;6", "thousands"),
        ("x,y,angle_deg\n1,,6", "line 2: y must be a number"),
        ("x,y,angle_deg\n1,5,2,5,6", "line 2, has more cells"),
        ("x,y,angle_rad_cw\n1,2,270", "must be in radians"),
        ("x,y,angle_deg,kind\n1,2,3,1", "kind must be .*'1'"),
        ("x,y,angle_deg,quality\n1,2,3,80", "quality must be .*'80'"),
        ("image,x,y,angle_deg\na,1,2,3\nb,1,2,3", "several images"),
        ("x,y,angle_deg,format_version\n1,2,3,2", "upgrade"),
        ("x,y,angle_deg,dpi\n1,2,3,500\n1,2,3,1000", "line 3: dpi must be the same"),
        ("x,y,angle_deg,dpi\n1,2,3,0", "dpi"),
    ],
)
def test_read_rejects_invalid_or_ambiguous_csv(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(FpwbError, match=f"a.csv.*{message}"):
        read_minutiae(tmp_path / "a.csv")


def test_failed_save_preserves_existing_file(tmp_path):
    before = save_and_read_bytes(TWO_MINUTIAE, tmp_path / "a.iso")
    for rows, message in [
        (np.zeros((256, 5)), "255"),
        ([[-3, 0, 0, 0, 1]], "from 0"),
    ]:
        with pytest.raises(FpwbError, match=message):
            Minutiae(rows).save(tmp_path / "a.iso")
    assert (tmp_path / "a.iso").read_bytes() == before


def test_nbis_py_matches_exported_template(tmp_path):
    nbis = pytest.importorskip("nbis")
    options = {"get_center": False, "check_fingerprint": False, "compute_nfiq2": False}
    extractor = nbis.new_nbis_extractor(nbis.NbisExtractorSettings(min_quality=0.0, ppi=500.0, **options))

    def extract_with_nbis(print_):
        Image.fromarray(print_.image).save(png := io.BytesIO(), "PNG")
        return extractor.extract_minutiae(png.getvalue())

    print_, other = open_dataset("sample")[[0, 3]]
    exported = extractor.load_iso_19794_2_2005(
        save_and_read_bytes(extract_minutiae(print_), tmp_path / "a.nbis.iso")
    )
    assert exported.compare(extract_with_nbis(print_)) > 80 > 40 > exported.compare(extract_with_nbis(other))
    (tmp_path / "b.iso").write_bytes(extract_with_nbis(print_).to_iso_19794_2_2005())
    expected = [[minutia.x(), minutia.y(), minutia.angle()] for minutia in extract_with_nbis(print_).get()]
    assert read_minutiae(tmp_path / "b.iso").table[:, :3].tolist() == expected


@pytest.mark.parametrize(
    "name, steps", [("iso19794p2v2005", 256), ("iso19794p2v2011", 256), ("ansi378v2009", 180)]
)
def test_read_matches_standard_sample_records(name, steps, real_data):
    path = real_data(f"formats/templates/{name}-sample.dat")
    for view, finger in enumerate(json.loads(path.with_suffix(".json").read_text())["fingerprints"]):
        loaded, expected = read_minutiae(path, view=view), pd.DataFrame(finger["minutiae"])
        numbers = expected[["positionX", "positionY", "angle", "quality"]] * [1, 1, 360 / steps, 0.01]
        assert np.allclose(loaded.table[:, [0, 1, 2, 4]], numbers)
        assert (list(loaded.kind), loaded.dpi, loaded.shape) == (
            list(expected["type"].str.lower().replace("either", "other")),
            500,
            (512, 512),
        )
    with pytest.raises(FpwbError, match="2 finger views"):
        read_minutiae(path)


def test_third_party_formats_agree(real_data):
    iso, ansi = (
        read_minutiae(real_data(f"formats/templates/fmr.{suffix}"), view=0)
        for suffix in ("iso2005", "ansi2004")
    )
    assert len(iso) == 27 and np.array_equal(iso.points, ansi.points)
    assert compute_angle_error(iso.angle_deg, ansi.angle_deg).max() <= 2
    listing, m1 = (
        read_minutiae(real_data(f"formats/nbis/fvc2000-DB1_B-101_1.{suffix}")) for suffix in ("min", "m1.xyt")
    )
    assert len(listing) == 20 and np.array_equal(listing.points, m1.points)
    assert compute_angle_error(listing.angle_deg, m1.angle_deg).max() < 2 and np.allclose(
        listing.quality, m1.quality, atol=0.011
    )
    with pytest.raises(FpwbError, match="version '020'"):
        read_minutiae(real_data("formats/templates/ansi378v2004-sample.dat"))


@pytest.fixture(scope="module")
def template():
    return read_minutiae(RELEASED / "001_1.csv")


def test_e957c83_csv_round_trips(template, tmp_path):
    assert (len(template), template.dpi, template.dpi_guessed, template.finger) == (62, 500, False, "001")
    assert save_and_read_bytes(template, tmp_path / "a.csv") == (RELEASED / "001_1.csv").read_bytes()


def test_read_parses_manually_encoded_second_editions():
    def parse_body(body, version=b"030", padding=0):
        header = b"FMR\0" + version + b"\0" + struct.pack(">I", 12 + len(body))
        minutiae = read_minutiae(header + body + bytes(padding))
        return minutiae.table.tolist(), minutiae.dpi, minutiae.shape

    # One quality score, one certificate, and minutiae of five bytes.
    view = bytes(14) + bytes.fromhex(
        "01 5a00000000 01 000001 0200 018a 018a 00 0140 0190 50 01 4064000e40 0000"
    )
    iso = bytes.fromhex("0001 01") + struct.pack(">I", 4 + len(view)) + view
    ansi = bytes.fromhex("01030000 00 0000 01 00 0200005a00000000 0140 0190 018a 018a 01 4064000e2dfe 0000")
    expected = ([[100, 14, 90, 0, 1]], 1000, (400, 320))
    for padding in (0, 1, 500):
        assert parse_body(iso, padding=padding) == parse_body(ansi, padding=padding) == expected
    assert parse_body(ansi, b"035") == expected


@pytest.mark.parametrize("pixel", [25.4 / 500, 2.54 / 500, 1 / 400], ids=["mm", "cm", "fractions"])
@pytest.mark.parametrize("count", [8, 62])
def test_read_rejects_non_pixel_coordinates(pixel, count, template, tmp_path):
    table = template.to_frame().sample(count, random_state=0)
    table.assign(x=table.x * pixel, y=table.y * pixel).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(FpwbError, match="a.csv.*millimeters"):
        read_minutiae(tmp_path / "a.csv")


def test_read_rejects_radians_under_degree_heading(template, tmp_path):
    template.to_frame().assign(angle_deg=np.radians(template.angle_deg)).to_csv(
        tmp_path / "a.csv", index=False
    )
    with pytest.raises(FpwbError, match="radians"):
        read_minutiae(tmp_path / "a.csv")


@pytest.mark.parametrize("format", [format for format in EXTENSIONS if format != "xyt"])
def test_every_format_preserves_scale(format, template, tmp_path):
    large = Minutiae(template.table * [2, 2, 1, 1, 1], 1000, (2 * template.shape[0], 2 * template.shape[1]))
    large.save(path := tmp_path / f"a{EXTENSIONS[format]}")
    assert match(read_minutiae(path), template) > 0.8 * match(template, template)


def test_csv_preserves_dpi_guessed(template, tmp_path):
    replace(template, dpi=612, dpi_guessed=True).save(tmp_path / "guessed.csv")
    template.to_frame().to_csv(tmp_path / "bare.csv", index=False)
    for name, dpi in {"guessed.csv": 612, "bare.csv": 500}.items():
        loaded, overridden = read_minutiae(tmp_path / name), read_minutiae(tmp_path / name, dpi=569)
        assert (loaded.dpi, loaded.dpi_guessed, overridden.dpi, overridden.dpi_guessed) == (
            dpi,
            True,
            569,
            False,
        )


def test_save_replaces_only_templates(tmp_path):
    for name in ("a.csv", "a.iso", "a.xyt"):
        assert save_and_read_bytes(TWO_MINUTIAE, tmp_path / name) != save_and_read_bytes(
            TWO_MINUTIAE[:1], tmp_path / name
        )
    for content in ("name,class\na,L\n", "image,x,y,angle_deg\na,1,2,3\nb,1,2,3\n"):
        (tmp_path / "user.csv").write_text(content)
        with pytest.raises(FpwbError, match="user.csv exists"):
            TWO_MINUTIAE.save(tmp_path / "user.csv")
        assert (tmp_path / "user.csv").read_text() == content


def test_version_0_2_0_templates_open_completely():
    directory = RELEASED / "0.2.0" / "templates"
    expected = read_minutiae(directory / "001_1.csv")
    assert (len(expected), expected.dpi, expected.shape) == (61, 500, (480, 416))
    np.testing.assert_allclose(expected.table[0], [256.19345, 60.398285, 160.06483, 0, 0.994571])
    for format, suffix in EXTENSIONS.items():
        path = directory / f"001_1{suffix}"
        loaded = read_minutiae(path, format, shape=expected.shape if "xyt" in format else None)
        nearest = expected[np.linalg.norm(loaded.points[:, None] - expected.points, axis=2).argmin(axis=1)]
        assert (len(loaded), loaded.dpi) == (61, 500) and np.abs(loaded.points - nearest.points).max() <= 0.5
        assert compute_angle_error(loaded.angle_deg, nearest.angle_deg).max() <= 1
        assert "xyt" in format or list(loaded.kind) == list(nearest.kind)
        np.testing.assert_allclose(loaded.quality, nearest.quality, atol=0.016)
        assert encode_template(expected.template_record, "a", format) == path.read_bytes()
    guessed = read_minutiae(directory / "guessed.csv")
    assert (guessed.dpi, guessed.dpi_guessed, guessed.digest) == (612, True, expected.digest)
    assert len(read_minutiae(directory / "empty.csv")) == 0


@pytest.mark.parametrize(
    ("convention", "angle"),
    [("deg_ccw", 90), ("deg_cw", 270), ("rad_ccw", np.pi / 2), ("rad_cw", -np.pi / 2)],
)
def test_csv_angle_requires_stated_convention(convention, angle):
    content = f"x,y,angle\n100,14,{angle}".encode()
    for heading in (b"angle", b"Angle (rad)"):
        with pytest.raises(FpwbError, match="unit and sense.*angle_deg_cw.*angle_convention"):
            read_minutiae(content.replace(b"angle", heading))
    by_heading = read_minutiae(content.replace(b"angle", f"angle_{convention}".encode()))
    assert by_heading.angle_deg == read_minutiae(content, angle_convention=convention).angle_deg == 90


def test_angle_convention_is_rejected_for_other_formats():
    with pytest.raises(FpwbError, match="only to CSV"):
        read_minutiae(MIN_LISTING, angle_convention="deg_cw")


@pytest.mark.parametrize("format", ["iso", "ansi"])
@pytest.mark.parametrize("dpi", [100, 1270, 2540, 5000])
def test_record_resolution_round_trips(format, dpi):
    loaded = read_minutiae(encode_template(replace(TWO_MINUTIAE, dpi=dpi).template_record, "a", format))
    assert (loaded.dpi, loaded.dpi_guessed, len(loaded)) == (dpi, False, 2)


def test_unconfirmed_500_ppcm_requires_dpi():
    content = encode_template(TWO_MINUTIAE.template_record, "a", "iso").replace(b"\0\xc5", (500).to_bytes(2))
    with pytest.raises(FpwbError, match="500 x 500 px/cm.*pass dpi"):
        read_minutiae(content)
    assert read_minutiae(content, dpi=1270).dpi == 1270


@pytest.mark.parametrize("format", ["iso", "ansi", "nbis-py"])
def test_record_accepts_only_zero_padding(format):
    content = encode_template(TWO_MINUTIAE.template_record, "a", format)
    assert read_minutiae(content + bytes(1000)).digest == read_minutiae(content).digest
    for invalid in (content + b"\0\1", content[:-1]):
        with pytest.raises(FpwbError, match="length field"):
            read_minutiae(invalid)


@pytest.mark.parametrize("buffer_type", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("name", ["a.csv", "a.iso", "a.ansi"])
def test_bytes_parse_like_the_file(buffer_type, name, tmp_path):
    loaded = read_minutiae(buffer_type(save_and_read_bytes(TWO_MINUTIAE, tmp_path / name)))
    assert (loaded.digest, loaded.dpi, loaded.shape) == (
        read_minutiae(tmp_path / name).digest,
        500,
        (400, 320),
    )


def test_base64_text_is_identified_without_being_echoed(template, tmp_path):
    encoded = base64.b64encode(encode_template(template.template_record, "a", "iso"))
    (tmp_path / "a.txt").write_bytes(b'"' + encoded + b'"\n')
    for argument in (encoded, encoded.decode(), tmp_path / "a.txt"):
        with pytest.raises(FpwbError, match="is base64 text") as error:
            read_minutiae(argument)
        assert encoded[:12].decode() not in str(error.value)


@pytest.mark.parametrize("size", ["320 400", "400 320"])
def test_mnt_angles_are_clockwise_radians(size, tmp_path):
    content = f"101_1\r\n2 {size}\r\n100 14 4.712389 0.9\r\n300 390 0.785398\r\n".encode()
    (tmp_path / "101_1.mnt").write_bytes(content)
    for loaded in (read_minutiae(content), open_dataset(tmp_path)[0]):
        np.testing.assert_allclose(loaded.table, [[100, 14, 90, 2, 0.9], [300, 390, 315, 2, 1]], atol=1e-3)
        assert (loaded.shape, loaded.dpi_guessed) == ((400, 320), True)
    with pytest.raises(FpwbError, match="the 3 minutiae of its header"):
        read_minutiae(content.replace(b"\n2 ", b"\n3 "))


def test_oversized_template_is_rejected_before_parsing(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"x,y,angle_deg\n" + b"invalid,2,3\n" * 100_000)
    for read in (read_minutiae, open_dataset):
        with pytest.raises(FpwbError, match="limit of 1 MB"):
            read(path)


def test_dataset_rejects_formats_that_disagree(template, tmp_path):
    for suffix in EXTENSIONS.values():
        replace(template, dpi=569).save(tmp_path / f"1_1{suffix}")
    assert [minutiae.digest for minutiae in open_dataset(tmp_path)] == [template.digest]
    replace(template, table=template.table + (9, 0, 0, 0, 0), dpi=569).save(tmp_path / "1_1.iso")
    with pytest.raises(FpwbError, match="1_1.csv and .*1_1.iso have different minutiae"):
        open_dataset(tmp_path)
