"""The command `minutiae`: resumable batch extraction into a directory.

An input keeps its output name across runs. An output's origin is "KEY COUNT": a hash of the image, the
settings and the code, and the number of minutiae. An output with the current key is not recomputed.
"""

import os
from argparse import Namespace
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path, PurePath
from typing import Any
from uuid import uuid4

import pandas as pd

from fpwb.cli.commands import report_errors
from fpwb.cli.inputs import open_images
from fpwb.common import Failure, FpwbError, NoRidgesError, OutputDirectory, Source, map_parallel, write_file
from fpwb.common.cache import compute_code_digest
from fpwb.common.digests import hash_repr
from fpwb.common.files import encode_csv, encode_json, read_json
from fpwb.core import Dataset, Record
from fpwb.core.formats.writing import EXTENSIONS, encode_template
from fpwb.io.catalog import OVERLAY_SUFFIX, make_unique_names
from fpwb.minutiae import Extraction, Extractor, extract_minutiae

SUMMARY_STEM = "fpwb-summary"
_MAX_STEM_BYTES = 220  # Most file systems allow 255 bytes, including the suffix.
_SUFFIXES = EXTENSIONS | {"overlay": OVERLAY_SUFFIX}


def run_minutiae(options: Namespace) -> int:
    if options.format not in EXTENSIONS:
        raise FpwbError(f"--format is {options.format!r}; it must be one of {', '.join(EXTENSIONS)}.")
    extractor = Extractor.load(options.settings) if options.settings else Extractor()
    formats = [options.format, "overlay"] if options.overlays else [options.format]
    prints, output = open_images(options), OutputDirectory(options.out)
    input_ids = list_input_ids(prints)
    indices = sorted({input_id: index for index, input_id in enumerate(input_ids)}.values())
    prints, input_ids = prints[indices], [input_ids[index] for index in indices]
    with output.acquire_lock() as staging:
        stems = _assign_stems(input_ids, propose_stems(prints), output)
        jobs = [(prints[i : i + 1], stem) for i, stem in enumerate(stems)]
        code_digest = compute_code_digest() or uuid4().hex
        write_outputs = partial(_write_outputs, output, staging, extractor, formats, code_digest)
        results = map_parallel(write_outputs, jobs, "Minutiae")
        rows, errors, root = [], [], _find_input_root(prints)
        for record, stem, result in zip(prints.records, stems, results, strict=True):
            if isinstance(result, Failure):
                errors.append(result.reason + _describe_earlier_outputs(output, stem))
                result = {"error": _shorten_path(errors[-1], record, root)}
            rows.append({"input": _shorten_path(str(record.source or record.name), record, root), **result})
        summary = pd.DataFrame(rows, columns=["input", "output", "minutiae", "dpi", "dpi_source", "error"])
        content = encode_csv(summary.astype({"minutiae": "Int64"}))
        summary_path = output.write_file(output.find_writable_name(f"{SUMMARY_STEM}.csv"), content)
    print(f"Saved the minutiae of {summary['error'].isna().sum()} of {len(summary)} prints in {options.out}.")
    print(f"They are listed in {summary_path}.")
    return report_errors(errors)


def list_input_ids(prints: Dataset) -> list[str]:
    """Return an identifier of each input that is equal for all paths to the same file."""
    return [record.source.make_key() if record.source else record.name for record in prints.records]


def _find_input_root(prints: Dataset) -> str:
    """Return the deepest directory that contains all input files; "" if they are on different drives."""
    directories = [os.path.abspath(record.source.path.parent) for record in prints.records if record.source]
    return os.path.commonpath(directories) if len({Path(path).anchor for path in directories}) == 1 else ""


def _shorten_path(text: str, record: Record, root: str) -> str:
    """Make the path of the file of `record` relative to `root` in `text`."""
    if not (record.source and root):
        return text
    path = record.source.path
    return text.replace(str(Source(path)), str(Source(Path(os.path.relpath(path, root)))))


