"""`builtin` on a folder of short videos, against Holistic on every frame, and with a full cache.

The videos are every third of the sample's. `builtin` was trained on them, so their accuracy only
compares two ways of estimating poses.
"""

import os
import shutil
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, ratio, signdet, verdict
from benchmarks.video import compare_accuracy, is_signing, marked, pose_format
from tests.support.running import rows_of

CACHED_VIDEOS = 100_000
FILES_A_VIDEO = ".json", ".npy", ".points", ".checksum", ".2.checksum"


def decisions(folder, summary):
    """For each hundredth of a second of all videos: what was found, and what is labelled."""
    found, signing = [], []
    for video in rows_of(summary):
        found.append(marked(folder / f"{video['recording']}.json", float(video["seconds"])))
        signing.append(is_signing(video["recording"], (np.arange(len(found[-1])) + 0.5) / 100))
    return np.concatenate(found), np.concatenate(signing)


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
    (ours, signing), (theirs, _) = (
        decisions(folder / name, folder / "ours/summary.csv") for name in ("ours", "theirs")
    )
    compare_accuracy(ours, theirs, signing)
    fill_cache()
    ratio(
        f"  with {CACHED_VIDEOS:,} videos in the cache", predict(videos, "full"), seconds, "s", True
    )
