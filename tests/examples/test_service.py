"""examples/service.py, as a process on loopback."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path
from threading import Event

import httpx
import pytest
from serving import fit

EXAMPLE = Path(__file__).parents[2] / "examples" / "service.py"


def eventually(condition):
    for _ in range(1200):
        if result := condition():
            return result
        time.sleep(0.1)
    pytest.fail("it never happened")


@pytest.fixture
def client(tmp_path):
    fit("MMMF").save(tmp_path / "model")
    log = tmp_path / "log"
    with log.open("w") as output:
        command = [sys.executable, EXAMPLE, tmp_path / "model", "--port", "0"]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        address = eventually(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()))[0]
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            yield client
    finally:
        process.kill()
        process.wait()


def test_the_service_changes_its_model_under_load_and_drops_no_request(client, tmp_path):
    def items(response):
        return [row["item"] for row in response.raise_for_status().json()]

    def is_known(user):
        return client.get(f"/users/{user}/recommendations").json()[0]["known"]

    model, ratings, done = fit("MMMF"), {"1": 5, "2": 1}, Event()
    assert items(client.get("/users/5/recommendations?n=3")) == list(model.recommend(5, 3).item)
    expected = model.fold_in(ratings, user="me").recommend("me")
    assert items(client.post("/visitors/recommendations", json=ratings)) == list(expected.item)
    refused = client.post("/visitors/recommendations", json={"1": 17})
    assert refused.status_code == 422 and "17" in refused.text
    assert client.delete("/users/nobody").status_code == 204  # there is nothing to forget

    def keep_asking():
        lengths = []
        while not done.is_set():
            lengths.append(len(items(client.get("/users/6/recommendations"))))
            lengths.append(len(items(client.post("/visitors/recommendations", json=ratings))))
        return lengths

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            assert client.delete("/users/5").status_code == 204
            assert not is_known(5)
            (tmp_path / "damaged").write_bytes((tmp_path / "model").read_bytes()[:-100])
            (tmp_path / "damaged").replace(tmp_path / "model")
            eventually(lambda: "Still serving" in (tmp_path / "log").read_text())
            copy(model).update([(9999, 1, 5)]).save(tmp_path / "model")
            eventually(lambda: is_known(9999))
        finally:
            done.set()
    assert all(set(caller.result()) == {10} for caller in callers)
