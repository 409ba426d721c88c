"""A user's own corpus: `recordings.csv`, and labels from `labels.csv` or from ELAN tiers."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_FPS
from signdet.core.recordings import LeftOut, Span
from signdet.corpora.base import (
    Catalogue,
    Entry,
    Fault,
    Media,
    OwnCorpus,
    Provenance,
    feature_source,
    is_pose_file,
    pose_source,
)
from signdet.corpora.elan_labels import TierOptions
from signdet.formats.arrays import ArrayFile, file_and_key
from signdet.formats.columns import partition_of, signers_by_recording, split_column
from signdet.formats.crop import Crop
from signdet.formats.elan import read_eaf
from signdet.formats.labels import WEAK_LABELS, Labels, WithoutLabels, lacking_labels, read_labels
from signdet.formats.tables import Row, Table
from signdet.formats.video import Video
from signdet.poses.base import PoseSource
from signdet.system.cache import FileCache

_WITHOUT_LABELS = "dataset.without_labels="
# The columns that say what a recording is and how to read it. All others are kept as they are.
_READ = {
    *("recording", "signer", "pose", "video", "features", "fps", "features_fps", "crop"),
    *("eaf", "tier", "tier_values", "skeleton", "picture_size"),
}


def read_rows(path: Path) -> dict[str, Row]:
    """The rows of `recordings.csv` by their ids."""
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


def _poses_of(row: Row, fps: float | None, remedy: str = "") -> PoseSource | None:
    path, crop = row.path("pose"), Crop.parse(row["crop"], row.origin)
    if path is None:
        return None
    return pose_source(path, fps, crop, remedy, row["skeleton"], row["picture_size"])


def media_of(row: Row) -> Media:
    pose, features, fps = row.path("pose"), _features_of(row), _rate(row, "fps")
    remedy = f"Give the rate of {row['recording']} in a column 'fps' of {row.origin}."
    arrays = None
    if features:
        own_rate = _rate(row, "features_fps")
        arrays = feature_source(features, fps if own_rate is None else own_rate, remedy)
        if own_rate is None and pose and is_pose_file(pose):
            fps = None  # it is the rate of the features, and the .pose file has its own
    return Media(_poses_of(row, fps, remedy), video_of(row), arrays)


def files_of(row: Row) -> Media:
    """The row's files, for recognising their footage. Any frame rate will do for that."""
    features = _features_of(row)
    arrays = ArrayFile(*file_and_key(features), 25) if features else None
    return Media(_poses_of(row, 25), video_of(row), arrays)


@dataclass(frozen=True, kw_only=True)
class CustomCorpus(OwnCorpus):
    layout = "recordings.csv is missing"

    without_labels: WithoutLabels = None

    def label_settings(self) -> dict[str, Any]:
        not_signing = {"not_signing": True} if self.without_labels == "not_signing" else {}
        return super().label_settings() | not_signing

    def has_sources(self) -> bool:
        return (self.folder / "recordings.csv").is_file()

    def scan(self, cache: FileCache) -> Catalogue:
        table, labels_table = self.folder / "recordings.csv", self.folder / "labels.csv"
        rows, rest = read_rows(table), self.rest
        signers, split = signers_by_recording(rows.values()), split_column(rows.values())
        listed = {}
        if labels_table.exists() or not any(row["eaf"] for row in rows.values()):
            listed = read_labels(labels_table, rows, table, rest)

        catalogue = Catalogue(Provenance("recordings.csv" if any(signers.values()) else "none"))
        if any(own.weak for own in listed.values()):
            catalogue.remarks.append(WEAK_LABELS)
        for name, row in rows.items():
            media, partition = media_of(row), partition_of(row, split)
            try:
                labels = self._labels(row, listed.get(name), cache)
            except SigndetError as error:
                catalogue.left_out.append(Fault(name, f"{row.origin}: {error}"))
                continue
            if labels is None and self.without_labels != "not_signing":
                catalogue.left_out.append(LeftOut(name, "no labels"))
                continue
            labels = labels or Labels((), row.origin, rest="other")
            own = {key: row[key] for key in row.table.columns if row[key] and key not in _READ}
            entry = Entry(name, signers[name], labels, media, row.origin, partition, columns=own)
            catalogue.entries.append(entry)
        unlabelled = {item.recording for item in catalogue.left_out if not isinstance(item, Fault)}
        undecided = unlabelled.difference(self.excluded)
        if undecided and self.without_labels is None:
            raise lacking_labels(table, sorted(undecided), _WITHOUT_LABELS)
        return catalogue

    def _labels(self, row: Row, listed: Labels | None, cache: FileCache) -> Labels | None:
        """From the row's ELAN file if it has one. `labels.csv` may then mark time as unlabelled."""
        eaf = row.path("eaf")
        if eaf is None:
            if row["tier"] or row["tier_values"]:
                raise SigndetError(
                    "names a tier but no ELAN file. Fill in 'eaf', or empty the cell."
                )
            return listed
        unlabelled = listed.spans if listed else ()
        if any(span.label != "unlabelled" for span in unlabelled):
            raise SigndetError("has labels in labels.csv and in an ELAN file. Keep one of them.")
        if not eaf.is_file():
            raise SigndetError(f"{eaf}: no such file. Paths count from the table's folder.")
        values = row["tier_values"].casefold()
        if values not in ("", "labels", "glosses"):
            raise SigndetError(f"'tier_values' is {values!r}. Write labels or glosses, or nothing.")

        options = TierOptions(
            [row["tier"]],
            self.rest,
            self.without_labels,
            values,
            patterns_option="the column 'tier'",
            values_option="the column 'tier_values'",
            without_labels_option=_WITHOUT_LABELS,
        )
        stems = [path.stem for column in ("video", "pose") if (path := row.path(column))]
        key = ["labels", asdict(options), row["signer"], stems]
        stored = cache.about(eaf, key, lambda: _read_tiers(eaf, options, row["signer"], stems))
        if stored is None:
            return None
        spans = (*(Span(**span) for span in stored["spans"]), *unlabelled)
        return Labels(spans, str(eaf), stored["rest"], tuple(map(tuple, stored["pauses"])))


def _read_tiers(
    eaf: Path, options: TierOptions, signer: str, stems: list[str]
) -> dict[str, Any] | None:
    """The signer's labels in a form that can be cached; None if they have none."""
    transcript = read_eaf(eaf)
    chosen = options.choose_some(transcript)
    options.refuse_unchecked({eaf: chosen.unchecked})
    own = chosen.of_signer(signer)
    if not chosen.has_labels(own):
        return None
    return asdict(chosen.labels(own, transcript.offset_of(*stems)))
