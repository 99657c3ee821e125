"""Lists for now: `python -m benchmarks.replay [--bayes] [DATA ...]`.

The last fifth of the ratings is replayed in 20 windows, with a fit at default settings before each.
"""

import argparse

import mmmf
from benchmarks.harness import THREADS, data_folder, print_table

FILES = {
    "movietweetings-100k": "ratings.dat",
    "ml-100k": "u.data",
    "ml-latest-small": "ratings.csv",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", metavar="DATA", default=list(FILES))
    parser.add_argument("--bayes", action="store_true", help="measure BayesianMMMF instead of MMMF")
    options = parser.parse_args()
    estimator = (mmmf.BayesianMMMF if options.bayes else mmmf.MMMF)(n_jobs=THREADS)
    rows = []
    for name in options.data:
        ratings = mmmf.read_ratings(data_folder(name) / FILES[name])
        result = mmmf.cross_evaluate(estimator, ratings, split="replay")
        figures = result.ndcg_at_10, result.baselines["most liked lately"].ndcg_at_10
        rows.append([name, *(f"{figure:.3f}" for figure in figures)])
    print_table(["Replay", "NDCG@10", "Most liked lately"], rows)


if __name__ == "__main__":
    main()
