"""Read another system's comparison scores as a Verification."""

import hashlib
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from fpwb.common import Failure, FpwbError, PathLike, Source, resolve_path
from fpwb.common.tables import Table, concatenate_tables, decode_text
from fpwb.core import Dataset, Record
from fpwb.core.naming import get_set_name, identify_paths, identify_print, make_finger_name
from fpwb.experiments.pair_lists import infer_fingers, match_labels, parse_genuine_column
from fpwb.experiments.pairs import check_protocol, count_protocol_pairs, is_in_fvc_protocol, is_mated
from fpwb.experiments.results import make_label_dataset
from fpwb.experiments.verification import Verification
from fpwb.io.score_tables import parse_score_table

MAX_FILE_BYTES = 2**30


# Without size_hint, pandas allocates a hash table for all rows, not for the distinct values.
_factorize = partial(pd.factorize, sort=True, size_hint=1024)


def read_scores(
    path: PathLike,
    impostor: PathLike | None = None,
    *,
    distances: bool | None = None,
    names: str | None = None,
    threshold: float | None = None,
    protocol: str = "all",
) -> Verification:
    """Read comparison scores from a table, a pair of score lists, or a bob score file.

    A blank score denotes a failed comparison, which never matches. So does a negative error code,
    such as -1, among otherwise non-negative distances.

    Parameters
    ----------
    path : path-like
        A table with the columns probe, reference, score and optionally genuine and set; a two-, four- or
        five-column bob file; or, with `impostor`, a list of genuine scores. At most 1 GB.
    impostor : path-like, optional
        A list of impostor scores.
    distances : bool, optional
        Whether lower scores indicate a match. By default the heading decides, or else the median scores
        do, with a warning.
    names : str, optional
        Pattern of the print names, such as "{subject}_{finger}_{impression}". By default the naming
        schemes of `open_dataset` identify the fingers. A genuine column takes precedence.
    threshold : float, optional
        The system's decision threshold, in the unit of the scores.
    protocol : {"all", "fvc"}
        "fvc" keeps only the pairs of the FVC protocol.

    Returns
    -------
    Verification
        Its `notes` list the excluded rows and every assumption.

    Raises
    ------
    FpwbError
        If the layout is not recognized, a cell is invalid, or the mated pairs cannot be determined.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fpwb.experiments import read_scores
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "scores.txt")
    ...     _ = path.write_text("1 0.9\\n1 0.8\\n-1 0.1\\n-1 0.2")
    ...     read_scores(path).genuine.tolist()
    [0.9, 0.8]
    """
    check_protocol(protocol)
    table, digests = _read_files([resolve_path(file) for file in (path, impostor) if file is not None])
    has_distance_heading = "distance" in table.columns
    scores = table.columns["distance" if has_distance_heading else "score"]
    if np.isnan(scores).all():
        raise FpwbError(f"{table.name} has no scores; every cell of the score column is blank.")
    if "probe" in table.columns and "reference" in table.columns:
        result = _build_from_names(table, scores, names, protocol)
    else:
        result = (_build_from_ids if "claimed_id" in table.columns else _build_from_labels)(table, scores)
    scores, notes, is_code = result.scores, list(result.notes), _find_error_codes(result.scores)
    if distances is None and not has_distance_heading and _has_lower_genuine_median(result, ~is_code):
        distances = True
        notes.append("The median genuine score is the lower, so the scores are taken as distances (a guess).")
        warnings.warn(f"{table.name}: {notes[-1]}", stacklevel=2)
    distances = has_distance_heading if distances is None else bool(distances)
    if distances and is_code.any():
        notes.append(f"{is_code.sum():,} negative distances are taken as failure codes (a guess).")
        scores = np.where(is_code, np.nan, scores)
    if blank_count := np.isnan(scores).sum():
        notes.append(f"{blank_count:,} pairs have no score, and count as non-matches.")
    settings = {"files": digests, "distances": distances, "names": names, "protocol": protocol}
    result = replace(result, scores=scores, threshold=threshold, distances=distances, settings=settings)
    return replace(result, failures=_list_failures(result) if blank_count else [], notes=notes)


