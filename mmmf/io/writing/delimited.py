"""Writing CSV and TSV, with text that a spreadsheet will not run as a formula."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mmmf.data.cells import counted
from mmmf.data.coding import BLOCK
from mmmf.errors import warn
from mmmf.io import formulas
from mmmf.io.writing.cells import as_arrow, as_text, plain, top_rows


def lines(frames: Iterator[pd.DataFrame], separator: str, guard: bool) -> Iterator[str]:
    """Yield the table as delimited text, many lines at a time.

    With `guard`, a cell that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    guarded = 0

    def as_cells(column: pd.Series) -> pa.Array:
        """Return a column as the text of its cells, guarded and quoted where necessary."""
        nonlocal guarded
        array = as_arrow(column)
        text = as_text(array).fill_null("")
        if pa.types.is_primitive(array.type):
            return text
        if guard and (count := pc.sum(risky := formulas.needs_guard(text)).as_py()):
            text, guarded = formulas.guard(text, risky), guarded + count
        needs_quotes = pc.match_substring_regex(text, f'["\r\n{separator}]')
        if not pc.any(needs_quotes).as_py():
            return text
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        return pc.if_else(needs_quotes, quoted, text)

    for number, frame in enumerate(map(plain, frames)):
        if separator == "," and frame.attrs.get("semicolons"):
            separator = ";"
        for row in top_rows(frame) if number == 0 else ():
            texts = as_cells(pd.Series([str(cell) for cell in row], dtype=object))
            yield separator.join(texts.to_pylist()) + "\n"
        for start in range(0, len(frame), BLOCK):
            cells = [as_cells(column) for _, column in frame.iloc[start : start + BLOCK].items()]
            yield "\n".join(pc.binary_join_element_wise(*cells, separator).to_pylist()) + "\n"
    if guarded:
        warn(
            f"Put an apostrophe before {counted(guarded, 'cell')} that a spreadsheet would run as"
            " a formula. mmmf takes it off when it reads the file; `raw_text=True` leaves it out."
        )
