"""Reading from a bucket and from the web. Every server here is our own, on loopback."""

import gzip
import io
import json
import pickle
import ssl
import subprocess
import sys
import threading
import traceback
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from shutil import which

import pandas as pd
import pytest
from buckets import KEY, SECRET, seaweed
from command_line import refusal, run

import mmmf
from mmmf.errors import InputError
from mmmf.io import read, read_ratings, write_table
from mmmf.io.formats import files
from mmmf.places import Address
from mmmf.synthetic import generate

fsspec = pytest.importorskip("fsspec")

FRAME = generate(40, 20, 400).to_frame()
CSV = FRAME.to_csv(index=False).encode()
QUICK = ("--regularization", 3, "--rank", 2)
SIGNATURE = "sig=hunter2%2F%3D"


def same(source):
    return read_ratings(source).to_frame().equals(read_ratings(FRAME).to_frame())


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as system:
        system.pipe(
            {
                "films/ratings.csv": CSV,
                "films/été 1.csv.gz": gzip.compress(CSV),
                "films/ratings.parquet": FRAME.to_parquet(),
                "films/pairs.csv": FRAME[["user", "item"]].to_csv(index=False).encode(),
                "films/parts/0.parquet": FRAME[:150].to_parquet(index=False),
                "films/parts/1.parquet": FRAME[150:].to_parquet(index=False),
                "films/parts/_SUCCESS": b"",
                "films/parts-old/0.csv": b"another table",
                "films/delta/year=2024/0.csv": CSV,
                "films/delta/_delta_log/0.json": b"{}",
            }
        )
        yield system


class Handler(BaseHTTPRequestHandler):
    """Serves the table to those with the password or the signature. It knows no HEAD or ranges."""

    def do_GET(self):
        if self.path == "/moved.csv":
            self.send_response(302)
            self.send_header("Location", f"/r.csv?{SIGNATURE}")
            self.end_headers()
            return
        password = "Basic " + b64encode(b"ann:hunter2").decode()
        is_allowed = self.path.endswith(SIGNATURE) or self.headers["Authorization"] == password
        self.send_response(200 if is_allowed else 403)
        self.send_header("Content-Length", len(CSV) + self.path.startswith("/cut"))
        self.end_headers()
        self.wfile.write(CSV)

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None, handler=Handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # a client may hang up early
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving() as host:
        yield host


def failure(source):
    """All that Python would print."""
    with pytest.raises(InputError) as caught:
        read_ratings(source)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://host:8443/a@b/r.csv", "https://host:8443/a@b/r.csv"),
        ("https://token@host/r.csv#key", "https://host/r.csv"),
        ("https://ann:p@ss@host/r.csv?to=a@b&sig=1", "https://host/r.csv"),
        ("s3://key:se/cr?et@films/r.csv", "s3://films/r.csv"),
        ("postgresql+psycopg://ann:123@host/db", "postgresql+psycopg://host/db"),
    ],
)
def test_an_address_prints_without_credentials(url, shown):
    address = pickle.loads(pickle.dumps(Address(url)))
    assert (f"{address}", repr(address), address.url) == (shown, repr(shown), url)


@pytest.mark.parametrize(
    "key", ["ratings.csv", "été 1.csv.gz", "ratings.parquet", "parts", "parts/"]
)
def test_files_and_folders_in_a_bucket(key, bucket):
    assert same(f"s3://films/{key}")


def test_a_file_that_changed_is_read_anew(bucket):
    for rows in (100, 400):
        bucket.pipe("films/growing/0.csv", FRAME[:rows].to_csv(index=False).encode())
        assert len(read_ratings("s3://films/growing")) == rows


@pytest.mark.parametrize(
    ("key", "message"),
    [("absent.csv", "no such file"), ("delta", "Delta Lake"), ("delta/year=2024", "Delta Lake")],
)
def test_what_a_bucket_cannot_give(key, message, bucket):
    assert message in refusal("info", f"s3://films/{key}")


