import base64
import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pytest
import tifffile
from image_forms import make_stripes
from PIL import Image

from fpwb import FpwbError, open_dataset, read_print
from fpwb.io.decoding import MAX_THUMBNAIL_COUNT, decode_image
from fpwb.prints.mockups import filled_sheet


@pytest.fixture(scope="module")
def image():
    return open_dataset("sample")[0].image


def write_pdf(path, image, dpi, rotation=0, page_count=1):
    """Write a PDF whose pages each consist of the losslessly compressed image."""
    width, height = np.divide(image.shape[::-1], dpi) * 72
    with pdfium.PdfDocument.new() as document:
        for _ in range(page_count):
            page, scan = document.new_page(width, height), pdfium.PdfImage.new(document)
            scan.set_bitmap(pdfium.PdfBitmap.from_pil(Image.fromarray(image)))
            scan.set_matrix(pdfium.PdfMatrix().scale(width, height))
            page.insert_obj(scan)
            page.gen_content()
            page.set_rotation(rotation)
        document.save(path)
    return path


def test_heic_is_decoded_upright(tmp_path):
    """rings.heic stores this pattern rotated by 90 degrees, with the orientation that restores it."""
    y, x = np.indices((96, 128))
    expected = 128 + 100 * np.cos(2 * np.pi * np.hypot(x - 50, y - 30) / 9)
    (tmp_path / "IMG_1.HEIC").write_bytes(content := Path(__file__).with_name("rings.heic").read_bytes())
    assert np.abs(open_dataset(tmp_path)[0].image - expected).mean() < 5
    with pytest.raises(FpwbError, match="a.heic .*corrupt"):
        decode_image(io.BytesIO(content[:-200]), "a.heic")


@pytest.mark.parametrize("dpi, rotation", [(500, 0), (569, 0), (600, 90), (450, 180)])
def test_pdf_is_decoded_at_scan_resolution(dpi, rotation, image, tmp_path):
    print_ = read_print(write_pdf(tmp_path / "scan.pdf", np.rot90(image, rotation // 90), dpi, rotation))
    assert (print_.dpi, print_.dpi_source) == (dpi, "tag")
    assert np.array_equal(print_.image, image)


def test_pdf_resolution_includes_form_transform(image, tmp_path):
    with (
        pdfium.PdfDocument(write_pdf(tmp_path / "a.pdf", image, 250)) as scan,
        pdfium.PdfDocument.new() as pdf,
    ):
        form = scan.page_as_xobject(0, pdf).as_pageobject()
        form.transform(pdfium.PdfMatrix().scale(0.5, 0.5))
        page = pdf.new_page(*np.divide(scan[0].get_size(), 2))
        page.insert_obj(form)
        page.gen_content()
        pdf.save(tmp_path / "b.pdf")
    print_ = read_print(tmp_path / "b.pdf")
    assert print_.dpi == 500 and np.array_equal(print_.image, image)


def test_pdf_is_decoded_in_concurrent_threads(image, tmp_path):
    content = write_pdf(tmp_path / "a.pdf", image, 500).read_bytes()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: decode_image(io.BytesIO(content), "a.pdf")[0], range(24))
        assert all(np.array_equal(pixels, image) for pixels in results)


def test_pdf_without_single_scan_is_rejected(image, tmp_path):
    with pytest.raises(FpwbError, match="a.pdf has 2 pages"):
        read_print(write_pdf(tmp_path / "a.pdf", image, 500, page_count=2))
    with pdfium.PdfDocument.new() as document:
        document.new_page(595, 842)
        document.save(tmp_path / "b.pdf")
    with pytest.raises(FpwbError, match="b.pdf is a PDF without a scanned image"):
        read_print(tmp_path / "b.pdf")


def test_directory_of_scanned_pdf_sheets_opens(tmp_path):
    Image.fromarray(filled_sheet(open_dataset("sample")[:2], dpi=300)).save(
        tmp_path / "ann.pdf", resolution=300
    )
    prints = open_dataset(tmp_path)
    assert (prints.fingers, prints[0].dpi) == (["ann/right-thumb"] * 2, 300)


@pytest.mark.parametrize("prefix", [b"", b'"', b"\xef\xbb\xbf", b"data:image/png;base64,"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_base64_text_is_identified(prefix, encode):
    make_stripes().save(buffer := io.BytesIO(), "PNG")
    with pytest.raises(FpwbError, match="a.png is base64 text"):
        decode_image(io.BytesIO(prefix + encode(buffer.getvalue())), "a.png")


@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_tiff_thumbnail_count_is_limited(dtype, image, tmp_path):
    path, thumbnail = tmp_path / "a.tif", image[:8, :8].astype(dtype)
    for page in [image.astype(dtype), *[thumbnail] * MAX_THUMBNAIL_COUNT]:
        tifffile.imwrite(path, page, append=True)
    assert np.array_equal(read_print(path).image, image)
    tifffile.imwrite(path, thumbnail, append=True)
    with pytest.raises(FpwbError, match="several pages"):
        read_print(path)
