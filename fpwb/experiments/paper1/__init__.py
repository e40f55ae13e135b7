"""Reproduction of paper 1: classification and retrieval with Gabor and steerable descriptors."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
