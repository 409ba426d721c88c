from contextlib import closing

import numpy as np
import pytest

from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.features.flow import Flow
from signdet.formats.crop import Crop
from signdet.formats.video import Video, fit
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import BODY, HANDS, Estimator, Graph, solutions
from tests.support import files
from tests.support.running import needs_mediapipe
from tests.support.videos import OTHER_SIGNER, SIGNER, SPEAKER, clip

pytestmark = needs_mediapipe


def pictures(data, name, size=(480, 360)):
    return [fit(p, size) for p in Video(data / "sample/videos" / name).frames(4, [(0, 4)])]


def side_by_side(data, second_size):
    pairs = zip(pictures(data, "01422.mp4"), pictures(data, "07815.mp4", second_size), strict=True)
    margins = (0, 360 - second_size[1]), (0, 480 - second_size[0]), (0, 0)
    return files.write_video("a.mp4", [np.hstack([a, np.pad(b, margins)]) for a, b in pairs], 4)


def test_two_people_need_a_crop(data):
    path = side_by_side(data, (480, 360))

    with pytest.raises(SigndetError, match=r"a\.mp4: shows several people.*--crop"):
        EstimatedPoses(path).open()
    assert EstimatedPoses(path, Crop.parse("right", "")).open().length == 4


def test_a_small_bystander_is_passed_over(data):
    (noses,) = EstimatedPoses(side_by_side(data, (200, 150))).open().chunks(["body/nose"])

    assert (noses[..., 0] < 480).all()


def test_wrists_below_the_picture_do_not_move(data):
    media = Media(video=Video(files.write_video("a.mp4", pictures(data, "bbaf2n.mpg"), 4)))

    seen, guessed = (
        next(Flow("body/left_wrist", min_visibility=least).extract(media, []).blocks).values
        for least in (0.5, 0)
    )

    assert not seen.any() and guessed[1:].all()


def estimated(frames, **options):
    with closing(Estimator(BODY + HANDS, **options)) as estimator:
        return np.array([estimator(picture) for picture in frames])


def test_body_and_hands_are_holistics_own_whatever_video_came_before(data):
    frames = clip(data, SIGNER, (480, 360), 40)[::4]
    with solutions().holistic.Holistic() as holistic:
        found = [holistic.process(np.ascontiguousarray(picture)) for picture in frames]
    expected = np.zeros((len(frames), 75, 3))
    for points, one in zip(expected, found, strict=True):
        points[:33] = [(480 * p.x, 360 * p.y, p.visibility) for p in one.pose_landmarks.landmark]
        for first, hand in ((33, one.left_hand_landmarks), (54, one.right_hand_landmarks)):
            points[first : first + 21] = (
                [(480 * p.x, 360 * p.y, 1) for p in hand.landmark] if hand else 0
            )

    estimated(clip(data, SPEAKER, (480, 360), 3))
    estimated(frames[::-1])

    assert expected[:, 33:].any()
    np.testing.assert_allclose(estimated(frames), expected, atol=1e-3)


def test_a_body_that_is_kept_does_not_depend_on_the_video_before(data):
    frames = clip(data, SIGNER, (480, 360), 60)[::3]
    first = estimated(frames, sparing=True, keeps_body=True)

    estimated(clip(data, SPEAKER, (480, 360), 3), sparing=True, keeps_body=True)

    np.testing.assert_array_equal(estimated(frames, sparing=True, keeps_body=True), first)
    is_kept = (first[1:, :33] == first[:-1, :33]).all(axis=(1, 2))
    hands_move = (first[1:, 33:] != first[:-1, 33:]).any(axis=(1, 2))
    assert (is_kept & hands_move).any()
    assert not (is_kept[2:] & is_kept[1:-1] & is_kept[:-2]).any()


@pytest.mark.parametrize("name", [SIGNER, OTHER_SIGNER])
def test_a_sparing_estimate_has_the_raised_wrists_of_every_frame(data, name):
    path = files.write_video("a.mp4", clip(data, name, (480, 360), 60), 25)
    names = [f"body/{side}_{part}" for part in ("shoulder", "wrist") for side in ("left", "right")]

    full, spared = (
        EstimatedPoses(path, None, detail).open().points(names)
        for detail in (Detail(BODY), Detail(BODY + HANDS, 10, sparing=True))
    )

    width = np.abs(full[:, 0, 0] - full[:, 1, 0]).mean()
    raised = full[:, 2:, 1] < full[:, :2, 1] + 0.8 * width
    apart = np.linalg.norm(full - spared, axis=-1)[:, 2:][raised] / width
    assert len(apart) > 20
    assert np.mean(apart < 0.15) > 0.8


def test_skipping_rest_keeps_raised_hands(data):
    frames = clip(data, SIGNER, (480, 360), 60)[::3]

    every, skipping = estimated(frames), estimated(frames, sparing=True)

    shoulders = every[:, 11:13, 1].mean(axis=1)
    width = np.abs(every[:, 11, 0] - every[:, 12, 0])
    for wrist in (33, 54):
        raised = (every[:, wrist, 2] > 0) & (every[:, wrist, 1] < shoulders + 0.8 * width)
        assert (skipping[raised, wrist, 2] > 0).all()
    assert skipping[:, 33:].any()
    np.testing.assert_array_equal(skipping[:, :33], every[:, :33])


def test_a_speaker_whose_hands_are_out_of_the_picture_is_estimated_half_as_often(data, monkeypatch):
    path = files.write_video("a.mp4", clip(data, SPEAKER, None, 21), 25)
    EstimatedPoses(path, None, Detail(BODY, 10)).open()  # finds the people
    widths, process = [], Graph.__call__
    monkeypatch.setattr(Graph, "__call__", lambda g, p: widths.append(p.shape[1]) or process(g, p))

    poses = EstimatedPoses(path, None, Detail(BODY + HANDS, 10, sparing=True)).open()

    assert widths.count(Video(path).size()[0]) == len(range(0, 21, 5))
    assert np.isfinite(poses.points(["body/nose"])).all()
