"""From a video to segments with `builtin`, against Holistic on every frame.

The baseline is pose-format's `video_to_pose`. Its `--workers` gives each core every other frame.
"""

import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import DATA, measure, ratio, signdet, verdict
from signdet.formats.video import Video
from signdet.system.files import read_json
from tests.support.files import write_video
from tests.support.running import rows_of
from tests.support.videos import clip

SECONDS = 60
CLIPS = [path.stem for path in sorted(DATA.glob("sample/videos/*"))[3::6]][:20]
TARGETS = {50: 10, 25: 5}  # by frame rate


def video(path, clips, fps):
    """These of the sample's clips in turn. At 50 fps, with blended frames."""
    frames = 25 * SECONDS // len(clips)
    pictures = np.concatenate([clip(DATA, name, (640, 360), frames) for name in clips])
    if fps == 50:
        between = pictures // 2 + np.roll(pictures, -1, axis=0) // 2
        pictures = [one for pair in zip(pictures, between, strict=True) for one in pair]
    return write_video(path, pictures, fps)


def is_signing(name, times):
    """By the sample's labels, which are model-labelled."""
    signing = np.zeros(len(times), dtype=bool)
    for row in rows_of(DATA / "sample/labels.csv"):
        if (row["recording"], row["label"]) == (name, "signing"):
            signing |= (float(row["start"]) <= times) & (times < float(row["end"]))
    return signing


def labels(clips):
    """For each hundredth of a second of `video`, which plays a short clip there and back."""
    frames, parts = 25 * SECONDS // len(clips), []
    for name in clips:
        timing = Video(next(DATA.glob(f"sample/videos/{name}.*"))).timing()
        own = is_signing(name, timing.times[:frames] + 0.5 / timing.fps)
        parts.append(np.resize(np.r_[own, own[::-1]], frames))
    return np.concatenate(parts).repeat(4)


def compare_accuracy(ours, theirs, signing):
    ours, theirs = (100 * np.mean(found == signing) for found in (ours, theirs))
    measured = f"{ours:.1f} against {theirs:.1f} %"
    verdict("  accuracy within a point of Holistic's poses", measured, ours >= theirs - 1)


def pose_format(folder, tool, *arguments):
    tool = Path(sys.executable).with_name(tool)
    return measure(tool, *arguments, "--format", "mediapipe", folder=folder).seconds


def marked(path, seconds):
    """Whether each hundredth of a second lies in a segment."""
    moments = np.zeros(round(100 * seconds), dtype=bool)
    for segment in read_json(path)["segments"]:
        moments[round(100 * segment["start"]) : round(100 * segment["end"])] = True
    return moments


def compare(folder, clips, fps):
    path = video(folder / f"{fps}.mp4", clips, fps)
    poses, cores = path.with_suffix(".pose"), len(os.sched_getaffinity(0))
    on_all = pose_format(folder, "video_to_pose", "-i", path, "-o", poses, "--workers", cores)
    plain = pose_format(folder, "video_to_pose", "-i", path, "-o", poses)
    outputs = {name: folder / f"{path.stem} {name}.json" for name in ("ours", "again", "theirs")}
    first, again, _ = (
        signdet(folder, "predict", "builtin", source, "--out", output).seconds
        for source, output in zip((path, path, poses), outputs.values(), strict=True)
    )
    ratio(f"A minute of {len(clips)} clips at {fps} fps", first, plain, "s", True)
    ratio(f"  against --workers {cores}", first, on_all, "s", True)
    ratio("  the same video again, against the first time", again, first, "s", True)
    verdict(
        f"  {TARGETS[fps]} times Holistic", f"{plain / first:.1f}x", plain / first >= TARGETS[fps]
    )
    ours, full = (marked(outputs[name], SECONDS) for name in ("ours", "theirs"))
    agreed = np.mean(ours == full)
    print(f"  signing: {ours.mean():.1%} against {full.mean():.1%}; they agree on {agreed:.1%}")
    compare_accuracy(ours, full, labels(clips))


def run(folder, clips=CLIPS):
    for fps in TARGETS:
        compare(folder, clips, fps)
