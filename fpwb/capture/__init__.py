"""Acquisition: prints on pages and cards, the collection sheet, and contactless photos."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
