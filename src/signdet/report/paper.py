"""The table to put into a paper, and the table that compares with Pal et al. 2023."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from signdet.analysis.comparison import Comparison
from signdet.analysis.conditions import Condition, Pool
from signdet.analysis.gaps import Gap
from signdet.analysis.studies import Study, corpus_of, is_users_class
from signdet.analysis.verdict import p_text
from signdet.core.text import UNDEFINED, hours_text, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import MIN_SIGNERS
from signdet.report.table import ONE_CLASS, Cell, Score, Table, to_latex
from signdet.runs.result import Result

_CORPORA = {"dgs": "the Public DGS Corpus", "siw": "Signing in the Wild", "demo": "the demo corpus"}
_MODELS = {"pose_lstm": "Pose LSTM", "pose_tcn": "Pose TCN", "vgg_rnn": "VGG RNN"}
_PROTOCOLS = {
    "original": "Original",
    "overlap_subset": "Original",
    "signer_independent": "{Unit}-independent",
    "matched": "Matched",
    "file": "Given split",
    "all": "Whole corpus",
}
_GROUPS = {"test_seen": "seen {unit}s", "test_unseen": "unseen {unit}s"}
_MOST_COLUMNS = 7  # that fit a page; a wider table is turned


class _Column(NamedTuple):
    """Models share a column only if they were tested alike."""

    title: str
    extent: str  # folds and draws
    settings: tuple[str, ...]


def paper_tables(comparison: Comparison) -> list[Table]:
    """A table for each corpus, with a row for each model and a column for each protocol."""
    corpora = defaultdict(list)
    for study in comparison.tested:
        corpora[corpus_of(study.result)].append(study)
    return [
        _paper_table("paper" if number == 1 else f"paper-{number}", studies)
        for number, studies in enumerate(corpora.values(), start=1)
    ]


def paper_latex(table: Table) -> str:
    """With a label to refer to, and with headings no wider than they need be."""
    words = re.findall(r"[a-z0-9]+", f"{table.name} {table.title}".lower())
    label = "-".join(word for word in words if word not in ("test", "on", "the"))
    return to_latex(table, label=f"tab:{label}", stacked=True)


def _paper_table(name: str, studies: Sequence[Study]) -> Table:
    result, metric = studies[0].result, studies[0].metric
    tests = [_test_sets(study) for study in studies]
    gaps = [{_sides(gap): gap for gap in study.gaps if not gap.reason} for study in studies]
    columns = list(dict.fromkeys(column for own in tests for column in own))
    titles = {column: _heading(column, columns) for column in columns}
    pairs = list(dict.fromkeys(pair for own in gaps for pair in own))

    rows: list[dict[str, Cell]] = [{"Model": _model(study)} for study in studies]
    notes, headings = _notes(studies, [pool for own in tests for pool in own.values()]), {}
    cells = defaultdict(list)  # by what must be said about their time
    for column, title in titles.items():
        pools = [own.get(column) for own in tests]
        for row, pool in zip(rows, pools, strict=True):
            row[title] = _cell(pool, metric)
            row[f"{title}: {result.unit}s"] = str(pool.sample.signers) if pool else UNDEFINED
            if pool:
                cells[pool.time_note].append(f"{row['Model']} ({title})")
        signers = _range(pool.sample.signers for pool in pools if pool)
        headings[title] = f"{title}, {signers} {result.unit}{'' if signers == '1' else 's'}"
        headings[f"{title}: {result.unit}s"] = ""
    for place, pair in enumerate(pairs, start=1):
        number = f" {place}" if len(pairs) > 1 else ""
        for row, own in zip(rows, gaps, strict=True):
            row[f"Gap{number}"] = row[f"p{number}"] = UNDEFINED
            if gap := own.get(pair):
                row[f"Gap{number}"] = Score(gap_text(gap), gap.caveats)
                row[f"p{number}"] = p_cell(gap)
                notes += _gap_notes(f"Gap{number}", gap, *(titles[column] for column in pair))
    if pairs:
        notes.append(f"p is from a test of no gap, in which every {result.unit} weighs the same.")
    for note in filter(None, cells):
        notes.append(f"{'; '.join(cells[note])}: {note}." if len(cells) > 1 else f"{note}.")
    alike = len({column.extent for column in columns}) == 1  # then one note serves a protocol
    for column, title in titles.items():
        if column.extent not in title:
            notes.append(f"{title.partition(',')[0] if alike else title}: {column.extent}.")

    corpus = marked(
        _CORPORA.get(result.dataset, result.dataset), result.synthetic, "synthetic data"
    )
    table = Table.of(name, f"Test {METRIC_NAMES[metric]} (%) on {corpus}", rows, 1, notes)
    turned = len(columns) + 2 * len(pairs) > max(_MOST_COLUMNS, len(rows))
    return replace(table, headings=headings, turned=turned)


def _sides(gap: Gap) -> tuple[_Column, ...]:
    return tuple(_column(pool.condition, pool.partition) for pool in (gap.first, gap.second))


def _range(counts: Iterable[int]) -> str:
    low, *others = sorted(set(counts))
    return f"{low} to {others[-1]}" if others else str(low)


def gap_text(gap: Gap) -> str:
    interval = " [{:+.1f}, {:+.1f}]".format(*gap.points_ci) if gap.points_ci else ""
    return f"{gap.points:+.1f}{interval}"


def _gap_notes(name: str, gap: Gap, first: str, second: str) -> list[str]:
    who = "the same" if gap.first.sample.people == gap.second.sample.people else "different"
    notes = [f"{name} is ({first}) minus ({second}), on {who} {gap.unit}s: {gap.meaning}."]
    if any(len(pool.counts) < len(pool.condition.runs) for pool in (gap.first, gap.second)):
        notes.append(f"{name} uses only the seeds, draws and folds that both columns can compare.")
    return notes


def _model(study: Study) -> str:
    """The model's name, and what sets this study apart from others of the same model."""
    result = study.result
    rest = study.name.removeprefix(f"{marked(result.dataset, result.synthetic)}, {result.model}")
    return _MODELS.get(result.model, result.model) + rest


