"""The figures of one study."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import fill, shorten

import numpy as np
from matplotlib.figure import Figure

from signdet.analysis.conditions import Condition, Study
from signdet.analysis.gaps import overlap_series
from signdet.core.errors import SigndetError
from signdet.core.recordings import stretches_of
from signdet.core.text import marked, percent
from signdet.evaluation.metrics import Decisions, worst_first
from signdet.report.plots import COLOURS, GREY, canvas, styled, timeline, venn

log = logging.getLogger(__name__)

_WORST_RECORDINGS = 2


@dataclass(frozen=True)
class Drawing:
    kind: str  # accuracy, overlap, venn, signers or timeline
    caption: str
    figure: Figure


def draw(study: Study) -> Iterator[tuple[str, Drawing]]:
    """Each with its name, such as `venn-2`."""
    drawn: Counter[str] = Counter()
    for drawing in _drawings(study):
        drawn[drawing.kind] += 1
        yield f"{drawing.kind}-{drawn[drawing.kind]}", drawing


def _drawings(study: Study) -> Iterator[Drawing]:
    unit, mark = study.result.unit, marked("", study.result.synthetic, "synthetic data")
    caption = (
        f"Test accuracy with its 95 % interval over {unit}s. Grey marks are the majority class."
    )
    yield Drawing("accuracy", caption, _accuracy(study, f"Accuracy by condition{mark}"))
    for levels in overlap_series(study):
        caption = "Test set, dev set and training hours are fixed. Bars are 95 % intervals."
        yield Drawing("overlap", caption, _overlap(levels, f"Accuracy against overlap{mark}"))
    for condition in study.conditions:
        figure = venn(condition.result.statistics, fill(condition.name + mark, 42))
        yield Drawing("venn", f"The {unit}s in each partition of {condition.name}.", figure)
    yield Drawing("signers", f"A dot is one test {unit}.", _signers(study, f"Each {unit}{mark}"))
    for condition in study.conditions:
        try:
            yield from _timelines(condition)
        except (SigndetError, OSError) as error:
            log.warning("No timelines for %s: %s", condition.name, error)


@styled()
def _accuracy(study: Study, title: str) -> Figure:
    rows = [(c, name, pooled) for c, name, pooled in study.partitions if pooled and name != "dev"]
    figure, axes = canvas(5.2, 1 + 0.34 * len(rows))
    for y, (_, name, pooled) in enumerate(rows):
        colour = COLOURS[name != "test"]
        if pooled.interval:
            axes.plot(100 * np.array(pooled.interval), [y, y], color=colour)
        axes.plot(100 * (pooled.rates["accuracy"] or 0), y, "o", color=colour)
        axes.plot(100 * (pooled.rates["majority_baseline"] or 0), y, "|", color=GREY, markersize=9)
    names = [c.name if name == "test" else f"{c.name}, {name}" for c, name, _ in rows]
    names = ["; ".join([name, *row[2].caveats]) for name, row in zip(names, rows, strict=True)]
    axes.set_yticks(range(len(rows)), [fill(name, 30) for name in names])
    axes.set(xlabel="accuracy, %", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.suptitle(title, size=9)
    return figure


@styled()
def _overlap(levels: list[Condition], title: str) -> Figure:
    figure, axes = canvas(5.2, 3)
    points = [(c.overlap, pooled) for c in levels if (pooled := c.pool("test"))]
    accuracies = [100 * (pooled.rates["accuracy"] or 0) for _, pooled in points]
    axes.plot([x for x, _ in points], accuracies, "o-", color=COLOURS[0])
    for x, pooled in points:
        if pooled.interval:
            axes.plot([x, x], 100 * np.array(pooled.interval), color=COLOURS[0], alpha=0.5)
    unit = levels[0].result.unit
    axes.set(xlabel=f"share of test {unit}s also in training", ylabel="accuracy, %", title=title)
    axes.grid(axis="y", alpha=0.3)
    return figure


@styled()
def _signers(study: Study, title: str) -> Figure:
    count = len(study.conditions)
    figure, axes = canvas(5.2, 1 + 0.45 * count)
    for y, condition in enumerate(study.conditions):
        accuracies = [100 * accuracy for _, _, accuracy in condition.signer_accuracies()]
        spread = (np.arange(len(accuracies)) % 5 - 2) * 0.09
        axes.plot(accuracies, y + spread, "o", color=COLOURS[0], alpha=0.6, markersize=4)
    axes.set_yticks(range(count), [fill(condition.name, 30) for condition in study.conditions])
    axes.set(xlabel="accuracy, %", ylim=(count - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    figure.suptitle(title, size=9)
    return figure


def _timelines(condition: Condition) -> Iterator[Drawing]:
    for one in worst_first(condition.first.decisions("test"))[:_WORST_RECORDINGS]:
        name, signer = one.recording.id, one.recording.signer or "nobody known"
        figure = recording_figure(one, condition.result.synthetic)
        yield Drawing("timeline", f"{condition.name}: recording {name} of {signer}.", figure)


def recording_figure(decisions: Decisions, synthetic: bool) -> Figure:
    recording, shown = decisions.recording, np.full(len(decisions.scores.probabilities), np.nan)
    shown[decisions.index] = decisions.probabilities
    title = f"{shorten(recording.id, 50, placeholder='…')}: {percent(decisions.accuracy)} %"
    return timeline(
        shown,
        decisions.scores.fps,
        stretches_of(recording.spans, "signing"),
        marked(title, synthetic, "synthetic data"),
        "labelled signing",
        stretches_of(recording.spans, "unlabelled"),
    )
