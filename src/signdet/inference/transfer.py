"""Scoring a finished run on another corpus or split, with nothing tuned again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from signdet.corpora.prepared import PreparedCorpus
from signdet.datamodules.base import Batches
from signdet.datamodules.frames import FrameBatches
from signdet.datamodules.segments import SegmentBatches
from signdet.errors import SigndetError, some
from signdet.models.recipe import Recipe
from signdet.recordings import LeftOut, Recording
from signdet.runs.run import Run
from signdet.runs.writing import Material
from signdet.splits.base import Excerpt, Split, by_recording, gather
from signdet.splits.file import SAME_TIME
from signdet.timeline import Stretch, intersect, subtract, total, union


def transfer(run: Run, corpus: PreparedCorpus, split: Split, same_signers: bool) -> Material:
    """`split`'s dev and test, less any time that the run has learnt from.

    Its train partition gives way to what the run was really trained on. Seen and unseen signers are
    told apart on the run's own corpus, and on another only if `same_signers` says that ids match.
    """
    trained, tuned = (
        _used(run, name, corpus.recordings, same_signers) for name in ("train", "dev")
    )
    assigned = [(Excerpt(name, *s), "train") for name, own in trained.items() for s in own]
    left_out = list(split.left_out)
    for partition in ("dev", "test"):
        for name, stretches in by_recording(split.partitions[partition]).items():
            spent = [*trained.get(name, ()), *(tuned.get(name, ()) if partition == "test" else ())]
            kept = [(a, b) for a, b in subtract(stretches, spent) if not spent or b - a > 1e-3]
            assigned += [(Excerpt(name, *stretch), partition) for stretch in kept]
            if (lost := total(stretches) - total(kept)) > 1e-3:
                left_out.append(LeftOut(name, "the run was trained or tuned on it", lost))
    partitions = gather(assigned)
    if not partitions["test"]:
        raise SigndetError(
            f"{run.folder}: was trained or tuned on all of this test set, so no score would be "
            "honest. Choose another corpus or split."
        )
    learnt = [run.recordings[excerpt.recording] for excerpt in run.split.partitions["train"]]
    own_corpus = {r.source for r in learnt} <= {r.source for r in corpus.recordings}
    seen = {recording.signer for recording in corpus.recordings if recording.id in trained}
    if same_signers:
        seen |= {recording.signer for recording in learnt}
    result = Split(partitions, tuple(left_out), by_overlap=own_corpus or same_signers)
    provenance = corpus.provenance
    if run.result["synthetic"] and not provenance.synthetic:
        provenance = replace(provenance, notes=(*provenance.notes, "Trained on synthetic data."))
    return replace(Material.of(corpus, result), provenance=provenance, seen=seen)


def _used(
    run: Run, partition: str, recordings: Sequence[Recording], by_id: bool
) -> Mapping[str, list[Stretch]]:
    """The time of these recordings that was in a partition of the run. Files match by content."""
    used = by_recording(run.split.partitions[partition])
    by_source: dict[str | None, list[str]] = {}
    for name in used:
        by_source.setdefault(run.recordings[name].source, []).append(name)
    found = {}
    for recording in recordings:
        names = by_source.get(recording.source, []) + [recording.id] * (
            by_id and recording.id in used
        )
        stretches = union(stretch for name in names for stretch in used[name])
        if stretches and recording.duration - stretches[-1][1] < SAME_TIME:
            stretches[-1] = (stretches[-1][0], recording.duration)
        if stretches:
            found[recording.id] = intersect(stretches, [(0.0, recording.duration)])
    return found


def batches_for(recipe: Recipe, corpus: PreparedCorpus, split: Split) -> Batches:
    points = corpus.store.any_header.points
    if points != recipe.points:
        lacking = some((name for name in recipe.points if name not in points), 4)
        raise SigndetError(
            f"The run knows a skeleton of {len(recipe.points)} points, and this corpus has "
            f"another of {len(points)}{lacking and ', without ' + lacking}. Train with "
            "features.points=common to cross skeletons."
        )
    if recipe.segment_frames is None:
        return FrameBatches(corpus, split, 0, pace=recipe.pace)
    return SegmentBatches(corpus, split, 0, recipe.segment_frames)
