"""Other software's predictions as CSV: segments of signing, or a probability for each frame."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isclose, nan
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES, MAX_PREDICTION_ROWS, check_length
from signdet.core.recordings import Recording, Span, fit_spans
from signdet.core.timeline import frames_in
from signdet.evaluation.scores import THRESHOLD, OnDemand, Scores
from signdet.formats.columns import rows_of_known, stretch_of
from signdet.formats.tables import Row, Table, column_key, write_table

SEGMENT_FPS = 100  # segments are scored on a grid of 10 ms
_LENGTH_SLACK = 0.75  # frames: enough for a rounded duration, too little for a dropped frame
_DECISIONS = ("prob", "prediction", "predicted", "pred", "signing", "is_signing")
_WORDS = {
    **dict.fromkeys(("signing", "true", "yes", "1", "1.0"), 1.0),
    **dict.fromkeys(("speaking", "other", "not signing", "false", "no", "0", "0.0"), 0.0),
    **dict.fromkeys(("", "unlabelled", "nan", "na"), nan),
}
Window = tuple[float, float, float]  # start, end and the probability of signing


def read_predictions(
    path: Path,
    recordings: Mapping[str, Recording],
    rates: Mapping[str, float | None],
    aliases: Mapping[str, str] | None = None,
    column: str | None = None,
) -> tuple[Mapping[str, Scores], bool]:
    """The scores of the recordings that have rows, and whether the rows list only signing.

    `column` is the one with the probabilities, if the user named it.
    """
    named = {"probability": column_key(column)} if column else {}
    table = Table(path, ["recording"], MAX_PREDICTION_ROWS, {**(aliases or {}), **named})
    if named and named["probability"] not in map(column_key, table.header):
        raise SigndetError(
            f"{path}: has no column {column!r}. Give --prediction-column one of "
            f"{some(map(repr, table.header), 30)}."
        )
    if "frame" in table and (column := _probability_column(table)):
        return _from_frames(table, column, recordings, rates), False
    if "start" in table and "end" in table:
        return _from_segments(table, recordings)
    raise SigndetError(
        f"{path}: needs the columns recording,start,end or recording,frame,probability, but it has "
        f"{some(map(repr, table.header), 30)}. Name yours with --start-column and --end-column, "
        "or with --prediction-column."
    )


def _probability_column(table: Table) -> str | None:
    if "probability" in table:
        return "probability"
    found = [column for column in _DECISIONS if column in table]
    if len(found) > 1:
        raise SigndetError(f"{table.path}: has {some(found)}. Name one of them 'probability'.")
    return found[0] if found else None


def _probability(row: Row, column: str) -> float:
    """NaN for an empty cell, which is no decision."""
    if (word := row[column].casefold()) in _WORDS:
        return _WORDS[word]
    if (value := row.number(column)) > 1:
        raise row.error(f"'{column}' is {row[column]}. Write a number from 0 to 1.")
    return value


def segment_scores(recording: Recording, windows: Sequence[Window], rest: float = 0) -> Scores:
    """Where windows overlap, their mean counts; where there is none, `rest`."""
    sums, counts = np.zeros((2, frames_in(0, recording.duration, SEGMENT_FPS)[1]), np.float32)
    for start, end, probability in windows:
        frames = slice(*frames_in(start, min(end, recording.duration), SEGMENT_FPS))
        sums[frames] += probability
        counts[frames] += 1
    return Scores(SEGMENT_FPS, np.divide(sums, counts, np.full_like(sums, rest), where=counts > 0))


def _from_segments(
    table: Table, recordings: Mapping[str, Recording]
) -> tuple[Mapping[str, Scores], bool]:
    column = _probability_column(table)
    if column is None:
        _refuse_unread_decisions(table)
    windows: dict[str, list[Window]] = defaultdict(list)
    reach: dict[str, float] = {}
    for name, row in rows_of_known(table, recordings, "the table", wider=True):
        own, label = windows[name], row["label"].casefold()
        if label not in _WORDS:
            raise row.error(f"'label' is {row['label']!r}. Write signing, or drop the column.")
        if not (row["start"] or row["end"]):
            continue
        start, end = stretch_of(row)
        if end > recordings[name].duration:
            fit_spans([Span(start, end, "signing")], recordings[name].duration, row.origin)
        reach[name] = max(reach.get(name, 0), end / max(recordings[name].duration, 1e-9))
        probability = _probability(row, column) if column else _WORDS[label or "signing"]
        if column and label and (probability >= THRESHOLD) != (_WORDS[label] == 1):
            raise row.error(f"'label' and '{column}' disagree. Drop one of the two columns.")
        if column or probability != 0:  # among labels, time without a row is not signing anyway
            own.append((start, end, probability))
    refuse_milliseconds(table.path, reach.values())
    # A table that also rejects windows has decided nothing about the time between them.
    only_signing = not column or all(w[2] >= THRESHOLD for own in windows.values() for w in own)
    rest = 0 if only_signing else nan
    makers = {n: partial(segment_scores, recordings[n], own, rest) for n, own in windows.items()}
    return OnDemand(makers), only_signing


def _refuse_unread_decisions(table: Table) -> None:
    """Every row would count as signing, although a column may say that some are not."""
    others = set(table.columns) - {"recording", "start", "end", "label", "seconds", "duration"}
    lowest = dict.fromkeys(others, 1.0)
    for row in table if others else ():
        for column in list(lowest):
            try:
                lowest[column] = min(lowest[column], _probability(row, column))
            except SigndetError:
                del lowest[column]
    if doubtful := sorted(column for column, value in lowest.items() if value < THRESHOLD):
        raise SigndetError(
            f"{table.path}: the column {some(map(repr, doubtful))} may say which rows are signing. "
            "If it does, name it 'probability'; if every row is signing, drop it."
        )


def refuse_milliseconds(path: Path, reaches: Collection[float]) -> None:
    """`reaches` says how far into each recording the rows go, as a share of its length."""
    if reaches and 0 < max(reaches) <= 0.00102:
        raise SigndetError(
            f"{path}: all its rows lie in the first thousandth of their recordings, so the table "
            "seems to be in milliseconds. Give all times in seconds. If they are, add a row with "
            "the label 'other' for the rest of a recording."
        )


@dataclass
class _Frames:
    fps: float | None
    numbers: array = field(default_factory=lambda: array("i"))
    values: array = field(default_factory=lambda: array("d"))


def _from_frames(
    table: Table,
    column: str,
    recordings: Mapping[str, Recording],
    rates: Mapping[str, float | None],
) -> dict[str, Scores]:
    found: dict[str, _Frames] = {}
    for name, row in rows_of_known(table, recordings, "the table", wider=True):
        if name not in found:
            found[name] = _Frames(one_rate(row, rates[name]))
        number = row.number("frame")
        if not number.is_integer() or number >= MAX_FRAMES:
            raise row.error(
                f"'frame' is {row['frame']}. Write a whole number below {MAX_FRAMES:,}."
            )
        found[name].numbers.append(int(number))
        found[name].values.append(_probability(row, column))
    return {name: _checked(table.path, recordings[name], found.pop(name)) for name in list(found)}


def one_rate(row: Row, given: float | None) -> float | None:
    """The row's frame rate, which must not contradict one that was given elsewhere."""
    stated = row.optional_number("fps")
    if stated is not None and given is not None and not isclose(stated, given, rel_tol=1e-3):
        raise row.error(f"'fps' is {stated:g}, but --fps or the table says {given:g}. Keep one.")
    return given if stated is None else stated


