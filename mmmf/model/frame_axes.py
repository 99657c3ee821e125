"""What a model keeps of the wide frame that it was fitted to, so that `fill` comes in its shape."""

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
    """The frame's users and items in its own order, with those that have no ratings."""

    users: Ids
    items: Ids
    dtypes: tuple[str, ...]  # each item's, as pandas names it; "" for that of its levels

    def __post_init__(self) -> None:
        if len(self.dtypes) != len(self.items):
            raise ValueError("the frame's types do not fit its columns")

    @classmethod
    def of(cls, wide: "Wide") -> Self:
        dtypes = (wide.sheet.columns[question.column].dtype for question in wide.questions)
        users = wide.users.take(pd.unique(wide.row_users[wide.row_users >= 0]))
        return cls(users, wide.items, tuple(map(_name, dtypes, wide.scales)))

    def without(self, users: np.ndarray, items: np.ndarray) -> Self:
        rows, columns = (
            np.setdiff1d(np.arange(len(labels)), labels.locate(ids))
            for labels, ids in ((self.users, users), (self.items, items))
        )
        dtypes = tuple(self.dtypes[column] for column in columns)
        return type(self)(self.users.take(rows), self.items.take(columns), dtypes)


def _name(dtype: Any, scale: Scale) -> str:
    if isinstance(dtype, pd.CategoricalDtype):
        return ORDERED if dtype.ordered else "category"
    return str(dtype) if dtype.kind in "biuf" or scale.in_words else ""