def _read_files(paths: list[Path]) -> tuple[Table, dict[str, str]]:
    """Return one table, and each file's SHA-256. Of two files, the first holds the genuine scores."""
    tables, digests = [], {}
    for path in paths:
        if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
            raise FpwbError(f"{path} exceeds the size limit of {MAX_FILE_BYTES >> 30} GB; subsample it.")
        text = decode_text(Source(path).read(), path.name)
        digests[path.name] = hashlib.sha256(text.encode()).hexdigest()
        tables.append(parse_score_table(text, path.name))
    if len(tables) == 1:
        return tables[0], digests
    if tables[0].columns.keys() != tables[1].columns.keys():
        raise FpwbError(f"Both files must have the same columns; got {[list(t.columns) for t in tables]}.")
    for table, label in zip(tables, ("genuine", "impostor"), strict=True):
        table.columns.setdefault("genuine", np.array([label], object).repeat(len(table.lines)))
    return concatenate_tables(tables), digests


def _build_from_labels(table: Table, scores: np.ndarray) -> Verification:
    """Build the result for scores that have a genuine or impostor label and no names."""
    if "genuine" not in table.columns:
        usage = "as read_scores(genuine, impostor) or --lists GENUINE IMPOSTOR"
        raise FpwbError(f"{table.name} has no genuine column; pass a separate impostor file, {usage}.")
    pairs = np.column_stack([np.zeros(len(scores), np.int8), ~parse_genuine_column(table)])
    note = "The scores have no names, so the intervals assume independent scores and may be too narrow."
    return Verification(pairs, scores, np.arange(2), independent=True, notes=[note])


def _build_from_ids(table: Table, scores: np.ndarray) -> Verification:
    """Build the result for bob's four or five columns: a row is genuine if its two IDs are equal."""
    columns = table.columns
    # Without a header, probe, reference, genuine and score also make four columns.
    if np.logical_or(*match_labels(columns["probe_id"])).all() or np.isin(scores, (0, 1)).all():
        raise FpwbError(f"{table.name} has no header row, and seems to have a genuine column; add a header.")
    fingers = pd.factorize(np.concatenate([columns["real_id"], columns["claimed_id"]]))[0]
    probes = pd.factorize(columns["probe_id"])[0]
    models = pd.factorize(columns.get("model", columns["claimed_id"]))[0] + probes.max() + 1
    indices, samples = pd.factorize(np.concatenate([probes, models]) * len(fingers) + fingers)
    return Verification(indices.reshape(2, -1).T, scores, samples % len(fingers))


def _build_from_names(table: Table, scores: np.ndarray, pattern: str | None, protocol: str) -> Verification:
    """Build the result for a table that names the probe and the reference of each comparison."""
    pairs, set_names, names = _index_prints(table)
    records, notes = _identify_prints(set_names, names, pattern), []
    unknown_names = [record.name for record in records if record.finger is None]
    if "genuine" in table.columns:
        labels, fingers = parse_genuine_column(table), np.array([record.finger for record in records])
        if unknown_names or not np.array_equal(is_mated(pairs, fingers), labels):
            notes += [] if unknown_names else ["The genuine column overrides the names, which disagree."]
            records = infer_fingers(records, pairs, labels, table)
    elif unknown_names:
        hint = "add a genuine column of 1 or 0, or a pattern such as names='{subject}_{finger}_{impression}'"
        raise FpwbError(f"{table.name} names {unknown_names[0]!r:.60}, whose finger is unknown; {hint}.")
    prints = make_label_dataset(map(_assign_set, records, set_names, strict=True), table.name)
    rows = _select_rows(table.lines, pairs, scores, prints, protocol, notes)
    return Verification(pairs[rows], scores[rows], np.array(prints.fingers), prints=prints, notes=notes)


