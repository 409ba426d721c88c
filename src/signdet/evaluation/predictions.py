"""Other software's predictions as CSV: segments of signing, or a probability for each frame."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import nan
from pathlib import Path

import numpy as np

from signdet.errors import SigndetError
from signdet.evaluation.scores import Scores
from signdet.formats.columns import stretch_of, unknown_recording
from signdet.formats.tables import Row, Table, write_table
from signdet.limits import MAX_FRAMES, MAX_PREDICTION_ROWS, check_length
from signdet.recordings import LABELS, Recording, Span, fit_spans
from signdet.timeline import frames_in

SEGMENT_FPS = 100  # segments are scored on a grid of 10 ms
_LENGTH_SLACK = 0.75  # frames: enough for a rounded duration, too little for a dropped frame


def read_predictions(
    path: Path, recordings: Mapping[str, Recording], rates: Mapping[str, float | None]
) -> tuple[dict[str, Scores], bool]:
    """The scores of the recordings that have rows, and whether the rows were segments."""
    table = Table(path, ["recording"], MAX_PREDICTION_ROWS)
    if "frame" in table and "probability" in table:
        return _from_frames(table, recordings, rates), False
    if "start" in table and "end" in table:
        return _from_segments(table, recordings), True
    raise SigndetError(
        f"{path}: needs the columns recording,start,end or recording,frame,probability."
    )


def _named(table: Table, recordings: Mapping[str, Recording]) -> Iterator[tuple[str, Row]]:
    for row in table:
        name = row.text("recording")
        if name not in recordings:
            raise unknown_recording(row, name, recordings, "the table")
        yield name, row


def segment_scores(recording: Recording, spans: tuple[Span, ...]) -> Scores:
    probabilities = np.zeros(frames_in(0, recording.duration, SEGMENT_FPS)[1], dtype=np.float32)
    for span in spans:
        probabilities[slice(*frames_in(span.start, span.end, SEGMENT_FPS))] = 1
    return Scores(SEGMENT_FPS, probabilities)


def _from_segments(table: Table, recordings: Mapping[str, Recording]) -> dict[str, Scores]:
    spans: dict[str, list[Span]] = defaultdict(list)
    for name, row in _named(table, recordings):
        own, label = spans[name], row["label"].casefold()
        if label not in ("", *LABELS):
            raise row.error(f"'label' is {row['label']!r}. Write signing, or drop the column.")
        if (row["start"] or row["end"]) and label in ("", "signing"):
            own += fit_spans(
                [Span(*stretch_of(row), "signing")], recordings[name].duration, row.origin
            )
    return {name: segment_scores(recordings[name], tuple(own)) for name, own in spans.items()}


@dataclass
class _Frames:
    fps: float | None
    numbers: array = field(default_factory=lambda: array("i"))
    values: array = field(default_factory=lambda: array("d"))


def _from_frames(
    table: Table, recordings: Mapping[str, Recording], rates: Mapping[str, float | None]
) -> dict[str, Scores]:
    found: dict[str, _Frames] = {}
    for name, row in _named(table, recordings):
        if name not in found:
            stated = row.optional_number("fps")
            found[name] = _Frames(rates[name] if stated is None else stated)
        number, value = row.number("frame"), row.optional_number("probability")
        if not number.is_integer() or number >= MAX_FRAMES:
            raise row.error(
                f"'frame' is {row['frame']}. Write a whole number below {MAX_FRAMES:,}."
            )
        if value is not None and value > 1:
            raise row.error(f"'probability' is {row['probability']}. Write a number from 0 to 1.")
        found[name].numbers.append(int(number))
        found[name].values.append(nan if value is None else value)
    return {name: _checked(table.path, recordings[name], own) for name, own in found.items()}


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
