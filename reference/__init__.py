"""The CNNs of the thesis and of the crowd-sound paper."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
