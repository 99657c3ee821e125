"""A row of a sparse matrix, in a form that a side table can hold as one cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mmmf.errors import InputError


@dataclass(frozen=True, slots=True)
class SparseRow:
    """A row of a sparse matrix, as one cell of a table."""

    length: int
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def split(cls, matrix: Any) -> list["SparseRow"]:
        """Return the rows of a SciPy sparse matrix. Raise InputError if a value is not finite."""
        rows = matrix.tocsr()
        if not np.isfinite(rows.data).all():
            raise InputError("The sparse matrix of features holds a number that is not finite.")
        parts = (np.split(array, rows.indptr[1:-1]) for array in (rows.indices, rows.data))
        return [cls(rows.shape[1], *row) for row in zip(*parts, strict=True)][: rows.shape[0]]

    @staticmethod
    def stack(rows: list["SparseRow"]) -> Any:
        """Return these rows as one SciPy CSR array."""
        from scipy.sparse import csr_array

        values = np.concatenate([row.values for row in rows], dtype=float)
        indices = np.concatenate([row.indices for row in rows])
        starts = np.cumsum([0, *(len(row.values) for row in rows)])
        return csr_array((values, indices, starts), (len(rows), rows[0].length))
