"""All that a report says, and the same for programs: as JSON, and as a data frame.

Studies are compared by their gaps, models with a baseline, and the trials of a search by dev.
"""

import logging
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from signdet.analysis.baseline import baseline_gaps
from signdet.analysis.conditions import Condition, Pool
from signdet.analysis.gaps import Gap
from signdet.analysis.groups import Group, groups_of
from signdet.analysis.studies import Study, Unused, answer_on, named_by_class, studies_of
from signdet.core.errors import SetupError, SigndetError
from signdet.evaluation.counts import Metric, sign_of
from signdet.evaluation.intervals import too_few
from signdet.runs.result import Result
from signdet.runs.run import RESULT, Run

log = logging.getLogger(__name__)

FORMAT = 1  # of report.json
_JSON_FIELDS = (
    *("status", "dataset", "split", "model", "seed", "synthetic", "unit", "signer_source"),
    *("split_settings", "hours_left_out", "fingerprint", "command", "error"),
)
_FRAME_FIELDS = ("kind", "dataset", "model", "split", "seed", "synthetic")


@dataclass(frozen=True)
class Search:
    """Trials that were scored on the same dev data by the same metric, the best first."""

    monitor: str
    trials: list[Condition]

    @property
    def varied(self) -> list[str]:
        """The settings in which the trials differ."""
        settings = [trial.result.settings for trial in self.trials]
        keys = dict.fromkeys(key for one in settings for key in one if "_target_" not in key)
        return [k for k in keys if any(one.get(k) != settings[0].get(k) for one in settings)]

    @property
    def command(self) -> str:
        """The command that trains the best trial's setting again, and tests it."""
        words = shlex.split(self.trials[0].result.command)
        kept = [w for w in words if w.lstrip("+").partition("=")[0] not in ("search", "test")]
        return shlex.join([*kept, "test=true"])


@dataclass(frozen=True)
class Comparison:
    """All runs below a folder, and the studies that they form."""

    folder: Path
    runs: list[Run]
    studies: list[Study]
    unused: list[Unused]
    metric: Metric
    baseline: Sequence[Gap] = ()
    groups: Mapping[str, list[Group]] = field(default_factory=dict)  # by column

    @classmethod
    def of(cls, folder: Path, runs: Sequence[Run], metric: Metric = "accuracy") -> "Comparison":
        runs = [replace(run, result=named_by_class(run.result)) for run in runs]
        studies, unused = studies_of(runs, metric)
        return cls(folder, runs, studies, sorted(unused), metric)

    @property
    def tested(self) -> list[Study]:
        return [study for study in self.studies if not study.is_trial]

    @property
    def main_gaps(self) -> list[tuple[str, Gap]]:
        """Each study's main gap and those to the baseline, each with a name."""
        own = [(study.name, study.main_gap) for study in self.tested if study.main_gap]
        return own + [(_against(gap), gap) for gap in self.baseline if not gap.reason]

    @property
    def opening(self) -> list[str]:
        """The verdicts. A study that has no gap of its own gets those against the baseline."""
        answers = [study.answer for study in self.tested if study.gaps]
        others = {study.name for study in self.tested if not study.main_gap}
        answers += [
            answer_on(name, gap)
            for name, gap in self.main_gaps
            if gap.first.condition.study in others
        ]
        return answers or [study.answer for study in self.tested]

    def prefixed(self, prefix: str) -> dict[str, Study]:
        """The tested studies, each under `prefix` with its number. A lone study has no prefix."""
        if len(self.tested) == 1:
            return {"": self.tested[0]}
        return {prefix.format(number): study for number, study in enumerate(self.tested, start=1)}

    @property
    def searches(self) -> list[Search]:
        found = defaultdict(list)
        for trial in (c for study in self.studies if study.is_trial for c in study.conditions):
            data = frozenset(run.result.fingerprint for run in trial.runs.values())
            found[trial.result.settings["early_stopping.monitor"], data].append(trial)
        return [
            Search(monitor, sorted(trials, key=lambda trial: -sign_of(monitor) * trial.objective))
            for (monitor, _), trials in found.items()
        ]

    def relative(self, folder: Path) -> str:
        return folder.relative_to(self.folder).as_posix() if folder != self.folder else folder.name


