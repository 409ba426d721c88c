"""Polite HTTP that resumes. A file gets its name only once it is whole."""

import gzip
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import TypeVar

import requests
from urllib3 import Retry
from urllib3.exceptions import HTTPError, InvalidHeader

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.formats.elan import read_eaf
from signdet.formats.video import Video

Outcome = TypeVar("Outcome")
_ATTEMPTS = 5
_LONGEST_WAIT = 600  # seconds
_TRANSIENT = {408, 425, 429, 500, 502, 503, 504}


class Unavailable(SigndetError):
    def __init__(self, message: str, gone: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.gone = gone  # whether another try is pointless
        self.wait = wait  # the seconds that the server asked us to wait


class RateLimited(Unavailable):
    """The site wants fewer requests, so the next file would fail too."""


def retrying(attempt: Callable[[], Outcome], progress: Callable[[], int] = int) -> Outcome:
    """Try again after a failure, waiting as long as the server asks, or twice as long each time.

    `progress` gives the bytes received so far. Whenever it has grown, the tries are counted anew.
    """
    failures, furthest = 0, progress()
    while True:
        try:
            return attempt()
        except requests.RequestException as error:
            failure = Unavailable(f"the connection failed ({type(error).__name__})")
        except Unavailable as error:
            failure = error
        failures = 1 if progress() > furthest else failures + 1
        furthest = max(furthest, progress())
        wait = 2 ** (failures - 2) if failure.wait is None else failure.wait
        if failure.gone or failures == _ATTEMPTS or wait > _LONGEST_WAIT:
            raise failure
        sleep(wait)


class Client:
    def __init__(self) -> None:
        self._session = requests.Session()
        # Without transfer compression, byte ranges and lengths are those of the file.
        self._session.headers.update(
            {"User-Agent": f"signdet/{__version__}", "Accept-Encoding": "identity"}
        )

    def _request(self, method: str, url: str, **headers: str) -> requests.Response:
        response = self._session.request(method, url, headers=headers, stream=True, timeout=60)
        status = response.status_code
        if status >= 400 and status != 416:
            response.close()
            failure = RateLimited if status == 429 else Unavailable
            raise failure(f"HTTP {status}", status not in _TRANSIENT, _retry_after(response))
        return response

    def text(self, url: str) -> str:
        try:
            content = retrying(lambda: self._request("GET", url).content)
        except Unavailable as error:
            raise SigndetError(f"{url}: {error}. Check the network, and try again.") from error
        return content.decode("utf-8-sig", "replace")

    def size(self, url: str) -> int | None:
        with suppress(SigndetError, requests.RequestException, KeyError, ValueError):
            return int(self._request("HEAD", url).headers["Content-Length"])
        return None

    def fetch(self, url: str, path: Path) -> None:
        """The bytes gather in a hidden `.part` file, and a `.tag` file holds their version."""
        part, tag = (path.with_name(f".{path.name}.{suffix}") for suffix in ("part", "tag"))
        path.parent.mkdir(parents=True, exist_ok=True)

        def received() -> int:
            return part.stat().st_size if part.exists() else 0

        def attempt() -> None:
            headers = {"Range": f"bytes={received()}-"} if received() else {}
            if received() and tag.exists() and (version := tag.read_text()):
                headers["If-Range"] = version  # if the file has changed, all of it is sent
            with self._request("GET", url, **headers) as response:
                length = _receive(response, part, tag, received())
            if length is not None and received() < length:
                raise Unavailable("the transfer was cut short")
            if length is None and not _reads_to_its_end(part, path.suffix):
                part.unlink()
                raise Unavailable("the transfer was cut short")

        retrying(attempt, received)
        give_name(part, path)
        tag.unlink(missing_ok=True)


def _receive(response: requests.Response, part: Path, tag: Path, received: int) -> int | None:
    """Write or continue `part`. Returns the length of the whole file, if the server says it."""
    headers, resumed = response.headers, response.status_code != 200
    extent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
    if resumed and (response.status_code != 206 or not extent or int(extent[1]) != received):
        part.unlink(missing_ok=True)
        raise Unavailable("the server cannot resume", wait=0)
    if headers.get("Content-Type", "").startswith("text/html"):
        raise Unavailable("the server sent a web page in place of the file", gone=True)
    with part.open("ab" if resumed else "wb") as file:
        if not resumed:
            tag.write_text(headers.get("ETag") or headers.get("Last-Modified", ""))
        # A .gz that the server labels as compressed in transfer must stay as it is.
        try:
            file.writelines(response.raw.stream(2**16, decode_content=".gz." not in part.name))
        except HTTPError as error:
            raise Unavailable("the transfer was cut short") from error
    if resumed and extent:
        return int(extent[2])
    plain = "Content-Length" in headers and "Content-Encoding" not in headers
    return int(headers["Content-Length"]) if plain else None


def _reads_to_its_end(part: Path, suffix: str) -> bool:
    """Whether the file is whole, for a server that does not say how long it is."""
    try:
        if suffix == ".eaf":
            read_eaf(part)
        elif suffix == ".mp4":
            Video(part).timing()
        elif suffix == ".gz":
            with gzip.open(part) as archive:
                while archive.read(2**24):
                    pass
    except (SigndetError, EOFError, gzip.BadGzipFile, zlib.error):
        return False
    return True


def _retry_after(response: requests.Response) -> float | None:
    with suppress(InvalidHeader, ValueError):
        return Retry().get_retry_after(response.raw)
    return None


def give_name(whole: Path, path: Path) -> None:
    """Move a finished download to its place, unless a file or a link has taken that meanwhile."""
    if os.path.lexists(path):
        raise SigndetError(f"{path}: is not from this download, which would replace it. Move it.")
    path.parent.mkdir(exist_ok=True)
    whole.replace(path)
