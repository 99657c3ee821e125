"""What a user can tell the readers about a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

from mmmf.data.cells import as_list
from mmmf.data.scale import Scale


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read_ratings`, which describes them. None leaves the matter to us."""

    user: Any = None
    item: Any = None
    rating: Any = None
    time: Any = None
    weight: Any = None
    items: Any = None
    users: Any = None
    covariates: Any = None
    nominal: Any = None
    levels: Any = None
    missing: Any = None
    impute: Any = None
    bins: int | None = None
    encoding: str | None = None
    time_format: str | None = None
    sheet: str | None = None
    header: bool | None = None
    by: Any = None  # the column of groups, for filling
    whole: bool = False  # a wide table is to be filled, with its columns of every kind

    @property
    def named(self) -> dict[str, Any]:
        """The columns that were given a role."""
        roles = ("user", "item", "rating", "time", "weight")
        given = {role: getattr(self, role) for role in roles}
        if not isinstance(self.weight, str | Integral):  # the weights themselves
            del given["weight"]
        return {role: name for role, name in given.items() if name is not None}

    @property
    def background(self) -> str | None:
        """The name of an option that was given, of those that name background columns."""
        given = (
            name for name in ("covariates", "nominal", "by") if getattr(self, name) is not None
        )
        return next(given, None)

    @cached_property
    def scale(self) -> Scale | None:
        """The scale that was declared for the whole table."""
        is_one = self.levels is not None and not isinstance(self.levels, Mapping)
        return Scale.of(self.levels) if is_one else None

    @cached_property
    def item_scales(self) -> dict[Any, Scale]:
        """The scales that were declared by pattern. An item is on the first that it matches."""
        patterns = self.levels if isinstance(self.levels, Mapping) else {}
        return {pattern: Scale.of(levels) for pattern, levels in patterns.items()}

    @property
    def non_answers(self) -> list:
        """The values that mean no rating, whether they are to be filled or not."""
        return [*as_list(self.missing), *as_list(self.impute)]
