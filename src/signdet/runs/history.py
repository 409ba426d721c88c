"""What a model was trained and tuned on before it met a split.

One rule serves `evaluate`, `init_from` and the winner of a search. Their earlier trainings count as
train and dev in the leak check, and footage that the model knows is never scored.
"""

import glob
import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Footage, LeftOut, Recording, same_footage, same_place
from signdet.core.timeline import Stretch, intersect, subtract, total
from signdet.formats.recordings_jsonl import read_recordings, write_recordings
from signdet.formats.signer_ids import signer_key
from signdet.preparation.prepared import PreparedCorpus
from signdet.preparation.several import own_id
from signdet.runs.result import FOOTAGE_NOT_RECOGNISED, PART_OF_DGS
from signdet.runs.run import INHERITED, RECORDINGS, SPLIT, Run, runs_in
from signdet.runs.upgrade import with_footage
from signdet.splits.base import Excerpt, Split, by_recording, gather, whole
from signdet.splits.file import SAME_TIME, FromFile, write_split
from signdet.system.files import slug

log = logging.getLogger(__name__)

_USED = ("train", "dev")
# A column of the built-in detector's recordings whose signer id, such as p001, anybody might use.
LOCAL_IDS = "local_ids"
_ROUNDING = 1e-3  # seconds; stored times are rounded


@dataclass(frozen=True)
class EarlierTraining:
    """The data of one earlier training. Only its train and dev matter."""

    recordings: Sequence[Recording]
    split: Split
    other_people: bool = False  # the user has said that its ids name other people

    @classmethod
    def of_published_split(cls, recordings: Sequence[Recording]) -> "EarlierTraining":
        return cls(recordings, Split(gather((whole(r), r.partition or "") for r in recordings)))

    @classmethod
    def read(cls, folder: Path) -> "EarlierTraining":
        recordings = read_recordings(folder / RECORDINGS)
        return cls(recordings, FromFile(path=str(folder / SPLIT)).split(recordings))

    def write(self, folder: Path) -> None:
        write_recordings(folder / RECORDINGS, self.recordings)
        write_split(folder / SPLIT, self.split, {r.id: r.signer for r in self.recordings})


# We have no hashes of the published detector's training footage. Its folder holds these two
# placeholders, which stand for the recordings of the official lists in whichever corpus it meets.
PUBLISHED = EarlierTraining.of_published_split(
    [Recording(f"the official DGS {name} list", None, 1.0, (), name) for name in _USED]
)
_DGS_ID = re.compile(r"\d{7}(-\d{8}-\d{8})?_1[ab]1")
_DGS_TRAIN_RECORDINGS = 307
_DGS_BROKEN_RECORDINGS = 10  # five documents, which no copy of the corpus can use


def trainings_of(run: Run, corpus: PreparedCorpus) -> list[EarlierTraining]:
    """The run's own training, and all that decided its first weights and its settings."""
    own = EarlierTraining.read(run.folder)
    recordings = with_footage(run.result, own.recordings, corpus, run.scores)
    folders = (run.folder / INHERITED / str(number) for number in range(run.result.inherited))
    earlier = [EarlierTraining.read(folder) for folder in folders]
    # A trial is worth using because it beat all others. Another run may be the winner of
    # trials before it.
    trials = trials_in(run.folder.parent, run.result.model)
    trials = [one for one in trials if run.is_trial or one.result.started < run.result.started]
    earlier += [tuning for tuning in tuning_of(trials) if tuning not in earlier]
    if run.result.settings.get("same_signers") is False:
        # The user said so of the run's own corpus, and of no other.
        recognised = {one.id for one, _ in _copies(corpus.recordings, recordings)}
        if len(recognised) == len(corpus.recordings):
            earlier = [replace(training, other_people=True) for training in earlier]
    return [replace(own, recordings=recordings), *earlier]


def trials_in(folder: Path, model: str) -> list[Run]:
    return [run for run in runs_in(folder, f"*-{glob.escape(slug(model))}-*") if run.is_trial]


