"""What a user can tell the readers about a table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mmmf.data.scale import Scale


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read_ratings`, which describes them. None leaves the matter to us."""

    user: Any = None
    item: Any = None
    rating: Any = None
    time: Any = None
    items: Any = None
    levels: Any = None
    missing: Any = None
    bins: int | None = None
    encoding: str | None = None
    time_format: str | None = None
    sheet: str | None = None

    @property
    def named(self) -> dict[str, Any]:
        """The columns that were given a role."""
        roles = {"user": self.user, "item": self.item, "rating": self.rating, "time": self.time}
        return {role: name for role, name in roles.items() if name is not None}

    @cached_property
    def scale(self) -> Scale | None:
        return None if self.levels is None else Scale.of(self.levels)
