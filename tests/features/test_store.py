import multiprocessing
from pathlib import Path

import h5py
import numpy as np
import pytest

from signdet.errors import SigndetError
from signdet.features.base import Block, Features
from signdet.features.store import FeatureStore, inspect, write_features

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


def test_a_forked_worker_opens_the_file_for_itself():
    _, store = stored()
    store.read("a", 40, 41)
    inherited = store._open["a", "features"]

    def worker():
        assert (store.read("a", 40, 60) == ROWS).all()
        assert store._open["a", "features"] is not inherited

    child = multiprocessing.get_context("fork").Process(target=worker)
    child.start()
    child.join()
    assert child.exitcode == 0
