"""All that a report says, and the same for programs: as JSON, and as a data frame.

Studies are compared by their gaps, models with a baseline, and the trials of a search by dev.
"""

import logging
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from signdet.analysis.baseline import BaselineComparison, against_baseline
from signdet.analysis.conditions import Condition, Pooled, Study, caveats_json
from signdet.analysis.gaps import Gap, answer, gaps_of
from signdet.analysis.grouping import RunCollection
from signdet.evaluation.counts import Metric, sign_of
from signdet.runs.result import Result

log = logging.getLogger(__name__)

FORMAT = 1  # of report.json
_JSON_FIELDS = (
    *("status", "dataset", "split", "model", "seed", "synthetic", "unit", "signer_source"),
    *("split_settings", "hours_left_out", "fingerprint", "command", "error"),
)
_FRAME_FIELDS = ("kind", "dataset", "model", "split", "seed", "synthetic")


@dataclass(frozen=True)
class StudyComparison:
    study: Study
    gaps: list[Gap]
    answer: str

    @classmethod
    def of(cls, study: Study) -> "StudyComparison":
        gaps = gaps_of(study)
        return cls(study, gaps, answer(study, gaps))


@dataclass(frozen=True)
class Trial:
    """One setting of a search, with the mean objective of its seeds and folds."""

    condition: Condition
    objective: float


@dataclass(frozen=True)
class Search:
    """Trials that were scored on the same dev data by the same metric, the best first."""

    monitor: str
    trials: list[Trial]

    @property
    def varied(self) -> list[str]:
        """The settings in which the trials differ."""
        settings = [trial.condition.result.settings for trial in self.trials]
        keys = dict.fromkeys(key for one in settings for key in one if "_target_" not in key)
        return [k for k in keys if any(one.get(k) != settings[0].get(k) for one in settings)]

    @property
    def command(self) -> str:
        """The command that trains the best trial's setting again, and tests it."""
        words = shlex.split(self.trials[0].condition.result.command)
        kept = [w for w in words if w.lstrip("+").partition("=")[0] not in ("search", "test")]
        return shlex.join([*kept, "test=true"])

    def to_json(self) -> dict[str, Any]:
        varied = self.varied
        trials = [
            {
                "objective": trial.objective,
                **caveats_json(trial.condition.caveats("dev")),
                "settings": {key: trial.condition.result.settings.get(key) for key in varied},
                "runs": [run.folder.name for run in trial.condition.runs.values()],
            }
            for trial in self.trials
        ]
        return {"monitor": self.monitor, "trials": trials, "command": self.command}


@dataclass(frozen=True)
class Comparison:
    found: RunCollection
    studies: list[StudyComparison]
    baseline: list[BaselineComparison]
    searches: list[Search]

    def numbered(self, prefix: str) -> Iterator[tuple[str, StudyComparison]]:
        """Each study with a prefix for its names: none if it is alone, else `prefix` filled in."""
        for number, compared in enumerate(self.studies, start=1):
            yield prefix.format(number) if len(self.studies) > 1 else "", compared

    def to_json(self) -> dict[str, Any]:
        found = self.found
        gaps = [gap for compared in self.studies for gap in compared.gaps]
        return {
            "format": FORMAT,
            "answers": [compared.answer for compared in self.studies],
            "metric": found.metric,
            "gaps": [gap.to_json() for gap in gaps if gap.difference],
            "no_gaps": [gap.to_json() for gap in gaps if not gap.difference],
            "baseline": [one.to_json() for one in self.baseline],
            "searches": [search.to_json() for search in self.searches],
            "conditions": [
                self._condition_json(condition, partition, pooled)
                for study in found.studies
                for condition, partition, pooled in study.partitions
            ],
            "runs": [
                {"folder": found.relative(run.folder), **_result_json(run.result)}
                for run in found.runs
            ],
            "unused": [
                {"folder": found.relative(folder), "status": status, "reason": reason}
                for folder, status, reason in found.unused
            ],
        }

    def _condition_json(
        self, condition: Condition, partition: str, pooled: Pooled | None
    ) -> dict[str, Any]:
        segments = condition.segment_scores.get(partition)
        return {
            "study": condition.study,
            "condition": condition.name,
            "partition": partition,
            "notes": condition.result.split_notes,
            "runs": [self.found.relative(run.folder) for run in condition.runs.values()],
            **_pooled_json(pooled, self.found.metric),
            "draws": [
                {"seed": seed, "one_class": draw.one_class or None, **draw.rates}
                | caveats_json(draw.caveats)
                for seed, draw in condition.by_draw(partition).items()
            ],
            "segments": asdict(segments) if segments else None,
        }


