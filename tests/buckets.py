"""A real S3 server, SeaweedFS, on loopback, and an environment that knows of no other."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

KEY, SECRET = "test-key-0001", "test/secret+0002"
_SERVICES = ("master", "volume", "filer", "s3")


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def seaweed(folder):
    """Yield the server's file system, with a bucket called `films`."""
    s3fs = pytest.importorskip("s3fs")
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    options = [f"-{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(options, _free_ports(len(options)), strict=True))
    credentials = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."),
        *("-master.telemetry=false", "-s3.port.iceberg=0", "-s3.config=s3.json"),
        *("-master.volumeSizeLimitMB=16", "-volume.max=30", "-volume.minFreeSpace=0"),
        *("-master.peers=none", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"{option}={port}" for option, port in ports.items()),
    ]
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("wb") as log:
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['-s3.port']}")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
            try:
                _await(server, ports["-s3.port"], folder / "log")
                patch.setenv("AWS_ACCESS_KEY_ID", KEY)
                patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
                s3fs.S3FileSystem.clear_instance_cache()
                system = s3fs.S3FileSystem(config_kwargs={"signature_version": "s3v4"})
                system.mkdir("films")
                yield system
            finally:
                server.kill()
                s3fs.S3FileSystem.clear_instance_cache()
                for service in _SERVICES:  # it makes these, whatever it is told
                    port = ports[f"-{service}.port.grpc"]
                    Path(f"/tmp/seaweedfs-{service}-grpc-{port}.sock").unlink(missing_ok=True)


def _await(server, port, log):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")
