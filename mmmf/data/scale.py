"""The ordered levels that a rating can take."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import as_list, listed, number, numbers, quote, word
from mmmf.data.ids import Ids
from mmmf.errors import InputError

MAX_LEVELS = 255  # a level's position is stored in one byte
DECIMALS = 4  # ratings that agree this far are one level: 0.1 + 0.2 is 0.3, in float32 too

_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_RANGE = re.compile(rf"{_NUMBER}(?:\.\.|-|–){_NUMBER}(?::{_NUMBER})?")


@dataclass(frozen=True, eq=False)
class Scale:
    """The K levels of a rating, from lowest to highest.

    Attributes
    ----------
    labels
        The levels, as integers, floats or words. A level's position here is its code.

    Examples
    --------
    >>> from mmmf.data import Scale
    >>> Scale.of("1..3:0.5").names
    ['1', '1.5', '2', '2.5', '3']
    >>> Scale.of("Bad,Fair,Good").encode(["good", "Bad"]).tolist()
    [2, 0]
    """

    labels: np.ndarray

    @classmethod
    def of(cls, levels: Any) -> "Scale":
        """Make a scale from a sequence of levels, or text such as `Bad,Good` or `0.5..5:0.5`.

        Numbers are sorted. Words keep the order in which they are given.
        """
        if isinstance(levels, Scale):
            return levels
        if isinstance(levels, str) and (span := _RANGE.fullmatch(levels)):
            levels = _steps(*map(float, span.groups("1")))
        fewest, levels = 2 if isinstance(levels, str) else 1, as_list(levels)
        if not fewest <= len(levels) <= MAX_LEVELS:
            raise InputError(
                f"`levels=` takes 2 to {MAX_LEVELS} levels, not {len(levels):,}: list them with"
                " commas, or as a range such as 1..5."
            )
        values = np.sort([number(level) for level in levels]).round(DECIMALS) + 0.0  # no -0.0
        if np.isnan(values).any():
            scale = cls(np.array([str(level) for level in levels], object))
        else:
            whole = (values % 1 == 0).all() and abs(values).max() < 2**53
            scale = cls(values.astype(np.int64) if whole else values)
        if len({word(name) for name in scale.names} - {""}) < len(scale):
            raise InputError(f"`levels=` has an empty or a repeated level: {listed(levels)}.")
        return scale

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Scale) and self.names == other.names)

    def __hash__(self) -> int:
        return hash(tuple(self.names))

    def __str__(self) -> str:
        names, steps = self.names, np.unique(np.diff(self.values).round(DECIMALS))
        if self.in_words or len(self) < 3 or len(steps) > 1:
            return listed(names)
        return f"{names[0]} to {names[-1]}" + ("" if steps[0] == 1 else f" by {steps[0]:g}")

    @property
    def in_words(self) -> bool:
        """Whether the levels are words, and not numbers."""
        return self.labels.dtype.kind in "UO"

    @property
    def values(self) -> np.ndarray:
        """Each level as a number: the label itself, or 1 to K for words."""
        return np.arange(1.0, len(self) + 1) if self.in_words else self.labels.astype(np.float64)

    @property
    def names(self) -> list[str]:
        """Each level as text, lowest first."""
        return [str(label) if self.in_words else f"{label:.15g}" for label in self.labels]

    @property
    def is_mixed(self) -> bool:
        """Whether the items are on different scales. See `MixedScale`."""
        return False

    @property
    def scales(self) -> tuple["Scale", ...]:
        """The scales that items can be on. The last has all the levels, and is the default."""
        return (self,)

    def kinds_of(self, items: Ids) -> np.ndarray:
        """Return which of `scales` each item is on. An extra last element is for an unseen item."""
        return np.zeros(len(items) + 1, np.int32)

    @cached_property
    def places(self) -> np.ndarray:
        """Each level's position on each of `scales`, or -1 if that scale lacks it: scales × K."""
        return np.array([scale.locate(pd.Index(self.labels)) for scale in self.scales])

    @cached_property
    def values_by_kind(self) -> np.ndarray:
        """Each level as a number on each of `scales`: scales × K. Valid where `places` >= 0."""
        return np.array(
            [scale.values[at] for scale, at in zip(self.scales, self.places, strict=True)]
        )

    def locate(self, cells: pd.Index) -> np.ndarray:
        """Return each cell's code on the scale, or -1. `4.0` finds 4 and `agree` finds Agree."""
        if self.in_words:
            positions = {_key(label): code for code, label in enumerate(self.labels)}
            return np.array([positions.get(_key(cell), -1) for cell in cells], np.int16)
        values, levels = numbers(cells).round(DECIMALS), self.values.round(DECIMALS)
        codes = np.searchsorted(levels[:-1], values)
        return np.where(levels[codes] == values, codes, -1).astype(np.int16)

    def encode(self, values: Any) -> np.ndarray:
        """Return each rating's code as uint8. Raise InputError for a rating off the scale."""
        which, distinct = pd.factorize(pd.Index(values), use_na_sentinel=False)
        codes = self.locate(distinct)
        if (codes < 0).any():
            stray = quote(distinct[np.argmin(codes)])
            raise InputError(f"The rating {stray} is not on the scale {self}.")
        return codes.astype(np.uint8)[which]


