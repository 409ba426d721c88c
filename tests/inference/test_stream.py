"""What a stream hands to its model. Streams of trained runs are in test_predict.py."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pose_format import Pose

from signdet.core.errors import SigndetError
from signdet.features.backbone import Backbone
from signdet.features.flow import Flow
from signdet.formats.video import Video, fit
from signdet.inference.network import Network
from signdet.inference.stream import PictureStream, PoseStream
from signdet.models.pose_lstm import PoseLSTM
from signdet.models.vgg_rnn import VggRNN
from signdet.poses.skeleton import COMMON
from signdet.runs.run import DetectorSpec
from signdet.system.parts import Part
from tests.support.defaults import with_defaults
from tests.support.files import plain, skeleton
from tests.support.running import needs_mediapipe
from tests.support.videos import composed

WRIST, HAND = COMMON.index("body/left_wrist"), COMMON.index("left_hand/0")
OFF = {"min_visibility": 0, "max_jump": None}


class Listening(PoseLSTM):
    def advance(self, features, state):
        self.rows.append(features[0, 0].numpy())
        return super().advance(features, state)


def network_of(spec, model):
    """A network that runs this model in torch."""

    class Given(Network):
        pass

    Given.model = model
    return Given(replace(spec, model=Part("own.Model", {})), Path())


def pose_stream(training_fps=None, **settings):
    model = with_defaults(Listening, "model=pose_lstm")(len(COMMON))
    model.rows, features = [], with_defaults(Flow, "features=flow")(**settings)
    spec = DetectorSpec(
        None, len(COMMON), features.settings(), COMMON, None, training_fps, None, False
    )
    return PoseStream(spec, network_of(spec, model), features.live(COMMON), None), model


def streamed(frames, fps=25, **settings):
    stream, model = pose_stream(**settings)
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


def test_a_stream_that_is_too_slow_is_refused_but_a_few_late_frames_are_not():
    with pytest.raises(SigndetError, match="runs at 3 fps, and this detector needs at least 5"):
        streamed(skeleton(10, 3), 3, training_fps=50)

    stream, _ = pose_stream(training_fps=50)
    times = np.cumsum([0.04] * 20 + [0.5] * 5 + [0.2] * 25)
    assert all(stream(frame, time) > 0 for frame, time in zip(skeleton(), times, strict=True))


def test_nobody_does_not_sign_in_any_form():
    stream, _ = pose_stream()
    (person,) = skeleton(0.04)
    frames = [person, None, person, person * (1, 1, 0), person, {}, person]

    answers = [stream(frame, number / 25) for number, frame in enumerate(frames)]

    assert answers[1::2] == [0, 0, 0] and min(answers[::2]) > 0


def test_a_blank_picture_shows_nobody_to_a_picture_model():
    model = with_defaults(VggRNN, "model=vgg_rnn")(512).eval()
    spec = DetectorSpec(None, 512, {}, (), 20, None, None, False)
    stream = PictureStream(spec, network_of(spec, model), Backbone("resnet18.a1_in1k", size=32))
    scene = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype=np.uint8)
    pictures = [scene, plain(0), scene, plain((0, 0, 255)), scene, None, scene]

    answers = [stream(picture, number / 25) for number, picture in enumerate(pictures)]

    assert answers[1::2] == [0, 0, 0] and answers[::2] == [answers[0]] * 4 and answers[0] > 0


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
