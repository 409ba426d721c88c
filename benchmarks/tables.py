"""`signdet split`: its balance against GroupShuffleSplit, and its repair."""

import csv
import json

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from benchmarks.measure import DATA, ratio
from signdet import split_table


def run(folder):
    table = DATA / "dgs/videos.csv"
    with open(table, newline="") as file:
        rows = list(csv.DictReader(file))
    seconds, signers = (
        np.array([float(row["seconds"]) for row in rows]),
        np.array([row["signer"] for row in rows]),
    )
    ours, stock = [], []
    for seed in range(20):
        ours += [
            100 * abs(share.reached - share.wanted)
            for share in split_table(table, seed=seed).shares.values()
        ]
        train, rest = next(
            GroupShuffleSplit(test_size=0.4, random_state=seed).split(seconds, groups=signers)
        )
        halves = next(
            GroupShuffleSplit(test_size=0.5, random_state=seed).split(rest, groups=signers[rest])
        )
        parts = zip((train, *(rest[half] for half in halves)), (60, 20, 20), strict=True)
        stock += [abs(100 * seconds[part].sum() / seconds.sum() - wanted) for part, wanted in parts]
    ratio("Worst miss of 60:20:20 on DGS over 20 seeds", max(ours), max(stock), "points", True)

    wlasl = DATA / "splits/wlasl/asl1000.json"
    options = {"columns": {"signer": "signer_id"}, "label_column": "gloss"}
    old = [i["split"] for gloss in json.loads(wlasl.read_text()) for i in gloss["instances"]]
    fresh = []
    for seed in range(20):
        split = split_table(wlasl, seed=seed, **options)
        new = (row[split.header.index("split")].replace("dev", "val") for row in split.rows)
        fresh.append(sum(map(str.__ne__, old, new)))
    repaired = split_table(wlasl, repair=True, **options).moved
    ratio("WLASL-1000: a repair against the best of 20 splits", repaired, min(fresh), "rows", True)
