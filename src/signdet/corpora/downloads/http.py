"""Polite HTTP that resumes. A file gets its name only once it is whole."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import sleep, time
from typing import TypeVar

import requests
from urllib3.exceptions import HTTPError

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.formats.elan import read_eaf
from signdet.formats.video import Video

Outcome = TypeVar("Outcome")
_ATTEMPTS = 5
_LONGEST_WAIT = 600
_PASSING = {408, 425, 429, 500, 502, 503, 504}


class Unavailable(SigndetError):
    def __init__(self, message: str, gone: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.gone, self.wait = gone, wait  # for good; seconds that the server asked for


class RateLimited(Unavailable):
    """The site wants fewer requests, so the next file would fail too."""


def retrying(attempt: Callable[[], Outcome], progress: Callable[[], int] = int) -> Outcome:
    """Waits twice as long each time, or as the server says. A try that got further is free."""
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
            raise failure(f"HTTP {status}", status not in _PASSING, _asked_wait(response))
        return response

    def text(self, url: str) -> str:
        try:
            return retrying(lambda: self._request("GET", url).content).decode(
                "utf-8-sig", "replace"
            )
        except Unavailable as error:
            raise SigndetError(f"{url}: {error}. Check the network, and try again.") from error

    def size(self, url: str) -> int | None:
        with suppress(SigndetError, requests.RequestException, KeyError, ValueError):
            return int(self._request("HEAD", url).headers["Content-Length"])
        return None

    def fetch(self, url: str, path: Path) -> None:
        part, tag = (path.with_name(f".{path.name}.{suffix}") for suffix in ("part", "tag"))
        path.parent.mkdir(parents=True, exist_ok=True)

        def have() -> int:
            return part.stat().st_size if part.exists() else 0

        def attempt() -> None:
            headers = {"Range": f"bytes={have()}-"} if have() else {}
            if have() and tag.exists() and (version := tag.read_text()):
                headers["If-Range"] = version  # a file that has changed comes whole
            with self._request("GET", url, **headers) as response:
                promised = _receive(response, part, tag, have())
            if promised is not None and have() < promised:
                raise Unavailable("the transfer was cut short")
            if promised is None and not _reads_to_its_end(part, path.suffix):
                part.unlink()
                raise Unavailable("the transfer was cut short")

        retrying(attempt, have)
        part.replace(path)
        tag.unlink(missing_ok=True)


def _receive(response: requests.Response, part: Path, tag: Path, have: int) -> int | None:
    """Write or continue `part`. Returns the length of the whole file, if the server says it."""
    headers, resumed = response.headers, response.status_code != 200
    extent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
    if resumed and (response.status_code != 206 or not extent or int(extent[1]) != have):
        part.unlink(missing_ok=True)
        raise Unavailable("the server cannot resume", wait=0)
    if headers.get("Content-Type", "").startswith("text/html"):
        raise Unavailable("the server sent a web page in place of the file", gone=True)
    with part.open("ab" if resumed else "wb") as file:
        if not resumed:
            tag.write_text(headers.get("ETag") or headers.get("Last-Modified", ""))
        # A .gz that the server labels as compressed in transfer must stay as it is.
        for block in _blocks(response, decode=".gz." not in part.name):
            file.write(block)
    if resumed and extent:
        return int(extent[2])
    plain = "Content-Length" in headers and "Content-Encoding" not in headers
    return int(headers["Content-Length"]) if plain else None


def _blocks(response: requests.Response, decode: bool) -> Iterator[bytes]:
    try:
        yield from response.raw.stream(2**16, decode_content=decode)
    except HTTPError as error:
        raise Unavailable("the transfer was cut short") from error


def _reads_to_its_end(part: Path, suffix: str) -> bool:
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


def _asked_wait(response: requests.Response) -> float | None:
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return (
            float(value)
            if value.isdigit()
            else max(0, parsedate_to_datetime(value).timestamp() - time())
        )
    return None
