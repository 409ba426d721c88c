"""From a video to segments with the published detector, against pose-format's `video_to_pose`."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, measure, ratio, signdet, verdict
from benchmarks.published import MODEL
from signdet.system.files import read_json
from tests.support.files import write_video
from tests.support.videos import clip

SECONDS = 60
CLIPS = [path.stem for path in sorted(DATA.glob("sample/videos/*"))[3::6]][:20]


def video(path, clips, fps):
    """These of the sample's clips in turn. At 50 fps, with blended frames."""
    frames = 25 * SECONDS // len(clips)
    pictures = np.concatenate([clip(DATA, name, (640, 360), frames) for name in clips])
    if fps == 50:
        between = pictures // 2 + np.roll(pictures, -1, axis=0) // 2
        pictures = [one for pair in zip(pictures, between, strict=True) for one in pair]
    return write_video(path, pictures, fps)


def share(path):
    segments = read_json(path)["segments"]
    return 100 * sum(one["end"] - one["start"] for one in segments) / SECONDS


def compare(folder, clips, fps):
    path = video(folder / f"{fps}.mp4", clips, fps)
    tool, poses = Path(sys.executable).with_name("video_to_pose"), path.with_suffix(".pose")
    theirs = measure(tool, "-i", path, "-o", poses, "--format", "mediapipe", folder=folder)
    outputs = {name: folder / f"{path.stem} {name}.json" for name in ("ours", "again", "theirs")}
    first, again, _ = (
        signdet(folder, "predict", "detector", source, "--out", output)
        for source, output in zip((path, path, poses), outputs.values(), strict=True)
    )
    ratio(f"A minute of {len(clips)} clips at {fps} fps", first.seconds, theirs.seconds, "s", True)
    ratio("  the same video again, against the first time", again.seconds, first.seconds, "s", True)
    ours, full = share(outputs["ours"]), share(outputs["theirs"])
    verdict("  signing within 2 points", f"{ours:.1f} against {full:.1f} %", abs(ours - full) <= 2)


def run(folder, clips=CLIPS):
    signdet(folder, "download", "detector", "detector", "--file", MODEL)
    for fps in (50, 25):
        compare(folder, clips, fps)
