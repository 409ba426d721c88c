"""From a video to segments with the published detector, against pose-format's `video_to_pose`."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, measure, ratio, signdet, verdict
from benchmarks.published import MODEL
from signdet.system.files import read_json
from tests.support.files import write_video
from tests.support.videos import clip

CLIPS, SECONDS = [path.stem for path in sorted(DATA.glob("sample/videos/*"))[3::6]][:20], 3


def video(path, fps):
    """Twenty of the sample's clips in turn. At 50 fps, with blended frames."""
    pictures = np.concatenate([clip(DATA, name, (640, 360), 25 * SECONDS) for name in CLIPS])
    if fps == 50:
        between = pictures // 2 + np.roll(pictures, -1, axis=0) // 2
        pictures = [one for pair in zip(pictures, between, strict=True) for one in pair]
    return write_video(path, pictures, fps)


def share(path):
    segments = read_json(path)["segments"]
    return 100 * sum(one["end"] - one["start"] for one in segments) / (len(CLIPS) * SECONDS)


def compare(folder, fps):
    path, tool = video(folder / f"{fps}.mp4", fps), Path(sys.executable).with_name("video_to_pose")
    theirs = measure(tool, "-i", path, "-o", "theirs.pose", "--format", "mediapipe", folder=folder)
    first, again, _ = (
        signdet(folder, "predict", "detector", source, "--out", f"{name}.json", "--force")
        for name, source in {"ours": path, "again": path, "theirs": "theirs.pose"}.items()
    )
    ratio(f"A minute at {fps} fps", first.seconds, theirs.seconds, "s", True)
    ratio("  the same video again, against the first time", again.seconds, first.seconds, "s", True)
    ours, full = share(folder / "ours.json"), share(folder / "theirs.json")
    verdict("  signing within 2 points", f"{ours:.1f} against {full:.1f} %", abs(ours - full) <= 2)


def run(folder):
    signdet(folder, "download", "detector", "detector", "--file", MODEL)
    for fps in (50, 25):
        compare(folder, fps)
