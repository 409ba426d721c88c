"""Keypoints in a CSV or parquet table, with a row for each frame or for each point of a frame."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_FRAMES, MAX_PREDICTION_ROWS, MAX_UNPACKED_BYTES
from signdet.formats.kinds import refuse_other_kind
from signdet.formats.tables import open_text
from signdet.poses.layouts import layouts_for
from signdet.poses.skeleton import HANDS, HOLISTIC, MEDIAPIPE_HAND, OPENPOSE, SHOULDERS

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".parquet")
# What columns are called, as `spelled` gives it. An earlier pattern goes before a later one.
FRAME = (r"frames?(_(id|idx|ids|index|indices|no|num|number|numbers|count))?",)
_TIME = (r"(frame_)?(t|time|timestamp|time_stamp|seconds|ms)(_(s|sec|seconds|ms|msec))?",)
_PERSON = (r"person|(person|track|body)_(id|idx|index)",)  # pose_id is spelled body_id
_PART = (r"type|part|body_part|component|group",)
_POINT = ("index|idx|id", "", "name")  # the word 'landmark' alone is spelled as nothing
_RECORDING = (r"(video|file|clip|sequence|recording)(_?(id|name|path))?",)
_AXES = {"x": "x", "y": "y"} | dict.fromkeys(
    ("v", "vis", "visibility", "c", "conf", "confidence", "score", "likelihood"), "confidence"
)
_NUMBER = re.compile(r"[-+.,\deE]*|nan|NaN")
_TITLE_LINES = 10
_FEW_CELLS = 8  # a row of no more cells has one point at most
_MOST_POINTS = 1000
_FILLERS = {"landmark", "landmarks", "lm", "keypoint", "keypoints", "kp", "kpt", "point", "joint"}
_SHORT = {"l": "left", "r": "right", "lh": "left_hand", "rh": "right_hand", "pose": "body"}
_BODY = {name.replace("_", ""): name for name in (*HOLISTIC[:33], *OPENPOSE[:25])}


class Keypoints(NamedTuple):
    """What a file holds, before its layout is known."""

    values: np.ndarray  # rows x people x points x values; or the last two as one flat axis
    frames: np.ndarray  # the frame number of each row
    scored: bool = False  # the file says that each point's third value is its confidence
    named: tuple[str, ...] = ()  # the last points, if the file names them


def spelled(name: str) -> str:
    """LeftHand_landmark3, 'hand left 3' and lh3 are all left_hand_3."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name))
    text = "_".join(_SHORT.get(word, word) for word in words if word not in _FILLERS)
    return re.sub(r"hand_(left|right)", r"\1_hand", text)


def find_name(names: Iterable[str], patterns: Sequence[str]) -> str | None:
    found = (name for one in patterns for name in names if re.fullmatch(one, spelled(name)))
    return next(filter(None, found), None)


def has_keypoints(path: Path) -> bool:
    """By the header alone."""
    if not _is_parquet(path):
        return _find_header(path) is not None
    with _parquet(path) as file:
        return _are_keypoints(file.schema_arrow.names)


def _are_keypoints(columns: Sequence[str]) -> bool:
    is_long = all(find_name(columns, one) for one in (["x"], ["y"], _POINT))
    return is_long or len(_point_columns(columns)) > 2 or any(layouts_for((len(_flat(columns)),)))


def read_table(path: Path, fps: float) -> Keypoints:
    header = None if _is_parquet(path) else _find_header(path)
    if not (header or has_keypoints(path)):
        raise SigndetError(
            f"{path}: is a table without keypoints. Give columns such as frame, x0, y0, x1 and "
            "y1, or a row for each point, with the columns frame, type, landmark_index, x and y."
        )
    table = _read_csv(path, *header) if header else _read_parquet(path)
    is_long = find_name(table, ["x"]) and find_name(table, _POINT)
    if table.empty or (is_long and not find_name(table, FRAME + _TIME)):
        raise SigndetError(f"{path}: has no rows that say which frame they are of. Add them.")
    if (column := find_name(table, _RECORDING)) and table[column].nunique() > 1:
        raise SigndetError(f"{path}: '{column}' names several recordings. Give each its own file.")
    person = find_name(table, _PERSON)
    people = table[person].fillna(table[person].bfill()).factorize()[0].clip(0) if person else 0
    table = table.set_index([_frames(path, table, fps), np.broadcast_to(people, len(table))])
    if is_long:
        table = _widened(path, table)
    _refuse_repeats(path, table)
    table = table.sort_index()
    frames = table.index.get_level_values(0).to_numpy()
    if not (labelled := _point_columns(table)):
        return Keypoints(_numbers(path, table[_flat(table)])[:, None], frames)

    points = {_point_name(label, labelled): own for label, own in labelled.items()}
    points.pop("", None)
    numbered = [int(name) for name in points if name.isdecimal()]
    first = 1 if min(numbered, default=0) == 1 else 0
    named = [name for name in points if not name.isdecimal()]
    if set(named) & set(HANDS):  # a hand that was never found may have no rows
        named = list(dict.fromkeys([*named, *HANDS]))
    elif len(labelled) - len(points) >= len(MEDIAPIPE_HAND):
        raise SigndetError(
            f"{path}: has points that signdet does not know, and that may be hands: "
            f"{some((label for label in labelled if not _point_name(label, labelled)), 3)}. Name "
            "them as in left_hand_0_x or right_hand_thumb_tip_y, or remove them."
        )
    if set(SHOULDERS) <= set(named):
        numbered = []
    elif not 0 < max(numbered, default=0) < _MOST_POINTS:
        raise SigndetError(f"{path}: has no shoulders, so movement has no scale. Add the body.")
    names = [*map(str, range(first, max(numbered, default=-1) + 1)), *named]
    scored = any("confidence" in own for own in points.values())
    axes = ("x", "y", "confidence")[: 2 + scored]
    columns = [points.get(name, {}).get(axis) for name in names for axis in axes]
    values = _numbers(path, table.reindex(columns=columns)).reshape(len(table), 1, len(names), -1)
    return Keypoints(values, frames, scored, tuple(named))


