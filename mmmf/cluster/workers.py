"""Connect to a Dask cluster, assign each shard to a worker, and survive workers' deaths."""

import asyncio
import logging
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import islice
from threading import Lock
from typing import Any

import dask
from distributed import (
    Client,
    Future,
    KilledWorker,
    LocalCluster,
    Security,
    comm,
    get_client,
    get_worker,
    wait,
)
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from distributed.deploy.utils import nprocesses_nthreads
from distributed.utils import silence_logging_cmgr

import mmmf
from mmmf import progress
from mmmf.compute.threads import Pool
from mmmf.data.cells import counted, listed
from mmmf.errors import FitError, InputError, MMMFWarning, warn

_CONNECT_SECONDS, _POLL_SECONDS = 5, 2
_WORKER_SECONDS = 60  # to wait for a first worker, or for one to replace the last
_PAUSE_SECONDS = 15  # to wait for a worker that Dask has paused, which may be spilling to disk
_FAN_IN = 8
_NETWORK_ERRORS = CommClosedError, TimeoutError
_LOCAL_SETTINGS = {
    # A dead worker is restarted, but Dask gives up on it sooner than a busy machine can do that.
    "distributed.deploy.lost-worker-timeout": _WORKER_SECONDS,
    "distributed.worker.profile.enabled": False,  # only a dashboard would show it
}

_one_task = Lock()


class Stalled(FitError):
    """Tasks are waiting on workers that Dask has paused."""


class Cluster:
    """A Dask client, and the worker (the *home*) that each shard is assigned to.

    There is one shard for each worker that was running when the ratings had been read.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.recruit()
        versions: Any = client.get_versions(packages=["mmmf"])
        for name, found in {"scheduler": versions["scheduler"], **versions["workers"]}.items():
            if (version := found["packages"]["mmmf"]) != mmmf.__version__:
                raise InputError(
                    f"The cluster needs mmmf {mmmf.__version__} everywhere, but its {name} has"
                    f" {version or 'none'}. Install it there, and restart the cluster."
                )

    def __len__(self) -> int:
        return len(self.homes)

    def recruit(self) -> None:
        """Assign a shard to each worker that is running now. Call it before shards are made."""
        self.homes = self._workers()

    def submit(self, shard: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Run `function` at a shard's home or, should that worker die, anywhere."""
        return self.client.submit(function, *arguments, **self._at(shard))

    def map(self, shard: int, function: Callable[..., Any], *iterables: Any) -> list[Future]:
        """Submit many short tasks at a shard's home, ahead of the tasks that wait for them."""
        return self.client.map(function, *iterables, priority=1, **self._at(shard))

    def reduce(self, function: Callable[..., Any], futures: list[Future]) -> Any:
        """Combine results up a tree, so that no process has to hold them all."""
        while len(futures) > 1:
            runs = (futures[at : at + _FAN_IN] for at in range(0, len(futures), _FAN_IN))
            futures = [self.client.submit(function, *run, pure=False) for run in runs]
        return self.gather(futures)[0]

    def share(self, value: Any, shard: int = 0) -> Future:
        """Return `value` as a future. The scheduler keeps the value, so it cannot be lost."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.submit(shard, _same, value)

    def scatter(self, shard: int, value: Any) -> Future:
        """Send `value` straight to a shard's home. It is lost if that worker dies."""
        home = [self.homes[shard]]
        return self.client.scatter([value], home, direct=True, hash=False, timeout=1)[0]

    def gather(self, futures: list[Future]) -> list[Any]:
        """Wait for the futures and return their results.

        Raise FitError if the workers stay paused or absent, for which Dask would wait for ever.
        """
        moving = time.monotonic()
        while True:
            try:
                with self.client.as_current():
                    wait(futures, timeout=_POLL_SECONDS)
            except TimeoutError:
                stalled = self._stalled()
            else:
                return self.client.gather(futures, direct=True)
            if not stalled:
                moving = time.monotonic()
            elif time.monotonic() > moving + _PAUSE_SECONDS:
                raise Stalled(_paused(stalled))

    def stream(self, tasks: Iterable[tuple]) -> Iterator[Any]:
        """Run each (shard, function, *arguments), a few at a time. Yield the results in order."""
        futures = (self.submit(shard, alone, *call) for shard, *call in tasks)
        running = deque(islice(futures, 2 * len(self)))
        while running:
            result, messages = self.gather([running.popleft()])[0]
            running.extend(islice(futures, 1))
            repeat_warnings(messages)
            yield result

    def settle(self) -> None:
        """Move shards from dead or paused workers, and from crowded ones to new ones."""
        load = Counter(dict.fromkeys(self._workers(), 0))
        most, moving = -(-len(self) // len(load)), []
        for shard, home in enumerate(self.homes):
            if home in load and load[home] < most:
                load[home] += 1
            else:
                moving.append(shard)
        for shard in moving:
            self.homes[shard] = home = min(load, key=load.__getitem__)
            load[home] += 1

    def _at(self, shard: int) -> dict[str, Any]:
        """Return the keywords that make Dask prefer a shard's home for a task."""
        return {"workers": [self.homes[shard]], "allow_other_workers": True, "pure": False}

    def _running(self) -> list[str]:
        return sorted(self.client.sync(self.client.scheduler.ncores_running))

    def _workers(self) -> list[str]:
        """Return the workers that accept tasks, waiting for one if there is none."""
        if running := self._running():
            return running
        demand = self.client.submit(_same, None, pure=False)  # an adaptive cluster starts a worker
        with progress.task("Waiting for a worker"):
            start = time.monotonic()
            while not (running := self._running()):
                paused, waited = list(self.client.nthreads()), time.monotonic() - start
                if paused and waited > _PAUSE_SECONDS:
                    raise FitError(_paused(paused))
                if waited > _WORKER_SECONDS:
                    raise FitError(f"The cluster has had no workers for {_WORKER_SECONDS} seconds.")
                time.sleep(0.2)
        demand.release()
        return running

    def _stalled(self) -> list[str]:
        """Return the paused workers that hold up tasks, or none if one of them is still busy."""
        tasks, running = self.client.processing(), self._running()
        if not tasks:
            self._workers()
        paused = [w for w in tasks if w not in running and (tasks[w] or not running)]
        busy = self.client.run(_is_busy, workers=paused, on_error="ignore") if paused else {}
        return [] if any(busy.values()) else paused


def _is_busy(dask_worker: Any) -> bool:
    return bool(dask_worker.state.executing_count)


def _paused(workers: list[str]) -> str:
    """Return the error message for workers that stay paused."""
    return (
        f"Dask has paused {counted(len(workers), 'worker')} for want of memory ({listed(workers)}),"
        f" and nothing has moved for {_PAUSE_SECONDS} seconds. Give the workers more memory, or add"
        " workers."
    )


@contextmanager
def connect(address: str, n_jobs: int | None = None) -> Iterator[Cluster]:
    """Connect to the scheduler at `address`. For "local", start workers that share `n_jobs`."""
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # we name failures ourselves
        target: Any = address
        if address == "local":
            with progress.task("Starting workers"):
                target = stack.enter_context(local_cluster(n_jobs))
        try:
            if address != "local":
                asyncio.run(_greet(address))
            client = Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            advice = (
                "A tls:// address needs this machine's certificates in Dask's configuration, under"
                " distributed.comm.tls."
                if address.startswith("tls://")
                else "`cluster=` takes the address that `dask scheduler` prints, such as"
                " tcp://HOST:8786, or the word local."
            )
            cause = str(error) or "no answer"
            raise InputError(
                f"Cannot reach a Dask scheduler at {address} ({cause}). {advice}"
            ) from error
        with client, plain_failures():
            yield Cluster(client)


async def _greet(address: str) -> None:
    """Raise an error unless a scheduler answers in time. Dask's timeout covers only connecting."""
    async with asyncio.timeout(_CONNECT_SECONDS + 1):
        security = Security().get_connection_args("client")
        await (await comm.connect(address, _CONNECT_SECONDS, **security)).close()


@contextmanager
def local_cluster(n_jobs: int | None) -> Iterator[LocalCluster]:
    """Start workers on this machine.

    Anyone who reaches a Dask port can run code, so they listen on loopback, with no dashboard.
    """
    n_workers, threads = nprocesses_nthreads(Pool(n_jobs).threads)
    with (
        dask.config.set(_LOCAL_SETTINGS),
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=threads,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # Dask serves /health here even without a dashboard
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            # Ctrl-C reaches every process of the terminal. The driver will close the workers.
            preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"],
        ) as processes,
    ):
        yield processes


