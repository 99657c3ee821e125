"""What a reader tells the user about the choices that it made."""

from dataclasses import dataclass
from typing import Any, Self

from mmmf.data.cells import listed, quote
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess


@dataclass(frozen=True)
class Interpretation:
    """How a source was understood."""

    source: str
    layout: str  # "long" or "wide"
    columns: dict[str, Any]  # the name of each role's column; a list under "items"
    contents: str
    notes: list[str]  # what was skipped, merged or assumed
    guesses: list[Guess]

    @classmethod
    def of(cls, sheet: Sheet, layout: str, columns: dict[str, Any], contents: str) -> Self:
        """Return the interpretation of a sheet, with the notes and guesses recorded on it."""
        return cls(sheet.source, layout, columns, contents, sheet.notes, sheet.guesses)

    def summary(self) -> str:
        """Return the source, its contents, the columns and the notes on one line."""
        columns = ", ".join(
            f"{role} {_both_ends(name)}" if isinstance(name, list) else f"{role} {quote(name)}"
            for role, name in self.columns.items()
        )
        return "; ".join([f"{self.source}: {self.contents}", f"columns: {columns}", *self.notes])


def _both_ends(columns: list) -> str:
    """List columns' names for a message. Of more than ten, list the first and last four.

    Columns that were wrongly taken for questions tend to be at the ends.
    """
    if len(columns) <= 10:
        return listed(columns)
    return f"{listed(columns[:4])} ... {listed(columns[-4:])}"
