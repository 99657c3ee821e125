"""The methods by which a fitted `MMMF` or `BayesianMMMF` lists items, and similar users."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from mmmf.estimators.checks import check_length
from mmmf.estimators.fitted_estimator import FittedEstimator
from mmmf.estimators.recommending import neighbours, recommendations, vectors
from mmmf.model import tables


class RecommenderMixin(FittedEstimator):
    """The methods that make lists. None of them changes the model."""

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        by: str | None = None,
        high: Any = None,
        include_rated: bool = False,
        novelty: float = 0,
    ) -> pd.DataFrame:
        """List the best unrated items for users.

        A user whom the model has not seen gets a newcomer's list.

        Parameters
        ----------
        users
            One user, a list of users or, by default, everyone.
        n
            The length of each list.
        candidates, exclude
            Choose only among these items; never choose these. Each is a list for everyone, or each
            user's own: a dict from users to lists, or a table of pairs.
        by
            "next" and "picks" score an item by how likely the user is to pick it, now or at any
            time, times the cube root of the chance of a high rating; "rating" scores it by the
            expected rating alone. The default is "next" where there are times, and else "picks".
        high
            The lowest level that counts as high. By default 4 on a scale of 1 to 5.
        include_rated
            Let the user's own rated items be chosen too.
        novelty
            From 0 to 1: how far to favour less popular items, at some cost in accuracy.

        Returns
        -------
        pandas.DataFrame
            A row for each listed item: user, item, rank, score, rating (the predicted level),
            p_high (the chance of a high rating), known (whether the model has seen the user) and
            because (the user's own liked item that counted most, or blank).

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.recommend(1, n=3)["rank"].tolist()
        [1, 2, 3]
        """
        filters = {"candidates": candidates, "exclude": exclude, "include_rated": include_rated}
        parts = list(
            self._recommendations(users, n=n, by=by, high=high, novelty=novelty, **filters)
        )
        return parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=True)

    def vectors(
        self, users: Any = None, *, by: str | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Export users and items as vectors, for a search index.

        A user's largest inner products are candidates for `recommend` with the same `by`.

        Parameters
        ----------
        users, by
            As for `recommend`.

        Returns
        -------
        tuple of pandas.DataFrame
            The users' vectors and all the items', each indexed by id.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> users, items = model.vectors([1])
        >>> (items @ users.loc[1]).nlargest(50).shape
        (50,)
        """
        return vectors(self._fitted, users, by, self.n_jobs, self.verbose)

    def neighbours(self, *, by: str | None = None) -> pd.DataFrame:
        """List the items that each item leads to, for finding candidates beside `vectors`.

        Parameters
        ----------
        by
            As for `recommend`.

        Returns
        -------
        A table with the columns item, neighbour and weight. An item's strongest come first.

        Examples
        --------
        >>> import mmmf
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> list(model.neighbours())
        ['item', 'neighbour', 'weight']
        """
        return neighbours(self._fitted, by, self.n_jobs, self.verbose)

    def similar_items(self, item: Any, n: int = 10) -> pd.DataFrame:
        """List the items that the same people like and dislike as they do one item.

        Parameters
        ----------
        item
            The id of a known item.
        n
            The length of the list.

        Returns
        -------
        pandas.DataFrame
            The columns item, rank and similarity, which runs from −1 to 1.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.similar_items(1, n=5).shape
        (5, 3)
        """
        model, n = self._fitted.base, check_length(n)
        return tables.similarity_table("item", model.items, model.factors.item_factors, item, n)

    def similar_users(self, user: Any, n: int = 10) -> pd.DataFrame:
        """List the users who like and dislike the same items as one user does.

        Parameters
        ----------
        user
            The id of a known user.
        n
            The length of the list.

        Returns
        -------
        pandas.DataFrame
            The columns user, rank and similarity, which runs from −1 to 1.

        Examples
        --------
        >>> model = mmmf.MMMF().fit(mmmf.datasets.sample())
        >>> model.similar_users(1, n=5).shape
        (5, 3)
        """
        model, n = self._model, check_length(n)
        return tables.similarity_table("user", model.users, model.factors.user_factors, user, n)

    def _recommendations(self, users: Any, **request: Any) -> Iterator[pd.DataFrame]:
        """Yield `recommend`'s table in parts, for a caller that writes each and lets it go."""
        request |= {"n_jobs": self.n_jobs, "verbose": self.verbose}
        return recommendations(self._fitted, users, **request)
