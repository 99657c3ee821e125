"""Each latent's regression on the predictors and on the latents before it.

    latent j = Σ weight[j, k] · variable k + residual j

Together the regressions are a Cholesky factor, so they can give the latents any covariance. A
stratum's weights are those that the factor model implies, plus one row from each term. The first
term has a single row, which everybody shares. The precision of a stratum's residuals is likewise
a product, with one factor from each term.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.solvers.gibbs.conditionals import relaxed

_MOST_PASSES = 7
_TINY = 1e-14  # the prior variance of a weight whose scale is 0


class Term(NamedTuple):
    """A way in which strata differ, such as by group."""

    levels: np.ndarray  # each stratum's level of this term
    scales: np.ndarray  # latents × variables: the squared scale of each weight's Cauchy prior
    shapes: np.ndarray  # by latent: of the gamma prior of its factors in the precisions


class _Rows(NamedTuple):
    """The coefficients of all the terms, with a row for each level of each term."""

    members: np.ndarray  # rows × strata: whether the stratum has this level
    terms: np.ndarray  # each row's term
    weights: np.ndarray  # rows × latents × variables
    factors: np.ndarray  # rows × latents: in the precisions
    shapes: np.ndarray  # of the factors' priors
    variances: np.ndarray  # terms × latents × variables: of the weights' priors


class Regressions:
    """The state of all the regressions. `centre` and `variances` are the factor model's."""

    def __init__(self, centre: np.ndarray, variances: np.ndarray, terms: list[Term]) -> None:
        (n_latents, n_variables), n_strata = centre.shape, len(terms[0].levels)
        members = [np.unique(term.levels)[:, None] == term.levels for term in terms]
        self._sizes = np.array([len(each) for each in members])
        self._scales = np.array([term.scales for term in terms])
        n_rows = self._sizes.sum()
        self._rows = _Rows(
            members=np.vstack(members),
            terms=np.arange(len(terms)).repeat(self._sizes),
            weights=np.zeros((n_rows, *centre.shape)),
            factors=np.ones((n_rows, n_latents)),
            shapes=np.repeat([term.shapes for term in terms], self._sizes, axis=0),
            variances=self._scales + _TINY,
        )
        # A short regression's variables may be nearly collinear, and more passes cost it little.
        self._passes = min(200 // n_variables, _MOST_PASSES) | 1
        identity = np.eye(n_latents, n_variables, n_variables - n_latents)
        # Strata × latents × variables: the weights that turn the variables into residuals.
        self.contrasts = np.tile(identity - centre, (n_strata, 1, 1))
        self.precisions = np.tile(1 / variances, (n_strata, 1))

    def whiteners(self) -> np.ndarray:
        """Return `contrasts`, scaled so that the residuals are standard normal."""
        return (self.contrasts * np.sqrt(self.precisions)[..., None]).astype(np.float32)

    def draw(self, grams: np.ndarray, counts: np.ndarray, random: np.random.Generator) -> None:
        """Draw the weights and precisions, from each stratum's Gram matrix and head count."""
        rows, n_variables = self._rows, grams.shape[-1]
        normals = random.standard_normal((self._passes + 1, *rows.weights.shape), np.float32)
        shapes = rows.shapes + (rows.members @ counts)[:, None] / 2
        gammas = random.standard_gamma(shapes)
        scratch = np.empty((n_variables + 2, n_variables))
        strata = self.contrasts, self.precisions, grams, self.contrasts @ grams
        _draw_regressions(rows, *strata, normals, gammas, scratch)
        squares = np.add.reduceat(np.square(rows.weights), self._sizes.cumsum() - self._sizes)
        for term, size in enumerate(self._sizes):
            gammas = random.standard_gamma((1 + size) / 2, squares.shape[1:])
            rows.variances[term] = (self._scales[term] + squares[term]) / (2 * gammas)
        rows.variances[self._scales == 0] = _TINY


@formula
def _draw_weights(
    weights: np.ndarray, variances: np.ndarray, normals: np.ndarray, scratch: np.ndarray
) -> None:
    """Draw `weights` in place, one at a time, with a pass for each row of `normals`.

    `scratch` holds the log-likelihood's curvature, then its slope, then the changes so far.
    """
    slopes, changes = scratch[-2], scratch[-1]
    for turn in range(len(normals)):
        for k in range(len(weights)):
            variance = 1 / (scratch[k, k] + 1 / variances[k])
            step = variance * (slopes[k] - weights[k] / variances[k])
            change, curvatures = relaxed(step, variance, normals[turn, k]), scratch[k]
            weights[k] += change
            changes[k] += change
            for other in range(len(weights)):
                slopes[other] -= change * curvatures[other]


@formula
def _recentre(rows: _Rows, first: int, stop: int, latent: int, normals: np.ndarray) -> None:
    """Move weight between the shared row and a term's rows, which changes no stratum's sum.

    The data cannot tell the two apart, so one row at a time could move only by small steps.
    """
    shared, of_term = rows.variances[0, latent], rows.variances[rows.terms[first], latent]
    for k, normal in enumerate(normals):
        precision = 1 / shared[k] + (stop - first) / of_term[k]
        pull = -rows.weights[0, latent, k] / shared[k]
        for row in range(first, stop):
            pull += rows.weights[row, latent, k] / of_term[k]
        shift = (pull + normal * np.sqrt(precision)) / precision
        rows.weights[0, latent, k] += shift
        for row in range(first, stop):
            rows.weights[row, latent, k] -= shift


@kernel
def _draw_regressions(
    rows: _Rows,
    contrasts: np.ndarray,
    precisions: np.ndarray,
    grams: np.ndarray,
    slopes: np.ndarray,
    normals: np.ndarray,
    gammas: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Draw each row's weights and its factor in the precisions, and write them into `rows`.

    The strata's `contrasts`, `precisions` and `slopes` (contrasts · grams) are updated to match.
    """
    n_rows, n_latents, n_variables = rows.weights.shape
    for latent in range(n_latents):
        width, first = n_variables - n_latents + latent, 1
        for row in range(n_rows):
            members, term = rows.members[row], rows.terms[row]
            for k in range(-2, width):
                for other in range(width):
                    scratch[k, other] = 0
            for stratum, member in enumerate(members):
                precision = precisions[stratum, latent]
                for k in range(width if member else 0):
                    scratch[-2, k] += precision * slopes[stratum, latent, k]
                    curvatures, products = scratch[k], grams[stratum, k]
                    for other in range(width):
                        curvatures[other] += precision * products[other]
            weights, variances = rows.weights[row, latent, :width], rows.variances[term, latent]
            _draw_weights(weights, variances, normals[1:, row, latent], scratch)

            squares = 0.0
            for stratum, member in enumerate(members):
                contrast, slope = contrasts[stratum, latent], slopes[stratum, latent]
                for k in range(width if member else 0):
                    change, products = scratch[-1, k], grams[stratum, k]
                    contrast[k] -= change
                    for other in range(width + 1):
                        slope[other] -= change * products[other]
                for k in range(width + 1 if member else 0):
                    squares += precisions[stratum, latent] * contrast[k] * slope[k]
            old = rows.factors[row, latent]
            new = gammas[row, latent] / (rows.shapes[row, latent] + max(squares, 0) / old / 2)
            rows.factors[row, latent] = new
            for stratum, member in enumerate(members):
                precisions[stratum, latent] *= new / old if member else 1
            if term and (row + 1 == n_rows or rows.terms[row + 1] != term):
                _recentre(rows, first, row + 1, latent, normals[0, row, latent, :width])
                first = row + 1
