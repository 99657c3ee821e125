"""Run one pass over the shards of users or of items, and move the parameters that it needs.

Each side's parameters are cut into *pieces*, which are kept on the same workers as their shards.
The driver sends a piece only if it has changed since the workers last saw it. The rows of the other
side that a shard needs go from worker to worker, as *parcels*. So the driver's traffic grows with
the model, and not with the number of workers.

Pieces cannot be recomputed. If one is lost with its worker, or a worker stays paused, the pass
starts again from the driver's arrays, which change only once every result is in.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np
from distributed import Future

from mmmf.cluster.sharded import Sharded, spans
from mmmf.cluster.shards import Shard
from mmmf.cluster.workers import Stalled, worker_threads
from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.threads import Pool
from mmmf.data.csr import CSR
from mmmf.errors import FitError

_ATTEMPTS = 5

Arrays = list[np.ndarray]  # each has a row for every row of one side, or of one shard


class Piece(NamedTuple):
    """One shard's parameters, and any other results of the work on it."""

    arrays: Arrays  # the parameters; empty if the work does not change them
    further: Arrays  # other results, with a value for each row


class Given(NamedTuple):
    """The inputs of a pass: whole arrays on the driver, and one shard's rows on a worker."""

    free: Arrays  # the parameters that the pass may change
    other: Arrays  # the other side's parameters
    fixed: Arrays  # other inputs, with a value for each row of this side


Work = Callable[[CSR, Pool, Given], Piece]


class _Held(NamedTuple):
    """A piece that a worker holds, with the driver's copy of its contents."""

    future: Future
    home: str
    arrays: Arrays

    def serves(self, home: str, arrays: Arrays) -> bool:
        """Return whether the piece is still on the worker `home`, and equals `arrays`."""
        is_there = self.home == home and self.future.status == "finished"
        is_alike = len(arrays) == len(self.arrays)
        return is_there and is_alike and all(map(np.array_equal, arrays, self.arrays))


class Exchange:
    """Runs passes on the cluster, and remembers which pieces the workers already hold."""

    def __init__(self, ratings: Sharded) -> None:
        self._ratings, self._cluster = ratings, ratings.cluster
        self._held: dict[tuple[str, bool, int], _Held] = {}

    def run(self, by_user: bool, work: Work, given: Given) -> Arrays:
        """Run `work` on each shard, update `given.free` in place, and return the other results."""
        for _ in range(_ATTEMPTS):
            self._cluster.settle()
            try:
                futures = self._submit(by_user, work, given)
                pieces = self._cluster.gather(futures)
                break
            except (CancelledError, OSError, Stalled) as error:
                self._held.clear()
                failure = error.with_traceback(None)  # the traceback would keep the tasks alive
        else:
            raise FitError(
                f"A pass over the ratings failed {_ATTEMPTS} times ({failure!r}). Check that the"
                " workers are alive and have enough memory, and that this machine can reach them."
            ) from failure
        for at, (rows, piece) in enumerate(zip(self._slices(by_user), pieces, strict=True)):
            if piece.arrays:
                home = self._cluster.homes[at]
                self._held["parameters", by_user, at] = _Held(futures[at], home, piece.arrays)
                for whole, part in zip(given.free, piece.arrays, strict=True):
                    whole[rows] = part
        return [np.concatenate(parts) for parts in zip(*(p.further for p in pieces), strict=True)]

    def _submit(self, by_user: bool, work: Work, given: Given) -> list[Future]:
        """Submit the tasks that pack the other side's parcels, and then each shard's work."""
        cluster, n = self._cluster, len(self._cluster)
        sides = self._ratings.item_shards, self._ratings.user_shards
        parcels, futures = [], []
        for at, shard in enumerate(sides[not by_user]):
            piece = self._piece("parameters", not by_user, at, given.other)
            parcels.append(cluster.map(at, _pack, [shard] * n, [piece] * n, range(n)))
        for at, shard in enumerate(sides[by_user]):
            parameters = self._piece("parameters", by_user, at, given.free)
            fixed = self._piece("fixed", by_user, at, given.fixed)
            arriving = (sent[at] for sent in parcels)
            futures.append(cluster.submit(at, _run, work, shard, parameters, fixed, *arriving))
        return futures

    def _piece(self, kind: str, by_user: bool, at: int, whole: Arrays) -> Future:
        """Return a future of shard `at`'s rows of these arrays, sending them only if needed."""
        rows, home = self._slices(by_user)[at], self._cluster.homes[at]
        arrays, held = [array[rows] for array in whole], self._held.get((kind, by_user, at))
        if held is None or not held.serves(home, arrays):
            copies = [array.copy() for array in arrays]
            held = _Held(self._cluster.scatter(at, Piece(copies, [])), home, copies)
            self._held[kind, by_user, at] = held
        return held.future

    def _slices(self, by_user: bool) -> list[slice]:
        bounds = self._ratings.user_bounds if by_user else self._ratings.item_bounds
        return [slice(*span) for span in spans(bounds)]


def _pack(shard: Shard, piece: Piece, to: int) -> Arrays:
    """Return the rows of `piece` that shard number `to` of the other side needs."""
    route = shard.routes[to]
    if len(route) == len(shard.rows):
        return piece.arrays
    return [array.take(route, axis=0) for array in piece.arrays]


def _run(work: Work, shard: Shard, parameters: Piece, fixed: Piece, *parcels: Arrays) -> Piece:
    """Run `work` on one shard, with copies of its parameters.

    The kernels change arrays in place, and Dask may run a task twice.
    """
    copies = [_stacked(array) for array in parameters.arrays]
    other = [_stacked(*arrays) for arrays in zip(*parcels, strict=True)]
    with Pool(worker_threads()) as pool:
        return work(shard.rows, pool, Given(copies, other, fixed.arrays))


def _stacked(*arrays: np.ndarray) -> np.ndarray:
    shape = sum(map(len, arrays)), *arrays[0].shape[1:]
    return np.concatenate(arrays, out=aligned_zeros(shape, arrays[0].dtype))
