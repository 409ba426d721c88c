"""Teaching, and the report of many runs, on synthetic data. `wide` has the method."""

from contextlib import chdir

import numpy as np

from benchmarks.wide import command, compare
from benchmarks.wide_poses import BODY_AND_HANDS, minute
from tests.support import files
from tests.support.runs import make_run


def teach(folder, minutes):
    """On recordings of 30 s."""
    recordings, labels = ["recording,signer,pose,fps"], ["recording,start,end,label"]
    for number in range(2 * minutes):
        np.save(folder / f"{number}.npy", minute(3 * number, 750)[:, BODY_AND_HANDS])
        recordings.append(f"r{number},s{number},{number}.npy,25")
        labels += [f"r{number},{start + 2.4},{start + 7.4},signing" for start in (0, 10, 20)]
    files.write(folder / "recordings.csv", "\n".join(recordings))
    files.write(folder / "labels.csv", "\n".join(labels))
    return command("teach", "builtin", folder, out="o")


def report(folder, runs):
    """Two models, without and with overlap, and ever more seeds."""
    random = np.random.default_rng(0)
    with chdir(folder):
        for number in range(runs):
            right, model, overlap = random.uniform(60, 95, 12), "ab"[number % 2], number // 2 % 2
            names, seed = "abcdefghijkl", number // 4
            make_run(right, "matched", seed, model, names, overlap=overlap, fps=25)
    return command("report", folder / "runs")


def run(folder):
    compare(folder, (("`teach`, minutes", teach, 3), ("`report`, runs", report, 24)))
