"""Keypoints in a CSV or parquet table, with a row for each frame or for each point of a frame."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES, MAX_PREDICTION_ROWS, MAX_UNPACKED_BYTES
from signdet.formats.arrays import chosen_key
from signdet.formats.kinds import refuse_other_kind, wrong_kind
from signdet.formats.tables import open_text
from signdet.poses.layouts import layouts_for
from signdet.poses.skeleton import HANDS, HOLISTIC, MEDIAPIPE_HAND, OPENPOSE, SHOULDERS

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".parquet")
NO_KEYPOINTS = "a table without keypoints (columns such as x0 and y0, or frame, landmark, x and y)"
# What columns are called, as `spelled` gives it.
FRAME = r"frames?(_(id|idx|ids|index|indices|no|num|number|numbers|count))?"
_TIME = r"(frame_)?(t|time|timestamp|time_stamp|seconds|ms)(_(s|sec|seconds|ms|msec))?"
_PERSON = r"person|(person|track|body)_(id|idx|index)"  # pose_id is spelled body_id
_POINT = ("index|idx|id", "", "name")  # the word 'landmark' alone is spelled as nothing
_RECORDING = r"(video|file|clip|sequence|recording)(_?(id|name|path))?"
_PART = "body|face|left_hand|right_hand|left|right"
_AXES = {"x": "x", "y": "y"} | dict.fromkeys(
    ("v", "vis", "visibility", "c", "conf", "confidence", "score", "likelihood"), "confidence"
)
_NUMBER = re.compile(r"[-+.,\deE]*|nan|NaN")
_TITLE_LINES = 10
_MOST_POINTS = 1000
_SINCE_1970 = 1e9  # a time above this is a clock's, and does not count from the recording's start
_FILLERS = re.compile(r"(landmark|lm|keypoint|kp|kpt|point|joint)s?")
_SHORT = {"l": "left", "r": "right", "pose": "body", "lh": "left_hand", "rh": "right_hand"}
_SHORT |= {"lhand": "left_hand", "rhand": "right_hand"}
_BODY = {name.replace("_", ""): name for name in (*HOLISTIC[:33], *OPENPOSE[:25])}


class Keypoints(NamedTuple):
    """What a file holds, before its layout is known."""

    values: np.ndarray  # rows x people x points x values; or the last two as one flat axis
    frames: np.ndarray  # the frame number of each row
    scored: bool = False  # the file says that each point's third value is its confidence
    named: tuple[str, ...] = ()  # the last points, if the file names them


@lru_cache(maxsize=2**14)  # a table has thousands of columns, and each is searched often
def spelled(name: str) -> str:
    """LeftHand_landmark3, 'hand left 3' and lh3 are all left_hand_3."""
    words = map(
        str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name.removesuffix("_2d"))
    )
    text = "_".join(_SHORT.get(word, word) for word in words if not _FILLERS.fullmatch(word))
    return re.sub(r"hand_(left|right)", r"\1_hand", text)


def _find(names: Iterable[str], *patterns: str) -> str | None:
    """An earlier pattern goes before a later one."""
    found = (name for one in patterns for name in names if re.fullmatch(one, spelled(name)))
    return next(filter(None, found), None)


def has_keypoints(path: Path) -> bool:
    """By the header alone."""
    if path.suffix.lower() != ".parquet":
        return _find_header(path) is not None
    from pyarrow import parquet

    with _refusing_damage(path):
        return _are_keypoints(parquet.read_schema(path).names)


def _is_long(columns: Iterable[str]) -> bool:
    return bool(_find(columns, "x") and _find(columns, "y") and _find(columns, *_POINT))


def _are_keypoints(columns: Iterable[str]) -> bool:
    is_array = any(layouts_for((len(_flat(columns)),)))
    return is_array or _is_long(columns) or len(_point_columns(columns)) > 2


def read_table(path: Path, key: str | None, fps: float) -> Keypoints:
    """`key` names one recording, in a table of several."""
    if not has_keypoints(path):
        raise wrong_kind(path, "poses", NO_KEYPOINTS)
    with _refusing_damage(path):
        table = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_csv(path)
    if table.empty or (_is_long(table) and not _find(table, FRAME, _TIME)):
        raise SigndetError(f"{path}: has no rows that say which frame they are of. Add them.")
    if column := _find(table, _RECORDING):
        recordings = table[column].astype(str)
        table = table[recordings == chosen_key(path, key, list(recordings.unique()))]
    elif key:
        raise SigndetError(f"{path}: has no column 'recording', so leave out ':{key}'.")
    person = _find(table, _PERSON)
    people = table[person].bfill().factorize()[0].clip(0) if person else 0
    table = table.set_index([_frames(path, table, fps), np.broadcast_to(people, len(table))])
    if _is_long(table):
        table = _widened(path, table)
    _refuse_repeats(path, table)
    table = table.sort_index()
    frames = table.index.get_level_values(0).to_numpy()
    if not (labelled := _point_columns(table)):
        return Keypoints(_numbers(path, table[_flat(table)])[:, None], frames)

    points = {_point_name(label, labelled): own for label, own in labelled.items()}
    numbered, named = _names(path, labelled)
    scored = any("confidence" in own for name, own in points.items() if name)
    axes = ("x", "y", "confidence")[: 2 + scored]
    columns = [points.get(name, {}).get(axis) for name in numbered + named for axis in axes]
    values = _numbers(path, table.reindex(columns=columns)).reshape(len(table), 1, -1, len(axes))
    return Keypoints(values, frames, scored, tuple(named))


def _point_columns(columns: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each point that has an x and a y in the picture, its columns by their axis."""
    labelled: dict[str, dict[str, str]] = defaultdict(dict)
    for column in sorted(columns, key=len):  # kp1_x goes before x1, the corner of a box
        words = spelled(column).split("_")
        if (axes := [word for word in words if word in _AXES]) and "world" not in words:
            label = "_".join(word for word in words if word not in axes)
            labelled[label][_AXES[axes[0]]] = column
    return {label: own for label, own in labelled.items() if own.keys() >= {"x", "y"}}


