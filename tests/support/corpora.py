"""Small generated corpora in the real layouts."""

import json
import math
from pathlib import Path

import numpy as np

from signdet.core.recordings import Recording, Span, flatten
from tests.support import files

A_SIGNS, B_SIGNS = [(0.4, 1.6)], [(1.8, 2.8)]


def custom_corpus(root="corpus", names=tuple("abcdef")):
    """Each recording lasts 2 s, has signing from 0.4 to 1.2 s, and a signer of its own."""
    root = Path(root)
    for index in range(len(names)):
        poses = files.skeleton(signing=[(0.4, 1.2)], x=300 + index)
        files.write_pose(root / f"poses/{index}.pose", poses)
    rows = "".join(f"{name},s{index},poses/{index}.pose\n" for index, name in enumerate(names))
    files.write(root / "recordings.csv", f"recording,signer,pose\n{rows}")
    labels = "".join(f"{name},0.4,1.2,signing\n" for name in names)
    files.write(root / "labels.csv", f"recording,start,end,label\n{labels}")
    return root


def dgs_document(root, name, a, b, rates=(50, 50), seconds=3.0, translated=True):
    """B only listens, and has no tiers, where `b` is None."""
    tiers = {"Moderator": (None, [(0.0, 0.2)])}
    for side, who, signs in (("A", a, A_SIGNS), ("B", b, B_SIGNS)):
        if who:
            tiers[f"Lexem_Gebärde_r_{side}"] = who, [(signs[0][0], signs[0][0] + 0.4)]
            tiers[f"Lexem_Gebärde_l_{side}"] = who, [(signs[0][0] + 0.2, signs[0][0] + 0.6)]
            tiers[f"Mundbild_Mundgestik_{side}"] = who, [(0.0, 2.8)]
        if who and translated:
            tiers[f"Deutsche_Übersetzung_{side}"] = who, signs
    media = [(f"https://example.org/videos/{name}/{name}_1{c}.mp4", 0) for c in ("c", "a1", "b1")]
    files.write_eaf(root / f"eaf/{name}.eaf", tiers, media)
    cameras, bystander = {}, files.skeleton(0.04, x=900, size=60)[0]
    for camera, fps, signs in (("a1", rates[0], A_SIGNS), ("b1", rates[1], B_SIGNS if b else [])):
        frames = {}
        for number, points in enumerate(
            files.skeleton(seconds, fps, signs, 300 + int(name[-2:], 36) % 99)
        ):
            people = [bystander, points] if number % 20 == 0 else [points]
            frames[str(number)] = files.openpose_frame(*people)
        del frames["3"]
        cameras[camera] = dict(sorted(frames.items()))  # as text, so 10 comes before 2
    cameras["c"] = {"0": files.openpose_frame(bystander, bystander)}
    files.write_archive(root / f"openpose/{name}_openpose.json.gz", cameras)


def dgs_corpus(root):
    """With each oddity that the real corpus is known for."""
    root = Path(root)
    documents = {
        "1413451-11105600-11163240": ("ber-01", "ber-02", "train", "test"),
        "1413485": ("BER-01", "BER-02", "dev", "train"),
        "1000001": ("ber-01", None, "test", "train"),  # B is A's partner elsewhere
        "1000002": ("koe-01", None, "train", "test"),  # nothing tells who B is
        "1000003": ("mue-01", "mue-02", "test", "dev"),
        "1177918": ("sh-01", "sh-02", "train", "train"),
        "1432043": ("sh-03", "sh-04", "train", "test"),
        "1289910": ("mst-01", "mst-02", "train", "train"),
    }
    rates = {"1177918": (50, 25), "1432043": (25, 25)}
    lists = {"train": ["9999999_1a1", "9999999_1b1"], "dev": [], "test": []}
    for name, (a, b, *partitions) in documents.items():
        dgs_document(root, name, a, b, rates.get(name, (50, 50)), 6 if name == "1000003" else 3)
        for side, partition in zip(("1a1", "1b1"), partitions, strict=True):
            lists[partition].append(f"{name}_{side}")
    dgs_document(root, "2000000", "hh-01", "hh-02", translated=False)  # a joke
    broken = root / "openpose/1289910_openpose.json.gz"
    broken.write_bytes(broken.read_bytes()[:2000])
    for partition, names in lists.items():
        files.write(root / f"split/{partition}.txt", "\n".join(names) + "\n")
    return root


def siw_video(root, name, labels, fps=25, labelled_at=None, suffix="mp4", extra=0.0):
    """`labels` has a letter for each 0.8 s. Returns the lines for groundtruth.txt."""
    colours = {"S": (200, 30, 30), "P": (30, 200, 30), "n": (30, 30, 200), "?": (99, 99, 99)}
    seconds, rate = 0.8 * len(labels), labelled_at or fps

    def label(time):
        return (labels + "?" * 99)[int(time / 0.8 + 1e-6)]

    pictures = [files.plain(colours[label(i / fps)]) for i in range(round((seconds + extra) * fps))]
    own = np.random.default_rng(list(name.encode())).integers(0, 255, (4, 4, 3))
    for picture in pictures:  # or videos with the same labels would be copies of each other
        picture[:4, :4] = own
    files.write_video(Path(root) / f"videos/{name}.{suffix}", pictures, fps)
    rows = range(0, round(seconds * rate), math.ceil(rate / 5))
    return [f"{name} {frame} {label(frame / rate)}" for frame in rows]


def siw_corpus(root):
    lines = siw_video(root, "-x3", "SSPn", extra=1.6) + siw_video(root, "07472", "S?Pn", fps=30)
    lines += siw_video(root, "webm", "nSSP", suffix="webm") + siw_video(
        root, "avi", "SPn", suffix="avi"
    )
    lines += siw_video(root, "halved", "SSnP", fps=30, labelled_at=60)
    for index in range(5):
        lines += siw_video(root, f"v{index}", "SPnS")
    files.write(Path(root) / "groundtruth.txt", "\n".join([*lines, "gone 0 S", "gone 5 S", ""]))
    return Path(root)


def prepared_recordings(folder="data"):
    (path,) = Path(folder).rglob("recordings.jsonl")
    return {one["id"]: one for one in map(json.loads, path.read_text().splitlines())}


def stretches(recording, label="signing"):
    return [(span["start"], span["end"]) for span in recording["spans"] if span["label"] == label]


def random_recordings(random, signers=30, unknown=0.0):
    """People of uneven size, with every label."""
    recordings = []
    for signer in range(signers):
        for take in range(random.integers(1, 6)):
            duration = float(random.integers(5, 120))
            edges = np.sort(random.uniform(0, duration, 8)).round(2).tolist()
            labels = ["signing", *random.choice(["signing", "speaking", "unlabelled"], 3).tolist()]
            spans = flatten(list(map(Span, edges[::2], edges[1::2], labels)))
            who = None if random.random() < unknown else f"s{signer}"
            recordings.append(Recording(f"r{signer}-{take}", who, duration, spans))
    return recordings
