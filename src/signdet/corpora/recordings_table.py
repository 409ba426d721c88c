"""`recordings.csv`: a row for each recording, with paths that count from the table's folder."""

from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FPS
from signdet.corpora.media import Media, feature_source, pose_source
from signdet.formats.arrays import ArrayFile, file_and_key
from signdet.formats.crop import Crop
from signdet.formats.tables import Row, Table
from signdet.formats.video import Video


def read_rows(path: Path) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in Table(path, ["recording"]):
        earlier = rows.setdefault(row.text("recording"), row)
        if earlier.cells != row.cells:
            raise row.error(
                f"recording {row['recording']!r} is in row {earlier.line} already. "
                "Give each recording one row and an id of its own."
            )
    if not rows:
        raise SigndetError(f"{path}: has no rows. Add one for each recording.")
    return rows


def video_of(row: Row) -> Video | None:
    path = row.path("video")
    return Video(path, Crop.parse(row["crop"], row.origin)) if path else None


def _rate(row: Row, column: str) -> float | None:
    fps = row.optional_number(column)
    if fps is not None and not 0 < fps <= MAX_FPS:
        raise row.error(f"'{column}' is {row[column]}. Give a rate above 0 and up to {MAX_FPS}.")
    return fps


def _features_of(row: Row) -> Path | None:
    """Other tables may have a column of this name that holds no files."""
    path = row.path("features")
    return path if path and file_and_key(path)[0].suffix else None


def media_of(row: Row) -> Media:
    pose, features, fps = row.path("pose"), _features_of(row), _rate(row, "fps")
    crop = Crop.parse(row["crop"], row.origin)
    remedy = f"Give the rate of {row['recording']} in a column 'fps' of {row.origin}."
    arrays = None
    if features:
        own_rate = _rate(row, "features_fps")
        arrays = feature_source(features, fps if own_rate is None else own_rate, remedy)
        if own_rate is None and pose and not pose.is_dir():
            fps = None  # it is the rate of the features, and the .pose file has its own
    return Media(pose_source(pose, fps, crop, remedy) if pose else None, video_of(row), arrays)


def files_of(row: Row) -> Media:
    """The row's files, only to be recognised: that takes no frame rate."""
    pose, features = row.path("pose"), _features_of(row)
    poses = pose_source(pose, 25, Crop.parse(row["crop"], row.origin), "") if pose else None
    arrays = ArrayFile(*file_and_key(features), 25) if features else None
    return Media(poses, video_of(row), arrays)
