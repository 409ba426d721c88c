"""The figures of one study. Each holds the caveats of its scores, since it is also a file."""

import logging
from collections.abc import Iterator, Sequence
from textwrap import fill, shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from signdet.analysis.conditions import Condition, Pool
from signdet.analysis.gaps import overlap_series
from signdet.analysis.studies import Study
from signdet.core.errors import SigndetError
from signdet.core.recordings import stretches_of
from signdet.core.text import Footnotes, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.metrics import Decisions, worst
from signdet.report.contents import title_of
from signdet.report.plots import COLOURS, GREY, add_footnotes, canvas, styled, timeline, venn

log = logging.getLogger(__name__)

_WORST_RECORDINGS = 2
Captioned = tuple[Figure, str]


def draw(study: Study) -> dict[str, Captioned]:
    """Every figure of the study by its name, such as `venn-2`."""
    by_kind = {
        "accuracy": [_accuracy(study)],
        "overlap": [_overlap(study, levels) for levels in overlap_series(study.conditions)],
        "venn": [_venn(study, condition) for condition in study.conditions],
        "signers": [_signers(study)],
        "timeline": [one for condition in study.conditions for one in _timelines(condition)],
    }
    return {
        f"{kind}-{number}": figure
        for kind, figures in by_kind.items()
        for number, figure in enumerate(figures, start=1)
    }


def _title(study: Study, text: str) -> str:
    return marked(text, study.result.synthetic, "synthetic data")


def _percent(share: float | None) -> float:
    """NaN is not drawn."""
    return np.nan if share is None else 100 * share


def _label(pool: Pool, footnotes: Footnotes, *notes: str) -> str:
    parts = [footnotes.mark(pool.name, pool.caveats)]
    if pool.one_class:
        parts.append(f"one class: {pool.one_class}")
    return fill("; ".join([*parts, *notes]), 30)


def _name_rows(axes: Axes, labels: Sequence[str], metric: Metric) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=f"{METRIC_NAMES[metric]}, %", ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)


@styled()
def _accuracy(study: Study) -> Captioned:
    pools = [pool for pool in study.scored if pool.partition != "dev"]
    metric, footnotes = study.metric, Footnotes()
    labels = [_label(pool, footnotes, *pool.time_notes) for pool in pools]
    lines = max((len(label.splitlines()) for label in labels), default=1)
    figure, axes = canvas(5.2, 1 + 0.17 * max(lines, 2) * len(pools))
    for y, pool in enumerate(pools):
        colour = COLOURS[pool.partition != "test"]
        if interval := pool.interval(metric):
            axes.plot(100 * np.array(interval), [y, y], color=colour)
        face = "white" if pool.one_class else colour
        axes.plot(_percent(pool.rates[metric]), y, "o", color=colour, markerfacecolor=face)
        axes.plot(_percent(pool.constant_score(metric)), y, "|", color=GREY, markersize=9)
    _name_rows(axes, labels, metric)
    figure.suptitle(_title(study, f"{title_of(metric)} by condition"), size=9)
    add_footnotes(figure, footnotes.lines)
    return figure, (
        f"Test {METRIC_NAMES[metric]} with its 95 % interval over {study.result.unit}s. Grey marks "
        "show what always giving the same answer would score."
    )


@styled()
def _overlap(study: Study, levels: list[Condition]) -> Captioned:
    pools = [pool for condition in levels if not (pool := condition.pool()).empty]
    metric, footnotes = study.metric, Footnotes()
    overlaps = [pool.condition.overlap for pool in pools]
    scores = [_percent(pool.rates[metric]) for pool in pools]
    figure, axes = canvas(5.2, 3)
    axes.plot(overlaps, scores, "o-", color=COLOURS[0])
    for pool, x, y in zip(pools, overlaps, scores, strict=True):
        if pool.caveats:
            letters = footnotes.mark("", pool.caveats)
            axes.annotate(letters, (x, y), xytext=(3, -12), textcoords="offset points")
        if interval := pool.interval(metric):
            axes.plot([x, x], 100 * np.array(interval), color=COLOURS[0], alpha=0.5)
    title = _title(study, f"{title_of(metric)} against overlap")
    if lacking := next((pool.one_class for pool in pools if pool.one_class), ""):
        title += f"\none class: {lacking}"
    axes.set(xlabel=f"share of test {study.result.unit}s also in training", title=title)
    axes.set_ylabel(f"{METRIC_NAMES[metric]}, %")
    axes.grid(axis="y", alpha=0.3)
    add_footnotes(figure, footnotes.lines)
    return figure, "Test set, dev set and training hours are fixed. Bars are 95 % intervals."


def _venn(study: Study, condition: Condition) -> Captioned:
    name, result = condition.name_of_first, condition.result
    figure = venn(result.statistics, fill(_title(study, name), 42), result.caveats.get("test", ()))
    return figure, f"The {result.unit}s in each partition of {name}."


@styled()
def _signers(study: Study) -> Captioned:
    pools, footnotes = [condition.pool() for condition in study.conditions], Footnotes()
    figure, axes = canvas(5.2, 1 + 0.45 * len(pools))
    for y, pool in enumerate(pools):
        accuracies = [100 * accuracy for _, _, accuracy in pool.signer_accuracies()]
        spread = (np.arange(len(accuracies)) % 5 - 2) * 0.09
        axes.plot(accuracies, y + spread, "o", color=COLOURS[0], alpha=0.6, markersize=4)
    _name_rows(axes, [_label(pool, footnotes) for pool in pools], "accuracy")
    figure.suptitle(_title(study, f"Each {study.result.unit}"), size=9)
    add_footnotes(figure, footnotes.lines)
    return figure, f"A dot is one test {study.result.unit}."


def _timelines(condition: Condition) -> Iterator[Captioned]:
    result = condition.result
    try:
        for one in worst(condition.first.decisions("test"), _WORST_RECORDINGS):
            name, signer = one.recording.id, one.recording.signer or "nobody known"
            figure = recording_figure(one, result.synthetic, result.caveats.get("test", ()))
            yield figure, f"{condition.name}: recording {name} of {signer}."
    except (SigndetError, OSError) as error:
        log.warning("No timelines for %s: %s", condition.name, error)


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
