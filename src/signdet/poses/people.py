"""The people in one recording, each with their own poses and a box."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from signdet.formats.crop import Box
from signdet.formats.video import Video
from signdet.poses.base import Poses
from signdet.poses.estimation import EstimatedPoses
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.people_in_video import Crowd, Route
from signdet.poses.pose_file import PoseFile
from signdet.poses.second_person import STAYS
from signdet.poses.skeleton import SHOULDERS, select

Source = EstimatedPoses | OpenPoseFolder | PoseFile
_PARTS = ("body/", "left_hand/", "right_hand/")
_VISIBLE = 0.5  # MediaPipe only guesses the points at or below it
_MARGINS = (-0.2, -0.5, 0.2, 0.2)  # around the points, in shoulder widths; the head needs more


class Person:
    """A source of poses that have been read already. `within` is the part of the picture."""

    path: Path | None = None

    def __init__(self, poses: Poses, within: Box | None = None) -> None:
        self._poses, self._within = poses, within
        chunks = poses.chunks(select(SHOULDERS, poses.names, poses.origin))
        shoulders = np.concatenate(list(chunks))
        self.middles = shoulders.mean(axis=1)  # NaN unless a frame shows both shoulders
        self.widths = np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=1)

    def open(self) -> Poses:
        return self._poses

    @property
    def is_there(self) -> bool:
        return bool(np.any(self.widths > 0))

    def beside(self, other: "Person") -> np.ndarray:
        """For each frame, whether it shows both, in different places."""
        apart = np.linalg.norm(self.middles - other.middles, axis=1)
        return apart > 0.5 * np.minimum(self.widths, other.widths)

    def box(self) -> Box:
        """Around all places where the body and the hands have been, but for a few strays."""
        poses = replace(self._poses, min_visibility=_VISIBLE)
        corners = np.concatenate(
            [
                np.hstack([np.fmin.reduce(chunk, axis=1), np.fmax.reduce(chunk, axis=1)])
                for chunk in poses.chunks([n for n in poses.names if n.startswith(_PARTS)])
            ]
        )
        low, high = np.nanpercentile(corners, [1, 99], axis=0)
        box = np.r_[low[:2], high[2:]] + np.nanmedian(self.widths) * np.array(_MARGINS)
        within = self._within or (0, 0, math.inf, math.inf)
        left, top, right, bottom = box.clip(within[:2] * 2, within[2:] * 2).round().astype(int)
        return int(left), int(top), int(right), int(bottom)


def people_in(source: Source, besides: Person | None = None) -> list[Person]:
    """Everybody who stays; or only those who are seen beside the person `besides`."""
    if isinstance(source, EstimatedPoses):
        crowd = Crowd.of(Video(source.path, source.crop))
        routes = [one for one in crowd.routes if not besides or _leaves(crowd, one, besides)]
        found = [Person(*crowd.poses(route, source.detail)) for route in routes]
    else:
        found = [Person(poses) for poses in source.everybody()]
    return [one for one in found if one.is_there and (not besides or one.beside(besides).any())]


def _leaves(crowd: Crowd, route: Route, person: Person) -> bool:
    """Whether this face is often not that person's, which makes it worth estimating its poses."""
    elsewhere = [
        math.dist(face[:2], person.middles[look * crowd.step]) > 2 * face.size
        for look, face in route.items()
    ]
    return bool(np.mean(elsewhere) > STAYS)
