"""The report's tables, built once for the terminal, the page, LaTeX, CSV and wandb."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import fmean, stdev

from signdet.analysis.baseline import BaselineComparison
from signdet.analysis.comparison import Comparison, StudyComparison
from signdet.analysis.conditions import Condition, Pooled, Study
from signdet.analysis.gaps import Difference, Gap
from signdet.analysis.grouping import RunCollection
from signdet.analysis.published import published
from signdet.analysis.trials import Search
from signdet.core.text import UNDEFINED, hours_text, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import MIN_SIGNERS, Interval
from signdet.evaluation.segments import TOLERANCE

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
ONE_CLASS = (
    "A score on one class cannot be compared with the others, since always giving the same answer "
    "would be right there."
)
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
    sheets = [accuracy_sheet(study), gaps_sheet(study, compared.gaps), segments_sheet(study)]
    sheets.append(draws_sheet(study, compared.gaps))
    return {sheet.name: sheet for sheet in (*sheets, *(make(study) for make in makers))}


def shared_sheets(comparison: Comparison) -> list[Sheet]:
    """Those that are about no single study."""
    trials = [trials_sheet(search, n) for n, search in enumerate(comparison.searches, start=1)]
    return [
        *trials,
        baseline_sheet(comparison.baseline, comparison.found.metric),
        unused_sheet(comparison.found),
    ]


def title_of(metric: Metric) -> str:
    name = METRIC_NAMES[metric]
    return name[0].upper() + name[1:]


def _marking_one_class(sheet: Sheet, marks: Sequence[str]) -> Sheet:
    """With a column that says which rows lack a class, if any does."""
    if not any(marks):
        return sheet
    left = sheet.left
    header, *rows = (
        [*row[:left], mark, *row[left:]]
        for row, mark in zip([sheet.header, *sheet.rows], ["one class", *marks], strict=True)
    )
    return replace(sheet, header=header, rows=rows, left=left + 1, notes=[*sheet.notes, ONE_CLASS])


def _mark(pooled: Pooled | None) -> str:
    return pooled.one_class if pooled else ""


def _bounds(interval: Interval | None, scale: float, sign: str = "") -> list[str]:
    return [f"{scale * end:{sign}.1f}" for end in interval] if interval else [UNDEFINED] * 2


def _points(difference: Difference) -> list[str]:
    return [f"{difference.points:+.1f}", *_bounds(difference.points_ci, 1, "+")]


def _few_note(unit: str, lacking: bool) -> list[str]:
    note = f"An interval needs at least {MIN_SIGNERS} {unit}s; with fewer it is n/a."
    return [note] if lacking else []


def accuracy_sheet(study: Study) -> Sheet:
    unit, pools = study.result.unit, [pooled for _, _, pooled in study.partitions if pooled]
    metric = study.metric
    extras: dict[str, Callable[[Pooled], float | None]] = {}
    if any(pooled.rates["accuracy_three_class"] is not None for pooled in pools):
        extras["3-class"] = lambda pooled: pooled.rates["accuracy_three_class"]
    shares = [name for name in _SHARES if any(getattr(one, name) >= 0.005 for one in pools)]
    extras |= {name: attrgetter(name) for name in shares}
    header = ["condition", "partition", "runs", f"{unit}s", "hours", "signing", "majority"]
    metrics: list[Metric] = ["accuracy"] if metric == "accuracy" else ["accuracy", metric]
    header += [*(METRIC_NAMES[name] for name in metrics), *_BOUNDS, *extras]
    rows = []
    for condition, partition, pooled in study.partitions:
        row = [condition.name, partition, str(len(condition.runs))]
        if pooled is None:
            row += ["0", "0", "", "", "empty"]
            rows.append(row + [""] * (len(header) - len(row)))
            continue
        row += [str(pooled.sample.signers), hours_text(pooled.hours)]
        row += [percent(pooled.rates[n]) for n in ("signing_share", "majority_baseline")]
        row += [percent(pooled.rates[name]) for name in metrics]
        row += _bounds(pooled.interval(metric), 100)
        rows.append(row + [percent(value(pooled)) for value in extras.values()])
    notes = _few_note(unit, any(pooled.sample.signers < MIN_SIGNERS for pooled in pools))
    notes += [_SHARES[name] for name in shares]
    notes += [f"{c.name}: {note}" for c in study.conditions for note in c.result.split_notes]
    sheet = Sheet("accuracy", f"{title_of(metric)} by condition, %", header, rows, 2, notes)
    return _marking_one_class(sheet, [_mark(pooled) for _, _, pooled in study.partitions])


def metrics_sheet(study: Study) -> Sheet:
    rows = [
        [condition.name, partition, *(percent(pooled.rates[name]) for name in _RATES)]
        for condition, partition, pooled in study.partitions
        if pooled
    ]
    header = ["condition", "partition", *_RATES.values()]
    sheet = Sheet("metrics", "Other metrics, %", header, rows, 2, study.caveats)
    return _marking_one_class(sheet, [_mark(pooled) for _, _, pooled in study.partitions if pooled])


def segments_sheet(study: Study) -> Sheet:
    rows, marks = [], []
    for condition, partition, pooled in study.partitions:
        if pooled and (own := condition.segment_scores.get(partition)):
            rates = pooled.rates["f1"], own.segment_f1, own.boundary_f1
            counts = [f"{count:.0f}" for count in (own.labelled, own.detected)]
            ratio = UNDEFINED if own.count_ratio is None else f"{own.count_ratio:.2f}"
            rows.append([condition.name, partition, *map(percent, rates), *counts, ratio])
            marks.append(pooled.one_class)
    header = ["condition", "partition", "frame F1", "segment F1", "boundary F1"]
    header += ["labelled", "detected", "ratio"]
    note = (
        "A segment is an unbroken stretch of signing, with no smoothing. It is found if its IoU "
        f"with a detected one is above 0.5, and a boundary is found within {TOLERANCE} s. The F1 "
        "scores are in %, and the last columns count the segments."
    )
    sheet = Sheet("segments", "Segments and boundaries", header, rows, 2, [note] if rows else [])
    return _marking_one_class(sheet, marks)


def draws_sheet(study: Study, gaps: Sequence[Gap]) -> Sheet:
    """How far each score and gap moves with `split.seed`."""
    series = []
    for condition, partition, pooled in study.partitions:
        rates = (own.rates[study.metric] for own in condition.by_draw(partition).values())
        values = [100 * rate for rate in rates if rate is not None]
        series.append((condition.name, partition, values, "", _mark(pooled)))
    for gap in gaps:
        name = f"{gap.with_overlap} minus {gap.without}"
        series.append((name, "gap", [*gap.by_draw.values()], "+", ""))
    rows, marks = [], []
    for name, of, values, sign, mark in series:
        if len(values) > 1:
            spread = (f"{summary(values):{sign}.1f}" for summary in (fmean, min, max))
            rows.append([name, of, str(len(values)), *spread, f"{stdev(values):.1f}"])
            marks.append(mark)
    header = ["condition", "partition", "draws", "mean", "lowest", "highest", "SD"]
    title = f"{title_of(study.metric)} over the draws of the split, %"
    return _marking_one_class(Sheet("draws", title, header, rows, 2), marks)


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
    points = "points" if study.metric == "accuracy" else f"points of {METRIC_NAMES[study.metric]}"
    header = ["with", "without", "what it is", points, *_BOUNDS, "relative %"]
    return Sheet("gaps", f"Gaps in {METRIC_NAMES[study.metric]}", header, rows, 3, notes)


def statistics_sheet(study: Study) -> Sheet:
    result, rows, marks = study.result, [], []
    notes = [f"Source of the {result.unit} ids: {result.signer_source}.", *result.notes]
    if result.unit == "video":
        notes.append("Each video stands for a signer, so a person may be in several partitions.")
    for condition in study.conditions:
        own = condition.result
        for partition, part in own.statistics.partitions.items():
            if not partition.startswith("test_") or partition in own.partitions:
                scored = own.partitions[partition] if partition.startswith("test_") else None
                share = (scored or part).signing_share
                sizes = [str(part.recordings), str(part.signers), hours_text(part.hours)]
                rows.append([condition.name_of_first, partition, *sizes, percent(share)])
                marks.append({0.0: "no signing", 1.0: "only signing", None: ""}.get(share, ""))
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
    sheet = Sheet("statistics", "Corpus statistics", header, rows, 2, notes)
    # The terminal shows these notes without their table.
    return replace(_marking_one_class(sheet, marks), notes=notes)


def _left_out(condition: Condition) -> str:
    items = condition.result.left_out
    untimed = sum(item.seconds is None for item in items)
    more = f" and {untimed} of unknown length" if untimed else ""
    return f"{len(items)} recording(s), {hours_text(condition.result.hours_left_out)} hours{more}"


def published_sheet(study: Study) -> Sheet:
    result, rows, marks = study.result, [], []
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
            marks.append(_mark(pooled))
    names = ["accuracy", "hours", f"{result.unit}s", *(["segments"] if result.segments else [])]
    header = ["condition", "partition", *(cell for name in names for cell in (name, "paper"))]
    note = (
        "The paper is Pal et al. 2023. Its figures are for the whole corpus, with its own signer "
        "ids (for SiW: videos) and partitions. Ours are for the recordings under dataset.root, and "
        "compare with them only if those are that corpus."
    )
    notes = [note, *study.caveats] if rows else []
    sheet = Sheet("published", "Beside the published figures", header, rows, 2, notes)
    return _marking_one_class(sheet, marks)


def signers_sheet(study: Study) -> Sheet:
    unit, rows, marks = study.result.unit, [], []
    for condition in study.conditions:
        mark = _mark(condition.pool("test"))
        for name, hours, accuracy in condition.signer_accuracies():
            rows.append([condition.name, name, hours_text(hours), percent(accuracy)])
            marks.append(mark)
    header, notes = ["condition", unit, "hours", "accuracy"], study.caveats
    sheet = Sheet("signers", f"Test accuracy of each {unit}, %", header, rows, 2, notes)
    return _marking_one_class(sheet, marks)


def left_out_sheet(study: Study) -> Sheet:
    items = {(i.recording, i.reason) for c in study.conditions for i in c.result.left_out}
    return Sheet("left_out", "Recordings left out", ["recording", "reason"], sorted(items), 2)


def baseline_sheet(comparisons: Sequence[BaselineComparison], metric: Metric) -> Sheet:
    rows, notes, marks = [], [], []
    for comparison in comparisons:
        own, difference = comparison.candidate, comparison.difference
        if difference is None or comparison.baseline is None:
            notes.append(f"Not compared: {own.study}, {own.name}: {comparison.reason}.")
            continue
        marks.append(comparison.one_class)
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
        METRIC_NAMES[metric],
        "baseline's",
        "points",
        *_BOUNDS,
    ]
    title = "Against the baseline, on the test time that both scored"
    return _marking_one_class(Sheet("baseline", title, header, rows, 3, notes), marks)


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
    texts = max((sheet.header[: sheet.left] for sheet in sheets), key=len)
    header = list(dict.fromkeys([*texts, *(name for sheet in sheets for name in sheet.header)]))
    rows = [
        [study.name, *(dict(zip(sheet.header, row, strict=True)).get(name, "") for name in header)]
        for study, sheet in zip(studies, sheets, strict=True)
        for row in sheet.rows
    ]
    notes = list(dict.fromkeys(note for sheet in sheets for note in sheet.notes))
    return replace(
        sheets[0], header=["study", *header], rows=rows, left=1 + len(texts), notes=notes
    )


def unused_sheet(found: RunCollection) -> Sheet:
    rows = [[found.relative(folder), *rest] for folder, *rest in found.unused]
    return Sheet(
        "unused", "Runs that are not in the comparison", ["run", "status", "reason"], rows, 3
    )
