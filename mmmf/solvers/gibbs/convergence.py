"""Whether chains have converged.

Split R-hat and the effective sample size are those of Gelman et al., Bayesian Data Analysis (3rd
edition, 11.4 and 11.5). They are taken of the imputed answers, which is what an analysis sees. The
parameters would not serve: factors rotate, and trade with noise, with no change to any prediction.
"""

import numpy as np

from mmmf.data.csr import CSR
from mmmf.model.normal import standard_normals
from mmmf.solvers.gibbs.chain import Chain

# The book's limits, for two chains.
WORST_R_HAT, FEWEST_EFFECTIVE = 1.1, 20
_FEWEST_BATCHES = 6
_FEWEST_GAPS, _MOST_GAPS = 50, 1 << 18
FEWEST_DRAWS = 8


def settled(scores: np.ndarray) -> bool:
    """False if the two halves of a trace, of batches × pairs, differ by more than their wobble.

    The scores are standardised, and the training loss is not consulted: long after predictions
    have settled, both wander as noise, temporal bias and weak factors trade places.
    """
    if len(scores) < _FEWEST_BATCHES:
        return False
    centred = scores - scores.mean(axis=1, keepdims=True, dtype=float)
    early, late = np.array_split(centred / (centred.std(axis=1, keepdims=True) + 1e-6), 2)
    wobble = (early.var(axis=0, ddof=1) + late.var(axis=0, ddof=1)) / 2
    return bool(np.square(early.mean(axis=0) - late.mean(axis=0)).mean() <= wobble.mean())


class Gaps:
    """A questionnaire's missing answers, of people and questions that have others."""

    def __init__(self, answered: np.ndarray, places: np.ndarray) -> None:
        """Both are people × questions."""
        missing = ~answered & answered.any(axis=0) & answered.any(axis=1, keepdims=True)
        cells = np.flatnonzero(missing)
        if len(cells) > _MOST_GAPS:
            cells = np.sort(np.random.default_rng(0).choice(cells, _MOST_GAPS, replace=False))
        self.rows, self.columns = np.divmod(cells, missing.shape[1])
        self._counts = np.bincount(self.columns, minlength=missing.shape[1])
        counts = np.maximum(answered.sum(axis=0, dtype=np.float32), 1)
        self._means = places.sum(axis=0) / counts
        places = (places - self._means) * answered
        places /= np.sqrt(np.einsum("ij,ij->j", places, places) / counts) + 1e-6
        related = places.T @ places / counts
        self._is_varied = related.diagonal() > 0
        # What each person's other answers suggest, each weighted by its correlation.
        self._suggested = (places @ related)[self.rows, self.columns]

    @classmethod
    def of(cls, by_user: CSR, n_items: int) -> "Gaps | None":
        """None where there are next to no gaps, or where the table is little else."""
        if len(by_user) * n_items > 16 * len(by_user.codes):
            return None
        places = np.full((len(by_user), n_items), -1, np.float32)
        places[np.arange(len(by_user)).repeat(by_user.counts), by_user.others] = by_user.codes
        gaps = cls(places >= 0, np.maximum(places, 0))
        return gaps if len(gaps.rows) >= _FEWEST_GAPS else None

    def statistics(self, chain: Chain) -> np.ndarray:
        """Impute the gaps. 3 × questions: the mean of the imputed answers, their mean square, and
        their covariance with what the other answers suggest."""
        rows, columns = self.rows, self.columns
        noise = np.sqrt(chain.users.noise[rows] * chain.items.noise[columns])
        latents = chain.scores(rows, columns) + noise * standard_normals(chain.random, rows.shape)
        thresholds = chain.thresholds.fitted(*chain.thresholds.state())
        apart = thresholds.place_of(latents, rows, columns) - self._means[columns]
        terms = apart, apart * apart, apart * self._suggested
        sums = np.array([np.bincount(columns, each, len(self._counts)) for each in terms])
        return sums / np.maximum(self._counts, 1) * self._is_varied


def r_hat_and_ess(traces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each quantity in chains × draws × quantities. NaN for a constant, or too few draws."""
    n = traces.shape[1] // 2
    if 2 * n < FEWEST_DRAWS:
        unknown = np.full(traces.shape[2:], np.nan)
        return unknown, unknown
    halves = np.concatenate([traces[:, :n], traces[:, -n:]], dtype=np.float64)
    means = halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(halves - means, 2 * n, axis=1)) ** 2
    autocovariances = np.fft.irfft(power.mean(axis=0), axis=0)[:n] / (n - 1)
    within = np.where(autocovariances[0] > 0, autocovariances[0], np.nan)
    pooled = (n - 1) / n * within + means[:, 0].var(axis=0, ddof=1)
    correlations = 1 - (within - autocovariances) / pooled
    # Geyer's estimate: sums of neighbouring lags count while they stay positive and keep falling.
    pairs = correlations[0 : n - 1 : 2] + correlations[1:n:2]
    time = 2 * np.minimum.accumulate(pairs.clip(0), axis=0).sum(axis=0) - 1
    return np.sqrt(pooled / within), len(halves) * n / time.clip(1)


def of_questions(traces: np.ndarray) -> np.ndarray:
    """Questions × (the worst R-hat, the least effective size), from chains of `Gaps.statistics`.

    Both are 0 where they cannot be told: a question has no gaps, or its answers are all alike.
    """
    r_hat, ess = r_hat_and_ess(traces)
    worst = np.column_stack([np.fmax.reduce(r_hat), np.fmin.reduce(ess)])
    return np.nan_to_num(worst).astype(np.float32)


def unsettled(convergence: np.ndarray) -> np.ndarray:
    """For each row of `of_questions`, whether either figure is poor."""
    r_hat, ess = convergence.T
    return (r_hat > WORST_R_HAT) | ((ess > 0) & (ess < FEWEST_EFFECTIVE))
