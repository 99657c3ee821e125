"""The last step of a fit or an update: give the model its corrections."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mmmf.data import Ratings
from mmmf.data.coding import tally
from mmmf.errors import InputError
from mmmf.io import as_ratings
from mmmf.model.arrays import padded
from mmmf.model.corrections import popularity_of
from mmmf.model.fitted import Model
from mmmf.model.point import PointModel
from mmmf.solvers.correcting.drift import fit_drift
from mmmf.solvers.correcting.selection import fit_selection
from mmmf.solvers.features.cold_start import with_cold_start

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded


def read_random_sample(source: Any, ratings: "Ratings | Sharded") -> Ratings | None:
    """Read `random_sample=` on the ratings' scale, refusing one of other users or items."""
    if source is None:
        return None
    try:
        sample = as_ratings(source, None, levels=ratings.scale).compact()
    except InputError as error:
        raise InputError(f"`random_sample=`: {error}") from None
    for name, sampled, known in (
        ("user", sample.users, ratings.users),
        ("item", sample.items, ratings.items),
    ):
        if (known.locate(sampled.index) < 0).all():
            raise InputError(
                f"No {name} of `random_sample=` is among those that have ratings: it starts with "
                f"{sampled.index[:3].tolist()}, and they with {known.index[:3].tolist()}."
            )
    return sample


def corrected(model: Model, sample: Ratings | None, ratings: "Ratings | Sharded") -> Model:
    """Give a newly fitted model its corrections for later ratings and for unchosen items."""
    if isinstance(ratings, Ratings):
        counts = _item_counts(model)
        model = _for_later(model, counts)
    else:
        counts = padded(ratings.item_levels.sum(axis=1), len(model.items))
        dated = ratings.sample() if ratings.is_dated else None  # all that the drift needs
        dated = dated and replace(dated, users=model.users, items=model.items)
        model = replace(_for_later(replace(model, ratings=dated), counts), ratings=None)
    if sample is None:
        return model
    return replace(model, selection=fit_selection(model, sample, counts))


def corrected_like(updated: Model, before: Model) -> Model:
    """Return the updated model with the two corrections that its predictions can have.

    The one for ratings that come after the training period is fitted again. The one for items that
    users did not choose themselves, `selection`, needs a random sample, which is not kept. So it is
    taken from the model `before` the update, with only the items' popularity renewed.
    """
    counts = _item_counts(updated)
    selection = before.selection and replace(before.selection, popularity=popularity_of(counts))
    return replace(_for_later(updated, counts), selection=selection)


def _for_later(model: Model, item_counts: np.ndarray) -> Model:
    """Return the model with its predictions fitted for new users, new items and later times."""
    if isinstance(model, PointModel) and model.by_interval:  # as published, and no more
        return model
    model = with_cold_start(model, item_counts)
    return replace(model, drift=fit_drift(model))


def _item_counts(model: Model) -> np.ndarray:
    assert model.ratings is not None
    return tally(model.ratings.columns, len(model.items))
