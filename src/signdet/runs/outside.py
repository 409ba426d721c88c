"""A run made from other software's predictions."""

import logging
from pathlib import Path

import numpy as np

from signdet.corpora.base import Provenance
from signdet.errors import SigndetError, some
from signdet.evaluation.predictions import read_predictions, segment_scores
from signdet.evaluation.scores import Scores
from signdet.formats.columns import partition_of, seconds_of
from signdet.formats.labels import Labels, read_labels
from signdet.limits import MAX_SCORED_HOURS
from signdet.recordings import LeftOut, Recording, Span, fit_spans, read_recordings
from signdet.runs.writing import Material
from signdet.splits.any_table import Columns, RecordingTable
from signdet.splits.base import Excerpt, Split, gather
from signdet.splits.file import refuse_shared_time

log = logging.getLogger(__name__)


def read_outside(
    predictions: Path, labels: Path, table: Path, signers: Path | None, fps: float | None
) -> tuple[Material, dict[str, Scores], list[str]]:
    """The material, the scores, and the test recordings that have no predictions."""
    source = RecordingTable(table, Columns(), signers, also=["split"])
    if not source.timed:
        raise SigndetError(
            f"{table}: does not say how long recordings are. Add a column 'seconds'."
        )
    assigned, durations, rates = [], dict.fromkeys(source.signer_of, 0.0), {}
    for row in source.rows:
        name, (start, end) = row["recording"], source.stretch(row) or (0, 0)
        stated = seconds_of(row, "seconds") if row["seconds"] else 0
        durations[name] = max(durations[name], end, stated)
        rates[name] = row.optional_number("fps") if fps is None else fps
        if partition := partition_of(row):
            assigned.append((Excerpt(name, start, end), partition))
    if labels.suffix.lower() == ".jsonl":
        stored = [recording for recording in read_recordings(labels) if recording.id in durations]
        labelled = {recording.id: Labels(recording.spans, str(labels)) for recording in stored}
        durations |= {recording.id: recording.duration for recording in stored}
    else:
        labelled = read_labels(labels, durations, table, wider=True)
    recordings = {}
    for name, seconds in sorted(durations.items()):
        own = labelled.get(name) or Labels((Span(0, seconds, "unlabelled"),), "")
        spans = fit_spans(own.spans, seconds, own.origin)
        recordings[name] = Recording(name, source.signer_of[name], seconds, spans)
    partitions = gather(assigned)
    refuse_shared_time(table, partitions)

    scored = {excerpt.recording for name in ("dev", "test") for excerpt in partitions[name]}
    if (hours := sum(durations[name] for name in scored) / 3600) > MAX_SCORED_HOURS:
        raise SigndetError(
            f"{table}: dev and test last {hours:,.0f} hours, past the limit of "
            f"{MAX_SCORED_HOURS:,}. Give times in seconds, or score it in parts."
        )

    scores, are_segments = read_predictions(predictions, recordings, rates)
    scores = {name: own for name, own in scores.items() if not np.isnan(own.probabilities).all()}
    left_out, notes, missing = [], [], []
    for partition in ("test", "dev"):
        names = sorted({excerpt.recording for excerpt in partitions[partition]})
        lacking = [name for name in names if name in labelled and name not in scores]
        dropped = {name: "no labels" for name in names if name not in labelled}
        if partition == "dev" and scores.keys().isdisjoint(names):
            continue
        if partition == "test":
            missing = lacking
        if lacking:
            outcome = "count as not signing" if are_segments else "are left out"
            notes.append(
                f"{len(lacking)} {partition} recording(s) have no predictions and {outcome}: "
                f"{some(lacking, 50)}."
            )
            log.warning(notes[-1])
        if are_segments:  # a list of segments cannot tell no signing from no answer
            scores |= {name: segment_scores(recordings[name], ()) for name in lacking}
        else:
            dropped |= dict.fromkeys(lacking, "no predictions")
        left_out += [LeftOut(name, why, recordings[name].duration) for name, why in dropped.items()]
        partitions[partition] = tuple(
            e for e in partitions[partition] if e.recording not in dropped
        )
    if not partitions["test"]:
        raise SigndetError(
            f"{table}: none of its test recordings has both labels and predictions in "
            f"{predictions}. Check the ids and the column 'split'."
        )
    split = Split(partitions, tuple(left_out), by_overlap=bool(partitions["train"]))
    provenance = Provenance((signers or table).name, notes=tuple(notes))
    return Material(list(recordings.values()), split, provenance), scores, missing