def _point_columns(columns: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each point that has an x and a y in the picture, its columns by their axis."""
    labelled: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        words = spelled(column).split("_")
        if (axes := [word for word in words if word in _AXES]) and "world" not in words:
            label = "_".join(word for word in words if word not in axes)
            labelled[label].setdefault(_AXES[axes[0]], column)
    return {label: own for label, own in labelled.items() if own.keys() >= {"x", "y"}}


def _point_name(label: str, labels: Iterable[str]) -> str:
    """Our name for a point; its number if only the skeleton can name it; or '' for any other."""
    part, point = re.findall(r"(?:(body|face|left_hand|right_hand)_)?(.*)", label)[0]
    if part.endswith("_hand") and point in MEDIAPIPE_HAND:
        return f"{part}/{MEDIAPIPE_HAND.index(point)}"
    if not point.isdecimal():
        return _BODY.get(f"body/{point.replace('_', '')}", "") if part in ("", "body") else ""
    if part == "face":
        return f"{'face_mesh' if 'face_467' in labels else 'face'}/{int(point)}"
    if part.endswith("_hand"):
        return f"{part}/{int(point) - (f'{part}_21' in labels)}"  # some count from 1
    return str(int(point))


def _flat(columns: Iterable[str]) -> list[str]:
    """The columns of an array that was saved as a table, which have numbers for names."""
    return [column for column in columns if column.isdecimal()]


def _widened(path: Path, table: "pd.DataFrame") -> "pd.DataFrame":
    """From a row for each point to a row for each frame."""
    labels = list(filter(None, (find_name(table, _PART), find_name(table, _POINT))))
    if table[labels[-1]].nunique() > _MOST_POINTS:
        raise SigndetError(f"{path}: '{labels[-1]}' has too many values to name points. Remove it.")
    table = table.dropna(subset=labels).set_index(labels, append=True)
    _refuse_repeats(path, table)
    table = table[[column for column in table if spelled(column) in _AXES]].unstack(labels)
    # A column of numbers with an empty cell has become one of floats.
    return table.set_axis([" ".join(map(str, key)).removesuffix(".0") for key in table], axis=1)


def _refuse_repeats(path: Path, table: "pd.DataFrame") -> None:
    if (repeated := table.index.duplicated()).any():
        raise SigndetError(
            f"{path}: has a point of frame {table.index[repeated][0][0]} twice. Give each "
            "recording its own file, and tell people apart in a column 'person'."
        )


def _frames(path: Path, table: "pd.DataFrame", fps: float) -> np.ndarray:
    """Each row's frame: by its number, or else by its time, or else by its place."""
    column = find_name(table, FRAME) or find_name(table, _TIME)
    if column is None:
        return np.arange(len(table))
    values = _numbers(path, table[[column]], np.float64)[:, 0]
    if find_name(table, FRAME) or not np.isfinite(values).all():
        return frame_numbers(f"{path}, column '{column}'", values)
    times, places = np.unique(values, return_inverse=True)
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


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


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


def _read_csv(path: Path, above: int, separator: str, names: list[str]) -> "pd.DataFrame":
    import pandas as pd

    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise SigndetError(f"{path}: has two columns named {some(repeated)}. Rename one.")
    # A row without a missing hand's cells would put the other hand in its place.
    width = max(number for number, name in enumerate(names) if name)
    with open_text(path, None) as file:
        for number, line in enumerate(islice(file, above, None), above + 1):
            if _FEW_CELLS < line.count(separator) < width:
                raise SigndetError(
                    f"{path}, row {number}: has fewer cells than there are columns, so it is not "
                    "clear which points it lacks. Write an empty cell for each missing value."
                )
    try:
        with open_text(path, None) as file, warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # a row is too long
            table = pd.read_csv(
                file,
                sep=separator,
                skiprows=above,
                names=[name or f"unnamed {number}" for number, name in enumerate(names)],
                index_col=False,
                skipinitialspace=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise SigndetError(f"{path}: is not a whole table ({error}). Save it again.") from error
    return table.dropna(how="all") if find_name(table, FRAME + _TIME) else table


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        refuse_other_kind(path, "poses")
        raise SigndetError(
            f"{path}: is not a whole parquet table ({error}). Create or copy it again."
        ) from error


def _read_parquet(path: Path) -> "pd.DataFrame":
    with _parquet(path) as file:
        rows, columns = file.metadata.num_rows, file.metadata.num_columns
        if rows > MAX_PREDICTION_ROWS or 8 * rows * columns > MAX_UNPACKED_BYTES:
            raise SigndetError(
                f"{path}: is past the limit of {MAX_PREDICTION_ROWS:,} rows or "
                f"{MAX_UNPACKED_BYTES >> 30} GiB. Cut it in parts."
            )
        return file.read().to_pandas(ignore_metadata=True)  # so that an index is a column too
