import errno
import fcntl
import os
from pathlib import Path

import pytest

from signdet.files import atomic, file_stems, locked
from signdet.memo import Memo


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
    path, memo = Path("source"), Memo(Path("memo"))
    path.write_text("one")
    before, dates = memo.digest(path), path.stat()

    while path.stat().st_ctime_ns == dates.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))

    assert memo.digest(path) != before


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
