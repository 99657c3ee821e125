"""What each column of a table becomes in the sampler: predictors, latents, groups or clusters.

A complete column is only conditioned on, so nothing is assumed about its distribution.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from mmmf.data.columns import BLANK, MISSING, Column
from mmmf.solvers.gibbs.tables.answering import first_state, is_continuous, n_latents, normal_scores

# A nominal column with more names than this is treated as a column of clusters, such as schools.
MOST_NAMES = 12
# Up to this many main effects, the product of each two is a predictor too.
_MOST_CROSSED = 8
_MOST_SKIP_PATTERNS = 20


class Design:
    """The parts of the model that all chains share.

    `loadings` is columns × factors, from the factor model, and is 0 for a column outside it.
    """

    def __init__(self, columns: Sequence[Column], loadings: np.ndarray) -> None:
        self.columns, self.n_people = columns, len(columns[0].codes)
        varied = [column for column in columns if len(column.values) > 1 and column.counts.any()]
        self.groups = [column for column in varied if column.kind == "groups"]
        self.clusters = [c for c in varied if c.kind == "nominal" and len(c.values) > MOST_NAMES]
        others = [column for column in varied if column not in self.groups + self.clusters]
        complete = [column for column in others if not column.n_unknown] + _skip_indicators(others)
        # Nominal columns come last, since a name is more simply regressed on other answers than
        # they are on it.
        self.drawn = sorted(
            (column for column in others if column.n_unknown),
            key=lambda c: (n_latents(c), c.n_unknown),
        )
        if not self.drawn:  # the sweeps need a latent, even if only memberships are missing
            self.drawn = [complete.pop() if complete else _blank(self.n_people)]
        self.owners = [column for column in self.drawn for _ in range(n_latents(column))]
        self.answering, means, self.latents = first_state(self.drawn)

        main = [(column, row) for column in complete for row in _main_effects(column)]
        rows = [np.ones(self.n_people, np.float32), *(row for _, row in main)]
        self.n_main = len(rows)
        rows += [row for column, first in main for row in _curvature(column, first)]
        if len(main) <= _MOST_CROSSED:
            pairs = combinations(main, 2)
            rows += [_standardised(a * b) for (one, a), (other, b) in pairs if one is not other]
        rows += [_cluster_means(column, row) for column in self.clusters for _, row in main]
        self.predictors = np.array(rows, np.float32)

        sources = [None, *(column for column, _ in main), *[None] * (len(rows) - self.n_main)]
        of_column: dict[Column | None, np.ndarray] = dict(zip(columns, loadings, strict=True))
        none = np.zeros(loadings.shape[1])
        factors = np.array([of_column.get(column, none) for column in [*sources, *self.owners]])
        self.centre, self.variances = _implied_regressions(factors, len(self.owners))
        self.centre[:, 0] = means - self.centre[:, len(rows) :] @ means


def _skip_indicators(columns: list[Column]) -> list[Column]:
    """Return an indicator of who was skipped, for each of the commonest skip patterns."""
    skipped = Counter(
        (column.codes == MISSING).tobytes() for column in columns if MISSING in column.codes
    )
    return [
        Column("", "ordered", np.arange(2.0), np.frombuffer(people, np.int8))
        for people, _ in skipped.most_common(_MOST_SKIP_PATTERNS)
    ]


def _blank(n_people: int) -> Column:
    """Return a two-level column that nobody answered, as a placeholder latent."""
    return Column("", "ordered", np.arange(2.0), np.full(n_people, BLANK))


def _standardised(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / (values.std() + 1e-9)).astype(np.float32)


def _numbers(column: Column) -> np.ndarray:
    return _standardised((column.values / abs(column.values).max())[column.codes])


def _main_effects(column: Column) -> list[np.ndarray]:
    """Return a scale's numbers, a continuous column's normal scores, or indicators of names."""
    if column.kind == "nominal":
        all_but_commonest = np.argsort(column.counts, kind="stable")[:-1]
        return [_standardised(column.codes == name) for name in all_but_commonest]
    return [_standardised(normal_scores(column)) if is_continuous(column) else _numbers(column)]


def _curvature(column: Column, main: np.ndarray) -> Iterator[np.ndarray]:
    """Yield an ordered column's squared scores and raw values, orthogonal to its main effect."""
    basis = [main]
    for row in (normal_scores(column) ** 2, _numbers(column)) if column.kind == "ordered" else ():
        for earlier in basis:
            row = row - earlier * np.mean(row * earlier)
        if row.std() > 0.1:
            basis.append(_standardised(row))
            yield basis[-1]


def _cluster_means(clusters: Column, row: np.ndarray) -> np.ndarray:
    """Return the mean of a predictor in each person's cluster, as a further predictor."""
    which = clusters.codes.clip(-1).astype(np.intp) + 1
    return _standardised(np.bincount(which, row)[which] / np.bincount(which)[which])


def _implied_regressions(loadings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress each of the last `count` variables on earlier ones, under the factor model.

    Return the weights and the residuals' variances. Each variable has a variance of 1.
    """
    correlations = loadings @ loadings.T
    np.fill_diagonal(correlations, 1)
    root = np.linalg.cholesky(correlations)
    deviations = root.diagonal()
    weights = np.tril(-deviations[:, None] * np.linalg.inv(root), -1)
    return weights[-count:], deviations[-count:] ** 2
