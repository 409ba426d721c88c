"""Other software's predictions: segments of signing, windows or frames; or tiers or subtitles.

A table's columns alone decide which of the three it holds. Its values never do.
"""

import logging
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import isclose, isnan, nan
from pathlib import Path
from statistics import median
from typing import Literal

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES, MAX_PREDICTION_ROWS, check_length
from signdet.core.recordings import Recording, Span, fit_spans
from signdet.core.timeline import Stretch, frames_in, subtract
from signdet.corpora.recording_files import PREDICTIONS, RecordingFiles, has_tiers, read_transcript
from signdet.evaluation.scores import THRESHOLD, Scores
from signdet.formats.columns import rows_of_known, stretch_of
from signdet.formats.tables import Row, Table, column_key, find_header, write_table

log = logging.getLogger(__name__)

SEGMENT_FPS = 100  # segments and windows are scored on a grid of 10 ms
_LENGTH_SLACK = 0.75  # frames: enough for a rounded duration, too little for a dropped frame
_DECISIONS = ("prob", "prediction", "predicted", "pred", "signing", "is_signing")
_WORDS = {
    **dict.fromkeys(("signing", "true", "yes", "1", "1.0"), 1.0),
    **dict.fromkeys(("speaking", "other", "not signing", "false", "no", "0", "0.0"), 0.0),
    **dict.fromkeys(("", "unlabelled", "nan", "na"), nan),
}
Window = tuple[float, float, float]  # start, end and the probability of signing, or NaN
Rows = Iterable[tuple[str, Row]]  # each with its recording
BetweenWindows = Literal["not_signing", "unscored"] | None


@dataclass(frozen=True)
class Predictions:
    # For each recording that is mentioned. They are made on demand, so only one is in memory.
    scores: Mapping[str, Callable[[], Scores]]
    lists_only_signing: bool = False  # then a recording that is not mentioned is not signing
    # For each recording, the time that no window covers, unless the user has said what it is.
    in_doubt: Mapping[str, Sequence[Stretch]] = field(default_factory=dict)
    notes: Sequence[str] = ()  # for the run
    has_frames: bool = False


@dataclass(frozen=True)
class PredictionReader:
    """The recordings, and what the user said about their predictions."""

    recordings: Mapping[str, Recording]
    rates: Mapping[str, float | None]
    files: RecordingFiles
    aliases: Mapping[str, str]
    column: str | None  # the one with the probabilities
    between_windows: BetweenWindows
    tier: str | None

    def read(self, path: Path) -> Predictions:
        """From one table of all recordings, or from files that are named after theirs."""
        if path.is_dir() or has_tiers(path) or "recording" not in (table := self._table(path)):
            return self._from_files(self.files.find(path, PREDICTIONS, prefer_eaf=bool(self.tier)))
        return _from_table(table, self._rows(table), self, self.recordings)

    def _rows(self, table: Table) -> Rows:
        """A recording whose rows have another id would count as not signing, so refuse those."""
        others = {one: name for name, own in self.files.other_names.items() for one in own}
        is_used = False
        for name, row in rows_of_known(table, {*self.recordings, *others}, "the table", True):
            if name not in self.recordings:
                raise row.error(f"{name!r} is no recording. Use ids such as {others[name]!r}.")
            is_used = True
            yield name, row
        if not is_used and any(table):
            raise SigndetError(
                f"{table.path}: has none of the recordings ({some(self.recordings, 3)}). Use "
                "these ids. If nothing was found in them, give one a row without times."
            )

    def _table(self, path: Path) -> Table:
        named = {"probability": column_key(self.column)} if self.column else {}
        aliases, wanted = {**self.aliases, **named}, ["recording", "start", "end", "frame"]
        header = find_header(path, wanted, aliases=aliases, max_rows=MAX_PREDICTION_ROWS)
        return Table(path, [], MAX_PREDICTION_ROWS, aliases, header)

    def _from_files(self, files: Mapping[str, Path]) -> Predictions:
        """A file without rows says that nothing was found. A missing file says nothing."""
        served: dict[Path, dict[str, Recording]] = defaultdict(dict)
        for name, file in files.items():
            served[file][name] = self.recordings[name]
        scores = scores_of(self.recordings, dict.fromkeys(files, ()), between=0)
        in_doubt: dict[str, Sequence[Stretch]] = {}
        corrected, notes, has_frames = [], [], False
        for file, recordings in served.items():
            if has_tiers(file):
                transcript = read_transcript(file)
                for name, recording in recordings.items():
                    labels, is_corrected = self.files.predictions(name, transcript, self.tier)
                    spans = labels.fitted(recording.duration)
                    windows = [(span.start, span.end, _WORDS[span.label]) for span in spans]
                    scores |= scores_of(recordings, {name: windows}, between=0)
                    corrected += [name] if is_corrected else []
            elif (table := self._table(file)).header:
                found = _from_table(table, _rows_of(table, list(recordings)), self, recordings)
                scores |= found.scores
                has_frames |= found.has_frames
                in_doubt |= {name: found.in_doubt.get(name, ()) for name in found.scores}
        if empty := [file.name for file in served if not file.stat().st_size]:
            notes.append(f"These files are empty, and count as no signing: {some(empty, 50)}.")
            log.warning(notes[-1])
        if corrected:
            notes.append(f"Somebody has corrected the predictions for {some(corrected, 50)}.")
            log.warning("%s The scores are not the detector's alone.", notes[-1])
        return Predictions(scores, in_doubt=in_doubt, notes=notes, has_frames=has_frames)


