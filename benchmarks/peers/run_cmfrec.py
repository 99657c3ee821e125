import numpy as np
from cmfrec import CMF
from exchange import receive, send, timed, trace
from scipy.sparse import coo_matrix

given = receive()
shape = (
    1 + max(given.rows.max(), given.test_rows.max()),
    1 + max(given.columns.max(), given.test_columns.max()),
)
matrix = coo_matrix((given.values.astype(np.float32), (given.rows, given.columns)), shape)


def fit(iterations):
    model = CMF(
        k=32,
        niter=iterations,
        lambda_=0.06,
        scale_lam=True,
        use_cg=True,
        finalize_chol=False,
        use_float=True,
        precompute_for_predictions=False,
        nthreads=given.threads,
        verbose=False,
    )
    return model.fit(matrix)


def predict(model):
    return model.predict(given.test_rows, given.test_columns)


if hasattr(given, "epochs"):
    trace(given, fit, predict)
else:
    fitted = fit(2)
    send(seconds=timed(lambda: predict(fitted), given.runs)[0])
