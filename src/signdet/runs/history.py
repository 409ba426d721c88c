"""What a model has been trained and tuned on, so that none of it is scored again."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.footage import same_footage
from signdet.core.recordings import LeftOut, Recording
from signdet.core.timeline import Stretch, intersect, subtract, total
from signdet.formats.recordings_jsonl import read_recordings, write_recordings
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.run import RECORDINGS, SPLIT, Run
from signdet.runs.upgrade import with_footage
from signdet.splits.base import Excerpt, Split, by_recording, gather, whole
from signdet.splits.file import SAME_TIME, FromFile, write_split

STAND_INS = tuple(
    Recording(f"the official DGS {name} list", None, 1.0, (), name) for name in ("train", "dev")
)
_DGS_ID = re.compile(r"\d{7}(-\d{8}-\d{8})?_1[ab]1")
_FEWEST = 297  # the train list has 307 recordings, and five documents are known to be broken


def split_of(recordings: Sequence[Recording]) -> Split:
    return Split(gather((whole(one), one.partition or "") for one in recordings))


def are_stand_ins(recordings: Sequence[Recording]) -> bool:
    return [one.id for one in recordings] == [one.id for one in STAND_INS]


def dgs_recordings(corpus: Sequence[Recording]) -> list[Recording]:
    """Those of the DGS Corpus, each with its official partition."""
    own = [recording for recording in corpus if _DGS_ID.fullmatch(recording.id)]
    # Only `dataset=dgs` reads cameras, and only its partitions are the official ones.
    if own and not any(one.partition and "camera" in one.reading for one in own):
        raise SigndetError(
            f"{some((one.id for one in own), 3)} seem to be from the DGS Corpus, on which the "
            "published detector was trained. Use dataset=dgs with the official lists under "
            "split/, which `signdet download dgs` fetches, so that its training data can be left "
            "out."
        )
    return own


def has_whole_train_list(recordings: Sequence[Recording]) -> bool:
    return sum(recording.partition == "train" for recording in recordings) >= _FEWEST


_INHERITED = "inherited"  # in a fine-tuned run: a folder for each run that its weights come from
_SIGNERS_NOT_KNOWN = (
    "This corpus lacks recordings of the official DGS train list, so it is not known which of its "
    "signers the published detector has seen."
)
Copies = Sequence[tuple[Recording, Recording]]  # one of this corpus, and one of an earlier run's


@dataclass(frozen=True)
class EarlierTraining:
    """The data of one earlier training."""

    recordings: Sequence[Recording]
    split: Split


def trainings_of(run: Run, corpus: PreparedCorpus) -> list[EarlierTraining]:
    """The run's own, and those of all runs that it was fine-tuned from."""
    recordings = list(run.recordings.values())
    if run.result.format == 1:
        rates = {header.fps for header in corpus.store.headers.values()}
        rates |= {scores.fps for scores in run.scores().values()}
        recordings = with_footage(recordings, corpus.recordings, rates)
    trainings = [EarlierTraining(recordings, run.split)]
    for number in range(run.result.inherited):
        folder = run.folder / _INHERITED / str(number)
        recordings = read_recordings(folder / RECORDINGS)
        trainings.append(
            EarlierTraining(recordings, FromFile(path=str(folder / SPLIT)).split(recordings))
        )
    return trainings


def write_inherited(run_folder: Path, trainings: Sequence[EarlierTraining]) -> None:
    """A copy, so that the leak check does not depend on the earlier runs staying where they are."""
    for number, training in enumerate(trainings):
        folder = run_folder / _INHERITED / str(number)
        write_recordings(folder / RECORDINGS, training.recordings)
        write_split(folder / SPLIT, training.split, {r.id: r.signer for r in training.recordings})


