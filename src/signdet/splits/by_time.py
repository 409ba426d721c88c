"""`by_time`: for a corpus of one or two people. Every recording is in all three partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from signdet.core.recordings import Recording
from signdet.formats.columns import PARTITIONS
from signdet.splits.base import Excerpt, Ratios, Split, gather, shares_of


@dataclass(frozen=True, kw_only=True)
class ByTime:
    """Train has the start of each recording's labelled time, dev the middle and test the end."""

    ratios: Ratios

    def split(self, recordings: Sequence[Recording]) -> Split:
        assigned = (pair for recording in recordings for pair in self._cut(recording))
        return Split(gather(assigned))

    def _cut(self, recording: Recording) -> Iterator[tuple[Excerpt, str]]:
        starts, ends = np.array(recording.labelled()).T
        reached = np.cumsum(ends - starts)  # the labelled seconds up to each end
        wanted = np.cumsum(shares_of(self.ratios))[:-1] * reached[-1]
        inside = np.searchsorted(reached, wanted)
        cuts = (ends[inside] - (reached[inside] - wanted)).round(6).tolist()
        edges = [0.0, *cuts, recording.duration]
        for number, partition in enumerate(PARTITIONS):
            yield Excerpt(recording.id, edges[number], edges[number + 1]), partition
