"""Rubin's rules: one inference from the analyses of several imputed tables."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from mmmf.data.cells import listed
from mmmf.errors import InputError


def pool(estimates: Any, variances: Any, df: float | None = None) -> Any:
    """Pool an analysis that was run on each imputed table, by Rubin's rules, as `mice::pool` does.

    Parameters
    ----------
    estimates
        For each table, a number or a vector of them, such as a regression's coefficients.
    variances
        Their squared standard errors, in the same shape, or their covariance matrices.
    df
        The degrees of freedom that the analysis would have with no gaps. None is a large sample.

    Returns
    -------
    Series or DataFrame
        A Series for one estimate, or else a DataFrame with a row for each. Its fields are:

        - `estimate`, `std_error`: the mean estimate, and the square root of `total`.
        - `low`, `high`, `p_value`: the 95% interval, and the two-sided test against 0.
        - `df`: Barnard and Rubin's degrees of freedom.
        - `within`, `between`: the mean variance, and the variance of the estimates.
        - `total`: within + (1 + 1/m) between, for m tables.
        - `riv`, `lambda`: the variance that the gaps add, as a share of `within` and of `total`.
        - `fmi`: the fraction of missing information.

    Examples
    --------
    >>> import mmmf
    >>> pooled = mmmf.pool([3.1, 3.3, 3.2], [0.04, 0.05, 0.03])
    >>> pooled[["estimate", "std_error"]].round(3).tolist()
    [3.2, 0.231]
    """
    table, spreads, is_one = _checked(estimates, variances, df)
    m = len(table)
    estimate, between = table.to_numpy().mean(axis=0), table.to_numpy().var(axis=0, ddof=1)
    within, added = spreads.to_numpy().mean(axis=0), (1 + 1 / m) * between
    total = within + added
    with np.errstate(divide="ignore", invalid="ignore"):  # estimates that no gap touches
        share, relative, error = added / total, added / within, np.sqrt(total)
        inverse = share**2 / (m - 1)
        if df is not None and np.isfinite(df):
            inverse += 1 / (_observed_df(df) * (1 - share))
        freedom, statistic = 1 / inverse, estimate / error
    margin = stdtrit(freedom, 0.975) * error
    columns = {
        "estimate": estimate,
        "std_error": error,
        "low": estimate - margin,
        "high": estimate + margin,
        "p_value": 2 * stdtr(freedom, -abs(statistic)),
        "df": freedom,
        "within": within,
        "between": between,
        "total": total,
        "riv": relative,
        "lambda": share,
        "fmi": share + (1 - share) * 2 / (freedom + 3),
    }
    pooled = pd.DataFrame(columns, table.columns)
    return pooled.iloc[0].rename(None) if is_one else pooled


def pool_test(estimates: Any, variances: Any, df: float | None = None) -> pd.Series:
    """Test whether several terms are all 0, from each imputed table's fit, as `mice::D1` does.

    This is the Wald test of Li, Raghunathan and Rubin (1991). Use it for a factor's dummies, or for
    all the terms that a larger model adds to a smaller one.

    Parameters
    ----------
    estimates
        For each table, the vector of the terms to test, and no others.
    variances
        For each table, the covariance matrix of those terms.
    df
        The degrees of freedom that the analysis would have with no gaps. None is a large sample.

    Returns
    -------
    pandas.Series
        The F `statistic`, its degrees of freedom `df1` and `df2`, and its `p_value`. `riv` is the
        variance that the gaps add, relative to that within a table, averaged over the terms.

    Examples
    --------
    >>> estimates = [[0.9, -0.4], [1.1, -0.2], [1.0, -0.5], [0.8, -0.3]]
    >>> test = mmmf.pool_test(estimates, 4 * [[[0.09, 0.01], [0.01, 0.04]]], df=100)
    >>> round(float(test["statistic"]), 2)
    5.59
    """
    variances = list(variances) if isinstance(variances, Iterator) else variances
    table, spreads, _ = _checked(estimates, variances, df)
    m, k = table.shape
    within = _mean_covariance(variances, table.columns) if k > 1 else np.diag(spreads.mean())
    deviations = np.sqrt(within.diagonal())
    if (
        not deviations.all()
        or np.linalg.eigvalsh(within / np.outer(deviations, deviations))[0] < 1e-12
    ):
        raise InputError(
            "The mean covariance matrix is not positive definite. Leave out any term that the"
            " others determine, or whose variance is 0."
        )
    estimate, between = table.to_numpy().mean(axis=0), np.atleast_2d(np.cov(table.T))
    relative = (1 + 1 / m) * np.trace(np.linalg.solve(within, between)) / k
    statistic = estimate @ np.linalg.solve(within, estimate) / (k * (1 + relative))
    freedom = _test_df(k, m, relative, df)
    p_value = fdtrc(k, freedom, statistic) if freedom < 1e12 else chdtrc(k, k * statistic)
    return pd.Series(
        {"statistic": statistic, "df1": k, "df2": freedom, "p_value": p_value, "riv": relative}
    )


def _test_df(k: int, m: int, relative: float, df: float | None) -> float:
    """Return the denominator's degrees of freedom, in a test of k terms on m tables.

    They are Li, Raghunathan and Rubin's for a large sample, and Reiter's (2007) for a given `df`.
    Where Reiter's formula does not hold, they are the lesser of the large sample's and `df`'s.
    """
    t, inverse = k * (m - 1), 1 / relative if relative else np.inf
    if t > 4:
        large = 4 + (t - 4) * (1 + (1 - 2 / t) * inverse) ** 2
    else:
        large = t * (1 + 1 / k) * (1 + inverse) ** 2 / 2
    if df is None or np.isinf(df):
        return large
    if t == 4:
        return 4
    a = relative * t / max(t - 2, 1)
    c1, c2 = _observed_df(df) - 2 * (1 + a), _observed_df(df) - 4 * (1 + a)
    if t < 4 or c2 <= 0:
        return min(large, _observed_df(df))
    terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
    terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
    return 4 + 1 / (1 / c2 + a**2 * terms / (t - 4))


def _observed_df(df: float) -> float:
    """Return Barnard and Rubin's degrees of freedom for an analysis that no gap touches."""
    return df * (df + 1) / (df + 3)


