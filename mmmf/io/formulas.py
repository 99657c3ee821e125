"""Keeping a spreadsheet from running a CSV cell as a formula, in a way that can be undone.

Text that starts like a formula gets a leading apostrophe. So does text that already looks
guarded, which is why taking one apostrophe off always gives back what was written.
"""

import pyarrow as pa
import pyarrow.compute as pc

_START = r"'*[=+\-@\t\r]"
# -5 is no formula, and nor is the duration -0:00:30.
_NUMBER = r"^[+-]?((\d+:\d\d:)?\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?$"


def needs_guard(text: pa.Array) -> pa.Array:
    """Return whether a spreadsheet would run each cell as a formula, or it looks guarded."""
    starts_badly = pc.match_substring_regex(text, f"^{_START}")
    if not pc.any(starts_badly).as_py():
        return starts_badly
    return pc.and_not(starts_badly, pc.match_substring_regex(text, _NUMBER))


def guard(text: pa.Array, where: pa.Array) -> pa.Array:
    """Put an apostrophe before the cells that `where` marks."""
    return pc.if_else(where, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def unguard(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the apostrophes that `guard` added."""
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({_START})", r"\1", max_replacements=1)
