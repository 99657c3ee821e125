"""What a reader says of the columns that are no questions, or that may not be."""

import re
from collections import Counter

import numpy as np

from mmmf.data.cells import counted, listed, word
from mmmf.data.scale import MixedScale, Scale
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.kinds import Kind, has_numbers
from mmmf.io.infer.questions import IF_LONG
from mmmf.io.infer.times import look_like_times

_SERIAL = re.compile(r"\w*[ .]?\d+[a-z]?|.*\[.+\]")  # "Q7b", "item 7", "Rate [Food]"
_NAME_THEM = (
    'Name the items with `items=`, which takes names and patterns such as "Q*", and any background'
    " columns that should help to predict with `covariates=`."
)
_ORDER_THEM = 'If the words have an order, declare it as in `levels={"NAME": "Bad,Good"}`.'


def sharing_words(columns: list[Answers]) -> set[int]:
    """Return the columns that share words. Those are answers whose order nobody has given yet."""
    worded = [own for own in columns if own.words and not own.scale and not are_dates(own)]
    uses = Counter(text for own in worded for text in own.words)
    return {own.column for own in worded if any(uses[text] > 1 for text in own.words)}


def are_dates(own: Answers) -> bool:
    return look_like_times(own.sheet.sample(own.column))


def note_aside(sheet: Sheet, aside: list) -> None:
    if aside:
        what = f"left aside {counted(len(aside), 'column')}"
        sheet.notes.append(f"{what}: {listed(aside, 5)}")
        sheet.guesses.append(
            Guess(what, "they hold ids, text, dates or nothing", aside, _ORDER_THEM)
        )


def note_background(sheet: Sheet, free: list[Answers], kinds: dict[int, Kind]) -> None:
    """Note the columns that are filled although they are no questions, and no option names them."""
    remarks = [
        f"{what}: {listed(found, 10)}"
        for what, kind in (("off the questions' scales", Kind.QUANTITY), ("nominal", Kind.NOMINAL))
        if (found := [own.name for own in free if kinds[own.column] is kind])
    ]
    ordered = (own.name for own in free if kinds[own.column] is Kind.ORDERED)
    if background := [name for name in ordered if names.is_description(name)]:
        remarks.append(f"named like background: {listed(background, 10)}")
    if remarks:
        sheet.notes.append(
            f"filling too, unless `items=` names the questions ({'; '.join(remarks)})"
        )


def doubt_names(nominal: list[Answers], named: set[int]) -> None:
    """Warn of columns that were taken for nominal, although they look like questions."""
    nominal = [own for own in nominal if own.column not in named and own.words]
    sharing = sharing_words(nominal)
    if doubted := [own for own in nominal if own.column in sharing or has_numbers(own)]:
        words = {key: text for own in doubted for key, text in own.words.items()}
        doubted[0].sheet.guesses.append(
            Guess(
                "these columns are nominal",
                f"they hold words in no known order: {listed(words.values(), 12)}",
                [own.name for own in doubted],
                f"{_ORDER_THEM} A word that means no answer goes in `impute=` to be filled, or in"
                " `missing=` to stay. `nominal=` confirms the guess.",
                is_weak=True,
            )
        )


def require_ratings(sheet: Sheet, questions: list[Answers], named: set, off: set) -> None:
    """Refuse a table with one question, or with columns far off the rest or named like `age`."""
    if len(questions) < 2:
        raise InputError(
            f"{sheet.source}: cannot tell where the ratings are among {listed(sheet.names)}."
            f" {IF_LONG} If each column is an item, name those with `items=`."
        )
    if not (scored := [a for a in questions if len(a.scored[0]) and a.column not in named]):
        return
    low, high = np.median([(own.scored[0].min(), own.scored[0].max()) for own in scored], axis=0)
    low, high = low - max(high - low, 10), high + max(high - low, 10)

    def is_far(own: Answers) -> bool:
        if own.declared or own.column in off:
            return not own.declared
        return bool(np.mean((own.scored[0] < low) | (own.scored[0] > high)) > 0.5)

    far, scale = [own.name for own in scored if is_far(own)], scored[0].options.scale
    known = scale.items.locate if isinstance(scale, MixedScale) else lambda name: [-1]
    others = [own.name for own in scored if own.name not in far]
    doubtful = [name for name in others if names.is_description(name) and known([name])[0] < 0]
    if far or doubtful:
        fitting = listed(name for name in others if name not in doubtful)
        verb = "is" if len(far) == 1 else "are"
        remarks = [
            f"{listed(far)} {verb} off the scale of the other columns." if far else "",
            f"These columns fit it: {fitting}." if fitting and far else "",
            f"Going by the name, {listed(doubtful)} may be background." if doubtful else "",
            f"The others are {fitting}." if fitting and not far else "",
        ]
        raise InputError(
            f"{sheet.source}: {' '.join(filter(None, remarks))} {_NAME_THEM} {IF_LONG}"
        )


def doubt_odd_ones(questions: list[Answers], scale: Scale) -> None:
    """A background variable may pass for a question, and still stand out by its levels or name."""
    sheet, options = questions[0].sheet, questions[0].options
    scored = [own for own in questions if len(own.scored[0])]
    if options.items is not None or options.item_scales or options.whole or not scored:
        return
    few = 0 if scale.is_mixed else np.median([len(own.scored[0]) for own in scored]) / 2
    apart = {own.column for own in scored if not _SERIAL.fullmatch(word(own.name))}
    is_series = len(scored) - len(apart) > max(len(apart), 2)
    if nominal := [own.name for own in scored if own.is_nominal]:
        evidence = "they hold numbers, though the file calls them nominal"
        sheet.guesses.append(Guess("these columns are items", evidence, nominal, _NAME_THEM, True))
    if odd := [
        own.name
        for own in scored
        if (own.size >= 50 and len(own.scored[0]) < few) or (is_series and own.column in apart)
    ]:
        what = "these columns are items too"
        evidence = "they hold answers, though on few of the levels or under names unlike the rest"
        sheet.guesses.append(Guess(what, evidence, odd, _NAME_THEM, is_weak=True))
