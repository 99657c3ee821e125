"""Find when a table of ratings ends, ignoring a few mistyped dates."""

import numpy as np

_SAMPLE = 100_000
_YEAR = 365 * 86400.0


def latest_time(times: np.ndarray) -> float:
    """Return the time of the last rating, ignoring mistyped dates, or NaN if none has a time.

    A date counts as mistyped if it is among the last hundredth of the ratings, and follows all the
    others by more than a year and by more than the time that they span, as a date in 2099 does.
    """
    sample = times[:: 1 + len(times) // _SAMPLE]
    sample = np.sort(sample[np.isfinite(sample)])
    if len(sample) < 10:
        return float(np.fmax.reduce(times, initial=np.nan))
    few = 1 + len(sample) // 100
    first, last = sample[few], sample[-1 - few]
    tail = np.sort(np.append(times[times > last], last))
    leaps = np.flatnonzero(np.diff(tail) > max(last - first, _YEAR))
    return float(tail[leaps[0] if len(leaps) else -1])
