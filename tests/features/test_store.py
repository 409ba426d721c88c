import fcntl
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest

from signdet.core.errors import SigndetError
from signdet.features.base import Block, Features
from signdet.preparation.store import FeatureStore, inspect, write_features

ROWS = (np.arange(20 * 4096) % 999).reshape(20, 4096).astype(np.float16)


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


def test_any_rows_are_those_that_h5py_reads():
    random = np.random.default_rng(0)
    values, points = random.random((500, 137), "f"), random.random((500, 137, 2), "f")
    blocks = [Block(first, values[:n], points[:n]) for first, n in ((3, 500), (900, 100))]
    write_features(Path("a.h5"), Features(25, 40, 1000, (), iter(blocks)), "k", "a")
    store = FeatureStore({"a": Path("a.h5")}, {"a": inspect(Path("a.h5"))})

    with h5py.File("a.h5", locking=False) as file:
        for low, high in [(3, 504), (900, 1001)] * 100:
            first, stop = sorted(random.choice(range(low, high), 2, replace=False).tolist())
            for name in ("features", "points"):
                assert np.array_equal(store.read("a", first, stop, name), file[name][first:stop])
            for dtype in (np.float32, np.float64):
                room = np.empty((stop - first, 137), dtype)
                store.read("a", first, stop, out=room)
                assert np.array_equal(room, file["features"][first:stop])


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"compression": "gzip", "fletcher32": True},
        {"shuffle": True},
        {"chunks": (4, 100), "fletcher32": True},
    ],
)
def test_a_file_that_was_repacked_during_a_run_gives_the_same_rows(layout):
    path, store = stored(length=60)
    store.read("a", 40, 41)
    with h5py.File(path, "r+") as file:
        file.create_dataset("features", data=file.pop("features")[()], **layout)

    np.testing.assert_array_equal(store.read("a", 45, 60), ROWS[5:])


@pytest.mark.parametrize("read_before", [False, True])
def test_a_flipped_bit_is_noticed_in_a_file_that_was_whole_when_the_job_began(read_before):
    path, store = stored()
    if read_before:
        store.check(["a"])
    content = bytearray(path.read_bytes())
    content[content.index(ROWS[10].tobytes())] ^= 1
    path.write_bytes(content)

    with pytest.raises(SigndetError, match="cannot be read"):
        store.read("a", 50, 51)


def test_a_file_that_was_computed_anew_during_a_run_is_refused():
    path, store = stored()
    store.check(["a"])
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
