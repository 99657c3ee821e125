"""Quick sweeps, which only fits of some size make, against the objective measured afresh."""

from dataclasses import replace

import numpy as np
import pytest

import mmmf
from mmmf.compute.threads import Pool
from mmmf.solvers.cg.factorize import describe
from mmmf.solvers.cg.fit_state import Fit
from mmmf.solvers.cg.initialization import natural_regularization
from mmmf.solvers.cg.joint import evaluate
from mmmf.solvers.cg.passes import LocalPasses
from mmmf.synthetic import generate


def started(ratings, weight, **options):
    settings, passes = mmmf.MMMF(8, **options)._settings(), LocalPasses(ratings, Pool(1))
    natural = natural_regularization(settings.loss, passes, settings.plain)
    sides = describe(passes, passes.pool)
    return Fit.start(settings, passes, sides, replace(natural, factors=weight)).start_from_svd()


@pytest.mark.parametrize("weight", [0.5, 10])
@pytest.mark.parametrize("options", [{}, {"plain": True}, {"thresholds": "shared"}], ids=str)
def test_quick_sweeps_report_nearly_the_true_objective_and_reach_the_minimum(options, weight):
    ratings = generate(1500, 60, 40_000, rank=4)  # an item's row is many chunks and samples long
    fit, reported, true = started(ratings, weight, **options), [], []

    def watch(iteration, value):
        reported.append(value)
        true.append(evaluate(fit.objective, fit.x, None, fit.x.flat)[0])

    fit.run(300, 1e-5, watch)
    assert reported[0] == pytest.approx(true[0], rel=5e-3)  # the first sweep gains several percent
    np.testing.assert_allclose(reported[1:], true[1:], rtol=2e-3)
    assert reported[-1] == pytest.approx(true[-1], rel=1e-6)
    assert (np.diff(true) < 1e-6 * true[0]).all()
    fit.settings = replace(fit.settings, joint=True)
    fit.run(30, 0, watch)
    assert true[-1] > 0.999 * true[-31:][0]
