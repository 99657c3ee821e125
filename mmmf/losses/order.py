"""Project cuts back into increasing order, as every solver does after a step."""

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.losses.loss import Limits


@formula
def put_in_order(cuts: np.ndarray, weights: np.ndarray, limits: Limits) -> None:
    """Project one row of `cuts`, in place, onto the allowed set, in the metric of `weights`.

    Neighbours that are out of order pool at their weighted mean (isotonic regression).
    """
    for last in range(1, limits.ordered):
        first, mean, mass = last, cuts[last], weights[last]
        while first > 0 and cuts[first - 1] > mean:
            first -= 1
            mass += weights[first]
            mean += (cuts[first] - mean) * weights[first] / mass
        for cut in range(first, last + 1):
            cuts[cut] = mean
    for cut in range(limits.ordered):
        cuts[cut] = min(max(cuts[cut], -limits.bound), limits.bound)


@kernel
def put_rows_in_order(cuts: np.ndarray, weights: np.ndarray, limits: Limits) -> None:
    """Apply `put_in_order` to each row of `cuts`, with the same row of `weights`."""
    for row in range(len(cuts)):
        put_in_order(cuts[row], weights[row], limits)
