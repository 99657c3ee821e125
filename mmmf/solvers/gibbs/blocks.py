"""Draw blocks of rows on threads, each from a random stream of its own."""

from collections.abc import Callable

import numpy as np

from mmmf.compute.threads import Pool, Result
from mmmf.data.csr import Sparsity

# With fewer ratings than this, setting up blocks would cost more than threads gain.
_FEWEST_TO_SHARE = 1 << 16


def map_blocks(
    draw: Callable[[int, int, np.random.Generator], Result],
    rated: Sparsity,
    random: np.random.Generator,
    pool: Pool,
) -> list[Result]:
    """Return `draw(start, stop, stream)` for each block. The thread count does not affect it."""
    if len(rated.others) < _FEWEST_TO_SHARE:
        return [draw(0, len(rated), random)]
    jobs = zip(rated.blocks, random.spawn(len(rated.blocks)), strict=True)
    return pool.map(lambda job: draw(job[0][0], job[0][1], job[1]), jobs)
