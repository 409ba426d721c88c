import numpy as np
import pytest

from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.features.flow import Flow
from signdet.formats.crop import Crop
from signdet.formats.video import Video, fit
from signdet.poses.estimation import EstimatedPoses
from tests.support import files
from tests.support.running import needs_mediapipe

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
