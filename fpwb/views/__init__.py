"""Figures, and the explorers that put controls on them. An explorer loads on first use."""

from importlib import import_module
from typing import Any

#: The explorers in the pipeline's order, each with its module, in the groups of the app's menu.
STAGES: dict[str, dict[str, str]] = {
    "Ridges": {
        "GrowthExplorer": "ridges",
        "RidgeFieldExplorer": "ridges",
        "QualityExplorer": "capture",
        "ResolutionExplorer": "capture",
    },
    "Texture": {
        "TessellationExplorer": "texture",
        "FilterExplorer": "texture",
        "DescriptorExplorer": "features",
    },
    "Class, search": {
        "ForestExplorer": "forest",
        "ConfusionExplorer": "classes",
        "ComparisonExplorer": "comparison",
        "RetrievalExplorer": "retrieval",
    },
    "Minutiae": {
        "CurveExplorer": "curves",
        "MinutiaeExplorer": "minutiae",
        "MarkupExplorer": "markup",
    },
    "Identity": {
        "MatchExplorer": "matching",
        "ProtectionExplorer": "protection",
    },
}
EXPLORERS = {name: module for group in STAGES.values() for name, module in group.items()}


def __getattr__(name: str) -> Any:
    if name not in EXPLORERS:
        raise AttributeError(f"module 'fpwb.views' has no attribute {name!r}")
    return getattr(import_module(f"fpwb.views.explorers.{EXPLORERS[name]}"), name)


def __dir__() -> list[str]:
    return list(EXPLORERS)
