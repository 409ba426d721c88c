"""All that a report says, before it is put in any form."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signdet.report import sheets
from signdet.report.baseline import Contest, against_baseline
from signdet.report.conditions import Findings, Study, find_runs, group
from signdet.report.gaps import Gap, answer, gaps_of
from signdet.report.sheets import Sheet
from signdet.runs.run import Run

FORMAT = 1
_RUN_FIELDS = (
    *("status", "dataset", "split", "model", "seed", "synthetic", "unit", "signer_source"),
    *("split_settings", "hours_left_out", "fingerprint", "command", "error"),
)


@dataclass(frozen=True)
class Chapter:
    """One study."""

    study: Study
    gaps: list[Gap]
    answer: str
    sheets: dict[str, Sheet]

    @classmethod
    def of(cls, study: Study) -> "Chapter":
        gaps = gaps_of(study)
        tables = [
            sheets.accuracy_sheet(study),
            sheets.gaps_sheet(study, gaps),
            sheets.published_sheet(study),
            sheets.statistics_sheet(study),
            sheets.metrics_sheet(study),
            sheets.signers_sheet(study),
            sheets.left_out_sheet(study),
        ]
        caveats = sheets.caveats_of(study.conditions) if any(g.difference for g in gaps) else []
        sentence = " ".join([answer(study, gaps), *caveats])
        return cls(study, gaps, sentence, {sheet.name: sheet for sheet in tables})

    @classmethod
    def of_run(cls, run: Run) -> "Chapter":
        findings = Findings(run.folder, [run])
        group(findings)
        return cls.of(findings.studies[0])


@dataclass(frozen=True)
class Comparison:
    findings: Findings
    chapters: list[Chapter]
    contests: list[Contest]

    @property
    def shared_sheets(self) -> list[Sheet]:
        return [sheets.baseline_sheet(self.contests), sheets.unused_sheet(self.findings)]

    def to_json(self) -> dict[str, Any]:
        findings = self.findings
        gaps = [gap for chapter in self.chapters for gap in chapter.gaps]
        return {
            "format": FORMAT,
            "answers": [chapter.answer for chapter in self.chapters],
            "gaps": [gap.to_json() for gap in gaps if gap.difference],
            "no_gaps": [gap.to_json() for gap in gaps if not gap.difference],
            "baseline": [contest.to_json() for contest in self.contests],
            "conditions": [
                {
                    "study": condition.study,
                    "condition": condition.name,
                    "partition": partition,
                    "runs": [findings.relative(run.folder) for run in condition.runs.values()],
                    "empty": pooled is None,
                    "signers": pooled.sample.signers if pooled else 0,
                    "hours": pooled.hours if pooled else 0,
                    "unscored_share": pooled.unscored if pooled else None,
                    "nobody_share": pooled.nobody if pooled else None,
                    "accuracy": None,
                    "accuracy_ci": pooled.interval if pooled else None,
                    **(pooled.rates if pooled else {}),
                }
                for study in findings.studies
                for condition, partition, pooled in sheets.partitions_of(study)
            ],
            "runs": [
                {
                    "folder": findings.relative(run.folder),
                    **{key: run.result.get(key) for key in _RUN_FIELDS},
                    "partitions": {
                        name: {key: value for key, value in part.items() if key != "by_signer"}
                        for name, part in run.result["partitions"].items()
                    },
                }
                for run in findings.runs
            ],
            "unused": [
                {"folder": findings.relative(folder), "status": status, "reason": reason}
                for folder, status, reason in findings.unused
            ],
        }


def compare(folder: Path, baseline: Sequence[str] = ()) -> Comparison:
    findings = find_runs(folder)
    contests = against_baseline(findings.conditions, baseline) if baseline else []
    return Comparison(findings, [Chapter.of(study) for study in findings.studies], contests)
