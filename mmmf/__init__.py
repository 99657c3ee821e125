"""Predict star ratings by matrix factorization under ordinal losses.

The names in __init__.pyi are the public interface; every module behind them is private. They load
on first use, so that `mmmf --help` does not wait for numba and pandas.
"""

import lazy_loader

__version__ = "1.2.0"

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` and help() load all that is listed, and `report` needs an extra.
__all__ = [name for name in _names if name != "report"]


def __dir__() -> list[str]:
    return __all__
