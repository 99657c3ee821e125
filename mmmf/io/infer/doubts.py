"""Signs that a table is not the ratings of many users, although it could be read as that."""

import warnings

from mmmf.data.cells import listed, shown
from mmmf.data.ratings import Ratings
from mmmf.errors import InputError, MMMFWarning
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.options import Options

_ENOUGH = 20  # ratings, among which some user and some item should come twice


def refuse_one_person(sheet: Sheet, options: Options) -> None:
    """A film or book site's export has `My Rating`, or a rating and a year, and no user."""
    if any(given is not None for given in (options.user, options.items, options.users)):
        return
    plain = set(map(names.plain, sheet.names))
    has_years = "rating" in plain and any(map(names.is_year, plain))
    is_list = plain & {"title", "name"} and (has_years or plain & {"myrating", "yourrating"})
    if is_list and not any(names.fit(n, "user") or names.mentions(n, "user") for n in sheet.names):
        raise InputError(
            f"{sheet.source} looks like one person's ratings, which are for `mmmf recommend MODEL"
            f" --new-user FILE`. If one of {listed(sheet.names)} holds users, name it with --user."
            " If each column is an item, name those with --items."
        )


def warn_of_singles(
    sheet: Sheet, options: Options, roles: dict[str, int], ratings: Ratings
) -> None:
    """Where columns had to be chosen, users or items that never recur point to a wrong choice."""
    is_plain = all(names.fit(sheet.names[column], role) for role, column in roles.items())
    had_choice = len(sheet.names) > len(roles) or (sheet.has_header and not is_plain)
    if not had_choice or len(ratings) < _ENOUGH or {"user", "item"} <= options.named.keys():
        return
    if options.scale and len(ratings.users) == 1:  # one person, for a model that is fitted
        return
    for role, ids in ("user", ratings.users), ("item", ratings.items):
        if len(ids) == len(ratings):
            warnings.warn(
                f"{sheet.source}: no {role} in the column {shown(sheet.names[roles[role]])} has a"
                " second rating. If the wrong columns were taken, name them with --user and --item,"
                " or with --items if there is a column for each item.",
                MMMFWarning,
                stacklevel=2,
            )
