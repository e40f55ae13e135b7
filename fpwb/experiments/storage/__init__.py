"""Result files. This package imports every result class, so none of their modules may import it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
