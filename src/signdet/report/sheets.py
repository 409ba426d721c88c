"""The report's tables, built once for the terminal, the page, LaTeX, CSV and wandb."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from signdet.evaluation.counts import Counts, ratio
from signdet.evaluation.intervals import MIN_SIGNERS, Interval
from signdet.report.baseline import Contest
from signdet.report.conditions import Condition, Findings, Pooled, Study
from signdet.report.gaps import Difference, Gap
from signdet.report.published import published
from signdet.text import UNDEFINED, hours_text, percent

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


def partitions_of(study: Study) -> Iterator[tuple[Condition, str, Pooled | None]]:
    for condition in study.conditions:
        for partition in condition.result["partitions"]:
            yield condition, partition, condition.pool(partition)


def _bounds(interval: Interval | None, scale: float, sign: str = "") -> list[str]:
    return [f"{scale * end:{sign}.1f}" for end in interval] if interval else [UNDEFINED] * 2


def _points(difference: Difference) -> list[str]:
    return [f"{difference.points:+.1f}", *_bounds(difference.points_ci, 1, "+")]


def _few_note(unit: str, lacking: bool) -> list[str]:
    return [f"An interval needs at least {MIN_SIGNERS} {unit}s; with fewer it is n/a."] * lacking


def caveats_of(conditions: Sequence[Condition]) -> list[str]:
    return [
        f"{condition.name}, test: {' and '.join(pooled.caveats)}."
        for condition in conditions
        if (pooled := condition.pool("test")) and pooled.caveats
    ]


def accuracy_sheet(study: Study) -> Sheet:
    unit, parts = study.result["unit"], list(partitions_of(study))
    three = any(p and p.rates["accuracy_three_class"] is not None for _, _, p in parts)
    header = [
        "condition",
        "partition",
        "runs",
        f"{unit}s",
        "hours",
        "signing",
        "majority",
        "accuracy",
    ]
    header += [*_BOUNDS, *["3-class"] * three]
    shares = [n for n in _SHARES if any(p and getattr(p, n) >= 0.005 for _, _, p in parts)]
    header += shares
    rows = []
    for condition, partition, pooled in parts:
        row = [condition.name, partition, str(len(condition.runs))]
        if pooled is None:
            rows.append([*row, "0", "0", "", "", "empty", *[""] * (len(header) - 8)])
            continue
        row += [str(pooled.sample.signers), hours_text(pooled.hours)]
        row += [
            percent(pooled.rates[n]) for n in ("signing_share", "majority_baseline", "accuracy")
        ]
        row += _bounds(pooled.interval, 100)
        row += [percent(pooled.rates["accuracy_three_class"])] * three
        rows.append(row + [percent(getattr(pooled, name)) for name in shares])
    notes = _few_note(unit, any(p and not p.interval for _, _, p in parts))
    notes += [_SHARES[name] for name in shares]
    notes += [f"{c.name}: {n}" for c in study.conditions for n in c.result.get("split_notes", ())]
    return Sheet("accuracy", "Accuracy by condition, %", header, rows, 2, notes)


def metrics_sheet(study: Study) -> Sheet:
    rows = [
        [condition.name, partition, *(percent(pooled.rates[name]) for name in _RATES)]
        for condition, partition, pooled in partitions_of(study)
        if pooled
    ]
    header = ["condition", "partition", *_RATES.values()]
    return Sheet("metrics", "Other metrics, %", header, rows, 2, caveats_of(study.conditions))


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
    notes += _few_note(study.result["unit"], any(not own.points_ci for _, own in measured))
    notes += caveats_of(study.conditions) if rows else []
    header = ["with", "without", "what it is", "points", *_BOUNDS, "relative %"]
    return Sheet("gaps", "Gaps", header, rows, 3, notes)


def statistics_sheet(study: Study) -> Sheet:
    result, rows = study.result, []
    notes = [f"Source of the {result['unit']} ids: {result['signer_source']}.", *result["notes"]]
    if result["unit"] == "video":
        notes.append("Each video stands for a signer, so a person may be in several partitions.")
    for condition in study.conditions:
        own = condition.result
        fold = f" (fold {min(condition.runs)[1]})" if own["split_settings"].get("folds") else ""
        for partition, part in own["statistics"]["partitions"].items():
            if not partition.startswith("test_") or partition in own["partitions"]:
                counted = part if "signing_share" in part else own["partitions"].get(partition, {})
                share = counted.get("signing_share")
                sizes = [str(part["recordings"]), str(part["signers"]), hours_text(part["hours"])]
                rows.append([condition.name + fold, partition, *sizes, percent(share)])
        unknown = sum(part["hours"] for part in own["statistics"]["unknown"].values())
        if unknown:
            notes.append(f"{condition.name}: {hours_text(unknown)} hours have no known signer.")
        test = own["partitions"]["test"]
        if test["hours"] < 0.995 * test["hours_labelled"]:
            notes.append(
                f"{condition.name}: {percent(1 - test['hours'] / test['hours_labelled'])} % of the "
                "labelled test time has no decision, as in mixed segments, and is not scored."
            )
    lost: dict[str, list[str]] = {}
    for condition in study.conditions:
        lost.setdefault(_left_out(condition), []).append(condition.name)
    for text, names in lost.items():
        notes.append(f"Left out{'' if len(lost) == 1 else ' of ' + '; '.join(names)}: {text}.")
    header = ["condition", "partition", "recordings", f"{result['unit']}s", "hours", "signing %"]
    return Sheet("statistics", "Corpus statistics", header, rows, 2, notes)


def _left_out(condition: Condition) -> str:
    items = condition.result["left_out"]
    untimed = sum(item["seconds"] is None for item in items)
    more = f" and {untimed} of unknown length" if untimed else ""
    return (
        f"{len(items)} recording(s), {hours_text(condition.result['hours_left_out'])} hours{more}"
    )


def published_sheet(study: Study) -> Sheet:
    result, rows = study.result, []
    for condition in study.conditions if result["kind"] == "train" else ():
        own = condition.result
        for partition, part in own["statistics"]["partitions"].items():
            paper = published(result["dataset"], result["model"], condition.split, partition)
            if paper is None or (partition != "train" and partition not in own["partitions"]):
                continue
            pooled = condition.pool(partition) if partition in own["partitions"] else None
            ours = [percent(pooled.rates["accuracy"]) if pooled else "", hours_text(part["hours"])]
            ours += [str(part["signers"]), str(own["segments"].get(partition, ""))]
            theirs = ["" if value is None else str(value) for value in paper]
            pairs = [cell for pair in zip(ours, theirs, strict=True) for cell in pair]
            rows.append([condition.name, partition, *pairs[: 8 if own["segments"] else 6]])
    names = [
        "accuracy",
        "hours",
        f"{result['unit']}s",
        *["segments"] * bool(result.get("segments")),
    ]
    header = ["condition", "partition", *(cell for name in names for cell in (name, "paper"))]
    note = (
        "The paper is Pal et al. 2023. Its figures are for the whole corpus, with its own signer "
        "ids (for SiW: videos) and partitions. Ours are for the recordings under dataset.root, and "
        "compare with them only if those are that corpus."
    )
    notes = [note, *caveats_of(study.conditions)] if rows else []
    return Sheet("published", "Beside the published figures", header, rows, 2, notes)


def signer_accuracies(condition: Condition) -> list[tuple[str, float, float]]:
    """Name, hours and accuracy of each test signer, the worst first."""
    pooled = condition.pool("test")
    seeds = list(pooled.sample.seeds.values()) if pooled else []
    found = []
    for who in {who for own in seeds for who in own}:
        runs = [own[who] for own in seeds if who in own]
        counts = sum(runs, Counts())
        name = "(unknown)" if who is None else who
        found.append(
            (name, counts.seconds / len(runs) / 3600, ratio(counts.correct, counts.seconds) or 0)
        )
    return sorted(found, key=lambda entry: (entry[2], entry[0]))


def signers_sheet(study: Study) -> Sheet:
    unit = study.result["unit"]
    rows = [
        [condition.name, name, hours_text(hours), percent(accuracy)]
        for condition in study.conditions
        for name, hours, accuracy in signer_accuracies(condition)
    ]
    header, notes = ["condition", unit, "hours", "accuracy"], caveats_of(study.conditions)
    return Sheet("signers", f"Test accuracy of each {unit}, %", header, rows, 2, notes)


def left_out_sheet(study: Study) -> Sheet:
    items = {(i["recording"], i["reason"]) for c in study.conditions for i in c.result["left_out"]}
    return Sheet("left_out", "Recordings left out", ["recording", "reason"], sorted(items), 2)


def baseline_sheet(contests: Sequence[Contest]) -> Sheet:
    rows, notes = [], []
    for contest in contests:
        own, difference = contest.challenger, contest.difference
        if difference is None or contest.baseline is None:
            notes.append(f"Not compared: {own.study}, {own.name}: {contest.reason}.")
            continue
        row = [own.study, contest.baseline.study, own.name, hours_text(contest.hours)]
        rows.append(
            [*row, percent(difference.first), percent(difference.second), *_points(difference)]
        )
    notes += _few_note("signer", any(c.difference and not c.difference.points_ci for c in contests))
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


def unused_sheet(findings: Findings) -> Sheet:
    rows = [[findings.relative(folder), *rest] for folder, *rest in findings.unused]
    return Sheet(
        "unused", "Runs that are not in the comparison", ["run", "status", "reason"], rows, 3
    )
