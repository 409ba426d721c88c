"""`labels.csv`: `recording,start,end,label`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Literal

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LABELS, ROUNDING, Span
from signdet.formats.columns import rows_of_known, stretch_of
from signdet.formats.tables import Row, Table

COLUMNS = ("recording", "start", "end", "label")
SUBTITLES = "subtitles"  # in the column `source`
WEAK_LABELS = (
    "The labels are weak: they come from subtitles, whose times only roughly fit the signing."
)
WithoutLabels = Literal["not_signing", "leave_out"] | None  # what a recording with no label is


@dataclass(frozen=True)
class Labels:
    spans: tuple[Span, ...]
    origin: str  # of the span that ends last, for when it does not fit the recording
    weak: bool = False


def lacking_labels(origin: object, recordings: Collection[str], setting: str) -> SigndetError:
    return SigndetError(
        f"{origin}: {len(recordings)} recording(s) have no label ({some(recordings)}). If nobody "
        f"signs in them, add {setting}not_signing; if they are not annotated, {setting}leave_out."
    )


def read_labels(
    path: Path,
    known: Collection[str],
    known_from: object,
    wider: bool = False,
    aliases: Mapping[str, str] | None = None,
) -> dict[str, Labels]:
    """With `wider` the file may cover more recordings than are known."""
    rows: dict[str, list[tuple[Span, Row]]] = defaultdict(list)
    for name, row in rows_of_known(Table(path, COLUMNS, aliases=aliases), known, known_from, wider):
        label = row.text("label").casefold().replace("unlabeled", "unlabelled")
        if label not in LABELS:
            raise row.error(f"'label' is {row['label']!r}. Write one of {some(LABELS)}.")
        rows[name].append((Span(*stretch_of(row), label), row))
    return {name: _gather(labelled) for name, labelled in rows.items()}


def _gather(labelled: list[tuple[Span, Row]]) -> Labels:
    labelled.sort(key=lambda pair: pair[0])
    reach: dict[str, tuple[Span, Row]] = {}
    for span, row in labelled:
        for earlier, earlier_row in reach.values():
            # People do sign and speak at once, but `other` says that they do neither.
            clash = {earlier.label, span.label} in ({"other", "signing"}, {"other", "speaking"})
            if clash and min(earlier.end, span.end) - span.start > ROUNDING:
                raise row.error(
                    f"'{span.label}' overlaps '{earlier.label}' in row {earlier_row.line}. "
                    "Shorten one of them; time between rows is 'other' already."
                )
        if span.label not in reach or span.end > reach[span.label][0].end:
            reach[span.label] = span, row
    last = max(labelled, key=lambda pair: pair[0].end if isfinite(pair[0].end) else pair[0].start)
    weak = any(row["source"].casefold() == SUBTITLES for _, row in labelled)
    return Labels(tuple(span for span, _ in labelled), last[1].origin, weak)
