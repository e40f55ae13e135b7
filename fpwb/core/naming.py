"""Parse fingers, impressions and classes from file names and paths."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

from fpwb.common import FpwbError
from fpwb.core.classes import parse_class_name

NIST_STEM = re.compile(r"([fs])(\d{4})_\d\d", re.IGNORECASE)
_FVC_STEM = re.compile(r"(\d{1,4})_(\d{1,2})")
_FVC_DIRECTORY = re.compile(r"db[1-4](?!\d)", re.IGNORECASE)
_PERSON_FINGER_IMPRESSION = re.compile(r"(\d{1,3}|0\d{3})_(0?\d|10)_(\d{1,2})")  # Neurotechnology, FCJ2020
_MINEX_STEM = re.compile(r"([ab])(\d{3})_(0[1-9]|10)", re.IGNORECASE)
_SOCOFING_STEM = re.compile(r"(\d+)__[MF]_(left|right)_([a-z]+)_finger(_CR|_Obl|_Zcut)?", re.IGNORECASE)
_EXTENSION = re.compile(r"(\.m1(?=\.xyt$)|\.nbis(?=\.iso$))?\.[a-z][a-z0-9]{1,7}$", re.IGNORECASE)

# Regular expression for each placeholder of a `names` pattern.
_PLACEHOLDERS = {
    **{f"{{{key}}}": f"(?P<{key}>[^/]+)" for key in ("database", "subject", "hand", "finger", "session")},
    "{impression}": r"(?P<impression>\d{1,9})",
}
#: Separates the database from the finger in a finger name, as in "optical::anna/2".
SET_SEPARATOR = "::"

# Each FVC sensor has a fixed (width, height), which identifies the set regardless of the directory name.
_FVC_DPI = {
    **dict.fromkeys([(300, 300), (256, 364), (448, 478), (240, 320)], 500),  # 2000; 2002 DB3
    **{(388, 374): 500, (296, 560): 569, (288, 384): 500},  # 2002; 2004 DB4
    **{(640, 480): 500, (328, 364): 500, (300, 480): 512},  # 2004
}


class Identity(NamedTuple):
    """Finger name and impression number of a print; None where unknown."""

    finger: str | None = None
    impression: int | None = None


def get_set_name(finger: str | None) -> str:
    """Return the set prefix of a finger name: "DB1_B" for "DB1_B/101", or "" if it has none."""
    if finger and SET_SEPARATOR in finger:
        return finger.partition(SET_SEPARATOR)[0]
    return "/".join(_get_fvc_prefix((finger or "").split("/")[:-1]))


def make_finger_name(fields: dict[str, str]) -> str:
    """Join the database, subject, hand and finger that are present in `fields` into one finger name."""
    name = "/".join(fields[key] for key in ("subject", "hand", "finger") if key in fields)
    return fields["database"] + SET_SEPARATOR + name if "database" in fields else name


def get_stem(path: PurePath) -> str:
    """Return the file name without its extension, which may be compound, such as .m1.xyt."""
    return _EXTENSION.sub("", path.name) or path.name


def identify_print(name: str | os.PathLike[str], names: str | None = None) -> Identity:
    """Parse a name or path with the pattern `names` or, by default, the public databases' naming schemes."""
    path = PurePath(os.fspath(name).replace("\\", "/"))
    if names is None:
        return parse_finger_and_impression(get_stem(path), path.parent.parts)
    for text in ((path.parent / get_stem(path)).as_posix(), path.as_posix()):
        if match := _compile_pattern(names).search(text):
            impression = match.groupdict().get("impression")
            return Identity(make_finger_name(match.groupdict()), int(impression) if impression else None)
    return Identity()


