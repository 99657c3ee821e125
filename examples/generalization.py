"""Weak and strong generalization on MovieLens 1M, beside the published figures.

    python examples/generalization.py [RATINGS] [--seeds 3] [--models published defaults bayesian]

5,000 users train the model, and one more rating from each tests it (weak). The other 1,040 are
then folded in with the items fixed, and one more rating from each tests that (strong).
"""

import argparse
import sys

import numpy as np
from sklearn.base import clone

import mmmf

MODELS = {
    "published": (
        "mmmf, the Fast MMMF objective",
        mmmf.MMMF(rank=100, plain=True, penalty="smooth-hinge", solver="joint"),
    ),
    "defaults": ("mmmf, defaults", mmmf.MMMF()),
    "bayesian": ("mmmf, Bayesian", mmmf.BayesianMMMF()),
}
PUBLISHED = {
    "Fast MMMF (Rennie and Srebro 2005)": (0.4156, 0.4203),
    "iPM3F (Xu, Zhu and Zhang 2013)": (0.4031, 0.4135),
    "Zhou et al. 2010": (0.3919, 0.3988),
}


def weak_and_strong(estimator, ratings: mmmf.Ratings, seed: int) -> tuple[float, float]:
    estimator = clone(estimator).set_params(random_state=seed)
    weak = mmmf.cross_evaluate(estimator, ratings, split="weak", random_state=seed)
    if isinstance(estimator, mmmf.MMMF):  # both train on the same ratings: search only once
        estimator.set_params(regularization=weak.model.regularization_)
    strong = mmmf.cross_evaluate(estimator, ratings, split="strong", random_state=seed)
    return weak.nmae, strong.nmae


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", nargs="?", help="a file to use in place of MovieLens 1M")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options = parser.parse_args()
    ratings = mmmf.read_ratings(options.ratings or mmmf.datasets.load("ml-1m"))

    rows = {} if options.ratings else dict(PUBLISHED)
    for name, estimator in map(MODELS.get, options.models):
        runs = []
        for seed in range(options.seeds):
            runs.append(weak_and_strong(estimator, ratings, seed))
            print("{}, seed {}: {:.4f}, {:.4f}".format(name, seed, *runs[-1]), file=sys.stderr)
        rows[name] = np.mean(runs, axis=0)

    print("| System | Weak NMAE | Strong NMAE |\n|---|---|---|")
    for name, (weak, strong) in rows.items():
        print(f"| {name} | {weak:.4f} | {strong:.4f} |")


if __name__ == "__main__":
    main()
