import fcntl
import os
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

from signdet.core.errors import SigndetError
from signdet.features.base import Block, Features
from signdet.preparation import store as module
from signdet.preparation.store import FeatureStore, header_of, write_features
from signdet.system.cache import FileCache

ROWS = (np.arange(20 * 4096) % 999).reshape(20, 4096).astype(np.float16)


def inspect(path):
    return header_of(path, FileCache(None))


def stored(length=10_000, values=ROWS):
    path = Path("a.h5")
    write_features(path, Features(25, length / 25, length, (), iter([Block(40, values)])), "k", "a")
    return path, FeatureStore({"a": path}, {"a": inspect(path)})


def test_rows_that_were_not_computed_take_no_room_and_cannot_be_read_by_mistake():
    path, store = stored()

    np.testing.assert_array_equal(store.read("a", 40, 60), ROWS)
    assert path.stat().st_size < 1.5 * ROWS.nbytes
    with pytest.raises(SigndetError, match="never computed"):
        store.read("a", 39, 59)
    with h5py.File(path, locking=False) as file:
        assert (file["features"].shape, file.attrs["fps"]) == ((10_000, 4096), 25)
        assert np.isnan(file["features"][:40]).all()


def test_features_that_are_not_finite_are_never_stored():
    with pytest.raises(SigndetError, match="not finite"):
        stored(values=ROWS + np.nan)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("room", [0, 1000, 10**6])  # for no dataset, for one, and for both
def test_rows_are_the_same_from_the_file_and_from_memory(monkeypatch, room):
    monkeypatch.setattr(module, "_MOST_KEPT_BYTES", room)
    random, path = np.random.default_rng(0), Path("a.h5")
    values, points = random.random((50, 3), "f"), random.random((50, 3, 2), "f")
    write_features(path, Features(25, 2.4, 60, (), iter([Block(3, values, points)])), "k", "a")
    store = FeatureStore({"a": path}, {"a": inspect(path)})

    for name, expected in [("features", values), ("points", points)] * 2:
        rows = store.read("a", 10, 53, name)

        np.testing.assert_array_equal(rows, expected[7:])
        rows[:] = 0  # a caller may change what it gets


def test_a_flipped_bit_anywhere_in_a_file_is_noticed_or_harmless():
    path, values = Path("a.h5"), np.arange(12, dtype="f").reshape(6, 2)
    blocks = iter([Block(1, values)])
    write_features(path, Features(25, 0.4, 10, ("a", "b"), blocks, [(2, 4)]), "k", "a")
    whole, header = path.read_bytes(), inspect(path)
    assert (header.points, header.computed, header.nobody) == (("a", "b"), ((1, 7),), ((2, 4),))

    for place in np.flatnonzero(np.frombuffer(whole, np.uint8)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])

        if (found := inspect(path)) is not None:
            assert found == header
            assert np.array_equal(FeatureStore({"a": path}, {"a": found}).read("a", 1, 7), values)


def test_damage_that_is_found_during_a_run_makes_the_next_run_check_the_file_again():
    path, store = stored()
    content = bytearray(path.read_bytes())
    content[content.index(ROWS[10].tobytes())] ^= 1
    path.write_bytes(content)
    os.utime(path, (0, 0))

    with pytest.raises(SigndetError, match="cannot be read"):
        store.read("a", 40, 60)
    assert path.stat().st_mtime > 0


def test_a_file_that_was_computed_anew_during_a_run_is_refused():
    path, store = stored()
    store.read("a", 40, 41)
    write_features(path, Features(25, 400, 10_000, (), iter([Block(40, ROWS + 1)])), "other", "a")

    with pytest.raises(SigndetError, match="computed anew"):
        store.read("a", 40, 41)


def test_no_file_stays_open_for_a_forked_worker_to_share():
    path, store = stored()

    store.read("a", 40, 60)

    assert str(path.resolve()) not in [file.path for file in psutil.Process().open_files()]


def test_reading_takes_no_hdf5_lock():
    path, store = stored()

    with path.open() as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        with pytest.raises(BlockingIOError):
            h5py.File(path, locking=True)
        assert inspect(path).length == 10_000
        np.testing.assert_array_equal(store.read("a", 40, 60), ROWS)