def _test_sets(study: Study) -> dict[_Column, Pool]:
    pools: dict[_Column, Pool] = {}
    for pool in study.tests:
        pools.setdefault(_column(pool.condition, pool.partition), pool)
    return pools


def _column(condition: Condition, partition: str) -> _Column:
    settings, unit = condition.split_settings, condition.result.unit
    known = _PROTOCOLS.get(condition.result.split)
    parts = [known.format(Unit=unit.capitalize()) if known else condition.result.split]
    if partition in _GROUPS:
        parts.append(_GROUPS[partition].format(unit=unit))
    if "overlap" in settings:
        parts.append(f"{100 * settings['overlap']:g} % overlap")
    rest = {key: value for key, value in settings.items() if key not in ("by_overlap", "folds")}
    rest["seed"] = "/".join(map(str, condition.draws))
    if len(condition.folds) < (settings.get("folds") or 0):
        rest["fold"] = "/".join(map(str, condition.folds))
    words = tuple(
        f"split.{key}={value}" for key, value in sorted(rest.items()) if value is not None
    )
    return _Column(", ".join(parts), ", ".join(condition.extent), words)


def _heading(column: _Column, columns: Sequence[_Column]) -> str:
    """The column's title, and what tells it from other columns of the same title."""
    namesakes = [
        (other.extent, *other.settings) for other in columns if other.title == column.title
    ]
    details = filter(None, (column.extent, *column.settings))
    return ", ".join(
        [column.title, *(one for one in details if any(one not in n for n in namesakes))]
    )


def _cell(pool: Pool | None, metric: Metric) -> Cell:
    if pool is None:
        return UNDEFINED
    text = percent(pool.rates[metric])
    if interval := pool.interval(metric):
        text += f" [{percent(interval[0])}, {percent(interval[1])}]"
    return Score(f"{text}*" if pool.one_class else text, pool.caveats)


def p_cell(gap: Gap) -> str:
    return UNDEFINED if gap.p_value is None else p_text(gap.p_value)


