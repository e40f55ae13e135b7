"""The course: its notebooks, their student edition, and the prints for each lesson."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
