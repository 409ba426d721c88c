"""`builtin` on a folder of short videos, against Holistic on every frame, and with a full cache.

The videos are every third of the sample's. `builtin` was trained on them, so their accuracy only
compares two ways of estimating poses.
"""

import csv
import os
import shutil
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, ratio, signdet, verdict
from benchmarks.video import marked, pose_format

CACHED_VIDEOS = 100_000
FILES_A_VIDEO = ".json", ".npy", ".points", ".checksum", ".2.checksum"


def rows(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def accuracy(folder):
    labels, right = rows(DATA / "sample/labels.csv"), []
    for video in rows(folder / "summary.csv"):
        name = video["recording"]
        found = marked(folder / f"{name}.json", float(video["seconds"]))
        signing = np.zeros_like(found)
        for span in (
            row for row in labels if (row["recording"], row["label"]) == (name, "signing")
        ):
            signing[round(100 * float(span["start"])) : round(100 * float(span["end"]))] = True
        right.append(found == signing)
    return 100 * np.concatenate(right).mean()


def fill_cache():
    """With empty files in place of the poses. It is the first command since they were made."""
    cache = Path(os.environ["SIGNDET_CACHE"])
    shutil.rmtree(cache)
    (cache / "computed").mkdir(parents=True)
    for number in range(CACHED_VIDEOS):
        for suffix in FILES_A_VIDEO:
            (cache / f"computed/{number:032x}{suffix}").touch()


def run(folder):
    videos, poses = folder / "videos", folder / "poses"
    videos.mkdir()
    for video in sorted(DATA.glob("sample/videos/*.mp4"))[::3]:
        shutil.copy(video, videos)
    shutil.copytree(videos, poses)

    def predict(source, out):
        return signdet(
            folder, "predict", "builtin", source, "--out", out, "--format", "json"
        ).seconds

    cores = len(os.sched_getaffinity(0))
    on_all = pose_format(folder, "videos_to_poses", "--directory", poses, "--num-workers", cores)
    for path in poses.glob("*.pose"):
        path.unlink()
    plain = pose_format(folder, "videos_to_poses", "--directory", poses)
    for path in poses.glob("*.mp4"):
        path.unlink()
    seconds = predict(videos, "ours")
    ratio(f"{len(list(videos.iterdir()))} short videos", seconds, plain, "s", True)
    ratio(f"  against --num-workers {cores}", seconds, on_all, "s", True)
    verdict("  5 times Holistic", f"{plain / seconds:.1f}x", plain / seconds >= 5)
    predict(poses, "theirs")
    ours, theirs = accuracy(folder / "ours"), accuracy(folder / "theirs")
    measured = f"{ours:.1f} against {theirs:.1f} %"
    verdict("  accuracy within a point of Holistic's poses", measured, ours >= theirs - 1)
    fill_cache()
    ratio(
        f"  with {CACHED_VIDEOS:,} videos in the cache", predict(videos, "full"), seconds, "s", True
    )
