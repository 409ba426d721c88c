"""`result.json`: what a run is, what data it had, what it scored, and the caveats of its scores."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from math import ceil, floor, inf
from typing import Any, Literal

import numpy as np

from signdet.core.recordings import LeftOut
from signdet.evaluation.metrics import Decisions, Metrics
from signdet.evaluation.scores import THRESHOLD
from signdet.splits.audit import Audit
from signdet.system.files import fingerprint, slug

FORMAT = 2
# Not `dataset`, since a corpus's folder may be renamed. Its kind is among the settings.
_COMPARED = ("kind", "model", "split", "seed", "settings", "split_settings")


@dataclass(frozen=True, kw_only=True)
class Identity:
    """What tells a run from others, as far as that is known before it reads any data."""

    kind: Literal["train", "evaluate", "score"]
    dataset: str
    model: str
    split: str
    seed: int
    corpus: str  # where the data lie; only for display, since reports compare `corpus_fingerprint`
    settings: Mapping[str, Any]  # all that can change a number, except the split and the seed
    split_settings: Mapping[str, Any]
    command: str = ""
    job: str | None = None  # names a job of a sweep, and stays the same if it is requeued

    @property
    def title(self) -> str:
        """The readable start of its folder's name."""
        shown = ("overlap", "fold", "train_signers")
        extras = [f"{key}{value}" for key in shown if (value := self.split_settings.get(key))]
        corpus = self.settings.get("dataset.name", self.dataset)
        parts = [corpus, self.model, self.split, *extras, f"seed{self.seed}"]
        return "-".join(map(slug, parts))

    @property
    def folder_name(self) -> str:
        return f"{self.title}-{fingerprint({**vars(self), 'command': None, 'job': None}, 8)}"

    def matches(self, result: "Result") -> bool:
        # A run that failed early has no hash of its data, only the place where they lie.
        keys = _COMPARED if result.fingerprint else (*_COMPARED, "corpus")
        return all(getattr(result, key) == getattr(self, key) for key in keys)


@dataclass(frozen=True, kw_only=True)
class Result(Identity):
    format: int = FORMAT
    status: Literal["running", "finished", "failed", "debug"]
    error: str | None = None
    version: str
    id: str
    started: str
    ended: str | None = None
    partitions: Mapping[str, Metrics] = field(default_factory=dict)
    # By partition: what a reader must know about its score. Each is shown beside the number.
    caveats: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    # The data. A run that failed before it had read them has the defaults.
    signer_source: str | None = None
    unit: str = "signer"
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    split_notes: tuple[str, ...] = ()
    overlap: float | None = None
    signers_in_same_video: int | None = None  # test signers who have one recording in train too
    fingerprint: str = ""  # of the split and its labels
    corpus_fingerprint: str = ""
    weights_digest: str | None = None  # of a backbone's weights, if the user named a file
    hours_left_out: float = 0.0
    left_out: tuple[LeftOut, ...] = ()
    statistics: Audit = field(default_factory=lambda: Audit({}, (), {}))
    segments: Mapping[str, int] = field(default_factory=dict)  # by partition, for a segment model
    inherited: int = 0  # how many earlier trainings decided its first weights or its settings
    missing_predictions: tuple[str, ...] = ()

    device: str | None = None
    threads: int | None = None
    epochs: int | None = None
    steps: int | None = None
    best_epoch: int | None = None
    objective: float | None = None  # that epoch's dev metric, by `early_stopping.monitor`

    @property
    def data(self) -> list[str | None]:
        """Hashes of its input files. Runs with the same settings can still differ in these."""
        return [self.corpus_fingerprint, self.weights_digest]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "statistics": self.statistics.to_json()}


# The report joins equal caveats of several runs, so they hold no number that varies between runs.
FOOTAGE_NOT_RECOGNISED = (
    "Independence is not checked: the published detector was trained on the DGS Corpus, and "
    "signdet cannot tell whether this corpus has its footage or its signers."
)
PART_OF_DGS = (
    "This corpus lacks recordings of the official DGS train list, so it is not known which of its "
    "signers the published detector has seen."
)
_UNSEEN_NOT_CERTAIN = (
    "It is not certain that these signers are unseen: some training recordings have no signer id."
)
_SIGMOID_OF_ONE = 0.7311  # rounded up


def signer_caveats(partition: str, audit: Audit) -> list[str]:
    unknown = audit.unknown.get("train")
    is_uncertain = partition == "test_unseen" and unknown and unknown.recordings
    return [_UNSEEN_NOT_CERTAIN] if is_uncertain else []


def answer_caveats(decisions: Iterable[Decisions]) -> list[str]:
    """A model with one answer still gets an ordinary-looking score: the share of that class."""
    lowest, highest = inf, -inf
    for one in decisions:
        # Where nobody is in the picture, the probabilities are not the model's.
        fps, somebody = one.scores.fps, np.ones(len(one.scores.probabilities), dtype=bool)
        for start, end in one.recording.nobody:
            somebody[floor(start * fps) : ceil(end * fps)] = False
        own = one.probabilities[somebody[one.index]]
        lowest, highest = own.min(initial=lowest), own.max(initial=highest)
        if lowest < THRESHOLD <= highest:
            return []
    if lowest == inf:
        return []
    answer = "signing" if lowest >= THRESHOLD else "not signing"
    sentence = f"The model answers '{answer}' all the time."
    if THRESHOLD <= lowest < highest <= _SIGMOID_OF_ONE:
        sentence += (
            " Its probabilities all lie from 0.5 to 0.73, as they do if it returns a sigmoid in "
            "place of logits."
        )
    return [sentence]
