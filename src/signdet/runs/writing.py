"""Making a run folder: its data pass the leak check, and its scores are measured and written.

`result.json` says `finished` only once everything else is there.
"""

import glob
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from signdet import __version__
from signdet.core.errors import SigndetError
from signdet.core.recordings import LeftOut, Recording, announce_left_out
from signdet.corpora.base import Provenance
from signdet.evaluation.counts import ratio
from signdet.evaluation.metrics import Metrics, decisions_in, summarise
from signdet.evaluation.scores import Scores, write_scores
from signdet.formats.labels import WEAK_LABELS
from signdet.formats.recordings_jsonl import recordings_fingerprint, write_recordings
from signdet.formats.signer_ids import signer_key
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.history import EarlierTraining, Learnt
from signdet.runs.result import Identity, Result, answer_caveats, signer_caveats
from signdet.runs.run import (
    BEST,
    CONFIG,
    INHERITED,
    LAST,
    RECORDINGS,
    RESULT,
    SCORES,
    SPLIT,
    Run,
    runs_in,
)
from signdet.splits.audit import Audit, Size, audit_split
from signdet.splits.base import Excerpt, Split, by_recording, seen_and_unseen
from signdet.splits.file import write_split
from signdet.splits.leak_check import check_claim, check_split
from signdet.system.files import atomic, fingerprint, locked, write_json, write_text

_CUT_IN_TIME = (
    "The recordings were cut in time, so train and test share their signers. These scores do not "
    "hold for other people."
)


@dataclass
class RunData:
    """What a run is trained and scored on. Making one runs the leak check, and scores need one."""

    recordings: Sequence[Recording]
    split: Split
    split_name: str
    provenance: Provenance
    left_out: Sequence[LeftOut] = ()
    learnt: Learnt | None = None  # if the model or its settings come from earlier runs
    weights_digest: str | None = None  # of a backbone's weights, if the user named a file

    def __post_init__(self) -> None:
        signers, unit = self.learnt.signers if self.learnt else None, self.provenance.unit
        audit = check_split(self.split, self.split_name, self.recordings, unit, signers)
        self.audit = _with_earlier_runs(audit, self.split, self.learnt) if self.learnt else audit
        self.signer_of = {recording.id: recording.signer for recording in self.recordings}
        # What the leak check could not check, as sentences.
        self.unchecked = [self.learnt.caveat] if self.learnt and self.learnt.caveat else []

    @classmethod
    def of(
        cls,
        corpus: PreparedCorpus,
        split: Split,
        name: str,
        learnt: Learnt | None,
        remedy: str,
        learnt_synthetic: bool,
    ) -> "RunData":
        """Leave out what the model has `learnt`. If that refuses the split, say `remedy`."""
        about = corpus.provenance
        if learnt:
            if learnt.same_signers:
                remedy += " If the same ids name other people there, add same_signers=false."
            # Before anything is left out, so that a signer whom the model knows cannot just vanish.
            check_claim(split, name, corpus.recordings, about.unit, learnt.signers, remedy)
            had_test, split = bool(split.partitions["test"]), learnt.removed_from(split)
            if had_test and not split.partitions["test"]:
                raise SigndetError(
                    "The model was trained or tuned on all of this test set, so no score would be "
                    f"honest. {remedy}"
                )
        if learnt_synthetic and not about.synthetic:
            about = replace(about, notes=(*about.notes, "Trained on synthetic data."))
        weights = corpus.settings["features"].get("weights_digest")
        return cls(corpus.recordings, split, name, about, corpus.left_out, learnt, weights)

    def fingerprint(self, with_kinds: bool) -> str:
        """A hash of the split and its labels; and of the kinds in train, if training reads them."""
        labels = {r.id: [r.signer, *map(vars, r.spans)] for r in self.recordings}
        rows = {
            partition: [(e.recording, round(e.start, 3), round(e.end, 3)) for e in excerpts]
            for partition, excerpts in self.split.partitions.items()
        }
        used = sorted({name for own in rows.values() for name, _, _ in own})
        parts: list[object] = [rows, [fingerprint(labels[name]) for name in used]]
        trained = {excerpt.recording for excerpt in self.split.partitions["train"]}
        kinds = {r.id: r.columns.get("kind", "") for r in self.recordings if r.id in trained}
        return fingerprint([*parts, kinds] if with_kinds and any(kinds.values()) else parts)

    def described(self, result: Result) -> Result:
        """The result with its fields about the data filled in."""
        by_id, sizes = {r.id: r for r in self.recordings}, dict(self.audit.partitions)
        for name, excerpts in self.split.partitions.items():
            if excerpts:
                seconds = np.sum(
                    [by_id[e.recording].class_seconds(e.start, e.end) for e in excerpts], axis=0
                )
                total = float(seconds.sum())
                share = ratio(float(seconds[0]), total)
                sizes[name] = replace(sizes[name], hours_labelled=total / 3600, signing_share=share)
        left_out = (*self.left_out, *self.split.left_out)
        # These notes stand under every table of the scores, whichever scheme made the split.
        train, test = ({e.recording for e in self.split.partitions[p]} for p in ("train", "test"))
        notes = [_CUT_IN_TIME] if test and test <= train and self.split.overlap is None else []
        notes += [note for note in self.provenance.notes if note == WEAK_LABELS]
        return replace(
            result,
            **vars(self.provenance),
            split_notes=(*self.split.notes, *notes),
            overlap=self.split.overlap,
            signers_in_same_video=len({self.signer_of[name] for name in train & test} - {None}),
            fingerprint=self.fingerprint(bool(result.settings.get("datamodule.balance_people"))),
            corpus_fingerprint=recordings_fingerprint(self.recordings),
            weights_digest=self.weights_digest,
            hours_left_out=sum(item.seconds or 0 for item in left_out) / 3600,
            left_out=left_out,
            statistics=replace(self.audit, partitions=sizes),
        )

    def measure(
        self, scores: Mapping[str, Scores], scored: Collection[str]
    ) -> tuple[dict[str, Metrics], dict[str, tuple[str, ...]]]:
        """The metrics of each partition that has scores, and the caveats of those that have any."""
        split, signer_of = self.split, self.signer_of
        by_id, unit = {r.id: r for r in self.recordings}, self.provenance.unit
        parts = {
            name: split.partitions[name]
            for name in ("dev", "test")
            if name in scored and any(e.recording in scores for e in split.partitions[name])
        }
        answers = {name: answer_caveats(decisions_in(parts[name], by_id, scores)) for name in parts}
        if split.by_overlap and "test" in parts:
            seen = {signer_of[excerpt.recording] for excerpt in split.partitions["train"]}
            seen |= self.learnt.signers["train"] if self.learnt else set()
            parts |= seen_and_unseen(parts["test"], signer_of, seen)
        caveats = {
            name: (*self.unchecked, *signer_caveats(name, self.audit), *answers[name.split("_")[0]])
            for name, excerpts in parts.items()
            if excerpts
        }
        metrics = {name: summarise(own, by_id, scores, unit) for name, own in parts.items()}
        return metrics, {name: own for name, own in caveats.items() if own}


