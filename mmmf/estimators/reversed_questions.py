"""Which questions of a questionnaire run against the others, as "I feel tired" opposes energy."""

from typing import Any

import numpy as np

from mmmf.data import Ratings
from mmmf.data.cells import as_list, listed, word
from mmmf.errors import InputError

_FEWEST_PEOPLE, _MOST_QUESTIONS, _LEAST_ANSWERED = 15, 500, 0.25
# A question is reversed if its correlation with the others is this many standard errors below 0.
_CLEAR = 2.0


def is_questionnaire(ratings: Ratings) -> bool:
    """Whether the table looks like a questionnaire: fairly full, with more people than items."""
    n_people, n_items = ratings.shape
    is_full = len(ratings) >= _LEAST_ANSWERED * n_people * n_items
    return is_full and n_items <= _MOST_QUESTIONS and n_people >= max(_FEWEST_PEOPLE, n_items)


def named(ratings: Ratings, reverse: Any) -> np.ndarray:
    """Return a mask of the items that `reverse` names. The word "none" names no item."""
    names = as_list(reverse)
    found = ratings.items.locate(names)
    if (found < 0).any() and [word(name) for name in names] != ["none"]:
        raise InputError(
            f"`reverse=` names {listed(np.array(names, object)[found < 0])}, but the items that"
            f" were read are {listed(ratings.items.index)}."
        )
    return np.isin(np.arange(len(ratings.items)), found)


def detected(ratings: Ratings) -> np.ndarray:
    """Return a mask of the questions that clearly oppose the answers' first principal component.

    The component points the way that most questions do or, in a tie, the way that the first does.
    No question is reversed if random answers could have given as strong a component.
    """
    answered, answers = np.zeros((2, *ratings.shape), np.float32)
    answered[ratings.rows, ratings.columns] = 1
    answers[ratings.rows, ratings.columns] = ratings.values
    counts = answered.sum(axis=0)
    answers -= answered * (answers.sum(axis=0) / counts)
    answers /= np.sqrt(np.einsum("ij,ij->j", answers, answers)) + 1e-6
    correlations = answers.T @ answers
    variances, components = np.linalg.eigh(correlations)
    by_chance = (1 + np.sqrt(len(counts) / len(answers))) ** 2  # Marchenko and Pastur's limit
    if variances[-1] <= by_chance:
        return np.zeros(len(counts), bool)

    loadings = components[:, -1]
    majority = np.sign(loadings).sum() + np.sign(loadings[0]) / 2
    signs = np.sign(loadings * majority)
    with_all = correlations @ signs
    with_rest = (with_all - signs) / np.sqrt(
        abs(signs @ with_all - 2 * signs * with_all + 1) + 1e-6
    )
    return with_rest * np.sqrt(len(answers)) < -_CLEAR
