"""MAE against fitting time, on ml-1m and on a sparse set, beside peers."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import LogLocator, NullFormatter

import mmmf
from benchmarks import harness
from mmmf.compute.threads import Pool
from mmmf.solvers.cg import joint
from mmmf.solvers.cg.factorize import describe
from mmmf.solvers.cg.fit_state import Fit
from mmmf.solvers.cg.passes import LocalPasses

RUNS = harness.size(5, 1)
# For each peer: the epochs to try, and the number that its listed settings run.
PEERS = {
    "LIBMF": ([4, 6, 8, 9, 10, 12, 20, 40], 10),
    "cmfrec": ([2, 5, 10], 10),
    "Surprise": ([10, 40], 40),
}
SPARSE = "amazon-toys"
# What "auto" chooses on each set, without seeing the test ratings.
REGULARIZATIONS = {"ml-1m": harness.REGULARIZATION, SPARSE: 5}
SOLVERS = {"alternating": [1, 2, 3, 4, 6, 12], "joint": [2, 4, 6, 8, 10, 12, 15, 20, 30]}


def our_points(solver, regularization, train, test):
    points = []
    for iterations in harness.few(SOLVERS[solver]):
        options = {"regularization": regularization, "n_jobs": harness.THREADS}
        model = mmmf.MMMF(solver=solver, max_iter=iterations, **options)
        seconds = harness.median_seconds(lambda model=model: model.fit(train), RUNS)
        points.append((seconds, -model.score(test)))
    return points


def in_turns(peer_names, regularization, train, test):
    """Every curve. The machine drifts, so our short fits run again before each peer."""
    ours, peers = {solver: [] for solver in SOLVERS}, {}
    for name in peer_names:
        for solver, rounds in ours.items():
            rounds.append(our_points(solver, regularization, train, test))
        if curve := peer_curve(name, train, test):
            peers[name] = curve
    default = harness.estimator(mmmf.MMMF)
    seconds = harness.median_seconds(lambda: default.fit(train), 9)
    return (
        {"mmmf, default settings": {0: (seconds, -default.score(test))}}
        | {
            f"mmmf, {solver}": dict(zip(SOLVERS[solver], np.median(rounds, axis=0), strict=False))
            for solver, rounds in ours.items()
        }
        | peers
    )


def peer_curve(name, train, test):
    epochs = PEERS[name][0]
    run = harness.run_peer(name.lower(), **harness.as_arrays(train, test), epochs=epochs, runs=RUNS)
    if not run:
        return {}
    errors = [harness.rounded_mae(predictions, test) for predictions in run["predictions"]]
    return dict(zip(epochs, zip(run["seconds"], errors, strict=True), strict=True))


def first_to(mae, curve, at_most=np.inf):
    """Return the seconds, MAE and passes of the first point that reaches `mae`, or else NaN.

    A peer is credited with reaching it by its listed epochs.
    """
    reached = ((*point, n) for n, point in curve.items() if point[1] <= mae or n >= at_most)
    return next(reached, (np.nan, np.nan, None))


def gradient_seconds(train):
    estimator = mmmf.MMMF(regularization=harness.REGULARIZATION, max_iter=1).fit(train)
    with Pool(harness.THREADS) as pool:
        passes, regularization = LocalPasses(train, pool), estimator._model.regularization
        fit = Fit.start(
            estimator._settings(), passes, describe(passes, pool), regularization
        ).start_from_svd()
        return harness.median_seconds(
            lambda: joint.evaluate(fit.objective, fit.x, None, fit.x.flat), 15
        )


def plot(dense, sparse):
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    titles = "MovieLens 1M: 149 ratings a user", "Amazon toys: 8 ratings a user"
    for axes, curves, title, top in zip(panels, (dense, sparse), titles, (0.66, 0.85), strict=True):
        for name, curve in curves.items():
            style = {"marker": "o", "ms": 4} if len(curve) > 1 else {"marker": "*", "ms": 13}
            axes.plot(
                *zip(*curve.values(), strict=True), label=name, zorder=2 + 1 / len(curve), **style
            )
        lowest = min(mae for curve in curves.values() for _, mae in curve.values())
        axes.set(xscale="log", xlabel="Seconds to fit, on two threads", title=title)
        axes.set_ylim(lowest - (top - lowest) / 15, top)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Test MAE, in stars: lower is better")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(harness.IMAGES / "race.png", dpi=100)


def race(peers=tuple(PEERS)):
    """Draw docs/images/race.png, and print the times to a good MAE on ml-1m."""
    train, test = harness.split("ml-1m")
    curves = in_turns(peers, REGULARIZATIONS["ml-1m"], train, test)
    sparse = in_turns(peers, REGULARIZATIONS[SPARSE], *harness.sparse_split(SPARSE))
    gradient = gradient_seconds(train)
    plot(curves, sparse)

    ours = first_to(0.625, curves["mmmf, alternating"])
    rows = {"mmmf": ours} | {
        n: first_to(0.625, curves[n], PEERS[n][1]) for n in peers if n in curves
    }
    harness.print_table(
        ["To MAE .625", "Passes", "MAE", "Seconds", "Times mmmf's"],
        [
            (name, n, f"{mae:.4f}", f"{s:.3f}", f"{s / ours[0]:.1f}")
            for name, (s, mae, n) in rows.items()
        ],
    )
    libmf = {epochs: seconds for epochs, (seconds, _) in curves.get("LIBMF", {}).items()}
    epoch = (libmf[40] - libmf[10]) / 30 if libmf else np.nan
    alternating, together = (first_to(0.610, curves[f"mmmf, {solver}"])[0] for solver in SOLVERS)
    frame = train.to_frame()
    model = mmmf.MMMF(
        regularization=harness.REGULARIZATION, max_iter=ours[2], n_jobs=harness.THREADS
    )
    from_frame = harness.median_seconds(lambda: model.fit(frame))
    harness.print_ratios(
        (
            "To MAE .625 from a DataFrame of raw ids",
            "LIBMF",
            from_frame,
            rows["LIBMF"][0] if libmf else np.nan,
        ),
        ("Joint CG: objective and gradient", "a LIBMF epoch", gradient, epoch),
        ("To MAE .610: joint CG", "alternating", together, alternating),
    )


PARTS = [race]

if __name__ == "__main__":
    harness.main(PARTS)