def _with_earlier_runs(audit: Audit, split: Split, learnt: Learnt) -> Audit:
    """The audit of a split alone would say that it shares no signer whom only earlier runs saw."""
    signer_of = {recording.id: signer_key(recording.signer) for recording in learnt.corpus}
    partitions = dict(split.partitions)
    for used, scored in (("train", ("dev", "test")), ("dev", ("test",))):
        known = set(map(signer_key, learnt.signers[used])) - {None}
        names = {excerpt.recording for name in scored for excerpt in split.partitions[name]}
        # An excerpt of no length adds its signer to the partition, and no time.
        partitions[used] += tuple(Excerpt(name, 0, 0) for name in names if signer_of[name] in known)
    wider = audit_split(replace(split, partitions=partitions), learnt.corpus)
    sizes = dict(wider.partitions)
    for name in sizes.keys() & split.partitions.keys():  # those excerpts are not its recordings
        sizes[name] = replace(sizes[name], recordings=len(by_recording(split.partitions[name])))

    unknown = dict(audit.unknown)
    trained = {*by_recording(split.partitions["train"]), *learnt.time["train"]}
    if count := learnt.unknown_elsewhere + sum(signer_of[name] is None for name in trained):
        own = unknown.get("train")
        unknown["train"] = Size(count, 0, own.hours if own and own.recordings else None)
    # If footage could not be recognised, a count of 0 would claim more than we know.
    overlaps = tuple(overlap for overlap in wider.overlaps if overlap.signers or not learnt.caveat)
    return replace(audit, partitions=sizes, overlaps=overlaps, unknown=unknown)


_DECIDE_WEIGHTS = ("kind", "dataset", "model", "seed", "settings", "fingerprint", "data", "version")


