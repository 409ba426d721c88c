"""`signdet signers` against the paper's recipe, and a large synthetic clustering."""

import shutil
import time

import numpy as np

from benchmarks.faces import DBSCAN, signers, signing_videos
from benchmarks.measure import call, ratio


def cluster():
    from signdet.signers.clustering import by_silhouette

    random = np.random.default_rng(0)
    owners = random.integers(3000, size=10_000)
    points = random.normal(0, 0.04, (3000, 128))[owners] + random.normal(0, 0.02, (10_000, 128))
    began = time.perf_counter()
    found = len(set(by_silhouette(points.astype(np.float32)).labels))
    return time.perf_counter() - began, found, len(set(owners))


def run(folder):
    (folder / "few").mkdir()
    for video in signing_videos()[9::54]:
        shutil.copy(video, folder / "few")
    ours, papers = signers(folder, "few"), signers(folder, "few", *DBSCAN, "--detector", "cnn")
    ratio("Two videos, against the CNN detector", ours.seconds, papers.seconds, "s", True)
    large = call(cluster)
    seconds, found, people = large.answer
    print(
        f"10,000 recordings: {seconds:.0f} s, {large.megabytes:.0f} MB, {found} of {people} people"
    )
