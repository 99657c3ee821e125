"""Killed workers, a killed driver, and clusters that are not there."""

import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run
from sklearn.base import clone

import mmmf
from mmmf import MMMF, MMMFWarning

dd = pytest.importorskip("dask.dataframe")
psutil = pytest.importorskip("psutil")
passes = pytest.importorskip("mmmf.cluster.sharded_passes")

OPTIONS = {"rank": 4, "regularization": 3.0, "max_iter": 5}
COMMAND = [sys.executable, "-c", "from mmmf.cli import main; main()"]
# A scheduler and a worker in one process, which prints its address and waits to be killed.
DOOMED = """
import time
from distributed import LocalCluster
cluster = LocalCluster(
    n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
)
print(cluster.scheduler_address, flush=True)
time.sleep(600)
"""


@pytest.fixture
def improvements(monkeypatch):
    """A list that grows with each of the cluster's passes."""
    calls, improve = [], passes.ClusterPasses.improve
    monkeypatch.setattr(
        passes.ClusterPasses, "improve", lambda *given: calls.append(1) or improve(*given)
    )
    return calls


def test_a_worker_killed_in_mid_pass_changes_nothing(
    processes, client, folder, assert_same_model, monkeypatch
):
    from mmmf.cluster.workers import Cluster

    victim, steps = psutil.Process(processes.workers[0].pid), []
    gather = Cluster.gather

    def kill_then_gather(*given):
        if len(steps) == 2 and victim.is_running():
            victim.kill()
        return gather(*given)

    monkeypatch.setattr(Cluster, "gather", kill_then_gather)
    fitted = MMMF(**OPTIONS).fit(dd.read_parquet(folder), callback=steps.append)
    assert not victim.is_running()
    assert_same_model(fitted, MMMF(**OPTIONS).fit(folder))


def test_a_killed_driver_resumes(address, folder, tmp_path, improvements):
    arguments = "fit", folder, "--rank", 4, "--cluster", address, "--without-recommender", "-o"
    model, checkpoint = tmp_path / "model", tmp_path / "model.checkpoint"
    with subprocess.Popen([*COMMAND, *map(str, arguments), model]) as driver:
        while driver.poll() is None and not any(checkpoint.glob("mmmf-*-run-2.npz")):
            time.sleep(0.01)
        driver.kill()
    assert not model.exists()

    assert "Resuming" in run(*arguments, model).stderr
    n_resumed = len(improvements)
    run(*arguments, tmp_path / "whole")
    assert 0 < n_resumed < len(improvements) - n_resumed
    assert not checkpoint.exists()
    resumed, whole = (mmmf.load(path).predict_proba(folder) for path in (model, tmp_path / "whole"))
    assert np.abs(resumed - whole).mean() < 0.002


def test_a_checkpoint_serves_only_the_fit_that_made_it(
    client, frame, tmp_path, improvements, assert_same_model
):
    lazy = dd.from_pandas(frame, npartitions=2)
    with pytest.raises(ValueError, match="on this machine, not s3://films/fit"):
        MMMF(**OPTIONS).fit(lazy, checkpoint="s3://films/fit")
    (notes := tmp_path / "notes.txt").touch()
    first = MMMF(**OPTIONS).fit(lazy, checkpoint=tmp_path)
    improvements.clear()
    with pytest.warns(MMMFWarning, match="Resuming"):
        again = MMMF(**OPTIONS).fit(lazy, checkpoint=tmp_path)
    assert not improvements
    assert_same_model(again, first)
    assert again.history_["objective"].equals(first.history_["objective"])

    # Every user keeps their count, and every item its levels.
    flipped = frame.assign(
        rating=frame.groupby("item")["rating"].transform(lambda own: own.to_numpy()[::-1])
    )
    with pytest.warns(MMMFWarning, match="starting afresh"):
        other = MMMF(**OPTIONS).fit(dd.from_pandas(flipped, npartitions=2), checkpoint=tmp_path)
    assert_same_model(other, MMMF(**OPTIONS).fit(flipped))
    assert notes.exists()


@pytest.mark.filterwarnings("ignore:Resuming")
@pytest.mark.parametrize("after_the_best", [0, 1, 2, 3])
def test_early_stopping_keeps_its_best_model_across_a_resume(
    client, frame, tmp_path, assert_same_model, after_the_best
):
    train, validation = frame.drop(frame.index[::5]), frame[::5]
    model, lazy = MMMF(4, regularization=0.1, max_iter=30), dd.from_pandas(train, npartitions=2)
    options = {"validation": validation, "patience": 3}
    whole = clone(model).fit(train, **options)
    last = whole.history_["validation_mae"].idxmin() + 1 + after_the_best
    options["checkpoint"] = tmp_path
    model.fit(lazy, callback=lambda step: step["iteration"] == last, **options)
    resumed = model.fit(lazy, **options)
    assert_same_model(resumed, whole)
    assert len(resumed.history_) == len(whole.history_)


def test_a_file_that_changed_is_not_mixed_with_the_others(
    processes, client, frame, write_parts, tmp_path
):
    from mmmf.cluster.sharding import files_at, read_shards
    from mmmf.cluster.workers import Cluster

    def lose_a_worker_and_reverse_each_file(step):
        if step["iteration"] == 1:
            for file in files_at(tmp_path):
                pd.read_parquet(file)[::-1].to_parquet(file, index=False)
            psutil.Process(processes.workers[0].pid).kill()

    shards = read_shards(Cluster(client), files_at(write_parts(frame, tmp_path)), {})
    with pytest.raises(mmmf.InputError, match=r"part-\d.parquet has changed"):
        MMMF(**OPTIONS).fit(shards, callback=lose_a_worker_and_reverse_each_file)


