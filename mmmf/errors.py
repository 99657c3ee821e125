"""What mmmf raises and warns with.

A message names a parameter as Python spells it, in backticks: `levels=`, `items="Q*"` or
`plain=True`. The command line shows those as its flags.
"""


class InputError(ValueError):
    """The data, a file or an option cannot be used; the message names the cause."""


class FitError(RuntimeError):
    """A fit failed, and there is no model to return."""


class MMMFWarning(UserWarning):
    """The work went on, but something in it deserves a look."""