@dataclass(frozen=True, eq=False)
class MixedScale(Scale):
    """The union of several items' scales, in an order that agrees with every one of them."""

    items: Ids
    kinds: np.ndarray  # each item's position in `own_scales`
    own_scales: tuple[Scale, ...]

    @classmethod
    def of_items(cls, items: Ids, scales: Sequence[Scale]) -> Scale:
        """Combine one scale for each item. Return a plain `Scale` if they are all the same."""
        distinct = tuple(dict.fromkeys(scales))
        if len(distinct) == 1:
            return distinct[0]
        kinds = np.array([distinct.index(scale) for scale in scales], np.int32)
        return cls(Scale.of(_union(items, scales)).labels, items, kinds, distinct)

    def __str__(self) -> str:
        return "; ".join(map(str, self.own_scales))

    @property
    def is_mixed(self) -> bool:
        return True

    @property
    def scales(self) -> tuple[Scale, ...]:
        return (*self.own_scales, Scale(self.labels))

    def kinds_of(self, items: Ids) -> np.ndarray:
        kinds = np.append(self.kinds, len(self.own_scales)).astype(np.int32)
        return kinds[np.append(self.items.locate(items.index), -1)]


def _union(items: Ids, scales: Sequence[Scale]) -> list[str]:
    """Return the names of all the scales' levels in one order. Raise InputError if none fits."""
    order: TopologicalSorter = TopologicalSorter()
    names = {_key(name): name for scale in reversed(scales) for name in scale.names}
    for scale in dict.fromkeys(scales):
        order.add(_key(scale.names[0]))
        for lower, higher in pairwise(map(_key, scale.names)):
            order.add(higher, lower)
    try:
        return [names[key] for key in order.static_order()]
    except CycleError as error:
        circle = set(error.args[1])
        levels = listed(sorted(names[key] for key in circle))
        clash = [len(circle & set(map(_key, scale.names))) > 1 for scale in scales]
        raise InputError(
            f"{listed(items.index[clash])} put the levels {levels}"
            " in different orders. Give those levels one order, or different names."
        ) from None


def _key(cell: Any) -> float | str:
    """Return the cell as a number if it is one, or else as a word: `Never,1,2,Always` has both."""
    value = number(cell)
    return word(cell) if np.isnan(value) else value


def _steps(low: float, high: float, step: float) -> np.ndarray:
    """Return the levels from `low` to `high` by `step`. Raise InputError if they do not fit."""
    count = round((high - low) / step, DECIMALS) if step > 0 else 0
    if not 0 < count < MAX_LEVELS or count % 1:
        raise InputError(
            f"`levels=` cannot go from {low:g} to {high:g} by {step:g} in up to {MAX_LEVELS}"
            " levels. A range is written as 1..5 or 0.5..5:0.5."
        )
    return np.linspace(low, high, int(count) + 1)


def high_code(scale: Scale, high: Any = None) -> int:
    """Return the code of the lowest level that counts as a high rating.

    That level is `high`, or by default the first level in the top quarter of the scale.
    """
    if high is None:
        return math.ceil(0.75 * (len(scale) - 1))
    code = int(scale.locate(pd.Index([high], dtype=object))[0])
    if code < 1:
        raise InputError(
            f"`high=` must be one of the levels {', '.join(scale.names[1:])}, not {high}."
        )
    return code
