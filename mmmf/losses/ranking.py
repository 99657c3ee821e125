"""The margin ranking term: a hinge on every pair of a group's entries whose levels differ.

    Σ w_higher w_lower max(0, margin - (z_higher - z_lower)) / Σ w

Dividing by the group's weight, which without weights is its count, makes the term grow as a sum
over entries does. A `width` rounds the hinge off with a parabola that wide, centred on the kink.
That adds at most width/8 to a pair, and gives a solver a continuous slope to follow.

No pair is ever visited. In order of score, the entries that a given one fails to beat are a
prefix, and the term needs only their moments, level by level: O(n log n + nK) in all.
"""

import numpy as np

from mmmf.compute.kernels import formula, kernel

# An entry's rivals are the entries of lower levels. Each one that it fails to beat lies on the
# parabola (bent) or beyond it, on the straight part of the hinge.
_BENT, _STRAIGHT = 0, 1


def margin_ranking(
    z: np.ndarray,
    codes: np.ndarray,
    margin: float,
    width: float = 0.0,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each entry's share of one group's ranking term, and the term's slope in its score."""
    values, slopes = np.empty_like(z), np.empty_like(z)
    starts = np.array([0, len(z)])
    rank_groups(starts, z, codes, weights, float(margin), float(width), values, slopes)
    return values, slopes


@kernel(allocates=True)
def rank_groups(
    starts: np.ndarray,
    z: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray | None,
    margin: float,
    width: float,
    values: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Fill `values` and `slopes` for the groups that run from each of `starts` to the next.

    A pair's value is shared equally between its two entries.
    """
    for group in range(len(starts) - 1):
        start, n = starts[group], starts[group + 1] - starts[group]
        order = np.argsort(z[start : start + n], kind="mergesort")
        scores, masses, levels = np.empty(n), np.empty(n), np.empty(n, np.int64)
        mass, top = 1e-300, 0
        for entry in range(start, start + n):
            mass += 1.0 if weights is None else weights[entry]
            top = max(top, codes[entry])
            values[entry] = slopes[entry] = 0
        # The second pass negates scores and levels, to treat each entry as the lower of its pairs.
        for sign in (1, -1):
            for place in range(n):
                entry = start + order[n - 1 - place if sign > 0 else place]
                # Centred, because the moments will be subtracted from each other.
                scores[place] = sign * (np.float64(z[entry]) - z[start + order[n // 2]])
                levels[place] = codes[entry] if sign > 0 else top - codes[entry]
                masses[place] = 1.0 if weights is None else weights[entry]
            terms = _against_rivals(scores, levels, masses, top + 1, margin, width)
            for place in range(n):
                entry = start + order[n - 1 - place if sign > 0 else place]
                values[entry] += masses[place] / mass * terms[place, 0] / 2
                slopes[entry] += masses[place] / mass * terms[place, 1] * sign


@formula
def _against_rivals(
    scores: np.ndarray, levels: np.ndarray, masses: np.ndarray, K: int, margin: float, width: float
) -> np.ndarray:
    """Return each entry's hinge value and slope, summed over the entries of lower levels.

    The entries must come in descending order of score.
    """
    n, steepness = len(scores), 1 / width if width > 0 else 0.0
    terms, moments = np.empty((n, 2)), np.zeros((2, K, 3))
    bent = straight = 0
    for entry in range(n):
        while bent < n and scores[bent] - scores[entry] > -margin - width / 2:
            _add_rival(moments, _BENT, levels[bent], scores[bent], masses[bent])
            bent += 1
        while straight < bent and scores[straight] - scores[entry] > -margin + width / 2:
            _add_rival(moments, _BENT, levels[straight], scores[straight], -masses[straight])
            _add_rival(moments, _STRAIGHT, levels[straight], scores[straight], masses[straight])
            straight += 1
        kink = scores[entry] - margin
        count, distance, _ = _moments_about(moments, _STRAIGHT, levels[entry], kink)
        _, depth, squared_depth = _moments_about(moments, _BENT, levels[entry], kink - width / 2)
        terms[entry, 0] = distance + steepness * squared_depth / 2
        terms[entry, 1] = -count - steepness * depth
    return terms


@formula
def _add_rival(moments: np.ndarray, part: int, level: int, score: float, mass: float) -> None:
    """Add one entry to the running moments of every level above its own."""
    for higher in range(level + 1, moments.shape[1]):
        moments[part, higher, 0] += mass
        moments[part, higher, 1] += mass * score
        moments[part, higher, 2] += mass * score * score


@formula
def _moments_about(
    moments: np.ndarray, part: int, level: int, origin: float
) -> tuple[float, float, float]:
    """Return Σ w, Σ w (z - origin) and Σ w (z - origin)² over the rivals of `level`."""
    mass, first, second = moments[part, level, 0], moments[part, level, 1], moments[part, level, 2]
    return mass, first - origin * mass, second - origin * (2 * first - origin * mass)
