"""The caches believe only what is whole."""

import os
from pathlib import Path

import pytest

from signdet.system import cache
from signdet.system.cache import FileCache, cached_file, is_cached


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNDET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/computed"


def take(key, content=b"0123456789"):
    with cached_file(key, ".bin", lambda path: path.write_bytes(content)) as path:
        return path.read_bytes()


def test_a_file_is_made_once_for_each_key():
    assert not is_cached("a", ".bin")
    assert [take("a", b"first"), take("a", b"second"), take("b", b"b")] == [b"first"] * 2 + [b"b"]
    assert is_cached("a", ".bin")


@pytest.mark.parametrize("suffix", [".bin", ".checksum"])
@pytest.mark.parametrize("damaged", [b"01234\xff\x00789", b"01234", b"", None])
def test_a_damaged_file_is_made_again(folder, suffix, damaged):
    take("a")
    (file,) = folder.glob(f"*{suffix}")
    file.unlink() if damaged is None else file.write_bytes(damaged)

    assert take("a", b"again") == b"again"
    assert take("a", b"not a third time") == b"again"


def test_a_cache_that_cannot_be_written_to_only_costs_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SIGNDET_CACHE", str(tmp_path / "file"))

    assert [take("a", b"first"), take("a", b"second")] == [b"first", b"second"]


def test_taking_files_does_not_list_the_cache_each_time(folder, monkeypatch):
    take("first")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path)) or scandir(path))

    for key in ("first", "second", "third"):
        take(key)

    assert folder not in listed


def test_a_full_cache_drops_the_file_that_was_used_longest_ago(folder, monkeypatch):
    for key in "abc":
        take(key, bytes(1000))
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    monkeypatch.setattr(cache, "_MOST_BYTES", 2500)
    monkeypatch.setattr(cache, "_BYTES_BETWEEN_TRIMS", 5 * cache._BYTES_FOR_A_MARK)

    take("a")
    take("d", bytes(1))
    assert all(is_cached(key, ".bin") for key in "abcd")  # too little is new to list the cache
    take("e", bytes(1000))

    assert [is_cached(key, ".bin") for key in "abcde"] == [True, False, False, True, True]


@pytest.mark.parametrize(
    "damage", [lambda text: text.replace("12.5", "17.5"), lambda _: "17.5", lambda _: "[1, 2]"]
)
def test_a_fact_that_was_damaged_but_is_still_json_is_computed_again(tmp_path, damage):
    source, facts = tmp_path / "source", FileCache(tmp_path / "facts")
    source.touch()
    assert facts.about(source, "seconds", lambda: 12.5) == 12.5
    assert facts.about(source, "seconds", lambda: 0) == 12.5
    (entry,) = (tmp_path / "facts").iterdir()
    entry.write_text(damage(entry.read_text()))

    assert facts.about(source, "seconds", lambda: 13.0) == 13.0
