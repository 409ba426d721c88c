import gzip
import io
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import signdet as api
from signdet.corpora.dgs import DgsCorpus
from signdet.corpora.downloads import video_urls
from signdet.system.cache import FileCache
from tests.support import files
from tests.support.running import json_of, rows_of

ARCHIVE, PATH = gzip.compress(os.urandom(400_000)), "/openpose/1_openpose.json.gz"


class Handler(BaseHTTPRequestHandler):
    """Serves `files` with ranges. `troubles` lists what goes wrong with each next GET of a path."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, content = self.server, self.server.files.get(self.path)
        waiting = server.troubles.get(self.path) if self.command == "GET" else None
        trouble, etag = waiting.pop(0) if waiting else None, f'"{hash(content)}"'
        server.asked.append((self.command, self.path, self.headers["Range"]))
        if content is None or isinstance(trouble, int):
            self.send_response(trouble or 404, server.reasons.get(self.path))
            self.send_header("Retry-After", "7")
            self.end_headers()
            return
        ranged = (
            self.headers["Range"]
            and self.headers["If-Range"] in (None, etag)
            and trouble != "no ranges"
        )
        first = int(self.headers["Range"][6:].partition("-")[0]) if ranged else 0
        self.send_response(206 if ranged else 200)
        if ranged:
            self.send_header("Content-Range", f"bytes {first}-{len(content) - 1}/{len(content)}")
        if trouble != "drop without length":
            self.send_header("Content-Length", str(len(content) - first))
        self.send_header("ETag", etag)
        self.send_header("Content-Type", "video/mp4" if self.path.endswith("mp4") else "text/plain")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(
                content[first : first + 100_000 if str(trouble).startswith("drop") else None]
            )

    do_HEAD = do_GET


@pytest.fixture
def server(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.url, server.troubles, server.asked, server.waits = (
        f"http://127.0.0.1:{server.server_port}",
        {},
        [],
        [],
    )
    server.reasons, server.pauses = {}, []  # yt-dlp quotes a refusal's reason, as it does YouTube's
    links = (
        "eaf/{}.eaf",
        "videos/{0}/{0}_1a1.mp4",
        "videos/{0}/{0}_1c.mp4",
        "openpose/{}_openpose.json.gz",
    )
    rows = [
        "".join(f'<td><a href="../{link.format(n)}">x</a></td>' for link in links) for n in "123"
    ]
    server.files = {f"/{link.format(n)}": ARCHIVE for link in links for n in "123"}
    server.files |= {f"/lists/{name}.txt": b"1_1a1\n" for name in ("train", "dev", "test")}
    server.files["/ling/license_en.html"] = b"<style>p{}</style><p>For research only.</p>"
    server.files["/ling/start-name_en.html"] = "".join(f"<tr>{row}</tr>" for row in rows).encode()
    server.files["/ling/start_en.html"] = b"<p>DOI: /10.25592/dgs.corpus-3.0</p>"
    server.siw = ("download", "siw", "siw", "--base-url", server.url, "--accept-terms")
    server.dgs = (
        "download",
        "dgs",
        "dgs",
        "--base-url",
        server.url,
        "--lists-url",
        f"{server.url}/lists",
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("signdet.corpora.http.sleep", server.waits.append)
    monkeypatch.setattr("signdet.corpora.downloads.sleep", server.pauses.append)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def visible(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("[!.]*") if p.is_file())


def test_terms_and_size_come_first_and_nothing_without_a_yes(signdet, server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\nyes\n"))

    assert "Nothing was downloaded" in signdet.fails(*server.dgs, "--limit", 2)
    assert "For research only." in signdet.out and "2 of 3 documents, about 2 MB" in signdet.out
    assert not Path("dgs").exists()

    signdet(*server.dgs, "--limit", 1, "--videos")
    assert visible("dgs") == [
        *(
            "eaf/1.eaf",
            PATH[1:],
            "release.json",
            "split/dev.txt",
            "split/test.txt",
            "split/train.txt",
        ),
        *("unavailable.csv", "videos/1/1_1a1.mp4"),
    ]


def test_python_never_asks_and_refuses_with_the_terms(server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    mirrors = {"base_url": server.url, "lists_url": f"{server.url}/lists"}
    del server.files["/eaf/1.eaf"]

    with pytest.raises(api.SigndetError, match=r"(?s)accept_terms=True.*For research only.*1 of 3"):
        api.download("dgs", "dgs", limit=1, **mirrors)
    with pytest.raises(api.SigndetError, match="accept_terms is 'no'"):
        api.download("dgs", "dgs", accept_terms="no", **mirrors)
    assert not Path("dgs").exists()

    done = api.download("dgs", "dgs", limit=1, accept_terms=True, **mirrors)

    # release.json, three lists, a transcript and its poses
    assert (done.files, done.unavailable, done.try_again) == (6, {"eaf/1.eaf": "HTTP 404"}, False)
    assert Path(f"dgs{PATH}").read_bytes() == ARCHIVE


def test_a_users_file_is_not_replaced_even_if_it_appears_during_the_download(server):
    mirrors = {"base_url": server.url, "lists_url": f"{server.url}/lists"}
    early, late = files.write("dgs/split/dev.txt", "mine"), Path("dgs/eaf/1.eaf")

    with pytest.raises(api.SigndetError, match=r"1\.eaf: is not from this download"):
        api.download("dgs", "dgs", confirm=lambda _: bool(files.write(late, "mine")), **mirrors)

    assert early.read_text() == late.read_text() == "mine"


def test_a_link_to_a_disk_that_is_not_mounted_stays_a_link(signdet, server, three_videos):
    link = Path("siw/videos/a.mp4")
    link.parent.mkdir(parents=True)
    link.symlink_to("unmounted/a.mp4")

    assert "a.mp4: is not from this download" in signdet.fails(*server.siw)
    assert link.is_symlink()


@pytest.mark.parametrize(
    "troubles", [["drop", "drop"], ["drop", "no ranges"], ["drop without length"], [429, 503]]
)
def test_a_file_arrives_whole_through_trouble(signdet, server, troubles):
    server.troubles[PATH] = list(troubles)

    signdet(*server.dgs, "--accept-terms", "--limit", 1)

    assert Path(f"dgs{PATH}").read_bytes() == ARCHIVE
    ranges = [asked for method, path, asked in server.asked if (method, path) == ("GET", PATH)]
    assert len(ranges) == len(troubles) + ("no ranges" not in troubles)
    assert bool(ranges[1]) == (troubles[0] == "drop")
    assert (server.waits == [7, 7]) == (troubles[0] == 429)


@pytest.mark.parametrize("changed", [False, True])
def test_what_fails_is_listed_looks_unfinished_and_is_resumed(signdet, server, changed):
    del server.files["/eaf/2.eaf"]
    server.troubles[PATH] = ["drop", *[503] * 4]

    assert "Run the same command again" in signdet.fails(*server.dgs, "--accept-terms")
    assert [list(row.values()) for row in rows_of("dgs/unavailable.csv")] == [
        [PATH[1:], "HTTP 503"],
        ["eaf/2.eaf", "HTTP 404"],
    ]
    assert PATH[1:] not in visible("dgs") and "eaf/3.eaf" in visible("dgs")

    server.asked.clear()
    server.files[PATH] = ARCHIVE[::-1] if changed else ARCHIVE
    assert "Unavailable: eaf/2.eaf" in signdet(*server.dgs, "--accept-terms")
    fetched = [(path, bool(asked)) for method, path, asked in server.asked if method == "GET"][3:]
    assert fetched == [(PATH, True), ("/eaf/2.eaf", False)]
    assert Path(f"dgs{PATH}").read_bytes() == server.files[PATH]


def test_siw_videos_come_through_yt_dlp(signdet, server, data):
    video = (data / "sample/videos/10445.mp4").read_bytes() + bytes(200_000)
    urls = "".join(f"{server.url}/{name}.mp4 \n" for name in ("-a", "gone", "-a", "b", "beyond"))
    server.files |= {
        "/-a.mp4": video,
        "/b.mp4": video,
        "/groundtruth.txt": b"-a 0 S\nb 0 n\ngone 0 S\n",
    }
    server.files["/Signing_in_the_Wild_video_urls.txt"] = urls.encode()
    server.troubles |= {"/-a.mp4": [None, "drop"], "/b.mp4": [429]}
    files.write("siw/videos/notes.txt", "")

    output = signdet(*server.siw, "--limit", 3)

    assert "3 of 4 videos" in output and "Unavailable: gone" in output
    assert [Path(f"siw/videos/{name}.mp4").read_bytes() for name in ("-a", "b")] == [video] * 2
    assert visible("siw/videos") == ["-a.mp4", "b.mp4", "notes.txt"]


@pytest.fixture
def three_videos(server):
    video = files.write_video("clip.mp4", [files.plain(9)] * 10).read_bytes()
    server.files |= {f"/{name}.mp4": video for name in "abc"} | {"/groundtruth.txt": b"a 0 S\n"}
    urls = "".join(f"{server.url}/{name}.mp4\n" for name in ("gone", *"abc"))
    server.files["/Signing_in_the_Wild_video_urls.txt"] = urls.encode()


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (403, "Video unavailable. This content isn't available, try again later."),
        (403, "Sign in to confirm you're not a bot."),
        (429, "Too Many Requests"),
    ],
)
def test_a_rate_limit_stops_the_download_and_it_resumes(
    signdet, server, three_videos, status, reason
):
    server.troubles["/b.mp4"], server.reasons["/b.mp4"] = [status] * 99, reason

    message = signdet.fails(*server.siw)

    assert "limiting downloads" in message and "2 file(s) are still to come" in message
    assert visible("siw") == ["groundtruth.txt", "videos/a.mp4"]
    assert "/c.mp4" not in [path for _, path, _ in server.asked]
    assert server.pauses == [5, 5, 5]

    server.troubles.clear()
    server.asked.clear()
    signdet(*server.siw)
    assert visible("siw/videos") == ["a.mp4", "b.mp4", "c.mp4"]
    assert [row["file"] for row in rows_of("siw/unavailable.csv")] == ["gone"]
    assert "/gone.mp4" not in [path for _, path, _ in server.asked]

    server.files["/gone.mp4"] = server.files["/a.mp4"]  # a new download asks for it again
    signdet(*server.siw)
    assert "gone.mp4" in visible("siw/videos") and rows_of("siw/unavailable.csv") == []


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        ("Sign in to confirm your age. This video may be inappropriate for some users.", 0),
        ("Join this channel to get access to members-only content like this video.", 0),
        ("The uploader has not made this video available in your country", 0),
        ("Video unavailable", 0),
        ("Video unavailable. This content isn't available.", 1),
        ("Forbidden", 1),
    ],
)
def test_only_a_refusal_that_may_pass_asks_for_another_try(
    signdet, server, three_videos, reason, code
):
    server.troubles["/b.mp4"], server.reasons["/b.mp4"] = [403] * 99, reason

    assert signdet.run(*server.siw) == code

    assert visible("siw/videos") == ["a.mp4", "c.mp4"]
    assert reason[:20] in rows_of("siw/unavailable.csv")[1]["reason"]


def test_the_dgs_site_is_left_alone_once_it_keeps_asking_for_fewer_requests(signdet, server):
    server.troubles[PATH] = [429] * 5

    assert "limiting downloads" in signdet.fails(*server.dgs, "--accept-terms")
    assert "eaf/2.eaf" not in visible("dgs")


def test_the_release_is_recorded_and_never_mixed_with_another(signdet, server):
    assert "Release 3.0" in signdet(*server.dgs, "--accept-terms", "--limit", 1)
    assert json_of("dgs/release.json") == {"release": "3.0", "address": f"{server.url}/"}
    for name in ("dev", "test"):
        files.write(f"dgs/split/{name}.txt", f"{name}_1a1\n")
    corpus = DgsCorpus(root="dgs", labels="translations")
    assert "Release 3.0" in corpus.scan(FileCache(Path("cache"))).remarks[0]

    server.files["/ling/start_en.html"] = b"<p>DOI: 10.25592/dgs.corpus-4.0</p>"

    assert "holds Release 3.0" in signdet.fails(*server.dgs, "--accept-terms")
    assert "eaf/2.eaf" not in visible("dgs")


def test_a_mirror_that_names_no_release_is_recorded_by_its_address(signdet, server):
    del server.files["/ling/start_en.html"]

    signdet(*server.dgs, "--accept-terms", "--limit", 1)

    assert json_of("dgs/release.json") == {"release": None, "address": f"{server.url}/"}


def test_a_users_own_list_of_unavailable_files_is_kept(signdet, server):
    own = files.write("dgs/unavailable.csv", "my notes\n")
    del server.files["/eaf/1.eaf"]

    output = signdet(*server.dgs, "--accept-terms", "--limit", 1)

    assert own.read_text() == "my notes\n" and "unavailable.csv is kept" in signdet.err
    assert "Unavailable: eaf/1.eaf" in output


def test_the_published_list_has_its_known_videos(data):
    urls = video_urls((data / "siw/Signing_in_the_Wild_video_urls.txt").read_text())

    assert (len(urls), sum(name.startswith("-") for name in urls)) == (1122, 141)


def test_the_detector_comes_from_its_address_or_not_at_all(signdet, server, data):
    command = ("download", "detector", "detector", "--base-url", f"{server.url}/py/")
    assert "--file" in signdet.fails(*command) and not Path("detector").exists()
    server.files["/py/model.h5"] = (data / "published-detector/model.h5").read_bytes()
    server.troubles["/py/model.h5"] = ["drop"]

    signdet(*command)

    signdet("predict", "detector", files.write_pose("a.pose", files.skeleton()), "--out", "a.json")
    assert json_of("a.json")["segments"] == [] and "not the one" not in signdet.err
