"""What tells one run from another: its whole config, less the keys that cannot change a number."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from signdet.files import fingerprint, slug
from signdet.parts import Part

# Where files lie and how the machine is used. What the files hold is in `runs.run.data_of`.
_INCIDENTAL = {
    *("data_dir", "output_dir", "workers", "sweep", "resume", "logger"),
    *("dataset.root", "dataset.signers", "dataset.skip_bad", "dataset.exclude", "dataset.protocol"),
    *("dataset.complete", "dataset.without_labels"),
    *("features.weights", "features.batch_size", "features.device", "features.keep_points"),
    *("datamodule.num_workers", "trainer.accelerator", "trainer.log_every_n_steps"),
    *("trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.profiler"),
}
_COMPARED = ("kind", "dataset", "model", "split", "seed", "settings", "split_settings")


@dataclass(frozen=True)
class Identity:
    """What a run is, before it has read any data."""

    kind: str  # train, evaluate or score
    dataset: str
    model: str
    split: str
    seed: int
    corpus: str  # where the data lie, for people; reports compare `corpus_fingerprint`
    settings: Mapping[str, Any]  # all that can change a number, but for the split and the seed
    split_settings: Mapping[str, Any]
    command: str = ""
    job: str | None = None  # the same for a job and its requeued self

    def to_json(self) -> dict[str, Any]:
        # JSON has no inf or nan, which a setting may be.
        return dict(json.loads(json.dumps(asdict(self)), parse_constant=str))

    @property
    def title(self) -> str:
        """The readable start of its folder's name."""
        extras = [f"{k}{v}" for k in ("overlap", "fold") if (v := self.split_settings.get(k))]
        parts = [self.dataset, self.model, self.split, *extras, f"seed{self.seed}"]
        return "-".join(map(slug, parts))

    @property
    def name(self) -> str:
        return f"{self.title}-{fingerprint({**asdict(self), 'command': None, 'job': None}, 8)}"

    def matches(self, result: Mapping[str, Any]) -> bool:
        own = self.to_json()
        # A run that failed early has no hash of its data, only the place where they lie.
        keys = _COMPARED if "fingerprint" in result else (*_COMPARED, "corpus")
        return all(result.get(key) == own[key] for key in keys)


def settings_of(config: Mapping[str, Any], parts: Mapping[str, Part]) -> dict[str, Any]:
    """Flat, with each part's stable name and the hash of its code."""
    described = {name: node for name, node in config.items() if name not in ("seed", "split")}
    for group in described.keys() & parts.keys():
        part = parts[group]
        described[group] = {**described[group], "_target_": part.target}
        if part.code:
            described[group]["code"] = part.code
    return dict(flatten(described, _INCIDENTAL))


def split_settings_of(scheme: Part) -> dict[str, Any]:
    own = {} if scheme.is_ours else {"_target_": scheme.target, "code": scheme.code}
    return {**scheme.arguments, **own}


def flatten(
    node: Mapping[str, Any], without: set[str] | None = None, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    for name, value in node.items():
        key = f"{prefix}{name}"
        if without and key in without:
            continue
        if isinstance(value, Mapping):
            yield from flatten(value, without, f"{key}.")
        else:
            yield key, value
