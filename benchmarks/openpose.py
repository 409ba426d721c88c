"""A DGS pose archive to features on one core, against `json` and pose-format."""

import gzip
import json
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, call, ratio


def ours(path):
    from signdet.corpora.base import Media
    from signdet.corpora.dgs import DgsCamera
    from signdet.features.flow import Flow

    began, total = time.perf_counter(), 0.0
    for camera in ("a1", "b1"):
        features = Flow("all").extract(Media(DgsCamera(Path(path), camera, 50)), [])
        total += sum(float(block.values.sum()) for block in features.blocks)
    return time.perf_counter() - began, total


def baseline(path):
    from pose_format.utils.openpose import load_openpose

    began, total = time.perf_counter(), 0.0
    with gzip.open(path) as file:
        cameras = json.loads(file.read())
    for camera in cameras:
        frames = {int(number): frame for number, frame in camera["frames"].items()}
        points = load_openpose(frames, fps=50).body.data[:, 0]
        points /= np.ma.sqrt(((points[:, 2] - points[:, 5]) ** 2).sum(axis=-1)).mean()
        total += float(50 * np.ma.sqrt((np.ma.diff(points, axis=0) ** 2).sum(axis=-1)).sum())
    return time.perf_counter() - began, total


def run(folder):
    real = [json.loads(path.read_text()) for path in sorted(DATA.glob("openpose/*/*.json"))]
    frames = {str(number): real[number % len(real)] for number in range(8500)}
    text = json.dumps([{"camera": camera, "frames": frames} for camera in ("a1", "b1")])
    path = folder / "poses.json.gz"
    path.write_bytes(gzip.compress(text.encode(), 6))
    mine, theirs = (
        min((call(side, path, one_core=True) for _ in range(3)), key=lambda one: one.answer[0])
        for side in (ours, baseline)
    )
    assert np.isclose(mine.answer[1], theirs.answer[1], rtol=1e-3)
    ratio(f"{len(text) / 1e6:.0f} MB of JSON", mine.answer[0], theirs.answer[0], "s", True)
    ratio("Peak memory", mine.megabytes, theirs.megabytes, "MB", True)
