"""Each item's score, whoever happened to rate it, and each rater's profile."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mmmf.compute.threads import Pool
from mmmf.data import Ratings
from mmmf.data.cells import counted, listed, quote
from mmmf.errors import InputError, warn, warn_about
from mmmf.estimators import reversed_questions
from mmmf.estimators.checks import seed_of
from mmmf.io import read
from mmmf.model.tables import check_interval
from mmmf.solvers.scores.panel import Panel, ends_of
from mmmf.solvers.scores.summary import Draws, sample

# This share of the scale is added to each spread, so that a constant rater's log is finite.
_LEAST_SPREAD = 0.01


def item_scores(
    ratings: Any,
    interval: float = 0.9,
    *,
    reverse: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Score each item as the whole panel would have, allowing for harsh and careless raters.

    Parameters
    ----------
    ratings
        `Ratings`, or anything that `read_ratings` reads.
    interval
        The chance that an interval holds the true score, or the true rank.
    reverse
        The reversed questions of a questionnaire, as in `user_scores`.
    random_state
        The sampler's seed.
    n_jobs
        The number of threads. None uses every core. It does not change the result.
    **reading
        Keywords of `read_ratings`, such as `levels=`.

    Returns
    -------
    pandas.DataFrame
        A row for each item, the best first. `score` is the mean rating that the item would get
        from all the raters who are not careless, and `low` and `high` are its interval. `rank` is
        1 for the best, and `rank_low` and `rank_high` are its interval. `n` and `mean` are the
        number and the plain average of the item's ratings. Words count as 1, 2, 3 and so on.

    Examples
    --------
    >>> ratings = [("ann", "A", 5), ("ann", "B", 4), ("bo", "B", 2), ("bo", "C", 3), ("bo", "D", 1)]
    >>> scores = mmmf.item_scores(ratings)
    >>> scores["item"].iloc[-1]
    'D'
    """
    table = read(ratings, **reading).ratings
    return Scores.of(table, interval, reverse, random_state, n_jobs).items


