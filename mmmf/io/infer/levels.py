"""Infer a scale from the distinct values in a column of ratings, and their counts."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import as_list, is_blank, listed, number, numbers, quote, word
from mmmf.data.columns import BLANK, MISSING
from mmmf.data.scale import DECIMALS, MAX_LEVELS, Scale
from mmmf.errors import InputError, NoRowsError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.keywords import Options, require_rising

MAX_INFERRED = 101  # 0 to 100; a finer grid is taken for a continuous score
# A scale of up to this many levels (0 to 10 by halves) is accepted even if most are unused.
ORDINARY = 21
_NO_YES = (["no", "yes"], ["false", "true"], ["n", "y"])
_MOST_PLACES = 10  # how many of the other bad values an error message lists
_ORDER_WORDS = (
    "List the levels from lowest to highest in `levels=`. Words that mean no rating go in"
    " `missing=`, or in `impute=` if they are to be filled."
)
REMEDY = "If it means no rating, pass it to `missing=`; if it is a level, list them in `levels=`."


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
    """Return the scale, and each value's code on it: a position, BLANK or MISSING.

    `where(i)` describes, for a message, where `values[i]` first occurs. If the scale was not
    declared, the evidence for it is added to `guesses`.
    """
    values, counts = pd.Index(values, tupleize_cols=False), np.asarray(counts)
    scale = None if levels is None else Scale.of(require_rising(levels))
    codes = absences(values, scale, missing, impute)
    rated = np.flatnonzero(codes == 0)
    if scale is None and not len(rated):
        raise NoRowsError("There are no ratings: every cell that could hold one is blank.")
    values, counts = values[rated], counts[rated]
    scores = numbers(values).round(DECIMALS)

    def refusal(culprits: np.ndarray, complaint: str, remedy: str = REMEDY) -> InputError:
        """Return the error for the values under the mask `culprits`, with where each one occurs."""
        first, *others = np.flatnonzero(culprits)
        text = f"{where(rated[first])}: the rating {quote(values[first])} {complaint}."
        if others and remedy == REMEDY:
            places = [f"{quote(values[n])} ({where(rated[n])})" for n in others[:_MOST_PLACES]]
            more = f" and {len(others) - len(places):,} more" * (len(others) > len(places))
            text += f" The same goes for {', '.join(places)}{more}."
        return InputError(f"{text} {remedy}")

    if scale is None and bins is None and np.isnan(scores).all():
        scale = no_and_yes({word(cell): str(cell).strip() for cell in values[::-1]})
    if scale is None or bins is not None:
        if (are_words := np.isnan(scores)).any():
            found = f"The words found are {_spellings(values[are_words])}."
            if are_words.all():
                raise refusal(are_words, "is not a number", f"{found} {_ORDER_WORDS}")
            raise refusal(are_words, "is not a number, but other ratings are")
        if scale is None and len(strays := _strays(scores, counts, bins is None)):
            rest = np.setdiff1d(scores, strays)
            span = f"run from {rest[0]:g} to {rest[-1]:g}"
            if rest[0] < strays[0] < rest[-1] and (grid := even_levels(rest)) is not None:
                span = f"are on the scale {Scale.of(grid)}"
            raise refusal(np.isin(scores, strays), f"does not fit the others, which {span}")
        if bins is not None:
            scale = _bins(scores, bins, scale)
            values = pd.Index(_nearest(scores, scale))
        else:
            scale = _scale_spanning(scores)
        if guesses is not None:
            if levels is None:
                guesses += _guess_scale(scale, scores, counts, is_binned=bins is not None)
            else:
                guesses += _doubt_clipping(scale, scores)

    assert scale is not None
    codes[rated] = positions = scale.locate(values)
    if (positions < 0).any():
        raise refusal(positions < 0, f"is not on the scale {scale}")
    return scale, codes


def absences(values: pd.Index, scale: Scale | None, missing: Any, impute: Any = None) -> np.ndarray:
    """Return a code for each value: 0 for a rating, BLANK for a gap to fill, or else MISSING.

    Blank cells and the values in `impute` are BLANK. The values in `missing` are MISSING.
    """
    scores = numbers(values).round(DECIMALS)
    others = np.flatnonzero(np.isnan(scores))
    words = [word(cell) for cell in values[others].tolist()]
    levels = {word(name) for name in scale.names} if scale else set()  # "None" may precede "Mild"
    codes = np.zeros(len(values), np.int16)
    codes[others[[is_blank(text) and text not in levels for text in words]]] = BLANK
    # "None" is a level among other words, and otherwise a blank
    if scale is None and "none" in words:
        spelled = {text: text for text in words if not is_blank(text)}
        for cell in [*as_list(missing), *as_list(impute)]:
            spelled.pop(word(cell), None)
        if len(spelled) > len(values) - len(others) and not no_and_yes(spelled):
            codes[others[[text == "none" for text in words]]] = 0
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
    """Return the levels of an ordered categorical column, or None if it is not one.

    In a folder, they come from the file that has the most.
    """
    name, declared = sheet.names[column], {}
    for file in sheet.files:
        if file is sheet or name in file.names:
            dtype = file.columns[column if file is sheet else file.names.index(name)].dtype
            if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
                are_levels = absences(dtype.categories, None, options.non_answers) != MISSING
                declared[file.source] = dtype.categories[are_levels]
    fullest = max(declared, key=lambda source: len(declared[source]), default="")
    for source, levels in declared.items():
        shared = declared[fullest].get_indexer(levels)
        if options.levels is None and (np.diff(shared[shared >= 0]) < 0).any():
            raise InputError(
                f"{fullest} orders the levels as {listed(declared[fullest])}, but {source} as"
                f" {listed(levels)}. List them from lowest to highest in `levels=`."
            )
    if declared and options.levels is None and not options.whole:
        require_rising(declared[fullest], f"The categories of {quote(name)} run")
    return declared.get(fullest)


def _spellings(words: pd.Index) -> str:
    """List the distinct words for a message, each in its first spelling."""
    spellings: dict[str, str] = {}
    for cell in words[:1000]:
        spellings.setdefault(word(cell), str(cell).strip())
    return listed(spellings.values())


def even_levels(distinct: np.ndarray) -> np.ndarray | None:
    """Return the coarsest evenly spaced levels that include these sorted values.

    Return None if that takes too many levels to be a scale.
    """
    if len(distinct) > MAX_INFERRED or abs(distinct).max(initial=0) > 1e9:
        return None
    gaps = np.rint(np.diff(distinct) * 10**DECIMALS).astype(np.int64)
    if len(gaps) < 2 or np.ptp(gaps) <= gaps.min() / 25:  # even, up to rounding: 0.33, 0.67, 1
        return distinct
    count = gaps.sum() // np.gcd.reduce(gaps) + 1
    if count > min(max(ORDINARY, 2 * len(distinct)), MAX_INFERRED):
        return None
    return np.linspace(distinct[0], distinct[-1], count)


def are_levels(distinct: np.ndarray, most: int = MAX_INFERRED) -> bool:
    """Return whether these sorted values make a scale, with none far from the rest."""
    levels = even_levels(distinct)
    return levels is not None and len(levels) <= most and not len(_outlying_codes(distinct))


def _strays(scores: np.ndarray, counts: np.ndarray, find_typos: bool) -> np.ndarray:
    """Return the values that look like codes for no rating or, with `find_typos`, like typos."""
    distinct, which = np.unique(scores, return_inverse=True)
    strays = _outlying_codes(distinct)
    if find_typos:
        kept = ~np.isin(distinct, strays)
        strays = np.union1d(strays, _typos(distinct[kept], np.bincount(which, counts)[kept]))
    return strays


def _outlying_codes(distinct: np.ndarray) -> np.ndarray:
    """Return the few values that lie beyond a wide gap, as 99 does beside 1 to 5."""
    if len(distinct) >= 3:
        cut = int(np.argmax(np.diff(distinct))) + 1
        far, bulk = sorted([distinct[:cut], distinct[cut:]], key=len)
        gap = distinct[cut] - distinct[cut - 1]
        if len(far) <= 3 and len(bulk) > len(far) and gap > 1.5 * np.diff(bulk).max():
            too_far = gap >= np.ptp(bulk) and (len(bulk) >= 4 or even_levels(distinct) is None)
            if too_far or (len(bulk) >= 3 and far[-1] < 0 <= bulk[0] and -far[0] != bulk[-1]):
                return np.union1d(far, _outlying_codes(bulk))
    return distinct[:0]


def _typos(distinct: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the rare values without which the rest make a scale: 3.7 or 33 among stars."""
    if not 4 < len(distinct) <= 2 * ORDINARY or even_levels(distinct) is not None:
        return distinct[:0]
    are_rare = totals <= max(1, totals.sum() / 100)
    common = even_levels(distinct[~are_rare]) if (~are_rare).sum() > 2 else None
    if common is not None and len(common) <= ORDINARY:
        step = common[1] - common[0]
        levels = np.r_[common[0] - step, common, common[-1] + step].round(DECIMALS)
        are_typos = are_rare & ~np.isin(distinct, levels)
        if totals[are_typos].sum() <= max(1, totals.sum() / 20):
            return distinct[are_typos]
    for suspect in np.flatnonzero(are_rare):  # in a tiny table, every value is rare
        rest = even_levels(np.delete(distinct, suspect))
        if rest is not None and len(rest) <= ORDINARY:
            return distinct[[suspect]]
    return distinct[:0]


