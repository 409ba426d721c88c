import json
import pickle
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnxruntime
import pympi
import pytest
import torch
from pose_format import Pose

import signdet as package
from signdet.core.errors import SigndetError
from signdet.core.timeline import intersect, require_frame_rate, total
from signdet.formats.video import Video
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import COMMON
from signdet.runs.run import Run
from tests.support import files
from tests.support.corpora import prepared_recordings, siw_corpus, stretches
from tests.support.running import (
    REPOSITORY,
    imported_by,
    json_of,
    needs_mediapipe,
    only_run,
    rows_of,
    succeed,
)


@pytest.fixture(scope="module")
def detector(sample_run):
    return package.load(sample_run)


@pytest.fixture(scope="module")
def tested(sample_run, data):
    """The run's test recordings, with their pose files."""
    run = Run.open(sample_run)
    names = [excerpt.recording for excerpt in run.split.partitions["test"]]
    return {data / f"sample/poses/{name}.pose": run.recordings[name] for name in names}


@pytest.fixture(scope="module")
def picture_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    corpus = "dataset=siw", f"dataset.root={siw_corpus(folder / 'siw')}", f"data_dir={folder}/data"
    small = "features.backbone=resnet18.a1_in1k", "features.size=32", "trainer.max_epochs=2"
    succeed("train", *corpus, *small, "early_stopping.monitor=loss", f"output_dir={folder}/runs")
    return only_run(folder / "runs")


def accuracy(pairs):
    """Over (recording, fps, probabilities)."""
    right = []
    for recording, fps, probabilities in pairs:
        labels = recording.frame_labels(fps, 0, len(probabilities))
        right.append(((np.array(probabilities) >= 0.5) == (labels == 0))[labels != -1])
    return np.concatenate(right).mean()


def disagreement(one, other):
    return total(one) + total(other) - 2 * total(intersect(one, other))


def test_a_moved_run_gives_the_probabilities_that_evaluation_stored(signdet, sample_run, tested):
    signdet("predict", shutil.copytree(sample_run, "moved"), *tested, "--out", "out")

    stored = Run.open(sample_run).scores()
    for recording in tested.values():
        found = json_of(f"out/{recording.id}.json")
        np.testing.assert_allclose(
            found["probabilities"], stored[recording.id].probabilities, atol=1e-5
        )
        assert found["fps"] == stored[recording.id].fps


@needs_mediapipe
def test_videos_give_nearly_what_their_poses_give(detector, tested, data):
    for path, recording in list(tested.items())[:4]:
        from_video = detector(data / f"sample/videos/{recording.id}.mp4")

        assert from_video.segments
        assert disagreement(from_video.segments, detector(path).segments) < 0.25


@pytest.mark.parametrize(("change", "most"), [("half the rate", 0.07), ("size", 0), ("place", 0)])
def test_rate_size_and_place_hardly_change_the_segments(detector, tested, change, most):
    apart = 0
    for path in tested:
        pose = Pose.read(path.read_bytes())
        if change == "half the rate":
            pose.body = pose.body.slice_step(2)
        else:
            pose.body.data = pose.body.data * 0.4 if change == "size" else pose.body.data + 500
        with open("changed.pose", "wb") as file:
            pose.write(file)
        apart += disagreement(detector("changed.pose").segments, detector(path).segments)

    assert apart <= most * sum(recording.duration for recording in tested.values())


def test_a_model_of_mediapipe_poses_finds_the_signing_in_openpose_folders(
    signdet, sample_run, data
):
    signdet("predict", sample_run, data / "openpose", "--fps", 24, "--out", "out")

    found = np.concatenate([json_of(path)["probabilities"] for path in Path("out").glob("*.json")])
    assert len(found) == 317 and (found >= 0.5).mean() >= 0.9


