"""The trials of a search, ranked by dev. They have no test score."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from signdet.analysis.conditions import Condition, Study
from signdet.evaluation.counts import sign_of

_OF_THE_SEARCH = ("search", "test")


@dataclass(frozen=True)
class Trial:
    """One setting, with the mean objective of its seeds and folds."""

    condition: Condition
    objective: float


@dataclass(frozen=True)
class Search:
    """Trials that were scored on the same dev data by the same metric, the best first."""

    monitor: str
    trials: list[Trial]

    @property
    def varied(self) -> list[str]:
        settings = [trial.condition.result.settings for trial in self.trials]
        keys = dict.fromkeys(key for own in settings for key in own if "_target_" not in key)
        return [
            key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)
        ]

    @property
    def command(self) -> str:
        """The one that trains the best trial's setting again, and tests it."""
        words = shlex.split(self.trials[0].condition.result.command)
        kept = (word for word in words if word.lstrip("+").partition("=")[0] not in _OF_THE_SEARCH)
        return shlex.join([*kept, "test=true"])

    def to_json(self) -> dict[str, Any]:
        varied = self.varied
        trials = [
            {
                "objective": trial.objective,
                "settings": {key: trial.condition.result.settings.get(key) for key in varied},
                "runs": [run.folder.name for run in trial.condition.runs.values()],
            }
            for trial in self.trials
        ]
        return {"monitor": self.monitor, "trials": trials, "command": self.command}


def is_trial(study: Study) -> bool:
    return "test" not in study.result.partitions


def searches_of(studies: Sequence[Study]) -> list[Search]:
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