def user_scores(
    ratings: Any,
    interval: float = 0.9,
    *,
    reverse: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Describe each rater of a panel, or score each respondent of a questionnaire.

    Parameters
    ----------
    ratings
        `Ratings`, or anything that `read_ratings` reads.
    interval
        The chance that an interval holds the true score.
    reverse
        The questions to turn round, or "none". If left out, they are the questions that clearly
        run against the others, and a warning names them.
    random_state
        The sampler's seed.
    n_jobs
        The number of threads. None uses every core. It does not change the result.
    **reading
        Keywords of `read_ratings`, such as `items="A*"` for some questions of a questionnaire.

    Returns
    -------
    pandas.DataFrame
        A row for each user. `score` is the mean rating that they would give to all the items: a
        rater's leniency, or a respondent's level. Where the items' scales differ, it runs from 0
        to 100. `low` and `high` are its interval, and `n` is their number of ratings. `extremity`
        is the log of how much more widely they spread their ratings than the median user does.
        `consistency`, from 0 to 1, is how closely their opinions follow the items' true order.
        `careless` is the chance that their ratings have little or nothing to do with the items.

    Examples
    --------
    >>> ratings = [("ann", "A", 5), ("ann", "B", 4), ("bo", "B", 2), ("bo", "C", 3), ("bo", "D", 1)]
    >>> raters = mmmf.user_scores(ratings).set_index("user")
    >>> bool(raters.score["ann"] > raters.score["bo"])
    True
    """
    table = read(ratings, **reading).ratings
    return Scores.of(table, interval, reverse, random_state, n_jobs).users


@dataclass(frozen=True, eq=False)
class Scores:
    """One run of the sampler, from which both tables are made."""

    ratings: Ratings
    interval: float
    is_reversed: np.ndarray
    is_reversal_guessed: bool
    warning: str | None  # what the user was warned of
    draws: Draws

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        interval: float = 0.9,
        reverse: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> "Scores":
        """Check that the ratings can support scores, and sample them."""
        check_interval(interval)
        given, ratings = ratings, ratings.compact()
        random = np.random.default_rng(seed_of(random_state))
        _check_support(ratings)
        for role, ids, kept in (
            ("users", given.users.index, ratings.users),
            ("items", given.items.index, ratings.items),
        ):
            remark = f"These {role} have no ratings or answers, so they get no score"
            warn_about(ids[kept.locate(ids) < 0], remark)
        is_reversed = reversed_questions.named(ratings, reverse)
        is_questionnaire = reversed_questions.is_questionnaire(ratings)
        if warning := _separate_groups(ratings):
            warn(warning)
        with Pool(n_jobs) as pool:
            if reverse is None and is_questionnaire:
                is_reversed = reversed_questions.detected(ratings)
            draws = sample(Panel.of(ratings, is_reversed), is_questionnaire, random, pool)
        return cls(ratings, interval, is_reversed, reverse is None, warning, draws)

    @cached_property
    def items(self) -> pd.DataFrame:
        """The table that `item_scores` returns."""
        ratings, drawn = self.ratings, self.draws.item_scores
        drawn = np.where(self.is_reversed, 1 - drawn, drawn)
        ranks = np.empty_like(drawn)
        np.put_along_axis(ranks, np.argsort(-drawn), np.arange(1, drawn.shape[1] + 1), axis=1)
        # A rank stands for a span of width 1, and is in the interval if half of that span is.
        ranks += np.linspace(-0.499, 0.499, len(ranks))[:, None]
        figures = np.vstack(
            [drawn.mean(axis=0, dtype=float), self._bounds(drawn), self._bounds(ranks)]
        )
        figures = _tied(figures, ratings.columns, ratings.rows, ratings.codes)
        rank = pd.Series(figures[0]).rank(method="min", ascending=False).to_numpy(int)
        lowest, spans = ends_of(ratings)
        score, low, high = lowest + spans * figures[:3].clip(0, 1)
        counts = np.bincount(ratings.columns)
        table = pd.DataFrame(
            {
                "item": ratings.items.index,
                "score": score,
                "low": np.minimum(low, score),
                "high": np.maximum(high, score),
                "rank": rank,
                "rank_low": np.minimum(np.ceil(figures[3]).astype(int), rank),
                "rank_high": np.maximum(np.floor(figures[4]).astype(int), rank),
                "n": counts,
                "mean": np.bincount(ratings.columns, ratings.values) / counts,
            }
        )
        table = table.sort_values("rank", kind="stable", ignore_index=True)
        if ratings.scale.is_mixed:
            warn(
                f"The items are on different scales ({ratings.scale}), so each is ranked by how far"
                " up its own scale it stands. If they were all rated on one scale, declare it with"
                " `levels=`."
            )
        if warning := lone_winner(table):
            warn(warning)
        return table

    @cached_property
    def users(self) -> pd.DataFrame:
        """The table that `user_scores` returns."""
        ratings, (_, drawn, *profiles) = self.ratings, self.draws
        if self.is_reversal_guessed and self.is_reversed.any():
            warn(
                f"The answers to {listed(ratings.items.index[self.is_reversed])} run against the"
                " others, so they were turned round for the users' scores. To choose for yourself,"
                ' name the reversed questions with `reverse=`, or pass `reverse="none"`.'
            )
        figures = np.vstack([drawn.mean(axis=0, dtype=float), self._bounds(drawn), *profiles])
        figures = _tied(figures, ratings.rows, ratings.columns, ratings.codes)
        lowest, spans = ends_of(ratings)
        start, span = (0, 100) if np.ptp(lowest) or np.ptp(spans) else (lowest[0], spans[0])
        score, low, high = start + span * figures[:3].clip(0, 1)
        spread = np.log(figures[3] + _LEAST_SPREAD)
        return pd.DataFrame(
            {
                "user": ratings.users.index,
                "score": score,
                "low": np.minimum(low, score),
                "high": np.maximum(high, score),
                "n": np.bincount(ratings.rows),
                "extremity": spread - np.median(spread),
                "consistency": figures[4],
                "careless": figures[5],
            }
        )

    def _bounds(self, drawn: np.ndarray) -> np.ndarray:
        """Return the two ends of the central interval of each column of draws."""
        tails = (1 - self.interval) / 2, (1 + self.interval) / 2
        return np.quantile(drawn, tails, axis=0, method="weibull")


def lone_winner(items: pd.DataFrame) -> str | None:
    """Return a warning's text if the best item has only one rating and most items have more."""
    best = items.iloc[0]
    if best["n"] > 1 or items["n"].median() < 2:
        return None
    return (
        f"The highest score, of {quote(items['item'].iloc[0])}, rests on one rating. Have that"
        " item rated again before you take it for the best."
    )


def _tied(
    figures: np.ndarray, owners: np.ndarray, others: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Give items with identical ratings identical figures, so that sampling noise breaks no tie.

    `figures` has a column for each item. `owners`, `others` and `codes` hold each rating's item,
    user and level. With users as the `owners`, it ties users instead.
    """
    hashes = np.zeros(figures.shape[1], np.uint64)
    np.add.at(hashes, owners, pd.util.hash_array(others.astype(np.int64) << 8 | codes))
    twins = pd.factorize(hashes)[0]
    return np.array([np.bincount(twins, row) / np.bincount(twins) for row in figures])[:, twins]


def _check_support(ratings: Ratings) -> None:
    """Refuse a table in which a rater's leniency cannot be told from the items' quality."""
    if ratings.weights is not None:
        raise InputError("Scores count each rating once, so they take no weights: omit `weight=`.")
    if len(ratings.users) < 2:
        raise InputError(
            f"Scores need at least 2 raters, and {quote(ratings.users.index[0])} is the only one."
            " With one rater, the ratings themselves are the only scores."
        )
    if len(ratings.items) < 2:
        raise InputError(
            f"Scores need at least 2 items, and {quote(ratings.items.index[0])} is the only one."
            " With one item, a rater's leniency cannot be told from their opinion of it."
        )
    if len(ratings) == len(ratings.items):
        raise InputError(
            "No item has more than one rating, so a harsh rater cannot be told from one who drew"
            " poor items. Have some items rated by two raters or more."
        )
    if np.ptp(ratings.codes) == 0:
        raise InputError(
            f"Every rating is {ratings.scale.names[ratings.codes[0]]}, so all the items are tied."
        )


def _separate_groups(ratings: Ratings) -> str | None:
    """Describe the groups of raters who share no items, if there are several."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n_users, size = len(ratings.users), sum(ratings.shape)
    links = np.ones(len(ratings), bool), (ratings.rows, n_users + ratings.columns)
    n_groups, groups = connected_components(coo_array(links, (size, size)), directed=False)
    if n_groups == 1:
        return None
    descriptions = [
        f"{counted(len(users), 'rater')} ({listed(users, 3)}) of"
        f" {counted(len(items), 'item')} ({listed(items, 3)})"
        for group in np.argsort(-np.bincount(groups), kind="stable")[:3]
        for users in [ratings.users.index[groups[:n_users] == group]]
        for items in [ratings.items.index[groups[n_users:] == group]]
    ]
    return (
        f"The raters fall into {n_groups:,} groups that share no items, so scores cannot be"
        f" compared between groups: {'; '.join(descriptions)}{'; and others' * (n_groups > 3)}. The"
        " scores assume that no group is harsher than another, except by chance. To link the"
        " groups, have some raters rate items of another group."
    )
