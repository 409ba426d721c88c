"""Which runs belong together, and what each group is called."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from signdet.analysis.conditions import Condition, Replicate, Study, split_settings_of
from signdet.core.errors import SetupError, SigndetError
from signdet.core.text import marked
from signdet.evaluation.counts import Metric
from signdet.runs.result import Result
from signdet.runs.run import RESULT, Run
from signdet.system.files import fingerprint

_ORDER = ("original", "overlap_subset", "signer_independent", "matched")
_NO_RESULT = {
    "failed": ("failed", "failed"),
    "running": ("unfinished", "still running, or killed"),
    "debug": ("debug", "a debug run, which is no result"),
}


@dataclass
class RunCollection:
    """Everything under a folder."""

    folder: Path
    runs: list[Run] = field(default_factory=list)
    studies: list[Study] = field(default_factory=list)
    unused: list[tuple[Path, str, str]] = field(default_factory=list)  # folder, status, reason
    metric: Metric = "accuracy"

    def relative(self, folder: Path) -> str:
        return folder.relative_to(self.folder).as_posix() if folder != self.folder else folder.name


def find_runs(folder: Path, metric: Metric = "accuracy") -> RunCollection:
    found = RunCollection(folder, metric=metric)
    for path in sorted(folder.rglob(RESULT)):
        try:
            found.runs.append(Run.open(path.parent))
        except SetupError:
            raise
        except SigndetError as error:
            found.unused.append((path.parent, "unreadable", str(error)))
    if not found.runs and not found.unused:
        raise SigndetError(f"{folder}: holds no run. Name the output_dir of `signdet train`.")
    group(found)
    return found


def group(found: RunCollection) -> None:
    nested: dict[str, dict[str, dict[Replicate, Run]]] = defaultdict(lambda: defaultdict(dict))
    for run in sorted(found.runs, key=lambda run: run.result.started, reverse=True):
        result = run.result
        if not run.finished:
            status, reason = _NO_RESULT[result.status]
            found.unused.append((run.folder, status, result.error or reason))
            continue
        try:
            run.refuse_false_independence()
        except SigndetError as error:
            found.unused.append((run.folder, "leaking", str(error)))
            continue
        same = ("kind", "dataset", "model", "settings", "synthetic", "unit")
        study = fingerprint([*(getattr(result, key) for key in same), result.data])
        runs = nested[study][fingerprint([result.split, split_settings_of(result)])]
        latest = runs.setdefault(Replicate.of(result), run)
        if latest is not run:
            reason = f"the same settings and seed as {latest.folder.name}, which is newer"
            found.unused.append((run.folder, "repeated", reason))
    found.studies = [
        Study([Condition(_complete_repeats(runs, found)) for runs in own.values()], found.metric)
        for own in nested.values()
    ]
    found.unused.sort()
    _name_studies(found.studies)
    found.studies.sort(key=lambda study: study.name)
    for one in found.studies:
        _name_conditions(one)


def _complete_repeats(runs: dict[Replicate, Run], found: RunCollection) -> dict[Replicate, Run]:
    """A repeat with other folds tests another part of the corpus, and is not averaged in."""
    folds: dict[tuple[int, int], list[int]] = defaultdict(list)
    for key in sorted(runs):
        folds[key.repeat].append(key.fold)
    fullest = max(folds.values(), key=len)
    several = len({key.draw for key in runs}) > 1
    for key, run in runs.items():
        if (own := folds[key.repeat]) != fullest:
            who = f"seed {key.seed}" + (f" of split.seed={key.draw}" if several else "")
            reason = f"{who} has the folds {own}, and the pooled seeds {fullest}"
            found.unused.append((run.folder, "incomplete", reason))
    return {key: run for key, run in runs.items() if folds[key.repeat] == fullest}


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


def _family(result: Result) -> tuple[object, ...]:
    """A study's name says only what sets it apart from others of its family."""
    return result.model, result.kind, "test" in result.partitions


def _name_studies(studies: Sequence[Study]) -> None:
    for study in studies:
        result = study.result
        kin = [s.result for s in studies if s.result.dataset == result.dataset]
        peers = [r for r in kin if _family(r) == _family(result)]
        parts = [marked(result.dataset, result.synthetic), result.model]
        if trained_on := result.settings.get("trained_on"):
            parts.append(f"trained on {trained_on}")
        if start := result.settings.get("init_from"):
            parts.append(f"fine-tuned from {start}")
        differences = _differences(result.settings, [peer.settings for peer in peers])
        parts += [
            text for text in differences if not text.startswith(("trained_on=", "init_from="))
        ]
        twins = [peer for peer in peers if peer.settings == result.settings]
        places = "/".join(Path(place).name for place in result.corpus.split(", "))
        for index, title in enumerate((f"data {places}", "weights")):
            if (own := result.data[index]) and any(twin.data[index] != own for twin in twins):
                parts.append(f"{title} {own[:6]}")
        study.name = ", ".join(parts)


def _name_conditions(study: Study) -> None:
    drawn = [c for c in study.conditions if "seed" in c.result.split_settings]
    lone_draws = {c.draws[0] for c in drawn if len(c.draws) == 1}
    for condition in study.conditions:
        settings, result = condition.split_settings, condition.result
        parts = [condition.split]
        if result.unit == "video" and condition.split == "signer_independent":
            parts = ["video-independent"]
        if "overlap" in settings:
            parts.append(f"overlap {settings['overlap']:g}")
        parts += condition.extent
        if len(condition.draws) == 1 < len(lone_draws) and "seed" in result.split_settings:
            parts.append(f"split.seed={condition.draws[0]}")
        for key, value in settings.items():
            others = (other.split_settings.get(key, value) for other in study.conditions)
            if key not in ("overlap", "folds", "by_overlap") and any(v != value for v in others):
                parts.append(f"split.{key}={value}")
        condition.name, condition.study = ", ".join(parts), study.name
    study.conditions.sort(key=lambda c: ((*_ORDER, c.split).index(c.split), c.name))


def study_of(run: Run) -> Study:
    found = RunCollection(run.folder, [run])
    group(found)
    if not found.studies:
        raise SigndetError(f"{run.folder}: is no result: {found.unused[0][2]}")
    return found.studies[0]
