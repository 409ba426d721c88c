import shutil
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
import pytest
from pose_format import Pose
from scipy.special import expit, softmax

import signdet as package
from signdet.core.errors import SigndetError
from signdet.formats.elan import read_eaf
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import BODY_25, HOLISTIC, OPENPOSE, select
from tests.support import files
from tests.support.corpora import custom_corpus, dgs_corpus, prepared_recordings
from tests.support.dgs import whole_corpus
from tests.support.running import BRIEF, needs_mediapipe, only_run, result_of, rows_of


def keras_by_hand(data, features):
    """The equations of Keras's LSTM and dense layer, on the weights as the file has them."""
    with h5py.File(data / "published-detector/model.h5", locking=False) as file:
        cell, dense = file["model_weights/lstm/lstm/lstm_cell"], file["model_weights/dense/dense"]
        kernel, again, bias = (cell[f"{n}:0"][()] for n in ("kernel", "recurrent_kernel", "bias"))
        head, head_bias = dense["kernel:0"][()], dense["bias:0"][()]
    hidden, memory, found = np.zeros(64), np.zeros(64), []
    for row in features:
        enter, keep, new, leave = np.split(row @ kernel + hidden @ again + bias, 4)
        memory = expit(keep) * memory + expit(enter) * np.tanh(new)
        hidden = expit(leave) * np.tanh(memory)
        found.append(softmax(hidden @ head + head_bias)[1])
    return np.array(found)


def flow(points, fps):
    """Of frames x 25 x (x, y), with NaN for a missing point."""
    points = points / np.nanmean(np.linalg.norm(points[:, 2] - points[:, 5], axis=1))
    steps = np.diff(points, axis=0, prepend=points[:1])
    return np.nan_to_num(np.linalg.norm(steps, axis=2) * fps)


def test_openpose_points_give_what_keras_would_also_streamed_and_exported(signdet, published, data):
    points = files.skeleton(4, 50)
    points[:, :25, :2] += np.random.default_rng(0).normal(0, 0.2, (200, 25, 2))
    points[50:150, [3, 4, 7], 1] += 30 * np.sin(np.arange(100) / 4)[:, None]
    points[..., 2] = 0.8
    features = flow(points[:, :25, :2], 50)
    expected, detector = keras_by_hand(data, features), package.load(published)
    signdet("export", published, "--out", "m.onnx")

    whole, stream = detector(files.write_pose("a.pose", points, 50)), detector.stream()
    streamed = [stream(frame, number / 50) for number, frame in enumerate(points)]
    inputs = {"features": features[None].astype("f"), "state": np.zeros((2, 1, 64), "f")}
    exported = onnxruntime.InferenceSession("m.onnx").run(None, inputs)[0][0]

    assert expected.min() < 0.2 and expected.max() > 0.8
    np.testing.assert_allclose(whole.probabilities, expected, atol=1e-4)
    np.testing.assert_allclose(exported, expected, atol=1e-4)
    np.testing.assert_allclose(streamed, expected, atol=0.01)


def test_mediapipe_gives_midpoints_for_neck_and_hip_and_no_legs(published, data):
    path, detector = data / "sample/poses/10445.pose", package.load(published)
    body = Pose.read(path.read_bytes()).body
    frames = np.dstack([body.data.filled(0)[:, 0, :543, :2], body.confidence[:, 0, :543]])
    seen = np.where(frames[..., 2:] > 0.5, frames[..., :2], np.nan)
    points = np.full((len(frames), 25, 2), np.nan)
    ours, theirs = [0, 2, 3, 4, 5, 6, 7, 9, 12, 15, 16, 17, 18], [0, 12, 14, 16, 11, 13, 15, 24, 23]
    points[:, ours] = seen[:, [*theirs, 5, 2, 8, 7]]
    points[:, 1], points[:, 8] = seen[:, 11:13].mean(axis=1), seen[:, 23:25].mean(axis=1)
    expected, stream = keras_by_hand(data, flow(points, body.fps)), detector.stream(HOLISTIC)

    np.testing.assert_allclose(detector(path).probabilities, expected, atol=1e-4)
    streamed = [stream(frame, number / body.fps) for number, frame in enumerate(frames)]
    np.testing.assert_allclose(streamed, expected, atol=0.05)


def test_a_model_of_openposes_body_is_not_given_stand_ins(data):
    poses = PoseFile(data / "sample/poses/10445.pose").open()

    assert select(["body_25"], poses.names, "") == BODY_25
    with pytest.raises(SigndetError, match="lacks the points body/neck"):
        select(OPENPOSE[:25], poses.names, "")


def test_it_finds_conversation_and_leaves_speakers_alone(published, data):
    detector = package.load(published)

    def share(paths):
        return np.mean(np.concatenate([detector(path).probabilities for path in paths]) >= 0.5)

    speakers = [r for r in rows_of(data / "sample/recordings.csv") if "grid" in r["signer"]]
    assert share(data.glob("dgs-signs/poses/*.pose")) >= 0.96
    assert len(speakers) == 11 and share(data / "sample" / r["pose"] for r in speakers) <= 0.02


