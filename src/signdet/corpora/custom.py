"""A user's own corpus: `recordings.csv`, and labels from `labels.csv` or from ELAN tiers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FPS
from signdet.core.recordings import LeftOut
from signdet.corpora.base import Catalogue, Corpus, Entry, Provenance
from signdet.corpora.elan_labels import labels_of
from signdet.corpora.media import Media, feature_source, pose_source
from signdet.formats.arrays import ArrayFile, file_and_key
from signdet.formats.columns import partition_of, signers_by_recording, split_column
from signdet.formats.crop import Crop
from signdet.formats.labels import WEAK_LABELS, Labels, WithoutLabels, lacking_labels, read_labels
from signdet.formats.tables import Row, Table
from signdet.formats.video import Video
from signdet.system.cache import FileCache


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


@dataclass(frozen=True, kw_only=True)
class CustomCorpus(Corpus):
    layout = "recordings.csv is missing"

    complete: bool = False  # whether its ELAN files are annotated to their end
    without_labels: WithoutLabels = None

    def label_settings(self) -> dict[str, Any]:
        settings = {"complete": self.complete, "not_signing": self.without_labels == "not_signing"}
        return {name: value for name, value in settings.items() if value}

    def has_sources(self) -> bool:
        return (self.folder / "recordings.csv").is_file()

    def scan(self, cache: FileCache) -> Catalogue:
        table, labels_path = self.folder / "recordings.csv", self.folder / "labels.csv"
        rows = read_rows(table)
        signers, split = signers_by_recording(rows.values()), split_column(rows.values())
        from_elan = any(row["eaf"] for row in rows.values())
        listed = {}
        if labels_path.exists() or not from_elan:
            listed = read_labels(labels_path, rows, table)

        catalogue = Catalogue(Provenance("recordings.csv" if any(signers.values()) else "none"))
        if any(own.weak for own in listed.values()):
            catalogue.remarks.append(WEAK_LABELS)
        for name, row in rows.items():
            media, partition = media_of(row), partition_of(row, split)
            try:
                labels = labels_of(row, listed.get(name), self.complete, cache)
            except SigndetError as error:
                catalogue.faults.append(LeftOut(name, f"{row.origin}: {error}"))
                continue
            if labels is None and self.without_labels != "not_signing":
                catalogue.left_out.append(LeftOut(name, "no labels"))
                continue
            labels = labels or Labels((), row.origin)
            catalogue.entries.append(
                Entry(
                    name, signers[name], labels.spans, media, row.origin, labels.origin, partition
                )
            )
        undecided = {item.recording for item in catalogue.left_out}.difference(self.excluded)
        if undecided and self.without_labels is None:
            raise lacking_labels(table, sorted(undecided), "dataset.without_labels=")
        return catalogue
