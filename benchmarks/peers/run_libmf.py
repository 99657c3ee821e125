import numpy as np
from exchange import receive, trace
from libmf import mf

given = receive()
# LIBMF silently fits nonsense unless its array is C-contiguous float32.
triples = np.ascontiguousarray(np.c_[given.rows, given.columns, given.values], np.float32)
pairs = np.ascontiguousarray(np.c_[given.test_rows, given.test_columns], np.float32)


def fit(epochs):
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": 0.05, "lambda_q2": 0.05}
    model = mf.MF(k=32, nr_threads=given.threads, nr_iters=epochs, eta=0.1, quiet=True, **penalties)
    model.fit(triples)
    return model


trace(given, fit, lambda model: model.predict(pairs))
