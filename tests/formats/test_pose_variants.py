"""Poses as other models and older versions write them."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from pose_format import Pose

from signdet.core.errors import SigndetError
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import OPENPOSE, select
from tests.support import files

POINTS = np.random.default_rng(0).uniform(1, 9, (6, 137, 3)).astype(np.float32)
COCO = [*range(8), *range(9, 19)]  # its points' places in BODY_25


def points_of(poses):
    return np.concatenate(list(poses.chunks(OPENPOSE)))


def openpose(name="clip_{:012}", ending="_2d", body=range(25)):
    parts = {"pose": body, "face": range(25, 95)}
    parts |= {"hand_left": range(95, 116), "hand_right": range(116, 137)}
    for number, points in enumerate(POINTS):
        person = {
            f"{p}_keypoints{ending}": points[own].ravel().tolist() for p, own in parts.items()
        }
        files.write(
            f"clip/{name.format(number + 8)}_keypoints.json", json.dumps({"people": [person]})
        )
    return OpenPoseFolder(Path("clip"), 25).open()


@pytest.mark.parametrize("form", [{"ending": ""}, {"name": "frame{:04}"}, {"name": "cam2-img{}"}])
def test_old_keys_and_frames_named_after_images(form):
    np.testing.assert_array_equal(points_of(openpose(**form))[-6:], POINTS[..., :2])


def test_the_coco_model_has_its_points_under_their_names_and_no_feet():
    poses = openpose(body=COCO)

    read, found = points_of(poses)[-6:], [*COCO, *range(25, 137)]

    np.testing.assert_array_equal(read[:, found], POINTS[:, found, :2])
    assert np.isnan(np.delete(read, found, axis=1)).all()
    assert len(select(["body_25"], poses.names, "clip", poses.switched_off)) == 25


def version_0(frames):
    new = files.write_pose("new.pose", POINTS, fps=25).read_bytes()
    header = new[4 : new.index(struct.pack("<fIH", 25, 6, 1))]
    body = b"".join(
        struct.pack("<H", len(people)) + b"".join(b"\0\0" + one.tobytes() for one in people)
        for people in frames
    )
    return files.write("old.pose", bytes(4) + header + struct.pack("<HH", 25, len(frames)) + body)


def test_version_0_reads_as_pose_format_reads_it():
    path = version_0([[one] for one in POINTS])

    poses = PoseFile(path).open()

    theirs = Pose.read(path.read_bytes()).body
    np.testing.assert_array_equal(points_of(poses), theirs.data[:, 0])
    assert poses.fps == theirs.fps == 25


def test_in_version_0_the_signer_is_followed_and_may_be_missing():
    signer, other = (
        files.skeleton(0.2, **how).astype("<f4") for how in ({}, {"x": 800, "size": 50})
    )
    frames = [
        [b, a] if n % 2 else [a, b] for n, (a, b) in enumerate(zip(signer, other, strict=True))
    ]

    read = points_of(PoseFile(version_0([*frames, []])).open())

    np.testing.assert_array_equal(read[:-1], signer[..., :2])
    assert np.isnan(read[-1]).all()


@pytest.mark.parametrize("lost", [1, 4 + POINTS[0].nbytes])
def test_a_cut_file_in_version_0_is_named(lost):
    path = version_0([[one] for one in POINTS])
    path.write_bytes(path.read_bytes()[:-lost])

    with pytest.raises(SigndetError, match="promises 6 frames and holds 5"):
        PoseFile(path).open()
