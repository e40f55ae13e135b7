"""Datasets: lazy sequences of prints, whose names and labels are available without decoding an image."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any, NamedTuple, overload

import numpy as np

from fpwb.common import FpwbError, Source
from fpwb.core.fingerprint import Fingerprint
from fpwb.core.minutiae import Minutiae
from fpwb.core.naming import get_set_name, identify_paths


class Record(NamedTuple):
    """Metadata of one print of a dataset.

    Parameters
    ----------
    name : str
        Name of the print.
    finger : str or None
        Finger identifier, equal for all impressions of a finger.
    impression : int or None
        Impression number.
    classes : tuple of str
        Pattern classes, the primary first.
    source : Source or None
        File that the print is read from.
    """

    name: str
    finger: str | None = None
    impression: int | None = None
    classes: tuple[str, ...] = ()
    source: Source | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Sequence[Fingerprint]):
    """Sequence of prints that are loaded on access, as returned by `open_dataset`.

    An integer or a name selects one print. A slice, a list of indices or a boolean mask selects a Dataset.
    An unreadable file keeps its index, and raises FpwbError on access.

    Parameters
    ----------
    records : tuple of Record
        Metadata of each print.
    loaders : tuple of callable
        For each print, a function without arguments that loads it.
    title : str
        Name of the dataset in summaries and messages.
    notes : tuple of str
        Additional lines of the summary, such as the skipped files.
    holds_templates : bool
        Whether the items are Minutiae instead of Fingerprints.
    """

    records: tuple[Record, ...]
    loaders: tuple[Callable[[], Fingerprint], ...]
    title: str = "prints"
    notes: tuple[str, ...] = ()
    holds_templates: bool = False

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Fingerprint]:
        return (load() for load in self.loaders)

    @overload
    def __getitem__(self, index: int | str) -> Fingerprint: ...
    @overload
    def __getitem__(self, index: slice | list[int] | np.ndarray) -> Dataset: ...
    def __getitem__(self, index: Any) -> Fingerprint | Dataset:
        if isinstance(index, str):
            if index not in self.names:
                raise FpwbError(f"{self.title} has no print named {index!r}; see its .names.")
            index = self.names.index(index)
        if isinstance(index, slice):
            return replace(self, records=self.records[index], loaders=self.loaders[index], notes=())
        if np.ndim(index):
            indices = np.arange(len(self))[list(index)]
            records = tuple(self.records[i] for i in indices)
            return replace(self, records=records, loaders=tuple(self.loaders[i] for i in indices), notes=())
        return self.loaders[index]()

    def __add__(self, prints: Iterable[Fingerprint]) -> Dataset:
        other = as_dataset(prints)
        if self and other and self.holds_templates != other.holds_templates:
            raise FpwbError("A dataset cannot contain both images and templates; open them separately.")
        records, loaders = self.records + other.records, self.loaders + other.loaders
        return Dataset(records, loaders, "prints", self.notes + other.notes, (self or other).holds_templates)

    @cached_property
    def names(self) -> list[str]:
        """Name of each print: the file's stem or, where stems repeat, its relative path."""
        return [record.name for record in self.records]

    @cached_property
    def fingers(self) -> list[str | None]:
        """Finger of each print; None where neither the file name nor a labels table specifies it."""
        return [record.finger for record in self.records]

    @cached_property
    def sets(self) -> list[str]:
        """Set or sensor of each print, such as "DB1_B"; "" where unknown. Sets have disjoint fingers."""
        return [get_set_name(finger) for finger in self.fingers]

    @cached_property
    def impressions(self) -> list[int | None]:
        """Impression number of each print; None where unknown."""
        return [record.impression for record in self.records]

    @cached_property
    def classes(self) -> list[tuple[str, ...]]:
        """Pattern classes of each print, the primary first: (), ("T",) or ("T", "L")."""
        return [record.classes for record in self.records]

    def __repr__(self) -> str:
        lines = [f"{self.title}: {len(self)} {'templates' if self.holds_templates else 'prints'}"]
        if fingers := set(self.fingers) - {None}:
            lines[0] += f" of {len(fingers)} fingers"
        if len(sets := set(self.sets) - {""}) > 1:
            lines[0] += f" in {len(sets)} sets"
        if counts := Counter(classes[0] for classes in self.classes if classes):
            lines.append("Classes: " + ", ".join(f"{key} {count}" for key, count in sorted(counts.items())))
            if secondary_count := sum(len(classes) > 1 for classes in self.classes):
                lines[-1] += f"; {secondary_count} prints have a second class"
        if unlabeled_count := self.classes.count(()):
            lines.append(f"{unlabeled_count} prints have no class." if counts else "No classes are given.")
        if count := self.fingers.count(None):
            lines.append(f"The finger of {count} prints is unknown, so they cannot be split by finger.")
        return "\n".join([*lines, *self.notes])


def return_unchanged[Item](item: Item) -> Item:
    """Return `item`. With `partial`, this is the picklable loader of a print that is already in memory."""
    return item


def as_dataset(prints: Iterable[Any]) -> Dataset:
    """Convert Fingerprints or Minutiae to a Dataset.

    Parameters
    ----------
    prints : Dataset, or iterable of Fingerprint or of Minutiae
        If no template has a finger, the fingers are parsed from the templates' names.

    Returns
    -------
    Dataset
        `prints` itself if it is a Dataset.

    Raises
    ------
    FpwbError
        If the items have another type, or mixed types.
    """
    if isinstance(prints, Dataset):
        return prints
    items: list[Any] = list(prints) if isinstance(prints, Iterable) else [None]
    are_templates = bool(items) and all(isinstance(item, Minutiae) for item in items)
    if not are_templates and not all(isinstance(item, Fingerprint) for item in items):
        hint = "use open_dataset(path), or [print_] for one"
        raise FpwbError(f"prints is not a list of Fingerprints or Minutiae; {hint}.")
    records = [Record(item.name, item.finger, item.impression, item.classes) for item in items]
    if are_templates and not any(record.finger for record in records):
        identities = identify_paths([PurePath(item.name) for item in items])
        if len(set(identities)) == len(identities):
            pairs = zip(items, identities, strict=True)
            records = [Record(item.name, *identity, item.classes) for item, identity in pairs]
    loaders = tuple(partial(return_unchanged, item) for item in items)
    return Dataset(tuple(records), loaders, holds_templates=are_templates)


def as_images(prints: Iterable[Any]) -> Dataset:
    """Convert `prints` as `as_dataset` does, and raise FpwbError if they are templates.

    Parameters
    ----------
    prints : Dataset or iterable of Fingerprint
        Prints with images.

    Returns
    -------
    Dataset
    """
    dataset = as_dataset(prints)
    if dataset.holds_templates:
        raise FpwbError(f"{dataset.title} contains templates, but this operation needs images.")
    return dataset
