import numpy as np
from exchange import receive, trace
from libmf import mf

given = receive()
# LIBMF silently fits nonsense unless its array is C-contiguous float32.
triples = np.ascontiguousarray(np.c_[given.rows, given.columns, given.values], np.float32)


def fit(epochs):
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": 0.05, "lambda_q2": 0.05}
    model = mf.MF(k=32, nr_threads=given.threads, nr_iters=epochs, eta=0.1, quiet=True, **penalties)
    model.fit(triples)
    return model


def predict(model):
    """The wrapper's own predict scrambles its pairs. Unseen ids get the mean, as in LIBMF."""
    P, Q = (
        np.pad(f, [(0, len(given.test_rows)), (0, 0)], constant_values=np.nan)
        for f in (model.p_factors(), model.q_factors())
    )
    return np.nan_to_num(np.vecdot(P[given.test_rows], Q[given.test_columns]), nan=model.model.b)


trace(given, fit, predict)
