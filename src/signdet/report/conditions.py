"""Which runs belong together. Only training seeds and folds are pooled."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from signdet.errors import SetupError, SigndetError
from signdet.evaluation.counts import Counts
from signdet.evaluation.intervals import Interval, Sample, accuracy_interval
from signdet.evaluation.metrics import stored_counts
from signdet.files import fingerprint
from signdet.runs.run import DATA_KEYS, RESULT, Run, data_of
from signdet.text import percent

Replicate = tuple[int, int]  # training seed, fold
_ORDER = ("original", "overlap_subset", "signer_independent", "matched")
_NO_RESULT = {
    "failed": ("failed", "failed"),
    "running": ("unfinished", "still running, or killed"),
    "debug": ("debug", "a trial of a few batches, which is no result"),
}


@dataclass(frozen=True)
class Pooled:
    """One partition of a condition: counts summed over folds, rates averaged over seeds."""

    sample: Sample
    rates: Mapping[str, float | None]
    interval: Interval | None
    hours: float
    unscored: float  # the share of the labelled time that has no decision
    nobody: float  # the share of the scored time in which no person was found

    @property
    def caveats(self) -> list[str]:
        """What must stand beside its accuracy."""
        shares = {"is not scored": self.unscored, "shows nobody": self.nobody}
        return [f"{percent(v)} % of the time {text}" for text, v in shares.items() if v >= 0.005]

    @property
    def has_both_classes(self) -> bool:
        totals = [sum(own.values(), Counts()) for own in self.sample.seeds.values()]
        return all(counts.signing > 0 and counts.not_signing > 0 for counts in totals)


@dataclass
class Condition:
    """Runs that differ in nothing but their training seed and their fold."""

    runs: dict[Replicate, Run]
    name: str = ""
    study: str = ""

    @property
    def first(self) -> Run:
        return self.runs[min(self.runs)]

    @property
    def result(self) -> Mapping[str, Any]:
        return self.first.result

    @property
    def split(self) -> str:
        return str(self.result["split"])

    @property
    def split_settings(self) -> dict[str, Any]:
        return _split_settings(self.result)

    def pool(self, partition: str, only: Collection[Replicate] | None = None) -> Pooled | None:
        """None where the partition is empty."""
        chosen = {key: run for key, run in sorted(self.runs.items()) if only is None or key in only}
        found = {key: run.result["partitions"].get(partition) for key, run in chosen.items()}
        parts = {key: part for key, part in found.items() if part and not part["empty"]}
        if not parts:
            return None
        seeds: dict[object, dict[str | None, Counts]] = defaultdict(lambda: defaultdict(Counts))
        for (seed, _), part in parts.items():
            for signer, counts in stored_counts(part).items():
                seeds[seed][signer] += counts
        totals = [sum(own.values(), Counts()) for own in seeds.values()]
        rates = {name: _mean([t.rates()[name] for t in totals]) for name in totals[0].rates()}
        for name in ("auroc", "accuracy_three_class"):  # these do not follow from the counts
            weights = [part["hours"] for part in parts.values()]
            rates[name] = _mean([part[name] for part in parts.values()], weights)
        sample = Sample(seeds)
        scored = sum(part["hours"] for part in parts.values())
        labelled = sum(part["hours_labelled"] for part in found.values() if part)
        nobody = sum(part.get("hours_nobody", 0) for part in parts.values()) / scored
        unscored = max(0.0, 1 - scored / labelled)
        interval = accuracy_interval(sample)
        return Pooled(sample, rates, interval, scored / len(seeds), unscored, nobody)


@dataclass
class Study:
    """Conditions that differ in nothing but the split."""

    conditions: list[Condition]
    name: str = ""

    @property
    def result(self) -> Mapping[str, Any]:
        return self.conditions[0].result


@dataclass
class Findings:
    """Everything under a folder."""

    folder: Path
    runs: list[Run] = field(default_factory=list)
    studies: list[Study] = field(default_factory=list)
    unused: list[tuple[Path, str, str]] = field(default_factory=list)  # folder, status, reason

    @property
    def conditions(self) -> list[Condition]:
        return [condition for study in self.studies for condition in study.conditions]

    def relative(self, folder: Path) -> str:
        return folder.relative_to(self.folder).as_posix() if folder != self.folder else folder.name


def find_runs(folder: Path) -> Findings:
    findings = Findings(folder)
    for path in sorted(folder.rglob(RESULT)):
        try:
            findings.runs.append(Run.open(path.parent))
        except SetupError:
            raise
        except SigndetError as error:
            findings.unused.append((path.parent, "unreadable", str(error)))
    if not findings.runs and not findings.unused:
        raise SigndetError(f"{folder}: holds no run. Name the output_dir of `signdet train`.")
    group(findings)
    return findings


def group(findings: Findings) -> None:
    nested: dict[str, dict[str, dict[Replicate, Run]]] = defaultdict(lambda: defaultdict(dict))
    for run in sorted(findings.runs, key=lambda run: run.result.get("started", ""), reverse=True):
        result = run.result
        if not run.finished:
            status, reason = _NO_RESULT[result["status"]]
            findings.unused.append((run.folder, status, result.get("error") or reason))
            continue
        try:
            run.refuse_false_independence()
        except SigndetError as error:
            findings.unused.append((run.folder, "leaking", str(error)))
            continue
        same = ("kind", "dataset", "model", "settings", "synthetic", "unit")
        study = fingerprint([*(result[key] for key in same), data_of(result)])
        runs = nested[study][fingerprint([result["split"], _split_settings(result)])]
        latest = runs.setdefault((result["seed"], result["split_settings"].get("fold", 0)), run)
        if latest is not run:
            reason = f"the same settings and seed as {latest.folder.name}, which is newer"
            findings.unused.append((run.folder, "repeated", reason))
    findings.studies = [
        Study([Condition(_complete_seeds(runs, findings)) for runs in own.values()])
        for own in nested.values()
    ]
    findings.unused.sort()
    _name_studies(findings.studies)
    findings.studies.sort(key=lambda study: study.name)
    for one in findings.studies:
        _name_conditions(one)


def _complete_seeds(runs: dict[Replicate, Run], findings: Findings) -> dict[Replicate, Run]:
    """A seed with other folds has another test set, and cannot be averaged with the rest."""
    folds: dict[int, list[int]] = defaultdict(list)
    for seed, fold in sorted(runs):
        folds[seed].append(fold)
    fullest = max(folds.values(), key=len)
    for (seed, _), run in runs.items():
        if folds[seed] != fullest:
            reason = f"seed {seed} has the folds {folds[seed]}, and the pooled seeds {fullest}"
            findings.unused.append((run.folder, "incomplete", reason))
    return {key: run for key, run in runs.items() if folds[key[0]] == fullest}


def _split_settings(result: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in result["split_settings"].items() if key != "fold"}
    if "overlap" in settings:
        settings["overlap"] = float(settings["overlap"])
    if "path" in settings:  # a file is the same split by what it says, not by where it lies
        settings["path"] = result["fingerprint"][:6]
    return settings


def _mean(values: Sequence[float | None], weights: Sequence[float] | None = None) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known, weights) if len(known) == len(values) else None


def _differences(own: Mapping[str, Any], peers: Sequence[Mapping[str, Any]]) -> list[str]:
    return [
        f"{key.removesuffix('._target_')}={str(value)[:6] if key.endswith('.code') else value}"
        for key, value in own.items()
        if any(key not in peer or peer[key] != value for peer in peers)
        and not _named_otherwise(key, own, peers)
    ]


def _named_otherwise(key: str, own: Mapping[str, Any], peers: Sequence[Mapping[str, Any]]) -> bool:
    """Whether the key is a part's class, and the part's name already tells the classes apart."""
    name = key.replace("._target_", ".name")
    alike = (peer for peer in peers if peer.get(name) == own.get(name))
    return name != key and all(peer.get(key) == own[key] for peer in alike)


def _name_studies(studies: Sequence[Study]) -> None:
    for study in studies:
        result = study.result
        kin = [s.result for s in studies if s.result["dataset"] == result["dataset"]]
        peers = [r for r in kin if (r["model"], r["kind"]) == (result["model"], result["kind"])]
        parts = [result["dataset"] + " (synthetic)" * result["synthetic"], result["model"]]
        if trained_on := result["settings"].get("trained_on"):
            parts.append(f"trained on {trained_on}")
        differences = _differences(result["settings"], [peer["settings"] for peer in peers])
        parts += [text for text in differences if not text.startswith("trained_on=")]
        twins = [peer for peer in peers if peer["settings"] == result["settings"]]
        places = "/".join(Path(place).name for place in result["corpus"].split(", "))
        for key, title in zip(DATA_KEYS, (f"data {places}", "weights"), strict=True):
            if result.get(key) and any(twin.get(key) != result[key] for twin in twins):
                parts.append(f"{title} {result[key][:6]}")
        study.name = ", ".join(parts)


def _name_conditions(study: Study) -> None:
    for condition in study.conditions:
        settings, result = condition.split_settings, condition.result
        parts = [condition.split]
        if result["unit"] == "video" and condition.split == "signer_independent":
            parts = ["video-independent"]
        if "overlap" in settings:
            parts.append(f"overlap {settings['overlap']:g}")
        if folds := settings.get("folds"):
            present = len({fold for _, fold in condition.runs})
            parts.append(f"{folds} folds" if present == folds else f"{present} of {folds} folds")
        for key, value in settings.items():
            others = (other.split_settings.get(key, value) for other in study.conditions)
            if key not in ("overlap", "folds", "by_overlap") and any(v != value for v in others):
                parts.append(f"split.{key}={value}")
        condition.name, condition.study = ", ".join(parts), study.name
    study.conditions.sort(key=lambda c: ((*_ORDER, c.split).index(c.split), c.name))
