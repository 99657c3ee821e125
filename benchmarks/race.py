"""MAE against fitting time on ml-1m, for both CG solvers and three peers. Draws the plot too."""

import matplotlib.pyplot as plt
import numpy as np

import mmmf
from benchmarks import harness
from mmmf.compute.threads import Pool
from mmmf.solvers.cg import joint
from mmmf.solvers.cg.factorize import describe
from mmmf.solvers.cg.fit_state import Fit
from mmmf.solvers.cg.passes import LocalPasses

RUNS = 5
# For each peer: the epochs to try, and the number that its listed settings run.
PEERS = {
    "LIBMF": ([4, 6, 8, 9, 10, 12, 20, 40], 10),
    "cmfrec": ([2, 5, 10], 10),
    "Surprise": ([10, 40], 40),
}
SOLVERS = {"alternating": [1, 2, 3, 4, 6, 12], "joint": [2, 4, 6, 8, 10, 12, 15, 20, 30]}


def our_points(solver, train, test):
    points = []
    for iterations in SOLVERS[solver]:
        options = {"regularization": harness.REGULARIZATION, "n_jobs": harness.THREADS}
        model = mmmf.MMMF(solver=solver, max_iter=iterations, **options)
        seconds = harness.median_seconds(lambda model=model: model.fit(train), RUNS)
        points.append((seconds, -model.score(test)))
    return points


def in_turns(train, test):
    """Every curve. The machine drifts, so our short fits run again before each peer."""
    ours, peers = {solver: [] for solver in SOLVERS}, {}
    for name in PEERS:
        for solver, rounds in ours.items():
            rounds.append(our_points(solver, train, test))
        peers[name] = peer_curve(name, train, test)
    return {
        f"mmmf, {solver}": dict(zip(SOLVERS[solver], np.median(rounds, axis=0), strict=True))
        for solver, rounds in ours.items()
    } | peers


def peer_curve(name, train, test):
    epochs = PEERS[name][0]
    run = harness.run_peer(name.lower(), **harness.as_arrays(train, test), epochs=epochs, runs=RUNS)
    errors = [harness.rounded_mae(predictions, test) for predictions in run["predictions"]]
    return dict(zip(epochs, zip(run["seconds"], errors, strict=True), strict=True))


def first_to(mae, curve, at_most=np.inf):
    """The first point that reaches `mae`. A peer is credited with it by its listed epochs."""
    return next((*point, n) for n, point in curve.items() if point[1] <= mae or n >= at_most)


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


def plot(curves):
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, curve in curves.items():
        axes.plot(*zip(*curve.values(), strict=True), marker="o", markersize=4, label=name)
    axes.set(xscale="log", xlabel="Seconds to fit, on two threads", ylabel="Test MAE, in stars")
    axes.set(ylim=(0.6, 0.66), title="MovieLens 1M: lower and further left is better")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(harness.HERE.parent / "docs" / "images" / "race.png", dpi=100)


def main():
    train, test = harness.split("ml-1m")
    curves, gradient = in_turns(train, test), gradient_seconds(train)
    plot(curves)

    ours = first_to(0.625, curves["mmmf, alternating"])
    rows = {"mmmf": ours} | {n: first_to(0.625, curves[n], PEERS[n][1]) for n in PEERS}
    harness.print_table(
        ["To MAE .625", "Passes", "MAE", "Seconds", "Times mmmf's"],
        [
            (name, n, f"{mae:.4f}", f"{s:.3f}", f"{s / ours[0]:.1f}")
            for name, (s, mae, n) in rows.items()
        ],
    )
    epoch = (curves["LIBMF"][40][0] - curves["LIBMF"][10][0]) / 30
    alternating, together = (first_to(0.610, curves[f"mmmf, {solver}"])[0] for solver in SOLVERS)
    frame = train.to_frame()
    model = mmmf.MMMF(
        regularization=harness.REGULARIZATION, max_iter=ours[2], n_jobs=harness.THREADS
    )
    from_frame = harness.median_seconds(lambda: model.fit(frame))
    default = mmmf.MMMF(n_jobs=harness.THREADS)
    whole = harness.median_seconds(lambda: default.fit(train), 9)
    again = first_to(0.625, peer_curve("LIBMF", train, test), PEERS["LIBMF"][1])[0]
    harness.print_ratios(
        (f"The default fit, to MAE {-default.score(test):.4f}", "LIBMF", whole, again),
        ("To MAE .625 from a DataFrame of raw ids", "LIBMF", from_frame, rows["LIBMF"][0]),
        ("Joint CG: objective and gradient", "a LIBMF epoch", gradient, epoch),
        ("To MAE .610: joint CG", "alternating", together, alternating),
    )


if __name__ == "__main__":
    main()
