import gzip
import json
import struct
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pose_format import Pose

from signdet.core.errors import SigndetError
from signdet.formats.crop import Crop
from signdet.poses.openpose import OpenPoseFolder, read_cameras
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import COMMON, HOLISTIC, OPENPOSE
from tests.support import files
from tests.support.files import openpose_frame, skeleton


def points_of(poses, names=OPENPOSE):
    return np.concatenate(list(poses.chunks(names)))


def test_a_pose_file_reads_as_pose_format_reads_it(data):
    path = data / "sample/poses/10445.pose"
    theirs = Pose.read(path.read_bytes()).body.data[:, 0, :543, :2].filled(np.nan)

    ours = PoseFile(path).open()

    np.testing.assert_array_equal(points_of(ours, HOLISTIC), theirs)
    assert ours.fps == 23.976


def test_a_reduced_skeleton_has_the_common_points_under_the_same_names(data):
    path = data / "sample/poses/10445.pose"
    body = [
        "RIGHT_WRIST",
        "LEFT_WRIST",
        "RIGHT_ELBOW",
        "LEFT_ELBOW",
        "RIGHT_SHOULDER",
        "LEFT_SHOULDER",
    ]
    parts = ["RIGHT_HAND_LANDMARKS", "POSE_LANDMARKS", "LEFT_HAND_LANDMARKS"]
    with open("reduced.pose", "wb") as file:
        Pose.read(path.read_bytes()).get_components(parts, {"POSE_LANDMARKS": body}).write(file)

    reduced, full = (points_of(PoseFile(p).open(), COMMON) for p in (Path("reduced.pose"), path))

    np.testing.assert_array_equal(reduced, full)


def test_a_long_file_is_the_same_in_pieces():
    points = np.random.default_rng(0).uniform(1, 9, (4200, 137, 3)).astype(np.float32)

    read = points_of(PoseFile(files.write_pose("a.pose", points)).open())

    np.testing.assert_array_equal(read, points[..., :2])


def test_29_fps_in_version_0_1_is_29_97():
    new = files.write_pose("a.pose", skeleton(0.4), fps=25).read_bytes()
    old = new[4:].replace(struct.pack("<fIH", 25, 10, 1), struct.pack("<HHH", 29, 10, 1))
    path = files.write("old.pose", struct.pack("<f", 0.1) + old)
    assert Pose.read(path.read_bytes()).body.fps == 29

    poses = PoseFile(path).open()

    assert (poses.length, poses.fps) == (10, pytest.approx(29.97, abs=0.001))


@pytest.mark.parametrize("kept", [0, 3, 100, -100])
def test_a_cut_pose_file_is_named(kept):
    path = files.write_pose("a.pose", skeleton())
    path.write_bytes(path.read_bytes()[:kept])

    with pytest.raises(SigndetError, match=r"a\.pose: is not a whole"):
        PoseFile(path).open()


def test_an_empty_face_list_leaves_the_hands_in_their_place():
    person = skeleton(0.04)[0]
    folder = files.write_openpose("clip", [openpose_frame(person, without=["face"])])

    (read,) = points_of(OpenPoseFolder(folder, 25).open())

    assert np.isnan(read[25:95]).all()
    np.testing.assert_allclose(read[95:], person[95:, :2], atol=1e-3)


def test_the_signer_is_followed_whoever_is_listed_first():
    signer, other = skeleton(signing=[(0, 2)]), skeleton(x=800, size=50)
    people = [
        [a, b] if n % 3 else [b, a] for n, (a, b) in enumerate(zip(signer, other, strict=True))
    ]
    people[0], people[20] = [other[0]], [other[20]]  # the signer is missed, the other is not
    folder = files.write_openpose("clip", [openpose_frame(*own) for own in people])

    read = points_of(OpenPoseFolder(folder, 25).open())

    signer[[0, 20]] = np.nan
    np.testing.assert_allclose(read, signer[..., :2], atol=1e-3)


def test_a_crop_picks_a_person_from_a_pose_file():
    large, small = skeleton(), skeleton(x=900, size=50)
    path = files.write_pose("two.pose", np.stack([small, large], axis=1))

    for crop, expected in (("", large), ("right", small), ("0 0 640 720", large)):
        read = points_of(PoseFile(path, crop=Crop.parse(crop, "")).open())
        np.testing.assert_allclose(read, expected[..., :2], atol=1e-3)
    with pytest.raises(SigndetError, match="nobody is inside the crop"):
        PoseFile(path, crop=Crop.parse("bottom", "")).open()


@pytest.mark.parametrize(
    "style", [{}, {"indent": 2}, {"sort_keys": True, "separators": (",", ":")}]
)
def test_an_archive_reads_in_any_json_style_with_frames_missing_and_out_of_order(style):
    points = np.random.default_rng(0).uniform(1, 900, (1500, 137, 3)).round(3)
    frames = {str(n): openpose_frame(points[n]) for n in reversed(range(1500)) if n != 7}
    path = files.write_archive("a.json.gz", {"c": {"0": {"people": []}}, "a1": frames}, **style)

    cameras = read_cameras(path, ["a1"])

    points[7] = np.nan
    assert list(cameras) == ["a1"]
    np.testing.assert_allclose(points_of(cameras["a1"].signer(50)), points[..., :2], atol=1e-3)


