"""The rows and notes of the report's tables. Each table is built once, for all media."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev

from signdet.analysis.comparison import Comparison, Search, study_of
from signdet.analysis.conditions import SHARE_WORTH_SHOWING, Condition, Pool
from signdet.analysis.gaps import Gap
from signdet.analysis.outcomes import BINS
from signdet.analysis.studies import Study
from signdet.core.text import UNDEFINED, hours_text, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import MIN_SIGNERS, Interval
from signdet.evaluation.segments import TOLERANCE
from signdet.report.corpus import corpus_notes, left_out_table, statistics_table
from signdet.report.paper import p_cell, paper_tables, published_table
from signdet.report.table import ONE_CLASS, Cell, Row, Score, Table, to_text
from signdet.runs.run import Run
from signdet.system.files import file_stems

_TIME_SHARES = {
    "unscored": "Unscored is the share of the labelled time that has no decision.",
    "nobody": "Nobody is the share of the scored time in which the poses show no person.",
}
_SEGMENTS_NOTE = (
    "A segment is an unbroken stretch of signing, with no smoothing. It is found if its IoU with a "
    f"detected one is above 0.5, and a boundary is found within {TOLERANCE} s. The F1 scores are "
    "in %, and the last columns count the segments."
)
_ERRORS_NOTE = (
    f"Near a boundary is within {TOLERANCE} s of a labelled start or end of signing. The "
    "calibration error is the mean distance between the probability and the share of signing, over "
    f"{BINS} bins."
)
_DETECTABLE_NOTE = "Detectable is the smallest gap that this design would find four times in five."
_GROUPS_NOTE = (
    "Signing is the share of a group's time that is labelled so, and found as signing the share "
    "that the model takes for it. Recall is the share of the labelled signing that it finds."
)


def study_tables(study: Study) -> dict[str, Table]:
    tables = [
        accuracy_table([study]),
        _gaps_table(study),
        _draws_table(study),
        _learning_table(study),
        _segments_table(study),
        _errors_table(study),
        _worst_table(study),
        _metrics_table(study),
        published_table(study),
        statistics_table(study),
        _signers_table(study),
        left_out_table(study),
    ]
    return {table.name: table for table in tables}


def shared_tables(comparison: Comparison) -> list[Table]:
    """The tables that are about no single study."""
    return [
        *(_trials_table(search, n) for n, search in enumerate(comparison.searches, start=1)),
        _baseline_table(comparison.baseline, comparison.metric),
        *_groups_tables(comparison),
        _unused_table(comparison),
    ]


def title_of(metric: Metric) -> str:
    name = METRIC_NAMES[metric]
    return name[0].upper() + name[1:]


def accuracy_table(studies: Sequence[Study]) -> Table:
    """With several studies, a first column names them."""
    several = len(studies) > 1
    rows = [
        {"study": study.name, **row} if several else row
        for study in studies
        for row in _accuracy_rows(study)
    ]
    notes = (note for study in studies for note in _accuracy_notes(study))
    title = f"{title_of(studies[0].metric)} by condition, %"
    return Table.of("accuracy", title, rows, 2 + several, notes)


def _accuracy_rows(study: Study) -> Iterator[Row]:
    three_class = any(pool.rates["accuracy_three_class"] is not None for pool in study.scored)
    for pool in study.pools:
        row = _about(pool) | {"runs": str(len(pool.condition.runs))} | _size(pool)
        if pool.empty:
            yield row | {"majority": "", "accuracy": "empty"}
            continue
        row |= {"majority": percent(pool.rates["majority_baseline"])}
        row |= {"accuracy": _rate(pool, "accuracy"), **_with_interval(pool, study.metric)}
        if three_class:
            row["3-class"] = _rate(pool, "accuracy_three_class")
        yield row | {name: percent(pool.time_shares[name]) for name in _time_shares(study)}


def _accuracy_notes(study: Study) -> list[str]:
    notes = _too_few_notes(study.scored)
    notes += [_TIME_SHARES[name] for name in _time_shares(study)]
    return notes + [f"{c.name}: {note}" for c in study.conditions for note in c.split_notes]


def _time_shares(study: Study) -> list[str]:
    """Those that are large enough, in some partition, to get a column."""
    return [
        name
        for name in _TIME_SHARES
        if any(pool.time_shares[name] >= SHARE_WORTH_SHOWING for pool in study.scored)
    ]


def _gaps_table(study: Study) -> Table:
    metric, taken = METRIC_NAMES[study.metric], [gap for gap in study.gaps if not gap.reason]
    rows = [
        {
            "with": gap.first.name,
            "without": gap.second.name,
            "what it is": gap.meaning,
            **_points(gap, "points" if study.metric == "accuracy" else f"points of {metric}"),
            "detectable": UNDEFINED if gap.detectable is None else f"{gap.detectable:.1f}",
            "relative %": Score(percent(gap.relative), gap.caveats),
        }
        for gap in (*taken, *study.dev_gaps)
    ]
    notes = [
        f"No gap between {gap.first.name} and {gap.second.name}: {gap.reason}."
        for gap in study.gaps
        if gap.reason
    ]
    notes += _too_few_notes(pool for gap in taken for pool in (gap.first, gap.second))
    notes += [_DETECTABLE_NOTE, *study.time_notes] if taken else []
    return Table.of("gaps", f"Gaps in {metric}", rows, 3, notes)


def _draws_table(study: Study) -> Table:
    """How far each score and each gap moves with `split.seed`."""

    def spread(values: Sequence[float], caveats: list[str], sign: str = "") -> dict[str, Cell]:
        return {
            "draws": str(len(values)),
            "mean": Score(f"{fmean(values):{sign}.1f}", caveats),
            "lowest": f"{min(values):{sign}.1f}",
            "highest": f"{max(values):{sign}.1f}",
            "SD": f"{stdev(values):.1f}",
        }

    rows = []
    for pool in study.pools:
        rates = (draw.rates[study.metric] for draw in pool.by_draw().values())
        if len(values := [100 * rate for rate in rates if rate is not None]) > 1:
            rows.append(_about(pool) | spread(values, pool.caveats))
    for gap in study.gaps:
        if not gap.reason and (values := list(gap.points_by_draw.values())):
            about = {"condition": f"{gap.first.name} minus {gap.second.name}", "partition": "gap"}
            rows.append(about | spread(values, gap.caveats, "+"))
    return Table.of("draws", f"{title_of(study.metric)} over the draws of the split, %", rows, 2)


def _learning_table(study: Study) -> Table:
    rows = [
        {
            **_about(pool),
            f"train {study.result.unit}s": f"{signers:.0f}",
            "train hours": hours_text(pool.condition.trained_on("hours")),
            **_with_interval(pool, study.metric),
        }
        for curve in study.curves("train_signers")
        for pool, signers in curve.items()
    ]
    return Table.of("learning", "Learning curve, %", rows, 2)


def _errors_table(study: Study) -> Table:
    rows = [
        {
            **_about(pool),
            "errors near a boundary": _share(pool, errors["error_near_boundaries"]),
            "time near a boundary": percent(errors["time_near_boundaries"]),
            "calibration error": _share(pool, errors["calibration_error"]),
        }
        for pool in study.tests
        if (errors := pool.errors)
    ]
    notes = [_ERRORS_NOTE] if rows else []
    return Table.of("errors", "Errors at boundaries, and calibration, %", rows, 2, notes)


def _worst_table(study: Study) -> Table:
    rows = [
        {
            "recording": one["recording"],
            study.result.unit: one["signer"] or "(unknown)",
            "condition": one["pool"].name,
            "seconds": f"{one['seconds']:.1f}",
            "accuracy": _share(one["pool"], one["accuracy"]),
        }
        for one in study.worst_recordings
    ]
    return Table.of("worst", "The worst test recordings, %", rows, 3)


def _segments_table(study: Study) -> Table:
    rows = [
        {
            **_about(pool),
            "frame F1": _rate(pool, "f1"),
            "segment F1": _share(pool, scores.segment_f1),
            "boundary F1": _share(pool, scores.boundary_f1),
            "labelled": f"{scores.labelled:.0f}",
            "detected": f"{scores.detected:.0f}",
            "ratio": UNDEFINED if scores.count_ratio is None else f"{scores.count_ratio:.2f}",
        }
        for pool in study.tests
        if (scores := pool.segment_scores)
    ]
    notes = [_SEGMENTS_NOTE] if rows else []
    return Table.of("segments", "Segments and boundaries", rows, 2, notes)


def _metrics_table(study: Study) -> Table:
    others = {name: heading for name, heading in METRIC_NAMES.items() if name != "accuracy"}
    rows = [
        _about(pool) | {heading: _rate(pool, name) for name, heading in others.items()}
        for pool in study.scored
    ]
    return Table.of("metrics", "Other metrics, %", rows, 2, study.time_notes)


def _signers_table(study: Study) -> Table:
    unit, gap = study.result.unit, study.main_gap
    gains, sides = (gap.gains, (gap.first.name, gap.second.name)) if gap else ({}, ())
    rows: list[Row] = [
        {
            "condition": pool.name,
            unit: signer,
            ONE_CLASS: pool.one_class,
            "hours": hours_text(hours),
            "accuracy": _share(pool, accuracy),
            "gain": f"{gains[signer]:+.1f}" if pool.name in sides and signer in gains else "",
        }
        for pool in study.whole_tests
        for signer, hours, accuracy in pool.signer_accuracies()
    ]
    notes = [f"Gain is in {METRIC_NAMES[gap.metric]}: {gap.name}."] if gap and gains else []
    notes += study.time_notes
    return Table.of("signers", f"Test accuracy of each {unit}, %", rows, 2, notes)


def _baseline_table(gaps: Sequence[Gap], metric: Metric) -> Table:
    rows, notes = [], []
    for gap in gaps:
        candidate = gap.first.condition
        if gap.reason:
            notes.append(f"Not compared: {candidate.study}, {candidate.name}: {gap.reason}.")
            continue
        own, baselines = map(percent, gap.scores(metric))
        rows.append(
            {
                "model": candidate.study,
                "baseline": gap.against,
                "condition": candidate.name,
                ONE_CLASS: gap.first.one_class,
                "hours": hours_text(gap.first.hours),
                METRIC_NAMES[metric]: Score(own, gap.caveats_of(gap.first)),
                "baseline's": Score(baselines, gap.caveats_of(gap.second)),
                **_points(gap, "points"),
            }
        )
    notes += _too_few_notes(gap.first for gap in gaps if not gap.reason)
    title = "Against the baseline, on the test time that both scored"
    return Table.of("baseline", title, rows, 3, notes)


def _groups_tables(comparison: Comparison) -> Iterator[Table]:
    """For each column of `--by`, the scores and the gaps of its groups."""
    metric = comparison.metric
    for column, stem in file_stems(comparison.groups).items():
        groups, heading = comparison.groups[column], {"group": column}
        rows = [
            {
                "group": group.value,
                "study": pool.condition.study,
                "condition": pool.name,
                ONE_CLASS: pool.one_class,
                **_size(pool),
                "found as signing": _rate(pool, "found_as_signing"),
                "recall": _rate(pool, "recall"),
                "accuracy": _rate(pool, "accuracy"),
                **_with_interval(pool, metric),
            }
            for group in groups
            for pool in group.pools
        ]
        notes = [_GROUPS_NOTE, *_too_few_notes(pool for one in groups for pool in one.pools)]
        table = Table.of(f"by-{stem}", f"Test results by {column}, %", rows, 3, notes)
        yield replace(table, headings=heading)

        rows = [
            {
                "group": group.value,
                "study": gap.first.condition.study,
                "gap": gap.name,
                f"{gap.unit}s": str(gap.signers),
                **_points(gap, "points"),
            }
            for group in groups
            for gap in group.gaps
        ]
        notes = ["The p-values are not corrected for the number of groups."] if rows else []
        title = f"Gaps in {METRIC_NAMES[metric]} by {column}"
        yield replace(Table.of(f"by-{stem}-gaps", title, rows, 3, notes), headings=heading)


def _trials_table(search: Search, number: int) -> Table:
    def setting(condition: Condition, key: str) -> str:
        value = condition.result.settings.get(key)
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    varied, best = search.varied, search.trials[0]
    rows: list[Row] = [
        {
            "rank": str(rank),
            **{key: setting(trial, key) for key in varied},
            "runs": str(len(trial.runs)),
            f"dev {search.monitor}": Score(f"{trial.objective:.4f}", trial.pool("dev").caveats),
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


def _unused_table(found: Comparison) -> Table:
    rows = [
        {"run": found.relative(folder), "status": status, "reason": reason}
        for folder, status, reason in found.unused
    ]
    return Table.of("unused", "Runs that are not in the comparison", rows, 3)


def _about(pool: Pool) -> dict[str, Cell]:
    """The cells that begin a partition's row."""
    names = {"condition": pool.condition.name, "partition": pool.partition}
    return {**names, ONE_CLASS: pool.one_class}


