import numpy as np
import pytest
from scipy.spatial.distance import pdist

from signdet.core.errors import SigndetError
from signdet.datamodules.augment import PoseAugmentation, at_tempo
from signdet.features.base import Clip

NAMES = ("body/nose", "body/left_wrist", "body/right_wrist", "left_hand/0", "right_hand/0")
OFF = dict.fromkeys(("mirror", "rotate", "scale", "tempo", "drop_hand"), 0)


def clip_of(frames=41, names=NAMES):
    points = np.random.default_rng(0).normal(size=(frames, len(names), 2)).astype(np.float32)
    return Clip.of(points, names, 25, np.arange(frames))


def changed(clip, seed=0, **settings):
    return PoseAugmentation(**{**OFF, **settings})(clip, np.random.default_rng(seed))


def test_a_mirror_swaps_left_and_right():
    clip = clip_of()

    mirrored = changed(clip, mirror=1)

    np.testing.assert_array_equal(mirrored.points, clip.points[:, [0, 2, 1, 4, 3]] * [-1, 1])


def test_a_mirrored_face_has_its_points_on_their_own_sides():
    clip = clip_of(names=tuple(f"face/{number}" for number in range(70)))
    # The jaw's ends, the brows' ends, the nose's tip, the eyes' and mouth's corners, the pupils.
    pairs = [(0, 16), (17, 26), (30, 30), (36, 45), (39, 42), (48, 54), (57, 57), (68, 69)]

    mirrored = changed(clip, mirror=1)

    for left, right in pairs:
        np.testing.assert_array_equal(mirrored.points[:, left], clip.points[:, right] * [-1, 1])
    np.testing.assert_array_equal(changed(mirrored, mirror=1).points, clip.points)


def test_a_point_without_a_counterpart_cannot_be_mirrored():
    with pytest.raises(SigndetError, match=r"left_wrist.*augment\.mirror=0"):
        changed(clip_of(names=NAMES[:2]), mirror=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_rotating_and_scaling_stay_within_their_bounds(seed):
    clip = clip_of()

    turned, scaled = changed(clip, seed, rotate=10), changed(clip, seed, scale=0.2)

    np.testing.assert_allclose(pdist(turned.points[7]), pdist(clip.points[7]), rtol=1e-5)
    angles = np.angle((turned.points @ [1, 1j]) / (clip.points @ [1, 1j]), deg=True)
    assert 0 < abs(angles[0, 0]) <= 10 and np.ptp(angles) < 1e-2
    factors = (scaled.points / clip.points).reshape(-1, 2)
    assert np.abs(factors - 1).max() <= 0.2 and np.ptp(factors, axis=0).max() < 1e-5


@pytest.mark.parametrize(("tempo", "frames"), [(2, 21), (0.8, 51)])
def test_labels_follow_a_change_of_tempo(tempo, frames):
    clip = clip_of()
    clip.points[:] = np.arange(41)[:, None, None]

    faster = at_tempo(clip, tempo)

    np.testing.assert_allclose(faster["body/nose"][:, 0], np.arange(frames) * tempo, atol=1e-5)
    assert np.abs(faster.frames - np.arange(frames) * tempo).max() <= 0.5


def test_nobody_glides_across_a_cut():
    clip = clip_of()
    clip.points[:20], clip.points[20:], clip.shots[20:] = 0, 5, 1

    assert set(at_tempo(clip, 0.7).points.ravel()) == {0, 5}


def test_a_dropped_hand_is_missing_and_the_stored_points_are_untouched():
    clip = clip_of()

    dropped = [changed(clip, seed, drop_hand=1).points for seed in range(8)]

    missing = {tuple(np.isnan(points).all(axis=(0, 2)).nonzero()[0]) for points in dropped}
    assert missing == {(3,), (4,)}
    np.testing.assert_array_equal(clip.points, clip_of().points)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("names", "heights", "hidden"),
    [
        (NAMES, [-1, 0.4, 1.5, 0.4, 1.5], [2, 4]),
        (NAMES, [2, 2, 2, 3, 3], [3, 4]),  # never all
        (("body/left_shoulder", *NAMES[1:]), [5, 5.4, 6.5, 5.4, 5.4], [2]),
    ],
)
def test_an_edge_hides_what_is_far_below_the_shoulders(seed, names, heights, hidden):
    clip = clip_of(names=names)
    clip.points[..., 1] = heights

    missing = np.isnan(changed(clip, seed, cut_off=1).points)

    assert missing[:, hidden].all() and not np.delete(missing, hidden, axis=1).any()


def test_the_arm_that_is_dropped_is_the_lower_one():
    clip = clip_of()
    clip.points[:, [2, 4], 1] += 3

    assert np.isnan(changed(clip, drop_arm=1).points[0, :, 0]).nonzero()[0].tolist() == [2, 4]


def test_a_flickering_hand_is_lost_whole_and_comes_back():
    clip = clip_of(400, (*NAMES, "left_hand/4", "right_hand/4"))

    missing = np.isnan(changed(clip, 1, flicker=1).points[..., 0])

    assert not missing[:, :3].any() and np.array_equal(missing[:, 3:5], missing[:, 5:])
    assert 0 < missing[:, 3].mean() < 0.5 and (missing[:, 3] != missing[:, 4]).any()
    assert np.isnan(changed(clip, drop_hands=1).points[:, 3:]).all()
