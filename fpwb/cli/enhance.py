"""The command `enhance`."""

import io
from argparse import Namespace
from functools import partial

import cv2
import numpy as np
from PIL import Image

from fpwb.cli.commands import report_errors
from fpwb.cli.inputs import open_images
from fpwb.cli.minutiae import list_input_ids, propose_stems
from fpwb.common import Failure, OutputDirectory, map_parallel
from fpwb.common.digests import hash_repr
from fpwb.core import Fingerprint
from fpwb.core.fingerprint import make_no_ridges_error
from fpwb.minutiae.stages import Extractor, enhance_ridges, estimate_field


def run_enhance(options: Namespace) -> int:
    extractor = Extractor.load(options.settings) if options.settings else Extractor()
    prints, output = open_images(options), OutputDirectory(options.out)
    results = map_parallel(partial(_encode_enhanced_png, extractor), prints, "Enhancing")
    input_ids, errors, guess_count = list_input_ids(prints), [], 0
    with output.acquire_lock():
        for input_id, stem, result in zip(input_ids, propose_stems(prints), results, strict=True):
            name, origin = f"{stem}.png", f"enhance: {hash_repr(input_id)}"
            is_earlier_output = output.get_origin(name) == origin
            if isinstance(result, Failure):
                errors.append(result.reason + f" Its earlier output {name} is kept." * is_earlier_output)
            elif (output.path / name).exists() and not is_earlier_output:
                errors.append(f"{output.path / name} exists and is kept; move it, or choose another --out.")
            else:
                output.write_file(name, result[0], private=True, origin=origin)
                guess_count += result[1]
    print(f"Saved {len(prints) - len(errors)} of {len(prints)} enhanced images in {options.out}.")
    if guess_count:
        print(f"{guess_count} have no dpi tag, because their dpi is an estimate; pass --dpi to tag them.")
    return report_errors(errors)


def _encode_enhanced_png(extractor: Extractor, print_: Fingerprint) -> tuple[bytes, bool]:
    """Return a PNG of the image's size, with dark ridges on white, and whether its dpi is an estimate."""
    if not (field := estimate_field(print_.standard, extractor)).mask.any():
        raise make_no_ridges_error(print_)
    image = np.where(field.per_pixel(field.mask), 127.5 * (1 - enhance_ridges(field, extractor)), 255)
    image = cv2.resize(image, print_.image.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 255)
    file, dpi_tag = io.BytesIO(), None if print_.dpi_guessed else (print_.dpi, print_.dpi)
    Image.fromarray(np.rint(image).astype(np.uint8)).save(file, "PNG", dpi=dpi_tag)
    return file.getvalue(), print_.dpi_guessed
