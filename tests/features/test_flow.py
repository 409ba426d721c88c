import json
from pathlib import Path

import numpy as np
import pytest
from pose_format import Pose
from pose_format.utils.openpose import load_openpose_directory

from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.corpora.dgs import DgsCamera
from signdet.features.base import Clip
from signdet.features.flow import Flow
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import SHOULDERS
from tests.support.files import (
    openpose_frame,
    skeleton,
    write,
    write_archive,
    write_openpose,
    write_pose,
)


def flow(source, *settings, **named):
    features = Flow(*settings, **named).extract(Media(source), [])
    return np.concatenate([block.values for block in features.blocks])


def flow_of(points, *settings, fps=25, **named):
    return flow(PoseFile(write_pose("a.pose", points, fps)), *settings, **named)


def test_a_worked_example():
    points = skeleton(0.5, fps=10)
    points[:, 2, :2], points[:, 5, :2] = (100, 100), (140, 100)
    points[1, 5, 0], points[2, 5] = 180, 0  # widths 40, 80, unknown, 40, 40: the mean is 50
    points[:, 7] = [(10, 10, 1), (13, 14, 1), (0, 0, 0), (19, 22, 1), (19, 32, 1)]

    values = flow_of(points, "body/left_wrist", fps=10, positions=True, max_jump=None)

    # Steps of 5 and 10 pixels are 0.1 and 0.2 widths, ten times a second. Row i is frame i.
    np.testing.assert_allclose(values[:, 0], [0, 1, 0, 0, 2], atol=1e-5)
    np.testing.assert_allclose(values[[0, 2], 1:], [(-110 / 50, -90 / 50), (0, 0)], atol=1e-5)


@pytest.mark.parametrize(("fps", "size", "x"), [(25, 100, 300), (50, 100, 300), (25, 250, 700)])
def test_one_motion_has_one_flow_at_any_rate_size_and_place(fps, size, x):
    values = flow_of(skeleton(2, fps, [(0, 2)], x, size), "hands", fps=fps)

    np.testing.assert_allclose(values[1:], 2 * np.pi * 0.3, rtol=0.003)  # a turn of radius 0.3


def test_flow_is_continuous_across_the_pieces_of_a_long_file():
    values = flow_of(skeleton(90, 25, [(0, 90)]), "hands")

    assert values[1:].min() > 1.87


def test_a_stream_gives_a_files_flow_while_the_shoulder_width_is_steady():
    points = np.concatenate([skeleton(signing=[(0, 2)]), skeleton(2, 25, [(0, 2)], 700, 50)])
    points[30, 100] = 0
    source, extractor = PoseFile(write_pose("a.pose", points)), Flow("hands", positions=True)
    names = extractor.extract(Media(source), []).points
    (frames,), live = source.open().chunks([*names, *SHOULDERS]), extractor.live(names)

    rows = [live.rows(frame[:-2], frame[-2:], 1 / 25)[0][0] for frame in frames]

    np.testing.assert_allclose(rows, flow(source, "hands", positions=True), atol=1e-4)


@pytest.mark.parametrize(
    ("points", "width"),
    [
        ("common", 48),
        ("all", 137),
        ("body", 25),
        ("hands", 42),
        ("face", 70),
        (["body", "common"], 67),
    ],
)
def test_points_are_chosen_by_name(points, width):
    assert flow_of(skeleton(), points).shape == (50, width)


def test_a_point_that_is_not_finite_is_missing():
    points = skeleton()
    points[5, 100, 0], points[9, 5, 1] = np.inf, np.nan

    assert (flow_of(points) == 0).all()


@pytest.mark.parametrize("index", range(3))
def test_real_openpose_flow_matches_pose_format_also_when_wrapped_for_dgs(data, index):
    folder = sorted((data / "openpose").iterdir())[index]
    points = load_openpose_directory(str(folder), fps=24).body.data[:, 0]
    points = points / np.ma.sqrt(((points[:, 2] - points[:, 5]) ** 2).sum(axis=-1)).mean()
    expected = (24 * np.ma.sqrt(((points[1:] - points[:-1]) ** 2).sum(axis=-1))).filled(0)
    frames = {
        str(n): json.loads(path.read_text()) for n, path in enumerate(sorted(folder.iterdir()))
    }
    archive = write_archive("x.json.gz", {"a1": frames}, indent=2).resolve()

    ours = flow(OpenPoseFolder(folder, 24), "all")

    np.testing.assert_allclose(ours[1:], expected, atol=1e-4)
    np.testing.assert_array_equal(flow(DgsCamera(archive, "a1", 24), "all"), ours)


