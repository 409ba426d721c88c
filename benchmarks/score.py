"""`signdet score` on synthetic segments: its memory, and its time against only reading them."""

import sys

import numpy as np

from benchmarks.measure import measure, ratio, signdet, verdict

SEGMENTS = 240  # in an hour


def command(folder, hours, out):
    random, names = np.random.default_rng(0), [f"r{number}" for number in range(hours)]
    rows = (f"{name},s{number // 4},3600,test\n" for number, name in enumerate(names))
    (folder / "table.csv").write_text("recording,signer,seconds,split\n" + "".join(rows))
    for file in ("labels.csv", "predictions.csv"):
        edges = np.sort(random.uniform(0, 3600, (hours, 2 * SEGMENTS))).reshape(hours, -1, 2)
        edges[..., 1] = np.minimum(edges[..., 1] + 0.01, 3600)
        rows = (
            f"{name},{start:.3f},{end:.3f},signing\n"
            for name, own in zip(names, edges.tolist(), strict=True)
            for start, end in own
        )
        (folder / file).write_text("recording,start,end,label\n" + "".join(rows))
    files = "predictions.csv", "--labels", "labels.csv", "--table", "table.csv"
    return "score", *files, "--out", f"{out}/run"


def run(folder):
    ours = signdet(folder, *command(folder, 200, "small"), "--complete")
    read = "import pandas; pandas.read_csv('labels.csv'); pandas.read_csv('predictions.csv')"
    reading = measure(sys.executable, "-c", read, folder=folder)
    ratio("200 hours, against only reading the tables", ours.seconds, reading.seconds, "s")
    ratio("  their memory", ours.megabytes, reading.megabytes, "MB")
    large = signdet(folder, *command(folder, 2000, "large"), "--complete")
    measured = f"{large.megabytes:.0f} MB, {large.seconds:.0f} s"
    verdict("2,000 hours in under 1 GB", measured, large.megabytes < 1000)
    report = signdet(folder, "report", "large")
    print(f"  their report: {report.megabytes:.0f} MB, {report.seconds:.0f} s")
