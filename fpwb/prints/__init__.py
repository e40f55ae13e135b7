"""Synthetic fingerprints with ground truth: SFinGe-style fingers, exact patterns, mockups and the sample."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
