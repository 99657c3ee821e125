"""Dask workers behind proxies on loopback, which add delay and cap the bandwidth."""

import asyncio
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

HOST = "127.0.0.1"


class Link:
    """A worker's network card. Each direction carries `rate` bytes a second, `delay` late."""

    def __init__(self, port):
        self.delay, self.rate, self.carried = 0.0, float("inf"), {"in": 0, "out": 0}
        self._port, self._free_at = port, {"in": 0.0, "out": 0.0}

    async def serve(self, reader, writer):
        with suppress(OSError):
            inner_reader, inner_writer = await asyncio.open_connection(HOST, self._port)
            ways = self._carry("in", reader, inner_writer), self._carry("out", inner_reader, writer)
            await asyncio.gather(*ways)
        writer.close()

    async def _carry(self, way, reader, writer):
        on_the_wire = asyncio.Queue()

        async def deliver():
            while (packet := await on_the_wire.get()) is not None:
                await asyncio.sleep(packet[0] - time.monotonic())
                writer.write(packet[1])
            writer.close()

        delivery = asyncio.create_task(deliver())
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                self.carried[way] += len(data)
                sent = max(self._free_at[way], time.monotonic()) + len(data) / self.rate
                self._free_at[way] = sent
                on_the_wire.put_nowait((sent + self.delay, data))
        on_the_wire.put_nowait(None)
        await delivery


@contextmanager
def workers_behind_links(scheduler, count, environment=None):
    """Start one-thread workers that everyone reaches through a `Link`, and give the links."""
    loop, protocol, links = asyncio.new_event_loop(), scheduler.partition(":")[0], []
    Thread(target=loop.run_forever, daemon=True).start()
    with ExitStack() as stack:
        for _ in range(count):
            with socket.create_server((HOST, 0)) as free:
                port = free.getsockname()[1]
            links.append(Link(port))
            starting = asyncio.start_server(links[-1].serve, HOST, 0)
            proxy = asyncio.run_coroutine_threadsafe(starting, loop).result()
            stack.callback(loop.call_soon_threadsafe, proxy.close)
            command = [
                *(sys.executable, "-m", "distributed.cli.dask_worker", scheduler),
                *("--listen-address", f"{protocol}://{HOST}:{port}"),
                *("--contact-address", f"{protocol}://{HOST}:{proxy.sockets[0].getsockname()[1]}"),
                *("--nthreads", "1", "--no-nanny", "--no-dashboard"),
                *("--dashboard-address", f"{HOST}:0"),
            ]
            worker = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
        yield links