def _point_name(label: str, labels: Collection[str]) -> str:
    """Our name for a point; its number if only the skeleton can name it; or '' for any other."""
    if name := _BODY.get("body/" + label.removeprefix("body_").replace("_", "")):
        return name
    part, point = re.findall(rf"(?:({_PART})_)?(.*)", label)[0]
    hand = part.startswith(("left", "right")) and f"{part.removesuffix('_hand')}_hand"
    if hand and point in MEDIAPIPE_HAND:
        return f"{hand}/{MEDIAPIPE_HAND.index(point)}"
    if not point.isdecimal():
        return ""
    if hand:
        return f"{hand}/{int(point) - (f'{part}_21' in labels)}"  # some count from 1
    if part == "face":
        return f"{'face_mesh' if 'face_467' in labels else 'face'}/{int(point)}"
    return str(int(point))


def _names(path: Path, labels: Collection[str]) -> tuple[list[str], list[str]]:
    """The numbers of a whole skeleton, unless the body has names; and the points with names."""
    names = {label: _point_name(label, labels) for label in labels}
    numbers = {int(name) for name in names.values() if name.isdecimal()}
    named = [name for name in names.values() if "/" in name]
    if set(SHOULDERS) <= set(named):
        numbered = range(0)
    elif 5 not in numbers and numbers >= {11, 12}:  # only MediaPipe has its shoulders there
        numbered = range(33)
    elif 0 < max(numbers, default=0) < _MOST_POINTS:
        numbered = range(min(*numbers, 1), max(numbers) + 1)
    else:
        raise SigndetError(
            f"{path}: has no shoulders, so movement has no scale. Add the body, with names such as "
            "pose_11_x or left_shoulder_x."
        )
    hands = [label for label, name in names.items() if name in HANDS]
    unknown = [label for label, name in names.items() if not name]
    if len(hands) % len(MEDIAPIPE_HAND) or (not hands and len(unknown) >= len(MEDIAPIPE_HAND)):
        raise SigndetError(
            f"{path}: has points that may be hands ({some(hands or unknown, 3)}). Give all 21 of "
            "a hand, named as in left_hand_0_x or right_hand_thumb_tip_y, or remove them."
        )
    # A hand that was never found may have no rows.
    return list(map(str, numbered)), list(dict.fromkeys([*named, *(HANDS if hands else ())]))


def _flat(columns: Iterable[str]) -> list[str]:
    """The columns of an array that was saved as a table, with names such as 0, kp0 or f0."""
    return [column for column in columns if re.fullmatch(r"(f[a-z]*_)?\d+", spelled(column))]


def _widened(path: Path, table: "pd.DataFrame") -> "pd.DataFrame":
    """From a row for each point to a row for each frame."""
    parts = [column for column in table if _find(map(str, table[column][:100]), _PART)]
    labels = [*parts[:1], _find(table, *_POINT)]
    if table[labels[-1]].nunique() > _MOST_POINTS:
        raise SigndetError(f"{path}: '{labels[-1]}' has too many values to name points. Remove it.")
    table = table.dropna(subset=labels)
    for label in labels:  # a column of numbers with an empty cell has become one of floats
        spellings = {one: spelled(str(one).removesuffix(".0")) for one in table[label].unique()}
        table = table.set_index(table[label].map(spellings), append=True)
    _refuse_repeats(path, table)
    table = table[[column for column in table if spelled(column) in _AXES]].unstack(labels)
    return table.set_axis(list(map(" ".join, table)), axis=1)


def _refuse_repeats(path: Path, table: "pd.DataFrame") -> None:
    if (repeated := table.index.duplicated()).any():
        raise SigndetError(
            f"{path}: has a point of frame {table.index[repeated][0][0]} twice. Tell its rows "
            "apart in a column 'recording', 'person' or 'type' (pose, left_hand, right_hand)."
        )


