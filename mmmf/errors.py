"""The exceptions and the warning of mmmf.

A message names a parameter as Python spells it, in backticks: `levels=`, `items="Q*"` or
`plain=True`. The command line shows those as its flags.
"""

import sys
import warnings
from collections.abc import Iterable
from typing import Any

# The packages whose frames lie between a user's line and a warning. The last three only wrap ours.
_PASSED_OVER = {"mmmf", "contextlib", "functools", "sklearn"}


class InputError(ValueError):
    """The data, a file or an option cannot be used; the message names the cause."""


class NoRowsError(InputError):
    """A table has no rows. That stops a fit, but an update treats it as having no new ratings."""


class FitError(RuntimeError):
    """A fit failed, and there is no model to return."""


class MMMFWarning(UserWarning):
    """The work went on, but something in it deserves a look."""


def warn(message: str) -> None:
    """Issue an `MMMFWarning` that points at the line of the user's program that called mmmf."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _PASSED_OVER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MMMFWarning, stacklevel=level)


def warn_about(ids: Iterable[Any], what: str) -> None:
    """If there are any ids, warn with the message `what`, their count and the first ten."""
    if listed := list(ids):
        first_ten = "; ".join(map(str, listed[:10])) + ("; ..." if len(listed) > 10 else "")
        warn(f"{what} ({len(listed):,}): {first_ten}")
