"""Finding the header in a grid of cells, as text files and workbooks have them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise

import pandas as pd

from mmmf.data.cells import as_list, counted, is_blank, is_number, word
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.options import Options

Row = list[str]
_SAMPLE = 60


def from_grid(
    source: str,
    columns: list[pd.Series],
    options: Options,
    row_name: Callable[[int], str],
    notes: list[str],
    above: Sequence[Row] = (),
) -> Sheet:
    """The table in these columns, whose blank cells are "". The rows `above` are not in them."""
    raw = list(zip(*(column.iloc[:_SAMPLE].tolist() for column in columns), strict=True))
    rows = [[str(cell).strip() for cell in row] for row in raw]
    if not any(map(any, rows)):
        raise InputError(f"{source} is empty, or its table starts below row {_SAMPLE}.")
    top, has_header = _find_top(rows, options)
    start = top + has_header
    subheadings = _count_subheadings(rows[top], rows[start:]) if has_header else 0
    header = list(raw[top] if has_header else map(str, range(1, len(columns) + 1)))
    if has_header and start < len(rows) and _names_parts(rows[top], *rows[start:]):
        header, subheadings = _with_parts(rows[top], rows[start]), 1
    if titles := sum(map(any, [*above, *rows[:top]])):
        notes.append(f"skipped {counted(titles, 'row')} above the table")
    if subheadings:
        notes.append(f"skipped {counted(subheadings, 'more header row')}")
    first = start + subheadings
    return Sheet(
        source=source,
        names=header,
        columns=[column.iloc[first:] for column in columns],
        has_header=has_header,
        is_text=True,
        row_name=lambda row: row_name(row + first),
        notes=notes,
        top=[list(row) for row in (*above, *raw[:start])],
        subheadings=[list(row) for row in raw[start:first]],
    )


def _find_top(rows: list[Row], options: Options) -> tuple[int, bool]:
    """The table's first row, and whether it is a header. Titles are sparser than a header."""
    sizes = [sum(map(bool, row)) for row in rows]
    corner = min(next(c for c, cell in enumerate(row) if cell) for row in rows if any(row))
    first = next(r for r, size in enumerate(sizes) if size >= min(2, max(sizes)))
    fullest = next(
        r for r in range(first, len(rows)) if sizes[r] + (not rows[r][corner]) >= max(sizes)
    )
    given = {word(name) for name in options.named.values() if not is_number(name)}
    for top, row in enumerate(rows[: fullest + 2]):
        is_known = names.count_roles(row) >= 2 or (given and given <= set(map(word, row)))
        # Under the fullest row may come the header, or else data or a row of subheadings.
        is_under = top > fullest and (any(map(is_number, row)) or _echoes(rows[fullest], row))
        if is_known and not is_under:
            return top, True
    if _is_header(rows[fullest], rows[fullest + 1 :], options):
        return fullest, True
    return first, _is_header(rows[first], rows[first + 1 :], options)


def _is_header(row: Row, body: list[Row], options: Options) -> bool:
    """Whether a row with few familiar names differs from those below it as a header would."""
    columns = [[cells[c] for cells in body if not is_blank(cells[c])] for c in range(len(row))]
    used = [(cell, below) for cell, below in zip(row, columns, strict=True) if cell or below]
    levels = options.scale.names if options.scale and options.scale.in_words else []
    answers = {word(cell) for cell in [*levels, *as_list(options.missing)] if not is_number(cell)}
    if any(word(cell) in answers for cell, _ in used) or is_number(used[0][0]):
        return False
    if names.count_roles([used[0][0]]) or names.is_id(used[0][0]):
        return used[0][0] not in used[0][1]
    labels = [cell for cell, _ in used[1:]]
    if any(map(is_number, labels)):  # numbered items, as in a pivot table
        are_new = sum(cell not in below for cell, below in used[1:]) > len(labels) / 2
        is_numbering = all(labels) and len(set(labels)) == len(labels)
        return is_numbering and (not used[0][0] or (are_new and len(labels) > 4))
    if any(not is_blank(cell) and _are_numbers(below) for cell, below in used):
        return True
    is_plain = all(not is_blank(cell) for cell in labels) and len(used) > 2
    return is_plain and not any(word(cell) in map(word, below) for cell, below in used)


def _count_subheadings(header: Row, body: list[Row]) -> int:
    """Survey tools put the question's text, and more, under its name."""
    count = 0
    for depth, row in enumerate(body[:2], 1):
        if any(map(is_number, row)) and not _echoes(header, row):
            break
        below = zip(*body[2:], strict=True)
        over_numbers = sum(
            not is_blank(cell) and _are_numbers([c for c in column if not is_blank(c)])
            for cell, column in zip(row, below, strict=False)
        )
        is_tagged = any(cell.startswith('{"ImportId"') for cell in row)
        if is_tagged or _echoes(header, row) or over_numbers >= 3:
            count = depth
    return count


def _names_parts(header: Row, row: Row, *body: Row) -> bool:
    """Whether questions span several columns, and `row` names their parts, as in SurveyMonkey."""
    if row[0] or not header[0] or any(map(is_number, row)):
        return False
    recurs = any(cell and cell == below[c] for below in body for c, cell in enumerate(row))
    return not recurs and any(cell and not name for name, cell in zip(header, row, strict=True))


def _with_parts(header: Row, parts: Row) -> Row:
    """`Rate us - Food` and `Rate us - Price` for a question that spans two columns."""
    questions: Iterable[str] = accumulate(header, lambda last, name: name or last)
    stands_alone = map(all, pairwise([*header, "end"]))
    return [
        f"{question} - {part}" if part and not alone else name
        for name, question, part, alone in zip(header, questions, parts, stands_alone, strict=True)
    ]


def _echoes(header: Row, row: Row) -> bool:
    """Whether `row` repeats two of the header's names: `Start Date` under `StartDate`."""
    same = [a for a, b in zip(header, row, strict=True) if a and names.plain(a) == names.plain(b)]
    return sum(not is_number(name) and bool(names.plain(name)) for name in same) >= 2


def _are_numbers(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) > len(cells) / 2
