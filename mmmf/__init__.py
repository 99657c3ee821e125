"""Predict star ratings by matrix factorization under ordinal losses.

The names in `__all__` are the public interface; every module behind them is private. They load on
first use, so that `mmmf --help` does not wait for numba and pandas.
"""

from importlib import import_module
from typing import Any

__version__ = "1.0.0"

_HOMES = {
    "BayesianMMMF": "estimators.bayesian",
    "Evaluation": "evaluation",
    "FitError": "errors",
    "InputError": "errors",
    "MMMF": "estimators.mmmf",
    "MMMFWarning": "errors",
    "OrdinalRegression": "estimators.regression",
    "PerUserRegression": "estimators.regression_per_user",
    "Ratings": "ratings",
    "compare": "evaluation",
    "cross_evaluate": "evaluation",
    "evaluate": "evaluation",
    "load": "estimators.loading",
    "read_ratings": "ratings",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("datasets", "report"):
        return import_module(f"mmmf.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'mmmf' has no attribute {name!r}")
    return getattr(import_module(f"mmmf.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
