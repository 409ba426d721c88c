"""`result.json`: what a run is, what data it had, and what it scored."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from signdet.core.recordings import LeftOut
from signdet.evaluation.metrics import Metrics
from signdet.splits.audit import Audit
from signdet.system.files import fingerprint, slug

FORMAT = 2
_COMPARED = ("kind", "dataset", "model", "split", "seed", "settings", "split_settings")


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
        extras = [f"{k}{v}" for k in ("overlap", "fold") if (v := self.split_settings.get(k))]
        parts = [self.dataset, self.model, self.split, *extras, f"seed{self.seed}"]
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
