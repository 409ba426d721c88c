"""Estimated poses as a `.pose` file, with the components that pose-format gives MediaPipe's."""

from pathlib import Path

import numpy as np

from signdet.poses.base import CHUNK, Poses
from signdet.poses.pose_file import BODY_HEADS
from signdet.poses.skeleton import point_names

_VERSION = 0.2


def write_pose(path: Path, poses: Poses, size: tuple[int, int]) -> None:
    from pose_format.pose_header import PoseHeader, PoseHeaderDimensions
    from pose_format.utils.holistic import holistic_components

    components = [
        one
        for one in holistic_components("XYC")
        if set(point_names(one.name, one.points)) <= set(poses.names)
    ]
    columns = range(len(poses.names))
    with path.open("wb") as file:
        PoseHeader(_VERSION, PoseHeaderDimensions(*size), components).write(file)
        file.write(BODY_HEADS[_VERSION].pack(poses.fps, poses.length, 1))
        for axes in (np.s_[:2], 2):  # all coordinates come first, then all confidences
            for first in range(0, poses.length, CHUNK):
                points = poses.read(first, min(first + CHUNK, poses.length), columns)
                file.write(points[..., axes].astype("<f4").tobytes())