def _mean_covariance(variances: Any, terms: pd.Index) -> np.ndarray:
    """Return the mean of the tables' covariance matrices, in the order of the `terms`."""
    matrices = [
        one.loc[terms, terms] if isinstance(one, pd.DataFrame) and {*one.index} == {*terms} else one
        for one in variances
    ]
    if any(np.shape(one) != (len(terms), len(terms)) for one in matrices):
        raise InputError(
            f"A test of {len(terms)} terms needs each table's {len(terms)} × {len(terms)}"
            " covariance matrix, and not only the squared standard errors."
        )
    if not np.isfinite(mean := np.array(matrices, float).mean(axis=0)).all():
        raise InputError("Some covariances are missing or infinite.")
    return mean


def _checked(estimates: Any, variances: Any, df: Any) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """Check the arguments of `pool`, and raise InputError if they cannot be pooled.

    Return the estimates and their variances, each with a row for each imputed table, and whether
    every table gave a single number.
    """
    table, is_one = _by_table(estimates, "estimates")
    spreads, _ = _by_table(variances, "variances")
    if set(spreads.columns) == set(table.columns):
        spreads = spreads[table.columns]
    elif not any(isinstance(t.columns, pd.RangeIndex) for t in (table, spreads)):
        sides = ("estimates", table, spreads), ("variances", spreads, table)
        unmatched = (
            f"only the {name} have {listed(terms, 5)}"
            for name, one, other in sides
            if len(terms := one.columns.difference(other.columns, sort=False))
        )
        raise InputError(
            f"The estimates and the variances are named differently: {', and '.join(unmatched)}."
            " Select the same terms from both, as in `covariances.loc[terms, terms]`."
        )
    if spreads.shape != table.shape:
        raise InputError(
            f"Each estimate needs a variance: the shapes are {table.shape} and {spreads.shape}."
        )
    if len(table) < 2:
        raise InputError("Pooling needs the estimates from at least 2 imputed tables.")
    if (spreads < 0).any(axis=None):
        raise InputError("A variance is negative. Each is the square of a standard error.")
    if df is not None and not df > 0:
        raise InputError(f"`df=` is the analysis's degrees of freedom, above 0, and not {df}.")
    return table, spreads, is_one


def _by_table(results: Any, name: str) -> tuple[pd.DataFrame, bool]:
    """Return the results with a row for each imputed table, and whether each was one number."""
    try:
        if not isinstance(results, pd.DataFrame):
            results = list(results)
            if name == "variances":
                results = [_diagonal(one) if np.ndim(one) == 2 else one for one in results]
        table = pd.DataFrame(results).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} must be numbers, with an entry for each table.") from error
    if not np.isfinite(table).all(axis=None):
        raise InputError(f"Some {name} are missing or infinite: each table must give all of them.")
    return table, isinstance(results, list) and not any(map(np.ndim, results))


def _diagonal(covariances: Any) -> pd.Series:
    """Return the variances in a covariance matrix, labelled as its columns are."""
    return pd.Series(np.diag(covariances), getattr(covariances, "columns", None))
