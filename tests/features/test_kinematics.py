from pathlib import Path

import numpy as np
import pytest

from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.features.kinematics import Kinematics
from signdet.poses.pose_file import PoseFile
from signdet.preparation.store import header_of, write_features
from signdet.system.cache import FileCache
from tests.support.defaults import with_defaults
from tests.support.files import skeleton, write_pose

X, Y, DX, DY, SPEED, FOUND = range(6)
LEFT, RIGHT = 0, 1
WRIST, HAND, THUMB = 1, 2, 3  # among a side's ten points
LEFT_HAND = slice(95, 116)  # among OpenPose's


def extracted(frames, rate=25, **settings):
    media = Media(PoseFile(write_pose(Path("a.pose"), frames, rate)))
    settings = {"fps": 25, "handshape": False, **settings}
    return with_defaults(Kinematics, "features=kinematics")(**settings).extract(media, [])


def rows(frames, rate=25, **settings):
    """Rows x side x kind of value x point."""
    features = extracted(frames, rate, **settings)
    values = np.concatenate([block.values for block in features.blocks])
    assert len(values) == features.length
    return values.reshape(len(values), 2, 6, -1)


def gliding(seconds, rate, **place):
    """The left hand starts at (0.5, 0) shoulder widths and moves by (0.3, -0.4) a second."""
    frames, size = skeleton(seconds, rate, **place), place.get("size", 100)
    middle = frames[0, [2, 5], :2].mean(axis=0)
    path = (0.5, 0) + np.arange(len(frames))[:, None] / rate * (0.3, -0.4)
    frames[:, LEFT_HAND, :2] = (middle + size * path)[:, None]
    frames[:, 99, 0] += 0.1 * size  # the tip of the thumb
    return frames


@pytest.mark.parametrize("rate", [10, 12.5, 25, 29.97, 50, 120])
def test_values_are_the_same_at_any_frame_rate_size_and_place(rate):
    values = rows(gliding(2, rate, x=10 * rate, size=3 * rate), rate)
    assert len(values) == 50
    hand, times = np.sinh(values[1:45, LEFT, :FOUND, HAND]), np.arange(1, 45) / 25

    expected = np.broadcast_arrays(0.5 + 0.3 * times, -0.4 * times, 0.3, -0.4, 0.5)
    np.testing.assert_allclose(hand, np.transpose(expected), atol=2e-3)
    np.testing.assert_allclose(np.sinh(values[:, LEFT, X, THUMB]), 3 * 0.1, atol=1e-4)
    assert values[:, LEFT, SPEED, THUMB].max() < 1e-3 and values[:, :, FOUND].all()


def test_rows_keep_time_across_the_blocks_of_a_long_recording():
    values = rows(gliding(200, 29.97), 29.97)

    assert len(values) == 5000
    expected = 0.5 + 0.3 * np.arange(4990) / 25
    np.testing.assert_allclose(np.sinh(values[:4990, LEFT, X, HAND]), expected, atol=1e-3)


@pytest.mark.parametrize(("rate", "missing"), [(25, [10]), (12.5, [19, 20, 21]), (50, [5])])
def test_a_missing_hand_is_marked_and_not_guessed(rate, missing):
    frames = gliding(2, rate)
    frames[10, LEFT_HAND, 2] = 0

    values = rows(frames, rate)

    assert np.flatnonzero(values[:, LEFT, FOUND, HAND] == 0).tolist() == missing
    assert not values[missing, LEFT, :, HAND:].any()
    assert values[missing[-1] + 1, LEFT, SPEED, HAND] == 0
    assert values[:, LEFT, FOUND, WRIST].all() and values[:, RIGHT, FOUND].all()


def test_wrists_below_the_picture_are_missing(data):
    media = Media(PoseFile(data / "sample/poses/bbaf2n.pose"))

    def found(**settings):
        kinematics = with_defaults(Kinematics, "features=kinematics")(handshape=False, **settings)
        (block,) = kinematics.extract(media, []).blocks
        return block.values.reshape(-1, 2, 6, 10)[:, :, FOUND, WRIST]

    assert not found().any() and found(min_visibility=0).all()


def test_a_hidden_shoulder_hides_nothing_else():
    frames = gliding(2, 25)
    frames[10:20, 2, 2] = 0

    np.testing.assert_allclose(rows(frames), rows(gliding(2, 25)), atol=1e-4)


def test_a_cut_is_no_movement_and_starts_a_new_scale():
    values = rows(np.concatenate([gliding(1, 25), gliding(1, 25, x=900, size=40)]))

    np.testing.assert_allclose(values[25:], values[:25], atol=1e-3)


def test_the_stored_features_know_the_rate_of_their_poses():
    write_features(Path("a.h5"), extracted(gliding(4, 2), 2), "key", "a.pose")

    header = header_of(Path("a.h5"), FileCache(None))

    assert (header.fps, header.source_fps) == (25, 2)


def test_time_with_nobody_is_counted_in_rows():
    frames = gliding(2, 50)
    frames[20:60, :, 2] = 0

    assert extracted(frames, 50).nobody == ((10, 30),)
    assert not rows(frames, 50)[10:30].any()


@pytest.mark.parametrize("points", ["face", "body/left_wrist", ["left_hand/4", "right_hand/4"]])
def test_points_without_two_sides_are_refused(points):
    with pytest.raises(SigndetError, match=r"Change features\.points"):
        rows(skeleton(), points=points)


# The columns of a side with handshapes: 18 for the arm, then the fingers' x and y, and the spans.
TIP_X, SPANS, LOG_SIZE, IS_FOUND = 18, slice(32, 49), 74, slice(75, 78)


def with_hand(size=0.2, height=0.0):
    """The left palm is a triangle whose length is 0.8 and whose width is 0.6 of `size`."""
    frames = skeleton(2, 12.5)
    frames[:, LEFT_HAND, :2] = 350, 200 + 100 * height
    for point, offset in {5: (-0.3, -0.8), 17: (0.3, -0.8), 4: (0.9, 0)}.items():
        frames[:, 95 + point, :2] += 100 * size * np.array(offset)
    return frames


def handshapes(frames):
    (block,) = extracted(frames, 12.5, fps=12.5, handshape=True).blocks
    return block.values.reshape(len(frames), 2, -1)[:, LEFT]


@pytest.mark.parametrize("size", [0.18, 0.58])
def test_a_hand_is_described_in_its_own_size(size):
    values, unit = np.sinh(handshapes(with_hand(size))[5]), size + 0.02

    assert values[TIP_X] == pytest.approx(0.9 * size / unit, abs=1e-4)
    assert values[SPANS][-1] == pytest.approx(2 * 0.6 * size / unit - 1.4, abs=1e-4)  # knuckles
    assert values[LOG_SIZE] == pytest.approx(2 * np.log(unit / 0.3), abs=1e-4)


@pytest.mark.parametrize(("height", "is_same"), [(1.2, False), (1.4, True)])
def test_it_makes_no_difference_whether_a_lowered_hand_has_points(height, is_same):
    frames = with_hand(height=height)
    without = frames.copy()
    without[:, LEFT_HAND, 2] = 0

    assert np.array_equal(handshapes(frames), handshapes(without)) == is_same
    assert handshapes(without)[0, IS_FOUND].tolist() == [1, 1, 0]


def test_a_hand_without_its_palm_is_refused():
    with pytest.raises(SigndetError, match="points 0, 5 and 17"):
        points = [f"{side}_hand/{n}" for side in ("left", "right") for n in (0, 8)]
        rows(skeleton(), points=points, handshape=True)
