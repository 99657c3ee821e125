"""Checks of what the estimators are given, with messages that name the parameter."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from mmmf.data.weights import HEAVIEST
from mmmf.errors import InputError, NoRowsError, warn

MOST_RANK = 512
Table = TypeVar("Table")


def check_integer(name: str, value: Any, least: int, most: int | None = None) -> int:
    """Return the parameter `name` as an int, refusing one outside `least` to `most`."""
    if not isinstance(value, Integral) or not least <= int(value) <= (most or np.inf):
        allowed = f"from {least} to {most}" if most else f"of {least} or more"
        raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")
    return int(value)


def check_length(n: Any) -> int:
    return check_integer("The length of a list", n, 1)


def check_number(name: str, value: Any, least: float, otherwise: str = "") -> float:
    """Return the parameter `name` as a float. `otherwise` words any other value it may have."""
    if not isinstance(value, Real) or not least <= float(value) <= HEAVIEST:
        allowed = f"{otherwise}a number from {least:g} to {HEAVIEST:g}"
        raise InputError(f"{name} must be {allowed}, not {value!r}.")
    return float(value)


def seed_of(random_state: Any) -> int:
    """Turn a `random_state`, which may be an integer, None or a generator, into an integer."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4))
    return check_integer("random_state", random_state, 0)


def check_weights(sample_weight: Any, n: int) -> np.ndarray:
    """Return `n` sample weights as floats, all 1 by default, refusing any that are unusable."""
    weights = np.ones(n) if sample_weight is None else np.array(sample_weight, np.float64)
    if weights.shape != (n,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {n} samples.")
    if not (((weights >= 0) & (weights <= HEAVIEST)).all() and weights.any()):
        raise InputError(
            f"Sample weights must be finite, not negative, at most {HEAVIEST:g} and not all zero."
        )
    return weights


def unless_empty(
    read: Callable[..., Table], source: Any, *more: Any, **options: Any
) -> Table | None:
    """Return `read(source, ...)`, or None if there is no source or, with a warning, it has no rows.

    A nightly job that changes a model must not stop on a night when nothing happened.
    """
    try:
        return None if source is None else read(source, *more, **options)
    except NoRowsError as error:
        warn(f"{error} It changes nothing in the model.")
        return None


def require_something(*sources: Any) -> None:
    """Refuse a call to `update` or `fold_in` that was given no table at all."""
    if all(source is None for source in sources):
        raise InputError(
            "There is nothing to add: give ratings, `events=`, `user_features=` or"
            " `item_features=`."
        )
