"""The loadings, thresholds and response styles that a questionnaire's model has learned.

Each question's latent is standardised over the people, to a mean of 0 and a variance of 1.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mmmf.model.posterior import Posterior
from mmmf.model.posterior_thresholds import ItemThresholds, summed

# A factor is shown if it accounts for this much of one question's variance, summed over them all.
_LEAST_VARIANCE = 0.75
_VARIMAX_STEPS = 100


class _Latents(NamedTuple):
    """Each question's latent response over the people: its mean, its spread and its loadings."""

    means: np.ndarray
    deviations: np.ndarray
    loadings: np.ndarray  # standardised, on uncorrelated factors of variance 1


def loadings(model: Posterior) -> pd.DataFrame:
    """Return each question's correlation with each leading factor, after a varimax rotation."""
    axes, lengths, _ = np.linalg.svd(factor_loadings(model), full_matrices=False)
    kept = max(1, int(np.count_nonzero(lengths**2 >= _LEAST_VARIANCE)))
    rotated = _varimax(axes[:, :kept] * lengths[:kept])
    rotated = rotated[:, np.argsort(-np.square(rotated).sum(axis=0))]
    rotated *= np.where((rotated**3).sum(axis=0) < 0, -1, 1)
    return _by_question(model, rotated, [f"factor {n}" for n in range(1, kept + 1)])


def question_thresholds(model: Posterior) -> pd.DataFrame:
    """Return each question's thresholds for a typical person, in standard deviations.

    Column k is where the question's kth level gives way to the next.
    """
    thresholds, latents = _item_thresholds(model), _latents(model)
    gaps = thresholds.gaps * np.exp(thresholds.gap_mean)[thresholds.styles]
    values = summed(gaps, thresholds.centres)[:-1] - latents.means[:, None]
    counts = model.scale.places.max(axis=1)[model.item_kinds[:-1]]
    values[np.arange(values.shape[1]) >= counts[:, None]] = np.nan
    standard = values[:, : counts.max()] / latents.deviations[:, None]
    return _by_question(model, standard, list(range(1, counts.max() + 1)))


def response_styles(model: Posterior) -> pd.DataFrame:
    """Return three measures of how each person uses scales. A typical person has 0 on each.

    acquiescence: what they add to every answer, in standard deviations of a typical question.
    extremity: the log of how much narrower their inner levels are, which leaves more to the ends.
    consistency: the log of how much less noise their answers have, as a standard deviation.
    """
    thresholds, user = _item_thresholds(model), model.user
    styles = pd.DataFrame(
        {
            "acquiescence": user.means[:-1, -1] / np.median(_latents(model).deviations),
            "extremity": -np.average(thresholds.log_gaps[:-1], axis=1, weights=thresholds.usage),
            "consistency": -np.log(user.noise[:-1]) / 2,
        },
        model.users.index.rename("user"),
        dtype=float,
    )
    return styles - styles.median()


def factor_loadings(model: Posterior) -> np.ndarray:
    """Return each question's correlation with all the factors, which are uncorrelated."""
    return _latents(model).loadings


def _latents(model: Posterior) -> _Latents:
    """Return the mean, standard deviation and loadings of each question's latent response."""
    user, item = model.user, model.item
    people, questions = user.means[:-1].astype(float), item.means[:-1].astype(float)
    covariance = np.cov(people.T, ddof=0) + np.diag(user.variances[:-1].mean(axis=0) + 1e-12)
    weights = np.column_stack([questions[:, :-1], np.ones(len(questions))])
    shared = weights @ np.linalg.cholesky(covariance)
    uniqueness = item.variances[:-1, :-1] @ covariance.diagonal()[:-1]
    uniqueness += item.noise[:-1] * user.noise[:-1].mean()
    deviations = np.sqrt(np.square(shared).sum(axis=1) + uniqueness)
    means = weights @ people.mean(axis=0) + questions[:, -1]
    return _Latents(means, deviations, shared / deviations[:, None])


def _varimax(loadings: np.ndarray) -> np.ndarray:
    """Return the loadings rotated to maximise the variance of each factor's squared loadings."""
    rotated = loadings
    for _ in range(_VARIMAX_STEPS):
        slope = rotated**3 - rotated * np.square(rotated).mean(axis=0)
        left, _, right = np.linalg.svd(loadings.T @ slope)
        rotated = loadings @ left @ right
    return rotated


def _item_thresholds(model: Posterior) -> ItemThresholds:
    assert isinstance(model.thresholds, ItemThresholds)
    return model.thresholds


def _by_question(model: Posterior, values: np.ndarray, columns: list) -> pd.DataFrame:
    """Return `values` as a frame with a row for each question."""
    return pd.DataFrame(values, model.items.index.rename("question"), columns, float, copy=True)
