import json

import numpy as np
import pytest
from pose_format.utils.openpose import load_openpose_directory

from signdet.corpora.dgs import DgsCamera
from signdet.errors import SigndetError
from signdet.features.flow import Flow
from signdet.formats.media import Media
from signdet.formats.openpose import OpenPoseFolder
from signdet.formats.pose_file import PoseFile
from tests.support.files import skeleton, write_archive, write_pose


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

    values = flow_of(points, "body/left_wrist", fps=10, positions=True)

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


def test_a_pose_without_shoulders_is_refused():
    points = skeleton()
    points[:, 2] = 0

    with pytest.raises(SigndetError, match="no frame shows a person with both shoulders"):
        flow_of(points)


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
