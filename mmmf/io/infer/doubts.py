"""Record why a table was read as it was, and notice the signs that the reading is wrong."""

from collections.abc import Iterator

from mmmf.data.cells import counted, is_blank, is_number, listed, quote
from mmmf.data.ratings import Ratings
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.layout import TRIPLE, wide_advice
from mmmf.io.infer.order_doubts import doubt_end_levels
from mmmf.io.infer.times import look_like_times
from mmmf.io.keywords import Options

_ENOUGH = 20  # ratings, among which some user and some item should come twice
_IF_COUNTS = "mmmf is for opinions on a scale. If these are, say so with `rating=` or `levels=`."


def refuse_one_person(sheet: Sheet, options: Options) -> None:
    """Raise InputError if the table is one person's export from a film or book site."""
    if any(given is not None for given in (options.user, options.items, options.users)):
        return
    plain = set(map(names.plain, sheet.names))
    has_years = "rating" in plain and any(map(names.is_year, plain))
    is_list = plain & {"title", "name"} and (has_years or plain & {"myrating", "yourrating"})
    if is_list and not any(names.fit(n, "user") or names.mentions(n, "user") for n in sheet.names):
        raise InputError(
            f"{sheet.source} looks like one person's ratings, which are for `fold_in(FILE,"
            f" user=NAME)`. If one of {listed(sheet.names)} holds users, name it with `user=`. If"
            " each column is an item, name those with `items=`."
        )


def guess_layout(sheet: Sheet, options: Options, is_wide: bool) -> Iterator[Guess]:
    """Yield the guess that the table is wide or long, unless an option said which."""
    telling = options.items, options.users, options.item, options.rating
    if any(given is not None for given in telling):
        return
    if is_wide:
        evidence = f"its {len(sheet.names)} columns are not like a user, an item and a rating"
        remedy = "If each row is one rating, name its columns with `user=`, `item=` and `rating=`."
        yield Guess("each row is a user", evidence, [], remedy)
    else:
        evidence = "its columns are like a user, an item and a rating"
        yield Guess("each row is a rating", evidence, [], wide_advice(sheet, {}))


def guess_columns(sheet: Sheet, options: Options, roles: dict[str, int]) -> Iterator[Guess]:
    """Yield a guess, with its evidence, for each column that no option named."""
    guessed = {role: column for role, column in roles.items() if role not in options.named}
    placed = [
        role for role in TRIPLE if role in guessed and not _header_suggests(sheet, roles, role)
    ]
    if are_both := {"user", "item"} <= set(placed):
        yield _guess_user_item_order(sheet, roles)
    for role, column in guessed.items():
        if are_both and role in ("user", "item"):
            continue
        name, remedy, is_weak = sheet.names[column], f"`{role}=` names another.", False
        if _header_suggests(sheet, roles, role):
            evidence = "it is named like one"
        else:
            evidence = "it holds dates" if role == "time" else "it is the column that is left"
        if role == "time" and (rivals := _other_times(sheet, roles)):
            evidence, is_weak = f"it comes before {listed(rivals)}", True
            remedy = "`time=` says which."
        if role == "rating" and options.levels is None and names.is_quantity(name):
            evidence += ", although its name says counts or quantities"
            remedy, is_weak = _IF_COUNTS, True
        samples = _first_cells(sheet, column)
        yield Guess(f"the {role} is column {quote(name)}", evidence, samples, remedy, is_weak)
    if "time" not in roles:
        _note_unread_dates(sheet, roles)


def _note_unread_dates(sheet: Sheet, roles: dict[str, int]) -> None:
    """Record on the sheet any column that holds dates, but whose name did not make it the time."""
    unread = [
        name
        for column, name in enumerate(sheet.names)
        if column not in roles.values() and not names.is_id(name)
        if look_like_times([cell for cell in sheet.sample(column)[:20] if not is_number(cell)])
    ]
    if unread:
        sheet.notes.append(f"ignored the dates in {listed(unread, 3)}, unless `time=` names them")


def _header_suggests(sheet: Sheet, roles: dict[str, int], role: str) -> bool:
    """Return whether the header of the column that has this role suggests the role."""
    name = sheet.names[roles[role]]
    return sheet.has_header and bool(names.fit(name, role) or names.mentions(name, role))


def _first_cells(sheet: Sheet, column: int) -> list[str]:
    """Return a column's first three distinct cells that are not blank, as samples for a message."""
    return list(dict.fromkeys(str(cell) for cell in sheet.sample(column) if not is_blank(cell)))[:3]


def _other_times(sheet: Sheet, roles: dict[str, int]) -> list:
    """Return the names of other date columns that could as well have been the time."""
    fit, taken = names.fit(sheet.names[roles["time"]], "time"), sheet.sample(roles["time"])
    return [
        name
        for column, name in enumerate(sheet.names)
        if fit and column not in roles.values() and names.fit(name, "time") == fit
        if look_like_times(cells := sheet.sample(column))
        and list(map(str, cells)) != list(map(str, taken))
    ]