@needs_mediapipe
def test_two_commands_add_a_tier_to_a_linguists_file(signdet, data):
    shutil.copy(data / "sample/videos/02233.mp4", "talk.mp4")
    files.write_eaf("talk.eaf", {"Gloss": ("Anna", [(0.5, 1.0)])}, [("talk.mp4", 0)])

    said = signdet("download", "detector", "det", "--file", data / "published-detector/model.h5")
    signdet("predict", "det", "talk.mp4", "--out", "talk.eaf")

    tiers = read_eaf(Path("talk.eaf")).tiers
    assert tiers["Gloss"].stretches == ((0.5, 1.0),) and tiers["signing"].stretches
    assert "Moryossef" in said and "for signing" in said


def test_on_dgs_it_gives_seen_and_unseen_scores_without_its_training_data(signdet, published, data):
    durations, rows = whole_corpus("dgs", data / "dgs/videos.csv"), rows_of(data / "dgs/videos.csv")
    trained = {row["signer"] for row in rows if row["split"] == "train"}
    corpus = "evaluate", published, "dataset=dgs", "dataset.root=dgs"

    signdet(*corpus, "split=original")

    scored, prepared = result_of(only_run())["partitions"], prepared_recordings()
    # A listener without tiers may have no known signer, and is then in neither part.
    test = [r for r in rows if r["split"] == "test" and prepared[r["recording"]]["signer"]]
    for name, seen in (("test_seen", True), ("test_unseen", False)):
        own = [durations[row["recording"]] for row in test if (row["signer"] in trained) == seen]
        assert scored[name]["hours"] * 3600 == pytest.approx(sum(own))
    assert "share no signer" in signdet.fails(*corpus, "split=signer_independent")
    assert "test_unseen" in signdet("report", "runs").replace(" ", "_")


def test_on_a_part_of_dgs_nobody_is_called_unseen_also_after_fine_tuning(signdet, published):
    dgs_corpus("dgs")
    custom_corpus()
    signdet("train", "dataset=custom", "dataset.root=corpus", f"init_from={published}", *BRIEF)

    for number, run in enumerate((published, only_run())):
        said = signdet("evaluate", run, "dataset=dgs", "dataset.root=dgs", f"output_dir=o{number}")

        result = result_of(only_run(f"o{number}"))
        assert list(result["partitions"]) == ["test"] and "not known which of its signers" in said
        # The five recordings of the test list: four of 3 s, and one of 6 s.
        assert result["partitions"]["test"]["hours"] * 3600 == pytest.approx(18)
    shutil.rmtree("dgs/split")
    assert "official lists" in signdet.fails("evaluate", published, "dataset.root=dgs")


def test_one_person_is_enough_to_fine_tune_it(signdet, published, data):
    rows = [r for r in rows_of(data / "dgs-signs/recordings.csv") if r["signer"] == "ber-36"][:6]
    table = "".join(f"{r['recording']},ber-36,{data}/dgs-signs/{r['pose']}\n" for r in rows)
    files.write("own/recordings.csv", f"recording,signer,pose\n{table}")
    labels = (data / "dgs-signs/labels.csv").read_text().splitlines()
    own = [
        line for line in labels if line.startswith(("recording", *(r["recording"] for r in rows)))
    ]
    files.write("own/labels.csv", "\n".join(own))
    corpus = "dataset=custom", "dataset.root=own", "split=by_time"

    signdet("evaluate", published, *corpus, "output_dir=before")
    signdet("train", *corpus, f"init_from={published}", "trainer.max_epochs=1")

    before, after = (result_of(only_run(f))["partitions"]["test"] for f in ("before", "runs"))
    assert after["hours"] == before["hours"] and after["accuracy"] > before["accuracy"]


def test_a_wrong_file_or_a_folder_in_use_is_refused_and_nothing_is_lost(signdet, published, data):
    model, notes = data / "published-detector/model.h5", files.write("mine/notes.txt", "mine")
    files.write("cut.h5", model.read_bytes()[:50_000])
    with h5py.File(shutil.copyfile(model, "other.h5"), "r+") as file:
        file["model_weights/dense/dense/bias:0"][0] = 1

    assert "Fetch it again" in signdet.fails("download", "detector", "new", "--file", "cut.h5")
    assert "other files" in signdet.fails("download", "detector", "mine", "--file", model)
    assert "another model" in signdet.fails("download", "detector", published, "--file", "other.h5")
    signdet("download", "detector", published, "--file", model)

    assert not Path("new").exists() and list(Path("mine").iterdir()) == [notes]
    assert list(published.parent.iterdir()) == [published]
