"""`by_time`: for a corpus of one or two people. Every recording is in all three partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Len

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.formats.columns import PARTITIONS
from signdet.splits.base import Excerpt, Ratio, Split, gather, shares_of, time_at_share


@dataclass(frozen=True, kw_only=True)
class ByTime:
    """Train has the start of each recording's labelled time, dev the middle and test the end."""

    ratios: Annotated[Sequence[Ratio | Literal[0]], Len(3, 3)]

    def __post_init__(self) -> None:
        if not all(self.ratios[:2]):
            raise SigndetError(f"split.ratios is {self.ratios}. Only the last, of test, may be 0.")

    def split(self, recordings: Sequence[Recording]) -> Split:
        assigned = (pair for recording in recordings for pair in self._cut(recording))
        return Split(gather(assigned))

    def _cut(self, recording: Recording) -> Iterator[tuple[Excerpt, str]]:
        shares = np.cumsum(shares_of(self.ratios))[: 2 if self.ratios[2] else 1]
        cuts = [time_at_share(recording.labelled(), share) for share in shares]
        edges = [0.0, *cuts, recording.duration]
        for number, partition in enumerate(PARTITIONS[: len(edges) - 1]):
            yield Excerpt(recording.id, edges[number], edges[number + 1]), partition
