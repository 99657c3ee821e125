"""A fit on one machine that is cut short resumes, and ends with the same bits."""

import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from command_line import run
from numpy.testing import assert_array_equal

import mmmf
from mmmf import MMMF, BayesianMMMF, MMMFWarning
from mmmf.estimators import bayesian
from mmmf.solvers import checkpoint
from mmmf.solvers.gibbs.chain import Chain
from mmmf.synthetic import generate

pytestmark = pytest.mark.filterwarnings("ignore:The sampler had not settled")

RATINGS = generate(60, 20, 800)
DATED = replace(RATINGS, times=np.random.default_rng(0).uniform(1e9, 1e9 + 1e5, len(RATINGS)))
EAGER = """
from mmmf.cli import main
from mmmf.estimators import bayesian
bayesian._FIRST_SAVE = 0
main()
"""


class Killed(Exception):
    pass


@pytest.fixture(autouse=True)
def saves_every_sweep(monkeypatch):
    monkeypatch.setattr(bayesian, "_FIRST_SAVE", 0)
    monkeypatch.setattr(checkpoint, "_WORK_PER_SAVE", 0)


def kill(model, ratings, at, **options):
    def callback(step):
        if step["iteration"] == at:
            raise Killed

    with pytest.raises(Killed):
        model.fit(ratings, callback=callback, **options)


def assert_resumes(model, ratings, folder, **options):
    with pytest.warns(MMMFWarning, match="Resuming"):
        model.fit(ratings, checkpoint=folder, **options)
    resumed, history = model.predict_proba(ratings), model.history_["objective"]
    assert_array_equal(resumed, model.fit(ratings, **options).predict_proba(ratings))
    assert history.equals(model.history_["objective"])


@pytest.mark.parametrize("at", [3, 31])
@pytest.mark.parametrize(
    ("ratings", "parameters"),
    [(RATINGS, {}), (DATED, {"chains": 2}), (RATINGS, {"thresholds": "item"})],
)
def test_the_sampler_resumes(ratings, parameters, at, tmp_path, monkeypatch):
    model, sweeps = BayesianMMMF(3, max_iter=48, **parameters), []
    kill(model, ratings, at, checkpoint=tmp_path)
    sweep = Chain.sweep
    monkeypatch.setattr(Chain, "sweep", lambda *a: sweeps.append(a[0].sweeps) or sweep(*a))
    assert_resumes(model, ratings, tmp_path)
    assert sweeps[0] == at - 1


def test_the_samplers_early_stopping_keeps_its_best_model(tmp_path):
    train, validation = RATINGS.split(0.3)
    model, options = BayesianMMMF(3, max_iter=64), {"validation": validation, "patience": 6}
    sweeps = len(model.fit(train, **options).history_)
    assert sweeps < 64
    kill(model, train, sweeps - 1, checkpoint=tmp_path, **options)
    assert_resumes(model, train, tmp_path, **options)


def test_the_default_model_resumes(tmp_path):
    model = MMMF(4, max_iter=6, tol=0)
    kill(model, RATINGS, 6, checkpoint=tmp_path)
    assert_resumes(model, RATINGS, tmp_path)


@pytest.mark.parametrize(
    ("ratings", "rank"),
    [(DATED, 3), (replace(RATINGS, codes=RATINGS.codes[::-1]), 3), (RATINGS, 2)],
)
def test_another_fit_starts_afresh(ratings, rank, tmp_path):
    kill(BayesianMMMF(3, max_iter=8), RATINGS, 4, checkpoint=tmp_path)
    with pytest.warns(MMMFWarning, match="starting afresh"):
        BayesianMMMF(rank, max_iter=8).fit(ratings, checkpoint=tmp_path)


@pytest.mark.parametrize("change", [{"levels": {"0": "1..6", "*": "1..7"}}, {"patience": 3}])
def test_another_scale_or_early_stopping_starts_afresh(change, tmp_path):
    def fit(levels=None, patience=None):
        model = BayesianMMMF(2, max_iter=8, levels=levels or {"0": "1..5", "*": "1..7"})
        model.fit(
            RATINGS.to_frame(),
            validation=RATINGS.to_frame(),
            patience=patience,
            checkpoint=tmp_path,
        )

    fit()
    with pytest.warns(MMMFWarning, match="starting afresh"):
        fit(**change)


@pytest.mark.filterwarnings("ignore:Resuming")
def test_a_damaged_checkpoint_is_named(tmp_path):
    model = BayesianMMMF(3, max_iter=8)
    kill(model, RATINGS, 4, checkpoint=tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:999])
    with pytest.raises(mmmf.InputError, match="is damaged: delete"):
        model.fit(RATINGS, checkpoint=tmp_path)


def test_a_fit_goes_on_where_it_cannot_save(tmp_path):
    with pytest.warns(MMMFWarning) as caught:
        model = BayesianMMMF(3, max_iter=8).fit(RATINGS, checkpoint=tmp_path / "no" / "folder")
    assert sum("without a checkpoint" in str(each.message) for each in caught) == 1
    assert len(model.history_) == 8


def test_a_killed_command_resumes(tmp_path):
    RATINGS.to_frame().to_csv(file := tmp_path / "ratings.csv", index=False)
    arguments = (
        "fit",
        file,
        "--bayes",
        "--rank",
        2,
        "--max-iter",
        600,
        "--without-recommender",
        "-o",
    )
    model, folder = tmp_path / "model", tmp_path / "model.checkpoint"
    with subprocess.Popen([sys.executable, "-c", EAGER, *map(str, arguments), model]) as process:
        while process.poll() is None and not any(folder.glob("mmmf-*.npz")):
            time.sleep(0.005)
        process.kill()
    assert not model.exists()
    run("fit", file, "--rank", 2, "-o", model)  # another model leaves the checkpoint alone
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bayesian, "_FIRST_SAVE", 600)
        assert "Resuming" in run(*arguments, model).stderr
        run(*arguments, tmp_path / "whole")
    assert not folder.exists()
    assert_array_equal(*(mmmf.load(tmp_path / n).predict_proba(file) for n in ("model", "whole")))