def _scale_spanning(scores: np.ndarray) -> Scale:
    """Return the scale of these scores, including any level between them that nobody gave."""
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
    """Return the scale to round scores to: the declared one, or else `bins` even levels."""
    if not 2 <= bins <= MAX_LEVELS:
        raise InputError(f"`bins=` takes a number of levels from 2 to {MAX_LEVELS}, not {bins}.")
    if declared is None:
        return Scale.of(np.unique(np.linspace(scores.min(), scores.max(), bins).round(DECIMALS)))
    if declared.in_words:
        raise InputError("`bins=` rounds numbers, and cannot be used with `levels=` in words.")
    return declared


def _nearest(scores: np.ndarray, scale: Scale) -> np.ndarray:
    """Return the level of the scale that is nearest to each score."""
    levels = scale.values
    return levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, scores, side="right")]


def _guess_scale(
    scale: Scale, scores: np.ndarray, counts: np.ndarray, is_binned: bool
) -> Iterator[Guess]:
    """Yield the guess of the scale and, if 0 is the commonest rating, a weak guess about 0.

    A very common 0 often means "not rated".
    """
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


def _doubt_clipping(scale: Scale, scores: np.ndarray) -> Iterator[Guess]:
    """Yield a weak guess if `bins=` would move scores from far outside the scale to its ends."""
    if (beyond := far_beyond(scale, scores)).any():
        yield Guess(
            f"scores beyond the scale {scale} belong at its ends",
            "`bins=` rounds to the nearest level",
            [f"{score:g}" for score in np.unique(scores[beyond])[:5]],
            "If they mean no rating, pass them to `missing=`.",
            is_weak=True,
        )


def far_beyond(scale: Scale, scores: np.ndarray) -> np.ndarray:
    """Return whether each score lies more than one step outside the scale."""
    step = np.diff(scale.values).max(initial=0)
    return (scores < scale.values[0] - step) | (scores > scale.values[-1] + step)
