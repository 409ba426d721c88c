"""The rows and notes of the report's tables. Each table is built once, for all media."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from signdet.analysis.baseline import BaselineComparison
from signdet.analysis.comparison import Comparison, Search, StudyComparison
from signdet.analysis.conditions import SHARE_WORTH_SHOWING, Caveats, Condition, Pooled, Study
from signdet.analysis.gaps import Difference, Gap
from signdet.analysis.grouping import RunCollection
from signdet.core.text import UNDEFINED, hours_text, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import MIN_SIGNERS, Interval
from signdet.evaluation.segments import TOLERANCE
from signdet.report.paper import published_table
from signdet.report.table import ONE_CLASS, Cell, Row, Score, Table

_OTHER_METRICS = {
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auroc": "AUROC",
    "miss_rate": "miss rate",
    "false_alarm_rate": "false-alarm rate",
    "iou": "IoU",
}
_TIME_SHARES = {
    "unscored": "Unscored is the share of the labelled time that has no decision.",
    "nobody": "Nobody is the share of the scored time in which the poses show no person.",
}
_SEGMENTS_NOTE = (
    "A segment is an unbroken stretch of signing, with no smoothing. It is found if its IoU with a "
    f"detected one is above 0.5, and a boundary is found within {TOLERANCE} s. The F1 scores are "
    "in %, and the last columns count the segments."
)


def study_tables(compared: StudyComparison) -> dict[str, Table]:
    study = compared.study
    tables = [
        accuracy_table(study),
        _gaps_table(study, compared.gaps),
        _draws_table(study, compared.gaps),
        _segments_table(study),
        _metrics_table(study),
        published_table(study),
        _statistics_table(study),
        _signers_table(study),
        _left_out_table(study),
    ]
    return {table.name: table for table in tables}


def shared_tables(comparison: Comparison) -> list[Table]:
    """The tables that are about no single study."""
    return [
        *(_trials_table(search, n) for n, search in enumerate(comparison.searches, start=1)),
        _baseline_table(comparison.baseline, comparison.found.metric),
        _unused_table(comparison.found),
    ]


def title_of(metric: Metric) -> str:
    name = METRIC_NAMES[metric]
    return name[0].upper() + name[1:]


def accuracy_table(study: Study) -> Table:
    title = f"{title_of(study.metric)} by condition, %"
    return Table.of("accuracy", title, _accuracy_rows(study), 2, _accuracy_notes(study))


def sweep_table(studies: Sequence[Study]) -> Table:
    """The accuracies of one or more studies, in one table that names them."""
    first = accuracy_table(studies[0])
    if len(studies) == 1:
        return replace(first, title=f"{studies[0].name}\n{first.title}")
    rows = ({"study": study.name, **row} for study in studies for row in _accuracy_rows(study))
    notes = (note for study in studies for note in _accuracy_notes(study))
    return Table.of(first.name, first.title, rows, 3, notes)


def _accuracy_rows(study: Study) -> Iterator[Row]:
    signers = f"{study.result.unit}s"
    three_class = any(pooled.rates["accuracy_three_class"] is not None for pooled in _pools(study))
    for condition, partition, pooled in study.partitions:
        row = _about(condition, partition, pooled) | {"runs": str(len(condition.runs))}
        if pooled is None:
            row |= {signers: "0", "hours": "0", "signing": "", "majority": "", "accuracy": "empty"}
            yield row
            continue
        row |= {
            signers: str(pooled.sample.signers),
            "hours": hours_text(pooled.hours),
            "signing": percent(pooled.rates["signing_share"]),
            "majority": percent(pooled.rates["majority_baseline"]),
            "accuracy": _rate(pooled, "accuracy"),
            METRIC_NAMES[study.metric]: _rate(pooled, study.metric),
            **_bounds(pooled.interval(study.metric), 100),
        }
        if three_class:
            row["3-class"] = _rate(pooled, "accuracy_three_class")
        yield row | {name: percent(getattr(pooled, name)) for name in _time_shares(study)}


def _accuracy_notes(study: Study) -> list[str]:
    notes = []
    if any(pooled.sample.signers < MIN_SIGNERS for pooled in _pools(study)):
        notes.append(_too_few_note(study.result.unit))
    notes += [_TIME_SHARES[name] for name in _time_shares(study)]
    return notes + [f"{c.name}: {note}" for c in study.conditions for note in c.result.split_notes]


def _time_shares(study: Study) -> list[str]:
    """Those that are large enough, in some partition, to get a column."""
    return [
        name
        for name in _TIME_SHARES
        if any(getattr(pooled, name) >= SHARE_WORTH_SHOWING for pooled in _pools(study))
    ]


def _gaps_table(study: Study, gaps: Sequence[Gap]) -> Table:
    metric = METRIC_NAMES[study.metric]
    points = "points" if study.metric == "accuracy" else f"points of {metric}"
    rows, notes = [], []
    for gap in gaps:
        if (difference := gap.difference) is None:
            notes.append(f"No gap between {gap.with_overlap} and {gap.without}: {gap.reason}.")
            continue
        rows.append(
            {
                "with": gap.with_overlap,
                "without": gap.without,
                "what it is": gap.meaning,
                **_points(difference, points),
                "relative %": Score(percent(difference.relative), difference.caveats),
            }
        )
    if any(gap.difference and not gap.difference.points_ci for gap in gaps):
        notes.append(_too_few_note(study.result.unit))
    notes += study.time_notes if rows else []
    return Table.of("gaps", f"Gaps in {metric}", rows, 3, notes)


def _draws_table(study: Study, gaps: Sequence[Gap]) -> Table:
    """How far each score and each gap moves with `split.seed`."""

    def spread(values: Sequence[float], caveats: Caveats, sign: str = "") -> dict[str, Cell]:
        return {
            "draws": str(len(values)),
            "mean": Score(f"{fmean(values):{sign}.1f}", caveats),
            "lowest": f"{min(values):{sign}.1f}",
            "highest": f"{max(values):{sign}.1f}",
            "SD": f"{stdev(values):.1f}",
        }

    rows = []
    for condition, partition, pooled in study.partitions:
        rates = (draw.rates[study.metric] for draw in condition.by_draw(partition).values())
        values = [100 * rate for rate in rates if rate is not None]
        if pooled and len(values) > 1:
            rows.append(_about(condition, partition, pooled) | spread(values, pooled.caveats))
    for gap in gaps:
        if gap.difference and len(gap.by_draw) > 1:
            about = {"condition": f"{gap.with_overlap} minus {gap.without}", "partition": "gap"}
            rows.append(about | spread([*gap.by_draw.values()], gap.difference.caveats, "+"))
    return Table.of("draws", f"{title_of(study.metric)} over the draws of the split, %", rows, 2)


def _segments_table(study: Study) -> Table:
    rows = [
        {
            **_about(condition, partition, pooled),
            "frame F1": _rate(pooled, "f1"),
            "segment F1": Score(percent(scores.segment_f1), pooled.caveats),
            "boundary F1": Score(percent(scores.boundary_f1), pooled.caveats),
            "labelled": f"{scores.labelled:.0f}",
            "detected": f"{scores.detected:.0f}",
            "ratio": UNDEFINED if scores.count_ratio is None else f"{scores.count_ratio:.2f}",
        }
        for condition, partition, pooled in study.partitions
        if pooled and (scores := condition.segment_scores.get(partition))
    ]
    notes = [_SEGMENTS_NOTE] if rows else []
    return Table.of("segments", "Segments and boundaries", rows, 2, notes)


def _metrics_table(study: Study) -> Table:
    rows = [
        _about(condition, partition, pooled)
        | {heading: _rate(pooled, name) for name, heading in _OTHER_METRICS.items()}
        for condition, partition, pooled in study.partitions
        if pooled
    ]
    return Table.of("metrics", "Other metrics, %", rows, 2, study.time_notes)


def _statistics_table(study: Study) -> Table:
    """The size of each partition, in each condition's first run."""
    rows: list[Row] = []
    for condition in study.conditions:
        result = condition.result
        for partition, size in result.statistics.partitions.items():
            share = size.signing_share
            if partition in ("test_seen", "test_unseen"):
                if partition not in result.partitions:
                    continue
                share = result.partitions[partition].signing_share
            rows.append(
                {
                    "condition": condition.name_of_first,
                    "partition": partition,
                    ONE_CLASS: {0.0: "no signing", 1.0: "only signing", None: ""}.get(share, ""),
                    "recordings": str(size.recordings),
                    f"{result.unit}s": Score(str(size.signers), result.caveats.get(partition, ())),
                    "hours": hours_text(size.hours),
                    "signing %": percent(share),
                }
            )
    return Table.of("statistics", "Corpus statistics", rows, 2, corpus_notes(study))


