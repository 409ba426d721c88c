import errno
import fcntl
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from signdet.core.errors import SigndetError
from signdet.system.cache import FileCache
from signdet.system.files import atomic, file_stems, locked, remove_abandoned_partials
from signdet.system.outputs import RECORD, Origin, Outputs, entry_of, real_place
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


def test_what_a_killed_writer_left_is_cleared_but_not_a_file_that_is_being_written():
    killed = "with atomic(Path('a')) as partial: partial.touch(); os._exit(0)"
    imports = "import os; from pathlib import Path; from signdet.system.files import atomic"
    subprocess.run([sys.executable, "-c", f"{imports}\n{killed}"], check=True)
    assert len(contents(".")) == 1

    with atomic(Path("b" * 255)) as partial:  # the longest name that there can be
        partial.write_text("new")
        remove_abandoned_partials(Path())

    assert contents(".") == {"b" * 255: b"new"}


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
    assert outputs.owns(path) == (history == "ours")

    if needs == "nothing" or (needs == "force" and force):
        outputs.check(path)
        outputs.write({path: saying("new")})
        assert path.read_text() == "new" and outputs.owns(path)
    else:
        with pytest.raises(SigndetError):
            outputs.check(path)
        with pytest.raises(SigndetError):
            outputs.write({Path("b.csv"): saying("new"), path: saying("new")})
        assert contents(".") == before


@pytest.mark.parametrize(
    ("path", "digest", "named", "needs"),
    [
        ("moved.mp4", "same", False, "nothing"),
        ("a.mp4", "other", False, "force"),
        ("b.mp4", "other", True, "force"),
        ("b.mp4", "other", False, "another name"),
    ],
)
@pytest.mark.parametrize("force", [False, True])
def test_an_output_belongs_to_its_input(path, digest, named, needs, force):
    out, first = Path("out/a.png"), Origin(real_place(Path("a.mp4")), "same")
    Outputs("one", origin=first).write({out: saying("old")})
    second = Origin(real_place(Path(path)), digest)
    outputs = Outputs("one", force, named=[out] if named else [], origin=second)

    if needs == "nothing" or (needs == "force" and force):
        outputs.write({out: saying("new")})
        assert (out.read_text(), entry_of(out).origin) == ("new", second)
    else:
        with pytest.raises(SigndetError, match=r"made from another input, .*a\.mp4"):
            outputs.write({out: saying("new")})
        outputs.remove([out])
        assert out.read_text() == "old"


def test_a_folder_as_the_input_is_known_by_its_place_also_after_it_is_renamed():
    def write_from(folder, out, text):
        Outputs("one", origin=Origin(real_place(Path(folder)))).write({Path(out): saying(text)})

    Path("runs").mkdir()
    write_from("runs", "runs/report", "old")
    shutil.move("runs", "study")

    write_from("study", "study/report", "new")
    with pytest.raises(SigndetError, match="another input"):
        write_from("other", "study/report", "other")
    assert Path("study/report").read_text() == "new"


def test_a_folder_has_one_record_which_moves_with_it():
    names, origin = ["a", "b", os.fsdecode(b"m\xfcller")], Origin(real_place(Path("lab/v")), "x")
    Outputs("one", origin=origin).write({Path("lab/out", name): saying("old") for name in names})

    shutil.move("lab", "moved ?#%20")

    folder = Path("moved ?#%20/out")
    assert set(contents(folder)) == {*names, RECORD, f"{RECORD}.lock"}
    assert all(Outputs("one").owns(folder / name) for name in names)
    assert entry_of(folder / "a").origin.path == folder.resolve().parent / "v"


def test_whoever_may_write_to_a_folder_may_write_to_its_record():
    Path("shared").mkdir()
    Path("shared").chmod(0o770)

    Outputs("one").write({Path("shared/a"): saying("old")})

    assert {path.stat().st_mode & 0o777 for path in Path("shared").glob(".*")} == {0o660}


def test_a_damaged_record_costs_no_output():
    path, outputs = Path("a"), Outputs("one", force=True)
    outputs.write({path: saying("old")})
    write(RECORD, "junk" * 100)

    with pytest.raises(SigndetError, match=r"is damaged .* Delete it"):
        outputs.write({path: saying("new")})
    Path(RECORD).unlink()
    with pytest.raises(SigndetError, match="is not from"):
        outputs.write({path: saying("new")})
    assert path.read_text() == "old"


def test_of_several_writers_at_once_each_name_goes_to_one_and_no_entry_is_lost():
    paths = [Path(f"out/{number}") for number in range(8)]

    def write_all(name):
        outputs, won = Outputs("one", True, origin=Origin(real_place(Path(name)), name)), []
        for path in paths:
            with suppress(SigndetError):
                outputs.write({path: saying(name)})
                won.append((path, name))
        return won

    with ThreadPoolExecutor(4) as pool:
        winners = sorted(pair for won in pool.map(write_all, "abcd") for pair in won)

    assert winners == [(path, path.read_text()) for path in paths]
    assert winners == [(path, entry_of(path).origin.digest) for path in paths]


def test_a_file_that_changes_while_we_add_to_it_is_not_replaced():
    path = write("a.eaf", "old")

    def add_to_it(partial):
        partial.write_text(f"{path.read_text()} and new")
        path.write_text("saved meanwhile")

    with pytest.raises(SigndetError, match="changed meanwhile"):
        Outputs("one", force=True, extended=path).write({path: add_to_it})
    assert path.read_text() == "saved meanwhile"


def test_no_file_is_replaced_until_all_are_whole():
    first, second, outputs = Path("first"), Path("second"), Outputs("one")
    outputs.write({first: saying("old"), second: saying("old")})
    before = contents(".")

    with pytest.raises(OSError) as caught, full_disk():
        outputs.write({first: saying("new"), second: saying("x" * 9999)})

    assert caught.value.filename == "second"
    assert contents(".") == before


@pytest.mark.parametrize("author", ["we", "the user"])
def test_a_stop_just_before_a_file_is_replaced_leaves_it_with_its_author(monkeypatch, author):
    path = Path("a")
    if author == "we":
        Outputs("one").write({path: saying("old")}, {path: {"found": "old"}})
    path.write_text("old")

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop)
        Outputs("one", True, [path]).write({path: saying("new")}, {path: {"found": "new"}})

    entry = entry_of(path)
    assert entry.details == {"found": "old"} if author == "we" else entry is None
    assert Outputs("one").owns(path) == (author == "we")


def test_a_link_stays_a_link_and_its_target_keeps_its_mode():
    target, link = write("shared/a.csv", "old"), Path("a.csv")
    target.chmod(0o640)
    link.symlink_to(target)

    Outputs("one", force=True, named=[link]).write({link: saying("new")})

    assert link.is_symlink() and Outputs("one").owns(link)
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