def compare(found: RunCollection, baseline: Sequence[str] = ()) -> Comparison:
    """`baseline` selects the runs that all others are compared with, each as `key=value`."""
    tested = [study for study in found.studies if not study.is_trial]
    conditions = [condition for study in tested for condition in study.conditions]
    return Comparison(
        found,
        [StudyComparison.of(study) for study in tested],
        against_baseline(conditions, baseline, found.metric) if baseline else [],
        _searches([study for study in found.studies if study.is_trial]),
    )


def results_frame(found: RunCollection) -> pd.DataFrame:
    """A row for each run and partition. Nothing is pooled, so repeated runs have rows too."""
    unusable = [one for one in found.unused if one.status not in ("repeated", "incomplete")]
    for folder, _, reason in unusable:
        log.warning("%s has no row: %s", folder, reason)
    without_row = {one.folder for one in unusable}
    return pd.DataFrame(
        {
            "run": run.folder,
            **{name: getattr(run.result, name) for name in _FRAME_FIELDS},
            "partition": partition,
            **metrics.numbers(),
            "one_class": metrics.signing_share in (0, 1),
            "caveats": " ".join(run.result.caveats.get(partition, ())),
            **{f"split.{key}": value for key, value in run.result.split_settings.items()},
            **run.result.settings,
        }
        for run in found.runs
        if run.folder not in without_row
        for partition, metrics in run.result.partitions.items()
    )


def _searches(studies: Sequence[Study]) -> list[Search]:
    found = defaultdict(list)
    for condition in (condition for study in studies for condition in study.conditions):
        results = [run.result for run in condition.runs.values()]
        monitor = condition.result.settings["early_stopping.monitor"]
        data = frozenset(result.fingerprint for result in results)
        found[monitor, data].append(Trial(condition, fmean(r.objective or 0 for r in results)))
    return [
        Search(monitor, sorted(trials, key=lambda trial: -sign_of(monitor) * trial.objective))
        for (monitor, _), trials in found.items()
    ]


def _pooled_json(pooled: Pooled | None, metric: Metric) -> dict[str, Any]:
    return {
        "empty": pooled is None,
        "one_class": (pooled.one_class or None) if pooled else None,
        "signers": pooled.sample.signers if pooled else 0,
        "hours": pooled.hours if pooled else 0,
        "unscored_share": pooled.unscored if pooled else None,
        "nobody_share": pooled.nobody if pooled else None,
        "accuracy": None,
        "accuracy_ci": pooled.interval("accuracy") if pooled else None,
        f"{metric}_ci": pooled.interval(metric) if pooled else None,
        **({**pooled.rates, **caveats_json(pooled.caveats)} if pooled else {}),
    }


def _result_json(result: Result) -> dict[str, Any]:
    partitions = {}
    for name, metrics in result.partitions.items():
        partitions[name] = vars(metrics) | caveats_json(result.caveats.get(name, ()))
        del partitions[name]["by_signer"]
        if metrics.hours_nobody is None:
            del partitions[name]["hours_nobody"]
    return {**{key: getattr(result, key) for key in _JSON_FIELDS}, "partitions": partitions}
