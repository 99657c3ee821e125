"""A cluster as it is run in earnest: over TLS, with workers that a slow link keeps apart."""

import os
import shutil
import subprocess

import pytest
from command_line import refusal, run
from slow_link import HOST, workers_behind_links

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

FLAGS = "--rank", 4, "--regularization", 3, "--max-iter", 2, "--without-recommender"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_fit_over_tls_and_a_slow_link(folder, tmp_path, assert_same_model):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=mmmf".split()  # noqa: SIM905
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    settings = {"require_encryption": True, "tls.ca_file": certificate}
    for role in "client", "scheduler", "worker":
        settings |= {f"tls.{role}.key": key, f"tls.{role}.cert": certificate}
    settings = {f"distributed.comm.{name}": value for name, value in settings.items()}
    environment = {f"DASK_{k.replace('.', '__').upper()}": str(v) for k, v in settings.items()}
    with dask.config.set(settings):
        security = distributed.Security()

    where = {"host": HOST, "dashboard_address": f"{HOST}:0", "protocol": "tls"}
    with (
        distributed.LocalCluster(n_workers=0, security=security, **where) as cluster,
        workers_behind_links(cluster.scheduler_address, 2, os.environ | environment) as links,
    ):
        cluster.wait_for_workers(2, timeout=120)
        for link in links:
            link.delay, link.rate = 0.005, 1e6
        there = "fit", folder, *FLAGS, "-o", tmp_path / "there", "--cluster"
        assert "certificates" in refusal(*there, cluster.scheduler_address)
        with dask.config.set(settings):
            assert "on 2 workers" in run(*there, cluster.scheduler_address).stderr
    assert all(link.carried["out"] > 100_000 for link in links)
    run("fit", folder, *FLAGS, "-o", tmp_path / "here")
    assert_same_model(tmp_path / "here", tmp_path / "there")
