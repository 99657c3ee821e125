"""The Netflix Prize's layout: `1:` names an item, and the lines under it are its ratings."""

from itertools import islice

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mmmf.data.cells import quote
from mmmf.errors import InputError
from mmmf.io.formats.delimited import read_cells
from mmmf.io.formats.files import File, failing_as
from mmmf.io.formats.sheet import Sheet
from mmmf.io.keywords import Options

# The columns of the prize's probe, qualifying and training files, by their number.
_COLUMNS = {1: ["user"], 2: ["user", "time"], 3: ["user", "rating", "time"]}


def read(file: File, options: Options) -> Sheet:
    """Read a file in the Netflix Prize's layout as a table with a row for each rating."""
    data, guesses = file.utf8(options.encoding)
    with failing_as(f"Cannot read {file.name} in the Netflix Prize's layout"):
        lines = pc.utf8_trim_whitespace(read_cells(data, 1, "\x1f", None).column(0))
    lines = lines.filter(pc.not_equal(lines, ""))
    is_item = pc.ends_with(lines, ":").to_numpy()
    items = pc.utf8_rtrim(lines.filter(is_item), ":").take(is_item.cumsum()[~is_item] - 1)
    rows = pc.split_pattern(lines.filter(~is_item), ",")

    def row_name(row: int) -> str:
        numbers = (number for number, line in enumerate(data.splitlines(), 1) if line.strip())
        return f"line {next(islice(numbers, int(np.flatnonzero(~is_item)[row]), None))}"

    widths = pc.list_value_length(rows).to_numpy()
    width = min(widths[0], 3) if len(rows) else 3
    for row in np.flatnonzero(widths != width)[:1]:
        raise InputError(
            f"{file.name}, {row_name(row)}: {quote(','.join(rows[row].as_py()))} is neither an item"
            f" such as '1:' nor {', '.join(_COLUMNS[width])}."
        )
    cells = [pc.list_element(rows, column) for column in range(width)]
    names = _COLUMNS[width]
    if width == 2 and pc.all(pc.less_equal(pc.utf8_length(cells[1]), 4)).as_py():
        names = ["user", "rating"]  # too short for dates
    cells.insert(1, items)
    return Sheet(
        source=file.name,
        names=[names[0], "item", *names[1:]],
        columns=[pd.Series(pd.arrays.ArrowExtensionArray(column)) for column in cells],
        is_text=True,
        row_name=row_name,
        guesses=guesses,
    )
