"""Signing in the Wild: labels from its authors' repository, videos from YouTube through yt-dlp."""

import logging
import re
from functools import partial
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from signdet.core.errors import SigndetError, require_extra
from signdet.corpora.downloads.http import Client, RateLimited, Unavailable, give_name, retrying
from signdet.corpora.downloads.plan import Plan
from signdet.formats.video import Video, is_video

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