@lru_cache
def _compile_pattern(names: str) -> re.Pattern[str]:
    """Compile a pattern such as "{subject}/{finger}_*" into a regular expression for the end of a path."""
    fields = re.findall(r"\{.*?\}", names)
    if not {"{subject}", "{finger}"} & set(fields) or len(_PLACEHOLDERS.keys() & fields) < len(fields):
        hint = "with any of {hand}, {impression}, {session} and {database} once each, and * for other text"
        raise FpwbError(f"names is {names!r}; use {{finger}} or {{subject}}, {hint}.")
    regexes, tokens = _PLACEHOLDERS | {"*": "[^/]*"}, re.split(r"(\{.*?\}|\*)", names)
    regex = "".join(regexes.get(token, re.escape(token)) for token in tokens)
    return re.compile(f"(?:^|/){regex}$", re.IGNORECASE)


def parse_finger_and_impression(stem: str, directories: Sequence[str] = (), root: str = "") -> Identity:
    """Parse a stem of a public database: ("0001", 2) for NIST's s0001_01, ("101", 3) for FVC's 101_3.

    All FVC sets use the same finger numbers, so the set's directory prefixes the finger: "DB1_B/101".
    `directories` is the file's parent path, relative to the directory named `root`.
    """
    if match := NIST_STEM.fullmatch(stem):
        return Identity(match[2], "fs".index(match[1].lower()) + 1)
    if match := _MINEX_STEM.fullmatch(stem):
        return Identity(f"{match[2]}/{match[3]}", "ab".index(match[1].lower()) + 1)
    if match := _SOCOFING_STEM.fullmatch(stem):  # Altered copies of a print are not separate impressions.
        return Identity(f"{match[1]}/{match[2]}-{match[3]}".lower(), None if match[4] else 1)
    if match := _match_numeric_stem(stem):
        *finger, impression = match.groups()
        prefix = _get_fvc_prefix(directories) or _get_fvc_prefix([root])
        return Identity("/".join(prefix + finger), int(impression))
    return Identity()


def identify_paths(paths: list[PurePath], root: str = "") -> list[Identity]:
    """Parse the identities of `paths` jointly. Finger numbers may restart in each FVC set or class.

    If a numeric name recurs in other directories, which may be subjects or sessions, no finger is known.
    """
    identities = [parse_finger_and_impression(get_stem(path), path.parent.parts, root) for path in paths]
    indices = [i for i, path in enumerate(paths) if _match_numeric_stem(get_stem(path))]

    def has_collisions() -> bool:
        locations = {(identities[i], paths[i].parent) for i in indices}
        return len({identity for identity, _ in locations}) < len(locations)

    if has_collisions():
        classes = parse_directory_classes(paths)
        for i in indices:
            identities[i] = identities[i]._replace(finger="/".join([*classes[i], str(identities[i].finger)]))
    return [Identity()] * len(paths) if has_collisions() else identities


def parse_directory_classes(paths: list[PurePath]) -> list[tuple[str, ...]]:
    """Parse classes from directory names, unless these may be hands (left, right) or subjects (A, B, C)."""
    names = [next(filter(parse_class_name, reversed(path.parent.parts)), "") for path in paths]
    codes = list(map(parse_class_name, names))
    has_full_names = any(re.search("arch|loop|whorl", name.lower()) for name in names)
    are_classes = has_full_names or (all(codes) and len(set(codes)) > 1 and set(codes) != {"L", "R"})
    return [(code,) if code and are_classes else () for code in codes]


def _match_numeric_stem(stem: str) -> re.Match[str] | None:
    return _FVC_STEM.fullmatch(stem) or _PERSON_FINGER_IMPRESSION.fullmatch(stem)


def _get_fvc_prefix(directories: Sequence[str]) -> list[str]:
    """Return `directories` up to the last one that is named like an FVC set, or [] if there is none."""
    depth = max((i + 1 for i, name in enumerate(directories) if _FVC_DIRECTORY.search(name)), default=0)
    return [name.removesuffix(".zip") for name in directories[:depth]]


def get_documented_dpi(stem: str, size: tuple[int, int]) -> int | None:
    """Return the published resolution if both `stem` and the (width, height) match NIST-4 or an FVC set."""
    if NIST_STEM.fullmatch(stem):
        return 500 if size in ((512, 512), (512, 480)) else None
    return _FVC_DPI.get(size) if _FVC_STEM.fullmatch(stem) else None