def _against(gap: Gap) -> str:
    return f"{gap.first.condition.study}, {gap.first.name} (baseline: {gap.against})"


def compare(
    folder: Path, metric: Metric = "accuracy", baseline: Sequence[str] = (), by: Sequence[str] = ()
) -> Comparison:
    """`baseline` selects the runs that all others are compared with, each as `key=value`.

    `by` has the columns whose groups get results of their own.
    """
    runs, unreadable = [], []
    for path in sorted(folder.rglob(RESULT)):
        try:
            runs.append(Run.open(path.parent))
        except SetupError:
            raise
        except SigndetError as error:
            unreadable.append(Unused(path.parent, "unreadable", str(error)))
    if not runs and not unreadable:
        raise SigndetError(f"{folder}: holds no run. Name the output_dir of `signdet train`.")
    found = Comparison.of(folder, runs, metric)
    conditions = [condition for study in found.tested for condition in study.conditions]
    gaps = baseline_gaps(conditions, baseline, metric) if baseline else []
    groups = {column: groups_of(column, found.tested, gaps) for column in by}
    return replace(found, unused=sorted(found.unused + unreadable), baseline=gaps, groups=groups)


def study_of(run: Run) -> Study:
    """A single run as a study of one condition."""
    found = Comparison.of(run.folder, [run])
    if not found.studies:
        raise SigndetError(f"{run.folder}: is no result: {found.unused[0].reason}")
    return found.studies[0]


def results_frame(found: Comparison) -> pd.DataFrame:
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


def to_json(found: Comparison) -> dict[str, Any]:
    gaps = [gap for study in found.tested for gap in study.gaps]
    return {
        "format": FORMAT,
        "answers": [study.answer for study in found.tested],
        "metric": found.metric,
        "gaps": [_gap_json(gap) for gap in gaps if not gap.reason],
        "no_gaps": [_gap_json(gap) for gap in gaps if gap.reason],
        "dev_gaps": [_gap_json(gap) for study in found.tested for gap in study.dev_gaps],
        "baseline": [_baseline_json(gap) for gap in found.baseline],
        "groups": [
            _group_json(column, group, found)
            for column, groups in found.groups.items()
            for group in groups
        ],
        "searches": [_search_json(search) for search in found.searches],
        "conditions": [_whole_json(p, found) for study in found.studies for p in study.pools],
        "runs": [
            {"folder": found.relative(run.folder), **_result_json(run.result)} for run in found.runs
        ],
        "unused": [
            {"folder": found.relative(folder), "status": status, "reason": reason}
            for folder, status, reason in found.unused
        ],
    }


def _gap_json(gap: Gap) -> dict[str, Any]:
    condition = gap.first.condition
    about = {key: getattr(condition.result, key) for key in ("dataset", "model", "synthetic")}
    about |= {"study": condition.study, "with": gap.first.name, "without": gap.second.name}
    about |= {"kind": gap.kind, "meaning": gap.meaning}
    if gap.reason:
        return about | {"reason": gap.reason}
    draws = [{"seed": seed, "points": points} for seed, points in gap.points_by_draw.items()]
    return about | _points_json(gap) | ({"draws": draws} if draws else {})


def _baseline_json(gap: Gap) -> dict[str, Any]:
    pool, condition = gap.first, gap.first.condition
    about = {"study": condition.study, "model": condition.result.model, "condition": condition.name}
    if gap.reason:
        return about | {"reason": gap.reason}
    baseline = gap.second.condition
    shared = {"baseline": baseline.study, "baseline_condition": baseline.name, "hours": pool.hours}
    shared |= {"answer": answer_on(_against(gap), gap), "one_class": pool.one_class or None}
    return about | shared | _points_json(gap)


