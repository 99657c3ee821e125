"""Notes, warnings and errors about a wide table's columns that are not clearly questions."""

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
ONLY_NOMINAL = (
    "no column holds numbers or categories that have an order, and mmmf cannot model nominal"
    " columns alone. If a column has an order, list its answers from lowest to highest, as in"
    ' `levels={"health": "Bad,Fair,Good"}`, and leave it out of `nominal=`. A column with two'
    " values may be listed in either order. Or add a column of numbers, such as age."
)
_ORDER_THEM = 'If the words have an order, declare it as in `levels={"NAME": "Bad,Good"}`.'


def sharing_words(columns: list[Answers]) -> set[int]:
    """Return the positions of the text columns that have a word in common with another column.

    Such columns are probably questions on a scale of words whose order was not declared.
    """
    worded = [
        answers
        for answers in columns
        if answers.words and not answers.scale and not are_dates(answers)
    ]
    uses = Counter(text for answers in worded for text in answers.words)
    return {answers.column for answers in worded if any(uses[text] > 1 for text in answers.words)}


def are_dates(answers: Answers) -> bool:
    """Return whether a column's first cells look like dates."""
    return look_like_times(answers.sheet.sample(answers.column))


def note_aside(sheet: Sheet, aside: list) -> None:
    """Record that the columns named in `aside` are not used, as a note and as a guess."""
    if aside:
        what = f"left aside {counted(len(aside), 'column')}"
        sheet.notes.append(f"{what}: {listed(aside, 5)}")
        sheet.guesses.append(
            Guess(what, "they hold ids, text, dates or nothing", aside, _ORDER_THEM)
        )


def note_background(sheet: Sheet, free: list[Answers], kinds: dict[int, Kind]) -> None:
    """Note which background columns will be filled too, although no option asked for that.

    `free` are the columns in use that no option names.
    """
    remarks = [
        f"{what}: {listed(found, 10)}"
        for what, kind in (("off the questions' scales", Kind.QUANTITY), ("nominal", Kind.NOMINAL))
        if (found := [answers.name for answers in free if kinds[answers.column] is kind])
    ]
    ordered = (answers.name for answers in free if kinds[answers.column] is Kind.ORDERED)
    if background := [name for name in ordered if names.is_description(name)]:
        remarks.append(f"named like background: {listed(background, 10)}")
    if remarks:
        sheet.notes.append(
            f"filling too, unless `items=` names the questions ({'; '.join(remarks)})"
        )


def doubt_nominal_columns(nominal: list[Answers], named: set[int]) -> None:
    """Add a weak guess for the columns that were taken as nominal, but look like questions.

    `named` are the positions of the columns that an option names, which are not doubted.
    """
    nominal = [answers for answers in nominal if answers.column not in named and answers.words]
    sharing = sharing_words(nominal)
    if doubted := [
        answers for answers in nominal if answers.column in sharing or has_numbers(answers)
    ]:
        words = {key: text for answers in doubted for key, text in answers.words.items()}
        doubted[0].sheet.guesses.append(
            Guess(
                "these columns are nominal",
                f"they hold words in no known order: {listed(words.values(), 12)}",
                [answers.name for answers in doubted],
                f"{_ORDER_THEM} A word that means no answer goes in `impute=` to be filled, or in"
                " `missing=` to stay. `nominal=` confirms the guess.",
                is_weak=True,
            )
        )


def require_ratings(sheet: Sheet, questions: list[Answers], named: set, off: set) -> None:
    """Raise InputError if there is only one question, or some columns look like background.

    A column looks like background if its values are far from the others', or it is named like
    `age`. `named` are the columns that `items=` names, and `off` those off the declared scale.
    """
    if len(questions) < 2:
        if_survey = "" if questions else f" Nor can it be filled as a survey: {ONLY_NOMINAL}"
        raise InputError(
            f"{sheet.source}: cannot tell where the ratings are among {listed(sheet.names)}."
            f" {IF_LONG} If each column is an item, name those with `items=`.{if_survey}"
        )
    if not (scored := [a for a in questions if len(a.scored[0]) and a.column not in named]):
        return
    low, high = np.median(
        [(answers.scored[0].min(), answers.scored[0].max()) for answers in scored], axis=0
    )
    low, high = low - max(high - low, 10), high + max(high - low, 10)

    def is_far(answers: Answers) -> bool:
        if answers.declared or answers.column in off:
            return not answers.declared
        return bool(np.mean((answers.scored[0] < low) | (answers.scored[0] > high)) > 0.5)

    far, scale = [answers.name for answers in scored if is_far(answers)], scored[0].options.scale
    known = scale.items.locate if isinstance(scale, MixedScale) else lambda name: [-1]
    others = [answers.name for answers in scored if answers.name not in far]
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


def doubt_unusual_questions(questions: list[Answers], scale: Scale) -> None:
    """Add a weak guess for columns that were taken as questions, but may be background.

    They are marked nominal, use few of the levels, or are named unlike the rest.
    """
    if not (scored := [answers for answers in questions if len(answers.scored[0])]):
        return
    sheet, options = questions[0].sheet, questions[0].options
    if options.items is not None or options.item_scales or options.whole:
        return
    few = 0 if scale.is_mixed else np.median([len(answers.scored[0]) for answers in scored]) / 2
    apart = {answers.column for answers in scored if not _SERIAL.fullmatch(word(answers.name))}
    is_series = len(scored) - len(apart) > max(len(apart), 2)
    if nominal := [answers.name for answers in scored if answers.is_nominal]:
        evidence = "they hold numbers, though the file calls them nominal"
        sheet.guesses.append(Guess("these columns are items", evidence, nominal, _NAME_THEM, True))
    if odd := [
        answers.name
        for answers in scored
        if (answers.size >= 50 and len(answers.scored[0]) < few)
        or (is_series and answers.column in apart)
    ]:
        what = "these columns are items too"
        evidence = "they hold answers, though on few of the levels or under names unlike the rest"
        sheet.guesses.append(Guess(what, evidence, odd, _NAME_THEM, is_weak=True))