def test_a_stream_loses_at_most_a_point_also_over_one_long_conversation(detector, tested):
    whole, streamed, joined, long_stream, clock = [], [], [], detector.stream(), 0.0
    for path, recording in list(tested.items()) * 2:
        poses, stream = PoseFile(path).open(), detector.stream()
        (frames,) = poses.chunks(detector.points)
        whole.append((recording, poses.fps, detector(path).probabilities))
        streamed.append(
            (recording, poses.fps, [stream(f, n / poses.fps) for n, f in enumerate(frames)])
        )
        frames = frames / np.nanmean(np.linalg.norm(frames[:, 0] - frames[:, 1], axis=1))
        frames[0] = np.nan  # a cut
        joined.append(
            (
                recording,
                poses.fps,
                [long_stream(f, clock + n / poses.fps) for n, f in enumerate(frames)],
            )
        )
        clock += poses.length / poses.fps

    assert accuracy(streamed) >= accuracy(whole) - 0.01
    assert accuracy(joined) >= accuracy(whole) - 0.03


def test_a_stream_takes_uneven_frames_of_any_form_and_keeps_nothing_growing(detector):
    frames = files.skeleton(4, 100, [(0, 4)])
    numbers = np.cumsum(np.random.default_rng(0).integers(1, 7, 60))
    rows = [5, 2, 6, 3, 7, 4, *range(95, 137)]
    forms = [
        lambda f: f,
        lambda f: f[rows, :2],
        lambda f: dict(zip(COMMON, f[rows, :2].tolist(), strict=True)),
    ]
    outputs = []
    for form in forms:
        stream = detector.stream()
        outputs.append([stream(form(frames[number]), number / 100) for number in numbers])

    assert outputs[0] == outputs[1] == outputs[2]
    size = len(pickle.dumps({**vars(stream), "_network": None}))
    assert [stream(None, 5 + n) for n in range(50)] == [0] * 50
    assert len(pickle.dumps({**vars(stream), "_network": None})) <= size
    with pytest.raises(SigndetError, match="in order"):
        stream(None, 1)
    with pytest.raises(SigndetError, match=r"shape \(17, 2\)"):
        stream(np.ones((17, 2)), 99)


@needs_mediapipe
def test_the_example_gives_the_signer_the_floor(sample_run, data):
    command = [
        sys.executable,
        REPOSITORY / "examples/stream_video.py",
        sample_run,
        data / "sample/videos/07815.mp4",
    ]

    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    # The labelled signing, each change heard about 0.2 s later, once it has lasted.
    assert [line.split()[2] for line in lines] == ["takes", "yields"]
    assert [float(line.split()[0]) for line in lines] == pytest.approx(
        [1.034 + 0.2, 2.035 + 0.2], abs=0.3
    )


def test_an_elan_file_reads_back_and_is_not_overwritten(signdet, sample_run, detector, data):
    pose, video = data / "sample/poses/07815.pose", data / "sample/videos/07815.mp4"
    command = ("predict", sample_run, pose, "--video", video, "--out", "corpus/a.eaf")
    signdet(*command, "--plot")
    assert "--force" in signdet.fails(*command)
    signdet(*command, "--force")
    checked = Path("corpus/a.eaf").read_text().replace('ANNOTATOR="signdet ', 'ANNOTATOR="Anna ')
    files.write("corpus/a.eaf", checked)
    files.write("corpus/recordings.csv", f"recording,pose,eaf,tier\na,{pose},a.eaf,signing\n")

    signdet("prepare", "dataset=custom", "dataset.root=corpus")

    expected, document = detector(pose).segments, pympi.Eaf("corpus/a.eaf")
    np.testing.assert_allclose(stretches(prepared_recordings()["a"]), expected, atol=1e-3)
    notes = [note[:2] for note in document.get_annotation_data_for_tier("signing")]
    np.testing.assert_allclose(notes, np.multiply(expected, 1000), atol=1)
    assert document.media_descriptors[0]["MEDIA_URL"] == video.as_uri()
    assert Path("corpus/a.png").read_bytes().startswith(b"\x89PNG")
    assert stretches(prepared_recordings()["a"], "unlabelled") == []


