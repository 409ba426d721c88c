"""A stream's step against Keras, and its accuracy against whole files."""

import time
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, call, keras, ratio, signdet
from tests.support.files import skeleton


def step(run):
    import signdet

    stream, frames = signdet.load(run).stream(), skeleton(200, 25, [(0, 100)])
    began = time.perf_counter()
    for number, frame in enumerate(frames):
        stream(frame, number / 25)
    return 1000 * (time.perf_counter() - began) / len(frames)


def accuracies(run):
    """Whole files and streams, on the run's test set."""
    import signdet
    from signdet.poses.pose_file import PoseFile
    from signdet.runs.run import Run

    detector, stored, right = signdet.load(run), Run.open(Path(run)), []
    for excerpt in stored.split.partitions["test"]:
        path, stream = DATA / f"sample/poses/{excerpt.recording}.pose", detector.stream()
        poses = PoseFile(path).open()
        (frames,) = poses.chunks(detector.points)
        streamed = [stream(frame, number / poses.fps) for number, frame in enumerate(frames)]
        labels = stored.recordings[excerpt.recording].frame_labels(poses.fps, 0, poses.length)
        both = np.array([detector(path).probabilities, streamed]) >= 0.5
        right.append((both == (labels == 0))[:, labels != -1])
    return np.hstack(right).mean(axis=1).tolist()


def run(folder):
    signdet(folder, "train", "dataset=custom", f"dataset.root={DATA}/sample")
    (trained,) = folder.glob("runs/custom*")
    ratio("A stream's step", call(step, trained).answer, keras("step"), "ms", True)
    print(
        "Test accuracy on the sample: whole files {:.1%}, streamed {:.1%}".format(
            *call(accuracies, trained).answer
        )
    )
