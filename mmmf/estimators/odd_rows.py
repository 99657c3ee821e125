"""Keeping odd weights and times, or missing ones, from harming the whole of a model."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mmmf.data import Ratings
from mmmf.data.cells import counted, quote
from mmmf.data.events import among
from mmmf.data.pairs import Cells, HasIds
from mmmf.data.times import latest_time
from mmmf.data.weights import HEAVIEST, LIGHTEST, usual_weight
from mmmf.errors import InputError, warn
from mmmf.model.fitted import Model

if TYPE_CHECKING:
    from mmmf.cluster.sharded import Sharded


def checked_usual_weight(ratings: "Ratings | Sharded") -> float | None:
    """Return the ratings' median weight, if they have weights. Refuse any that a fit cannot use."""
    if not isinstance(ratings, Ratings):
        if np.array_equal(*ratings.weight_sums):  # the weights sum as their squares do: all are 1
            return None
        ratings = ratings.sample()
    if (usual := usual_weight(ratings.weights)) is None or ratings.weights is None:
        return None
    if usual < LIGHTEST or ratings.weights.max() > HEAVIEST:
        raise InputError(
            f"The weights run from {ratings.weights.min():g} to {ratings.weights.max():g}. Multiply"
            f" them all by one number, so that they lie between {LIGHTEST:g} and {HEAVIEST:g}."
        )
    return usual


def completed(added: Ratings, models: list[Model]) -> Ratings:
    """Fill in the missing weights and times of ratings that are added to fitted models.

    A rating without a weight counts as a usual training rating does, and one without a time is the
    newest.
    """
    if not len(added):
        return added
    if added.weights is None and (usual := models[0].usual_weight) is not None:
        added = replace(added, weights=np.full(len(added), usual, np.float32))
    now = np.fmax.reduce([model.latest_time for model in models]) + 1
    if np.isnan(now):
        return added
    times = np.full(len(added), np.nan) if added.times is None else added.times
    return replace(
        added, times=np.where(np.isnan(times), np.fmax.reduce(times, initial=now), times)
    )


def warn_of_stray_times(added: Ratings, whole: Ratings) -> None:
    """Warn of the `added` ratings that are dated far later than the rest of `whole`."""
    if added.times is not None and whole.times is not None:
        cells, end = Cells(added.rows, added.columns, added.times), latest_time(whole.times)
        _warn_of_strays(cells.take(added.times > end), added, end, "rating")


def warn_of_stray_events(added: Cells, model: Model) -> None:
    """Warn of the `added` events that are dated far later than the model's ratings and events."""
    if added.times is None:
        return
    dated = [part.times for part in (model.ratings, model.events) if part]
    end = latest_time(np.concatenate([times for times in dated if times is not None]))
    strays = added.take(added.times > end)
    if len(strays) and model.ratings:  # where a pair has a rating too, only the rating counts
        strays = strays.take(~among(strays, Cells(model.ratings.rows, model.ratings.columns)))
    _warn_of_strays(strays, model, end, "event")


def _warn_of_strays(strays: Cells, ids: HasIds, end: float, noun: str) -> None:
    """If there are any `strays`, count them and name the first. They are positions in `ids`."""
    if strays.times is None or not len(strays):
        return
    user, item = ids.users.index[strays.rows[0]], ids.items.index[strays.columns[0]]
    odd, last = (np.datetime64(int(time // 86400), "D") for time in (strays.times[0], end))
    warn(
        f"The {noun}s end on {last}, except for {counted(len(strays), noun)} dated far later, such"
        f" as that of item {quote(item)} by user {quote(user)} on {odd}. Such {noun}s are kept, but"
        f" do not decide where the {noun}s end. Check their dates."
    )
