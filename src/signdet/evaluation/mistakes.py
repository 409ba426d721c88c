"""A detector's mistakes as an annotator meets them: seconds to add and delete, and ends to move."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from signdet.core.text import UNDEFINED, columns
from signdet.evaluation.counts import Counts
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.formats.tables import write_table

MISTAKES = "mistakes.csv"
_HEADER = ("recording", "scored", "signing", "missed", "falsely marked", "start off", "end off")
_SHOWN = 20  # recordings in the terminal


@dataclass(frozen=True)
class Mistakes:
    recording: str
    counts: Counts
    starts: list[float]  # by how many seconds each predicted start is late
    ends: list[float]

    @classmethod
    def of(cls, decisions: Decisions) -> "Mistakes":
        """Where labelled and predicted stretches overlap in a chain, its outer ends are compared.

        An edge of the scored time is no boundary.
        """
        fps, frames = decisions.scores.fps, decisions.index[-1] + 2
        scored, true, found = np.zeros((3, frames), dtype=bool)
        scored[decisions.index], true[decisions.index] = True, decisions.signing
        found[decisions.index] = decisions.probabilities >= THRESHOLD
        chains = np.flatnonzero(np.diff(true | found, prepend=False)).reshape(-1, 2)
        shared = np.flatnonzero(true & found).searchsorted(chains)
        firsts, stops = chains[shared[:, 0] < shared[:, 1]].T
        (first, last), (our_first, our_last) = (
            (own[own.searchsorted(firsts)], own[own.searchsorted(stops) - 1])
            for own in map(np.flatnonzero, (true, found))
        )
        starts = (our_first - first)[scored[first - 1]] / fps
        ends = (our_last - last)[scored[last + 1]] / fps
        return cls(decisions.recording.id, decisions.counts(), starts.tolist(), ends.tolist())

    @property
    def cells(self) -> list[str]:
        counts, boundaries = self.counts, (self.starts, self.ends)
        seconds = counts.seconds, counts.signing, counts.miss, counts.false_alarm
        off = [f"{median(map(abs, own)):.2f}" if own else UNDEFINED for own in boundaries]
        return [self.recording, *(f"{one:.2f}" for one in seconds), *off]


def write_mistakes(path: Path, decisions: Iterable[Decisions]) -> None:
    header = [name.replace(" ", "_") for name in _HEADER]
    write_table(path, header, (Mistakes.of(one).cells for one in decisions))


def describe_mistakes(decisions: Iterable[Decisions]) -> str:
    """The recordings with most mistakes come first."""
    each = sorted(map(Mistakes.of, decisions), key=lambda m: m.counts.correct - m.counts.seconds)
    starts, ends = [s for one in each for s in one.starts], [e for one in each for e in one.ends]
    total = Mistakes(f"all {len(each)}", sum((one.counts for one in each), Counts()), starts, ends)
    rows = [one.cells for one in (each if len(each) == 1 else [*each[:_SHOWN], total])]
    lines = ["Mistakes on the test recordings, in seconds", columns(_HEADER, rows)]
    for name, own in (("start", starts), ("end", ends)):
        if own:
            early, late = sum(one < 0 for one in own), sum(one > 0 for one in own)
            lines.append(
                f"Of {len(own)} {name}(s), {early} are early and {late} late. The farthest is "
                f"{max(map(abs, own)):.2f} s off."
            )
    lines.append("'Start off' and 'end off' are medians, over the signing that was found.")
    return "\n".join(lines)
