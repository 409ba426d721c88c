"""The report's figures. Each holds the caveats of its scores, since it is also a file."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from signdet.analysis.comparison import Comparison
from signdet.analysis.conditions import Condition, Pool, Replicate
from signdet.analysis.gaps import Gap
from signdet.analysis.studies import Study
from signdet.core.recordings import stretches_of
from signdet.core.text import Footnotes, marked, percent
from signdet.evaluation.counts import METRIC_NAMES, Metric
from signdet.evaluation.metrics import Decisions
from signdet.report.contents import title_of
from signdet.report.paper import gap_text, p_cell
from signdet.report.plots import COLOURS, GREY, add_footnotes, canvas, styled, timeline, venn

_TIMELINES = 4
_NAMED_SIGNERS = 30  # in the figure of each signer
_LINES_OF_GAINS = 24  # in the figure of all gaps, which the models share
_LINE = 0.125  # inches, for a name
Captioned = tuple[Figure, str]


@styled()
def draw(study: Study) -> dict[str, Captioned]:
    """Every figure of the study by its name, such as `venn-2`."""
    worst = study.worst_recordings
    by_kind = {
        "accuracy": [_accuracy(study)],
        "overlap": [_overlap(study, levels) for levels in study.curves("overlap")],
        "learning": [_learning(study, curve) for curve in study.curves("train_signers")],
        "venn": [_venn(study, condition) for condition in study.conditions],
        "signers": [_signers(study)],
        "calibration": [_calibration(study)] if worst else [],
        "timeline": [_timeline(one["pool"], one["recording"]) for one in worst[:_TIMELINES]],
    }
    return {
        f"{kind}-{number}": figure
        for kind, figures in by_kind.items()
        for number, figure in enumerate(figures, start=1)
    }


@styled()
def draw_shared(comparison: Comparison) -> dict[str, Captioned]:
    """The figure of all studies' gaps, if any has one."""
    gaps, footnotes = comparison.main_gaps, Footnotes()
    if not gaps:
        return {}
    figure, axes = canvas(5.6, 1)
    top, room = 0.0, max(_LINES_OF_GAINS // len(gaps), 8)
    gains = [0, *(gain for _, gap in gaps for gain in gap.gains.values())]
    for name, gap in gaps:
        numbers = f"{footnotes.mark(gap_text(gap), gap.caveats)}, p = {p_cell(gap)}"
        heading = fill(f"{name}: {numbers.replace('= <', '< ')}", 75)
        box = {"facecolor": "white", "linewidth": 0, "pad": 1.5}
        along = axes.get_yaxis_transform()
        axes.text(0, top, heading, transform=along, va="top", size=8, weight="bold", bbox=box)
        top += 1.2 * len(heading.splitlines()) + 0.9
        axes.plot(gap.points_ci or [], [top] * len(gap.points_ci or []), color="black")
        axes.plot(gap.points, top, "D", color="black", markersize=5)
        if gap.difference:
            axes.plot(100 * gap.difference.value, top, "o", color="black", markerfacecolor="none")
        top = _gains(axes, gap, top, room, middle=(min(gains) + max(gains)) / 2) + 1
    axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    axes.set(ylim=(top, 0), yticks=[], xlabel=f"gap in {METRIC_NAMES[comparison.metric]}, points")
    axes.spines["left"].set_visible(False)
    figure.set_figheight(0.5 + _LINE * top)
    add_footnotes(figure, footnotes.lines)
    unit = gaps[0][1].unit
    caption = (
        "The diamond is the gap by time, with its 95 % interval. The ring is the average "
        f"{unit}'s gap, which p tests. A dot is the gain or loss of one {unit} in both tests."
    )
    return {"gaps-1": (figure, caption)}


def _gains(axes: Axes, gap: Gap, top: float, room: int, middle: float) -> float:
    """A dot for each person below `top`, in the order of their gains. Returns where they end.

    A name takes one of the `room` lines. If they are too few, only the two ends are named.
    """
    people = sorted(gap.gains, key=lambda who: -gap.gains[who])
    gains, ranks = np.array([gap.gains[who] for who in people]), np.arange(len(people))
    has_name = (np.minimum(ranks, ranks[::-1]) <= room // 6) | (len(people) <= room)
    lines = np.where(has_name, 1, (room - has_name.sum()) / max((~has_name).sum(), 1))
    places = top + 0.5 + np.cumsum(lines) - lines / 2
    colours = np.select([gains > 0, gains < 0], COLOURS[:2], GREY)
    axes.scatter(gains, places, np.where(has_name, 14, 5), colours, linewidths=0)
    for rank in ranks[has_name]:
        offset, side = (-4, "right") if gains[rank] > middle else (4, "left")
        name, dot = _short(people[rank]), (gains[rank], places[rank])
        axes.annotate(name, dot, (offset, -2.5), textcoords="offset points", ha=side, size=7)
    return top + 0.5 + float(lines.sum())


def _short(name: str, most: int = 30) -> str:
    """Ids often differ only at their end, so the middle is what is cut."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 :]}"


def _title(study: Study, text: str) -> str:
    return marked(text, study.result.synthetic, "synthetic data")


def _percent(share: float | None) -> float:
    """NaN is not drawn."""
    return np.nan if share is None else 100 * share


def _label(pool: Pool, footnotes: Footnotes, note: str = "") -> str:
    lacking = pool.one_class and f"one class: {pool.one_class}"
    parts = [footnotes.mark(pool.name, pool.caveats), lacking, note]
    return fill("; ".join(filter(None, parts)), 30)


def _name_rows(axes: Axes, labels: Sequence[str], metric: Metric) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel=f"{METRIC_NAMES[metric]}, %", ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)


def _accuracy(study: Study) -> Captioned:
    pools, metric, footnotes = study.tests, study.metric, Footnotes()
    labels = [_label(pool, footnotes, pool.time_note) for pool in pools]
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


def _overlap(study: Study, levels: dict[Pool, float]) -> Captioned:
    label = f"share of test {study.result.unit}s also in training"
    figure = _curve(study, levels, "against overlap", label)
    return figure, "Test set, dev set and training hours are fixed. Bars are 95 % intervals."


def _learning(study: Study, sizes: dict[Pool, float]) -> Captioned:
    *_, largest = sizes
    figure = _curve(study, sizes, f"on {largest.name}", f"{study.result.unit}s in training")
    figure.axes[0].locator_params("x", integer=True)
    return figure, "The learning curve. Dev and test are fixed. Bars are 95 % intervals."


def _curve(study: Study, places: dict[Pool, float], what: str, label: str) -> Figure:
    pools, xs, metric, footnotes = list(places), list(places.values()), study.metric, Footnotes()
    scores = [_percent(pool.rates[metric]) for pool in pools]
    figure, axes = canvas(5.2, 3)
    axes.plot(xs, scores, "o-", color=COLOURS[0])
    for pool, x, y in zip(pools, xs, scores, strict=True):
        if pool.caveats:
            letters = footnotes.mark("", pool.caveats)
            axes.annotate(letters, (x, y), xytext=(3, -12), textcoords="offset points")
        if interval := pool.interval(metric):
            axes.plot([x, x], 100 * np.array(interval), color=COLOURS[0], alpha=0.5)
    title = _title(study, f"{title_of(metric)} {what}")
    if lacking := next((pool.one_class for pool in pools if pool.one_class), ""):
        title += f"\none class: {lacking}"
    axes.set(xlabel=label, ylabel=f"{METRIC_NAMES[metric]}, %", title=title)
    axes.grid(axis="y", alpha=0.3)
    add_footnotes(figure, footnotes.lines)
    return figure


def _venn(study: Study, condition: Condition) -> Captioned:
    name, result = condition.name_of_first, condition.result
    figure = venn(result.statistics, fill(_title(study, name), 42), result.caveats.get("test", ()))
    return figure, f"The {result.unit}s in each partition of {name}."


def _signers(study: Study) -> Captioned:
    pools, unit = study.whole_tests, study.result.unit
    scores = [{who: 100 * right for who, _, right in pool.signer_accuracies()} for pool in pools]
    everyone = sorted({who for own in scores for who in own})
    everyone.sort(key=lambda who: min(own.get(who, 100) for own in scores))
    shown, footnotes = everyone[:_NAMED_SIGNERS], Footnotes()
    figure, axes = canvas(5.2, 1 + 0.15 * (len(shown) + len(pools)))
    for pool, own, style in zip(pools, scores, _styles(), strict=False):
        accuracies = [own.get(who, np.nan) for who in shown]
        axes.plot(accuracies, range(len(shown)), ls="", label=_label(pool, footnotes), **style)
    _name_rows(axes, list(map(_short, shown)), "accuracy")
    axes.grid(axis="y", alpha=0.3)
    which = f"The {len(shown)} worst of {len(everyone)} {unit}s"
    axes.set_title(_title(study, which if shown != everyone else f"Each {unit}"))
    _add_legend(figure, footnotes)
    return figure, f"Test accuracy in each condition, with the worst {unit} first."


def _calibration(study: Study) -> Captioned:
    figure, axes = canvas(5.2, 3)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    footnotes, styles = Footnotes(), _styles()
    for pool in study.whole_tests:
        if pool.errors:
            bins, label = pd.DataFrame(pool.errors["calibration"]), _label(pool, footnotes)
            axes.plot(bins["probability"], bins["signing_share"], label=label, **next(styles))
    axes.set(xlabel="probability", ylabel="share of signing", title=_title(study, "Calibration"))
    _add_legend(figure, footnotes)
    return figure, "On the grey line, a probability is the share of such time that is signing."


def _styles() -> Iterator[dict[str, Any]]:
    for colour, marker in zip(cycle(COLOURS), cycle("os^Dv")):
        yield {"color": colour, "marker": marker, "markersize": 4.5, "markerfacecolor": "none"}


def _add_legend(figure: Figure, footnotes: Footnotes) -> None:
    figure.axes[0].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=7)
    add_footnotes(figure, footnotes.lines)


def _timeline(pool: Pool, name: str) -> Captioned:
    """From the run that did neither best nor worst on it."""
    tests = pool.outcomes.xs(name, level="recording").droplevel("signer")
    ranked = (tests["wrong"] / tests["seconds"]).sort_values(kind="stable").index
    key = Replicate(*ranked[(len(ranked) - 1) // 2])
    run, (decisions,) = pool.condition.runs[key], pool.condition.decisions(key, [name], "test")
    figure = recording_figure(decisions, run.result.synthetic, run.result.caveats.get("test", ()))
    return figure, f"{pool.name}: recording {name}, with seed {run.result.seed}."


def recording_figure(decisions: Decisions, synthetic: bool, caveats: Sequence[str]) -> Figure:
    """One recording's probabilities against its labels, with its accuracy in the title."""
    recording, shown = decisions.recording, np.full(len(decisions.scores.probabilities), np.nan)
    shown[decisions.index] = decisions.probabilities
    who = f" of {_short(recording.signer, 20)}" if recording.signer else ""
    title = f"{_short(recording.id)}{who}: {percent(decisions.accuracy)} %"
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