def _frames(path: Path, table: "pd.DataFrame", fps: float) -> np.ndarray:
    """Each row's frame: by its number, or else by its time, or else by its place."""
    column = _find(table, FRAME, _TIME)
    if column is None:
        return np.arange(len(table))
    values = _numbers(path, table[[column]], np.float64)[:, 0]
    if _find(table, FRAME) or not np.isfinite(values).all():
        return frame_numbers(f"{path}, column '{column}'", values)
    times, places = np.unique(values, return_inverse=True)
    if times[0] > _SINCE_1970:
        times -= times[0]
    for per_second in (1, 1000, fps):  # seconds, milliseconds or frames
        exact = times * fps / per_second
        steps = np.maximum(np.diff(exact).round(), 1)
        frames = np.cumsum([exact[0].round(), *steps])
        if abs(frames[-1] - exact[-1]) <= 1 + 0.002 * steps.sum() and np.median([1, *steps]) == 1:
            return frame_numbers(f"{path}, column '{column}'", frames, first=0)[places]
    raise SigndetError(
        f"{path}: the times in '{column}' are {np.median(np.diff(times)):g} apart, which does not "
        f"fit {fps:g} fps in seconds or in milliseconds. Give the rate of its rows."
    )


def frame_numbers(origin: str, numbers: np.ndarray, first: int = 1) -> np.ndarray:
    """Counted from 0. If the lowest is `first`, the file counts from there."""
    if not np.all((numbers >= 0) & (numbers < MAX_FRAMES) & (numbers == numbers.round())):
        raise SigndetError(
            f"{origin}: is empty somewhere, or does not count from the start of a recording "
            f"within the limit of {MAX_FRAMES:,} frames. Give each row its frame number."
        )
    return numbers.astype(int) - (first if numbers.min() == first else 0)


def _numbers(path: Path, table: "pd.DataFrame", dtype: type = np.float32) -> np.ndarray:
    try:
        if any(kind.kind not in "fiu" for kind in table.dtypes):  # such as decimal commas
            table = table.replace(r"^([^.,]*),(\d+([eE].*)?)$", r"\1.\2", regex=True)
        return table.to_numpy(dtype, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise SigndetError(
            f"{path}: has a cell that is no number ({error}). Mend or empty it."
        ) from error


def _find_header(path: Path) -> tuple[int, str, list[str]] | None:
    """The number of lines above the first row, the separator, and the names of the columns."""
    with open_text(path, MAX_PREDICTION_ROWS) as file:
        lines = list(islice(file, _TITLE_LINES))
    for above, line in enumerate(lines):
        separator = max(";\t|,", key=lambda mark: line.count(mark) * (1 if mark == "," else 2))
        cells = [cell.strip().strip('"') for cell in line.split(separator)]
        numbers = [str(number) for number in range(len(cells))]
        is_header = numbers[:3] in (cells[:3], cells[1:4]) or not all(map(_NUMBER.fullmatch, cells))
        if (is_header or any(cells)) and _are_keypoints(names := cells if is_header else numbers):
            return above + is_header, separator, names
    return None


def _read_csv(path: Path) -> "pd.DataFrame":
    from pyarrow import csv

    above, separator, names = _find_header(path) or (0, ",", [])
    names = [name or f"unnamed {number}" for number, name in enumerate(names)]
    if len(set(names)) < len(names):
        raise SigndetError(
            f"{path}: has two columns named {max(names, key=names.count)}. Rename one."
        )
    is_timed = _find(names, FRAME, _TIME)

    def on_ragged(row: Any) -> str:
        """A frame alone shows nobody. Without the cells of one hand, the other takes its place."""
        return "skip" if is_timed and row.actual_columns <= 2 else "error"

    with open_text(path, None) as file:
        reading = csv.ReadOptions(skip_rows=above, column_names=names, encoding=file.encoding)
    reading.use_threads = False  # or an error does not name its row
    parsing = csv.ParseOptions(delimiter=separator, invalid_row_handler=on_ragged)
    cells = csv.ConvertOptions(strings_can_be_null=True)
    cells.null_values += [" "]
    table = csv.read_csv(path, reading, parsing, cells).to_pandas()
    return table.dropna(how="all") if is_timed else table


def _read_parquet(path: Path) -> "pd.DataFrame":
    from pyarrow import parquet

    footer = parquet.read_metadata(path)
    size = 8 * footer.num_rows * footer.num_columns
    if footer.num_rows > MAX_PREDICTION_ROWS or size > MAX_UNPACKED_BYTES:
        raise SigndetError(
            f"{path}: is past the limit of {MAX_PREDICTION_ROWS:,} rows or "
            f"{MAX_UNPACKED_BYTES >> 30} GiB. Cut it in parts."
        )
    return parquet.ParquetFile(path).read().to_pandas(ignore_metadata=True)  # an index is a column


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError) as error:
        refuse_other_kind(path, "poses")
        raise SigndetError(
            f"{path}: is not a whole table ({str(error)[:80]}). Save it again, with an empty cell "
            "for each missing value."
        ) from error
