"""Download the public B sets of FVC2000, FVC2002 and FVC2004."""

import io
import shutil
import tempfile
import time
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

from tqdm import tqdm

from fpwb.common import FpwbError, PathLike, write_file
from fpwb.io.decoding import decode_image
from fpwb.io.sources import list_members

NAMES = ("fvc2000", "fvc2002", "fvc2004")
OFFICIAL_SITE = "http://bias.csr.unibo.it"
RETRY_DELAYS_S = (1, 2, 4)
TIMEOUT_S = 30
_FILE_NAMES = [f"{finger}_{impression}.tif" for finger in range(101, 111) for impression in range(1, 9)]


def download_dataset(name: str, directory: PathLike = "data", site: str = OFFICIAL_SITE) -> Path:
    """Download the missing images of the four B sets of an FVC edition. No existing file is replaced.

    fpwb has no checksums for the archives, so it checks that each contains the 80 expected, decodable
    images. Timeouts, server errors and incomplete transfers are retried three times.

    Parameters
    ----------
    name : {"fvc2000", "fvc2002", "fvc2004"}
        Edition of the Fingerprint Verification Competition.
    directory : str or path-like
        Parent of the output directory.
    site : str
        Base URL of the official site or of a mirror.

    Returns
    -------
    Path
        The output directory, `directory`/`name`.

    Raises
    ------
    FpwbError
        If an archive cannot be downloaded, or is invalid.
    """
    if name not in NAMES:
        raise FpwbError(f"name must be one of {', '.join(NAMES)}; got {name!r}.")
    root = Path(directory).expanduser().absolute() / name
    for target in (root / f"DB{number}_B" for number in range(1, 5)):
        if missing_names := [file_name for file_name in _FILE_NAMES if not (target / file_name).exists()]:
            images = _download_with_retries(f"{site.rstrip('/')}/{name}/Downloads/{target.name}.zip", target)
            for file_name in missing_names:
                write_file(target / file_name, images[file_name])
    return root


def _download_with_retries(url: str, target: Path) -> dict[str, bytes]:
    delays = list(RETRY_DELAYS_S)
    while True:
        try:
            return _download_images(url)
        except (OSError, HTTPException, ValueError, KeyError) as error:
            is_permanent = isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429)
            if is_permanent or not delays:
                reason = "not a zip of the 80 images" if isinstance(error, FpwbError | KeyError) else error
                hint = f"download and extract it into {target}"
                raise FpwbError(f"{url} could not be fetched ({reason}); {hint}.") from error
            time.sleep(delays.pop(0))


def _download_images(url: str) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as directory, urlopen(url, timeout=TIMEOUT_S) as response:
        archive = Path(directory, url.rpartition("/")[2])
        progress = tqdm.wrapattr(response, "read", response.length, desc=archive.name, disable=None)
        with progress as stream, archive.open("wb") as file:
            shutil.copyfileobj(stream, file)
        members = {member.location.name.lower(): member for member in list_members(archive)}
        images = {file_name: members[file_name].read() for file_name in _FILE_NAMES}
    for file_name, content in images.items():
        decode_image(io.BytesIO(content), file_name)
    return images