def _notes(studies: Sequence[Study], pools: Sequence[Pool]) -> list[str]:
    conditions = [condition for study in studies for condition in study.conditions]
    seeds = _range(len({key.seed for key in condition.runs}) for condition in conditions)
    value = "from one training seed" if seeds == "1" else f"the mean over {seeds} training seeds"
    unit = studies[0].result.unit
    notes = [f"Each value is {value}, with its 95 % interval over {unit}s in brackets."]
    if any(pool.sample.signers < MIN_SIGNERS for pool in pools):
        notes.append(f"There is no interval or test with fewer than {MIN_SIGNERS} {unit}s.")
    if any("overlap" in condition.split_settings for condition in conditions):
        notes.append(f"Overlap is the share of test {unit}s who are also in training.")
    if len({frozenset(pool.sample.people) for pool in pools}) > 1:
        notes.append(f"The columns do not all test the same {unit}s.")
    if any(pool.one_class for pool in pools):
        notes.append("* A test set has one class only, so this value cannot be compared.")
    return notes + [note for condition in conditions for note in condition.split_notes]


class _Published(NamedTuple):
    accuracy: float | None = None  # per cent
    hours: float | None = None
    signers: int | None = None  # for SiW: videos
    segments: int | None = None


# What Pal et al. 2023 report, by corpus and model, then by protocol and partition.
_PUBLISHED = {
    ("dgs", "pose_lstm"): {
        ("original", "train"): _Published(None, 48.90, 243),
        ("original", "dev"): _Published(None, 22.92, 117),
        # The paper prints 24.33 hours, but its two parts add up to this.
        ("original", "test"): _Published(87.81, 23.32, 121),
        ("original", "test_seen"): _Published(89.00, 16.09, 89),
        ("original", "test_unseen"): _Published(85.29, 7.23, 32),
        ("signer_independent", "train"): _Published(None, 45.93, 183),
        ("signer_independent", "dev"): _Published(84.9, 15.33, 64),
        ("signer_independent", "test"): _Published(85.8, 15.32, 62),
    },
    ("siw", "vgg_rnn"): {
        ("original", "dev"): _Published(91.4),
        ("original", "test"): _Published(89.3),
        ("signer_independent", "train"): _Published(None, None, 856, 113_934),
        ("signer_independent", "dev"): _Published(84.6, None, 108, 13_826),
        ("signer_independent", "test"): _Published(83.7, None, 107, 14_206),
    },
}
_PUBLISHED_NOTE = (
    "The paper is Pal et al. 2023. Its figures are for the whole corpus, with its own signer ids "
    "(for SiW: videos) and partitions. Ours are for the recordings under dataset.root, and compare "
    "with them only if those are that corpus."
)


def published_table(study: Study) -> Table:
    """It has rows only where the study trains the paper's model on the paper's corpus."""
    rows = [
        _published_row(condition, partition, paper)
        for condition in study.conditions
        for partition in condition.result.statistics.partitions
        if (paper := _published(condition.result, partition))
    ]
    notes = [_PUBLISHED_NOTE, *study.time_notes] if rows else []
    table = Table.of("published", "Beside the published figures", rows, 2, notes)
    theirs = (name for name in table.frame.columns if name.startswith("paper"))
    return replace(table, headings=dict.fromkeys(theirs, "paper"))


def _published(result: Result, partition: str) -> _Published | None:
    # A user's model, corpus or split has its own name, and so is not found. Features have none.
    if result.kind != "train" or is_users_class(result.settings.get("features._target_")):
        return None
    if partition != "train" and partition not in result.partitions:
        return None
    protocol = "original" if result.split == "overlap_subset" else result.split
    return _PUBLISHED.get((result.dataset, result.model), {}).get((protocol, partition))


def _published_row(condition: Condition, partition: str, paper: _Published) -> dict[str, Cell]:
    result, pool = condition.result, condition.pool(partition)
    size = result.statistics.partitions[partition]
    ours: dict[str, Cell] = {
        "accuracy": "" if pool.empty else Score(percent(pool.rates["accuracy"]), pool.caveats),
        "hours": hours_text(size.hours),
        f"{result.unit}s": str(size.signers),
    }
    if result.segments:
        ours["segments"] = str(result.segments.get(partition, ""))
    row: dict[str, Cell] = {"condition": condition.name, "partition": partition}
    for (name, cell), theirs in zip(ours.items(), paper, strict=False):
        row |= {name: cell, f"paper ({name})": "" if theirs is None else str(theirs)}
    return row | {ONE_CLASS: pool.one_class}