def _rows_of(table: Table, names: Sequence[str]) -> Rows:
    """Of a table that is named after these recordings."""
    if "recording" in table:
        return rows_of_known(table, names, f"those that it is named after ({some(names)})", False)
    if len(names) > 1:
        raise SigndetError(f"{table.path}: would serve {some(names)}. Add a column 'recording'.")
    return ((names[0], row) for row in table)


def _from_table(
    table: Table, rows: Rows, reader: PredictionReader, recordings: Mapping[str, Recording]
) -> Predictions:
    path, column, between_windows = table.path, reader.column, reader.between_windows
    if column and column_key(column) not in map(column_key, table.header):
        raise SigndetError(
            f"{path}: has no column {column!r}. Give --prediction-column one of "
            f"{some(map(repr, table.header), 30)}."
        )
    column = _probability_column(table)
    if between_windows and (not column or "frame" in table):
        raise SigndetError(f"{path}: has no windows with a probability. Drop --between-windows.")
    if column and "frame" in table:
        return Predictions(
            _from_frames(path, rows, column, recordings, reader.rates), has_frames=True
        )
    if "start" not in table or "end" not in table:
        raise SigndetError(
            f"{path}: needs the columns start,end or frame,probability, but it has "
            f"{some(map(repr, table.header), 30)}. Name yours with --start-column and "
            "--end-column, or with --prediction-column."
        )
    if "frame" in table.header[table.columns["start"]].casefold():
        raise SigndetError(f"{path}: its starts and ends count frames. Give them in seconds.")
    if not column:
        _refuse_unread_decisions(table)
    windows = _windows(path, rows, column, recordings)
    if not column or between_windows == "not_signing":
        return Predictions(scores_of(recordings, windows, between=0), lists_only_signing=True)
    in_doubt = {
        name: subtract([(0.0, recording.duration)], (w[:2] for w in windows.get(name, ())))
        for name, recording in recordings.items()
        if between_windows is None
    }
    return Predictions(scores_of(recordings, windows, between=nan), in_doubt=in_doubt)


def _probability_column(table: Table) -> str | None:
    if "probability" in table:
        return "probability"
    found = [column for column in _DECISIONS if column in table]
    if len(found) > 1:
        raise SigndetError(f"{table.path}: has {some(found)}. Choose with --prediction-column.")
    return found[0] if found else None


def _probability(row: Row, column: str) -> float:
    """NaN for an empty cell, which is no decision."""
    if (word := row[column].casefold()) in _WORDS:
        return _WORDS[word]
    if (value := row.number(column)) > 1:
        raise row.error(f"'{column}' is {row[column]}. Write a number from 0 to 1.")
    return value


def scores_of(
    recordings: Mapping[str, Recording], windows: Mapping[str, Sequence[Window]], between: float
) -> dict[str, Callable[[], Scores]]:
    """The scores of the recordings in `windows`. Time that no window covers gets `between`."""
    return {
        name: partial(_on_grid, own, recordings[name], between) for name, own in windows.items()
    }


def _on_grid(windows: Sequence[Window], recording: Recording, between: float) -> Scores:
    """Where windows overlap, the mean of those that have a decision counts."""
    sums, counts = np.zeros((2, frames_in(0, recording.duration, SEGMENT_FPS)[1]), np.float32)
    probabilities = np.full_like(sums, between)
    for start, end, probability in windows:
        frames = slice(*frames_in(start, min(end, recording.duration), SEGMENT_FPS))
        if isnan(probability):
            probabilities[frames] = nan
        else:
            sums[frames] += probability
            counts[frames] += 1
    return Scores(SEGMENT_FPS, np.divide(sums, counts, probabilities, where=counts > 0))


