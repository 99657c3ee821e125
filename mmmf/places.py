"""Where a file is: on this machine, in a bucket or on the web."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self
from urllib.parse import quote

from mmmf.errors import InputError

_BUCKETS = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs"}
_WEB = ("https", "http")
_VERSION = re.compile(r"\?versionId=.|\?generation=\d|#\d+$")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.:-]+)://")
# A password may hold a slash or an @, unescaped.
_USER = re.compile(r"(?<=://)([^/@?:]*:(?!\d+([/?]|$))[^@]*@|[^/?@]*@)([^/?@]*@)*")


class Address(str):
    """A URL that prints without its password and its query, which may be a signature.

    It has those methods of a `Path` that reading needs.
    """

    url: str

    def __new__(cls, url: str) -> Self:
        address = super().__new__(cls, re.split("[?#]", _USER.sub("", url, count=1))[0])
        address.url = url
        return address

    def __reduce__(self) -> tuple:
        return Address, (self.url,)

    @property
    def name(self) -> str:
        return PurePosixPath(self).name

    @property
    def in_bucket(self) -> bool:
        return self._scheme in _BUCKETS

    def absolute(self) -> Self:
        return self

    def joinpath(self, relative: object) -> "Address":
        return Address(f"{self.url.rstrip('/')}/{relative}")

    def is_dir(self) -> bool:
        with self._reading() as (system, path):
            return self.in_bucket and system.info(path)["type"] == "directory"

    def is_file(self) -> bool:
        return not self.is_dir()

    def sizes(self) -> dict[str, int]:
        """Return the size of each file under a bucket's folder, by its relative path."""
        with self._reading() as (system, path):
            found = system.find(path, detail=True).items()
        prefix = path.rstrip("/") + "/"
        return {name[len(prefix) :]: info["size"] for name, info in found if name != path}

    @contextmanager
    def open(self, mode: str = "rb") -> Iterator[IO[bytes]]:
        """Open the file for reading. A bucket's file can seek, and one on the web is a stream."""
        with (
            self._reading() as (system, path),
            system.open(path, mode, block_size=1 << 22 if self.in_bucket else 0) as stream,
        ):
            details = getattr(stream, "details", {}) if self.in_bucket else {}
            # Two kinds of object must be fetched whole. Google unpacks a gzip-encoded one as it
            # sends it, so gcsfs's stream would stop at the packed size. For an earlier version of
            # an object, s3fs's stream sends an ETag that some servers compare with the latest's.
            is_whole = details.get("contentEncoding") == "gzip" or self._names_version
            yield BytesIO(system.cat_file(path)) if is_whole else stream

    @property
    def _scheme(self) -> str:
        return self.partition("://")[0].lower()

    @property
    def _names_version(self) -> bool:
        return self.in_bucket and bool(_VERSION.search(self.url))

    @contextmanager
    def _reading(self) -> Iterator[tuple[Any, str]]:
        """Yield the fsspec file system and the path in it.

        Any library's error is replaced by an InputError, since it might quote the URL's
        credentials.
        """
        try:
            yield self._connect()
        except (InputError, MemoryError):
            raise
        except ImportError:
            raise InputError("Addresses need fsspec: pip install 'mmmf[cloud]'.") from None
        except Exception as error:
            raise InputError(f"Cannot read {self}: {self._cause(error)}.") from None

    def _connect(self) -> tuple[Any, str]:
        """Return the fsspec file system for this address, and the path in it."""
        rest = self.url.partition("://")[2]
        if not (self.in_bucket or self._scheme in _WEB):
            raise InputError(
                f"Cannot read {self}: an address starts with s3://, gs:// or https://. For a"
                " database, pass mmmf the result of pandas.read_sql."
            )
        if self.in_bucket and _USER.search(self.url):
            raise InputError(
                f"Cannot read {self}: put the bucket's keys in the environment, not in the address."
            )
        import fsspec

        if self.in_bucket:
            # Unless it is told that the path names a version, s3fs gives the latest.
            versions = {"version_aware": True} if self._names_version else {}
            protocol = _BUCKETS[self._scheme]
            return fsspec.filesystem(protocol, use_listings_cache=False, **versions), rest
        from aiohttp import ClientTimeout

        # A signed address, given or redirected to, must reach the server as it is. A long download
        # must not be cut off.
        timeout = ClientTimeout(connect=30, sock_read=120)
        client = {"timeout": timeout, "trust_env": True, "requote_redirect_url": False}
        web = fsspec.filesystem("https", encoded=True, client_kwargs=client)
        return web, quote(f"{self._scheme}://{rest}", safe="%/:?#[]@!$&'()*+,;=")

    def _cause(self, error: BaseException) -> str:
        """Return the reason for a failure to read, in a few words and without credentials."""
        if isinstance(error, FileNotFoundError):  # fsspec's word for any failure on the web
            if self.in_bucket or error.__cause__ is None:
                return "there is no such file"
            error = error.__cause__
        if status := getattr(error, "status", None):
            return f"the server answered {status}"
        cause = without_credentials(str(error).replace(self.url, self)) or type(error).__name__
        if type(error).__name__ == "NoCredentialsError":
            cause += ". For a public bucket, set FSSPEC_S3_ANON=true"
        return cause[:300].strip().rstrip(".")


def locate(source: str | os.PathLike[str]) -> Path | Address:
    """Return an `Address` if the source is a URL, and otherwise a `Path`."""
    if isinstance(source, Address):
        return source
    return Address(source) if isinstance(source, str) and _SCHEME.match(source) else Path(source)


def without_credentials(text: str) -> str:
    """Return the text with the password and the query removed from every URL in it."""
    return re.sub(_SCHEME.pattern + r"\S+", lambda found: Address(found[0]), text)
