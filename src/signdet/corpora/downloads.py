"""Fetching the public corpora, one file at a time. A download goes on where it stopped."""

import logging
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from html.parser import HTMLParser
from math import ceil
from pathlib import Path
from time import sleep
from urllib.parse import parse_qs, urljoin, urlsplit

from signdet.core.errors import SigndetError, require_extra
from signdet.corpora.dgs import RELEASE_FILE, release_in
from signdet.corpora.http import Client, RateLimited, Unavailable, give_name, retrying
from signdet.formats.columns import PARTITIONS
from signdet.formats.tables import write_table
from signdet.formats.video import Video, is_video
from signdet.system.files import locked, read_json, write_json
from signdet.system.outputs import Outputs
from signdet.system.workers import with_progress

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Downloaded:
    folder: Path
    files: int  # that were wanted, those from earlier tries included
    unavailable: Mapping[str, str]  # the reason for each that did not come
    try_again: bool  # whether another try may bring some of those


@dataclass(frozen=True)
class Plan:
    folder: Path
    notice: str  # the terms and the size
    fetchers: Mapping[str, Callable[[], None]]  # by the name of the file
    present: Collection[str]
    pause: float = 0  # seconds between two files

    def carry_out(self) -> Downloaded:
        """Fetch what is missing, and list what fails in `unavailable.csv`."""
        with locked(self.folder / ".lock", wait=False) as free:
            if not free:
                raise SigndetError(f"{self.folder}: another download is writing here. Wait for it.")
            failures = self._fetch_missing()
            reasons = {name: str(failure) for name, failure in failures.items()}
            _list_unavailable(self.folder / "unavailable.csv", reasons)
        try_again = not all(failure.gone for failure in failures.values())
        return Downloaded(self.folder, len(self.fetchers), reasons, try_again)

    def _fetch_missing(self) -> dict[str, Unavailable]:
        # After an interruption, files that are gone are not asked for again. Those requests alone
        # could use up the site's limit.
        gone_file = self.folder / ".gone-so-far.json"
        gone = read_json(gone_file) if gone_file.exists() else {}
        missing = [name for name in self.fetchers if name not in self.present]
        failures = {name: Unavailable(gone[name], gone=True) for name in missing if name in gone}
        waiting = [name for name in missing if name not in gone]
        for number, name in enumerate(with_progress(waiting, "Downloading", len(waiting))):
            if number > 0:
                sleep(self.pause)
            try:
                self.fetchers[name]()
            except RateLimited as limit:
                raise SigndetError(
                    f"The site is limiting downloads ({name}: {limit}), and "
                    f"{len(waiting) - number} file(s) are still to come. Wait for an hour, then "
                    "run the same command again."
                ) from limit
            except Unavailable as failure:
                failures[name] = failure
                if failure.gone:
                    gone[name] = str(failure)
                    write_json(gone_file, gone)
        gone_file.unlink(missing_ok=True)
        return failures


def _list_unavailable(path: Path, reasons: Mapping[str, str]) -> None:
    write = partial(write_table, header=("file", "reason"), rows=reasons.items())
    try:
        Outputs("download").write({path: write})
    except SigndetError:
        log.warning("%s is kept as it is, since it may be yours. Move it to get a new list.", path)


_DGS_SITE = "https://www.sign-lang.uni-hamburg.de/meinedgs/"
REPOSITORY = (
    "https://raw.githubusercontent.com/google-research/google-research/"
    "7368ffdfdd181775fec1dc2c61e8a0276161b4af/sign_language_detection/"
)
_DGS_LISTS = f"{REPOSITORY}split/"
_DGS_FILES = (
    re.compile(r"eaf/(?P<id>[\w-]+)\.eaf"),
    re.compile(r"openpose/(?P<id>[\w-]+)_openpose\.json\.gz"),
    re.compile(r"videos/(?P<id>[\w-]+)/(?P=id)_1[ab]1\.mp4"),
)
_SIZE_SAMPLE = 10  # documents


