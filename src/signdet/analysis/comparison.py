"""All that a report says, before it is put in any form."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from signdet.analysis.baseline import BaselineComparison, against_baseline
from signdet.analysis.conditions import Pooled, Study
from signdet.analysis.gaps import Gap, answer, gaps_of
from signdet.analysis.grouping import RunCollection
from signdet.analysis.trials import Search, is_trial, searches_of
from signdet.evaluation.counts import Metric
from signdet.evaluation.metrics import Metrics

FORMAT = 1
_RUN_FIELDS = (
    *("status", "dataset", "split", "model", "seed", "synthetic", "unit", "signer_source"),
    *("split_settings", "hours_left_out", "fingerprint", "command", "error"),
)


@dataclass(frozen=True)
class StudyComparison:
    study: Study
    gaps: list[Gap]
    answer: str

    @classmethod
    def of(cls, study: Study) -> "StudyComparison":
        gaps = gaps_of(study)
        caveats = study.caveats if any(gap.difference for gap in gaps) else []
        return cls(study, gaps, " ".join([answer(study, gaps), *caveats]))


@dataclass(frozen=True)
class Comparison:
    found: RunCollection
    studies: list[StudyComparison]
    baseline: list[BaselineComparison]
    searches: list[Search]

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
                {
                    "study": condition.study,
                    "condition": condition.name,
                    "partition": partition,
                    "notes": condition.result.split_notes,
                    "runs": [found.relative(run.folder) for run in condition.runs.values()],
                    **_pooled(pooled, study.metric),
                    "draws": [
                        {"seed": draw, "one_class": own.one_class or None, **own.rates}
                        for draw, own in condition.by_draw(partition).items()
                    ],
                    "segments": asdict(segments)
                    if (segments := condition.segment_scores.get(partition))
                    else None,
                }
                for study in found.studies
                for condition, partition, pooled in study.partitions
            ],
            "runs": [
                {
                    "folder": found.relative(run.folder),
                    **{key: getattr(run.result, key) for key in _RUN_FIELDS},
                    "partitions": {
                        name: _summary(part) for name, part in run.result.partitions.items()
                    },
                }
                for run in found.runs
            ],
            "unused": [
                {"folder": found.relative(folder), "status": status, "reason": reason}
                for folder, status, reason in found.unused
            ],
        }


def _pooled(pooled: Pooled | None, metric: Metric) -> dict[str, Any]:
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
        **(pooled.rates if pooled else {}),
    }


def _summary(metrics: Metrics) -> dict[str, Any]:
    omitted = {"by_signer"} if metrics.hours_nobody is not None else {"by_signer", "hours_nobody"}
    return {key: value for key, value in vars(metrics).items() if key not in omitted}


def compare(found: RunCollection, baseline: Sequence[str] = ()) -> Comparison:
    tested = [study for study in found.studies if not is_trial(study)]
    conditions = [condition for study in tested for condition in study.conditions]
    return Comparison(
        found,
        [StudyComparison.of(study) for study in tested],
        against_baseline(conditions, baseline, found.metric) if baseline else [],
        searches_of([study for study in found.studies if is_trial(study)]),
    )
