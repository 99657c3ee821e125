"""Bias and coverage of pooled estimates after imputation, with real tables as populations.

The tables are read from MMMF_DATA/populations. A sample is drawn with replacement, and loses 30% of
some columns: at random in even samples, and in odd ones with log-odds that follow a driver. The
bias is the pooled estimate less that sample's own without gaps, in pooled standard errors.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

import mmmf
from benchmarks import harness
from benchmarks.surveys import DRAWS, has_mice, mice

SHARE_REMOVED = 0.3


# Each estimator returns an estimate and its sandwich variance.


def mean(values):
    values = np.asarray(values, float)
    return values.mean(), values.var(ddof=1) / len(values)


def slope(outcome, term, *others):
    """The coefficient of `term`, in a linear regression with a constant and the `others`."""
    design = np.column_stack([term, *others, np.ones(len(outcome))]).astype(float)
    solver, outcome = np.linalg.pinv(design), np.asarray(outcome, float)
    weights = solver @ outcome
    return weights[0], np.square(solver[0] * (outcome - design @ weights)).sum()


def fisher_z(x, y):
    x, y = (((v := np.asarray(each, float)) - v.mean()) / v.std() for each in (x, y))
    r = np.mean(x * y)
    return np.arctanh(r), mean((x * y - r * (x * x + y * y) / 2) / (1 - r * r))[1]


def intraclass(values, clusters):
    """The share of the variance that lies between clusters. People are sampled, not clusters."""
    values = np.asarray(values, float)
    means = pd.Series(values).groupby(np.asarray(clusters)).transform("mean").to_numpy()
    within, whole = np.square(values - means), np.square(values - values.mean())
    ratio = within.mean() / whole.mean()
    freedom = (len(values) - 1) / (len(values) - clusters.nunique())
    return 1 - ratio * freedom, mean((within - ratio * whole) / whole.mean())[1]


def election(table):
    two = table[table.vote > 1]
    return {
        f"{name}, vote 2 less vote 3": slope(two[name], two.vote == 2)
        for name in ("Hague", "Europe")
    }


def wages(table):
    return {
        "mean of wage1982": mean(table.wage1982),
        "z of the last two waves": fisher_z(table.wage1981, table.wage1982),
        "share whose wage fell": mean(table.wage1982 < table.wage1981),
    }


def abortion(table):
    answers, pid, late = table.iloc[:, :6].sum(axis=1), table.pid, table.late
    return {
        "z of abnomore and absingle": fisher_z(table.abnomore, table.absingle),
        "pid × late": slope(answers, pid * late, pid, late),
    }


def schools(table):
    return {
        "intraclass correlation of aritPOST": intraclass(table.aritPOST, table.schoolNR),
        "langPOST on langPRET": slope(table.langPOST, table.langPRET, table.iq, table.ses),
    }


PAIRS = [
    ("q_1664", "q_1367"),
    ("q_4252", "q_1989"),
    ("q_660", "q_345"),
    ("q_1855", "q_4289"),
    ("q_1763", "q_253"),
]


def personality(table):
    return {f"z of {a} and {b}": fisher_z(table[a], table[b]) for a, b in PAIRS}


class Study(NamedTuple):
    analysis: Callable
    size: int
    gaps: list[str]
    driver: Callable
    nominal: tuple[str, ...] = ()
    by: str | None = None


STUDIES = {
    study.analysis.__name__: study
    for study in [
        Study(election, 1500, ["vote"], lambda t: t.age, nominal=("vote",)),
        Study(wages, 595, ["wage1981", "wage1982"], lambda t: np.log(t.wage1979)),
        Study(
            abortion,
            2000,
            ["abnomore", "absingle", "pid"],
            lambda t: t.educ / 3 + t.late,
            by="late",
        ),
        Study(schools, 1500, ["aritPOST", "langPOST"], lambda t: t.iq, nominal=("schoolNR",)),
        Study(personality, 1000, ["health", *np.ravel(PAIRS).tolist()], lambda t: t.age),
    ]
}


def population(name):
    return pd.read_csv(harness.data_folder("populations") / f"{name}.csv")


def sample(people, study, number):
    """A sample without gaps, and the same with them."""
    random = np.random.default_rng([number, study.size])
    whole = people.iloc[
        random.integers(len(people), size=harness.size(study.size, 200))
    ].reset_index(drop=True)
    driver = study.driver(whole).to_numpy(float)
    odds = (driver - driver.mean()) / driver.std() * (number % 2)
    chances = expit(odds + brentq(lambda c: expit(odds + c).mean() - SHARE_REMOVED, -9, 9))
    table = whole.copy()
    for name in study.gaps:
        table[name] = table[name].mask(random.random(len(table)) < chances)
    return whole, table


def impute(method, table, study, number):
    """The imputed tables, and the seconds of processor time that they took."""
    if method in ("default", "cart"):
        tables, seconds = mice(table, method, study.nominal)
        return [each[table.columns].reset_index(drop=True) for each in tables], seconds
    start, nominal = time.process_time(), list(study.nominal) or None
    options = {"nominal": nominal, "by": study.by, "n_jobs": 1, "random_state": number}
    imputer = harness.estimator(mmmf.OrdinalImputer, **options)
    return imputer.fit(table).sample(table, DRAWS), time.process_time() - start


def scored(tables, whole, truth, study):
    """For each estimand: the error, the standard error, and whether each interval covers."""
    own = pd.DataFrame(study.analysis(whole), ["estimate", "variance"]).T
    found = np.array([list(study.analysis(table).values()) for table in tables])
    pooled = mmmf.pool(found[..., 0], found[..., 1], df=len(whole) - 4).set_axis(own.index)
    return pd.DataFrame(
        {
            "error": pooled.estimate - own.estimate,
            "std_error": pooled.std_error,
            "covered": (pooled.low <= truth) & (truth <= pooled.high),
            "covered_whole": abs(own.estimate - truth) <= 1.96 * np.sqrt(own.variance),
        }
    ).rename_axis("estimand")


def results(name, method, n_samples, cache):
    """`scored` for each sample. Each is kept in the folder `cache`, and is not made twice."""
    study, people = STUDIES[name], population(name)
    truth = [estimate for estimate, _ in study.analysis(people).values()]
    cache.mkdir(parents=True, exist_ok=True)
    for number in range(n_samples):
        if not (path := cache / f"{name}-{method}-{number}.csv").exists():
            whole, table = sample(people, study, number)
            tables, seconds = impute(method, table, study, number)
            scored(tables, whole, truth, study).assign(seconds=seconds).to_csv(path)
        yield pd.read_csv(path)


def summary(found):
    biases = found.error / found.std_error
    return (
        f"{len(found)}",
        f"{biases.mean():+.2f} ± {biases.sem():.2f}",
        f"{found.covered.mean():.0%}",
        f"{found.covered_whole.mean():.0%}",
        f"{found.seconds.median():.1f}",
    )


def bias(
    data=tuple(STUDIES),
    methods=("mmmf", "default", "cart"),
    samples=100,
    mice_samples=10,
    cache=harness.BUILD / "inference",
):
    """Each estimand's bias and coverage. The methods are mmmf, and mice's default and cart.

    A run resumes from `--cache`, so empty that folder after changing the imputer.
    """
    counts = {method: samples for method in methods if method == "mmmf"}
    if len(counts) < len(methods) and has_mice():
        counts |= {method: mice_samples for method in methods if method not in counts}
    lines = []
    for name in data:
        for method, count in counts.items():
            if harness.TOY and method != "mmmf" and name != data[0]:
                continue  # R is slow to start
            found = pd.concat(results(name, method, harness.size(count, 1), cache))
            by_estimand = found.groupby("estimand", sort=False)
            lines += [(name, estimand, method, *summary(own)) for estimand, own in by_estimand]
    header = ["Samples", "Bias", "Coverage", "Without gaps", "Seconds"]
    harness.print_table(["Population", "Estimand", "Method", *header], lines)


PARTS = [bias]

if __name__ == "__main__":
    harness.main(PARTS)
