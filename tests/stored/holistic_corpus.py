"""A synthetic corpus with MediaPipe's names and visibilities, guessed wrists and a cut."""

import sys
from pathlib import Path

import numpy as np
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

POINTS = ["LEFT_SHOULDER", "RIGHT_SHOULDER", "LEFT_WRIST", "RIGHT_WRIST"]

root = Path(sys.argv[1])
root.mkdir(parents=True)
body = PoseHeaderComponent("POSE_LANDMARKS", POINTS, [(0, 1)], [(0, 0, 0)], "XYC")
header = PoseHeader(0.2, PoseHeaderDimensions(1280, 720, 0), [body])
for number in range(6):
    random = np.random.default_rng(number)
    points = np.tile([(350.0, 200), (250, 200), (340, 300), (260, 300)], (40, 1, 1, 1))
    points[:, :, 2:] += random.normal(0, 8, (40, 1, 2, 2))
    points[30:, ..., 0] += 600
    visibility = np.ones((40, 1, 4))
    visibility[20:, :, 2:] = 0.2
    with (root / f"{number}.pose").open("wb") as file:
        Pose(header, NumPyPoseBody(10, points, visibility)).write(file)
rows = "".join(f"r{number},s{number},{number}.pose\n" for number in range(6))
(root / "recordings.csv").write_text(f"recording,signer,pose\n{rows}")
labels = "".join(f"r{number},0,2,signing\n" for number in range(6))
(root / "labels.csv").write_text(f"recording,start,end,label\n{labels}")