def _guess_user_item_order(sheet: Sheet, roles: dict[str, int]) -> Guess:
    """Return the guess that, of two unnamed columns, the user comes before the item."""
    user, item = (sheet.names[roles[role]] for role in ("user", "item"))
    ids = {role: _first_cells(sheet, roles[role]) for role in ("user", "item")}
    are_hinted = (
        names.hints_at(sheet.names[roles[role]], role)
        or all(names.hints_at(one, role) for one in ids[role])
        for role in ids
    )
    evidence, is_weak = "nothing in the table says which is which", True
    if not (sheet.has_header or sheet.is_text):
        evidence, is_weak = "that is their order in an array", False
    elif any(are_hinted):
        evidence, is_weak = "they are spelled like that", False
    elif not sheet.has_header and all(map(is_number, ids["user"] + ids["item"])):
        evidence, is_weak = "published data sets of numbered ids have that order", False
    first, second = (
        f'"{sheet.names[roles[role]]}"' if sheet.has_header else roles[role] + 1 for role in ids
    )
    swap = f"`user={second}` and `item={first}` swap them"
    like = f"users like {listed(ids['user'][:1])} and items like {listed(ids['item'][:1])}"
    if not is_weak and sheet.is_text:
        sheet.notes.append(f"chose by position {like} ({swap})")
    return Guess(
        f"by position, columns {quote(user)} and {quote(item)} hold {like}",
        evidence,
        [],
        f"{swap}, and `user={first}` confirms it.",
        is_weak,
    )


def doubt_ratings(
    sheet: Sheet, options: Options, roles: dict[str, int], ratings: Ratings
) -> Iterator[Guess]:
    """Yield the weak guesses that show only once the ratings are read, as that they are counts."""
    yield from _doubt_unrepeated_ids(sheet, options, roles, ratings)
    if options.levels is None and options.bins is None:
        yield from doubt_end_levels(ratings)
    if options.levels is not None or ratings.scale.is_mixed:
        return
    name = sheet.names[roles["rating"]]
    if options.rating is not None or names.is_quantity(name):
        return
    if sign := _sign_of_counts(ratings, _header_suggests(sheet, roles, "rating")):
        evidence = f"it fits {counted(len(ratings.scale), 'level')}, although {sign}"
        samples = _first_cells(sheet, roles["rating"])
        yield Guess(f"column {quote(name)} holds ratings", evidence, samples, _IF_COUNTS, True)


def _sign_of_counts(ratings: Ratings, is_named: bool) -> str | None:
    """Return why the ratings look like counts and not opinions, or None if they do not.

    Counts are whole numbers from 0 or 1, commonest at the bottom, that can stop at any number.
    """
    levels = ratings.scale.labels
    if levels.dtype.kind != "i" or levels[0] not in (0, 1) or len(levels) < 6:
        return None
    counts = ratings.level_counts
    is_usual = levels[-1] in (5, 6, 7, 9, 10, 20, 100)  # for a scale, so more evidence is needed
    enough, tail = (_ENOUGH, 0.1) if is_usual else (len(levels), 0.25)
    is_thin = counts[len(levels) // 2 :].sum() <= tail * len(ratings)
    if len(ratings) >= enough and is_thin and counts.argmax() <= 1 - levels[0]:
        return "they thin out from the lowest as counts do"
    if not (is_usual or is_named) and 10 < levels[-1] < 90:  # 0 to 100 may lack its top
        return f"counts stop at {levels[-1]} more often than scales do"
    return None


def _doubt_unrepeated_ids(
    sheet: Sheet, options: Options, roles: dict[str, int], ratings: Ratings
) -> Iterator[Guess]:
    """Yield a weak guess if no user or no item recurs, which suggests a wrong column."""
    is_plain = all(names.fit(sheet.names[roles[role]], role) for role in TRIPLE)
    had_choice = len(sheet.names) > len(roles) or (sheet.has_header and not is_plain)
    # In `Movie,Ann,Bo`, nothing but the order makes Ann the user and Bo the rating.
    named = [
        role for role in TRIPLE if role in options.named or _header_suggests(sheet, roles, role)
    ]
    enough = 2 if named == ["item"] else _ENOUGH
    if not had_choice or len(ratings) < enough or {"user", "item"} <= options.named.keys():
        return
    # A fitted model, whose scale this is, may be given one person's ratings or one night's.
    if options.scale and (is_plain or len(ratings.users) == 1):
        return
    for role, ids in ("user", ratings.users), ("item", ratings.items):
        if len(ids) == len(ratings):
            yield Guess(
                f"column {quote(sheet.names[roles[role]])} holds {role}s",
                "no other fits better, although none of them has a second rating",
                _first_cells(sheet, roles[role]),
                f"`user=` and `item=` name the columns. {wide_advice(sheet, roles)}",
                is_weak=True,
            )
            return
