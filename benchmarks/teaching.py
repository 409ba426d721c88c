"""What `signdet teach` gains and forgets, on real poses of people whom the detector has not seen.

The reviews are simulated from the corpora's labels. Those of `wild` are model-labelled.
"""

import logging
import shutil
from collections import defaultdict

import numpy as np

import signdet
from benchmarks.measure import DATA
from signdet.core.timeline import subtract
from signdet.evaluation.counts import Counts
from signdet.evaluation.teaching import TEACHING, Change
from signdet.formats.tables import Table, write_table
from signdet.training.rehearsal import FEATURE_STATISTICS

SECONDS = 180  # of video that each review goes through
NO_REHEARSAL = "callbacks.rehearsal.weight=0"
TITLES = (
    "held back",
    "their other videos",
    "wild's signing",
    "other DGS signers",
    "wild's other time",
)


def run(folder):
    logging.disable(logging.WARNING)
    places = {"data_dir": folder / "data", "output_dir": folder / "runs", "workers": 1}
    start = signdet.train(
        "model=pose_tcn", "dataset=custom", {"dataset.root": DATA / "wild"}, places
    )
    older = folder / "older"  # as a run of an earlier release
    shutil.copytree(start.folder, older)
    (older / FEATURE_STATISTICS).unlink()
    ways = {"teach": [start], "without statistics": [older], "no rehearsal": [start, NO_REHEARSAL]}
    before, results = counts_of(start, places), defaultdict(list)
    for name in ("word-game", "dgs-signs"):
        rows = list(Table(DATA / name / "recordings.csv", ["recording"]))
        for person in sorted({row["signer"] for row in rows}):
            own = [row for row in rows if row["signer"] == person and row["role"] != "guesser"]
            seen = review(start, own, folder / person, signs=name == "dgs-signs")
            for way, (detector, *settings) in ways.items():
                out = folder / f"{person} {way}"
                signdet.teach(detector, folder / person, places, *settings, out=out)
                after = counts_of(out, places)
                old, new = (summary(one, person, seen) for one in (before, after))
                own_time = held_back(out)
                results[name, way].append([[own_time[0], *old], [own_time[1], *new]])
    print("Marked as signing, in %: the mean of the reviews before -> after (lowest to highest)")
    for (name, way), own in results.items():
        old, new = np.array(own).transpose(1, 2, 0)
        cells = (
            f"{title} {np.nanmean(a):.0f} -> {np.nanmean(b):.0f} "
            f"({np.nanmin(b):.0f} to {np.nanmax(b):.0f})"
            for title, a, b in zip(TITLES, old, new, strict=True)
        )
        print(f"{name}, {way}: {'; '.join(cells)}", flush=True)


def review(start, rows, corpus, signs):
    """A speaker's spans are all rejected; a signer's videos are all signing. Returns their ids."""
    detector, recordings, labels, seconds = signdet.load(start), [], [], 0
    for row in rows[: max(1, len(rows) * 2 // 3)]:  # the others are for the test
        if seconds < SECONDS:
            found, name = detector.predict(row.path("pose")), row["recording"]
            spans = [(0, found.seconds)] if signs else found.segments
            label = "signing" if signs else "other"
            unchecked = subtract([(0, found.seconds)], spans)
            labels += [(name, *span, label) for span in spans]
            labels += [(name, *span, "unlabelled") for span in unchecked]
            recordings.append((name, row.path("pose")))
            seconds += found.seconds
    write_table(corpus / "recordings.csv", ("recording", "pose"), recordings)
    write_table(corpus / "labels.csv", ("recording", "start", "end", "label"), labels)
    return {name for name, _ in recordings}


def counts_of(detector, places):
    """The counts of each recording that is new to the detector, with its corpus and signer."""
    found = []
    for name in ("wild", "word-game", "dgs-signs"):
        corpus = {"dataset.root": DATA / name}
        for one in signdet.evaluate(detector, "dataset=custom", corpus, places).decisions("test"):
            counts = one.counts()
            if name == "dgs-signs":  # the movement between the glosses is signing too
                counts = Counts(counts.hit + counts.false_alarm, counts.miss + counts.rejection)
            if one.recording.columns.get("role") != "guesser":
                found.append((name, one.recording, counts))
    return found


def held_back(taught):
    """The share of the held-back time that is marked as signing, before and after."""
    rows = [row for row in Table(taught / TEACHING, ["time"]) if row["time"] == "held back"]
    sums = {name: sum(row.number(name) for row in rows) for name in Change._fields[2:]}
    return [
        100 * (sums["signing"] - sums[f"missed_{when}"] + sums[f"marked_{when}"]) / sums["seconds"]
        for when in ("before", "after")
    ]


def summary(found, person, seen):
    def rate(metric, wanted):
        own = (counts for name, one, counts in found if one.id not in seen and wanted(name, one))
        value = sum(own, Counts()).rates()[metric]
        return np.nan if value is None else 100 * value

    signs = any(name == "dgs-signs" and one.signer == person for name, one, _ in found)
    return [
        rate("recall" if signs else "false_alarm_rate", lambda _, one: one.signer == person),
        rate("recall", lambda name, _: name == "wild"),
        rate("recall", lambda name, one: name == "dgs-signs" and one.signer != person),
        rate("false_alarm_rate", lambda name, _: name == "wild"),
    ]
