import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.io import savemat

from signdet import open_run
from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.features.precomputed import Precomputed
from signdet.formats import arrays
from signdet.formats.arrays import ArrayFile
from tests.support.arrays import FPS, features, write_array_corpus
from tests.support.files import edit, plain, write, write_video
from tests.support.running import BRIEF, json_of, only_run, result_of

OWN = ("dataset=custom", "dataset.root=corpus", "features=precomputed", "workers=1")
COMPLETE = *OWN, "dataset.complete=true"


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


def test_matlab_safetensors_and_axes_of_size_one(signdet):
    savemat("corpus/b.mat", {"preds": features(1), "name": "b"}, do_compression=True)
    save_file({"c": features(2), "d": features(3)[None]}, "corpus/all.safetensors")
    np.save("corpus/e.npy", features(4)[:, :, None, None])
    np.save("corpus/f.npy", features(5)[:, None])
    with h5py.File("corpus/g.mat", "w", userblock_size=512) as file:  # as version 7.3 has it
        file["preds"] = features(6).T
        file["preds"].attrs["MATLAB_class"] = "single"
    cells = {"b": "b.mat:preds", "c": "all.safetensors:c", "d": "all.safetensors:d", "g": "g.mat"}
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
        (features(2).T, "transposed"),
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


@pytest.mark.parametrize(
    "name",
    ["c.npy", "c.npz", *(f"pickle.{kind}" for kind in ("npy", "npz", "mat", "safetensors", "pt"))],
)
def test_nothing_is_unpickled(signdet, name):
    save = np.save if name == "c.npy" else np.savez
    save(f"corpus/{name}", np.array([[Trap()]]))
    if name.startswith("pickle"):
        Path("corpus", name).write_bytes(pickle.dumps(Trap()))
    edit("corpus/recordings.csv", "c.npy", name)

    assert name in signdet.fails("prepare", *OWN)
    assert not Path("unpickled").exists()


def test_an_array_that_changes_is_read_again(signdet):
    signdet("prepare", *OWN)
    np.save("corpus/c.npy", features(77))

    signdet("prepare", *OWN)

    assert features(77).tobytes() in stored()


def one_recording(values, fps, label, video_seconds=None):
    np.save("corpus/r.npy", values)
    video = ""
    if video_seconds:
        video = write_video("corpus/r.mp4", [plain(9)] * (5 * video_seconds), 5).name
    write("corpus/recordings.csv", f"recording,signer,features,fps,video\nr,a,r.npy,{fps},{video}")
    write("corpus/labels.csv", f"recording,start,end,label\nr,{label},signing")


def prepared_recording():
    (path,) = Path("data").rglob("recordings.jsonl")
    return json_of(path)


@pytest.mark.parametrize(
    ("shape", "fps", "video_seconds", "cause"),
    [
        ((256, 30), 1, None, "may be transposed"),
        ((256, 30), 1, 30, "is transposed"),
        ((750, 8), 12.5, 30, "about 25 would fit"),
        ((750, 8), 12.5, None, "Perhaps the rate is too low"),
    ],
)
def test_an_array_is_held_against_its_video_and_its_labels(
    signdet, shape, fps, video_seconds, cause
):
    one_recording(np.zeros(shape), fps, "1,29", video_seconds)

    assert cause in signdet.fails("prepare", *OWN)


def test_half_the_true_rate_is_refused_until_the_labels_show_that_it_is_right(signdet):
    edit("corpus/recordings.csv", "12.5", "6.25")

    assert "no array has a label in its second half" in signdet.fails("prepare", *COMPLETE)

    signdet("prepare", *OWN, "dataset.partial=true")
    edit("corpus/labels.csv", "rec_c,", "rec_c,19,20,other\nrec_c,")
    signdet("prepare", *COMPLETE)


def test_transposed_arrays_of_different_lengths_are_named_as_such(signdet):
    for seed, signer in enumerate("abcdefghij"):
        np.save(f"corpus/{signer}.npy", features(seed, width=100, seconds=8 + seed).T)

    assert "may be transposed" in signdet.fails("prepare", *OWN)


def test_an_array_whose_labels_fit_it_either_way_round_needs_a_label_at_its_end(signdet):
    one_recording(np.zeros((1024, 750)), 25, "1,29")

    assert "may be transposed" in signdet.fails("prepare", *COMPLETE)

    edit("corpus/labels.csv", "r,1,", "r,40,40.9,other\nr,1,")
    signdet("prepare", *COMPLETE)


