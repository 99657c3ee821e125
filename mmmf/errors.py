"""The exceptions and the warning of mmmf.

A message names a parameter as Python spells it, in backticks: `levels=`, `items="Q*"` or
`plain=True`. The command line shows those as its flags.
"""

import warnings
from collections.abc import Iterable
from typing import Any


class InputError(ValueError):
    """The data, a file or an option cannot be used; the message names the cause."""


class NoRowsError(InputError):
    """A table has no rows. That stops a fit, but an update treats it as having no new ratings."""


class FitError(RuntimeError):
    """A fit failed, and there is no model to return."""


class MMMFWarning(UserWarning):
    """The work went on, but something in it deserves a look."""


def warn_about(ids: Iterable[Any], what: str) -> None:
    """If there are any ids, warn with the message `what`, their count and the first ten."""
    if listed := list(ids):
        first_ten = "; ".join(map(str, listed[:10])) + ("; ..." if len(listed) > 10 else "")
        warnings.warn(f"{what} ({len(listed):,}): {first_ten}", MMMFWarning, stacklevel=4)