@dataclass
class RunWriter:
    run: Run

    def update(self, **fields: Any) -> None:
        result = replace(self.run.result, **fields)
        write_json(self.run.folder / RESULT, result.to_json())
        self.run = Run(self.run.folder, result)

    def inherit(self, trainings: Sequence[EarlierTraining]) -> None:
        """Copy the earlier runs' data, so that the leak check still works once they are gone."""
        for number, training in enumerate(trainings):
            training.write(self.run.folder / INHERITED / str(number))
        self.update(inherited=len(trainings))

    def copy_twin(self) -> Run | None:
        """Take the checkpoints of a finished run that differs only in its split's name.

        `original` and `overlap_subset` have the same partitions, so one training serves both.
        """
        own, folder = self.run.result, self.run.folder
        if (folder / LAST).exists():
            return None
        for twin in runs_in(folder.parent, f"*-seed{own.seed}-*"):
            whole = twin.finished and all((twin.folder / name).is_file() for name in (BEST, LAST))
            alike = all(getattr(twin.result, key) == getattr(own, key) for key in _DECIDE_WEIGHTS)
            # The same command again asks for a new training, so the split's name must differ.
            if whole and alike and twin.result.split != own.split:
                for name in (BEST, LAST):
                    with atomic(folder / name) as partial:
                        shutil.copyfile(twin.folder / name, partial)
                return twin
        return None

    def finish(
        self,
        data: RunData,
        scores: Mapping[str, Scores],
        scored: Collection[str] = ("dev", "test"),
        **fields: Any,
    ) -> None:
        partitions, caveats = data.measure(scores, scored)
        write_scores(self.run.folder / SCORES, scores)
        self.update(
            status="finished", partitions=partitions, caveats=caveats, ended=now(), **fields
        )


@contextmanager
def writing_run(
    parent: Path,
    identity: Identity,
    data: RunData | None,
    config: Mapping[str, Any] | None = None,
    resume: bool = False,
    name: str | None = None,
) -> Iterator[RunWriter]:
    """A new folder under `parent`, or this run's earlier one if it is to be resumed.

    An exception is recorded as the run's failure. `data` is None for a job that failed early.
    """
    start: dict[str, Any] = {"id": uuid.uuid4().hex[:12], "started": now()}
    result = Result(**vars(identity), **start, status="running", version=__version__)
    result = data.described(result) if data else result
    with _claim(parent, name, identity, result, resume) as run:
        writer = RunWriter(run)
        if run.finished:
            yield writer
            return
        try:
            writer.update(**vars(result) | {key: getattr(run.result, key) for key in start})
            if config is not None:
                text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
                write_text(run.folder / CONFIG, text)
            if data is not None:
                write_split(run.folder / SPLIT, data.split, data.signer_of)
                write_recordings(run.folder / RECORDINGS, data.recordings)
                announce_left_out(data.split.left_out)
            yield writer
        except BaseException as error:
            if not writer.run.finished:
                cause = str(error) if isinstance(error, SigndetError | OSError) else repr(error)
                with suppress(OSError):  # on a full disk it stays `running`, which is unfinished
                    writer.update(status="failed", error=cause)
            raise


def namesakes(parent: Path, identity: Identity) -> list[Run]:
    """The runs with the same title. The hash that follows it may differ between releases."""
    return runs_in(parent, f"{glob.escape(identity.title)}-*")


def earlier_runs(parent: Path, identity: Identity) -> list[Run]:
    return [run for run in namesakes(parent, identity) if identity.matches(run.result)]


@contextmanager
def _claim(
    parent: Path, name: str | None, identity: Identity, result: Result, resume: bool
) -> Iterator[Run]:
    """Lock the first folder that is new, or that holds this run and may be resumed."""

    def takeable(folder: Path, is_new: bool) -> Run | None:
        """The folder's run so far, if this job may take it. It never takes a run on other data."""
        if not (folder / RESULT).is_file():
            return Run(folder, result) if is_new or resume else None
        run = Run.open(folder)
        old, requeued = run.result, identity.job is not None and run.result.job == identity.job
        same_data = (old.fingerprint, old.data) == (result.fingerprint, result.data)
        same = identity.matches(old) and (same_data or not old.fingerprint)
        return run if (resume or requeued) and same else None

    first = name or identity.folder_name
    numbered = (parent / (f"{first}-{number}" if number > 1 else first) for number in count(1))
    known = earlier_runs(parent, identity) if name is None and (resume or identity.job) else []
    for folder in chain((run.folder for run in known), numbered):
        try:
            folder.mkdir(parents=True)
            is_new = True
        except FileExistsError:
            is_new = False
        if (run := takeable(folder, is_new)) is None:
            continue
        if run.finished:
            yield run
            return
        with locked(folder / ".lock", wait=False) as free:
            if not free and (resume or not is_new):
                raise SigndetError(
                    f"{folder}: another process is still training this run. "
                    "Wait for it, or stop it first."
                )
            # Read again: another job may have written here before this one had the lock.
            if free and (run := takeable(folder, is_new)) is not None:
                for partial in folder.rglob(".*.partial"):
                    partial.unlink()
                yield run
                return


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