def _points_json(gap: Gap) -> dict[str, Any]:
    named = {"metric": gap.metric, "values": gap.scores(gap.metric)}
    return {
        **({} if gap.metric == "accuracy" else named),
        "points": gap.points,
        "points_ci": gap.points_ci,
        "points_ci_note": None if gap.points_ci else too_few(gap.signers, gap.unit),
        "p_value": gap.p_value,
        "detectable": gap.detectable,
        "mean_gain": 100 * gap.difference.value if gap.difference else None,
        "gains": gap.gains,
        "signers": [pool.sample.signers for pool in (gap.first, gap.second)],
        "relative": gap.relative,
        "accuracies": gap.scores("accuracy"),
        **_caveats_json(gap.caveats),
    }


def _group_json(column: str, group: Group, found: Comparison) -> dict[str, Any]:
    return {
        "column": column,
        "value": group.value,
        "conditions": [_pool_json(pool, found.metric) for pool in group.pools],
        "gaps": [_gap_json(gap) for gap in group.gaps if gap.kind != "baseline"],
        "baseline": [_baseline_json(gap) for gap in group.gaps if gap.kind == "baseline"],
    }


def _search_json(search: Search) -> dict[str, Any]:
    varied = search.varied
    trials = [
        {
            "objective": trial.objective,
            **_caveats_json(trial.pool("dev").caveats),
            "settings": {key: trial.result.settings.get(key) for key in varied},
            "runs": [run.folder.name for run in trial.runs.values()],
        }
        for trial in search.trials
    ]
    return {"monitor": search.monitor, "trials": trials, "command": search.command}


def _pool_json(pool: Pool, metric: Metric) -> dict[str, Any]:
    return {
        "study": pool.condition.study,
        "condition": pool.condition.name,
        "partition": pool.partition,
        "one_class": pool.one_class or None,
        "signers": pool.sample.signers,
        "hours": pool.hours,
        "accuracy": pool.rates.get("accuracy"),
        "accuracy_ci": pool.interval("accuracy"),
        f"{metric}_ci": pool.interval(metric),
        **pool.rates,
        **_caveats_json(pool.caveats),
    }


def _whole_json(pool: Pool, found: Comparison) -> dict[str, Any]:
    """With what is known only of a whole partition."""
    condition = pool.condition
    trained = condition.result.kind == "train"  # otherwise the split's train set is not the model's
    return {
        **_pool_json(pool, found.metric),
        "notes": condition.split_notes,
        "runs": [found.relative(run.folder) for run in condition.runs.values()],
        "empty": pool.empty,
        "train_signers": condition.trained_on("signers") if trained else None,
        "train_hours": condition.trained_on("hours") if trained else None,
        "unscored_share": pool.time_shares.get("unscored"),
        "nobody_share": pool.time_shares.get("nobody"),
        "draws": [
            {"seed": seed, "one_class": draw.one_class or None, **draw.rates}
            | _caveats_json(draw.caveats)
            for seed, draw in pool.by_draw().items()
        ],
        "segments": asdict(pool.segment_scores) if pool.segment_scores else None,
        "errors": pool.errors,
    }


def _result_json(result: Result) -> dict[str, Any]:
    partitions = {}
    for name, metrics in result.partitions.items():
        partitions[name] = vars(metrics) | _caveats_json(result.caveats.get(name, ()))
        del partitions[name]["by_signer"]
        if metrics.hours_nobody is None:
            del partitions[name]["hours_nobody"]
    return {**{key: getattr(result, key) for key in _JSON_FIELDS}, "partitions": partitions}


def _caveats_json(caveats: Sequence[str]) -> dict[str, list[str]]:
    """The key stands only beside a score that has caveats."""
    return {"caveats": list(caveats)} if caveats else {}
