"""Run chains: to fit, to update, and to draw from a fitted posterior."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.cells import listed
from mmmf.errors import FitError, MMMFWarning
from mmmf.model.posterior import Posterior
from mmmf.solvers.features.side_fit import with_described
from mmmf.solvers.gibbs import convergence, start
from mmmf.solvers.gibbs.chain import Chain
from mmmf.solvers.gibbs.item_thresholds import ItemThresholdState
from mmmf.solvers.gibbs.priors import QUESTIONNAIRE, Priors
from mmmf.solvers.gibbs.summary import Summary, present_draw

AfterSweep = Callable[[int, float, Callable[[], Posterior | None]], bool]

_SLACK_SWEEPS = 3
_SWEEPS_TO_A_DRAW, _SWEEPS_TO_A_QUESTIONNAIRE = 30, 10


class Plan(NamedTuple):
    """How much to sample."""

    by_item: bool  # whether each item has its own thresholds
    rank: int
    sweeps: int  # of each chain
    chains: int

    @classmethod
    def usual(cls, ratings: Ratings, by_item: bool) -> "Plan":
        """About as many factors as an average user or item has ratings, and more sweeps for fewer
        ratings, which leave a wider posterior to average over."""
        per_row = len(ratings) / sum(ratings.shape)
        if by_item:
            return cls(True, round(2 * min(len(ratings.items), 256) ** 0.5), 400, 2)
        rank = int(np.clip(16 * round(per_row / 16), 16, 96))
        return cls(False, rank, int(np.clip(140_000_000 // len(ratings), 160, 1000)), 1)

    @property
    def burn_in(self) -> int:
        return self.sweeps // (4 if self.by_item else 8)


def fit(
    ratings: Ratings,
    tables: tuple[pd.DataFrame | None, pd.DataFrame | None],
    plan: Plan,
    after_sweep: AfterSweep,
    random: np.random.Generator,
    pool: Pool,
) -> Posterior:
    ratings = with_described(ratings, *tables)
    priors, width = (QUESTIONNAIRE, 0) if plan.by_item else (Priors(), _pattern_width(plan.rank))
    starts = start.fresh(ratings, tables, plan.rank, width, plan.by_item, priors, random, pool)
    chains = list(islice(starts, plan.chains))
    model, summary = _run(chains, ratings, plan, start.first_variance(plan.rank), after_sweep, pool)
    if summary.sweeps == plan.sweeps - plan.burn_in and (doubt := _doubt(model, summary)):
        warnings.warn(
            f"The sampler had not settled after {plan.sweeps} sweeps: {doubt}. Run it for longer "
            "with `max_iter=`.",
            MMMFWarning,
            stacklevel=2,
        )
    return model


def update(
    model: Posterior, merged: Ratings, plan: Plan, random: np.random.Generator, pool: Pool
) -> Posterior:
    """The posterior given `merged`, from chains that start where `model` stands."""
    chains = [start.resumed(model, merged, stream, pool) for stream in random.spawn(plan.chains)]
    return _run(chains, merged, plan, 0.0, lambda *_: False, pool)[0]


def draws(model: Posterior, random: np.random.Generator, n_jobs: int | None) -> Iterator[Posterior]:
    """Joint draws of all the parameters, as many as are taken, spaced along one chain."""
    ratings = model.training("Drawing tables")
    with Pool(n_jobs) as pool:
        chain = start.resumed(model, ratings, random, pool)
    sweeps = _SWEEPS_TO_A_DRAW
    while True:
        with Pool(n_jobs) as pool:
            for _ in range(sweeps):
                _sweep(chain, pool)
        yield present_draw(chain, ratings)
        sweeps = _SWEEPS_TO_A_QUESTIONNAIRE if model.by_item else _SWEEPS_TO_A_DRAW


def _run(
    chains: list[Chain],
    ratings: Ratings,
    plan: Plan,
    slack: float,
    after_sweep: AfterSweep,
    pool: Pool,
) -> tuple[Posterior, Summary]:
    """Sweep the chains in step. They divide the threads among them."""
    summary, traces = Summary(chains, ratings), [[] for _ in chains]

    def snapshot() -> Posterior | None:
        return summary.posterior() if summary.sweeps else None

    def step(job: tuple[Chain, list[np.ndarray]]) -> float:
        chain, trace = job
        loss = _sweep(chain, shared, slack if sweep < _SLACK_SWEEPS else 0.0)
        if sweep >= plan.burn_in and isinstance(chain.thresholds, ItemThresholdState):
            trace.append(convergence.item_statistics(chain, chain.thresholds))
        return loss

    shared = Pool(max(1, pool.threads - len(chains) + 1))
    with shared, progress.task("Sampling", total=plan.sweeps) as advance:
        for sweep in range(plan.sweeps):
            losses = pool.map(step, zip(chains, traces, strict=True))
            if sweep >= plan.burn_in:
                summary.keep(shared)
            advance()
            if after_sweep(sweep + 1, sum(losses) / len(losses), snapshot):
                break
    model = summary.posterior()
    if traces[0]:
        model = replace(model, convergence=convergence.of_items(np.array(traces)))
    return model, summary


def _doubt(model: Posterior, summary: Summary) -> str | None:
    """What suggests that the chains have not converged."""
    if model.convergence is None:
        settled = convergence.settled(np.array(summary.probe_scores))
        return None if settled else "its predictions may still be drifting"
    r_hat, ess = model.convergence[:-1].T
    if np.isnan(r_hat).all():
        return "they are too few to tell R-hat"
    poor = (r_hat > convergence.WORST_R_HAT) | (ess < convergence.FEWEST_EFFECTIVE)
    if not poor.any():
        return None
    return (
        f"R-hat is up to {np.nanmax(r_hat):.2f}, and the effective sample size down to "
        f"{np.nanmin(ess):.0f}, for {listed(model.items.index[poor])}"
    )


def _pattern_width(rank: int) -> int:
    """Singular vectors of who rated what: four a factor, so a low rank is cheap throughout."""
    return min(32 * -(-rank // 8), 384)


def _sweep(chain: Chain, pool: Pool, slack: float = 0.0) -> float:
    loss = chain.sweep(pool, slack)
    if not np.isfinite(loss + chain.items.vectors.sum()):
        raise FitError(
            "The sampler reached numbers that are not finite. Try another `random_state=`."
        )
    return loss
