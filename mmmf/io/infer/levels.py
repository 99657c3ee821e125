"""From the distinct values in a column of ratings, and their counts, to a scale."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import as_list, is_blank, listed, number, numbers, shown, word
from mmmf.data.scale import DECIMALS, MAX_LEVELS, Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.keywords import Options

BLANK, MISSING = -1, -2  # codes of a cell that is empty, and of one that `missing=` names
MAX_INFERRED = 101  # 0 to 100; a finer grid is taken for a continuous score
ORDINARY = 21  # up to 0 to 10 by halves, a scale is believed although most levels are unused
_NO_YES = (["no", "yes"], ["false", "true"], ["n", "y"])
_REMEDY = "If it means no rating, pass it to `missing=`; if it is a level, list them in `levels=`."


def infer_scale(
    values: Any,
    counts: np.ndarray,
    *,
    levels: Any = None,
    missing: Any = None,
    impute: Any = None,
    bins: int | None = None,
    where: Callable[[int], str] = lambda value: "Among the ratings",
    guesses: list[Guess] | None = None,
) -> tuple[Scale, np.ndarray]:
    """The scale, and for each value its position on it, or BLANK, or MISSING.

    `where(i)` says, for a message, where `values[i]` first occurs. If the scale was not declared,
    the grounds for it are added to `guesses`.
    """
    values, counts = pd.Index(values, tupleize_cols=False), np.asarray(counts)
    scale = None if levels is None else Scale.of(levels)
    codes = absences(values, scale, missing, impute)
    rated = np.flatnonzero(codes == 0)
    if scale is None and not len(rated):
        raise InputError("There are no ratings: every cell that could hold one is blank.")
    values, counts = values[rated], counts[rated]
    scores = numbers(values).round(DECIMALS)

    def refusal(culprits: np.ndarray, complaint: str) -> InputError:
        first = int(np.argmax(culprits))
        return InputError(f"{where(rated[first])}: the rating {shown(values[first])} {complaint}")

    if scale is None and bins is None and np.isnan(scores).all():
        scale = no_and_yes({word(cell): str(cell).strip() for cell in values[::-1]})
    if scale is None or bins is not None:
        if (are_words := np.isnan(scores)).any():
            raise refusal(are_words, _about_words(values[are_words], all_words=are_words.all()))
        if scale is None and (stray := _code(scores) or (bins is None and _slip(scores, counts))):
            raise refusal(scores == stray[0], f"does not fit the others, {stray[1]}. {_REMEDY}")
        if bins is not None:
            scale = _bins(scores, bins, scale)
            values = pd.Index(_nearest(scores, scale))
        else:
            scale = _fill_out(scores)
        if guesses is not None:
            if levels is None:
                guesses += _grounds(scale, scores, counts, is_binned=bins is not None)
            else:
                guesses += _clipped(scale, scores)

    assert scale is not None
    codes[rated] = positions = scale.locate(values)
    if (positions < 0).any():
        raise refusal(positions < 0, f"is not on the scale {scale}. {_REMEDY}")
    return scale, codes


def absences(values: pd.Index, scale: Scale | None, missing: Any, impute: Any = None) -> np.ndarray:
    """For each value, BLANK or MISSING, or 0 if it stands for a rating. `impute` names blanks."""
    scores = numbers(values).round(DECIMALS)
    others = np.flatnonzero(np.isnan(scores))
    words = [word(cell) for cell in values[others].tolist()]
    levels = {word(name) for name in scale.names} if scale else set()  # "None" may precede "Mild"
    codes = np.zeros(len(values), np.int16)
    codes[others[[is_blank(text) and text not in levels for text in words]]] = BLANK
    for code, cells in (MISSING, as_list(missing)), (BLANK, as_list(impute)):
        named = {word(cell) for cell in cells} - {""}
        codes[np.isin(scores, np.round([number(cell) for cell in cells], DECIMALS))] = code
        codes[others[[text in named for text in words]]] = code
    return codes


def no_and_yes(words: dict[str, str]) -> Scale | None:
    """Return the scale of two words like no and yes. `words` maps `word(cell)` to its spelling."""
    is_pair = len(words) == 2 and sorted(words) in _NO_YES
    return Scale.of([words[key] for key in sorted(words)]) if is_pair else None


def ordered_categories(sheet: Sheet, column: int, options: Options) -> pd.Index | None:
    """The levels that a column's own type declares. In a folder, the file with most has the say."""
    name, declared = sheet.names[column], {}
    for file in sheet.files:
        if file is sheet or name in file.names:
            dtype = file.columns[column if file is sheet else file.names.index(name)].dtype
            if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
                are_levels = absences(dtype.categories, None, options.non_answers) != MISSING
                declared[file.source] = dtype.categories[are_levels]
    fullest = max(declared, key=lambda source: len(declared[source]), default="")
    for source, own in declared.items():
        shared = declared[fullest].get_indexer(own)
        if options.levels is None and (np.diff(shared[shared >= 0]) < 0).any():
            raise InputError(
                f"{fullest} orders the levels as {listed(declared[fullest])}, but {source} as"
                f" {listed(own)}. List them from lowest to highest in `levels=`."
            )
    return declared.get(fullest)


def _about_words(words: pd.Index, all_words: bool) -> str:
    spellings: dict[str, str] = {}
    for cell in words[:1000]:
        spellings.setdefault(word(cell), str(cell).strip())
    found = listed(spellings.values())
    if all_words:
        return (
            f"is not a number. The words found are {found}. List the levels from lowest to"
            " highest in `levels=`. Words that mean no rating go in `missing=`, or in `impute=` if"
            " they are to be filled."
        )
    return f"is not a number, as other ratings are. {_REMEDY} The words found are {found}."


