"""What the name of a column says about its contents."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

# How well a name fits a role, from worst to best. For the item, "name" is a HINT, "title" a LABEL,
# "movie" a NOUN and "movieId" a KEY.
NO_FIT, HINT, LABEL, NOUN, KEY = range(5)

_NOUNS = {
    "user": "user customer cust person respondent reviewer rater member participant subject student"
    " client account profile judge visitor viewer reader critic annotator worker voter player"
    " login benutzer nutzer kunde usuario utilisateur",
    "item": "item movie film product book song track album question game business anime recipe"
    " joke app article video restaurant hotel place course beer wine show artikel produkt produit"
    " parentasin isbn10 isbn13",
    "rating": "score grade rate note",
    "time": "time date datetime",
}
_KEYS = {
    "user": "uid responseid",
    "item": "iid asin isbn sku",
    "rating": "rating ratings stars star yourrating myrating userrating bewertung",
    "time": "timestamp ts",
}
_LABELS = {"item": "title", "time": "datum fecha"}
_VAGUE = {"item": "name", "rating": "answer response vote value"}
_HINTS: dict[
    str, set[str]
] = {  # as one word among others: "Book-Rating", "unixReviewTime", "Created at"
    "user": set(),
    "item": set(),
    "rating": {"rating", "stars", "score"},
    "time": {"timestamp", "date", "time", "created", "rated", "updated", "submitted"},
}
_STARTS = {  # too weak to give a column its role, but enough to doubt or confirm one
    "user": "u usr who id assessor evaluator examiner expert grader juror listener panelist referee"
    " taster",
    "item": "i m tt what variable abstract clip essay paper project proposal stimulus",
}
_DESCRIPTIONS = (
    "age gender sex education income year zip zipcode postcode country occupation race ethnicity"
    " genre genres progress duration durationinseconds finished status weight wave group"
    " agegroup agerange region maritalstatus employment total totalscore"
)
_QUANTITIES = (  # as one word among others: "play_count", "Units sold"
    "count counts playcount cnt plays played listens scrobbles streams clicks views visits hits"
    " impressions downloads purchases orders quantity qty units sold amount price spend sales"
    " revenue frequency freq times num hours minutes seconds playtime watchtime duration n"
    " total sessions likes checkins interactions anzahl menge cantidad"
)
_OTHER_DATES = {"release", "released", "birth", "born", "published", "publication", "premiere"}
_YEARS = "year releaseyear startyear yearpublished originalpublicationyear"
_IDS = {"name", "email", "emailaddress", "nr", "no", "number", "case"}
_WRITTEN = "name email address comment comments note notes remarks feedback other custom reference"
_WORD, _HUMP = re.compile(r"[^\W_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
_NUMBERED = re.compile(r"([^\W\d]{4,})(?: ?\d+| \w)")
_MOST_CACHED = 100_000  # names: as many as a table may have columns
_ROW_LABELS = {"", "index", "unnamed0", "indexlevel0", "rownames"}


@lru_cache(maxsize=_MOST_CACHED, typed=True)
def words_of(name: Any) -> tuple[str, ...]:
    """Return a name's words: `userId`, `user_id` and `User ID` are all `user`, `id`."""
    text = unicodedata.normalize("NFKC", str(name))
    return tuple(_WORD.findall(_HUMP.sub(" ", text).casefold()))


def plain(name: Any) -> str:
    """Return a name's letters and digits in lower case: `User ID` becomes `userid`."""
    return "".join(words_of(name))


def fit(name: Any, role: str) -> int:
    """Return how well a column's name fits a role such as "user", from NO_FIT up to KEY."""
    words = words_of(name)
    found = _SPELLINGS[role].get("".join(words), NO_FIT)
    if role == "time" and found < KEY and not _OTHER_DATES.isdisjoint(words):
        return NO_FIT
    return found or (NO_FIT if _HINTS[role].isdisjoint(words) else HINT)


def _spellings(role: str) -> dict[str, int]:
    """Return every plain name that fits a role, with its fit. Later entries override earlier."""
    nouns = _NOUNS[role].split()
    found = dict.fromkeys(_VAGUE.get(role, "").split(), HINT)
    found |= dict.fromkeys(_LABELS.get(role, "").split(), LABEL)
    for noun in nouns if role in ("user", "item") else ():
        found |= {noun + ending: LABEL for ending in ("name", "title")}
        for ending in "id", "idx", "index", "no", "number", "key", "code":
            found |= dict.fromkeys([noun + ending, f"id{noun}", f"id{noun}{ending}"], KEY)
    found |= {noun + ending: NOUN for noun in nouns for ending in ("", "s")}
    return found | dict.fromkeys(_KEYS[role].split(), KEY)


_SPELLINGS = {role: _spellings(role) for role in _NOUNS}
_ROLE_NAMES = {name for spellings in _SPELLINGS.values() for name in spellings}


def mentions(name: Any, role: str) -> bool:
    """Return whether one of the name's words names the role. This is weaker than `fit`."""
    weak_nouns = [start for start in _STARTS.get(role, "").split() if len(start) > 3]
    return any(fit(one, role) >= NOUN or one in weak_nouns for one in words_of(name))


def hints_at(text: Any, role: str) -> bool:
    """Whether a name or an id starts with a role's noun or its initial: `u17`, `movie_3`, `i`."""
    start = re.split(r"[\d\W_]", str(text).casefold())[0]
    return start in _STARTS[role].split() or fit(start, role) >= NOUN


def is_numbered_user(name: Any) -> bool:
    """Whether a column is named as one of several raters: `Reviewer 1`, `judge_b` or `rater3`."""
    parts = _NUMBERED.fullmatch(" ".join(words_of(name)))
    return parts is not None and hints_at(parts[1], "user")


def count_roles(names: Iterable[Any]) -> int:
    """Count the roles that these names clearly fill. A row with two or more is a header."""
    names = [name for name in names if plain(name) in _ROLE_NAMES]
    return sum(any(fit(name, role) > HINT for name in names) for role in _NOUNS)


def is_row_label(name: Any) -> bool:
    """Whether this is how pandas, R or Parquet heads a frame's index."""
    return plain(name) in _ROW_LABELS


def is_id(name: Any) -> bool:
    """Return whether a column is named like an identifier: `case_id`, `Email` or `Nr`."""
    return words_of(name)[-1:] == ("id",) or plain(name) in _IDS


def is_catalogue_id(name: Any) -> bool:
    """Whether an export's column could hold a site's own ids: `tmdbId`, or IMDb's `Const`."""
    return plain(name) in ("const", "tconst") or words_of(name)[-1:] == ("id",)


def is_description(name: Any) -> bool:
    """Return whether a column is named like background, such as `age`, `genre` or `wave`."""
    return plain(name) in _DESCRIPTIONS.split()


def is_quantity(name: Any) -> bool:
    """Return whether a column is named like a count or an amount, such as `plays` or `price`."""
    return bool(set(words_of(name)) & set(_QUANTITIES.split()))


def is_question(name: Any) -> bool:
    """Return whether a long table's item column is named `question` or `variable`."""
    return bool({"question", "variable"} & set(words_of(name)))


def is_written_in(name: Any) -> bool:
    """Return whether any word of a column's name suggests free text, as in `Any comments?`."""
    return bool(set(words_of(name)) & set(_WRITTEN.split()))


def is_for_remarks(name: Any) -> bool:
    """Return whether the whole name is a word for free text: `Remark`, but not `party name`."""
    return not {plain(name), f"{plain(name)}s"}.isdisjoint(_WRITTEN.split())


def is_year(name: Any) -> bool:
    return plain(name) in _YEARS.split()