def test_keys_that_are_wrong_or_absent(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    bucket.clear_instance_cache()
    said = failure("s3://films/ratings.csv")
    assert "Forbidden" in said
    assert KEY not in said
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    bucket.clear_instance_cache()
    assert "FSSPEC_S3_ANON" in failure("s3://films/ratings.csv")
    bucket.clear_instance_cache()
    assert SECRET not in failure(f"s3://{KEY}:{SECRET}@films/ratings.csv")


def test_a_model_and_its_pairs_by_signed_addresses(bucket, tmp_path):
    model, page = tmp_path / "m.mmmf", tmp_path / "page.html"
    said = run("fit", bucket.url("films/ratings.csv"), "-o", model, *QUICK).stderr
    bucket.put(str(model), "films/m.mmmf")
    remote = run("predict", bucket.url("films/m.mmmf"), "s3://films/pairs.csv")
    assert remote.stdout == run("predict", model, "s3://films/pairs.csv").stdout
    assert "holds" in run("info", "s3://films/m.mmmf").stdout
    assert mmmf.load("s3://films/m.mmmf").rank == 2
    said += run("report", bucket.url("films/ratings.csv"), "-o", page, *QUICK).stderr
    said += remote.stderr + page.read_text() + model.read_bytes().decode("latin-1")
    assert "films/ratings.csv" in said
    assert KEY not in said
    assert "Signature" not in said


def test_a_cluster_reads_a_bucket(bucket, tmp_path):
    pytest.importorskip("distributed")
    from mmmf.cluster.workers import local_cluster

    with local_cluster(1) as workers:
        cluster = ("--cluster", workers.scheduler_address)
        model = tmp_path / "m.mmmf"
        assert "400 ratings" in run("fit", "s3://films/parts", "-o", model, *QUICK, *cluster).stderr
        there = run("predict", model, bucket.url("films/pairs.csv"), *cluster)
    assert there.stdout == run("predict", model, "s3://films/pairs.csv").stdout
    assert KEY not in there.stderr


def test_google_addresses_go_to_their_own_file_system(monkeypatch):
    from fsspec.implementations.dirfs import DirFileSystem

    memory = DirFileSystem("/buckets", fsspec.filesystem("memory"))
    memory.pipe("films/ratings.parquet", FRAME.to_parquet())
    monkeypatch.setattr(fsspec, "filesystem", lambda protocol, **_: {"gs": memory}[protocol])
    assert same("gs://films/ratings.parquet")


@pytest.mark.parametrize("form", ["http://ann:hunter2@{}/r.csv", "http://{}/r.csv?" + SIGNATURE])
def test_the_web_gets_credentials_and_messages_do_not(form, host):
    url = form.format(host)
    assert same(url)
    assert read(url).interpretation.source == f"http://{host}/r.csv"
    wrong, cut = url.replace("hunter2", "hunter22"), url.replace("/r.csv", "/cut.csv")
    said = [
        failure(wrong),
        failure(cut),
        failure(url.replace("http", "postgresql")),
        refusal("info", url, "--rating", "absent"),
        refusal("info", url, url),
        refusal("predict", url, url),
        refusal("fit", url, "-o", url),
        refusal("fill", url, "-o", url),
    ]
    assert "403" in said[0]
    assert "read_sql" in said[2]
    assert "hunter2" not in "".join(said)


def test_a_redirect_keeps_its_signature(host):
    assert same(f"http://{host}/moved.csv")


@pytest.mark.parametrize("name", ["versions.csv", "versions.parquet"])
def test_the_version_that_is_named_is_read(name, bucket):
    bucket.mkdir(folder := name.replace(".", "-"))
    bucket.make_bucket_versioned(folder)
    versions = []
    for part in (FRAME, FRAME[:100]):
        body = part.to_parquet() if "parquet" in name else part.to_csv(index=False).encode()
        versions.append(bucket.call_s3("put_object", Bucket=folder, Key=name, Body=body))
    address = f"s3://{folder}/{name}"
    assert same(f"{address}?versionId={versions[0]['VersionId']}")
    assert len(read_ratings(address)) == 100
    assert "Cannot read" in failure(f"{address}?versionId=0123")


class Transcoding(Handler):
    """Answers as Google documents for `Content-Encoding: gzip`: whole, whatever range is asked."""

    def do_GET(self):
        facts = {"name": "r.csv", "bucket": "films", "contentEncoding": "gzip", "generation": "1"}
        facts |= {"kind": "storage#object", "size": str(len(gzip.compress(CSV)))}
        body = CSV if "alt=media" in self.path else json.dumps(facts).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("Content-Type", "application/json" if body != CSV else "text/csv")
        self.end_headers()
        self.wfile.write(body)


def test_an_object_that_google_unpacks_is_read_whole(monkeypatch):
    core = pytest.importorskip("gcsfs.core")
    with serving(handler=Transcoding) as host:
        google = core.GCSFileSystem(
            project="test", token="anon", endpoint_url=f"http://{host}", skip_instance_cache=True
        )
        monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: google)
        assert same("gs://films/r.csv")


def test_https_checks_the_certificate(tmp_path, monkeypatch):
    if not which("openssl"):
        pytest.skip("OpenSSL is not installed")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out own -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own", tmp_path / "key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(context) as host:
        url = f"https://{host}/r.csv?{SIGNATURE}"
        assert "certificate" in failure(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own"))  # read once, at the import
        program = [sys.executable, "-c", "from mmmf.cli import main; main()", "info", url]
        printed = subprocess.run(program, check=True, capture_output=True, text=True).stdout
    assert pd.read_csv(io.StringIO(printed), index_col=0).value["ratings"] == "400"


def test_a_download_past_the_limit_is_refused(host, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED", 1000)
    assert "larger than" in failure(f"http://{host}/r.csv?{SIGNATURE}")


def test_nothing_is_written_to_an_address():
    with pytest.raises(InputError, match="copy the file there"):
        write_table(FRAME, "http://127.0.0.1/out.csv")
