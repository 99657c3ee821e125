"""A table of raw cells, whatever it was read from. Formats make one; readers interpret it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mmmf.data.cells import quote
from mmmf.data.coding import dictionary_encode, recode
from mmmf.errors import InputError
from mmmf.io.formats.codebook import Codebook
from mmmf.io.guesses import Guess

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 100_000


def check_width(source: str, width: int) -> None:
    """Raise InputError if a table has more than `MAX_COLUMNS` columns."""
    if width > MAX_COLUMNS:
        raise InputError(
            f"{source} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Write it with a row"
            " for each rating instead: user, item and rating."
        )


class TextColumns(Sequence[pd.Series]):
    """Arrow's columns, each made a Series only when asked for: a pivot has many thousands."""

    def __init__(self, arrays: list[pa.ChunkedArray]) -> None:
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays)

    def __getitem__(self, column: Any) -> Any:
        return pd.Series(pd.arrays.ArrowExtensionArray(self.arrays[column]))


@dataclass(kw_only=True)
class Sheet:
    """Named columns of equal length. A format that reads lazily overrides `parts` and `len`."""

    source: str
    names: list
    columns: Sequence[pd.Series]  # whole, or only the first rows where `parts` is overridden
    has_header: bool = True
    is_text: bool = False  # the format has no type for ids, so `7` is read as a number
    has_semicolons: bool = False  # the separator, where the decimal mark is a comma
    is_numbered: bool = False  # a frame or an array whose index is 0, 1, 2...
    row_name: Callable[[int], str] = lambda row: f"row {row}"
    notes: list[str] = field(default_factory=list)  # what was skipped or assumed
    guesses: list[Guess] = field(default_factory=list)
    top: list[list] | None = None  # a file's titles and header as written, to be given back
    subheadings: list[list] = field(default_factory=list)  # more header rows, under the names
    codebook: Codebook = field(default_factory=Codebook)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def files(self) -> list["Sheet"]:
        """The sheets of the files that this sheet was read from, in order."""
        return [self]

    def parts(self, column: int) -> Iterator[pd.Series]:
        """Yield one column in consecutive pieces."""
        yield self.columns[column]

    def whole(self, column: int) -> pd.Series:
        """Return all the rows of one column."""
        parts = list(self.parts(column))
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def stacked(self, columns: list[int]) -> pd.Series:
        """Return these columns concatenated into one."""
        if isinstance(self.columns, TextColumns):
            chunks = [chunk for column in columns for chunk in self.columns.arrays[column].chunks]
            return TextColumns([pa.chunked_array([pa.concat_arrays(chunks)])])[0]
        return pd.concat(map(self.whole, columns), ignore_index=True)

    def as_written(self, column: int) -> pd.Series:
        """Return a whole column with its declared missing codes, which `whole` leaves blank."""
        return self.whole(column)

    def stored(self, column: int) -> pd.Series:
        """Return a whole column as its file stores it, which is how it is given back.

        `codebook.program` tells a writer what these cells are, such as SPSS's seconds for a date.
        """
        return self.as_written(column)

    def sample(self, column: int) -> list:
        """Return a column's first cells, which are enough to judge what it holds."""
        return self.columns[column].iloc[:200].tolist()

    def named(self, roles: dict[str, int]) -> dict[str, Any]:
        """Given each role's column by position, return each role's column by name."""
        return {role: str(self.names[column]) for role, column in roles.items()}

    def where(self, row: int, column: int | None = None) -> str:
        """Describe a row, or one cell of it, for an error message."""
        place = f"{self.source}, {self.row_name(int(row))}"
        return place if column is None else f"{place}, column {quote(self.names[column])}"

    def distinct(self, column: int) -> tuple[np.ndarray, pd.Index]:
        """Return a code for each row of a column (-1 for null), and its distinct values."""
        parts = self.parts(column)
        first, known = dictionary_encode(next(parts), self.is_text)
        if len(first) == len(self):
            return first, known
        codes, stop = np.empty(len(self), np.int32), len(first)
        codes[:stop] = first
        for part in parts:
            local, values = dictionary_encode(part, self.is_text)
            positions = known.get_indexer(values)
            if (new := positions < 0).any():
                positions[new] = len(known) + np.arange(new.sum())
                known = known.append(values[new])
            codes[stop : stop + len(part)] = recode(local, positions, np.int32)
            stop += len(part)
        return codes, known

    def rebuild(self, columns: list[pd.Series]) -> Any:
        """Return a table like this one, with these columns in place of its `stored` ones."""
        frame = pd.DataFrame(dict(enumerate(column.array for column in columns)))
        if self.subheadings:
            frame = pd.concat(
                [pd.DataFrame(self.subheadings, dtype=object), frame.astype(object)],
                ignore_index=True,
            )
        frame = frame.set_axis(self.names, axis=1)
        # For writing the table as it was.
        frame.attrs = {
            "top": self.top,
            "semicolons": self.has_semicolons,
            "subheadings": len(self.subheadings),
            "codebook": self.codebook,
        }
        return frame
