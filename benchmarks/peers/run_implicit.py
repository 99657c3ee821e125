import time

import numpy as np
from exchange import receive, send, timed
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

given = receive()


def matrix(kept):
    entries = np.ones(kept.sum(), np.float32), (given.rows[kept], given.columns[kept])
    return csr_matrix(entries, (given.rows.max() + 1, given.columns.max() + 1))


def each_timed(work, requests):
    seconds = []
    for request in requests:
        start = time.perf_counter()
        work(*request)
        seconds.append(time.perf_counter() - start)
    return seconds


model = AlternatingLeastSquares(
    factors=64, regularization=40, alpha=3, iterations=15, num_threads=given.threads, random_state=0
)
fit_seconds, _ = timed(lambda: model.fit(matrix(given.liked), show_progress=False), 1)
rated = matrix(np.ones_like(given.liked))
if hasattr(given, "visitors"):  # one request at a time
    entries = np.ones(given.visitors.shape[1], np.float32)
    own = [csr_matrix((entries, row, [0, len(row)]), (1, rated.shape[1])) for row in given.visitors]
    known = [(user, rated[user]) for user in given.users]
    send(
        known=each_timed(lambda user, items: model.recommend(user, items), known),
        new=each_timed(lambda items: model.recommend(0, items, recalculate_user=True), zip(own)),
    )
else:
    everyone = np.arange(rated.shape[0])
    seconds, (lists, _) = timed(lambda: model.recommend(everyone, rated), given.runs)
    send(seconds=seconds, fit_seconds=fit_seconds, lists=lists)
