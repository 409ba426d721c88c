"""The `study` benchmark for the pose-TCN."""

from benchmarks import study


def run(folder):
    study.run(folder, "pose_tcn")
