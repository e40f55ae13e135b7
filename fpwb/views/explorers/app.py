"""The page of `fpwb app`: all explorers, with a shared print selection."""

import inspect
import os
from pathlib import Path
from typing import Any

from fpwb.common import Parameters, PathLike
from fpwb.minutiae import Extractor
from fpwb.views.explorers.capture import QualityExplorer, ResolutionExplorer
from fpwb.views.explorers.classes import ComparisonExplorer, ConfusionExplorer
from fpwb.views.explorers.curves import CurveExplorer
from fpwb.views.explorers.features import DescriptorExplorer
from fpwb.views.explorers.forest import ForestExplorer
from fpwb.views.explorers.markup import MarkupExplorer
from fpwb.views.explorers.matching import MatchExplorer, ProtectionExplorer
from fpwb.views.explorers.minutiae import ExtractionExplorer, MinutiaeExplorer
from fpwb.views.explorers.retrieval import RetrievalExplorer
from fpwb.views.explorers.ridges import GrowthExplorer, RidgeFieldExplorer
from fpwb.views.explorers.texture import FilterExplorer, TessellationExplorer
from fpwb.views.widgets.explorer import Explorer
from fpwb.views.widgets.frame import Frame

#: The explorers in pipeline order, by menu group.
STAGES: dict[str, tuple[type[Explorer], ...]] = {
    "Ridges": (GrowthExplorer, RidgeFieldExplorer, QualityExplorer, ResolutionExplorer),
    "Texture": (TessellationExplorer, FilterExplorer, DescriptorExplorer),
    "Class, search": (ForestExplorer, ConfusionExplorer, ComparisonExplorer, RetrievalExplorer),
    "Minutiae": (CurveExplorer, MinutiaeExplorer, MarkupExplorer),
    "Identity": (MatchExplorer, ProtectionExplorer),
}
#: Every explorer class, by name.
EXPLORERS = {explorer.__name__: explorer for group in STAGES.values() for explorer in group}
#: The explorers that share one Extractor. It is the `settings` of two, and the `extractor` of the others.
_EXTRACTOR_STAGES = MinutiaeExplorer, MarkupExplorer, MatchExplorer, ProtectionExplorer


class Workbench(Frame):
    """The app: a widget with a menu of all explorers. Each browser tab stores its own session.

    Parameters
    ----------
    directory : path
        Existing directory that stores the uploads across page reloads.
    """

    def __init__(self, directory: PathLike) -> None:
        self.directory = Path(directory)
        self._explorers: dict[str, Any] = {}
        self._stage, self._extractor = "RidgeFieldExplorer", Extractor()
        placeholder = Explorer("sample", Parameters())  # displayed until the first stage has opened
        placeholder.has_paper = False
        super().__init__(placeholder)

    def _handle_restore(self, stage: str = "", **session: Any) -> None:
        """Restore a tab's session after a page reload. If `session` is empty, open FPWB_DATA."""
        if session:
            self._stage = stage
            self.chooser.restore_session(**session)
        else:
            self.chooser.open_path(os.environ.get("FPWB_DATA", "sample"))

    def _handle_stage(self, name: str) -> None:
        self._stage = name

    def _refresh_explorer(self) -> None:
        if isinstance(self.explorer, ExtractionExplorer):
            self._extractor = self.explorer.settings
        cls: Any = EXPLORERS[self._stage]
        if self._stage not in self._explorers:
            takes_prints = "prints" in inspect.signature(cls).parameters
            self._explorers[self._stage] = cls(self.chooser) if takes_prints else cls()
        explorer = self._explorers[self._stage]
        if cls in _EXTRACTOR_STAGES:
            name = "settings" if isinstance(explorer, ExtractionExplorer) else "extractor"
            setattr(explorer, name, self._extractor)
        explorer.action_error, self.explorer = self.explorer.action_error, explorer
        super()._refresh_explorer()

    def _get_state(self) -> dict[str, Any]:
        stages = {
            group: [{"name": cls.__name__, "title": cls.title, "about": cls.about} for cls in classes]
            for group, classes in STAGES.items()
        }
        return super()._get_state() | {
            "stages": stages,
            "stage": self._stage,
            "sharedWith": [cls.title for cls in _EXTRACTOR_STAGES],
            "sessionName": self.directory.name,
            "session": {"stage": self._stage, **self.chooser.get_session()},
        }
