"""`recordings.csv`: a row for each recording, with paths that count from the table's folder."""

from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FPS
from signdet.corpora.media import Media, pose_source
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


def path_of(row: Row, column: str) -> Path | None:
    if not row[column]:
        return None
    return row.table.path.parent / Path(row[column].replace("\\", "/")).expanduser()


def video_of(row: Row) -> Video | None:
    path = path_of(row, "video")
    return Video(path, Crop.parse(row["crop"], row.origin)) if path else None


def media_of(row: Row) -> Media:
    pose, fps = path_of(row, "pose"), row.optional_number("fps")
    if fps is not None and not 0 < fps <= MAX_FPS:
        raise row.error(f"'fps' is {row['fps']}. Give a rate above 0 and up to {MAX_FPS}.")
    crop = Crop.parse(row["crop"], row.origin)
    remedy = f"Give it in a column 'fps' of {row.origin}."
    return Media(pose_source(pose, fps, crop, remedy) if pose else None, video_of(row))


def files_of(row: Row) -> Media:
    """The row's files, only to be recognised: that takes no frame rate."""
    pose, crop = path_of(row, "pose"), Crop.parse(row["crop"], row.origin)
    return Media(pose_source(pose, 25, crop, "") if pose else None, video_of(row))