def corpus_notes(study: Study) -> list[str]:
    """Where the signer ids come from, and what time is unattributed, unscored or left out."""
    result = study.result
    notes = [f"Source of the {result.unit} ids: {result.signer_source}.", *result.notes]
    if result.unit == "video":
        notes.append("Each video stands for a signer, so a person may be in several partitions.")
    names_by_loss = defaultdict(list)
    for condition in study.conditions:
        unknown = sum(size.hours or 0 for size in condition.result.statistics.unknown.values())
        if unknown:
            notes.append(f"{condition.name}: {hours_text(unknown)} hours have no known signer.")
        test = condition.result.partitions["test"]
        if test.hours < (1 - SHARE_WORTH_SHOWING) * test.hours_labelled:
            notes.append(
                f"{condition.name}: {percent(1 - test.hours / test.hours_labelled)} % of the "
                "labelled test time has no decision, as in mixed segments, and is not scored."
            )
        names_by_loss[_loss(condition)].append(condition.name)
    for loss, names in names_by_loss.items():
        where = f" of {'; '.join(names)}" if len(names_by_loss) > 1 else ""
        notes.append(f"Left out{where}: {loss}.")
    return notes


def _loss(condition: Condition) -> str:
    items = condition.result.left_out
    untimed = sum(item.seconds is None for item in items)
    more = f" and {untimed} of unknown length" if untimed else ""
    return f"{len(items)} recording(s), {hours_text(condition.result.hours_left_out)} hours{more}"


