"""Paper 2's tables over all marked prints, kept up to date for the markup editor."""

from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

import pandas as pd

from fpwb.common import FpwbError, map_parallel, track_progress
from fpwb.common.files import read_json
from fpwb.core import Dataset, Minutiae
from fpwb.experiments import MinutiaeAccuracy, Tolerance
from fpwb.experiments.markup import Markup, list_marked_images
from fpwb.experiments.paper2.evaluation import measure_errors
from fpwb.minutiae.matching.enrollment import AnyExtractor, run_extractor


class MarkupScorer:
    """Computes Table 1 for the marked prints of a data set, caching each row until its file changes.

    `unmatched_names` lists the marked prints that are not in `prints`; `errors` lists the read errors.
    `on_miss` is called before other prints are read.
    """

    def __init__(self, prints: Dataset, directory: Path, on_miss: Callable[[], None]) -> None:
        self.prints, self.directory, self._on_miss = prints, directory, on_miss
        self.indices: dict[Any, int] = {}  # by image digest, which is also the markup file's name
        self._is_indexed = False
        self._rows: dict[str, tuple[Any, Any]] = {}

    def compute_accuracy(self, extractor: AnyExtractor, minutiae: Minutiae, markup: Markup) -> Any:
        """Return the MinutiaeAccuracy of the marked prints, or None. Reuses the displayed print's data."""
        paths = list_marked_images(self.directory)
        if paths.keys() - self.indices.keys() and not self._is_indexed:
            self._on_miss()
            for index, digest in enumerate(map_parallel(attrgetter("digest"), self.prints, "Indexing")):
                self.indices.setdefault(digest if isinstance(digest, str) else None, index)
            self._is_indexed = True
        self.unmatched_names, self.errors, rows = [], [], {}
        for digest, path in track_progress(paths.items(), "Scoring", len(paths)):
            try:
                if digest not in self.indices:
                    if (content := read_json(path, "markup")).get("edits"):
                        self.unmatched_names.append(str(content.get("image", {}).get("name", path.name)))
                elif row := self._score_print(path, extractor, minutiae, markup):
                    rows[self.indices[digest]] = row
            except FpwbError as error:
                self.errors.append(str(error))
        indices, settings = sorted(rows), {"extractor": extractor, "tolerance": Tolerance()}
        table = pd.DataFrame([rows[index] for index in indices])
        return MinutiaeAccuracy(table, settings, self.prints[indices]) if rows else None

    def _score_print(self, path: Path, extractor: AnyExtractor, minutiae: Minutiae, markup: Markup) -> Any:
        digest, stat = path.stem, path.stat()
        version = extractor, stat.st_ino, stat.st_mtime_ns, stat.st_size
        if self._rows.get(digest, (None,))[0] != version:
            if not (is_displayed := markup.print_.digest == digest):
                self._on_miss()
                markup = Markup(self.prints[self.indices[digest]], self.directory)
            print_, row = markup.print_, None
            if len(markup):
                minutiae = minutiae if is_displayed else run_extractor(print_, extractor)
                row = {"name": print_.name, "finger": print_.finger or digest}
                row |= measure_errors(minutiae, markup.truth, markup.depth, Tolerance())
            self._rows[digest] = version, row
        return self._rows[digest][1]
