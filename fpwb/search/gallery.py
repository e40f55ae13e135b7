"""A gallery of enrolled prints, ranked by their distance to a probe."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

import fpwb
from fpwb.classify.distances import Metric, as_features
from fpwb.common import Arrays, Declaration, Failure, FpwbError, PathLike, check_type, map_parallel, memoize
from fpwb.common.digests import serialize_setting
from fpwb.common.parallel import report_failures, track_progress
from fpwb.core import Fingerprint, Minutiae, as_dataset
from fpwb.minutiae.matching.enrollment import AnyExtractor, AnyMatcher
from fpwb.search import stages
from fpwb.search.ranking import Query, Ranking
from fpwb.search.settings import SETTING_NAMES, describe_functions, restore_setting
from fpwb.search.store import EntryStore
from fpwb.texture.vectors import check_length

type AnyPrint = Fingerprint | Minutiae

_PUBLIC_COLUMNS = ["name", "finger", "entry"]
_TOP_PARAMETER = Declaration(1, "A number of candidates.", low=1, high=np.inf)
_RADIUS_PARAMETER = Declaration(0.0, "A distance.", high=np.inf)


class Gallery:
    """Enrolled prints for one-to-many search.

    Parameters
    ----------
    prints : sequence of Fingerprint or of Minutiae
        Images or, for "best", templates. One with no ridges is skipped, and listed in `failures`.
    method : {"best", "texture", "paper"}
        "paper" ranks by paper 1's descriptor. "texture" compares maps of ridge orientation and period under
        rigid transforms. "best" selects a shortlist by a rotation-invariant index of minutia neighborhoods,
        and ranks it by texture and minutiae; a print that cannot be matched keeps its texture distance.
    descriptor : Descriptor, AlignedDescriptor or callable, optional
        Replaces the method's descriptor. A callable maps a Fingerprint to a vector.
    metric : str or callable, optional
        One of the six metrics, "cosine", or a function of two vectors.
    extractor : Extractor or callable, optional
        For "best" only. A callable maps a Fingerprint to Minutiae.
    matcher : Matcher or callable, optional
        For "best" only. A callable maps two Minutiae to a similarity score.
    shortlist : int, optional
        Number of entries that the last stage re-ranks: 1000 for "best" and 300 for "texture" by default.
    cache : bool
        Use the feature cache.

    Attributes
    ----------
    failures : list of Failure
        The prints that could not be enrolled.

    Notes
    -----
    No callable receives a name or a label.

    Examples
    --------
    >>> import fpwb
    >>> prints = fpwb.open_dataset("sample")
    >>> candidates = fpwb.Gallery(prints[:12:3]).search(prints[4], top=2)
    >>> candidates["finger"][0] == prints[4].finger
    True
    """

    def __init__(
        self,
        prints: Sequence[AnyPrint] = (),
        method: str = "best",
        descriptor: Any = None,
        metric: Metric | None = None,
        *,
        extractor: AnyExtractor | None = None,
        matcher: AnyMatcher | None = None,
        shortlist: int | None = None,
        cache: bool = False,
    ) -> None:
        self.method = stages.make_method(method, descriptor, metric, extractor, matcher, shortlist)
        self.cache = cache
        self.failures: list[Failure] = []
        self._entries = pd.DataFrame(columns=[*_PUBLIC_COLUMNS, "dpi_guessed"])
        self._store = EntryStore()
        self.add(prints)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"Gallery of {len(self)} prints, method {self.method.name!r}, {len(self.failures)} failures"

    @property
    def entries(self) -> pd.DataFrame:
        """Each enrolled print's name, finger and `entry`: its index among all prints, including failures."""
        return self._entries[_PUBLIC_COLUMNS].copy()

    def add(self, prints: AnyPrint | Sequence[AnyPrint]) -> Self:
        """Enroll more prints. After an exception or an interrupt, the gallery is unchanged.

        Parameters
        ----------
        prints : Fingerprint, Minutiae, or a sequence of either
            A print with no ridges is skipped with a warning, and listed in `failures`.

        Returns
        -------
        Gallery
            This gallery.
        """
        dataset = as_dataset([prints] if isinstance(prints, Fingerprint | Minutiae) else prints)
        if dataset.holds_templates:
            stages.check_accepts_templates(self.method)
        encode = partial(_encode_entry, self._make_encoder(), self.method.is_indexed)
        return self._add_encodings(dataset.names, dataset.fingers, map_parallel(encode, dataset, "Enrolling"))

    def _add_encodings(
        self, names: list[str], fingers: list[Any], results: Iterable[Arrays | Failure]
    ) -> Self:
        start, failures, encodings, rows = len(self) + len(self.failures), [], [], []
        for index, result in enumerate(results):
            if isinstance(result, Failure):
                failures.append(Failure(start + index, result.reason))
            else:
                encodings.append({key: array for key, array in result.items() if key != "dpi_guessed"})
                shape = self._store.vector_shape or encodings[0]["vector"].shape
                check_length(result["vector"], shape, names[index])
                rows.append((names[index], fingers[index], start + index, bool(result["dpi_guessed"])))
        report_failures(failures, len(names), allow_all=True)
        if encodings:
            metric = self.method.metric if self.method.metric and not self.method.is_aligned else "euclidean"
            vectors = as_features([arrays["vector"] for arrays in encodings], metric)
            entries = pd.DataFrame(rows, columns=self._entries.columns)
            entries = pd.concat([self._entries, entries], ignore_index=True) if len(self) else entries
            self._store.extend([arrays | {"vector": v} for arrays, v in zip(encodings, vectors, strict=True)])
            self._entries = entries
        self.failures = self.failures + failures
        return self

    def _make_encoder(self) -> Callable[[AnyPrint], Arrays]:
        encode = memoize(stages.encode_print, self.method.descriptor, self.method.extractor, cache=self.cache)
        return partial(_encode_item, encode)

    def search(self, print_: AnyPrint, top: int | None = None, radius: float | None = None) -> pd.DataFrame:
        """Rank the entries by their distance to a probe.

        Parameters
        ----------
        print_ : Fingerprint or Minutiae
            The probe.
        top : int, optional
            Maximum number of candidates.
        radius : float, optional
            Maximum distance.

        Returns
        -------
        DataFrame
            Nearest first, with the columns name, distance, stage (the last stage that ranked the entry),
            finger and entry.

        Raises
        ------
        NoRidgesError
            If the probe has no ridges.
        """
        top = None if top is None else _TOP_PARAMETER.check_value("top", top)
        radius = np.inf if radius is None else _RADIUS_PARAMETER.check_value("radius", radius)
        ranking = self._rank_entries(print_)
        order = ranking.order[: np.searchsorted(ranking.distances, radius, "right")][:top]
        table = self._entries[_PUBLIC_COLUMNS].take(order).reset_index(drop=True)
        table.insert(1, "distance", ranking.distances[: len(order)])
        table.insert(2, "stage", pd.array(ranking.stages[: len(order)], object))
        return table

    def distances(self, print_: AnyPrint) -> np.ndarray:
        """Return the probe's `search` distance to each print in enrollment order; infinity for a failure."""
        ranking = self._rank_entries(print_)
        distances = np.full(len(self) + len(self.failures), np.inf)
        distances[self._entries["entry"].to_numpy()[ranking.order]] = ranking.distances
        return distances

    def _rank_entries(self, print_: AnyPrint) -> Ranking:
        check_type(print_, "print_", Fingerprint, Minutiae)
        if isinstance(print_, Minutiae):
            stages.check_accepts_templates(self.method)
        if not len(self):
            raise FpwbError("The gallery is empty; add prints before searching it.")
        probe = self._make_encoder()(print_)
        check_length(probe["vector"], self._store.vector_shape, "The probe")
        dpi_guessed = self._entries["dpi_guessed"].to_numpy(bool)
        return Query(self.method, probe, self._store, dpi_guessed).rank_entries()

    def save(self, path: PathLike) -> None:
        """Write the gallery as one file. It holds templates, so only its owner can read it.

        A name that ends in .npz gives a NumPy archive, which is written and read whole. Any other name gives
        an SQLite database: saving to it again appends the new entries, and a gallery of over 1,000 entries
        is then read from it lazily. An interrupted save leaves the previous content.

        Parameters
        ----------
        path : path-like
            Destination. An existing file is replaced only if it is a gallery.

        Raises
        ------
        FpwbError
            If `path` is another kind of file, or this gallery's database after another save has extended it.
        """
        entries = self._entries.astype(object).where(self._entries.notna(), None)
        header = {
            "fpwb": fpwb.__version__,
            "method": serialize_setting(vars(self.method)),
            "functions": describe_functions(self.method, sum(self._store.vector_shape)),
            "entries": {name: column.tolist() for name, column in entries.items()},
            "failures": [[failure.index, failure.reason] for failure in self.failures],
        }
        self._store.save(path, header)

    @classmethod
    def load(
        cls,
        path: PathLike,
        descriptor: Any = None,
        metric: Metric | None = None,
        *,
        extractor: AnyExtractor | None = None,
        matcher: AnyMatcher | None = None,
    ) -> Self:
        """Open a saved gallery. A database of over 1,000 entries is read lazily, so it must not be moved.

        Parameters
        ----------
        path : path-like
            A file from `save`.
        descriptor, metric, extractor, matcher : callable, optional
            Each custom function that the gallery was saved with.

        Returns
        -------
        Gallery

        Raises
        ------
        FpwbError
            If the file is corrupt, or a function is missing or differs from the saved one.
        """
        header, store = EntryStore.load(path)
        arguments = zip(SETTING_NAMES, (descriptor, metric, extractor, matcher), strict=True)
        try:
            settings = {name: restore_setting(header, name, argument, path) for name, argument in arguments}
            # Up to 0.2.0, an extractor added the minutiae stage to any method.
            method = "best" if settings["extractor"] else header["method"]["name"]
            gallery = cls((), method, **settings, shortlist=header["method"]["shortlist"])
            gallery.failures = [Failure(*failure) for failure in header["failures"]]
            gallery._entries = pd.DataFrame(header["entries"])[gallery._entries.columns]
            gallery._store = store
            if len(gallery):
                stages.check_entries(gallery.method, list(store.loaded.values()))
            # Versions 1 and 2 store no index.
            if gallery.method.is_indexed and len(gallery) and "index" not in store.loaded[0]:
                for arrays in track_progress(store.loaded.values(), "Indexing", len(gallery)):
                    arrays["index"] = stages.encode_index(arrays)
        except FpwbError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FpwbError(f"{path} is a corrupt gallery: {error}.") from error
        return gallery


def _encode_item(encode_print: Callable[[Fingerprint], Arrays], print_: AnyPrint) -> Arrays:
    return stages.encode_template(print_) if isinstance(print_, Minutiae) else encode_print(print_)


def _encode_entry(encoder: Callable[[AnyPrint], Arrays], is_indexed: bool, print_: AnyPrint) -> Arrays:
    arrays = {key: array for key, array in encoder(print_).items() if key not in stages.PROBE_ONLY_KEYS}
    return arrays | {"index": stages.encode_index(arrays)} if is_indexed else arrays
