import io
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from image_forms import make_stripes, write_images

from fpwb import FpwbError
from fpwb.cli import main
from fpwb.io import download_dataset


class ArchiveHandler(BaseHTTPRequestHandler):
    """Respond with the next fault in `server.faults`, or else with a valid archive."""

    def do_GET(self):
        self.server.request_count += 1
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            self.send_error(fault)
        elif fault != "disconnect":
            content = b"<html>Moved</html>" if fault == "html" else self.server.archive
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:999] if fault == "truncate" else content)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("fpwb.io.downloads.RETRY_DELAYS_S", (0, 0, 0))
    make_stripes().save(image := io.BytesIO(), "TIFF")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for index in range(80):
            archive.writestr(f"{101 + index // 8}_{1 + index % 8}.tif", image.getvalue())
    with ThreadingHTTPServer(("127.0.0.1", 0), ArchiveHandler) as server:
        server.archive, server.faults, server.request_count = buffer.getvalue(), [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_fetch_downloads_only_missing_files(server, tmp_path, capsys):
    existing = write_images(tmp_path, "fvc2002/DB1_B/101_1.tif", period=7) / "fvc2002/DB1_B/101_1.tif"
    content = existing.read_bytes()
    assert main(["fetch", "fvc2002", "--out", str(tmp_path), "--site", server.url]) == 0
    assert "320 prints of 40 fingers" in capsys.readouterr().out and existing.read_bytes() == content
    assert download_dataset("fvc2002", tmp_path, server.url) == tmp_path / "fvc2002"
    assert server.request_count == 4


def test_download_retries_transient_faults_and_shows_progress(server, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    server.faults = [503, "disconnect", "truncate"]
    assert len(list(download_dataset("fvc2002", tmp_path, server.url).glob("*/*.tif"))) == 320
    assert server.request_count == 7 and "DB4_B.zip: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "fault, request_count, cause", [(404, 1, "404"), (500, 4, "500"), ("html", 4, "not a zip")]
)
def test_failed_download_reports_manual_procedure(fault, request_count, cause, server, tmp_path):
    server.faults = [fault] * 9
    with pytest.raises(FpwbError, match=f"DB1_B.zip could not be fetched .*{cause}.*extract it into .*DB1_B"):
        download_dataset("fvc2002", tmp_path / "data", server.url)
    assert server.request_count == request_count and not (tmp_path / "data").exists()
