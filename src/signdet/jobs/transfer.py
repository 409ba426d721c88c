"""Scoring a finished run on another corpus or split, with nothing tuned again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.core.footage import same_footage
from signdet.core.recordings import LeftOut, Recording
from signdet.core.timeline import Stretch, intersect, subtract, total
from signdet.datamodules.base import DataModule
from signdet.datamodules.frames import FrameDataModule
from signdet.datamodules.segments import SegmentDataModule
from signdet.models.recipe import Recipe
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.data import RunData
from signdet.runs.run import Run
from signdet.runs.upgrade import with_footage
from signdet.splits.base import Excerpt, Split, by_recording, gather
from signdet.splits.file import SAME_TIME


def transfer(
    run: Run, corpus: PreparedCorpus, split: Split, name: str, same_signers: bool
) -> RunData:
    """`split`'s dev and test, less any time that the run has learnt from.

    Its train partition gives way to what the run was really trained on. A signer id means the same
    person in both corpora if they share footage, or if `same_signers` says so.
    """
    theirs = list(run.recordings.values())
    if run.result.format == 1:
        rates = {header.fps for header in corpus.store.headers.values()}
        rates |= {scores.fps for scores in run.scores().values()}
        theirs = with_footage(theirs, corpus.recordings, rates)
    copies = _copies(corpus.recordings, theirs, same_signers)
    trained, tuned = (_used(run, partition, copies) for partition in ("train", "dev"))
    assigned = [(Excerpt(one, *s), "train") for one, own in trained.items() for s in own]
    left_out = list(split.left_out)
    for partition in ("dev", "test"):
        for one, stretches in by_recording(split.partitions[partition]).items():
            spent = [*trained.get(one, ()), *(tuned.get(one, ()) if partition == "test" else ())]
            kept = [(a, b) for a, b in subtract(stretches, spent) if not spent or b - a > 1e-3]
            assigned += [(Excerpt(one, *stretch), partition) for stretch in kept]
            if (lost := total(stretches) - total(kept)) > 1e-3:
                left_out.append(LeftOut(one, "the run was trained or tuned on it", lost))
    partitions = gather(assigned)
    if not partitions["test"]:
        raise SigndetError(
            f"{run.folder}: was trained or tuned on all of this test set, so no score would be "
            "honest. Choose another corpus or split."
        )
    related = same_signers or bool(copies)
    signer_of = {recording.id: recording.signer for recording in corpus.recordings}
    learnt = {}
    for partition, used in (("train", trained), ("dev", tuned)):
        learnt[partition] = {signer_of[one] for one in used}
        if related:
            learnt[partition] |= _signers_elsewhere(run, partition, copies, same_signers)
    if run.result.synthetic and not corpus.provenance.synthetic:
        notes = (*corpus.provenance.notes, "Trained on synthetic data.")
        corpus = replace(corpus, provenance=replace(corpus.provenance, notes=notes))
    checked = Split(partitions, tuple(left_out), split.apart, related, notes=split.notes)
    return RunData.of(corpus, checked, name, learnt)


Copies = Sequence[tuple[Recording, Recording]]  # one of this corpus, and one of the run's


def _copies(ours: Sequence[Recording], theirs: Sequence[Recording], by_id: bool) -> Copies:
    shown = {(side, r.id): r.shows for side, own in enumerate((ours, theirs)) for r in own}
    first, alike = same_footage(shown), defaultdict(list)
    for recording in theirs:
        alike[first[1, recording.id]].append(recording)
    named = {recording.id: [recording] for recording in theirs} if by_id else {}
    return [(r, other) for r in ours for other in (*alike[first[0, r.id]], *named.get(r.id, ()))]


def _used(run: Run, partition: str, copies: Copies) -> Mapping[str, list[Stretch]]:
    """The time of this corpus's recordings that was in a partition of the run."""
    used, found = by_recording(run.split.partitions[partition]), defaultdict(list)
    for ours, theirs in copies:
        # Read at another rate, the same frames lie at other times.
        same_rate = abs(ours.duration - theirs.duration) < SAME_TIME
        scale = 1 if same_rate else ours.duration / theirs.duration
        for start, end in used.get(theirs.id, ()):
            to_the_end = theirs.duration - end < SAME_TIME
            found[ours.id].append((start * scale, ours.duration if to_the_end else end * scale))
    durations = {ours.id: ours.duration for ours, _ in copies}
    return {name: intersect(own, [(0.0, durations[name])]) for name, own in found.items()}


def _signers_elsewhere(run: Run, partition: str, copies: Copies, by_id: bool) -> set[str | None]:
    """The run's own ids for a partition, but where this corpus has the footage, its ids count."""
    here = set() if by_id else {theirs.id for _, theirs in copies}
    names = {excerpt.recording for excerpt in run.split.partitions[partition]}
    return {run.recordings[name].signer for name in names - here}


def datamodule_for(recipe: Recipe, corpus: PreparedCorpus, split: Split) -> DataModule:
    points = corpus.store.any_header.points
    if points != recipe.points:
        lacking = some((name for name in recipe.points if name not in points), 4)
        raise SigndetError(
            f"The run knows a skeleton of {len(recipe.points)} points, and this corpus has "
            f"another of {len(points)}{lacking and ', without ' + lacking}. Train with "
            "features.points=common to cross skeletons."
        )
    # Only training would read these.
    unused: dict[str, Any] = {"seed": 0, "batch_size": 2, "min_steps": 1, "num_workers": 0}
    if recipe.segment_frames is None:
        return FrameDataModule(
            corpus, split, window=None, frame_dropout=0, training_fps=recipe.training_fps, **unused
        )
    return SegmentDataModule(
        corpus, split, segment_frames=recipe.segment_frames, balance_classes=False, **unused
    )
