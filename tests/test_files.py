import errno
import fcntl
import hashlib
import os
from pathlib import Path

import pytest

from signdet.core.errors import SigndetError
from signdet.system.cache import FileCache
from signdet.system.files import atomic, file_stems, locked
from signdet.system.outputs import Outputs, is_ours, keeping_edits
from tests.support.files import plain, write, write_video
from tests.support.outputs import contents, full_disk


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    path = Path("out/file")
    path.parent.mkdir()
    path.write_text("old")

    with pytest.raises(RuntimeError), atomic(path) as partial:
        partial.write_text("half")
        raise RuntimeError

    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("file", "old")]


def test_no_id_leaves_its_folder_and_no_two_share_a_file():
    ids = ["../up", "/abs", "a/b", "a_b", "a-b", "Ab", "aB", "..", "ü", "u\u0308", "x" * 300, "NUL"]

    stems = file_stems([*ids, "07472", "-x3"])

    assert len({stem.casefold() for stem in stems.values()}) == len(stems)
    assert all(
        Path(stem).name == stem and stem[0] != "." and len(stem) < 200 for stem in stems.values()
    )
    assert (stems["07472"], stems["-x3"]) == ("07472", "-x3")
    assert stems["NUL"] != "NUL"


def test_an_edit_that_keeps_size_and_date_is_noticed():
    path, cache = Path("source"), FileCache(Path("cache"))
    path.write_text("one")
    before, dates = cache.digest(path), path.stat()

    while path.stat().st_ctime_ns == dates.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))

    assert cache.digest(path) != before


def test_a_lock_is_exclusive():
    with locked(Path("lock")) as first, locked(Path("lock"), wait=False) as second:
        assert (first, second) == (True, False)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_work_goes_on_where_the_file_system_has_no_locks(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)

    with locked(Path("lock"), wait=False) as free:
        assert free


def saying(text):
    return lambda path: path.write_text(text)


@pytest.mark.parametrize(
    ("history", "named", "needs"),
    [
        ("ours", False, "nothing"),
        ("edited", False, "force"),
        ("the user's", True, "force"),
        ("the user's", False, "another name"),
        ("another command's", False, "another name"),
    ],
)
@pytest.mark.parametrize("force", [False, True])
def test_what_it_takes_to_replace_a_file(history, named, needs, force):
    path = Path("a.csv")
    if history != "the user's":
        Outputs("other" if history == "another command's" else "one").write({path: saying("old")})
    if history in ("edited", "the user's"):
        path.write_text("work")
    outputs, before = Outputs("one", force, named=[path] if named else []), contents(".")
    assert is_ours(path) == (history in ("ours", "another command's"))

    if needs == "nothing" or (needs == "force" and force):
        outputs.check(path)
        outputs.write({path: saying("new")})
        assert path.read_text() == "new" and is_ours(path)
    else:
        with pytest.raises(SigndetError):
            outputs.check(path)
        with pytest.raises(SigndetError):
            outputs.write({Path("b.csv"): saying("new"), path: saying("new")})
        assert contents(".") == before


def test_a_receipt_of_release_0_2_0_counts():
    path = write("a.csv", "old")
    write(".a.csv.written", hashlib.sha256(b"old").hexdigest()[:32])

    Outputs("split").write({path: saying("new")})

    assert path.read_text() == "new"


def test_no_file_is_replaced_until_all_are_whole():
    first, second, outputs = Path("first"), Path("second"), Outputs("one")
    outputs.write({first: saying("old"), second: saying("old")})
    before = contents(".")

    with pytest.raises(OSError) as caught, full_disk():
        outputs.write({first: saying("new"), second: saying("x" * 9999)})

    assert caught.value.filename == "second"
    assert contents(".") == before


def test_a_file_stays_ours_if_we_are_stopped_just_before_replacing_it():
    path, outputs = Path("a"), Outputs("one")
    outputs.write({path: saying("old")})

    outputs.approve({path: write("never-moved", "new")})

    assert is_ours(path)


def test_a_link_stays_a_link_and_its_target_keeps_its_mode():
    target, link = write("shared/a.csv", "old"), Path("a.csv")
    target.chmod(0o640)
    link.symlink_to(target)

    with keeping_edits(link, force=True) as partial:
        partial.write_text("new")

    assert link.is_symlink() and is_ours(link) and is_ours(target)
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("split t.csv --out link.csv --force", "is also an input"),
        ("split t.csv --signers mine.csv --out mine.csv --force", "is also an input"),
        ("split t.csv --out videos --force", "is a folder"),
        ("split t.csv --out mine.csv/a.csv", "is a file, not a folder"),
        ("signers videos --truth mine.csv --out mine.csv --force", "is also an input"),
        ("signers videos --out videos/a.mp4 --force", "is also an input"),
        ("signers videos --out mine.csv --sheet new.html", "mine.csv: was edited"),
        ("signers videos --out new.csv --sheet mine.html", "mine.html: was edited"),
        ("signers videos --out new --sheet videos/../new", "two outputs"),
        ("signers videos --out new.csv --min-samples 3", "belongs to --method dbscan"),
        ("export run --out new.csv --weights w", "needs no model"),
    ],
)
def test_a_command_refuses_before_it_changes_anything(signdet, command, message):
    for name in ("t.csv", "mine.csv", "mine.html"):
        write(name, "recording,signer\na,x\nb,y\nc,z\n")
    Path("link.csv").symlink_to("t.csv")
    write_video("videos/a.mp4", [plain(9)] * 3)
    before = contents(".")

    assert message in signdet.fails(*command.split())
    assert contents(".") == before
