"""Published methods, as plain functions for the `field`, `enhancement` and `matcher` arguments."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
