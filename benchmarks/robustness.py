"""The pose-TCN, trained on the sample, on changed copies of its test poses and on conversation."""

import re
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
from pose_format import Pose

import signdet
from benchmarks.measure import DATA, verdict
from signdet.core.recordings import SIGNING, UNLABELLED
from signdet.evaluation.scores import THRESHOLD
from signdet.poses.pose_file import PoseFile

SAMPLE = "model=pose_tcn", "dataset=custom", f"dataset.root={DATA}/sample", "split.folds=5"
CHANGES = "unchanged", "mirrored", "half the rate", "double the size"


def changed(path, change):
    pose, copy = Pose.read(path.read_bytes()), Path(f"{change} {path.name}")
    body = pose.body
    if change == "mirrored":
        names, other = PoseFile(path).open().names, {"left": "right", "right": "left"}
        order = [names.index(re.sub("left|right", lambda m: other[m[0]], name)) for name in names]
        body.data, body.confidence = body.data[:, :, order], body.confidence[:, :, order]
        body.data[..., 0] = pose.header.dimensions.width - body.data[..., 0]
    elif change == "half the rate":
        pose.body = body.slice_step(2)
    elif change == "double the size":
        body.data = body.data * 2
    with copy.open("wb") as file:
        pose.write(file)
    return copy


def right_frames(detector, change):
    for excerpt in detector.run.split.partitions["test"]:
        found = detector(changed(DATA / f"sample/poses/{excerpt.recording}.pose", change))
        recording = detector.run.recordings[excerpt.recording]
        labels = recording.frame_labels(found.fps, 0, len(found.probabilities))
        right = (found.probabilities >= THRESHOLD) == (labels == SIGNING)
        yield from right[labels != UNLABELLED]


def check(runs):
    detectors = [signdet.load(run) for run in runs]
    plain, *others = (
        100 * np.mean([right for one in detectors for right in right_frames(one, change)])
        for change in CHANGES
    )
    for change, own in zip(CHANGES[1:], others, strict=True):
        measured = f"{own:.1f} % against {plain:.1f} %"
        verdict(f"Within 2 points, {change}", measured, abs(own - plain) <= 2)
    # By the paper's labels, every frame of this corpus is signing.
    paths, found = sorted(DATA.glob("dgs-signs/poses/*.pose")), []
    for detector in detectors:
        probabilities = np.concatenate([detector(path).probabilities for path in paths])
        found.append(100 * np.mean(probabilities >= THRESHOLD))
    measured = f"{np.mean(found):.1f} %, from {min(found):.1f} to {max(found):.1f}"
    verdict("At least 98 % of dgs-signs found as signing", measured, np.mean(found) >= 98)


def run(folder):
    with chdir(folder):
        jobs = product(range(5), range(3))
        check([signdet.train(*SAMPLE, f"split.fold={fold}", f"seed={seed}") for fold, seed in jobs])
