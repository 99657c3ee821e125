"""myFM's ordered probit at its best: who rated what on both sides, as relation blocks."""

import numpy as np
from exchange import receive, send, timed
from myfm import MyFMOrderedProbit, RelationBlock
from scipy import sparse

given = receive()
n_users = 1 + max(given.rows.max(), given.test_rows.max())
n_items = 1 + max(given.columns.max(), given.test_columns.max())
rated = sparse.csr_matrix(
    (np.ones(len(given.rows)), (given.rows, given.columns)), (n_users, n_items)
)


def features(matrix):
    """Each row's own id, and what it rated, scaled by count^−½."""
    scale = sparse.diags(np.maximum(matrix.getnnz(axis=1), 1) ** -0.5)
    return sparse.hstack([sparse.identity(matrix.shape[0]), scale @ matrix], format="csr")


users, items = features(rated), features(rated.T.tocsr())
training = [RelationBlock(given.rows, users), RelationBlock(given.columns, items)]
levels, codes = np.unique(given.values, return_inverse=True)


def fit():
    return MyFMOrderedProbit(rank=32).fit(
        None,
        codes,
        X_rel=training,
        n_iter=given.sweeps,
        n_kept_samples=given.sweeps - given.sweeps // 8,
        group_shapes=[n_users, n_items, n_items, n_users],
    )


seconds, model = timed(fit, 1)
test = [RelationBlock(given.test_rows, users), RelationBlock(given.test_columns, items)]
send(seconds=seconds, chances=model.predict_proba(None, test, n_workers=given.threads))
