import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest

from signdet import open_run
from tests.support.arrays import FPS, features, write_array_corpus
from tests.support.files import edit, write
from tests.support.running import BRIEF, json_of, only_run, result_of

OWN = ("dataset=custom", "dataset.root=corpus", "features=precomputed", "workers=1")


@pytest.fixture(autouse=True)
def corpus(in_a_folder_of_its_own):
    write_array_corpus("corpus")


def stored():
    rows = []
    for path in Path("data").rglob("features/*.h5"):
        with h5py.File(path) as file:
            rows.append(file["features"][:].tobytes())
    return sorted(rows)


def test_every_kind_of_file_gives_the_same_features(signdet):
    np.savez("corpus/all.npz", b=features(1), c=features(2))
    np.savez_compressed("corpus/d.npz", features(3).astype(">f8"))
    np.save("corpus/f.npy", np.asfortranarray(features(5)))
    with h5py.File("corpus/all.h5", "w") as file:
        file["videos/e/i3d"], file["times"] = features(4), np.arange(3)
    cells = {"b": "all.npz:b", "c": "all.npz:c", "d": "d.npz", "e": "all.h5:videos/e/i3d"}
    for signer, cell in cells.items():
        edit("corpus/recordings.csv", f"{signer}.npy", cell)

    signdet("prepare", *OWN)

    assert stored() == sorted(features(seed).tobytes() for seed in range(10))


def test_they_go_through_train_evaluate_and_predict(signdet):
    signdet("train", *OWN, *BRIEF, "optimizer.lr=0.03")
    run = only_run()
    frames = open_run(run).frames("test")
    one = frames[frames.recording == frames.recording.iloc[0]]
    write_array_corpus("other", signers="klm", first_seed=50)
    np.savez("two.npz", first=np.load(f"corpus/{one.signer.iloc[0]}.npy"), second=features(99))

    signdet("evaluate", run, "dataset=custom", "dataset.root=other", "output_dir=scored")
    signdet("predict", run, "two.npz:first", "--fps", FPS, "--out", "a.json")

    assert result_of(only_run("scored"))["partitions"]["test"]["accuracy"] > 0.9
    assert json_of("a.json")["probabilities"] == pytest.approx(list(one.probability), abs=1e-3)
    assert "--fps" in signdet.fails("predict", run, "corpus/a.npy", "--out", "b.json")
    signdet("predict", run, "other", "two.npz:second", "--fps", FPS, "--out", "all")
    assert {path.stem for path in Path("all").glob("*.json")} == {"k", "l", "m", "two-second"}
    np.save("narrow.npy", features(0, width=5))
    message = signdet.fails("predict", run, "narrow.npy", "--fps", FPS, "--out", "b.json")
    assert "narrow.npy" in message and "7" in message


def with_nan():
    values = features(2)
    values[40, 3] = np.nan
    return values


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (features(2)[:, 0], "shape (125,)"),
        (features(2)[:, :, None].repeat(2, axis=2), "shape (125, 7, 2)"),
        (features(2).T, "rec_c"),
        (features(2, width=9), "9"),
        (with_nan(), "row 40"),
        (features(2).astype(np.float64) * 1e300, "row 0"),
        (features(2)[:30], "2.4"),
        (features(2)[:0], "shape (0, 7)"),
        (features(2).astype(str), "numbers"),
    ],
)
def test_a_wrong_array_names_its_recording(signdet, values, message):
    np.save("corpus/c.npy", values)

    said = signdet.fails("train", *OWN)

    assert message in said and "rec_c" in said


@pytest.mark.parametrize(
    ("cell", "message"),
    [("c.npy,", "fps"), ("all.npz,12.5", "left, right"), ("all.npz:up,12.5", "left, right")],
)
def test_a_missing_rate_or_key_names_its_recording(signdet, cell, message):
    np.savez("corpus/all.npz", left=features(2), right=features(20))
    edit("corpus/recordings.csv", "c.npy,12.5", cell)

    said = signdet.fails("prepare", *OWN)

    assert message in said and "rec_c" in said


class Trap:
    def __reduce__(self):
        return write, ("unpickled", "")


@pytest.mark.parametrize("name", ["c.npy", "c.npz", "pickle.npy", "pickle.npz"])
def test_nothing_is_unpickled(signdet, name):
    save = np.save if name == "c.npy" else np.savez
    save(f"corpus/{name}", np.array([[Trap()]]))
    if name.startswith("pickle"):
        Path("corpus", name).write_bytes(pickle.dumps(Trap()))
    edit("corpus/recordings.csv", "c.npy", name)

    assert "rec_c" in signdet.fails("prepare", *OWN)
    assert not Path("unpickled").exists()


def test_an_array_that_changes_is_read_again(signdet):
    signdet("prepare", *OWN)
    np.save("corpus/c.npy", features(77))

    signdet("prepare", *OWN)

    assert features(77).tobytes() in stored()
