import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from image_forms import make_stripes
from PIL import Image

from fpwb import FpwbError, open_dataset, read_print
from fpwb.io.interchange import MAX_IMAGE_COUNT, parse_images

PIXELS = np.array(make_stripes(size=(80, 64)))


def encode_png(pixels=PIXELS):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def encode_tagged_record(record_type, fields):
    body = b"".join(b"\x1d%d.%03d:%s" % (record_type, *field) for field in fields.items()) + b"\x1c"
    prefix = b"%d.001:" % record_type
    return prefix + b"%08d" % (len(prefix) + 8 + len(body)) + body


def encode_image_record(record_type, position, unit=1, resolution=(500, 500), pixels=PIXELS):
    values = {6: pixels.shape[1], 7: len(pixels), 8: unit, 9: resolution[0], 10: resolution[1], 13: position}
    fields = {number: b"%d" % value for number, value in values.items()}
    fields |= {11: b"PNG", 20: b"Card of 1999: see 14.999: above", 999: encode_png(pixels)}
    return record_type, encode_tagged_record(record_type, fields)


def encode_ansi_nist(*records):
    records = [(2, encode_tagged_record(2, {2: b"00", 3: b"Born 1999: Leeds"})), *records]
    index = b"1\x1f%d" % len(records) + b"".join(b"\x1e%d\x1f00" % record_type for record_type, _ in records)
    return encode_tagged_record(1, {2: b"0400", 3: index, 12: b"19.69"}) + b"".join(
        data for _, data in records
    )


def encode_iso(year, positions, unit=1, resolution=(500, 500), is_compressed=False, pixels=PIXELS):
    data, compression = (
        (encode_png(pixels), 5 if year == 2005 else 6) if is_compressed else (pixels.tobytes(), 0)
    )
    size, sampling = pixels.shape[::-1], struct.pack(">B4HBB", unit, 1000, 1000, *resolution, 8, compression)
    if year == 2005:
        headers = (struct.pack(">I5BHHx", 14 + len(data), code, 1, 1, 80, 0, *size) for code in positions)
        body = b"".join(header + data for header in headers)
        length = (32 + len(body)).to_bytes(6)
        return (
            b"FIR\x00010\0" + length + struct.pack(">HHB", 0, 31, len(positions)) + sampling + bytes(2) + body
        )
    metadata = bytes(14) + b"\2" + bytes(10) + b"\1" + bytes(3)  # Two quality blocks and one certification.
    image = sampling + struct.pack(">BHHI", 0, *size, len(data)) + data + b"extended data"
    views = (metadata + bytes([code, 0]) + image for code in positions)
    body = b"".join((4 + len(view)).to_bytes(4) + view for view in views)
    return (
        b"FIR\x00020\0" + struct.pack(">IHBB", 16 + len(body), len(positions), 1, len(set(positions))) + body
    )


TYPE_4_RECORD = 4, struct.pack(">IBBB6xHHB", 18 + PIXELS.size, 1, 3, 1, 80, 64, 0) + PIXELS.tobytes()
ANSI_NIST = encode_ansi_nist(
    TYPE_4_RECORD,
    encode_image_record(14, 11, 2, (394, 394)),
    (14, encode_tagged_record(14, {13: b"5", 18: b"5\x1fXX"})),  # An amputated finger.
    encode_image_record(13, 0, 1, (600, 600)),
)


def test_open_ansi_nist_file(tmp_path):
    (tmp_path / "ann.eft").write_bytes(ANSI_NIST)
    (tmp_path / "truncated.an2").write_bytes(ANSI_NIST[:999])
    prints = open_dataset(tmp_path, polarity="dark")
    assert {print_.name: (print_.finger, print_.impression, print_.dpi) for print_ in prints[:3]} == {
        "ann_right-thumb_1": ("ann/right-thumb", 1, 500),
        "ann_right-thumb_2": ("ann/right-thumb", 2, 1000),
        "ann_print_1": (None, None, 600),
    }
    assert all(np.array_equal(print_.image, PIXELS) for print_ in prints[:3])
    with pytest.raises(FpwbError, match="truncated.an2 is corrupt"):
        prints[3]


@pytest.mark.parametrize("name", ["a.an2", "a.iso"])
def test_anisotropic_resolution_is_resampled(name, tmp_path):
    original = open_dataset("sample")[0].image
    options = {"resolution": (1000, 500), "pixels": original.repeat(2, axis=1)}
    ansi_nist = encode_ansi_nist(encode_image_record(14, 2, **options))
    (tmp_path / name).write_bytes(ansi_nist if name == "a.an2" else encode_iso(2011, [2], **options))
    (print_,) = open_dataset(tmp_path)
    assert (print_.dpi, print_.dpi_source, print_.standard.shape) == (1000, "tag", original.shape)
    assert np.corrcoef(print_.standard.ravel(), original.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("year", [2005, 2011])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_read_iso_record_with_one_image(year, is_compressed, tmp_path):
    (tmp_path / "7_2.iso").write_bytes(encode_iso(year, [2], 2, (224, 224), is_compressed) + bytes(9))
    for print_ in read_print(tmp_path / "7_2.iso"), open_dataset(tmp_path)[0]:
        assert (print_.name, print_.finger, print_.dpi, print_.dpi_source) == ("7_2", "7", 569, "tag")
        assert np.array_equal(print_.original, PIXELS)  # Plain stripes have no defined polarity.


@pytest.mark.parametrize("year", [2005, 2011])
def test_open_iso_record_with_several_images(year, tmp_path):
    (tmp_path / "ann.fir").write_bytes(encode_iso(year, [2, 2, 7, 13]))
    prints = open_dataset(tmp_path)
    assert prints.fingers == ["ann/right-index", "ann/right-index", "ann/left-index", None]
    assert prints.impressions == [1, 2, 1, None] and np.array_equal(prints[2].image, PIXELS)
    with pytest.raises(FpwbError, match="4 images; open it with open_dataset"):
        read_print(tmp_path / "ann.fir")


def test_image_count_is_limited():
    with pytest.raises(FpwbError, match=f"1 to {MAX_IMAGE_COUNT} fingerprint"):
        parse_images(encode_ansi_nist(*[TYPE_4_RECORD] * (MAX_IMAGE_COUNT + 1)), "a.an2")


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from([ANSI_NIST, encode_iso(2005, [1, 2]), encode_iso(2011, [1, 2])]),
    st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=3),
)
def test_corrupted_file_parses_or_raises_fpwb_error(content, mutations):
    mutated = bytes(mutations.get(offset, value) for offset, value in enumerate(content))
    try:
        assert all(image.content in mutated for image in parse_images(mutated, "corrupted"))
    except FpwbError as error:
        assert str(error).startswith("corrupted ")


def test_open_real_ansi_nist_files(real_data):
    prints = open_dataset(real_data("formats/ansi-nist"))
    assert (len(prints), prints.fingers.count(None)) == (22, 7)
    raw = prints["type-9-14-m1_left-middle_1"]
    assert (raw.image.shape, raw.dpi, raw.dpi_source) == ((768, 800), 500, "tag")


def test_read_real_iso_record(real_data):
    path = real_data("formats/iso-19794-4/info_left_index_registration_jp2000.iso")
    content, print_ = path.read_bytes(), read_print(path)
    expected = Image.open(io.BytesIO(content[content.index(b"jP  ") - 4 :]))
    assert np.array_equal(print_.image, expected) and (print_.dpi, print_.dpi_source) == (500, "tag")
