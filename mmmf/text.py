"""Make users' text safe to print."""

import re

# Control characters, those that reverse the direction of what follows, and those that XML forbids.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Return the text with its control characters escaped, as in `\\x1b`."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], str(text))
