"""The command `evaluate`: a report of error rates from images, templates or score files."""

import warnings
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fpwb.baselines import nbis
from fpwb.cli.commands import report_errors
from fpwb.cli.inputs import open_labeled
from fpwb.common import FpwbError, OutputDirectory, resolve_path
from fpwb.common.digests import hash_repr
from fpwb.core import Dataset
from fpwb.experiments import Verification, read_scores, side_by_side
from fpwb.experiments.label_errors import find_suspects
from fpwb.experiments.pair_lists import select_pairs
from fpwb.experiments.retrieval import list_search_pairs, search_scores
from fpwb.experiments.verification import verify_templates
from fpwb.io.score_tables import is_score_file
from fpwb.minutiae import Extractor
from fpwb.minutiae.matching import Matcher
from fpwb.views.report import save_report

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".scores", "")
_MAX_SEARCH_PRINTS = 2000  # Identification compares each probe with every reference.


def run_evaluate(options: Namespace) -> int:
    (output := OutputDirectory(options.out)).check_name("report.html")
    results, searches, suspects, errors = {}, {}, {}, []
    with warnings.catch_warnings(action="ignore"):  # Their content is printed below, as notes and errors.
        for name, system in _open_systems(options).items():
            result, all_scores = _run_system(system, options)
            notes = list(result.prints.notes if result.prints else ())
            if result.in_decibels and result.prints:
                suspects[name] = find_suspects(result.prints, all_scores.pairs, all_scores.compared_scores)
                notes += [f"Suspected label errors: {len(suspects[name])}."] if len(suspects[name]) else []
            try:
                searches[name] = search_scores(all_scores)
            except FpwbError as error:
                notes.append(f"Identification is skipped. {error}")
            errors += [failure.reason for failure in result.failures]
            failures = result.list_portable_failures()  # A report must not reveal absolute paths.
            results[name] = replace(result, failures=failures, notes=[*notes, *result.notes])
    for name, search in searches.items():
        vars(search)["record"] = results[name].record  # Equal records; each would read every image again.
    verification, identification = side_by_side(results), side_by_side(searches) if searches else None
    with output.stage_files("evaluate", hash_repr(verification.record)) as directory:
        save_report(directory, verification, identification, suspects=suspects, pictures=options.pictures)
    note_lines = [f"{name}: {note}" for name, result in results.items() for note in result.notes]
    print(verification.to_markdown(), *note_lines, sep="\n")
    print(f"The report is {Path(options.out, 'report.html')}.")
    return report_errors(errors)


def _open_systems(options: Namespace) -> dict[str, Any]:
    """Return each system by name: a score file's Verification, or (prints, extractor, matcher)."""
    extractor = Extractor.load(options.settings) if options.settings else Extractor()
    systems = {name: _open_system(paths, options) for name, paths in _name_systems(options).items()}
    datasets = {name: source for name, source in systems.items() if isinstance(source, Dataset)}
    # A template has no ridge map, so a mix of images and templates is matched by minutiae only.
    matcher = Matcher(minutiae_only=len({prints.holds_templates for prints in datasets.values()}) > 1)
    for name, prints in datasets.items():
        systems[name] = prints, Extractor() if prints.holds_templates else extractor, matcher
    if options.nbis:
        images = [prints for prints in datasets.values() if not prints.holds_templates]
        if not images or "NBIS" in systems:
            raise FpwbError("--nbis requires a system of images, and no other system named NBIS.")
        nbis.load_nbis()  # Report a missing package before any extraction.
        systems["NBIS"] = images[0], nbis.extract_nbis_template, nbis.match_nbis_templates
    return systems


def _name_systems(options: Namespace) -> dict[str, list[str]]:
    """Return each system's one or two paths by name. Equal names are qualified by their directories."""
    entries = []
    for path, *impostor_path in [*([path] for path in options.paths), *(options.lists or [])]:
        if "=" in path and not Path(path).exists():
            name, _, path = path.partition("=")
        else:
            name = Path(path).resolve().stem if Path(path).is_file() else Path(path).resolve().name
        path_name = "/".join(Path(path).parts[-2:]) if Path(path).is_absolute() else path
        entries.append((name, path_name, [path, *impostor_path]))
    counts = Counter(name for name, *_ in entries)
    systems = {name if counts[name] == 1 else full_name: paths for name, full_name, paths in entries}
    if not entries or len(systems) < len(entries):
        usage = "[NAME=]PATH or --lists GENUINE IMPOSTOR"
        raise FpwbError(f"Systems must have distinct names, as {usage}; got {list(counts.elements())}.")
    return systems


def _open_system(paths: list[str], options: Namespace) -> Any:
    """Open a Dataset or a score file. A text file may be either."""
    path = resolve_path(paths[0])
    if len(paths) == 2 or (path.is_file() and path.suffix.lower() in _TEXT_SUFFIXES and is_score_file(path)):
        return read_scores(*paths, **{key: vars(options)[key] for key in ("distances", "names", "protocol")})
    try:
        return open_labeled(paths[0], options)
    except FpwbError as error:
        hint = " A table of scores needs the header probe,reference,score." if path.is_file() else ""
        raise FpwbError(f"{error}{hint}") from error


def _run_system(system: Any, options: Namespace) -> tuple[Verification, Verification]:
    """Return the result of `verify`, and one that also has the further pairs that identification needs."""
    if isinstance(system, Verification):
        return system, system
    prints, extractor, matcher = system
    prints, pairs, settings = select_pairs(prints, options.protocol, options.pairs)
    all_pairs = pairs
    if not options.pairs and len(set(prints.fingers)) < len(prints) <= _MAX_SEARCH_PRINTS:
        search_pairs = list_search_pairs(prints)
        keys = (np.sort(rows) @ [len(prints), 1] for rows in (search_pairs, pairs))
        all_pairs = np.r_[pairs, search_pairs[~np.isin(*keys)]]
    result = verify_templates(prints, all_pairs, settings, extractor, matcher)
    return replace(result, pairs=pairs, scores=result.scores[: len(pairs)]), result
