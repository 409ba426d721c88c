"""A synthetic corpus with every video of the official DGS lists, each cut to a second or two."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.support import files
from tests.support.running import rows_of

AT_25_FPS = "1177918_1b1"
# Sides that were filmed, but that the official lists lack.
UNLISTED = {
    "1248400_1b1": "goe_05_b",
    "1184756_1a1": "nue_04_a",
    "1431642-17445220-17471818_1b1": "koe_21_b",
}


def shortened(seconds):
    """In whole frames at either rate."""
    return round(25 * (1 + seconds / 2000)) / 25


def whole_corpus(root, table):
    """`table` is dgs/videos.csv. Returns the duration of each recording."""
    root, rows, random = Path(root), rows_of(table), np.random.default_rng(0)
    signers, seconds = defaultdict(dict), defaultdict(float)
    for name, signer in ({row["recording"]: row["signer"] for row in rows} | UNLISTED).items():
        document, camera = name.split("_1")
        signers[document][camera] = signer
    for row in rows:
        document = row["recording"].partition("_")[0]
        seconds[document] = max(seconds[document], float(row["seconds"]))
    durations = {}
    for number, (document, own) in enumerate(signers.items()):
        duration = shortened(seconds[document])
        listening = number % 7 == 0 and len(own) == 2
        _write_document(root, document, own, duration, listening, random)
        durations |= {f"{document}_1{camera}": duration for camera in own}
    for partition in ("train", "dev", "test"):
        names = [row["recording"] for row in rows if row["split"] == partition]
        files.write(root / f"split/{partition}.txt", "\n".join(names) + "\n")
    return durations


def _write_document(root, document, signers, duration, listening, random):
    """A signs and then B, to the last frame. Where B is `listening`, B has no tiers."""
    turn = round(duration * random.uniform(0.3, 0.7) * 25) / 25
    turns = {"a1": [(0.08, turn)], "b1": [] if listening else [(turn, duration)]}
    tiers, cameras = {"Moderator": ("mod-1", [(duration - 0.2, duration)])}, {}
    for camera, signer in signers.items():
        if turns[camera]:
            tiers[f"Deutsche_Übersetzung_{camera[0].upper()}"] = signer, turns[camera]
        fps = 25 if f"{document}_1{camera}" == AT_25_FPS else 50
        place, size = random.uniform(300, 900), random.uniform(80, 160)
        points = files.skeleton(duration, fps, turns[camera], place, size)
        cameras[camera] = {str(n): files.openpose_frame(one) for n, one in enumerate(points)}
    media = [(f"https://example.org/{document}_1{camera}.mp4", 0) for camera in ("c", *signers)]
    files.write_eaf(root / f"eaf/{document}.eaf", tiers, media)
    files.write_archive(root / f"openpose/{document}_openpose.json.gz", cameras)