def test_a_camera_may_name_itself_after_its_frames():
    camera = {"frames": {"1": openpose_frame(skeleton()[0])}, "notes": [{"a": [1]}], "camera": "b1"}
    path = files.write("a.json.gz", gzip.compress(json.dumps([camera]).encode()))

    assert len(read_cameras(path, ["b1"])["b1"]) == 2


@pytest.mark.parametrize(
    ("packed", "message"),
    [
        (
            gzip.compress(b'[{"camera": "a1", "frames": {"0": {"people": []}}}]')[:-12],
            "not a whole",
        ),
        (
            gzip.compress(b'[{"camera": "a1", "frames": {"0": {"people": []}}}'),
            "expected an object",
        ),
        (gzip.compress(b'[{"camera": "a1", "frames": {"0": {"people": [{}]}}}]'), "frame 0"),
        (b"<html>Not found</html>", "not a whole"),
    ],
    ids=["cut gzip", "cut JSON", "no points", "no gzip"],  # gzip's bytes hold the time of day
)
def test_a_bad_archive_is_named(packed, message):
    with pytest.raises(SigndetError, match=message):
        read_cameras(files.write("a.json.gz", packed), ["a1"])


def test_a_folder_with_two_videos_or_another_body_model_is_refused():
    frame = openpose_frame(skeleton()[0])
    folder = files.write_openpose("clip", [frame])
    second = files.write(folder / "other_000000000001_keypoints.json", json.dumps(frame))
    with pytest.raises(SigndetError, match="several videos"):
        OpenPoseFolder(folder, 25).open()

    second.unlink()
    del frame["people"][0]["pose_keypoints_2d"][45:]
    with pytest.raises(SigndetError, match="body has 45 numbers, not 75"):
        OpenPoseFolder(files.write_openpose("clip", [frame]), 25).open()


def test_content_ignores_names_rates_and_stray_files():
    points = skeleton(0.48, signing=[(0, 1)])
    frames = [openpose_frame(one) for one in points]
    for number, frame in enumerate(frames):  # without leading zeros, 10 sorts before 2
        files.write(f"copy/other_{number}_keypoints.json", json.dumps(frame))
    files.write("copy/notes.txt", "stray")
    folders = files.write_openpose("a", frames), "copy", files.write_openpose("b", frames[::-1])
    poses = [("a.pose", points, 25), ("copy.pose", points, 30), ("b.pose", points[::-1], 25)]

    for one, copy, other in (
        [OpenPoseFolder(Path(folder), 25).content() for folder in folders],
        [PoseFile(files.write_pose(*pose)).content() for pose in poses],
    ):
        assert one == copy != other and len(one) == 32
    assert PoseFile(Path("a.pose"), crop=Crop.parse("right", "")).region() == (640, 0, 1280, 720)
    assert OpenPoseFolder(Path("a"), 25, Crop(10, 20, 30, 40)).region() == (10, 20, 40, 60)
    for gone in (PoseFile(Path("gone")), OpenPoseFolder(Path("gone"), 25)):
        with pytest.raises(SigndetError, match="gone: No such file"):
            gone.content()


@pytest.mark.parametrize("fps", [1000, 0.04, 0, float("nan")])
def test_a_rate_that_no_camera_has_is_refused_until_the_real_one_is_given(fps):
    path = files.write_pose("a.pose", skeleton(), fps)

    with pytest.raises(SigndetError, match=r"a\.pose: claims .* Give the real one with --fps"):
        PoseFile(path).open()
    assert PoseFile(path, 25).open().fps == 25


def test_two_people_of_one_size_need_a_crop_that_parts_them():
    one, other = skeleton(), skeleton(x=900, size=80)
    path = files.write_pose("two.pose", np.stack([one, other], axis=1))
    frames = list(map(openpose_frame, one, other))
    folder = files.write_openpose("clip", frames)

    for source in (partial(PoseFile, path), partial(OpenPoseFolder, folder)):
        for crop in (None, Crop(0, 0, 1280, 360)):
            with pytest.raises(SigndetError, match=r"several people.*Give a crop"):
                source(25, crop).open()
        read = points_of(source(25, Crop(640, 0, 640, 720)).open())
        np.testing.assert_allclose(read, other[..., :2], atol=1e-3)
    # A camera of the DGS Corpus is aimed at its signer.
    archive = files.write_archive("a.json.gz", {"a1": dict(enumerate(frames))})
    read = points_of(read_cameras(archive, ["a1"])["a1"].signer(50))
    np.testing.assert_allclose(read, one[..., :2], atol=1e-3)


def test_somebody_may_pass_by_but_not_stay():
    def visit(seconds):
        people = np.stack([skeleton(300, 5), skeleton(300, 5, x=900)], axis=1)
        people[5 * seconds :, 1] = 0
        return PoseFile(files.write_pose("a.pose", people, 5))

    assert visit(9).open().length == 1500
    with pytest.raises(SigndetError, match="several people"):
        visit(11).open()
