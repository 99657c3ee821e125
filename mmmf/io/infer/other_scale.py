"""Map one person's ratings from their site's scale onto the model's."""

from dataclasses import replace

import numpy as np

from mmmf.data.cells import numbers, quote
from mmmf.data.scale import DECIMALS, MAX_LEVELS, Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.levels import absences, far_beyond
from mmmf.io.infer.rating_column import distinct_ratings, read_codes
from mmmf.io.keywords import Options

_USUAL = ["1..5", "0.5..5:0.5", "1..10", "0..10", "0.5..10:0.5", "0..20", "0..100"]


def read_onto(
    scale: Scale, sheet: Sheet, column: int, options: Options, weights: np.ndarray | None
) -> np.ndarray:
    """Return each row's code on the model's `scale`, or a negative code if it is unrated.

    If `options` declares the person's scale, the ratings are mapped from it by position.
    """
    theirs = options.scale or scale
    if options.item_scales or (scale.is_mixed and theirs != scale):
        raise InputError(
            "A person's ratings cannot be mapped between scales when the items' scales differ."
            " Give the ratings on the model's scales, without `levels=`."
        )
    if options.scale is None:
        _check_same_scale(scale, sheet, column, options, weights)
    _, codes = read_codes(sheet, column, replace(options, levels=theirs), weights)
    if theirs != scale:
        places = by_position(theirs, scale)
        moves = (
            f"{theirs.names[c]} to {scale.names[places[c]]}" for c in np.unique(codes[codes >= 0])
        )
        sheet.notes.append(f"mapped by position from {theirs} onto {scale}: {', '.join(moves)}")
        codes[codes >= 0] = places[codes[codes >= 0]]
    return codes


def by_position(theirs: Scale, scale: Scale) -> np.ndarray:
    """Return the code on `scale` that stands for each level of the person's scale."""
    positions = np.arange(len(theirs))
    if len(scale) == 2 * len(theirs) > 4:  # whole stars among half stars: 3 of 5 is 6 of 10
        return 2 * positions + 1
    return np.floor(positions * (len(scale) - 1) / max(len(theirs) - 1, 1) + 0.5).astype(int)


def _check_same_scale(
    scale: Scale, sheet: Sheet, column: int, options: Options, weights: np.ndarray | None
) -> None:
    """Raise InputError for ratings off the model's scale, and warn of those that may be."""
    which, values = distinct_ratings(sheet, column, options, weights)
    is_rating = absences(values, scale, options.non_answers) == 0
    scores = np.where(is_rating, numbers(values).round(DECIMALS), np.nan)
    given = scores[is_rating]
    if not len(given) or np.isnan(given).any() or scale.is_mixed:
        return
    is_off = is_rating & (scale.locate(values) < 0)
    if options.bins is not None:
        is_off &= far_beyond(scale, scores)
    usual = _likely_scale(given, sheet)
    remedy = (
        f'If they are on another scale, give it as in `levels="{usual}"`, to map it by position.'
    )
    if is_off.any():
        first = int(is_off.argmax())
        if (scores[is_off] == 0).all():
            remedy = "If it means unrated, pass `missing=0`."
        elif (scores == 0).any():
            remedy += " If 0 means unrated, pass `missing=0`."
        elif (Scale.of(usual).locate(values[is_rating]) < 0).any():
            remedy = _rounding_advice(scale, given)
        raise InputError(
            f"{sheet.where(int(np.argmax(which == first)))}: the rating {quote(values[first])} is"
            f" not on the scale {scale}, which is the model's. {remedy}"
        )
    top = Scale.of(usual).values[-1]
    is_export = names.plain(sheet.names[column]) in ("myrating", "yourrating")
    is_telling = is_export or (sheet.is_text and np.append(is_rating, False)[which].sum() >= 5)
    differs = top != scale.values[-1] if _is_imdb(sheet) else 2 * top <= scale.values[-1]
    if is_telling and differs:
        evidence = f"they fit it, although they also fit {Scale.of(usual)}"
        samples = [f"{score:g}" for score in np.unique(given)]
        what = f"the ratings are on the model's scale, {scale}"
        sheet.guesses.append(Guess(what, evidence, samples, remedy, is_weak=True))


def _rounding_advice(scale: Scale, scores: np.ndarray) -> str:
    """Return the advice for scores that lie between the levels, or on no scale that sites use."""
    low, high = scale.values[[0, -1]]
    if not low <= scores.min() <= scores.max() <= high:
        return "If they are on another scale, list its levels in `levels=`, to map it by position."
    for step in 0.5, 0.25, 0.1, 0.05:
        steps = np.round((np.append(scores, high) - low) / step, DECIMALS)
        if not (steps % 1).any() and len(scale) <= steps[-1] < MAX_LEVELS:
            return f'`levels="{low:g}..{high:g}:{step:g}"` moves each rating to the nearest level.'
    return "Round the ratings to its levels first."


def _is_imdb(sheet: Sheet) -> bool:
    """Return whether the table has the columns of a person's export from IMDb."""
    return {"const", "yourrating"} <= set(map(names.plain, sheet.names))


def _likely_scale(scores: np.ndarray, sheet: Sheet) -> str:
    """Return the shortest of the sites' usual scales that holds these scores, ignoring 0."""
    if _is_imdb(sheet):
        return "1..10"
    rated = scores[scores != 0]
    fitting = (usual for usual in _USUAL if np.isin(rated, Scale.of(usual).values).all())
    return next(fitting, "1..10" if scores.max() <= 10 else "0..100")
