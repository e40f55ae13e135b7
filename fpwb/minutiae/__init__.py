"""Minutiae extraction from principal curves: detection, filters and quality assessment."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