def _checked(path: Path, recording: Recording, frames: _Frames) -> Scores:
    if frames.fps is None:
        raise SigndetError(f"{path}: has frames, but no frame rate. Give --fps, or a column 'fps'.")
    count, expected = len(frames.numbers), recording.duration * frames.fps
    check_length(path, count, frames.fps)
    if abs(count - expected) > _LENGTH_SLACK:
        raise SigndetError(
            f"{path}: has {count} frames for {recording.id}, but its {recording.duration:g} s at "
            f"{frames.fps:g} fps are {expected:.0f}. Give every frame a row, at that rate."
        )
    order = np.argsort(frames.numbers)
    if not np.array_equal(np.array(frames.numbers)[order], np.arange(count)):
        raise SigndetError(
            f"{path}: the frames of {recording.id} are not numbered 0 to {count - 1}, each once. "
            "Count from 0."
        )
    return Scores(frames.fps, np.array(frames.values)[order])


def write_predictions(
    path: Path, scores: Mapping[str, Scores], recordings: Mapping[str, Recording]
) -> None:
    """The probability is empty where nothing was decided."""

    def rows() -> Iterator[tuple[object, ...]]:
        for name, own in scores.items():
            count = round(recordings[name].duration * own.fps)
            values = np.append(own.probabilities, nan)[: max(count, len(own.probabilities))]
            for frame, value in enumerate(values.tolist()):
                yield name, frame, "" if np.isnan(value) else f"{value:.9g}", own.fps

    write_table(path, ("recording", "frame", "probability", "fps"), rows())