def test_a_folder_gets_a_summary_skips_what_is_done_and_goes_on_past_a_bad_file(
    signdet, sample_run, demo_run, data
):
    for name in ("in/x.pose", "in/deep/x.pose", "in/summary.pose"):
        files.write(name, (data / "sample/poses/07815.pose").read_bytes())
    files.write("in/bad.pose", "junk")
    options = ("in", "--out", "out", "--format", "csv")

    def statuses(run):
        assert signdet.run("predict", run, *options) == 1
        return [row["status"] for row in rows_of("out/summary.csv")]

    assert statuses(sample_run) == ["failed", "done", "done", "done"]
    assert statuses(sample_run) == ["failed", "skipped", "skipped", "skipped"]
    (segment,), row = rows_of("out/deep/x.csv"), rows_of("out/summary.csv")[1]
    share = (float(segment["end"]) - float(segment["start"])) / float(row["seconds"])
    assert float(row["signing_share"]) == pytest.approx(share, abs=1e-3)
    assert statuses(demo_run) == ["failed", "kept", "kept", "kept"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: files.write_openpose(
                "a", [files.openpose_frame(files.skeleton()[0], without=["hand_left"])]
            ),
            "lacks the points left_hand/0",
        ),
        (lambda: files.write_pose("a.pose", files.skeleton(9, 4), 4), "needs at least 5"),
        pytest.param(lambda: files.write("a.mp4", ""), "not a whole video", marks=needs_mediapipe),
        (lambda: "gone.pose", "no such file"),
    ],
)
def test_bad_input_gets_a_message_and_no_output(signdet, demo_run, make, message):
    source = Path(make())
    rate = ("--fps", 25) if source.is_dir() else ()

    assert message in signdet.fails("predict", demo_run, source, *rate, "--out", "a.json")
    assert not Path("a.json").exists()


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran").resolve(),)


def test_loading_a_run_executes_nothing_from_it_and_needs_it_finished(signdet, demo_run):
    run, pose = Path(shutil.copytree(demo_run, "run")), files.write_pose("a.pose", files.skeleton())
    command = ("predict", run, pose, "--out", "a.json")
    torch.save({"state_dict": Payload()}, run / "checkpoints/best.ckpt")
    assert "holds more than weights" in signdet.fails(*command)

    files.write(run / "inside.py", "open('ran', 'w')")
    spec = json_of(run / "detector.json")
    spec["model"]["target"] = "inside.Model"
    files.write(run / "detector.json", json.dumps(spec))
    assert "--trust inside.Model" in signdet.fails(*command)
    assert "cannot be imported" in signdet.fails(*command, "--trust", "inside.Model")
    assert not Path("ran").exists()

    files.write(
        run / "result.json", (run / "result.json").read_text().replace("finished", "running")
    )
    assert "never finished" in signdet.fails(*command)


def test_a_picture_model_predicts_and_streams_what_evaluation_stored(signdet, picture_run):
    detector = package.load(picture_run)
    name, stored = next(iter(Run.open(picture_run).scores().items()))
    (path,) = picture_run.parents[1].glob(f"siw/videos/{name}.*")
    decided, count = ~np.isnan(stored.probabilities), 20 * len(stored.probabilities)

    whole, stream = detector(path).probabilities, detector.stream()
    streamed = [stream(p, n / 25) for n, p in enumerate(Video(path).frames(25, [(0, count)], 32))]

    for probabilities in (whole[:count:20], np.array(streamed[19::20])):
        np.testing.assert_allclose(probabilities[decided], stored.probabilities[decided], atol=1e-3)
    marked = files.plain(9)
    marked[:8] = 255
    odd = detector(files.write_video("odd.mp4", [marked] * 30 + [files.plain(0)] * 17))
    assert (odd.probabilities > 0).tolist() == [True] * 30 + [False] * 17  # black shows nobody
    pose = files.write_pose("a.pose", files.skeleton())
    assert "this run needs video" in signdet.fails("predict", picture_run, pose, "--out", "a.json")


