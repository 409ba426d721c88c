"""A generated person in MediaPipe Holistic's 543 points, and the files that people keep them in."""

from pathlib import Path

import numpy as np
import pandas as pd

SIZE = (1280, 720)
PARTS = {
    "pose": np.arange(33),
    "face": np.arange(33, 501),
    "left_hand": np.arange(501, 522),
    "right_hand": np.arange(522, 543),
}
BODY, FACE, LEFT, RIGHT = PARTS.values()
# The left side's points, with their places from the middle of the shoulders, in their width.
_LEFT_SIDE = {1: (0.05, -0.7), 2: (0.1, -0.7), 3: (0.15, -0.7), 7: (0.25, -0.65), 9: (0.06, -0.45)}
_LEFT_SIDE |= {11: (0.5, 0), 13: (0.7, 0.7), **dict.fromkeys((15, 17, 19, 21), (0.6, 1.2))}
_LEFT_SIDE |= {23: (0.3, 1.5), 25: (0.3, 2), 27: (0.3, 2.4), 29: (0.3, 2.5), 31: (0.4, 2.5)}


def person(seed=0, frames=50, signing=(10, 35), x=640):
    """frames x 543 x (x, y, depth, confidence), in pixels. The left hand is gone in frames 3, 4."""
    random = np.random.default_rng(seed)
    places = np.tile([0, -0.6], (543, 1))
    for left, (across, down) in _LEFT_SIDE.items():
        places[left], places[left + (3 if left < 4 else 1)] = (across, down), (-across, down)
    places[FACE] += random.uniform(-0.2, 0.2, (468, 2))
    for hand, wrist in ((LEFT, 15), (RIGHT, 16)):
        places[hand] = places[wrist] + np.linspace(0, 0.3, 21)[:, None]
    places = places + random.normal(0, 0.003, (frames, 543, 2))
    angles = np.arange(*signing) * 0.7
    circle = 0.3 * np.column_stack([np.cos(angles), np.sin(angles) - 2])
    places[slice(*signing), np.r_[15:23, LEFT, RIGHT]] += circle[:, None]
    pixels = (np.array([x, 250]) + 150 * places).round(2)
    depths = random.uniform(-0.5, 0.1, (frames, 543, 1))
    points = np.concatenate([pixels, depths, np.ones_like(depths)], axis=-1)
    points[3:5, LEFT] = 0
    return points.astype(np.float32)


def in_shares(points):
    """As MediaPipe gives them, with NaN for what is missing."""
    shares = points / (*SIZE, 1, 1)
    shares[points[..., 3] == 0] = np.nan
    return shares


def write_holistic(path, points, fps=25):
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    from signdet.poses.skeleton import HOLISTIC

    components = []
    for part, rows in PARTS.items():
        names = [HOLISTIC[row].partition("/")[2].upper() for row in rows]
        name = f"{part}_landmarks".upper()
        components.append(PoseHeaderComponent(name, names, [(0, 1)], [(0, 0, 0)], "XYZC"))
    header = PoseHeader(0.2, PoseHeaderDimensions(*SIZE, 0), components)
    with Path(path).open("wb") as file:
        Pose(header, NumPyPoseBody(fps, points[:, None, :, :3], points[:, None, :, 3])).write(file)
    return Path(path)


def long_table(points, parts=("face", "left_hand", "pose", "right_hand")):
    """As on Kaggle: a row for each point of each frame."""
    shares = in_shares(points)
    rows = [
        (frame, f"{frame}-{part}-{index}", part, index, *shares[frame, row, :3])
        for frame in range(len(points))
        for part in parts
        for index, row in enumerate(PARTS[part])
    ]
    return pd.DataFrame(rows, columns=["frame", "row_id", "type", "landmark_index", *"xyz"])


def wide_table(points, name="{part}_{index}_{axis}", axes="xyz"):
    """A row for each frame, without the face."""
    from signdet.poses.skeleton import HOLISTIC

    shares, columns = in_shares(points), {}
    rows = [(part, *one) for part, own in PARTS.items() if part != "face" for one in enumerate(own)]
    for number, (part, index, row) in enumerate(rows, 1):
        point = HOLISTIC[row].removeprefix("body/").replace("/", "_")
        for place, axis in enumerate(axes):
            words = {"part": part, "index": index, "number": number, "point": point, "axis": axis}
            columns[name.format(**words)] = shares[:, row, place]
    return pd.DataFrame(columns)
