"""Everybody in a recording, each with their own poses and a box."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from signdet.formats.crop import Box
from signdet.poses.base import VISIBLE, Poses
from signdet.poses.estimation import EstimatedPoses
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile

Source = EstimatedPoses | OpenPoseFolder | PoseFile
_PARTS = ("body/", "left_hand/", "right_hand/")
_MARGINS = (-0.2, -0.5, 0.2, 0.2)  # around the points, in shoulder widths; the head needs more


class Person:
    """Poses that have been read already, as a pose source."""

    path: Path | None = None

    def __init__(self, poses: Poses) -> None:
        self._poses = poses
        self.widths = poses.widths()

    def open(self) -> Poses:
        return self._poses

    @property
    def is_there(self) -> bool:
        return bool(np.any(self.widths > 0))

    def box(self) -> Box:
        """Around all places where the body and the hands have been, apart from a few outliers."""
        poses = replace(self._poses, min_visibility=VISIBLE)
        corners = np.concatenate(
            [
                np.hstack([np.fmin.reduce(chunk, axis=1), np.fmax.reduce(chunk, axis=1)])
                for chunk in poses.chunks([n for n in poses.names if n.startswith(_PARTS)])
            ]
        )
        low, high = np.nanpercentile(corners, [1, 99], axis=0)
        box = np.r_[low[:2], high[2:]] + np.nanmedian(self.widths) * np.array(_MARGINS)
        within = poses.within or (0, 0, math.inf, math.inf)
        left, top, right, bottom = box.clip(within[:2] * 2, within[2:] * 2).round().astype(int)
        return int(left), int(top), int(right), int(bottom)


def people_in(source: Source) -> list[Person]:
    """Everybody who is present for a while. The list is empty if nobody is."""
    return [person for person in map(Person, source.everybody()) if person.is_there]
