"""Run chains: to fit, to update, and to draw from a fitted posterior."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.errors import FitError, warn
from mmmf.model.posterior import Posterior
from mmmf.solvers.checkpoint import Checkpoint
from mmmf.solvers.features.side_fit import with_table_ids
from mmmf.solvers.gibbs import convergence, start
from mmmf.solvers.gibbs.chain import Chain
from mmmf.solvers.gibbs.priors import QUESTIONNAIRE, Priors
from mmmf.solvers.gibbs.saved_state import arrays_of, restore
from mmmf.solvers.gibbs.summary import Summary, present_draw

AfterSweep = Callable[[int, float, Callable[[], Posterior | None]], bool]

_SLACK_SWEEPS = 3
# Drawing a row costs as much as this many ratings, before any of its own.
_RATINGS_A_ROW = 24
_SWEEPS_TO_A_DRAW = 30


class Plan(NamedTuple):
    """The size of a sampling run: the model's rank, and the numbers of sweeps and chains."""

    by_item: bool  # whether each item has its own thresholds
    rank: int
    sweeps: int  # of each chain
    chains: int

    @classmethod
    def usual(cls, ratings: Ratings, by_item: bool) -> "Plan":
        """Return the default plan. Fewer ratings leave a wider posterior, so get more sweeps."""
        if by_item:
            rank = 4 + round(2 * min(len(ratings.items), 256) ** 0.5)
            # Few questions settle soon, and many answers leave a narrow posterior.
            sweeps = min(6 * len(ratings.items) ** 2 // 7, max(8_000_000 // len(ratings), 200))
            return cls(True, rank, int(np.clip(sweeps, 120, 600)), 2)
        per_row = len(ratings) / sum(ratings.shape)  # about as many factors as that
        rank = int(np.clip(16 * round(per_row / 16), 16, 64))
        work = len(ratings) + _RATINGS_A_ROW * sum(ratings.shape)
        return cls(False, rank, int(np.clip(44_000_000 // work, 96, 256)), 1)

    @property
    def burn_in(self) -> int:
        return self.sweeps // (6 if self.by_item else 8)


def fit(
    ratings: Ratings,
    tables: tuple[pd.DataFrame | None, pd.DataFrame | None],
    plan: Plan,
    after_sweep: AfterSweep,
    random: np.random.Generator,
    pool: Pool,
    checkpoint: Checkpoint | None = None,
) -> Posterior:
    """Sample new chains and return their posterior. Warn if they have not settled."""
    ratings = with_table_ids(ratings, *tables)
    priors, width = (QUESTIONNAIRE, 0) if plan.by_item else (Priors(), _pattern_width(plan.rank))
    starts = start.fresh(ratings, tables, plan.rank, width, plan.by_item, priors, random, pool)
    chains = list(islice(starts, plan.chains))
    run = _Run(chains, ratings, plan, start.first_variance(plan.rank), pool)
    if checkpoint is not None:
        after_sweep = _kept_in(checkpoint, run, after_sweep)
    if run.sample(after_sweep) and not run.has_settled():
        warn(
            f"The sampler had not settled after {run.sweeps} sweeps: its predictions may still be "
            "drifting. Run it for longer with `max_iter=`."
        )
    return run.posterior()


def update(
    model: Posterior, merged: Ratings, plan: Plan, random: np.random.Generator, pool: Pool
) -> Posterior:
    """Return the posterior given `merged`, from chains that start near `model`."""
    chains = [start.resumed(model, merged, stream, pool) for stream in random.spawn(plan.chains)]
    run = _Run(chains, merged, plan, 0.0, pool)
    run.sample(lambda *_: False)
    return run.posterior()


def draws(model: Posterior, random: np.random.Generator, n_jobs: int | None) -> Iterator[Posterior]:
    """Yield an endless series of joint draws of all the parameters, spaced along one chain."""
    ratings = model.training("Drawing tables")
    with Pool(n_jobs) as pool:
        chain = start.resumed(model, ratings, random, pool)
    while True:
        with Pool(n_jobs) as pool:
            for _ in range(_SWEEPS_TO_A_DRAW):
                _sweep(chain, pool)
        yield present_draw(chain, ratings)


class _Run:
    """Chains that are swept in step, and the running summary of their draws."""

    CHANGING = "_chains", "_summary", "losses"

    def __init__(
        self, chains: list[Chain], ratings: Ratings, plan: Plan, slack: float, pool: Pool
    ) -> None:
        self._chains, self._burn_in = tuple(chains), plan.burn_in
        self._slack, self._pool, self.goal = slack, pool, plan.sweeps
        self._summary = Summary(chains, ratings)
        self.losses: list[float] = []

    @property
    def sweeps(self) -> int:
        return len(self.losses)

    def sample(self, after_sweep: AfterSweep) -> bool:
        """Sweep until `goal`. Return False if `after_sweep` stopped the run first."""
        # Each chain has a thread of its own, and they share the rest.
        rest = Pool(max(1, self._pool.threads - len(self._chains) + 1))
        with rest, progress.task("Sampling", total=self.goal - self.sweeps) as advance:
            while self.sweeps < self.goal:
                losses = self._pool.map(partial(self._step, rest), range(len(self._chains)))
                self.losses.append(sum(losses) / len(losses))
                if self.sweeps > self._burn_in:
                    self._summary.keep(rest)
                advance()
                if after_sweep(self.sweeps, self.losses[-1], self.snapshot):
                    return False
        return True

    def posterior(self) -> Posterior:
        return self._summary.posterior()

    def has_settled(self) -> bool:
        return convergence.settled(np.array(self._summary.probe_scores))

    def _step(self, pool: Pool, which: int) -> float:
        slack = self._slack if self.sweeps < _SLACK_SWEEPS else 0.0
        return _sweep(self._chains[which], pool, slack)

    def snapshot(self) -> Posterior | None:
        return self._summary.posterior() if self._summary.sweeps else None


def _kept_in(checkpoint: Checkpoint, run: _Run, monitor: Any) -> AfterSweep:
    """Restore `run` and `monitor` from the checkpoint. Return a monitor that also saves it."""
    if checkpoint.has(1):
        with checkpoint.saved(1) as arrays:
            restore(run, arrays)
    for sweep, loss in enumerate(run.losses, 1):
        monitor(sweep, loss, run.snapshot if sweep == run.sweeps else lambda: None)

    def after_sweep(sweep: int, loss: float, snapshot: Callable[[], Posterior | None]) -> bool:
        stops = monitor(sweep, loss, snapshot)
        # Early stopping's best model can be rebuilt only from the sweep that produced it.
        if checkpoint.is_due and not stops and monitor.best_iteration in (0, sweep):
            checkpoint.save(1, arrays_of(run))
        return stops

    return after_sweep


def _pattern_width(rank: int) -> int:
    """Return the number of who-rated-what features: about four for each factor, up to 384."""
    return min(32 * -(-rank // 8), 384)


def _sweep(chain: Chain, pool: Pool, slack: float = 0.0) -> float:
    """Sweep a chain once and return its log-loss. Raise FitError if its state is not finite."""
    loss = chain.sweep(pool, slack)
    if not np.isfinite(loss + chain.items.vectors.sum()):
        raise FitError(
            "The sampler reached numbers that are not finite. Try another `random_state=`."
        )
    return loss