def tuning_of(trials: Sequence[Run]) -> list[EarlierTraining]:
    """The dev sets on which trials were ranked, each once. Their weights are not used again."""
    distinct = {(run.result.fingerprint, run.result.corpus_fingerprint): run for run in trials}
    trainings = []
    for run in distinct.values():
        dev = run.split.partitions["dev"]
        recordings = [run.recordings[name] for name in by_recording(dev)]
        trainings.append(EarlierTraining(recordings, Split(gather((e, "dev") for e in dev))))
    return trainings


class Learnt:
    """Earlier trainings, in the recordings and signer ids of one corpus."""

    def __init__(
        self, trainings: Sequence[EarlierTraining], corpus: Sequence[Recording], same_signers: bool
    ) -> None:
        self.corpus = corpus
        self.same_signers = same_signers  # whether an id means the same in the earlier corpora
        # For train and dev: the stretches of each recording, and the signers (None if unknown).
        self.time: dict[str, dict[str, list[Stretch]]] = {p: defaultdict(list) for p in _USED}
        self.signers: dict[str, set[str | None]] = {p: set() for p in _USED}
        self.unknown_elsewhere = 0  # training recordings outside this corpus that have no signer
        self.caveat: str | None = None  # why the footage of some training cannot be recognised
        for training in trainings:
            if [one.id for one in training.recordings] == [one.id for one in PUBLISHED.recordings]:
                self._add_published()
            else:
                self._add(training)

    @property
    def is_related(self) -> bool:
        """Whether the model knows any footage or signer of this corpus."""
        known = {signer_key(signer) for own in self.signers.values() for signer in own} - {None}
        return any(self.time.values()) or any(signer_key(r.signer) in known for r in self.corpus)

    def removed_from(self, split: Split) -> Split:
        """Dev without what was trained on, and test without what was trained or tuned on."""
        assigned = [(excerpt, "train") for excerpt in split.partitions["train"]]
        left_out = list(split.left_out)
        for partition, used_in in (("dev", ["train"]), ("test", ["train", "dev"])):
            for name, stretches in by_recording(split.partitions[partition]).items():
                kept = stretches
                if used := [one for earlier in used_in for one in self.time[earlier].get(name, ())]:
                    kept = [(a, b) for a, b in subtract(stretches, used) if b - a > _ROUNDING]
                assigned += [(Excerpt(name, *stretch), partition) for stretch in kept]
                if (lost := total(stretches) - total(kept)) > _ROUNDING:
                    left_out.append(LeftOut(name, "the run was trained or tuned on it", lost))
        by_overlap = split.by_overlap and self.caveat != PART_OF_DGS
        return replace(
            split, partitions=gather(assigned), left_out=tuple(left_out), by_overlap=by_overlap
        )

    def _add(self, training: EarlierTraining) -> None:
        same_ids = self.same_signers and not training.other_people
        copies = _copies(self.corpus, training.recordings)
        suspects = _suspected_copies(self.corpus, training.recordings, copies, same_ids)
        # Footage that has one signer id in both corpora shows that they share their ids.
        ids_count = same_ids or any(_same_signer(*pair) for pair in copies)
        # Where this corpus has the very footage, it also says who that is.
        named_here = {theirs.id for ours, theirs in copies if ours.signer is not None}
        # Local ids count only if this corpus has recordings of theirs under the same ids.
        related = {b.columns.get("corpus") for a, b in (*copies, *suspects) if _same_signer(a, b)}
        not_named_here = [
            one
            for one in training.recordings
            if one.id not in named_here
            and (LOCAL_IDS not in one.columns or one.columns.get("corpus") in related)
        ]
        for partition in _USED:
            used = by_recording(training.split.partitions[partition])
            for ours, theirs in (*copies, *suspects):
                if theirs.id in used:
                    self.time[partition][ours.id] += _moved(used[theirs.id], theirs, ours)
                    self.signers[partition].add(ours.signer)
            if ids_count:
                earlier = [recording for recording in not_named_here if recording.id in used]
                self.signers[partition] |= {recording.signer for recording in earlier}
                # A mix of corpora puts a corpus's name before an id that two of them have.
                keys = set(map(_own_signer_key, earlier)) - {None}
                self.signers[partition] |= {
                    r.signer for r in self.corpus if _own_signer_key(r) in keys
                }
                if partition == "train":
                    unknown = {recording.id for recording in earlier if recording.signer is None}
                    self.unknown_elsewhere += len(unknown - {theirs.id for _, theirs in copies})

    def _add_published(self) -> None:
        listed = [recording for recording in self.corpus if _DGS_ID.fullmatch(recording.id)]
        # Only `dataset=dgs` reads cameras, and only its partitions are the official ones.
        if listed and not any(one.partition and "camera" in one.reading for one in listed):
            raise SigndetError(
                f"{some((one.id for one in listed), 3)} seem to be from the DGS Corpus, on which "
                "the published detector was trained. Use dataset=dgs with the official lists under "
                "split/, which `signdet download dgs` fetches, so that its training data can be "
                "left out."
            )
        self._add(EarlierTraining.of_published_split(listed))
        missing = max(0, _DGS_TRAIN_RECORDINGS - sum(one.partition == "train" for one in listed))
        self.unknown_elsewhere += missing
        if not listed:
            self.caveat = FOOTAGE_NOT_RECOGNISED
        elif missing:
            self.signers["train"].add(None)  # they may show anybody of this corpus
            if missing > _DGS_BROKEN_RECORDINGS:
                self.caveat = PART_OF_DGS


