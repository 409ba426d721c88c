"""The Public DGS Corpus, from its index page."""

import re
from functools import partial
from html.parser import HTMLParser
from math import ceil
from pathlib import Path
from urllib.parse import urljoin

from signdet.core.errors import SigndetError
from signdet.corpora.dgs import RELEASE_FILE, release_in
from signdet.corpora.downloads.http import Client
from signdet.corpora.downloads.plan import Plan
from signdet.formats.columns import PARTITIONS
from signdet.system.files import write_json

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
