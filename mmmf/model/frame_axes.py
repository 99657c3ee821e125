"""The row labels, columns and dtypes of the wide frame that a model was fitted to, for `fill`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from mmmf.data import Ids, Scale

if TYPE_CHECKING:
    from mmmf.io.wide_table import Wide

ORDERED = "ordered category"


@dataclass(frozen=True)
class FrameAxes:
    """The frame's users and items in its original order, including those that have no ratings."""

    users: Ids
    items: Ids
    dtypes: tuple[str, ...]  # each item's, as pandas names it; "" for that of its levels

    def __post_init__(self) -> None:
        if len(self.dtypes) != len(self.items):
            raise ValueError("the frame's types do not fit its columns")

    @classmethod
    def of(cls, wide: "Wide") -> Self:
        """Return the axes of a wide table as it was read."""
        dtypes = (wide.sheet.columns[question.column].dtype for question in wide.questions)
        users = wide.users.take(pd.unique(wide.row_users[wide.row_users >= 0]))
        return cls(users, wide.items, tuple(map(_dtype_name, dtypes, wide.scales)))

    def without(self, users: np.ndarray, items: np.ndarray) -> Self:
        """Return the axes without the users and the items that have these ids."""
        rows, columns = (
            np.setdiff1d(np.arange(len(labels)), labels.locate(ids))
            for labels, ids in ((self.users, users), (self.items, items))
        )
        dtypes = tuple(self.dtypes[column] for column in columns)
        return type(self)(self.users.take(rows), self.items.take(columns), dtypes)


def _dtype_name(dtype: Any, scale: Scale) -> str:
    """Return the name under which a column's dtype is stored, or "" to use that of its levels."""
    if isinstance(dtype, pd.CategoricalDtype):
        return ORDERED if dtype.ordered else "category"
    return str(dtype) if dtype.kind in "biuf" or scale.in_words else ""
