"""Side tables for a fitted model: more rows of them, and the users and items that they describe."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data import Ids, Ratings
from mmmf.data.cells import shown
from mmmf.errors import InputError, warn_about
from mmmf.io.features import read_features, read_one_row
from mmmf.lists.ranking import Rankings, rankings_of
from mmmf.lists.sources import Source
from mmmf.lists.unrated_items import with_unrated_items
from mmmf.model.fitted import Model
from mmmf.model.side_features import SideFeatures

_ROLES = "user", "item"


def read_tables(*sources: Any) -> list[pd.DataFrame | None]:
    """Read the users' side table and the items', either of which may be None."""
    given = zip(_ROLES, sources, strict=True)
    return [None if source is None else read_features(source, role) for role, source in given]


def warn_of_unused(model: Model, tables: list[pd.DataFrame | None]) -> None:
    """Warn of the side tables' columns from which the fit made no feature."""
    for role, side, table in zip(_ROLES, model.sides, tables, strict=True):
        if table is not None:
            _warn_of_unused(role, side, table)


def described(model: Model, user_features: Any, item_features: Any) -> Model:
    """Add these rows to the model's side tables, and their ids to its users and items.

    A user or item without ratings is placed where its features point. One with ratings moves at the
    next update.

    One that has no ratings is where its features point. The others move at the next update.
    """
    if user_features is None and item_features is None:
        return model
    user_side, users, new_users = _added("user", model.sides[0], model.users, user_features)
    item_side, items, new_items = _added("item", model.sides[1], model.items, item_features)
    rated_items = np.arange(len(model.items)) if model.ratings is None else model.ratings.columns
    grown = model.with_ids(users, items).with_sides(user_side, item_side)
    grown = grown.with_unrated(
        new_users[grown.user_counts[new_users] == 0],
        new_items[~np.isin(new_items, rated_items, kind="table")],
    )
    if model.recommender is None:
        return grown
    learned = rankings_of(model).learned.items()
    extended = {by: with_unrated_items(ranking, grown, Source(grown)) for by, ranking in learned}
    return replace(grown, recommender=Rankings(**extended))


def for_folding(
    models: list[Model], ratings: Ratings, user_features: Any, user: Any
) -> tuple[Model, Ratings]:
    """Return the first model with a side table of just the users to fold in, and their ratings.

    Those who have features alone join the ratings' users. The later models' rows count over the
    earlier's.
    """
    model, users = models[0], ratings.users
    side, table = model.sides[0], None
    if user_features is not None:
        is_one = user is not None
        table = (
            read_one_row(user_features, user) if is_one else read_features(user_features, "user")
        )
        unknown = np.all([each.users.locate(table.index) < 0 for each in models], axis=0)
        users = users.extend(Ids(table.index[unknown]))
    own = side.of(users)
    for later in models[1:]:
        own = own.joined(later.sides[0].of(users))
    if table is not None and (table.shape[1] or side.encoding):
        own = own.joined(_encoded("user", side, table).of(users))
    return model.with_sides(own, model.sides[1]), replace(ratings, users=users)


def _added(
    role: str, side: SideFeatures, ids: Ids, source: Any
) -> tuple[SideFeatures, Ids, np.ndarray]:
    """Add the rows of the table `source` to the users' or the items' features.

    Return the joined features, `ids` extended by any new ones, and the table's rows among them.
    """
    if source is None:
        return side, ids, np.zeros(0, int)
    added = _encoded(role, side, read_features(source, role))
    ids = ids.extend(added.described)
    return side.joined(added), ids, ids.locate(added.described.index)


def _encoded(role: str, side: SideFeatures, table: pd.DataFrame) -> SideFeatures:
    """Return the side with this table, encoded as the fit's was, in place of its own."""
    if side.encoding is None:
        cause = "is from a release that kept no way to read more of them"
        raise InputError(
            f"`{role}_features=`: this model"
            f" {cause if len(side.described) else 'was fitted without any'}."
            " Fit it again, with the whole table."
        )
    features = side.encoding(table)
    side.encoding.warn_of_misfits(table)
    _warn_of_unused(role, side, table)
    return replace(side, described=Ids(table.index), table=features)


def _warn_of_unused(role: str, side: SideFeatures, table: pd.DataFrame) -> None:
    used = set(side.encoding.names if side.encoding else ())
    warn_about(
        (shown(name) for name in table if name not in used),
        f"These columns of the {role} features are not used, as the fit found no numbers, vectors"
        f" or shared categories in them that tell {role}s apart",
    )
