"""The report's tables, built once for the terminal, the page, LaTeX, CSV and wandb."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from signdet.analysis.baseline import BaselineComparison
from signdet.analysis.comparison import Comparison, StudyComparison
from signdet.analysis.conditions import Condition, Pooled, Study
from signdet.analysis.gaps import Difference, Gap
from signdet.analysis.grouping import RunCollection
from signdet.analysis.published import published
from signdet.analysis.trials import Search
from signdet.core.text import UNDEFINED, hours_text, marked, percent
from signdet.evaluation.intervals import MIN_SIGNERS, Interval

_RATES = {
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auroc": "AUROC",
    "miss_rate": "miss rate",
    "false_alarm_rate": "false-alarm rate",
    "iou": "IoU",
}
_BOUNDS = ("95 % from", "to")
_SHARES = {
    "unscored": "Unscored is the share of the labelled time that has no decision.",
    "nobody": "Nobody is the share of the scored time in which the poses show no person.",
}


@dataclass(frozen=True)
class Sheet:
    name: str  # of its files
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: int  # how many columns hold text; the rest are numbers
    notes: Sequence[str] = ()


def sheets_of(compared: StudyComparison) -> dict[str, Sheet]:
    study = compared.study
    makers = published_sheet, statistics_sheet, metrics_sheet, signers_sheet, left_out_sheet
    sheets = [accuracy_sheet(study), gaps_sheet(study, compared.gaps)]
    return {sheet.name: sheet for sheet in (*sheets, *(make(study) for make in makers))}


def shared_sheets(comparison: Comparison) -> list[Sheet]:
    """Those that are about no single study."""
    trials = [trials_sheet(search, n) for n, search in enumerate(comparison.searches, start=1)]
    return [*trials, baseline_sheet(comparison.baseline), unused_sheet(comparison.found)]


def _bounds(interval: Interval | None, scale: float, sign: str = "") -> list[str]:
    return [f"{scale * end:{sign}.1f}" for end in interval] if interval else [UNDEFINED] * 2


def _points(difference: Difference) -> list[str]:
    return [f"{difference.points:+.1f}", *_bounds(difference.points_ci, 1, "+")]


def _few_note(unit: str, lacking: bool) -> list[str]:
    note = f"An interval needs at least {MIN_SIGNERS} {unit}s; with fewer it is n/a."
    return [note] if lacking else []


def accuracy_sheet(study: Study) -> Sheet:
    unit, pools = study.result.unit, [pooled for _, _, pooled in study.partitions if pooled]
    extras: dict[str, Callable[[Pooled], float | None]] = {}
    if any(pooled.rates["accuracy_three_class"] is not None for pooled in pools):
        extras["3-class"] = lambda pooled: pooled.rates["accuracy_three_class"]
    shares = [name for name in _SHARES if any(getattr(one, name) >= 0.005 for one in pools)]
    extras |= {name: attrgetter(name) for name in shares}
    header = ["condition", "partition", "runs", f"{unit}s", "hours", "signing", "majority"]
    header += ["accuracy", *_BOUNDS, *extras]
    rows = []
    for condition, partition, pooled in study.partitions:
        row = [condition.name, partition, str(len(condition.runs))]
        if pooled is None:
            rows.append([*row, "0", "0", "", "", "empty", "", "", *("" for _ in extras)])
            continue
        row += [str(pooled.sample.signers), hours_text(pooled.hours)]
        row += [percent(pooled.rates[n]) for n in ("signing_share", "majority_baseline")]
        row += [percent(pooled.rates["accuracy"]), *_bounds(pooled.interval, 100)]
        rows.append(row + [percent(value(pooled)) for value in extras.values()])
    notes = _few_note(unit, any(not pooled.interval for pooled in pools))
    notes += [_SHARES[name] for name in shares]
    notes += [f"{c.name}: {note}" for c in study.conditions for note in c.result.split_notes]
    return Sheet("accuracy", "Accuracy by condition, %", header, rows, 2, notes)


def metrics_sheet(study: Study) -> Sheet:
    rows = [
        [condition.name, partition, *(percent(pooled.rates[name]) for name in _RATES)]
        for condition, partition, pooled in study.partitions
        if pooled
    ]
    header = ["condition", "partition", *_RATES.values()]
    return Sheet("metrics", "Other metrics, %", header, rows, 2, study.caveats)


def gaps_sheet(study: Study, gaps: Sequence[Gap]) -> Sheet:
    measured = [(gap, gap.difference) for gap in gaps if gap.difference]
    rows = [
        [gap.with_overlap, gap.without, gap.meaning, *_points(own), percent(own.relative)]
        for gap, own in measured
    ]
    notes = [
        f"No gap between {gap.with_overlap} and {gap.without}: {gap.reason}."
        for gap in gaps
        if gap.difference is None
    ]
    notes += _few_note(study.result.unit, any(not own.points_ci for _, own in measured))
    notes += study.caveats if rows else []
    header = ["with", "without", "what it is", "points", *_BOUNDS, "relative %"]
    return Sheet("gaps", "Gaps", header, rows, 3, notes)


def statistics_sheet(study: Study) -> Sheet:
    result, rows = study.result, []
    notes = [f"Source of the {result.unit} ids: {result.signer_source}.", *result.notes]
    if result.unit == "video":
        notes.append("Each video stands for a signer, so a person may be in several partitions.")
    for condition in study.conditions:
        own = condition.result
        first = min(condition.runs)
        which = [f"split.seed={first.draw}"] if len(condition.draws) > 1 else []
        which += [f"fold {first.fold}"] if own.split_settings.get("folds") else []
        fold = f" ({', '.join(which)})" if which else ""
        for partition, part in own.statistics.partitions.items():
            if not partition.startswith("test_") or partition in own.partitions:
                scored = own.partitions[partition] if partition.startswith("test_") else None
                share = (scored or part).signing_share
                sizes = [str(part.recordings), str(part.signers), hours_text(part.hours)]
                rows.append([condition.name + fold, partition, *sizes, percent(share)])
        unknown = sum(part.hours or 0 for part in own.statistics.unknown.values())
        if unknown:
            notes.append(f"{condition.name}: {hours_text(unknown)} hours have no known signer.")
        test = own.partitions["test"]
        if test.hours < 0.995 * test.hours_labelled:
            notes.append(
                f"{condition.name}: {percent(1 - test.hours / test.hours_labelled)} % of the "
                "labelled test time has no decision, as in mixed segments, and is not scored."
            )
    lost: dict[str, list[str]] = {}
    for condition in study.conditions:
        lost.setdefault(_left_out(condition), []).append(condition.name)
    for text, names in lost.items():
        notes.append(f"Left out{'' if len(lost) == 1 else ' of ' + '; '.join(names)}: {text}.")
    header = ["condition", "partition", "recordings", f"{result.unit}s", "hours", "signing %"]
    return Sheet("statistics", "Corpus statistics", header, rows, 2, notes)


def _left_out(condition: Condition) -> str:
    items = condition.result.left_out
    untimed = sum(item.seconds is None for item in items)
    more = f" and {untimed} of unknown length" if untimed else ""
    return f"{len(items)} recording(s), {hours_text(condition.result.hours_left_out)} hours{more}"


def published_sheet(study: Study) -> Sheet:
    result, rows = study.result, []
    for condition in study.conditions if result.kind == "train" else ():
        own = condition.result
        for partition, part in own.statistics.partitions.items():
            paper = published(result.dataset, result.model, condition.split, partition)
            if paper is None or (partition != "train" and partition not in own.partitions):
                continue
            pooled = condition.pool(partition) if partition in own.partitions else None
            ours = [percent(pooled.rates["accuracy"]) if pooled else "", hours_text(part.hours)]
            ours += [str(part.signers), str(own.segments.get(partition, ""))]
            theirs = ["" if value is None else str(value) for value in paper]
            pairs = [cell for pair in zip(ours, theirs, strict=True) for cell in pair]
            rows.append([condition.name, partition, *pairs[: 8 if own.segments else 6]])
    names = ["accuracy", "hours", f"{result.unit}s", *(["segments"] if result.segments else [])]
    header = ["condition", "partition", *(cell for name in names for cell in (name, "paper"))]
    note = (
        "The paper is Pal et al. 2023. Its figures are for the whole corpus, with its own signer "
        "ids (for SiW: videos) and partitions. Ours are for the recordings under dataset.root, and "
        "compare with them only if those are that corpus."
    )
    notes = [note, *study.caveats] if rows else []
    return Sheet("published", "Beside the published figures", header, rows, 2, notes)


def signers_sheet(study: Study) -> Sheet:
    unit = study.result.unit
    rows = [
        [condition.name, name, hours_text(hours), percent(accuracy)]
        for condition in study.conditions
        for name, hours, accuracy in condition.signer_accuracies()
    ]
    header, notes = ["condition", unit, "hours", "accuracy"], study.caveats
    return Sheet("signers", f"Test accuracy of each {unit}, %", header, rows, 2, notes)


def left_out_sheet(study: Study) -> Sheet:
    items = {(i.recording, i.reason) for c in study.conditions for i in c.result.left_out}
    return Sheet("left_out", "Recordings left out", ["recording", "reason"], sorted(items), 2)


def baseline_sheet(comparisons: Sequence[BaselineComparison]) -> Sheet:
    rows, notes = [], []
    for comparison in comparisons:
        own, difference = comparison.candidate, comparison.difference
        if difference is None or comparison.baseline is None:
            notes.append(f"Not compared: {own.study}, {own.name}: {comparison.reason}.")
            continue
        row = [own.study, comparison.baseline.study, own.name, hours_text(comparison.hours)]
        rows.append(
            [*row, percent(difference.first), percent(difference.second), *_points(difference)]
        )
    notes += _few_note(
        "signer", any(c.difference and not c.difference.points_ci for c in comparisons)
    )
    header = [
        "model",
        "baseline",
        "condition",
        "hours",
        "accuracy",
        "baseline's",
        "points",
        *_BOUNDS,
    ]
    title = "Against the baseline, on the test time that both scored"
    return Sheet("baseline", title, header, rows, 3, notes)


def trials_sheet(search: Search, number: int) -> Sheet:
    varied, first, rows = search.varied, search.trials[0].condition, []
    for rank, trial in enumerate(search.trials, start=1):
        values = (trial.condition.result.settings.get(key) for key in varied)
        settings = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in values]
        rows.append(
            [str(rank), *settings, str(len(trial.condition.runs)), f"{trial.objective:.4f}"]
        )
    header = ["rank", *varied, "runs", f"dev {search.monitor}"]
    title = f"Trials on {marked(first.result.dataset, first.result.synthetic)}, {first.name}"
    notes = [
        "The test set is unscored. The best dev score is optimistic: it was picked as the best.",
        f"To train and test the first: {search.command}",
    ]
    return Sheet(
        "trials" if number == 1 else f"trials-{number}", title, header, rows, 1 + len(varied), notes
    )


def sweep_sheet(studies: Sequence[Study]) -> Sheet:
    """The accuracies of several studies in one table."""
    sheets = [accuracy_sheet(study) for study in studies]
    if len(sheets) == 1:
        return replace(sheets[0], title=f"{studies[0].name}\n{sheets[0].title}")
    header = list(dict.fromkeys(name for sheet in sheets for name in sheet.header))
    rows = [
        [study.name, *(dict(zip(sheet.header, row, strict=True)).get(name, "") for name in header)]
        for study, sheet in zip(studies, sheets, strict=True)
        for row in sheet.rows
    ]
    notes = list(dict.fromkeys(note for sheet in sheets for note in sheet.notes))
    return replace(sheets[0], header=["study", *header], rows=rows, left=3, notes=notes)


def unused_sheet(found: RunCollection) -> Sheet:
    rows = [[found.relative(folder), *rest] for folder, *rest in found.unused]
    return Sheet(
        "unused", "Runs that are not in the comparison", ["run", "status", "reason"], rows, 3
    )