def current() -> Cluster | None:
    """Return the cluster of the Dask client that the user has started, or None."""
    try:
        client = get_client()
    except ValueError:
        return None
    return Cluster(client)


@contextmanager
def plain_failures() -> Iterator[None]:
    """Turn Dask's errors for dead workers and lost connections into a FitError with advice."""
    try:
        yield
    except KilledWorker as error:
        raise FitError(
            "Workers keep dying on the same task, most likely for want of memory. Add workers, or"
            " cut the input into smaller files."
        ) from error
    except (CancelledError, ClosedClientError, OSError) as error:
        # When Dask gives up on a connection it raises a plain OSError, from the last failure.
        is_network = any(isinstance(one, _NETWORK_ERRORS) for one in (error, error.__cause__))
        if isinstance(error, OSError) and not is_network:
            raise
        raise FitError(f"Lost touch with the cluster: {error}") from error


def worker_threads() -> int:
    return get_worker().state.nthreads


def alone(function: Callable[..., Any], *arguments: Any) -> tuple[Any, list[str]]:
    """Run a function on a worker, and return its result and the text of its warnings.

    A lock runs such calls one at a time, because catching warnings is not thread-safe.
    """
    with _one_task, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MMMFWarning)
        result = function(*arguments)
    return result, [str(one.message) for one in caught if one.category is MMMFWarning]


def repeat_warnings(messages: Iterable[str]) -> None:
    for message in messages:
        warn(message)


def _same(value: Any) -> Any:
    return value
