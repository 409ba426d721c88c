"""What a run trains and is scored on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from signdet.core.recordings import LeftOut, Recording
from signdet.corpora.base import Provenance
from signdet.evaluation.counts import ratio
from signdet.evaluation.metrics import Metrics, summarise
from signdet.evaluation.scores import Scores
from signdet.formats.labels import WEAK_LABELS
from signdet.formats.recordings_jsonl import recordings_fingerprint
from signdet.preparation.prepared import PreparedCorpus
from signdet.runs.result import Result
from signdet.splits.audit import Audit
from signdet.splits.base import Split, seen_and_unseen
from signdet.splits.leak_check import SignersLearnt, check_split
from signdet.system.files import fingerprint

_CUT_IN_TIME = (
    "The recordings were cut in time, so train and test share their signers. These scores do not "
    "hold for other people."
)


@dataclass(frozen=True)
class RunData:
    """What a run trains and is scored on. It cannot be made of a split that leaks."""

    recordings: Sequence[Recording]
    split: Split
    split_name: str
    provenance: Provenance
    left_out: Sequence[LeftOut] = ()
    learnt: SignersLearnt | None = None  # where the model comes from an earlier run
    weights_digest: str | None = None  # of a backbone's weights, if the user named a file
    audit: Audit = field(init=False)

    def __post_init__(self) -> None:
        unit = self.provenance.unit
        audit = check_split(self.split, self.split_name, self.recordings, unit, self.learnt)
        object.__setattr__(self, "audit", audit)

    @classmethod
    def of(
        cls,
        corpus: PreparedCorpus,
        split: Split,
        name: str,
        learnt: SignersLearnt | None = None,
        learnt_synthetic: bool = False,
    ) -> "RunData":
        weights = corpus.settings["features"].get("weights_digest")
        about = corpus.provenance
        if learnt_synthetic and not about.synthetic:
            about = replace(about, notes=(*about.notes, "Trained on synthetic data."))
        return cls(corpus.recordings, split, name, about, corpus.left_out, learnt, weights)

    @property
    def signer_of(self) -> dict[str, str | None]:
        return {recording.id: recording.signer for recording in self.recordings}

    @property
    def fingerprint(self) -> str:
        """Of the split and its labels."""
        labels = {r.id: [r.signer, *map(vars, r.spans)] for r in self.recordings}
        rows = {
            partition: [(e.recording, round(e.start, 3), round(e.end, 3)) for e in excerpts]
            for partition, excerpts in self.split.partitions.items()
        }
        used = sorted({name for own in rows.values() for name, _, _ in own})
        return fingerprint([rows, [fingerprint(labels[name]) for name in used]])

    def described(self, result: Result) -> Result:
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
        return replace(
            result,
            **vars(self.provenance),
            split_notes=(*self.split.notes, *self._caveats()),
            overlap=self.split.overlap,
            fingerprint=self.fingerprint,
            corpus_fingerprint=recordings_fingerprint(self.recordings),
            weights_digest=self.weights_digest,
            hours_left_out=sum(item.seconds or 0 for item in left_out) / 3600,
            left_out=left_out,
            statistics=replace(self.audit, partitions=sizes),
        )

    def _caveats(self) -> list[str]:
        """What must stand under every table of these scores, whichever scheme made the split."""
        train, test = ({e.recording for e in self.split.partitions[p]} for p in ("train", "test"))
        shared = [_CUT_IN_TIME] if test and test <= train else []
        return shared + [note for note in self.provenance.notes if note == WEAK_LABELS]

    def metrics(self, scores: Mapping[str, Scores], scored: Collection[str]) -> dict[str, Metrics]:
        split, signer_of = self.split, self.signer_of
        parts = {
            name: split.partitions[name]
            for name in ("dev", "test")
            if name in scored and any(e.recording in scores for e in split.partitions[name])
        }
        if split.by_overlap and "test" in parts:
            trained = {signer_of[excerpt.recording] for excerpt in split.partitions["train"]}
            seen = trained.union((self.learnt or {}).get("train", ()))
            parts |= seen_and_unseen(parts["test"], signer_of, seen)
        by_id, unit = {r.id: r for r in self.recordings}, self.provenance.unit
        return {name: summarise(own, by_id, scores, unit) for name, own in parts.items()}