@dataclass(frozen=True)
class Learnt:
    """Earlier trainings, in the terms of one corpus. Both maps have train and dev."""

    time: Mapping[str, Mapping[str, list[Stretch]]]  # by recording
    signers: Mapping[str, set[str | None]]
    related: bool  # whether a signer's id means the same here as there
    all_signers: bool  # False if the model knows signers of this corpus whom we cannot name

    @classmethod
    def of(
        cls,
        trainings: Sequence[EarlierTraining],
        corpus: Sequence[Recording],
        same_signers: bool | None,
    ) -> "Learnt":
        """Ids are related where footage is shared. Elsewhere `same_signers` says so, and with None
        a signer's id is taken to mean the same person, but a recording's id nothing."""
        time: dict[str, dict[str, list[Stretch]]] = {p: defaultdict(list) for p in ("train", "dev")}
        signers: dict[str, set[str | None]] = {partition: set() for partition in time}
        related, all_signers = False, True
        for training in trainings:
            if are_stand_ins(training.recordings):
                listed = dgs_recordings(corpus)
                if (listed or same_signers) and not has_whole_train_list(listed):
                    all_signers = False
                    signers["train"].add(None)  # so that no claim of independence holds
                training = EarlierTraining(listed, split_of(listed))
            copies = _copies(corpus, training.recordings, by_id=bool(same_signers))
            ids_count = bool(copies) or same_signers is not False
            related |= ids_count
            here = set() if same_signers else {theirs.id for _, theirs in copies}
            for partition in time:
                used = by_recording(training.split.partitions[partition])
                for ours, theirs in (pair for pair in copies if pair[1].id in used):
                    time[partition][ours.id] += _moved(used[theirs.id], theirs, ours)
                    signers[partition].add(ours.signer)
                if ids_count:  # where this corpus has the footage, its own ids have spoken
                    elsewhere = used.keys() - here
                    signers[partition] |= {
                        r.signer for r in training.recordings if r.id in elsewhere
                    }
        return cls(time, signers, related, all_signers)

    def removed_from(self, split: Split) -> Split:
        """Dev without what was trained on, and test without what was trained or tuned on."""
        trained, tuned = self.time["train"], self.time["dev"]
        assigned, left_out = [(e, "train") for e in split.partitions["train"]], list(split.left_out)
        for partition in ("dev", "test"):
            for name, stretches in by_recording(split.partitions[partition]).items():
                spent = [
                    *trained.get(name, ()),
                    *(tuned.get(name, ()) if partition == "test" else ()),
                ]
                kept = [(a, b) for a, b in subtract(stretches, spent) if not spent or b - a > 1e-3]
                assigned += [(Excerpt(name, *stretch), partition) for stretch in kept]
                if (lost := total(stretches) - total(kept)) > 1e-3:
                    left_out.append(LeftOut(name, "the run was trained or tuned on it", lost))
        split = replace(split, partitions=gather(assigned), left_out=tuple(left_out))
        if self.all_signers:
            return split
        return replace(split, by_overlap=False, notes=(*split.notes, _SIGNERS_NOT_KNOWN))


def _copies(ours: Sequence[Recording], theirs: Sequence[Recording], by_id: bool) -> Copies:
    shown = {(side, r.id): r.shows for side, own in enumerate((ours, theirs)) for r in own}
    first, alike = same_footage(shown), defaultdict(list)
    for recording in theirs:
        alike[first[1, recording.id]].append(recording)
    named = {recording.id: [recording] for recording in theirs} if by_id else {}
    return [(r, other) for r in ours for other in (*alike[first[0, r.id]], *named.get(r.id, ()))]


def _moved(stretches: Sequence[Stretch], theirs: Recording, ours: Recording) -> list[Stretch]:
    """Read at another rate, the same frames lie at other times."""
    same_rate = abs(ours.duration - theirs.duration) < SAME_TIME
    scale = 1 if same_rate else ours.duration / theirs.duration
    moved = [
        (start * scale, ours.duration if theirs.duration - end < SAME_TIME else end * scale)
        for start, end in stretches
    ]
    return intersect(moved, [(0.0, ours.duration)])
