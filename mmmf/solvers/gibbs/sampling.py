"""Run chains: to fit, to update, and to draw from a fitted posterior."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.errors import FitError, MMMFWarning
from mmmf.model.posterior import Posterior
from mmmf.solvers.features.side_fit import with_described
from mmmf.solvers.gibbs import start
from mmmf.solvers.gibbs.chain import Chain
from mmmf.solvers.gibbs.priors import Priors
from mmmf.solvers.gibbs.summary import Summary

Monitor = Callable[[int, float, Callable[[], Posterior | None]], bool]

_SLACK_SWEEPS = 3
_SWEEPS_TO_A_DRAW = 30
_FEWEST_BATCHES = 6


def usual_rank(ratings: Ratings) -> int:
    """About as many factors as an average user or item has ratings."""
    return int(np.clip(16 * round(len(ratings) / sum(ratings.shape) / 16), 16, 96))


def usual_sweeps(ratings: Ratings) -> int:
    """Fewer ratings leave a wider posterior, which takes more sweeps to average over."""
    return int(np.clip(140_000_000 // len(ratings), 160, 1000))


def fit(
    ratings: Ratings,
    tables: tuple[pd.DataFrame | None, pd.DataFrame | None],
    rank: int,
    sweeps: int,
    monitor: Monitor,
    random: np.random.Generator,
    pool: Pool,
) -> Posterior:
    ratings = with_described(ratings, *tables)
    chain = start.fresh(ratings, tables, rank, _pattern_width(rank), Priors(), random, pool)
    summary = Summary(chain, ratings)
    burn_in = sweeps // 8

    def snapshot() -> Posterior | None:
        return summary.posterior() if summary.sweeps else None

    with progress.task("Sampling", total=sweeps) as advance:
        for sweep in range(sweeps):
            slack = start.first_variance(rank) if sweep < _SLACK_SWEEPS else 0.0
            loss = _sweep(chain, pool, slack)
            if sweep >= burn_in:
                summary.keep(pool)
            advance()
            if monitor(sweep + 1, loss, snapshot):
                return summary.posterior()
    if not settled(np.array(summary.probe_scores)):
        warnings.warn(
            f"The sampler had not settled after {sweeps} sweeps: its predictions may still be "
            "drifting. Run it for longer with --max-iter (max_iter= in Python).",
            MMMFWarning,
            stacklevel=2,
        )
    return summary.posterior()


def update(
    model: Posterior, merged: Ratings, sweeps: int, random: np.random.Generator, pool: Pool
) -> Posterior:
    """The posterior given `merged`, from a chain that starts where `model` stands."""
    chain = start.resumed(model, merged, random, pool)
    summary = Summary(chain, merged)
    with progress.task("Sampling", total=sweeps) as advance:
        for sweep in range(sweeps):
            _sweep(chain, pool)
            if sweep >= sweeps // 8:
                summary.keep(pool)
            advance()
    return summary.posterior()


def draw(model: Posterior, random: np.random.Generator, pool: Pool) -> Posterior:
    """One joint draw of all the parameters, by a chain of its own."""
    ratings = model.training("Drawing tables")
    chain = start.resumed(model, ratings, random, pool)
    for _ in range(_SWEEPS_TO_A_DRAW):
        _sweep(chain, pool)
    return Summary(chain, ratings).state()


def settled(scores: np.ndarray) -> bool:
    """False if the two halves of a trace, of batches × pairs, differ by more than their wobble.

    The scores are standardised, and the training loss is not consulted: long after predictions
    have settled, both wander as noise, moods and weak factors trade places.
    """
    if len(scores) < _FEWEST_BATCHES:
        return False
    centred = scores - scores.mean(axis=1, keepdims=True, dtype=float)
    early, late = np.array_split(centred / (centred.std(axis=1, keepdims=True) + 1e-6), 2)
    wobble = (early.var(axis=0, ddof=1) + late.var(axis=0, ddof=1)) / 2
    return bool(np.square(early.mean(axis=0) - late.mean(axis=0)).mean() <= wobble.mean())


def _pattern_width(rank: int) -> int:
    """Singular vectors of who rated what: four a factor, so a low rank is cheap throughout."""
    return min(32 * -(-rank // 8), 384)


def _sweep(chain: Chain, pool: Pool, slack: float = 0.0) -> float:
    loss = chain.sweep(pool, slack)
    if not np.isfinite(loss + chain.items.vectors.sum()):
        raise FitError("The sampler reached numbers that are not finite. Try another --seed.")
    return loss