def even_levels(distinct: np.ndarray) -> np.ndarray | None:
    """The coarsest evenly spaced levels that hold these sorted values, if they make a scale."""
    if len(distinct) > MAX_INFERRED or abs(distinct).max() > 1e9:
        return None
    gaps = np.rint(np.diff(distinct) * 10**DECIMALS).astype(np.int64)
    if len(gaps) < 2 or np.ptp(gaps) <= gaps.min() / 25:  # even, up to rounding: 0.33, 0.67, 1
        return distinct
    count = gaps.sum() // np.gcd.reduce(gaps) + 1
    if count > min(max(ORDINARY, 2 * len(distinct)), MAX_INFERRED):
        return None
    return np.linspace(distinct[0], distinct[-1], count)


def are_levels(distinct: np.ndarray) -> bool:
    """Return whether these sorted values make a scale, with none far from the rest."""
    return even_levels(distinct) is not None and _code(distinct) is None


def _code(scores: np.ndarray) -> tuple[float, str] | None:
    """One of up to three values beyond a wide gap (1 to 5, then 99), and what the others are."""
    distinct = np.unique(scores)
    if len(distinct) < 3:
        return None
    cut = int(np.argmax(np.diff(distinct))) + 1
    far, bulk = sorted([distinct[:cut], distinct[cut:]], key=len)
    gap = distinct[cut] - distinct[cut - 1]
    if len(far) <= 3 and len(bulk) > len(far) and gap > 1.5 * np.diff(bulk).max():
        too_far = gap >= np.ptp(bulk) and (len(bulk) >= 4 or even_levels(distinct) is None)
        if too_far or (len(bulk) >= 3 and far[-1] < 0 <= bulk[0] and -far[0] != bulk[-1]):
            return far[0], f"which run from {bulk[0]:g} to {bulk[-1]:g}"
    return None


def _slip(scores: np.ndarray, counts: np.ndarray) -> tuple[float, str] | None:
    """One rare value without which the rest make a scale (3.7 among stars), and that scale."""
    distinct, which = np.unique(scores, return_inverse=True)
    if 4 < len(distinct) <= ORDINARY + 1 and even_levels(distinct) is None:
        totals = np.bincount(which, counts)
        for suspect in np.flatnonzero(totals <= max(1, totals.sum() / 100)):
            rest = even_levels(np.delete(distinct, suspect))
            if rest is not None and len(rest) <= ORDINARY:
                return distinct[suspect], f"which are on the scale {Scale.of(rest)}"
    return None


def _fill_out(scores: np.ndarray) -> Scale:
    """The scale of these scores, with any level between them that nobody gave."""
    distinct = np.unique(scores)
    grid = even_levels(distinct)
    if grid is None:
        raise InputError(
            f"The ratings are on no clear scale: {len(distinct):,} different values from"
            f" {distinct[0]:g} to {distinct[-1]:g}. If they are continuous scores, `bins=10` rounds"
            " them to 10 levels. Otherwise declare the scale with `levels=`, name codes for no"
            " rating with `missing=`, or choose another column with `rating=`."
        )
    return Scale.of(grid)


def _bins(scores: np.ndarray, bins: int, declared: Scale | None) -> Scale:
    if not 2 <= bins <= MAX_LEVELS:
        raise InputError(f"`bins=` takes a number of levels from 2 to {MAX_LEVELS}, not {bins}.")
    if declared is None:
        return Scale.of(np.unique(np.linspace(scores.min(), scores.max(), bins).round(DECIMALS)))
    if declared.in_words:
        raise InputError("`bins=` rounds numbers, and cannot be used with `levels=` in words.")
    return declared


def _nearest(scores: np.ndarray, scale: Scale) -> np.ndarray:
    levels = scale.values
    return levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, scores, side="right")]


def _grounds(
    scale: Scale, scores: np.ndarray, counts: np.ndarray, is_binned: bool
) -> Iterator[Guess]:
    distinct, which = np.unique(scores, return_inverse=True)
    totals = np.bincount(which, counts)
    evidence = "the scores span it" if is_binned else "no coarser even scale holds every rating"
    remedy = "`levels=` declares it."
    unused = np.empty(0) if is_binned else np.setdiff1d(scale.values, distinct)
    has_gap = len(unused) > 0 and len(scale) <= ORDINARY and totals.sum() >= 50 * len(scale)
    if has_gap:
        evidence += f", although nobody gave {listed(Scale.of(unused).names)}"
        remedy = f"If a value beside the gap means no rating, pass it to `missing=`; {remedy}"
    yield Guess(f"the scale is {scale}", evidence, [], remedy, is_weak=bool(has_gap))

    zeros = totals[distinct == 0].sum()
    if zeros > totals[distinct != 0].max(initial=0):
        yield Guess(
            "0 is a level",
            f"nothing says otherwise, although it is the commonest ({zeros / totals.sum():.0%})",
            [],
            "If it means unrated, pass `missing=0`; if it is a level, `levels=` says so.",
            is_weak=True,
        )


def _clipped(scale: Scale, scores: np.ndarray) -> Iterator[Guess]:
    if (beyond := far_beyond(scale, scores)).any():
        yield Guess(
            f"scores beyond the scale {scale} belong at its ends",
            "`bins=` rounds to the nearest level",
            [f"{score:g}" for score in np.unique(scores[beyond])[:5]],
            "If they mean no rating, pass them to `missing=`.",
            is_weak=True,
        )


def far_beyond(scale: Scale, scores: np.ndarray) -> np.ndarray:
    """Which scores lie more than a step outside the scale."""
    step = np.diff(scale.values).max(initial=0)
    return (scores < scale.values[0] - step) | (scores > scale.values[-1] + step)
