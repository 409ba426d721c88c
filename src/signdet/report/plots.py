"""Drawings that several commands share. Nothing here needs a screen or touches pyplot."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from textwrap import wrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Circle

from signdet.core.errors import SigndetError
from signdet.core.text import Footnotes
from signdet.core.timeline import Stretch
from signdet.splits.audit import Audit

COLOURS = ("#0072b2", "#d55e00", "#009e73")  # distinct with any kind of colour vision
GREY = "#6b7280"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a signer's name is text, whatever signs it holds
    "svg.fonttype": "none",
    "svg.hashsalt": "signdet",
    "pdf.fonttype": 42,
}
_PLOTTED_POINTS = 1500
_REGIONS = {  # where the Venn diagram has each count
    ("train",): (-0.95, 0.5),
    ("dev",): (0.95, 0.5),
    ("test",): (0, -1.05),
    ("train", "dev"): (0, 0.72),
    ("train", "test"): (-0.6, -0.35),
    ("dev", "test"): (0.6, -0.35),
    ("train", "dev", "test"): (0, 0),
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Glyph .* missing")
        yield


class _NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Without this, a notebook shows a figure only after pyplot has been used."""
        return render(self, "png")


def canvas(width: float, height: float) -> tuple[Figure, Axes]:
    figure = _NotebookFigure((width, height), layout="constrained")
    return figure, figure.add_subplot()


@styled()
def laid_out(figure: Figure) -> Figure:
    """For good. A figure that keeps its layout engine is drawn twice for each file."""
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    return figure


@styled()
def render(figure: Figure, kind: str) -> bytes:
    """As PDF, SVG or PNG, with no date, so that the same figure gives the same bytes."""
    undated = {
        "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
        "pdf": {"CreationDate": None},
    }
    output = BytesIO()
    figure.savefig(output, format=kind, dpi=150, metadata=undated.get(kind))
    return output.getvalue()


def kind_of(path: Path) -> str:
    if path.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise SigndetError(f"{path}: is no kind of figure. End its name in .pdf, .svg or .png.")
    return path.suffix.lower()[1:]


@styled()
def add_footnotes(figure: Figure, notes: Sequence[str]) -> None:
    """Below the figure, which grows to hold them."""
    lines = [line for note in notes for line in wrap(note, int(17 * figure.get_figwidth()))]
    if not lines:
        return
    added = 0.06 + 0.12 * len(lines)  # inches
    figure.set_figheight(figure.get_figheight() + added)
    figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=7)
    share = added / figure.get_figheight()
    for legend in figure.legends:
        legend.set_bbox_to_anchor((0, share, 1, 1 - share))


@styled()
def venn(audit: Audit, title: str, caveats: Sequence[str] = ()) -> Figure:
    """The number of signers in each region. Areas are not to scale.

    A shared region shows 0 only if that is certain. The caveats are those of the test set.
    """
    sizes: dict[tuple[str, ...], int]
    sizes = {(name,): size.signers for name, size in audit.partitions.items()}
    sizes |= {overlap.partitions: overlap.signers for overlap in audit.overlaps}
    figure, axes = canvas(3.3, 3.3)
    circles = {"train": (-0.52, 0.3), "dev": (0.52, 0.3), "test": (0, -0.6)}
    for (name, (x, y)), colour in zip(circles.items(), COLOURS, strict=True):
        if (name,) in sizes:
            axes.add_patch(Circle((x, y), 1, facecolor=colour + "33", edgecolor=colour))
            place: tuple[float, float] = (2 * x, 1.45) if y > 0 else (0, -1.82)
            axes.text(*place, f"{name} ({sizes[name,]})", ha="center", color=colour, weight="bold")
    footnotes = Footnotes()
    for region, place in _REGIONS.items():
        if any((name,) not in sizes for name in region):
            continue
        wider = [among for among in _REGIONS if set(region) <= set(among) and among in sizes]
        only = sum((-1) ** (len(among) - len(region)) * sizes[among] for among in wider)
        text = str(only)
        if len(region) > 1 and only == 0 and (audit.undecided or region not in sizes):
            text = footnotes.mark("?", ["Unknown signers could hide an overlap."])
        axes.text(*place, text, ha="center", va="center", size=11)
    title = footnotes.mark(title, caveats)
    axes.set(xlim=(-1.7, 1.7), ylim=(-1.95, 1.7), aspect="equal", title=title)
    axes.set_axis_off()
    add_footnotes(figure, footnotes.lines)
    return figure


@styled()
def timeline(
    probabilities: np.ndarray,
    fps: float,
    signing: Sequence[Stretch],
    title: str,
    meaning: str,
    unlabelled: Sequence[Stretch] = (),
) -> Figure:
    """The probability of signing over time. `signing` is shaded, and `meaning` is its legend."""
    figure, axes = canvas(5.2, 1.6)
    for stretches, colour, label in (
        (signing, COLOURS[2], meaning),
        (unlabelled, GREY, "unlabelled"),
    ):
        if stretches:
            bars = [(start, end - start) for start, end in stretches]
            axes.broken_barh(bars, (0, 1), color=colour + "40", linewidth=0, label=label)
    step = -(-len(probabilities) // _PLOTTED_POINTS)  # a long recording is drawn as local means
    starts = np.arange(0, len(probabilities), step)
    edges = np.append(starts, len(probabilities))
    means = np.add.reduceat(probabilities, starts) / np.diff(edges)
    axes.stairs(means, edges / fps, baseline=None, color=COLOURS[0], label="probability")
    axes.set(xlim=(0, edges[-1] / fps), ylim=(-0.03, 1.03), yticks=[0, 0.5, 1], title=title)
    axes.set_xlabel("seconds", loc="left")
    figure.legend(loc="lower right", ncols=3, frameon=False, borderaxespad=0, fontsize=8)
    return figure