def _windows(
    path: Path, rows: Rows, column: str | None, recordings: Mapping[str, Recording]
) -> dict[str, list[Window]]:
    """Without a column of probabilities, a row is signing unless its `label` says otherwise."""
    windows: dict[str, list[Window]] = defaultdict(list)
    reach: dict[str, float] = {}
    person_of: dict[str, str] = {}
    for name, row in rows:
        own, duration = windows[name], recordings[name].duration
        if not (row["start"] or row["end"]):  # the row only says that nothing was found
            continue
        person = row["person"] or row["signer"] or row["participant"]
        if person_of.setdefault(name, person) != person:
            raise row.error(f"is about a second person in {name}. Keep only its signer's rows.")
        start, end = stretch_of(row)
        if end > duration:
            fit_spans([Span(start, end, "signing")], duration, row.origin)  # or refuses
        reach[name] = max(reach.get(name, 0), end / max(duration, 1e-9))
        probability = _decision(row, column)
        if column or probability != 0:  # time without a segment is not signing anyway
            own.append((start, end, probability))
    refuse_milliseconds(path, reach.values())
    return dict(windows)


def _decision(row: Row, column: str | None) -> float:
    label = row["label"].casefold()
    if label not in _WORDS or (not label and not column and "label" in row.table):
        raise row.error(f"'label' is {row['label']!r}. Write signing or other, or drop the column.")
    if not column:
        return _WORDS[label or "signing"]
    probability = _probability(row, column)
    if label and (probability >= THRESHOLD) != (_WORDS[label] == 1):
        raise row.error(f"'label' and '{column}' disagree. Drop one of the two columns.")
    return probability


def _refuse_unread_decisions(table: Table) -> None:
    """Every row would count as signing, although another column may say that some are not."""
    others = set(table.columns) - {"recording", "start", "end", "label", "seconds", "duration"}
    fitting, rejecting = dict.fromkeys(others, 0), set()
    for row in table if others else ():
        for column in others:
            if row[column]:
                value = _as_decision(row[column])
                fitting[column] += -1 if value is None else 1
                if value is not None and value < THRESHOLD:
                    rejecting.add(column)
    # Most of its cells must look like decisions, so that one odd cell cannot hide the column.
    if doubtful := sorted(column for column in rejecting if fitting[column] >= 0):
        raise SigndetError(
            f"{table.path}: the column {some(map(repr, doubtful))} may say which rows are signing. "
            "If it does, name it with --prediction-column; if every row is signing, drop it."
        )


def _as_decision(cell: str) -> float | None:
    """A word such as `false`, a probability or a negative logit; None for anything else."""
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return _WORDS.get(cell.casefold())
    return None if value > 1 else value


def refuse_milliseconds(path: Path, reaches: Collection[float]) -> None:
    """`reaches` says how far into each recording the rows go, as a share of its length."""
    if reaches and 0 < median(reaches) <= 0.00102:
        raise SigndetError(
            f"{path}: its rows lie in the first thousandth of most recordings, so the table "
            "seems to be in milliseconds. Give all times in seconds. If they are, add a row with "
            "the label 'other' for the rest of each recording."
        )


@dataclass
class _Frames:
    """A recording's rows, in little memory."""

    fps: float | None
    fps_cell: str = ""  # as it stood in the last row, so that each row need not be parsed
    numbers: array = field(default_factory=lambda: array("i"))
    values: array = field(default_factory=lambda: array("d"))


def _from_frames(
    path: Path,
    rows: Rows,
    column: str,
    recordings: Mapping[str, Recording],
    rates: Mapping[str, float | None],
) -> dict[str, Callable[[], Scores]]:
    found: dict[str, _Frames] = {}
    for name, row in rows:
        if name not in found:
            found[name] = _Frames(rates[name])
        frames, number = found[name], row.number("frame")
        if row["fps"] != frames.fps_cell:
            frames.fps, frames.fps_cell = one_rate(row, frames.fps), row["fps"]
        if not number.is_integer() or number >= MAX_FRAMES:
            raise row.error(
                f"'frame' is {row['frame']}. Write a whole number below {MAX_FRAMES:,}."
            )
        frames.numbers.append(int(number))
        frames.values.append(_probability(row, column))
    return {name: partial(_checked, path, recordings[name], own) for name, own in found.items()}


def one_rate(row: Row, given: float | None) -> float | None:
    """The row's frame rate, which must not contradict one that was given elsewhere."""
    stated = row.optional_number("fps")
    if stated is not None and given is not None and not isclose(stated, given, rel_tol=1e-3):
        raise row.error(f"'fps' is {stated:g}, but --fps or another row says {given:g}. Keep one.")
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
            values = np.append(own.probabilities, [nan])[: max(count, len(own.probabilities))]
            for frame, value in enumerate(values.tolist()):
                yield name, frame, "" if np.isnan(value) else f"{value:.9g}", own.fps

    write_table(path, ("recording", "frame", "probability", "fps"), rows())