def _size(pool: Pool) -> dict[str, Cell]:
    return {
        f"{pool.condition.result.unit}s": str(pool.sample.signers),
        "hours": "0" if pool.empty else hours_text(pool.hours),
        "signing": "" if pool.empty else percent(pool.rates["signing_share"]),
    }


def _share(pool: Pool, share: float | None) -> Score:
    return Score(percent(share), pool.caveats)


def _rate(pool: Pool, name: str) -> Score:
    return _share(pool, pool.rates[name])


def _bounds(interval: Interval | None, scale: float, sign: str = "") -> dict[str, Cell]:
    low, high = (f"{scale * end:{sign}.1f}" for end in interval) if interval else [UNDEFINED] * 2
    return {"95 % from": low, "to": high}


def _with_interval(pool: Pool, metric: Metric) -> dict[str, Cell]:
    return {METRIC_NAMES[metric]: _rate(pool, metric), **_bounds(pool.interval(metric), 100)}


def _points(gap: Gap, heading: str) -> dict[str, Cell]:
    points = Score(f"{gap.points:+.1f}", gap.caveats)
    return {heading: points, **_bounds(gap.points_ci, 1, "+"), "p": p_cell(gap)}


def _too_few_notes(pools: Iterable[Pool]) -> list[str]:
    units = (pool.condition.result.unit for pool in pools if pool.sample.signers < MIN_SIGNERS)
    return [
        f"An interval needs at least {MIN_SIGNERS} {unit}s; with fewer it is n/a." for unit in units
    ]