def _signers_table(study: Study) -> Table:
    unit = study.result.unit
    rows: list[Row] = [
        {
            "condition": condition.name,
            unit: signer,
            ONE_CLASS: pooled.one_class,
            "hours": hours_text(hours),
            "accuracy": Score(percent(accuracy), pooled.caveats),
        }
        for condition, partition, pooled in study.partitions
        if pooled and partition == "test"
        for signer, hours, accuracy in condition.signer_accuracies()
    ]
    return Table.of("signers", f"Test accuracy of each {unit}, %", rows, 2, study.time_notes)


def _left_out_table(study: Study) -> Table:
    items = {(i.recording, i.reason) for c in study.conditions for i in c.result.left_out}
    rows = ({"recording": recording, "reason": reason} for recording, reason in sorted(items))
    return Table.of("left_out", "Recordings left out", rows, 2)


def _baseline_table(comparisons: Sequence[BaselineComparison], metric: Metric) -> Table:
    rows, notes = [], []
    for comparison in comparisons:
        candidate, difference = comparison.candidate, comparison.difference
        if difference is None or comparison.baseline is None:
            notes.append(f"Not compared: {candidate.study}, {candidate.name}: {comparison.reason}.")
            continue
        rows.append(
            {
                "model": candidate.study,
                "baseline": comparison.baseline.study,
                "condition": candidate.name,
                ONE_CLASS: comparison.one_class,
                "hours": hours_text(comparison.hours),
                METRIC_NAMES[metric]: Score(percent(difference.first), difference.first_caveats),
                "baseline's": Score(percent(difference.second), difference.second_caveats),
                **_points(difference, "points"),
            }
        )
    if any(one.difference and not one.difference.points_ci for one in comparisons):
        notes.append(_too_few_note("signer"))
    title = "Against the baseline, on the test time that both scored"
    return Table.of("baseline", title, rows, 3, notes)


def _trials_table(search: Search, number: int) -> Table:
    def setting(condition: Condition, key: str) -> str:
        value = condition.result.settings.get(key)
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    varied, best = search.varied, search.trials[0].condition
    rows: list[Row] = [
        {
            "rank": str(rank),
            **{key: setting(trial.condition, key) for key in varied},
            "runs": str(len(trial.condition.runs)),
            f"dev {search.monitor}": Score(
                f"{trial.objective:.4f}", trial.condition.caveats("dev")
            ),
        }
        for rank, trial in enumerate(search.trials, start=1)
    ]
    title = f"Trials on {marked(best.result.dataset, best.result.synthetic)}, {best.name}"
    notes = [
        "The test set is unscored. The best dev score is optimistic: it was picked as the best.",
        f"To train and test the first: {search.command}",
    ]
    name = "trials" if number == 1 else f"trials-{number}"
    return Table.of(name, title, rows, 1 + len(varied), notes)


def _unused_table(found: RunCollection) -> Table:
    rows = [
        {"run": found.relative(folder), "status": status, "reason": reason}
        for folder, status, reason in found.unused
    ]
    return Table.of("unused", "Runs that are not in the comparison", rows, 3)


def _pools(study: Study) -> Iterable[Pooled]:
    return [pooled for _, _, pooled in study.partitions if pooled]


def _about(condition: Condition, partition: str, pooled: Pooled | None) -> dict[str, Cell]:
    """The cells that begin a partition's row."""
    one_class = pooled.one_class if pooled else ""
    return {"condition": condition.name, "partition": partition, ONE_CLASS: one_class}


def _rate(pooled: Pooled, name: str) -> Score:
    return Score(percent(pooled.rates[name]), pooled.caveats)


def _bounds(interval: Interval | None, scale: float, sign: str = "") -> dict[str, Cell]:
    low, high = (f"{scale * end:{sign}.1f}" for end in interval) if interval else [UNDEFINED] * 2
    return {"95 % from": low, "to": high}


def _points(difference: Difference, heading: str) -> dict[str, Cell]:
    points = Score(f"{difference.points:+.1f}", difference.caveats)
    return {heading: points, **_bounds(difference.points_ci, 1, "+")}


def _too_few_note(unit: str) -> str:
    return f"An interval needs at least {MIN_SIGNERS} {unit}s; with fewer it is n/a."
