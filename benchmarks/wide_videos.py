"""The commands that read video, on clips that no other benchmark has. `wide` has the method."""

import shutil
from itertools import cycle, islice

import numpy as np

from benchmarks.measure import DATA
from benchmarks.wide import command, compare
from benchmarks.wide_poses import predict
from tests.support.files import write_video
from tests.support.videos import clip

VIDEOS = sorted(DATA.glob("sample/videos/*.mp4"))


def pictures(seconds, first=1, size=(640, 360)):
    """Every sixth clip in turn, for three seconds each."""
    clips = [clip(DATA, path.stem, size, 75) for path in VIDEOS[first::6][: seconds // 3]]
    return [picture for one in islice(cycle(clips), seconds // 3) for picture in one]


def video(folder, seconds):
    return predict(write_video(folder / "a.mp4", pictures(seconds)), "o.eaf")


def with_clips(folder, seconds):
    path = write_video(folder / "a.mp4", pictures(seconds))
    return predict(path, clips="clips", save_poses="poses")


def two_people(folder, seconds):
    tiles = (clip(DATA, path.stem, (480, 360), 25 * seconds) for path in VIDEOS[2:9:6])
    both = [np.hstack(pair) for pair in zip(*tiles, strict=True)]
    return predict(write_video(folder / "a.mp4", both), people="all")


def signers(folder, count):
    for path in VIDEOS[1::2][:count]:
        shutil.copy(path, folder)
    return command("signers", folder, out="o.csv")


CASES = (
    ("`predict`: a video to `.eaf`, seconds", video, 18),
    ("with `--clips` and `--save-poses`, seconds", with_clips, 6),
    ("with `--people all` on two, seconds", two_people, 6),
    ("`signers`, videos", signers, 4),
)


def run(folder):
    compare(folder, CASES)
