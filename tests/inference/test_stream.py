"""What a stream hands to its model. Streams of trained runs are in test_predict.py."""

import numpy as np
import pytest
from pose_format import Pose

from signdet.core.errors import SigndetError
from signdet.features.flow import Flow
from signdet.formats.video import Video, fit
from signdet.inference.stream import PoseStream
from signdet.models.pose_lstm import PoseLSTM
from signdet.poses.skeleton import COMMON
from signdet.runs.recipe import Recipe
from tests.support.defaults import with_defaults
from tests.support.files import skeleton
from tests.support.running import needs_mediapipe
from tests.support.videos import composed

WRIST, HAND = COMMON.index("body/left_wrist"), COMMON.index("left_hand/0")
OFF = {"min_visibility": 0, "max_jump": None}


class Listening(PoseLSTM):
    def advance(self, features, state):
        self.rows.append(features[0, 0].numpy())
        return super().advance(features, state)


def streamed(frames, fps=25, **settings):
    model = with_defaults(Listening, "model=pose_lstm")(len(COMMON))
    model.rows, features = [], with_defaults(Flow, "features=flow")(**settings)
    recipe = Recipe(None, len(COMMON), features.settings(), COMMON, None, None, None, False)
    stream = PoseStream(recipe, model, features.live(COMMON), None)
    for number, frame in enumerate(frames):
        stream(frame, number / fps)
    return np.array(model.rows)


def test_a_jump_is_no_movement_unless_the_run_was_trained_so():
    frames = [*skeleton(1, 25, [(0, 1)]), *skeleton(1, 25, [(0, 1)], x=700, size=50)]

    values = streamed(frames)

    assert not values[25].any()
    np.testing.assert_allclose(values[26:, HAND], 2 * np.pi * 0.3, rtol=0.004)
    assert streamed(frames, **OFF)[25].min() > 90


def test_visibility_counts_for_mediapipe_alone_and_as_in_training(data):
    pose = Pose.read((data / "sample/poses/bbaf2n.pose").read_bytes())
    parts = ["POSE_LANDMARKS", "LEFT_HAND_LANDMARKS", "RIGHT_HAND_LANDMARKS"]
    body = pose.get_components(parts).body
    speaker = np.dstack([body.data[:, 0, :, :2].filled(0), body.confidence[:, 0]])
    unsure = skeleton(0.2) * (1, 1, 0.1)
    unsure[..., 0] += np.arange(5)[:, None]

    assert not streamed(speaker)[:, WRIST].any()
    assert streamed(speaker, **OFF)[1:, WRIST].all()
    np.testing.assert_allclose(streamed(unsure)[1:], 25 / 100, rtol=1e-3)


@pytest.mark.parametrize("fps", [25 / 1000, 1, 1000], ids=["milliseconds", "numbers", "too fast"])
def test_times_that_are_not_seconds_are_refused(fps):
    with pytest.raises(SigndetError, match="Give their times in seconds"):
        streamed(skeleton(), fps)


@pytest.fixture
def picture(data):
    return fit(next(Video(data / "sample/videos/01422.mp4").gallery(1)), (480, 360))


@needs_mediapipe
def test_a_picture_that_changes_size_does_not_move(picture):
    values = streamed([picture] * 4 + [fit(picture, (960, 720))] * 2, **OFF)

    assert values[1:, :2].any() and values[4:, :2].max() < 0.5  # the shoulders


@needs_mediapipe
def test_pictures_of_two_people_are_refused(picture):
    with pytest.raises(SigndetError, match=r"several people.*Crop the pictures"):
        streamed([np.hstack([picture, picture])] * 6, fps=4)


@needs_mediapipe
def test_an_interpreter_in_a_corner_ends_a_stream_and_a_poster_does_not(data):
    pictures = composed(data, {"lbax4n": (0, 0, 768, 432), "02233": (480, 240, 288, 192)}, 64)
    with pytest.raises(SigndetError, match="a smaller one moves their hands"):
        streamed(pictures[::6], fps=4)

    pictures[:, 240:, 480:] = pictures[30, 240:, 480:]
    assert len(streamed(pictures[::6], fps=4)) == 11