def test_a_width_that_networks_give_leaves_no_doubt(signdet):
    one_recording(np.zeros((30, 16)), 1, "1,3")

    signdet("prepare", *COMPLETE)

    assert prepared_recording()["duration"] == 30


def test_arrays_that_are_shorter_than_their_videos_need_an_offset(signdet):
    # Windows of 16 frames in steps of one through 250 frames give 235 rows. One array is whole.
    one_recording(np.zeros((235, 4)), 25, "1,9", video_seconds=10)
    rows = ["recording,features,fps,video"]
    for name, length in (("a", 235), ("b", 235), ("c", 250)):
        np.save(f"corpus/{name}.npy", np.full((length, 4), ord(name)))
        rows.append(f"{name},{name}.npy,25,r.mp4")
    write("corpus/recordings.csv", "\n".join(rows))
    write("corpus/labels.csv", "recording,start,end,label\na,1,9,other\nb,1,9,other\nc,1,9,other")

    assert "which is about 0.30. If not, add features.offset=0" in signdet.fails("prepare", *OWN)

    signdet("prepare", *OWN, "features.offset=0")


def test_a_video_that_is_named_later_is_held_against_the_stored_array(signdet):
    one_recording(np.zeros((100, 4)), 10, "1,9")
    signdet("prepare", *OWN)
    one_recording(np.zeros((100, 4)), 10, "1,9", video_seconds=20)

    assert "its video lasts 20.0 s" in signdet.fails("prepare", *OWN)


def test_a_label_may_last_to_the_end_of_the_video_but_no_longer(signdet):
    # Windows of 16 frames in steps of 4 through 750 frames give 184 rows, which last 29.44 s.
    one_recording(np.zeros((184, 4)), 6.25, "25,30", video_seconds=30)

    signdet("prepare", *COMPLETE, "features.offset=0")

    assert prepared_recording()["spans"] == [{"start": 25, "end": 29.44, "label": "signing"}]
    edit("corpus/labels.csv", "25,30", "25,30.5")
    assert "a label ends at 30.5 s" in signdet.fails("prepare", *COMPLETE, "features.offset=0")


@pytest.mark.parametrize("step", [1, 4, 8, 16])
def test_an_offset_puts_each_row_at_the_middle_of_its_window(monkeypatch, step):
    monkeypatch.setattr(arrays, "_BLOCK_VALUES", 7)
    frame_times, fps = (np.arange(400) + 0.5) / 25, 25 / step
    windows = np.lib.stride_tricks.sliding_window_view(frame_times, 16)[::step]
    np.save("a.npy", windows.mean(axis=1, keepdims=True))  # each row holds the time that it shows
    extractor = Precomputed(offset=(16 - step) / 2 / 25)

    found = extractor.extract(Media(features=ArrayFile(Path("a.npy"), None, fps)), [])

    rows = np.full(found.length, np.nan)
    for block in found.blocks:
        rows[block.first : block.first + len(block.values)] = block.values[:, 0]
    row_times = (np.arange(400 // step) + 0.5) / fps
    np.testing.assert_allclose(rows, row_times.clip(0.32, 16 - 0.32), atol=1e-5)
    assert found.duration == pytest.approx(16)


def test_a_run_predicts_with_its_offset(signdet):
    signdet("train", *OWN, *BRIEF, "features.offset=0.4")
    frames = open_run(only_run()).frames("test")
    one = frames[frames.recording == frames.recording.iloc[0]]

    signdet(
        "predict", only_run(), f"corpus/{one.signer.iloc[0]}.npy", "--fps", FPS, "--out", "a.json"
    )

    assert len(one) == 125 + 2 * 5
    assert json_of("a.json")["probabilities"] == pytest.approx(list(one.probability), abs=1e-3)


@pytest.mark.parametrize("shape", [(12_000_000, 32), (32, 12_000_000), (1_000_000, 4096)])
def test_an_array_past_the_limits_is_refused_from_its_header(shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)  # reading any row would fail
    array = ArrayFile(Path("a.npz"), None, 25)

    for read in (array.shape, array.content):
        with pytest.raises(SigndetError, match="past the limit"):
            read()
