"""The data types: Fingerprint, Minutiae and Dataset, with the pattern classes, resolution and polarity."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
