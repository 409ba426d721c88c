"""The table for a paper: a row for each model, and a column for each protocol."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from signdet.analysis.comparison import Comparison
from signdet.analysis.conditions import Condition, Pooled, Study
from signdet.core.text import UNDEFINED, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.intervals import MIN_SIGNERS
from signdet.report.latex import to_latex
from signdet.report.tables import Sheet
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


class _Column(NamedTuple):
    """Models share one only if they were tested alike."""

    title: str
    extent: str  # folds and draws
    settings: tuple[str, ...]


def paper_sheets(comparison: Comparison) -> list[Sheet]:
    """One for each corpus."""
    corpora = defaultdict(list)
    for study in (compared.study for compared in comparison.studies):
        corpora[study.result.dataset, study.result.corpus_fingerprint].append(study)
    return [
        _sheet("paper" if number == 1 else f"paper-{number}", studies)
        for number, studies in enumerate(corpora.values(), start=1)
    ]


def paper_latex(sheet: Sheet) -> str:
    words = re.findall(r"[a-z0-9]+", f"{sheet.name} {sheet.title}".lower())
    label = "-".join(word for word in words if word not in ("test", "on", "the"))
    lines = to_latex(sheet, "").splitlines()
    lines.insert(lines.index(r"\end{table}"), rf"\label{{tab:{label}}}")
    # Headings break at their commas, or the table would be far wider than its numbers.
    header = lines.index(r"\toprule") + 1
    cells = lines[header].removesuffix(r" \\").replace(", ", r"\\").split(" & ")
    lines[header] = " & ".join(rf"\shortstack[r]{{{cell}}}" for cell in cells) + r" \\"
    return "\n".join(lines) + "\n"


def _sheet(name: str, studies: Sequence[Study]) -> Sheet:
    result, metric = studies[0].result, studies[0].metric
    cells = [_cells(study) for study in studies]
    columns = list(dict.fromkeys(column for own in cells for column in own))
    rows = [
        [_model(study), *(_text(own.get(column), metric) for column in columns)]
        for study, own in zip(studies, cells, strict=True)
    ]
    header = ["Model", *(_heading(column, columns) for column in columns)]
    corpus = marked(_corpus(result), result.synthetic, "synthetic data")
    title = f"Test {METRIC_NAMES[metric]} (%) on {corpus}"
    notes = _notes(studies, [pooled for own in cells for pooled in own.values()])
    extents = (f"{c.title.partition(',')[0]}: {c.extent}." for c in columns if c.extent)
    notes += dict.fromkeys(extents)
    notes += [
        f"{_model(study)} ({_heading(column, columns)}): {' and '.join(pooled.caveats)}."
        for study, own in zip(studies, cells, strict=True)
        for column, pooled in own.items()
        if pooled.caveats
    ]
    return Sheet(name, title, header, rows, 1, notes)


def _corpus(result: Result) -> str:
    if result.dataset == "custom":
        return Path(result.corpus.partition(", ")[0]).name
    return _CORPORA.get(result.dataset, result.dataset)


def _model(study: Study) -> str:
    """With what sets it apart from other runs of the same model."""
    result = study.result
    rest = study.name.removeprefix(f"{marked(result.dataset, result.synthetic)}, {result.model}")
    return _MODELS.get(result.model, result.model) + rest


def _cells(study: Study) -> dict[_Column, Pooled]:
    cells: dict[_Column, Pooled] = {}
    for condition, partition, pooled in study.partitions:
        if pooled and partition != "dev":
            cells.setdefault(_column(condition, partition), pooled)
    return cells


def _column(condition: Condition, partition: str) -> _Column:
    settings, unit = condition.split_settings, condition.result.unit
    known = _PROTOCOLS.get(condition.split)
    parts = [known.format(Unit=unit.capitalize()) if known else condition.split]
    if partition in _GROUPS:
        parts.append(_GROUPS[partition].format(unit=unit))
    if "overlap" in settings:
        parts.append(f"{100 * settings['overlap']:g} % overlap")
    rest = {key: value for key, value in settings.items() if key not in ("by_overlap", "folds")}
    rest["seed"] = "/".join(map(str, condition.draws))
    if len(condition.folds) < (settings.get("folds") or 0):
        rest["fold"] = "/".join(map(str, condition.folds))
    words = tuple(f"split.{key}={value}" for key, value in sorted(rest.items()))
    return _Column(", ".join(parts), ", ".join(condition.extent), words)


def _heading(column: _Column, columns: Sequence[_Column]) -> str:
    """With what tells it from the other columns of the same title."""
    namesakes = [
        (other.extent, *other.settings) for other in columns if other.title == column.title
    ]
    details = filter(None, (column.extent, *column.settings))
    return ", ".join(
        [column.title, *(one for one in details if any(one not in n for n in namesakes))]
    )


def _text(pooled: Pooled | None, metric: Metric) -> str:
    if pooled is None:
        return UNDEFINED
    text = percent(pooled.rates[metric])
    if interval := pooled.interval(metric):
        text += f" [{percent(interval[0])}, {percent(interval[1])}]"
    return f"{text}*" if pooled.one_class else text


def _notes(studies: Sequence[Study], pools: Sequence[Pooled]) -> list[str]:
    conditions = [condition for study in studies for condition in study.conditions]
    counts = sorted({len({key.seed for key in condition.runs}) for condition in conditions})
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    value = "from one training seed" if counts == [1] else f"the mean over {seeds} training seeds"
    unit = studies[0].result.unit
    notes = [f"Each value is {value}, with its 95 % interval over {unit}s in brackets."]
    if any(pooled.sample.signers < MIN_SIGNERS for pooled in pools):
        notes.append(f"There is no interval with fewer than {MIN_SIGNERS} {unit}s.")
    if any("overlap" in condition.split_settings for condition in conditions):
        notes.append(f"Overlap is the share of test {unit}s who are also in training.")
    if any(pooled.one_class for pooled in pools):
        notes.append("* A test set has one class only, so this value cannot be compared.")
    return [*notes, *dict.fromkeys(note for one in conditions for note in one.result.split_notes)]
