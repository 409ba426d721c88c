"""The figures of one study. Each holds the caveats of its scores, since it is also a file."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import fill, shorten

import numpy as np
from matplotlib.figure import Figure

from signdet.analysis.conditions import Condition, Pooled, Study
from signdet.analysis.gaps import overlap_series
from signdet.core.errors import SigndetError
from signdet.core.recordings import stretches_of
from signdet.core.text import Footnotes, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.metrics import Decisions, worst
from signdet.report.contents import title_of
from signdet.report.plots import COLOURS, GREY, add_footnotes, canvas, styled, timeline, venn

log = logging.getLogger(__name__)

_WORST_RECORDINGS = 2


@dataclass(frozen=True)
class Drawing:
    kind: str  # accuracy, overlap, venn, signers or timeline
    caption: str
    figure: Figure


def draw(study: Study) -> Iterator[tuple[str, Drawing]]:
    """Every figure of the study, with its name, such as `venn-2`."""
    drawn: Counter[str] = Counter()
    for drawing in _drawings(study):
        drawn[drawing.kind] += 1
        yield f"{drawing.kind}-{drawn[drawing.kind]}", drawing


def _drawings(study: Study) -> Iterator[Drawing]:
    unit, mark = study.result.unit, marked("", study.result.synthetic, "synthetic data")
    metric, title = study.metric, title_of(study.metric)
    caption = (
        f"Test {METRIC_NAMES[metric]} with its 95 % interval over {unit}s. Grey marks show what "
        "always giving the same answer would score."
    )
    yield Drawing("accuracy", caption, _accuracy(study, f"{title} by condition{mark}"))
    for levels in overlap_series(study):
        caption = "Test set, dev set and training hours are fixed. Bars are 95 % intervals."
        figure = _overlap(levels, metric, f"{title} against overlap{mark}")
        yield Drawing("overlap", caption, figure)
    for condition in study.conditions:
        name, result = condition.name_of_first, condition.result
        figure = venn(result.statistics, fill(name + mark, 42), result.caveats.get("test", ()))
        yield Drawing("venn", f"The {unit}s in each partition of {name}.", figure)
    yield Drawing("signers", f"A dot is one test {unit}.", _signers(study, f"Each {unit}{mark}"))
    for condition in study.conditions:
        try:
            yield from _timelines(condition)
        except (SigndetError, OSError) as error:
            log.warning("No timelines for %s: %s", condition.name, error)


def _label(name: str, pooled: Pooled | None, footnotes: Footnotes, *notes: str) -> str:
    parts = [footnotes.mark(name, pooled.caveats if pooled else ())]
    if pooled and pooled.one_class:
        parts.append(f"one class: {pooled.one_class}")
    return fill("; ".join([*parts, *notes]), 30)


def _percent(share: float | None) -> float:
    """NaN is not drawn."""
    return np.nan if share is None else 100 * share


@styled()
def _accuracy(study: Study, title: str) -> Figure:
    rows = [(c, name, pooled) for c, name, pooled in study.partitions if pooled and name != "dev"]
    footnotes, labels = Footnotes(), []
    for condition, name, pooled in rows:
        subject = condition.name if name == "test" else f"{condition.name}, {name}"
        labels.append(_label(subject, pooled, footnotes, *pooled.time_notes))
    lines = max((len(label.splitlines()) for label in labels), default=1)
    figure, axes = canvas(5.2, 1 + 0.17 * max(lines, 2) * len(rows))
    for y, (_, name, pooled) in enumerate(rows):
        colour = COLOURS[name != "test"]
        if interval := pooled.interval(study.metric):
            axes.plot(100 * np.array(interval), [y, y], color=colour)
        face = "white" if pooled.one_class else colour
        axes.plot(_percent(pooled.rates[study.metric]), y, "o", color=colour, markerfacecolor=face)
        constant = _percent(pooled.constant_score(study.metric))
        axes.plot(constant, y, "|", color=GREY, markersize=9)
    axes.set_yticks(range(len(rows)), labels)
    axes.set(xlabel=f"{METRIC_NAMES[study.metric]}, %", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.suptitle(title, size=9)
    add_footnotes(figure, footnotes.lines)
    return figure


@styled()
def _overlap(levels: list[Condition], metric: Metric, title: str) -> Figure:
    figure, axes = canvas(5.2, 3)
    points = [(c.overlap, pooled) for c in levels if (pooled := c.pool("test"))]
    scores = [_percent(pooled.rates[metric]) for _, pooled in points]
    axes.plot([x for x, _ in points], scores, "o-", color=COLOURS[0])
    footnotes = Footnotes()
    for (x, pooled), score in zip(points, scores, strict=True):
        if pooled.caveats:
            letters = footnotes.mark("", pooled.caveats)
            axes.annotate(letters, (x, score), xytext=(3, -12), textcoords="offset points")
        if interval := pooled.interval(metric):
            axes.plot([x, x], 100 * np.array(interval), color=COLOURS[0], alpha=0.5)
    if lacking := next((pooled.one_class for _, pooled in points if pooled.one_class), ""):
        title += f"\none class: {lacking}"
    axes.set(xlabel=f"share of test {levels[0].result.unit}s also in training", title=title)
    axes.set_ylabel(f"{METRIC_NAMES[metric]}, %")
    axes.grid(axis="y", alpha=0.3)
    add_footnotes(figure, footnotes.lines)
    return figure


@styled()
def _signers(study: Study, title: str) -> Figure:
    count = len(study.conditions)
    figure, axes = canvas(5.2, 1 + 0.45 * count)
    for y, condition in enumerate(study.conditions):
        accuracies = [100 * accuracy for _, _, accuracy in condition.signer_accuracies()]
        spread = (np.arange(len(accuracies)) % 5 - 2) * 0.09
        axes.plot(accuracies, y + spread, "o", color=COLOURS[0], alpha=0.6, markersize=4)
    footnotes = Footnotes()
    labels = [_label(c.name, c.pool("test"), footnotes) for c in study.conditions]
    axes.set_yticks(range(count), labels)
    axes.set(xlabel="accuracy, %", ylim=(count - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.suptitle(title, size=9)
    add_footnotes(figure, footnotes.lines)
    return figure


def _timelines(condition: Condition) -> Iterator[Drawing]:
    result = condition.result
    for one in worst(condition.first.decisions("test"), _WORST_RECORDINGS):
        name, signer = one.recording.id, one.recording.signer or "nobody known"
        figure = recording_figure(one, result.synthetic, result.caveats.get("test", ()))
        yield Drawing("timeline", f"{condition.name}: recording {name} of {signer}.", figure)


def recording_figure(decisions: Decisions, synthetic: bool, caveats: Sequence[str]) -> Figure:
    """One recording's probabilities against its labels, with its accuracy in the title."""
    recording, shown = decisions.recording, np.full(len(decisions.scores.probabilities), np.nan)
    shown[decisions.index] = decisions.probabilities
    title = f"{shorten(recording.id, 50, placeholder='…')}: {percent(decisions.accuracy)} %"
    footnotes = Footnotes()
    figure = timeline(
        shown,
        decisions.scores.fps,
        stretches_of(recording.spans, "signing"),
        marked(footnotes.mark(title, caveats), synthetic, "synthetic data"),
        "labelled signing",
        stretches_of(recording.spans, "unlabelled"),
    )
    add_footnotes(figure, footnotes.lines)
    return figure