Pairs = list[tuple[Recording, Recording]]  # a recording of this corpus, and one of an earlier one


def _copies(ours: Sequence[Recording], theirs: Sequence[Recording]) -> Pairs:
    """Those that show the same footage, by its content."""
    shown = {("ours", r.id): r.shows for r in ours} | {("theirs", r.id): r.shows for r in theirs}
    first, alike = same_footage(shown), defaultdict(list)
    for other in theirs:
        alike[first["theirs", other.id]].append(other)
    return [(one, other) for one in ours for other in alike[first["ours", one.id]]]


def _suspected_copies(
    ours: Sequence[Recording], theirs: Sequence[Recording], copies: Pairs, ids_count: bool
) -> Pairs:
    """Those that may show the same, although no hash proves it. They count as copies too."""
    by_id = defaultdict(list)  # each corpus of a mix may have the same id
    by_content: dict[str, list[tuple[Recording, Footage]]] = defaultdict(list)
    for other in theirs:
        by_id[own_id(other.id, other)].append(other)
        for footage in other.footage:
            by_content[footage.content].append((other, footage))

    recognised, pairs, namesakes = {one.id for one, _ in copies}, [], []
    for one in (one for one in ours if one.id not in recognised):
        # In a video of several people it may be any of them, unless its signer id says which.
        people = [
            other
            for own in one.footage
            for other, footage in by_content[own.content]
            if same_place(own, footage)
        ]
        named = [other for other in people if ids_count and _same_signer(one, other)]
        pairs += [(one, other) for other in named or people]
        # Converting or resizing a file changes its hash, but seldom its id.
        for other in by_id[own_id(one.id, one)] if ids_count and not people else ():
            if _same_signer(one, other) or _same_length(one, other):
                namesakes.append((one, other))
    if namesakes:
        log.warning(
            "%s: an earlier run has other files under the same ids, so these count as converted "
            "copies. If they are other footage, rename them; for other people, add "
            "same_signers=false.",
            some(dict.fromkeys(one.id for one, _ in namesakes), 3),
        )
    return pairs + namesakes


def _same_signer(one: Recording, other: Recording) -> bool:
    return one.signer is not None and _own_signer_key(one) == _own_signer_key(other)


def _own_signer_key(recording: Recording) -> str | None:
    return signer_key(own_id(recording.signer or "", recording))


def _same_length(one: Recording, other: Recording) -> bool:
    return abs(one.duration - other.duration) < SAME_TIME


def _moved(stretches: Sequence[Stretch], theirs: Recording, ours: Recording) -> list[Stretch]:
    """Where stretches of their recording lie in ours."""
    everything = [(0.0, ours.duration)]
    if _same_length(ours, theirs):
        scale = 1.0
    elif {one.content for one in ours.shows} & {one.content for one in theirs.shows}:
        scale = ours.duration / theirs.duration  # the same frames, read at another rate
    else:
        return everything  # it may have been trimmed, and we cannot tell where
    moved = [
        (start * scale, ours.duration if theirs.duration - end < SAME_TIME else end * scale)
        for start, end in stretches
    ]
    return intersect(moved, everything)
