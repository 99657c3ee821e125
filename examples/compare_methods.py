"""Compare methods for a paper: the same folds for all, paired tests, and a table in LaTeX.

    python examples/compare_methods.py [RATINGS] [--folds 5] [-o table.tex]

Each method chooses its own regularization inside each training fold, so none is tuned on the test.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf

METHODS = {
    "Squared error": mmmf.MMMF(loss="squared"),
    "Immediate-threshold": mmmf.MMMF(loss="immediate-threshold"),
    "All-threshold": mmmf.MMMF(loss="all-threshold"),
    "Ordistic": mmmf.MMMF(loss="ordistic"),
    "Bayesian": mmmf.BayesianMMMF(),
}


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's correction for having made several tests."""
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)


def latex(results: pd.DataFrame) -> str:
    """A table for the booktabs package. A star marks an MAE that differs from the best at 5%."""
    rows = [
        rf"{name} & ${row.mae:.3f} \pm {row.mae_se:.3f}{'^*' if row.p_holm < 0.05 else ''}$"
        rf" & {row.zoe:.3f} & {row.rmse:.3f} & {row.log_loss:.3f} \\"
        for name, row in zip(results.index, results.itertuples(), strict=True)
    ]
    header = r"Method & MAE & Zero-one & RMSE & Log-loss \\"
    lines = [r"\begin{tabular}{lllll}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", nargs="?", help="a file of ratings; by default, the sample")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("-o", "--output", type=Path, help="write the LaTeX here")
    options = parser.parse_args()

    ratings = options.ratings or mmmf.datasets.sample()
    results = mmmf.compare(METHODS, ratings, split="kfold", folds=options.folds)
    results["p_holm"] = holm(results["p_value"])

    shown = ["mae", "mae_se", "zoe", "rmse", "log_loss", "fit_seconds", "p_holm"]
    print(results[shown].to_string(float_format="{:.3f}".format, na_rep=""), end="\n\n")
    if options.output:
        options.output.write_text(latex(results))
    else:
        print(latex(results), end="")


if __name__ == "__main__":
    main()