class _Page(HTMLParser):
    """The links and the visible text of a web page. lxml loses links after unclosed tags."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.links: list[str] = []
        self.lines: list[str] = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [value for name, value in attrs if name == "href" and value]

    def handle_data(self, data: str) -> None:
        if data.strip() and self.cdata_elem is None:  # not a script or a style
            self.lines.append(" ".join(data.split()))


def plan_dgs(
    folder: Path, limit: int | None, videos: bool, site: str | None, lists: str | None
) -> Plan:
    site, lists, client = (
        (site or _DGS_SITE).rstrip("/") + "/",
        (lists or _DGS_LISTS).rstrip("/"),
        Client(),
    )
    licence = site + "ling/license_en.html"
    terms = "\n".join(_Page(client.text(licence)).lines)
    release, earlier, record = _release(client, site), release_in(folder), folder / RELEASE_FILE
    if release and earlier and release != earlier:
        raise SigndetError(
            f"{folder}: holds Release {earlier}, but {site} has Release {release}. Download into "
            f"another folder, or give the address of Release {earlier} with --base-url."
        )
    documents = _documents(client, site, videos)
    chosen = documents[:limit]
    urls = {f"split/{name}.txt": f"{lists}/{name}.txt" for name in PARTITIONS}
    urls |= {name: url for document in chosen for name, url in document.items()}
    fetchers = {record.name: partial(write_json, record, {"release": release, "address": site})}
    fetchers |= {name: partial(client.fetch, url, folder / name) for name, url in urls.items()}
    title = f"Release {release}" if release else "The site names no release"
    size = f"{title}: {len(chosen)} of {len(documents)} documents, {_size(client, chosen)}."
    notice = f"The licence of the Public DGS Corpus ({licence}):\n\n{terms}\n\n{size}\n"
    return Plan(folder, notice, fetchers, [name for name in fetchers if (folder / name).exists()])


def _documents(client: Client, site: str, videos: bool) -> list[dict[str, str]]:
    """For each document of the index page, the address of each file by its path in our folder."""
    index = site + "ling/start-name_en.html"
    documents: dict[str, dict[str, str]] = {}
    for url in (urljoin(index, link) for link in _Page(client.text(index)).links):
        for pattern in _DGS_FILES if videos else _DGS_FILES[:2]:
            if found := pattern.fullmatch(url.removeprefix(site)):
                documents.setdefault(found["id"], {})[found[0]] = url
    if not documents:
        raise SigndetError(
            f"{index}: links to no transcript. The site may have changed its layout."
        )
    return list(documents.values())


def _size(client: Client, documents: list[dict[str, str]]) -> str:
    """An estimate from a few of the documents, in words."""
    sampled = documents[:: ceil(len(documents) / _SIZE_SAMPLE)]
    size = sum(client.size(url) or 0 for document in sampled for url in document.values())
    if not size:
        return "of unknown size"
    return f"about {size * len(documents) / len(sampled) / 1e6:,.0f} MB"


def _release(client: Client, site: str) -> str | None:
    """Such as "3.0", from the DOI on the start page. A mirror may lack that page."""
    try:
        page = client.text(site + "ling/start_en.html")
    except SigndetError:
        return None
    found = re.search(r"10\.25592/dgs\.corpus-(\d+\.\d+)", page)
    return found[1] if found else None


_SIW_SITE = "https://raw.githubusercontent.com/mark-borg/Signing-in-the-Wild-dataset/HEAD/"
_GIGABYTES_A_VIDEO = 53 / 1122
_SIW_TERMS = (
    "Signing in the Wild (Borg and Camilleri 2019) is a list of YouTube videos with labels. The\n"
    "videos belong to those who uploaded them and show people who were not asked. YouTube's terms\n"
    "(https://www.youtube.com/t/terms) and your local law decide what you may download and keep."
)
_PAUSE = 5  # seconds between videos, as in the authors' code
_BLOCKED = re.compile(r"try again later|rate.limit|not a bot|captcha", re.I)
_GONE = re.compile(
    # "This content isn't available" can be the rate limit too, so it does not count as gone.
    r"HTTP Error 4(04|10)|Video unavailable(?!\. This content)|Private video|video is private"
    r"|removed|terminated|video is (not |no longer |un)available|in your country"
    r"|confirm your age|age.restricted|members",
    re.I,
)
_SILENT = logging.Logger("yt-dlp", logging.CRITICAL)


def video_urls(text: str) -> dict[str, str]:
    """Each video's address by its id. The published list has repeats and trailing blanks."""
    urls = {}
    for url in text.split():
        parts = urlsplit(url)
        name = parse_qs(parts.query).get("v", [Path(parts.path).stem])[0]
        if parts.scheme in ("http", "https") and re.fullmatch(r"[\w-]+", name):
            urls[name] = url
    return urls


def plan_siw(folder: Path, limit: int | None, site: str | None) -> Plan:
    require_extra("youtube", "Downloading Signing in the Wild", "yt_dlp")
    site, client = (site or _SIW_SITE).rstrip("/"), Client()
    listing = f"{site}/Signing_in_the_Wild_video_urls.txt"
    urls = video_urls(client.text(listing))
    if not urls:
        raise SigndetError(f"{listing}: lists no videos. Check the address.")
    chosen, truth = list(urls.items())[:limit], folder / "groundtruth.txt"
    present = {path.stem for path in folder.glob("videos/*") if is_video(path)}
    present |= {truth.name} if truth.exists() else set()
    fetchers = {truth.name: partial(client.fetch, f"{site}/{truth.name}", truth)}
    for name, url in chosen:
        fetchers[name] = partial(retrying, partial(_fetch_video, url, name, folder))
    gigabytes = len(chosen) * _GIGABYTES_A_VIDEO
    size = f"{len(chosen)} of {len(urls)} videos, up to about {gigabytes:.1f} GB."
    size += " Many are gone from YouTube; those are listed and skipped."
    return Plan(folder, f"{_SIW_TERMS}\n\n{size}\n", fetchers, present, _PAUSE)


def _fetch_video(url: str, name: str, folder: Path) -> None:
    from yt_dlp import YoutubeDL
    from yt_dlp.utils import DownloadError

    options = {
        "paths": {"home": str(folder / ".incomplete")},
        "outtmpl": f"{name}.%(ext)s",
        "format": "bv*[height<=?720]/b",  # one stream, so that no ffmpeg is needed to join two
        "skip_unavailable_fragments": False,
        "noplaylist": True,
        "cachedir": False,
        "retries": 0,
        "fixup": "never",
        "noprogress": True,
        "logger": _SILENT,
    }
    try:
        with YoutubeDL(options) as downloader:
            path = Path(downloader.extract_info(url)["requested_downloads"][0]["filepath"])
    except DownloadError as error:
        raise _failure(str(error)) from error
    try:
        Video(path).timing()
    except SigndetError as error:
        path.unlink()
        raise Unavailable("what arrived is not a whole video") from error
    give_name(path, folder / "videos" / path.name)


def _failure(text: str) -> Unavailable:
    """What an error of yt-dlp means. The rate limit, too, is worded as "Video unavailable"."""
    message = " ".join(text.removeprefix("ERROR: ").split())[:200]
    if _BLOCKED.search(text):
        return RateLimited(message, wait=3600)
    if "HTTP Error 429" in text:
        return RateLimited(message)
    return Unavailable(message, gone=bool(_GONE.search(text)))
