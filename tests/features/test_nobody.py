"""Every kind of pose feature marks the same frames as showing nobody."""

import numpy as np
import pytest

from signdet import PoseExtractor
from signdet.core.errors import SigndetError
from signdet.corpora.base import Media
from signdet.features.flow import Flow
from signdet.features.kinematics import Kinematics
from signdet.poses.pose_file import PoseFile
from tests.support.corpora import custom_corpus
from tests.support.defaults import with_defaults
from tests.support.files import skeleton, write_pose

BODY, RIGHT_SHOULDER = slice(0, 25), 2  # among OpenPose's points


class Centred(PoseExtractor):
    def values(self, clip):
        heights = clip["body/left_wrist"][:, 1:]
        found = ~np.isnan(heights)
        with np.errstate(invalid="ignore"):
            return np.nan_to_num(heights) - heights[found].sum() / found.sum()


@pytest.fixture(params=["flow", "kinematics", "own"])
def extract(request):
    kinematics = with_defaults(Kinematics, "features=kinematics")
    extractor = {"flow": Flow(), "kinematics": kinematics(fps=25), "own": Centred()}[request.param]
    return lambda points: extractor.extract(Media(PoseFile(write_pose("a.pose", points))), [])


def test_a_frame_shows_nobody_only_if_neither_body_nor_hands_are_found(extract):
    points = skeleton(100)
    points[:10] = points[2000:2100] = points[2490:] = 0
    points[50:60, RIGHT_SHOULDER] = points[70:80, BODY] = 0

    assert extract(points).nobody == ((0, 10), (2000, 2100), (2490, 2500))


def test_poses_of_nobody_at_all_give_zeros_with_every_frame_marked(extract):
    features = extract(0 * skeleton())

    values = np.concatenate([block.values for block in features.blocks])
    assert features.nobody == ((0, 50),) and len(values) == 50 and not values.any()


def test_somebody_who_never_shows_both_shoulders_is_refused(extract):
    points = skeleton()
    points[:, RIGHT_SHOULDER] = points[:10] = 0

    with pytest.raises(SigndetError, match="no frame shows a person with both shoulders"):
        extract(points)


@pytest.mark.parametrize("features", ["flow", "kinematics"])
def test_in_a_corpus_a_recording_of_nobody_at_all_is_a_fault(signdet, features):
    write_pose(custom_corpus(names="ab") / "poses/1.pose", 0 * skeleton())
    corpus = "dataset=custom", "dataset.root=corpus", "workers=1"

    message = signdet.fails("prepare", *corpus, f"features={features}")

    assert "1 recording(s)" in message and "1.pose: no frame shows a person" in message
