"""Poses from video: in parts, at a lower rate, and only once."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from pose_format import Pose

import signdet as package
from signdet.formats.video import Video
from signdet.poses import detection, estimation
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import BODY, layout_for
from tests.support import files
from tests.support.running import json_of, needs_mediapipe, rows_of
from tests.support.videos import clip


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNDET_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/computed"


@pytest.fixture
def video(data):
    return Path(shutil.copy(data / "sample/videos/01558.mp4", "talk.mp4"))


def forbid_estimating(monkeypatch):
    monkeypatch.setattr(estimation, "Estimator", lambda *_: pytest.fail("estimated again"))
    monkeypatch.setattr(detection, "PersonDetector", lambda: pytest.fail("searched again"))


def body(path, detail):
    return EstimatedPoses(path, None, detail).open().points(BODY[:17])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "webm", "avi", "ts", "mov"])
def test_seeking_gives_the_pictures_that_decoding_from_the_start_does(suffix):
    noise = np.random.default_rng(0).integers(256, size=(48, 400, 3), dtype=np.uint8)
    video = Video(files.write_video(f"a.{suffix}", [noise[:, n : n + 64] for n in range(330)]))
    whole = np.array(list(video.frames(25, [(0, 330)])))

    for first in (110, 251, 320):
        np.testing.assert_array_equal(
            list(video.frames(25, [(first, first + 9)])), whole[first:][:9]
        )


@pytest.mark.parametrize(
    ("choice", "points"),
    [(["body_25"], 33), (["body/nose", "left_hand/3"], 75), (["common"], 75), (["all"], 543)],
)
def test_only_the_needed_points_are_estimated(choice, points):
    assert len(layout_for(choice)) == points


def test_frames_between_estimates_lie_on_a_line_but_not_across_a_cut_or_an_absence():
    points = np.ones((5, len(BODY), 3), np.float32)
    points[:, 11, 0] = 101  # shoulders 100 apart
    points[:, :, 1] += np.array([[0], [8], [508], [0], [0]])
    points[3] = 0

    heights = estimation.interpolated(points, [0, 4, 6, 8, 9], range(1, 10))[:, 0, 1]

    assert heights.tolist() == [3, 5, 7, 9, 9, 509, 0, 0, 1]


@pytest.mark.parametrize(
    ("fps", "whole", "sparing"), [(8, 1, 1), (15, 1, 1.5), (24, 2, 2), (25, 2, 2.5), (29.97, 3, 3)]
)
def test_at_least_the_wanted_rate_is_estimated(fps, whole, sparing):
    assert [Detail(BODY, 10, own).step(fps) for own in (False, True)] == [whole, sparing]


def test_between_two_bodies_an_arm_goes_along_with_its_hand():
    points = np.ones((1, len(BODY) + 42, 3), np.float32)
    finer = points.copy()
    finer[:, 33:54, 0] += 10
    finer[:, 54:] = 0  # the right hand is not found

    estimation._move_hands(points, finer)

    moved = {name: x - 1 for name, x in zip(BODY, points[0, :, 0], strict=False) if x != 1}
    hand = {f"body/left_{name}": 10 for name in ("wrist", "pinky", "index", "thumb")}
    assert moved == {"body/left_elbow": 4, **hand}
    np.testing.assert_array_equal(points[:, 33:], finer[:, 33:])


def test_a_raised_hand_becomes_visible_as_soon_as_if_every_frame_were_estimated():
    def smoothed(frames):  # by MediaPipe, of a point that is hidden in the first frame only
        return (1 - 0.9**frames)[:, None, None] * np.ones((len(BODY), 3)) + (1, 1, 0)

    mended = estimation.with_visibility_of_every_frame(smoothed(np.arange(6)), steps=4)

    np.testing.assert_allclose(
        mended, smoothed(np.arange(0, 24, 4)) * (0, 0, 1) + mended * (1, 1, 0)
    )
    as_measured = smoothed(np.array([0, *[np.inf] * 5]))
    also = estimation.with_visibility_of_every_frame(as_measured, 4, is_smoothed=False)
    np.testing.assert_allclose(also[..., 2], mended[..., 2])


@needs_mediapipe
def test_the_body_alone_is_holistics_and_a_richer_estimate_serves_it(video, cache, monkeypatch):
    alone = body(video, Detail(BODY))
    shutil.rmtree(cache)
    whole = body(video, Detail())
    forbid_estimating(monkeypatch)

    np.testing.assert_array_equal(alone, whole)
    np.testing.assert_array_equal(body(Path(shutil.copy(video, "b.mp4")), Detail(BODY)), whole)


@needs_mediapipe
def test_parts_on_two_cores_give_what_one_core_does_and_nearly_one_pass(data, cache, monkeypatch):
    path = files.write_video("a.mp4", clip(data, "01558", (320, 240), 240), 25)
    found = []
    for longest, cores in ((30, "1"), (5, "1"), (5, "2")):
        monkeypatch.setattr(detection, "_LONGEST_PART", longest)
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        found.append(body(path, Detail(BODY, 5)))
        shutil.rmtree(cache)

    np.testing.assert_array_equal(found[1], found[2])
    np.testing.assert_array_equal(found[0][:120], found[1][:120])
    assert np.abs(found[0] - found[1])[120:, 11:13].mean() < 3  # pixels, at the shoulders


@needs_mediapipe
def test_one_estimate_serves_predict_and_evaluate_and_can_be_saved(
    signdet, data, video, monkeypatch
):
    signdet("download", "detector", "detector", "--file", data / "published-detector/model.h5")
    signdet("predict", "detector", ".", "--out", "out")
    forbid_estimating(monkeypatch)
    files.write("recordings.csv", "recording,signer,video\ntalk,x,talk.mp4\n")
    files.write("labels.csv", "recording,start,end,label\ntalk,0,1,signing\n")

    for _ in range(2):  # the saved poses are no input of the second time
        signdet("predict", "detector", ".", "--out", "out", "--save-poses", "poses")
    signdet("predict", "detector", "poses/talk.pose", "--out", "saved.json")
    scored = package.evaluate("detector", "dataset=custom", "dataset.root=.").scores()["talk"]

    first, saved = json_of("out/talk.json"), Pose.read(Path("poses/talk.pose").read_bytes())
    assert [row["status"] for row in rows_of("out/summary.csv")] == ["skipped"]
    assert json_of("saved.json")["probabilities"] == first["probabilities"]
    np.testing.assert_allclose(scored.probabilities, first["probabilities"], atol=1e-5)
    assert saved.body.data.shape == (len(files.pictures_of(video)), 1, 33, 2)
    assert "on video" in signdet.fails(
        "predict", "detector", "poses/talk.pose", "--out", "b.json", "--save-poses", "more"
    )


@needs_mediapipe
def test_a_damaged_cache_or_none_at_all_only_costs_time(video, cache, monkeypatch):
    first = body(video, Detail(BODY, 5))
    (poses,), (people,) = cache.glob("*.points"), cache.glob("*.npy")
    detections = people.read_bytes()
    for stored in (poses, people):
        content = bytearray(stored.read_bytes())
        content[len(content) // 2 :] = bytes(len(content) - len(content) // 2)
        stored.write_bytes(content)

    np.testing.assert_array_equal(body(video, Detail(BODY, 5)), first)
    assert people.read_bytes() == detections

    monkeypatch.setenv("SIGNDET_CACHE", str(video))  # a file, so no folder can be made in it
    np.testing.assert_array_equal(body(video, Detail(BODY, 5)), first)


def test_a_folder_gives_the_same_on_all_cores_as_on_one(signdet, data, cache, monkeypatch):
    Path("in").mkdir()
    for name in ("12328", "01558", "65204"):
        files.write_video(f"in/{name}.mp4", clip(data, name, (320, 240), 25), 25)
    files.write("in/10000.mp4", "no video")
    monkeypatch.setattr(estimation, "available_cores", lambda: 2)
    with monkeypatch.context() as patched:
        forbid_estimating(patched)  # in this process, which leaves it to the workers
        side_by_side = package.predict("builtin", "in", out="two", format="json")
    shutil.rmtree(cache)
    monkeypatch.setattr(estimation, "available_cores", lambda: 1)

    in_turn = package.predict("builtin", "in", out="one", format="json")

    assert [row.status for row in side_by_side.rows] == ["done", "failed", "done", "done"]
    assert side_by_side.rows == in_turn.rows
    assert json_of("two/12328.json") == json_of("one/12328.json")
