"""What a user can tell the readers about a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any

from mmmf.data.cells import as_list, listed, number
from mmmf.data.scale import Scale
from mmmf.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of `read_ratings`, which documents them. None means "infer it"."""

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
    whole: bool = False  # whether to read every kind of column in a wide table, for filling

    @property
    def named(self) -> dict[str, Any]:
        """The columns that the options name, by role: {"user": "id", "rating": 3}."""
        roles = ("user", "item", "rating", "time", "weight")
        given = {role: getattr(self, role) for role in roles}
        if not isinstance(self.weight, str | Integral):  # the weights themselves
            del given["weight"]
        return {role: name for role, name in given.items() if name is not None}

    @property
    def background(self) -> str | None:
        """The name of the first given option that names background columns, or None."""
        given = (
            name for name in ("covariates", "nominal", "by") if getattr(self, name) is not None
        )
        return next(given, None)

    @cached_property
    def scale(self) -> Scale | None:
        """The scale that was declared for the whole table."""
        is_one = self.levels is not None and not isinstance(self.levels, Mapping)
        return self._scale_of(self.levels) if is_one else None

    @cached_property
    def item_scales(self) -> dict[Any, Scale]:
        """The scales that were declared by pattern. An item is on the first that it matches."""
        patterns = self.levels if isinstance(self.levels, Mapping) else {}
        return {pattern: self._scale_of(levels) for pattern, levels in patterns.items()}

    @property
    def non_answers(self) -> list:
        """The values that mean no rating, whether they are to be filled or not."""
        return [*as_list(self.missing), *as_list(self.impute)]

    def _scale_of(self, levels: Any) -> Scale:
        """Return a declared scale. Levels from high to low are allowed only for filling a table."""
        return Scale.of(
            levels if self.whole else require_rising(levels)
        )  # filling needs no best end


def require_rising(levels: Any, subject: str = "`levels=` runs") -> Any:
    """Return the levels. Raise InputError if they are numbers listed from high to low."""
    values = [] if isinstance(levels, Scale) else [number(level) for level in as_list(levels)]
    if len(values) > 2 and all(higher > lower for higher, lower in pairwise(values)):
        raise InputError(
            f"{subject} from high to low ({listed(as_list(levels))}), but mmmf always takes the"
            f" highest number for the best. If {values[-1]:g} is best, subtract each rating from"
            f" {values[0] + values[-1]:g} first. If not, list the levels from lowest to highest."
        )
    return levels