def test_a_scheduler_killed_in_mid_fit_is_named_and_the_fit_resumes(address, folder, tmp_path):
    model, checkpoint = tmp_path / "model", tmp_path / "model.checkpoint"
    arguments = "fit", folder, "--rank", 4, "--without-recommender", "-o", model, "--cluster"
    with subprocess.Popen(
        [sys.executable, "-c", DOOMED], stdout=subprocess.PIPE, text=True
    ) as host:
        try:
            command = [*COMMAND, *map(str, arguments), host.stdout.readline().strip()]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
                while driver.poll() is None and not any(checkpoint.glob("mmmf-*-run-1.npz")):
                    time.sleep(0.01)
                host.kill()
                message = driver.communicate()[1]
        finally:
            host.kill()
    assert driver.returncode == 1
    assert "Lost touch with the cluster" in message
    assert "Traceback" not in message
    assert "Resuming" in run(*arguments, address).stderr


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_is_absent_or_silent(folder, tmp_path, listens):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        message = refusal("fit", folder, "-o", tmp_path / "model", "--cluster", address)
    assert f"Cannot reach a Dask scheduler at {address}" in message


def test_a_cluster_without_workers(folder, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("mmmf.cluster.workers._WORKER_SECONDS", 0.1)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:
        result = run("evaluate", folder, "--cluster", empty.scheduler_address, code=1)
    assert "no workers" in result.stderr


def test_another_version_on_the_cluster(address, folder, monkeypatch):
    from distributed import Client

    found = {"packages": {"mmmf": None}}
    monkeypatch.setattr(
        Client, "get_versions", lambda *_, **__: {"scheduler": found, "workers": {}}
    )
    assert "its scheduler has none" in refusal("evaluate", folder, "--cluster", address)


def test_local_listens_on_loopback_only(processes, address):
    ours = [psutil.Process(), *(psutil.Process(nanny.pid) for nanny in processes.workers.values())]
    listening = [c for one in ours for c in one.net_connections() if c.status == psutil.CONN_LISTEN]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    assert not processes.scheduler.http_application.applications  # where a dashboard would be


def test_local_starts_its_workers_and_ends_them(folder):
    before = set(psutil.Process().children())
    options = "--rank", 4, "--regularization", 3, "--max-iter", 1, "--threads", 1
    assert "on 1 worker" in run("evaluate", folder, *options, "--cluster", "local").stderr
    new = set(psutil.Process().children()) - before
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in new)


def test_without_dask_the_option_says_what_to_install(folder, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("mmmf.cluster")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "mmmf[cluster]" in refusal("evaluate", folder, "--cluster", "local")


@pytest.fixture
def pause(client, monkeypatch):
    """Pauses workers as a lack of memory does: their memory monitor finds them over its limit."""
    monkeypatch.setattr("mmmf.cluster.workers._PAUSE_SECONDS", 0.5)
    monkeypatch.setattr("mmmf.cluster.workers._POLL_SECONDS", 0.2)

    def set_limit(dask_worker, share):
        dask_worker.memory_manager.memory_pause_fraction = share

    def limit(share, workers=None):
        client.run(set_limit, share=share, workers=workers)
        expected = 2 if share > 0.5 else 2 - len(workers or "ab")
        while len(client.sync(client.scheduler.ncores_running)) != expected:
            time.sleep(0.05)

    yield lambda workers: limit(1e-9, workers)
    limit(0.8)


def test_the_others_take_over_from_a_worker_paused_in_mid_pass(
    client, folder, pause, assert_same_model, monkeypatch
):
    from mmmf.cluster.workers import Cluster

    steps, paused, gather, settle = [], [], Cluster.gather, Cluster.settle

    def note_homes(cluster):
        settle(cluster)
        paused.append(len(set(cluster.homes)) == 1)

    def until_paused(_):
        from distributed import get_worker

        while get_worker().status.name != "paused":
            time.sleep(0.01)

    def pause_then_gather(cluster, futures):
        if len(steps) == 2 and not any(paused):
            # The pass may be over already, so it gets one more task than the worker can start.
            home = cluster.homes[0]
            count = client.nthreads()[home] + 1
            held = client.map(until_paused, range(count), workers=[home], pure=False)
            while not {task.key for task in held} <= set(client.processing()[home]):
                time.sleep(0.01)
            pause([home])
            futures = [*futures, *held]
        return gather(cluster, futures)

    monkeypatch.setattr(Cluster, "settle", note_homes)
    monkeypatch.setattr(Cluster, "gather", pause_then_gather)
    fitted = MMMF(**OPTIONS).fit(dd.read_parquet(folder), callback=steps.append)
    assert paused[-1]
    assert_same_model(fitted, MMMF(**OPTIONS).fit(folder))


def test_a_fit_whose_workers_are_all_paused_says_why(client, folder, pause):
    with pytest.raises(mmmf.FitError, match="paused 2 workers for want of memory"):
        MMMF(**OPTIONS).fit(dd.read_parquet(folder), callback=lambda _: pause(None))


def test_an_adaptive_cluster_starts_from_nothing_and_may_shrink(folder, assert_same_model):
    from distributed import Client, LocalCluster

    settings = {"processes": False, "protocol": "tcp", "threads_per_worker": 1}
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **settings, **where) as cluster, Client(cluster) as client:
        cluster.adapt(maximum=2, interval="50ms", wait_count=1, target_duration="10ms")
        lazy = dd.read_parquet(folder)
        fitted = MMMF(**OPTIONS).fit(lazy, callback=lambda _: time.sleep(0.3))
        events = [event["action"] for _, event in client.get_events("all")]
    assert "add-worker" in events
    assert_same_model(fitted, MMMF(**OPTIONS).fit(folder))