@needs_mediapipe
def test_with_people_all_a_picture_model_finds_no_signing_where_the_person_has_left(
    picture_run, data
):
    pictures = list(Video(data / "sample/videos/01558.mp4").frames(25, [(0, 25)]))
    room = np.zeros_like(pictures[0])
    room[::16] = 200  # not of one colour, so only the poses can tell that it is empty
    video = files.write_video("leaves.mp4", pictures + [room] * 25)

    (person,) = package.load(picture_run).with_segments(threshold=0).predict_people(video).people

    assert person.probabilities[:20].all() and not person.probabilities[30:].any()
    assert person.segments == [pytest.approx((0, 1), abs=0.2)]


@pytest.mark.parametrize("which", ["demo_run", "picture_run"])
def test_onnxruntime_matches_torch_in_one_piece_and_frame_by_frame(signdet, request, which):
    run = request.getfixturevalue(which)
    signdet("export", run, "--out", "m.onnx")
    session, detector = onnxruntime.InferenceSession("m.onnx"), package.load(run)
    metadata = session.get_modelmeta().custom_metadata_map
    features = np.random.default_rng(0).random((3, 40, detector.spec.input_size), dtype=np.float32)
    state = np.zeros(json.loads(metadata["initial_state"])["shape"], np.float32).repeat(3, axis=1)

    at_once, _ = session.run(None, {"features": features, "state": state})
    stepwise = []
    for frame in np.split(features, 40, axis=1):
        probability, state = session.run(None, {"features": frame, "state": state})
        stepwise.append(probability)

    with torch.no_grad():
        expected = detector.model.signing(detector.model(torch.from_numpy(features), None)).reshape(
            3, -1
        )
    np.testing.assert_allclose(at_once[:, -expected.shape[1] :], expected, atol=1e-4)
    np.testing.assert_allclose(np.hstack(stepwise), at_once, atol=1e-4)
    assert json.loads(metadata["recipe"])["features"] == detector.spec.features


def test_predicting_again_needs_no_torch_and_onnxruntime_keeps_no_telemetry(demo_run, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(Path("home").resolve()))
    pose = files.write_pose("a.pose", files.skeleton())
    package.load(demo_run)

    loaded = imported_by("predict", demo_run, pose, "--out", "a.json")

    assert "onnxruntime" in loaded and "torch" not in loaded
    assert not list(Path("home").rglob("Microsoft"))  # where it would keep its device id


@pytest.mark.parametrize("damage", ["zeroed", "cut"])
def test_a_damaged_export_in_the_cache_is_made_again(published, monkeypatch, damage):
    monkeypatch.setenv("SIGNDET_CACHE", "cache")
    pose = files.write_pose("a.pose", files.skeleton(4, signing=[(1, 3)]))
    expected = package.load(published)(pose).probabilities
    (path,) = Path("cache").rglob("*.onnx")
    whole = path.read_bytes()
    path.write_bytes(
        whole[:1000] if damage == "cut" else whole[:32768] + bytes(32768) + whole[65536:]
    )

    np.testing.assert_array_equal(package.load(published)(pose).probabilities, expected)


@pytest.mark.parametrize(
    ("fps", "training_fps", "taken"),
    [(1, 10, False), (4.9, 25, False), (4.995, 25, True), (1, 2, True), (0.9, 2, False)],
)
def test_a_detector_takes_5_fps_or_half_the_rate_that_it_was_trained_on(fps, training_fps, taken):
    with nullcontext() if taken else pytest.raises(SigndetError, match="needs at least"):
        require_frame_rate("a.pose", fps, training_fps)


def test_other_weights_in_the_same_place_are_not_served_from_the_cache(demo_run):
    run, pose = shutil.copytree(demo_run, Path("run")), files.write_pose("a.pose", files.skeleton())
    assert package.load(run)(pose).probabilities.max() < 0.99
    checkpoint = torch.load(run / "checkpoints/best.ckpt")
    checkpoint["state_dict"]["head.bias"] += 50
    torch.save(checkpoint, run / "checkpoints/best.ckpt")

    assert package.load(run)(pose).probabilities.min() > 0.99