def _index_prints(table: Table) -> tuple[np.ndarray, list[str], list[str]]:
    """Return each row's two print indices, and each print's set ("" if unknown) and name, sorted.

    The two name columns are removed from `table`, to release their memory.
    """
    indices, names = _factorize(np.r_[table.columns.pop("probe"), table.columns.pop("reference")])
    set_indices, sets = _factorize(table.columns.get("set", np.array([""], object)))
    indices.reshape(2, -1)[:] += set_indices * len(names)
    indices, keys = _factorize(indices)
    pairs = indices.astype(np.int32).reshape(2, -1).T
    return pairs, list(sets[keys // len(names)]), list(names[keys % len(names)])


def _identify_prints(set_names: list[str], names: list[str], pattern: str | None) -> list[Record]:
    """Infer each print's finger and impression from its name. A set acts as the parent directory."""
    prefixes = [f"{set_name}/" if set_name else "" for set_name in set_names]
    paths = [prefix + name.removeprefix(prefix) for prefix, name in zip(prefixes, names, strict=True)]
    if pattern or any(set_names):
        identities = [identify_print(path, pattern) for path in paths]
    else:
        identities = identify_paths([PurePath(path.replace("\\", "/")) for path in paths])
    records = (Record(path, *identity) for path, identity in zip(paths, identities, strict=True))
    return list(map(_assign_set, records, set_names, strict=True))


def _assign_set(record: Record, set_name: str) -> Record:
    if not (set_name and record.finger) or get_set_name(record.finger) == set_name:
        return record
    return record._replace(finger=make_finger_name({"database": set_name, "finger": record.finger}))


def _select_rows(
    lines: np.ndarray, pairs: np.ndarray, scores: np.ndarray, prints: Dataset, protocol: str, notes: list[str]
) -> np.ndarray:
    """Return the mask of rows to evaluate, and append the count of each kind of excluded row to `notes`."""
    sets = np.unique(prints.sets, return_inverse=True)[1].astype(np.int32)
    has_impression = np.array([impression is not None for impression in prints.impressions])
    exclusions = {
        "compare a print with itself": np.equal(*pairs.T) & has_impression[pairs[:, 0]],
        "compare two sets": np.not_equal(*sets[pairs.T]),
        "repeat an earlier row": _mask_duplicates(lines, pairs, scores, prints),
        "are not in the FVC protocol": protocol == "fvc" and ~is_in_fvc_protocol(pairs, prints),
    }
    is_selected = np.ones(len(pairs), bool)
    for reason, is_excluded in exclusions.items():
        if count := np.sum(is_selected & is_excluded):
            notes.append(f"{count:,} rows that {reason} are excluded.")
            is_selected &= ~is_excluded
    if protocol == "fvc" and (count := is_selected.sum()) != (total := count_protocol_pairs(prints, "fvc")):
        notes.append(f"The FVC protocol has {total:,} pairs of these prints; the file has {count:,}.")
    return is_selected


def _mask_duplicates(lines: np.ndarray, pairs: np.ndarray, scores: np.ndarray, prints: Dataset) -> np.ndarray:
    """Return the mask of rows that repeat a pair. A different score suggests two systems, and is an error."""
    keys = pairs[:, 0].astype(np.int64) * len(prints) + pairs[:, 1]
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    originals, duplicates = order[repeats], order[repeats + 1]
    if len(conflicts := duplicates[~np.isclose(scores[originals], scores[duplicates], 0, 0, equal_nan=True)]):
        probe, reference = (prints.names[i] for i in pairs[conflicts.min()])
        location = f"{prints.title}, line {lines[conflicts.min()]}"
        hint = "use one file per system, and a set column for several sets"
        raise FpwbError(f"{location}: {probe} and {reference} have conflicting scores; {hint}.")
    return np.isin(np.arange(len(pairs)), duplicates)


def _find_error_codes(scores: np.ndarray) -> np.ndarray:
    """Return the mask of negative integers that are separate from an otherwise non-negative distribution."""
    is_negative = scores < -0.01  # Rounding can make a zero distance slightly negative.
    codes, values = np.unique(scores[is_negative]), scores[scores > 0]
    is_separate = len(codes) == 1 or (len(codes) > 1 and (values != np.rint(values)).any())
    return is_negative & (is_separate and len(values) > 0 and np.array_equal(codes, np.rint(codes)))


def _has_lower_genuine_median(result: Verification, mask: np.ndarray) -> bool:
    mask = mask & np.isfinite(result.scores)
    genuine, impostor = result.scores[mask & result.mates], result.scores[mask & ~result.mates]
    return bool(len(genuine) and len(impostor) and np.median(genuine) < np.median(impostor))


def _list_failures(result: Verification) -> list[Failure]:
    """List the named prints whose comparisons all failed, which are failures to enroll."""
    if (prints := result.prints) is None:
        return []
    indices = np.setdiff1d(pd.unique(result.pairs.ravel()), result.pairs[~np.isnan(result.scores)])
    return [Failure(i, f"{prints.names[i]} has no score in any comparison.") for i in indices.tolist()]
