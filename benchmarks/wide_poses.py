"""`predict builtin` on synthetic poses, with a stream and a review. `wide` has the method."""

import json
import time

import numpy as np
import pandas as pd

import signdet
from benchmarks.wide import command, compare
from signdet.reviewing.folder import Action, ReviewedFolder
from tests.support import files, keypoints

FRAMES = 1500  # a minute
BODY_AND_HANDS = np.r_[keypoints.BODY, keypoints.LEFT, keypoints.RIGHT]


def minute(seed=0, frames=FRAMES):
    """With five seconds of signing in every ten."""
    count = frames // 250
    return np.concatenate([keypoints.person(seed + n, 250, (60, 185)) for n in range(count)])


def predict(source, out="o.json", **options):
    return command("predict", "builtin", source, out=out, **options)


def pose_file(folder, minutes):
    points = np.tile(files.skeleton(60, 25, [(10, 40)]).astype("f"), (minutes, 1, 1))
    return predict(files.write_pose(folder / "a.pose", points), "o.eaf", plot="o.png")


def two_people(folder, minutes):
    both = np.stack([files.skeleton(60, 25, [(10, 40)], x) for x in (300, 900)], axis=1)
    points = np.tile(both.astype("f"), (minutes, 1, 1, 1))
    return predict(files.write_pose(folder / "a.pose", points), people="all")


def array(folder, minutes):
    np.save(folder / "a.npy", np.tile(minute()[:, BODY_AND_HANDS], (minutes, 1, 1)))
    return predict(folder / "a.npy", fps=25)


def wide_table(folder, minutes):
    pd.concat([keypoints.wide_table(minute())] * minutes).to_csv(folder / "a.csv", index=False)
    return predict(folder / "a.csv", fps=25, picture_size="1280x720")


def parquet(folder, minutes):
    first = keypoints.long_table(minute()).drop(columns="row_id")
    parts = [first.assign(frame=first["frame"] + n * FRAMES) for n in range(minutes)]
    pd.concat(parts).to_parquet(folder / "a.parquet")
    return predict(folder / "a.parquet", fps=25, picture_size="1280x720")


def openpose(folder, minutes):
    frames = [json.dumps(files.openpose_frame(one)) for one in files.skeleton(60, 25, [(10, 40)])]
    for number, frame in enumerate(frames * minutes):
        files.write(folder / f"a_{number:012}_keypoints.json", frame)
    return predict(folder, fps=25)


def many_files(folder, count):
    """Of a minute each."""
    points = minute()[:, BODY_AND_HANDS]
    for number in range(count):
        np.save(folder / f"{number}.npy", points + np.float32([number / 100, 0, 0, 0]))
    return predict(folder, "o", fps=25, format="eaf")


def finished_files(folder, count):
    (folder / "in").mkdir()
    again = many_files(folder / "in", count)
    again.options["out"] = folder / "found"
    again.in_python()
    return again


CASES = (
    ("`predict`: `.pose` to `.eaf`, with a plot, minutes", pose_file, 12),
    ("the same with `--people all` on two, minutes", two_people, 6),
    ("`.npy`, minutes", array, 12),
    ("MediaPipe's CSV, minutes", wide_table, 6),
    ("Kaggle's parquet, minutes", parquet, 1),
    ("OpenPose's folder, minutes", openpose, 2),
    ("a folder, files", many_files, 50),
    ("that folder again, files", finished_files, 50),
)


def timed(work, *arguments):
    began = time.perf_counter()
    return work(*arguments), time.perf_counter() - began


def review(folder):
    """Seconds to open the page's data, and for one decision."""
    reviewed, opening = timed(ReviewedFolder, folder)
    state, sending = timed(reviewed.state, "")
    lane = state["lanes"][0]
    return opening + sending, timed(reviewed.act, Action(lane["key"], "add", to=(0, 0.5)))[1]


def run(folder):
    compare(folder, CASES)
    for found in sorted(folder.glob("*/found"), key=lambda own: len(list(own.iterdir()))):
        count = len(list(found.glob("*.eaf")))
        print(
            "A review of {} files: {:.2f} s to open, {:.3f} s a decision".format(
                count, *review(found)
            )
        )
    stream, frames = signdet.load("builtin").stream(), files.skeleton(60, 25, [(10, 40)])
    for minutes in range(10):
        times = 60 * minutes + np.arange(FRAMES) / 25
        _, seconds = timed(list, map(stream, frames, times))
        if minutes in (0, 9):
            print(f"A stream in minute {minutes + 1}: {1000 * seconds / FRAMES:.2f} ms a frame")
