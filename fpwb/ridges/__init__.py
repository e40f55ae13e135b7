"""Ridge analysis of arrays at 500 dpi: segmentation, orientation, frequency, singular points, enhancement."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