def describe(comparison: Comparison) -> str:
    """It ends with what the page begins with, since the last lines stay on the screen."""
    blocks, shown = [], ("accuracy", "gaps", "draws", "learning", "segments", "errors", "published")
    for study in comparison.tested:
        tables = study_tables(study)
        blocks.append(f"== {study.name} ==")
        blocks += [to_text(tables[name]) for name in shown]
        blocks.append("\n".join(corpus_notes(study)))
    blocks += map(to_text, shared_tables(comparison))
    blocks += (to_text(replace(table, turned=True)) for table in paper_tables(comparison))
    return "\n\n".join(filter(None, [*blocks, *comparison.opening]))


def describe_run(run: Run) -> str:
    """One run's scores. Every job ends with this, so it reads no files and draws nothing."""
    if run.result.status == "debug":
        return f"The debug run went through. It is no result.\nRun: {run.folder}\n"
    return f"{_scores([study_of(run)])}\nRun: {run.folder}\n"


def describe_sweep(folder: Path, runs: list[Run]) -> str:
    """The scores of all jobs of one command, in one table."""
    comparison = Comparison.of(folder, runs)
    blocks = [_scores(comparison.tested)] if comparison.tested else []
    blocks += map(to_text, shared_tables(comparison))
    return "\n\n".join([*filter(None, blocks), f"Runs: {folder}\n"])


def _scores(studies: list[Study]) -> str:
    text = to_text(accuracy_table(studies))
    return f"{studies[0].name}\n{text}" if len(studies) == 1 else text
