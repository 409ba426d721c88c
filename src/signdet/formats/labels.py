"""A recording's labels, the rule for time that nobody annotated, and `labels.csv`.

The rule is the same wherever the labels come from. Up to `LONGEST_PAUSE` without an annotation is a
pause, and so is not signing. A longer stretch may be a pause or unfinished work, and only the user
knows which. The time before the first and after the last annotation counts as one stretch, so it
makes no difference where in a recording the annotated part lies.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from pathlib import Path
from typing import Literal

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LABELS, ROUNDING, Span, fit_spans
from signdet.core.timeline import Stretch, intersect, subtract, total
from signdet.formats.columns import rows_of_known, stretch_of
from signdet.formats.tables import Row, Table

LONGEST_PAUSE = 10  # seconds
COLUMNS = ("recording", "start", "end", "label")
SUBTITLES = "subtitles"  # in the column `source`
WEAK_LABELS = (
    "The labels are weak: they come from subtitles, whose times only roughly fit the signing."
)
Rest = Literal["other", "unlabelled"] | None  # what unannotated time is; None if nobody has said
WithoutLabels = Literal["not_signing", "leave_out"] | None  # what a recording with no label is


@dataclass(frozen=True)
class Labels:
    """What a table, a tier or a subtitle file says about one recording."""

    spans: tuple[Span, ...]  # they may overlap, and an end of inf is the end of the recording
    origin: str  # the file or row to name if they do not fit the recording
    rest: Rest = None
    # Time that is no hole if it lies between two spans, as while a partner's signs are annotated.
    pauses: tuple[Stretch, ...] = ()
    weak: bool = False

    @property
    def end(self) -> float:
        """The last end that is given as a number."""
        return max((span.end for span in self.spans if isfinite(span.end)), default=0)

    @property
    def is_open_ended(self) -> bool:
        return not all(isfinite(span.end) for span in self.spans)

    def cut_at(self, end: float) -> "Labels":
        spans = (Span(min(span.start, end), min(span.end, end), span.label) for span in self.spans)
        return replace(self, spans=tuple(spans))

    def in_doubt(self, duration: float) -> list[Stretch]:
        """The unannotated stretches that the user has yet to explain."""
        if self.rest is not None:
            return []
        ends, holes = self._unannotated(duration)
        return sorted(holes + ends) if _is_long(ends) else holes

    def fitted(self, duration: float) -> tuple[Span, ...]:
        """The spans of a `Recording`. Time that is in doubt is unlabelled."""
        unlabelled = self.in_doubt(duration)
        if self.rest == "unlabelled":
            ends, holes = self._unannotated(duration)
            unlabelled = ends + holes
        return fit_spans([*self.spans, *spans_of(unlabelled, "unlabelled")], duration, self.origin)

    def _unannotated(self, duration: float) -> tuple[list[Stretch], list[Stretch]]:
        """The time before the first and after the last label, and the long holes between them."""
        uncovered = subtract([(0.0, duration)], ((span.start, span.end) for span in self.spans))
        labelled = [span for span in self.spans if span.label != "unlabelled"]
        if not labelled:
            return uncovered, []
        between = [(min(span.start for span in labelled), max(span.end for span in labelled))]
        holes = subtract(intersect(uncovered, between), self.pauses)
        return subtract(uncovered, between), [hole for hole in holes if _is_long([hole])]


def _is_long(stretches: Iterable[Stretch]) -> bool:
    return total(stretches) > LONGEST_PAUSE + 1e-6


def spans_of(stretches: Iterable[Stretch], label: str) -> list[Span]:
    return [Span(start, end, label) for start, end in stretches]


def rest_of(complete: bool, partial: bool) -> Rest:
    """The user's answer, from the two options that give it."""
    if complete and partial:
        raise SigndetError("The labels cannot be both complete and partial. Keep one of the two.")
    return "other" if complete else "unlabelled" if partial else None


def unannotated_question(in_doubt: Mapping[str, Sequence[Stretch]], option: str = "--{}") -> str:
    """'' if nothing is in doubt. `option` shows how this user types `complete` and `partial`."""
    places = [
        f"{name} ({some((f'{round(a, 1):g} to {round(b, 1):g} s' for a, b in stretches), 3)})"
        for name, stretches in in_doubt.items()
        if stretches
    ]
    if not places:
        return ""
    return (
        f"{len(places)} recording(s) have more than {LONGEST_PAUSE} s that nobody annotated: "
        f"{some(places)}. If that time is not signing, add {option.format('complete')}. If only "
        f"a part is annotated, add {option.format('partial')}: the rest is then unlabelled, and "
        "is used neither for training nor for scoring."
    )


def lacking_labels(origin: object, recordings: Collection[str], option: str) -> SigndetError:
    return SigndetError(
        f"{origin}: {len(recordings)} recording(s) have no label ({some(recordings)}). If nobody "
        f"signs in them, add {option}not_signing; if they are not annotated, {option}leave_out."
    )


def read_labels(
    path: Path,
    known: Collection[str],
    known_from: object,
    rest: Rest,
    wider: bool = False,
    aliases: Mapping[str, str] | None = None,
) -> dict[str, Labels]:
    """Read `labels.csv`. With `wider` it may cover more recordings than are known."""
    rows: dict[str, list[tuple[Span, Row]]] = defaultdict(list)
    for name, row in rows_of_known(Table(path, COLUMNS, aliases=aliases), known, known_from, wider):
        label = row.text("label").casefold().replace("unlabeled", "unlabelled")
        if label not in LABELS:
            raise row.error(f"'label' is {row['label']!r}. Write one of {some(LABELS)}.")
        rows[name].append((Span(*stretch_of(row), label), row))
    return {name: _labels_in(own, rest) for name, own in rows.items()}


def _labels_in(rows: list[tuple[Span, Row]], rest: Rest) -> Labels:
    rows.sort(key=lambda pair: pair[0])
    _refuse_contradictions(rows)
    _, last = max(rows, key=lambda pair: pair[0].end if isfinite(pair[0].end) else pair[0].start)
    weak = any(row["source"].casefold() == SUBTITLES for _, row in rows)
    return Labels(tuple(span for span, _ in rows), last.origin, rest, weak=weak)


def _refuse_contradictions(rows: Iterable[tuple[Span, Row]]) -> None:
    """People do sign and speak at once, but `other` says that they do neither."""
    latest: dict[str, tuple[Span, Row]] = {}  # for each label, the row so far that ends last
    for span, row in rows:
        for earlier, earlier_row in latest.values():
            clash = {earlier.label, span.label} in ({"other", "signing"}, {"other", "speaking"})
            if clash and min(earlier.end, span.end) - span.start > ROUNDING:
                raise row.error(
                    f"'{span.label}' overlaps '{earlier.label}' in row {earlier_row.line}. "
                    "Shorten one of them."
                )
        if span.label not in latest or span.end > latest[span.label][0].end:
            latest[span.label] = span, row