def _describe_earlier_outputs(output: OutputDirectory, stem: str) -> str:
    """Return a sentence that names a failed input's files from earlier runs; "" if there are none."""
    names = [stem + suffix for suffix in dict.fromkeys(_SUFFIXES.values())]
    name_list = ", ".join(name for name in names if output.get_origin(name) is not None)
    return name_list and f" Its earlier output is kept, and may be out of date: {name_list}."


def propose_stems(prints: Dataset) -> list[str]:
    """Return the shortest stems that distinguish the inputs."""
    paths = [record.source.location for record in prints.records if record.source and not record.source.part]
    if len(paths) < len(prints) or len({path.anchor for path in paths}) != 1:
        return [PurePath(name).name for name in prints.names]
    root = os.path.commonpath([os.path.normpath(path.parent) for path in paths])
    return make_unique_names([PurePath(os.path.relpath(path, root)) for path in paths])


def _assign_stems(input_ids: list[str], proposals: list[str], output: OutputDirectory) -> list[str]:
    """Assign each input a permanent stem that collides with no existing file and no input of any run."""
    index_path = output.record_directory / "names.json"
    stems: dict[str, str] = {}
    with suppress(FpwbError):  # Without the index, existing files count as the user's.
        stems = read_json(index_path, "output names").get("names", {})
    suffixes, used_stems = _SUFFIXES.values(), [*stems.values(), SUMMARY_STEM]
    used_names = {(stem + suffix).casefold() for stem in used_stems for suffix in suffixes}

    def reserve_stem(proposal: str) -> str:
        while len(os.fsencode(PurePath(proposal).name)) > _MAX_STEM_BYTES:
            proposal = proposal[:-1]
        for number in count(1):
            stem = proposal if number == 1 else f"{proposal}~{number}"
            names = [stem + suffix for suffix in suffixes]
            if not any(name.casefold() in used_names or (output.path / name).exists() for name in names):
                break
        used_names.update(map(str.casefold, names))
        return stem

    for input_id, proposal in zip(input_ids, proposals, strict=True):
        if input_id not in stems:
            stems[input_id] = reserve_stem(proposal)
    write_file(index_path, encode_json("output names", {"names": stems}), replace_if=Path.exists)
    return [stems[input_id] for input_id in input_ids]


def _write_outputs(
    output: OutputDirectory, staging: Path, extractor: Extractor, formats: list[str], code: str, job: Any
) -> dict[str, Any]:
    """Write one print's files in `formats`, and return its summary row. `job` is (Dataset, stem).

    Outputs of earlier runs in other formats are updated too, so that all of a print's files are consistent.
    """
    prints, stem = job
    print_, names = prints[0], {format: stem + _SUFFIXES[format] for format in [*formats, *_SUFFIXES]}
    key = hash_repr((print_.digest, print_.dpi, print_.dpi_guessed, extractor, code))
    origins = dict.fromkeys(formats, "")
    for format, name in names.items():
        if (origin := output.get_origin(name)) is not None:
            origins[format] = origin
    if stale_formats := [format for format, origin in origins.items() if not origin.startswith(key)]:
        if not len(extraction := extract_minutiae(print_, extractor)):
            raise NoRidgesError(f"{prints.records[0].source or stem} has no minutiae; check it and its dpi.")
        for format in stale_formats:
            content = _encode_output(extraction, names[format], format, staging)
            origins[format] = f"{key} {len(extraction)}"
            output.write_file(names[format], content, private=True, origin=origins[format])
    name, minutia_count = names[formats[0]], int(origins[formats[0]].split()[1])
    return {"output": name, "minutiae": minutia_count, "dpi": print_.dpi, "dpi_source": print_.dpi_source}


def _encode_output(extraction: Extraction, name: str, format: str, directory: Path) -> bytes:
    if format != "overlay":
        return encode_template(extraction.template_record, name, format)
    from fpwb.views.overlay import save_overlay  # imports matplotlib

    save_overlay(extraction, path := directory / (uuid4().hex + OVERLAY_SUFFIX))
    content = path.read_bytes()
    path.unlink()
    return content
