"""Run chains over a table until they converge, and then impute its missing cells."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data.cells import listed
from mmmf.data.columns import BLANK, Column
from mmmf.errors import warn
from mmmf.solvers.gibbs import convergence
from mmmf.solvers.gibbs.tables.answering import normal_scores
from mmmf.solvers.gibbs.tables.chain import TableChain
from mmmf.solvers.gibbs.tables.design import Design
from mmmf.solvers.gibbs.tables.strata import Strata

_FIRST_SWEEPS, _MOST_SWEEPS = 120, 1000
_MOST_WORK = 2e11  # the most multiplications for which a burn-in is extended
_FEWEST_TO_SHARE = 16_000  # cells: on fewer, threads only wait for the interpreter's lock
_TRACED_EVERY = 2
_SPACINGS = 5, 25  # the fewest and the most sweeps between a chain's draws
_FEWEST_GAPS = 5  # in a column whose imputed answers are traced


class Sampler:
    """Chains over one table, which are burned in on construction and then give draws.

    `sweeps` fixes the length of the burn-in. Without it, the chains go on while R-hat is poor.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        loadings: np.ndarray,
        chains: int,
        sweeps: int | None,
        random: np.random.Generator,
        n_jobs: int | None,
    ) -> None:
        is_small = len(columns) * len(columns[0].codes) < _FEWEST_TO_SHARE
        self._columns, self._n_jobs = columns, 1 if is_small else n_jobs
        with Pool(self._n_jobs) as pool:
            design = Design(columns, loadings)
            strata, self._missing = Strata(design), _MissingCells(columns)
            self._chains = [TableChain(design, strata, stream) for stream in random.spawn(chains)]
            work = (design.n_people + 3 * design.centre.shape[1]) * design.centre.size
            most = sweeps or min(_MOST_SWEEPS, _MOST_WORK / work)
            diagnostics = self._burn_in(sweeps or _FIRST_SWEEPS, most, pool)
        self.diagnostics = pd.DataFrame(
            np.where(diagnostics > 0, diagnostics, np.nan),
            [column.name for column in columns],
            ["r_hat", "ess"],
        )
        self._unsettled = self.diagnostics[convergence.unsettled(diagnostics)]
        ess = diagnostics[:, 1]
        # The autocorrelation time, in sweeps, of the statistic that mixes most slowly.
        memory = chains * self.sweeps * 2 / 3 / ess.min(where=ess > 0, initial=np.inf)
        self._spacing = int(np.clip(memory / 2, *_SPACINGS))

    @property
    def sweeps(self) -> int:
        return self._chains[0].sweeps

    def warn_if_unsettled(self) -> None:
        if len(poor := self._unsettled):
            warn(
                f"The imputations had not settled after {self.sweeps} sweeps: R-hat is up to"
                f" {poor.r_hat.max():.2f}, and the effective sample size down to"
                f" {poor.ess.min():.0f}, for {listed(poor.index)}. Run the sampler for longer with"
                " `max_iter=`."
            )

    def draws(
        self, delta: Mapping[str, float], spacing: int | None = None
    ) -> Iterator[list[np.ndarray]]:
        """Yield an endless series of imputations, each as a list of codes. The chains take turns.

        A column that nobody answered keeps its negative codes.
        """

        def draw(chain: TableChain) -> list[np.ndarray]:
            for _ in range(spacing or self._spacing):
                chain.sweep()
            return self._completed(chain, delta)

        while True:
            with Pool(self._n_jobs) as pool:
                drawn = pool.map(draw, self._chains)
            yield from drawn

    def _completed(self, chain: TableChain, delta: Mapping[str, float]) -> list[np.ndarray]:
        answers = chain.answers(delta)
        return [
            column.codes.clip(0) if len(column.values) == 1 else answers.get(column, column.codes)
            for column in self._columns
        ]

    def _burn_in(self, goal: int, most: float, pool: Pool) -> np.ndarray:
        """Burn the chains in, and return each column's R-hat and effective sample size.

        Both are measured over the last two thirds of the sweeps.
        """
        traces: list[list[np.ndarray]] = [[] for _ in self._chains]

        def run(advance: Callable[[], None], which: int) -> None:
            chain = self._chains[which]
            while chain.sweeps < goal:
                chain.sweep()
                if chain.sweeps % _TRACED_EVERY == 1:
                    traces[which].append(self._missing.statistics(self._completed(chain, {})))
                if which == 0:
                    advance()

        while True:
            with progress.task("Imputing", total=goal - self.sweeps) as advance:
                pool.map(partial(run, advance), range(len(self._chains)))
            diagnostics = convergence.of_questions(np.array(traces)[:, len(traces[0]) // 3 :])
            if goal >= most or not convergence.unsettled(diagnostics).any():
                return diagnostics
            goal += goal // 2


class _MissingCells:
    """The cells to fill, and the statistics of their imputations that R-hat is measured on.

    The parameters would not serve: a latent's scale drifts with no change to any answer.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        scores = np.array([normal_scores(column) for column in columns], np.float32)
        related = scores @ scores.T
        self._traced = []
        for position, column in enumerate(columns):
            if len(rows := np.flatnonzero(column.codes == BLANK)) >= _FEWEST_GAPS:
                # What each person's other answers suggest, each weighted by its covariance.
                suggested = (related[position] @ scores)[rows]
                ranks = column.counts.cumsum() - (column.counts + column.counts.sum()) / 2
                self._traced.append((position, rows, ranks / len(column.codes), suggested))

    def statistics(self, completed: list[np.ndarray]) -> np.ndarray:
        """Return three sums over each column's imputed ranks: 3 × columns.

        They are the sums of the ranks, of their squares, and of their products with what the
        person's other answers suggest.
        """
        sums = np.zeros((3, len(completed)))
        for position, rows, ranks, suggested in self._traced:
            drawn = ranks.take(completed[position].take(rows), mode="clip")
            sums[:, position] = drawn.sum(), drawn @ drawn, drawn @ suggested
        return sums
