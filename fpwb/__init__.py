"""A fingerprint analysis workbench. The names in __init__.pyi load on first use, so the import is quick."""

import time

import lazy_loader

__version__ = "0.3.0"
_IMPORTED = time.time()  # the feature cache distrusts source files that are newer than this

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