CIRCLING = 2 * np.pi * 0.3  # the hands of `skeleton`, in shoulder widths a second


def features_of(source, **named):
    return Flow("hands", **named).extract(Media(source), [])


def numbered(points, numbers):
    for number in numbers:
        write(f"clip/a_{number}_keypoints.json", json.dumps(openpose_frame(points[number])))
    return OpenPoseFolder(Path("clip"), 50)


@pytest.mark.parametrize(("first", "step"), [(0, 2), (1, 2), (0, 3)])
def test_frames_that_openpose_skipped_are_no_gaps(first, step):
    folder = numbered(skeleton(1.2, 50, [(0, 2)]), range(first, 60, step))

    features = features_of(folder)

    assert (features.fps, features.duration) == pytest.approx((50 / step, 1.2))
    assert features.nobody == ()
    np.testing.assert_allclose(flow(folder, "hands")[1:], CIRCLING, rtol=0.01)


def test_a_lost_file_among_skipped_frames_is_a_gap():
    folder = numbered(skeleton(1, 50), [0, 2, 4, 8, 10, 12])

    assert features_of(folder).nobody == ((3, 4),)


def test_frames_that_skip_unevenly_are_refused():
    with pytest.raises(SigndetError, match="frame numbers skip, and unevenly"):
        features_of(numbered(skeleton(1, 50), [0, 2, 5, 7, 10, 12]))


@pytest.mark.parametrize(("x", "size"), [(700, 100), (700, 50), (300, 250)])
def test_a_change_of_person_or_shot_is_no_movement_and_each_has_its_own_scale(x, size):
    one, other = skeleton(2, 25, [(0, 2)]), skeleton(2, 25, [(0, 2)], x, size)
    folder = write_openpose("clip", map(openpose_frame, [*one, *other]))

    values = flow(OpenPoseFolder(folder, 25), "hands")

    assert not values[[0, 50]].any()
    np.testing.assert_allclose(np.delete(values, [0, 50], axis=0), CIRCLING, rtol=0.004)


def test_without_max_jump_a_jump_is_a_step_like_any_other():
    points = np.concatenate([skeleton(), skeleton(x=700)])

    np.testing.assert_allclose(flow_of(points, max_jump=None)[50], 4 * 25, rtol=1e-5)


@pytest.mark.parametrize("fps", [5, 25, 100])
def test_walking_is_no_jump_at_any_rate(fps):
    points = skeleton(2, fps)
    points[..., 0] += 400 * np.arange(2 * fps)[:, None] / fps

    np.testing.assert_allclose(flow_of(points, fps=fps)[1:], 4, rtol=1e-3)


def test_a_jump_stays_out_when_speeds_are_retaken_from_fewer_frames():
    points = np.concatenate([skeleton(81.92), skeleton(x=700)])  # it jumps between two pieces
    blocks = list(features_of(PoseFile(write_pose("a.pose", points)), keep_points=True).blocks)

    kept = np.concatenate([block.points for block in blocks])[1::3]

    assert not any(block.values.any() for block in blocks)
    assert not Clip.of(kept, (), 25 / 3, np.arange(len(kept))).speeds().any()


def test_what_mediapipe_only_guessed_is_missing(data):
    path = data / "sample/poses/bbaf2n.pose"  # a speaker, whose wrists are below the picture
    body = Pose.read(path.read_bytes()).get_components(["POSE_LANDMARKS"]).body
    assert 0 < body.confidence[:, 0, 15].min() <= body.confidence[:, 0, 15].max() < 0.5
    points = ["body/left_wrist", "body/left_shoulder"]

    seen, guessed = flow(PoseFile(path), points), flow(PoseFile(path), points, min_visibility=0)

    assert not seen[:, 0].any() and guessed[1:].all()
    np.testing.assert_array_equal(seen[:, 1], guessed[:, 1])


def test_a_low_confidence_of_openpose_still_counts():
    points = skeleton(signing=[(0, 2)])
    points[..., 2] = 0.1

    np.testing.assert_allclose(flow_of(points, "hands")[1:], CIRCLING, rtol=0.003)


def test_settings_leave_out_what_is_off(signdet):
    always = {"kind": "flow", "points": ["common"], "positions": False, "keep_points": False}

    assert Flow(min_visibility=0, max_jump=None).settings() == always
    assert Flow().settings() == {**always, "min_visibility": 0.5, "max_jump": 0.3}
    for name in ("min_visibility", "max_jump"):
        assert f"features.{name}" in signdet.fails("prepare", f"features.{name}=-1")
