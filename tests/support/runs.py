"""Run folders with known scores, made by the code that finishes real runs."""

from pathlib import Path

import numpy as np

from signdet.core.recordings import Recording, Span
from signdet.corpora.base import Provenance
from signdet.evaluation.scores import Scores
from signdet.runs.result import Identity
from signdet.runs.writing import RunData, writing_run
from signdet.splits.base import Split, gather, whole

SIX = (60, 70, 80, 90, 75, 85)


def make_run(
    right=SIX, split="original", seed=0, model="m", names="abcdef", settings=None, until=50, **more
):
    """Each test signer has 100 s, signs in the first `until`, and has the last `right` right."""
    fps, spans = more.pop("fps", 1), (Span(0, until, "signing"),) * bool(until)
    everyone = [
        Recording(f"r{who}", who, 100, spans) for who in sorted({*names, *"abcdefghijkl", "t"})
    ]
    by_signer = {recording.signer: recording for recording in everyone}
    tested = [by_signer[who] for who in names[: len(right)]]
    partitions = gather([(whole(by_signer["t"]), "train"), *((whole(r), "test") for r in tested)])
    times, scores = (np.arange(round(100 * fps)) + 0.5) / fps, {}
    for recording, seconds in zip(tested, right, strict=True):
        values = ((times < until) == (times >= 100 - seconds)).astype(float)
        scores[recording.id] = Scores(
            fps, np.where(times < more.get("undecided", 0), np.nan, values)
        )
    more.pop("undecided", None)
    data = RunData(
        everyone, Split(partitions, overlap=more.get("overlap")), split, Provenance("table")
    )
    identity = Identity(
        kind="train",
        dataset="custom",
        model=model,
        split=split,
        seed=seed,
        corpus="here",
        settings=settings or {},
        split_settings={"seed": 0, **more.pop("split_settings", {}), **more},
        command="signdet train x=y",
    )
    with writing_run(Path("runs"), identity, data) as writer:
        writer.finish(data, scores)
    return writer.run.folder
