"""The built-in recipe with three seeds, and the published detector, on people that were set aside.

They were drawn at random before the design began: whole origins of wild with every kind among
them, and then a fifth of the other people of each kind.
"""

import re
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pose_format import Pose

import signdet
from benchmarks.measure import DATA, verdict
from signdet.core.recordings import SIGNING
from signdet.evaluation.scores import THRESHOLD
from signdet.poses.pose_file import PoseFile
from signdet.poses.skeleton import SHOULDERS

ORIGINS = "bloom-player|SpeakerVid|Balanced-Audiovisual|ASLdetector|ShareGPT4Video|Sign2Text|UK-Geb"
TEST = (5, 10, 12, 15, 20, 30, 32, 42, 45, 51, 56, 86, 91, 94, 95, 109, 115, 121, 125, 126, 134)
TEST += (135, 137, 138, 142, 150, 151, 154, 157, 167, 169, 177, 184, 186, 194, 199)
DEV = (1, 16, 34, 54, 90, 113, 120, 133, 160, 170, 179, 193, 201)
SIGNED = ("continuous", "single", "fingerspelling")
KINDS = (*SIGNED, "gesture", "activity", "rest")
SAME = ("mirrored", "10 fps", "25 fps", "50 fps")  # these must change little
HARDER = ("cut off", "flicker", "no hands")


def wild():
    table = pd.read_csv(DATA / "wild/recordings.csv")
    person = table.signer.str[1:].astype(int)
    table["new_origin"] = table.origin.str.contains(ORIGINS)
    is_test = table.new_origin | person.isin(TEST)
    table["split"] = np.select([is_test, person.isin(DEV)], ["test", "dev"], "train")
    return table


def trained(seed):
    known = signdet.load("builtin").run.recordings.values()
    others = [(one.id, "train") for one in known if one.columns["corpus"] != "wild"]
    rows = [*wild()[["recording", "split"]].to_numpy(), *others]
    pd.DataFrame(rows, columns=["recording", "split"]).to_csv("split.csv", index=False)
    split = "split=file", "split.path=split.csv", "split.independent=true"
    return signdet.train("experiment=builtin", f"dataset.root={DATA}", *split, f"seed={seed}")


def changed(path, change, start=0.0):
    pose, names = Pose.read(path.read_bytes()), PoseFile(path).open().names
    body, hands = pose.body, np.array(["_hand/" in name for name in names])
    first = round(start * body.fps)
    points, sure = body.data.filled(0)[first:, 0], body.confidence[first:, 0].copy()
    if change == "mirrored":
        other = {"left": "right", "right": "left"}
        order = [names.index(re.sub("left|right", lambda m: other[m[0]], name)) for name in names]
        points, sure = points[:, order], sure[:, order]
        points[..., 0] = pose.header.dimensions.width - points[..., 0]
    elif change.endswith("fps"):
        fps = float(change.split()[0])
        at = np.arange(0, len(points) - 1, body.fps / fps).round(4)
        before, after = np.floor(at).astype(int), np.ceil(at).astype(int)
        points = points[before] + (at % 1)[:, None, None] * (points[after] - points[before])
        sure, body.fps = np.minimum(sure[before], sure[after]), fps
    elif change == "cut off":  # at the chest
        left, right = np.median(points[:, [names.index(name) for name in SHOULDERS], :2], axis=0)
        heights = points[..., 1].copy()
        for side in ("left_hand/", "right_hand/"):
            hand = [name.startswith(side) for name in names]
            heights[:, hand] = heights[:, hand].mean(axis=1, keepdims=True)
        sure[heights > (left[1] + right[1]) / 2 + 0.6 * np.linalg.norm(left - right)] = 0
    elif change == "flicker":
        sure[(np.random.default_rng(0).random((len(sure), 1)) < 0.3) & hands] = 0
    elif change == "no hands":
        sure[:, hands] = 0
    body.data, body.confidence = np.ma.array(points[:, None], np.float32), sure[:, None]
    with Path("changed.pose").open("wb") as file:
        pose.write(file)
    return Path("changed.pose")


def frames(detectors, recordings, change=""):
    """A row for each frame of each test recording and each detector."""
    tables = []
    for row in wild().query("split == 'test'").itertuples():
        path = changed(DATA / "wild" / row.pose, change)
        for number, detector in enumerate(detectors):
            found = detector(path)
            labels = recordings[row.recording].frame_labels(found.fps, 0, len(found.probabilities))
            columns = {"probability": found.probabilities, "signing": labels == SIGNING}
            columns |= {"kind": row.kind, "new_origin": row.new_origin, "detector": number}
            tables.append(pd.DataFrame({**columns, "seconds": 1 / found.fps})[labels >= 0])
    table = pd.concat(tables)
    return table.assign(found=table.probability >= THRESHOLD)


def percent(table, values):
    return 100 * np.average(values, weights=table.seconds)


def show(title, table):
    """The accuracy, and what is found of each kind. Of a signed kind, only the signing counts."""
    accuracy = percent(table, table.found == table.signing)
    kinds = dict(iter(table[table.signing == table.kind.isin(SIGNED)].groupby("kind")))
    shares = [f"{k} {percent(kinds[k], kinds[k].found):.1f}" for k in KINDS if k in kinds]
    print(f"{title}: accuracy {accuracy:.1f};", ", ".join(shares), flush=True)
    return accuracy


def first_frames(detectors, recordings):
    """Each clip of continuous signing or fingerspelling starts a third into its signing."""
    in_time = []
    for row in (
        wild().query("split == 'test' and kind in @SIGNED and kind != 'single'").itertuples()
    ):
        span = next(span for span in recordings[row.recording].spans if span.label == "signing")
        path = changed(DATA / "wild" / row.pose, "", (2 * span.start + span.end) / 3)
        in_time += [any(start <= 0.3 for start, _ in one(path).segments) for one in detectors]
    print(f"Marked within 0.3 s of the first frame: {sum(in_time)} of {len(in_time)}")


def check(runs):
    detectors, recordings = [signdet.load(run) for run in runs], runs[0].recordings
    table = frames(detectors, recordings)
    accuracy = show("builtin", table)
    verdict("At least 93 % accuracy", f"{accuracy:.1f} %", accuracy >= 93)
    for column in ("detector", "new_origin"):
        for value, own in table.groupby(column):
            show(f"  {column} {value}", own)
    for band, own in table.groupby(pd.cut(table.probability, [-1, 0.1, 0.3, 0.5, 0.7, 0.9, 1])):
        stated, true = percent(own, own.probability), percent(own, own.signing)
        print(f"  probability {band}: {stated:.1f} % on average, and {true:.1f} % is signing")
    first_frames(detectors, recordings)
    streams = [replace(one, network=one.stream_network) for one in detectors]
    show("as a stream", frames(streams, recordings))
    for change in (*SAME, *HARDER):
        own = show(change, frames(detectors, recordings, change))
        if change in SAME:
            verdict("Within 2 points", f"{own - accuracy:+.1f}", abs(own - accuracy) <= 2)
    signdet.download("detector", "published", file=DATA / "published-detector/model.h5")
    show("published", frames([signdet.load("published")], recordings))


def run(folder):
    with chdir(folder):
        check([trained(seed) for seed in range(3)])
