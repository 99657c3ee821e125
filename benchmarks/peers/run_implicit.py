import numpy as np
from exchange import receive, send, timed
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

given = receive()


def matrix(kept):
    entries = np.ones(kept.sum(), np.float32), (given.rows[kept], given.columns[kept])
    return csr_matrix(entries, (given.rows.max() + 1, given.columns.max() + 1))


model = AlternatingLeastSquares(
    factors=64, regularization=40, alpha=3, iterations=15, num_threads=given.threads, random_state=0
)
model.fit(matrix(given.liked), show_progress=False)
rated = matrix(np.ones_like(given.liked))
seconds, (lists, _) = timed(lambda: model.recommend(np.arange(rated.shape[0]), rated), given.runs)
send(seconds=seconds, lists=lists)
