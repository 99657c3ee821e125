"""Rubin's rules: one inference from the analyses of several imputed tables."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from mmmf.errors import InputError


def pool(estimates: Any, variances: Any, df: float | None = None) -> Any:
    """Pool an analysis that was run on each imputed table, as R's `mice::pool` does.

    Gives a Series for one estimate, or else a DataFrame with a row for each:

        estimate, std_error   the mean estimate, and the root of `total`
        low, high, p_value    the 95% interval, and the two-sided test against 0
        df                    Barnard and Rubin's degrees of freedom
        within, between       the mean variance, and the variance of the estimates
        total                 within + (1 + 1/m) between, for m tables
        riv, lambda, fmi      the gaps' share of the variance, over `within` and over `total`;
                              and the fraction of missing information

    Parameters
    ----------
    estimates
        For each table, a number or a vector of them, such as a regression's coefficients.
    variances
        Their squared standard errors, in the same shape, or their covariance matrices.
    df
        The degrees of freedom that the analysis would have with no gaps. None is a large sample.
    """
    table, is_one = _by_table(estimates, "estimates")
    spreads, _ = _by_table(variances, "variances")
    if set(spreads.columns) == set(table.columns):
        spreads = spreads[table.columns]
    elif not any(isinstance(t.columns, pd.RangeIndex) for t in (table, spreads)):
        raise InputError("The estimates and the variances are named differently.")
    if spreads.shape != table.shape:
        raise InputError(
            f"Each estimate needs a variance: the shapes are {table.shape} and {spreads.shape}."
        )
    if (m := len(table)) < 2:
        raise InputError("Pooling needs the estimates from at least 2 imputed tables.")
    if (spreads < 0).any(axis=None):
        raise InputError("A variance is negative. Each is the square of a standard error.")
    if df is not None and not df > 0:
        raise InputError(f"`df=` is the analysis's degrees of freedom, above 0, and not {df}.")

    estimate, between = table.to_numpy().mean(axis=0), table.to_numpy().var(axis=0, ddof=1)
    within, added = spreads.to_numpy().mean(axis=0), (1 + 1 / m) * between
    total = within + added
    with np.errstate(divide="ignore", invalid="ignore"):  # estimates that no gap touches
        share, relative, error = added / total, added / within, np.sqrt(total)
        inverse = share**2 / (m - 1)
        if df is not None and np.isfinite(df):
            inverse += (df + 3) / ((df + 1) * df * (1 - share))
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


def _by_table(results: Any, name: str) -> tuple[pd.DataFrame, bool]:
    """A row for each imputed table, and whether each gave just a number."""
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
    return pd.Series(np.diag(covariances), getattr(covariances, "columns", None))
