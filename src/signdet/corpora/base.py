"""What every corpus offers: its settings, and a catalogue of its recordings with their files."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from signdet.core.errors import NotRecorded, SetupError, SigndetError, some
from signdet.core.recordings import LABELS, Footage, LeftOut, Span, same_footage
from signdet.formats.arrays import ArrayFile, file_and_key, is_array_file
from signdet.formats.columns import PARTITIONS
from signdet.formats.crop import Crop, PersonBox
from signdet.formats.kinds import wrong_kind
from signdet.formats.labels import Labels, Rest, rest_of
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import clean
from signdet.formats.video import Video
from signdet.poses.base import PoseSource
from signdet.poses.keypoints import KeypointFile, is_keypoint_file, picture_size_of
from signdet.poses.openpose import OpenPoseFolder
from signdet.poses.pose_file import PoseFile
from signdet.system.cache import FileCache
from signdet.system.files import File, fingerprint

_ANY_SIZE = (10_000, 10_000)  # crops of a picture that cannot be read still compare with each other


@dataclass(frozen=True)
class Media:
    pose: PoseSource | None = None
    video: Video | None = None
    features: ArrayFile | None = None  # computed by other software


def is_pose_file(path: Path) -> bool:
    """Of all that holds poses, only a `.pose` file has a frame rate of its own."""
    return not (path.is_dir() or is_keypoint_file(file_and_key(path)[0]))


def pose_source(
    path: Path,
    fps: float | None,
    crop: Crop | None,
    remedy: str,
    skeleton: str = "",
    picture_size: str = "",
) -> PoseSource:
    """A `.pose` file, an OpenPose folder or keypoints. `remedy` says how to give a frame rate."""
    if is_pose_file(path):
        return PoseFile(path, fps, crop)
    if fps is None:
        lack = "OpenPose stores no" if path.is_dir() else "keypoints need their"
        raise SigndetError(f"{path}: {lack} frame rate. {remedy}")
    if path.is_dir():
        return OpenPoseFolder(path, fps, crop)
    size = picture_size_of(picture_size, path)
    return KeypointFile(*file_and_key(path), fps, crop, skeleton, size)


def feature_source(path: Path, fps: float | None, remedy: str) -> ArrayFile:
    file, key = file_and_key(path)
    if not is_array_file(file):
        raise wrong_kind(path, "features", None if path.is_file() else "no file")
    if fps is None:
        raise SigndetError(f"{path}: an array does not say how many rows make a second. {remedy}")
    return ArrayFile(file, key, fps)


def source_settings(source: Any) -> dict[str, Any]:
    """The fields of a video or pose source that decide what is read from its file."""
    values = asdict(source)
    return {field.name: values[field.name] for field in fields(source) if field.compare}


def footage_in(
    media: Mapping[str, Media], signer_of: Mapping[str, str | None], cache: FileCache
) -> dict[str, tuple[Footage, ...]]:
    """What each recording's poses, features and video show."""
    poses = {
        name: _footage(own.pose, cache) + _movement(own.pose, cache) + _footage(own.features, cache)
        for name, own in media.items()
    }
    videos = {name: _footage(own.video, cache) for name, own in media.items()}
    signers_in = defaultdict(set)  # of each video; None for one who has no poses of their own
    first = same_footage(videos)
    for name in media:
        signers_in[first[name]].add(signer_key(signer_of[name]) if poses[name] else None)
    # Where several people in one picture each bring their own poses, the poses tell them apart.
    for name in media:
        if len(signers := signers_in[first[name]]) > 1 and None not in signers:
            videos[name] = tuple(replace(footage, shared=True) for footage in videos[name])
    return {name: poses[name] + videos[name] for name in media}


def _footage(source: Any, cache: FileCache) -> tuple[Footage, ...]:
    if source is None or source.path is None:
        return ()
    path, crop = source.path, getattr(source, "crop", None)
    try:
        if not hasattr(source, "content"):  # such as one camera of an archive
            settings = {**source_settings(source), "path": cache.digest(path), "fps": None}
            return (Footage(fingerprint(settings)),)
        content = cache.about(path, ["content", getattr(source, "key", None)], source.content)
        region = source.region() if hasattr(source, "region") else None
    except (SigndetError, OSError):  # a file that is missing or damaged has only its path
        settings = source_settings(source)
        content = fingerprint({**settings, "path": path.resolve(), "fps": None, "crop": None})
        region = crop.box(_ANY_SIZE, path) if crop else None
    return (Footage(content, region, person=isinstance(crop, PersonBox)),)


def _movement(source: PoseSource | None, cache: FileCache) -> tuple[Footage, ...]:
    """What a copy of these poses in another format has too."""
    if isinstance(source, PoseFile | KeypointFile):
        key = ["movement", source_settings(source)]
        with suppress(SigndetError, OSError):  # computing its features will report that
            if movement := cache.about(source.path, key, source.movement):
                return (Footage(movement),)
    return ()


class Fault(LeftOut):
    """A recording that cannot be read. It stops the job, unless `dataset.skip_bad` is set."""


@dataclass(frozen=True)
class Entry:
    """A recording as its corpus lists it. Its duration is known only once its files are read."""

    id: str
    signer: str | None
    labels: Labels
    media: Media
    origin: str  # the row or file that lists it
    partition: str | None = None
    transcript_end: float | None = None  # if given, the duration must fit it
    known_bad: bool = False  # if it cannot be read, it is left out without stopping the job
    columns: dict[str, str] = field(default_factory=dict, hash=False)  # the user's own, as `kind`

    def left_out(self, error: SigndetError, seconds: float | None = None) -> LeftOut:
        """What becomes of it after this error. An error that would hit all others is raised."""
        if isinstance(error, SetupError):
            raise error
        kind = LeftOut if self.known_bad or isinstance(error, NotRecorded) else Fault
        reason = str(error)
        if kind is Fault and not reason.startswith(self.origin):
            reason = f"{self.origin}: {reason}"
        return kind(self.id, reason, seconds)


@dataclass(frozen=True)
class Provenance:
    """What every output says about where its numbers come from."""

    signer_source: str
    unit: str = "signer"  # "video" where each video stands for a signer
    synthetic: bool = False
    notes: tuple[str, ...] = ()


@dataclass
class Catalogue:
    """What a scan of a corpus found."""

    provenance: Provenance
    entries: list[Entry] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    expected: Collection[str] = ()  # the ids of the whole published corpus, where they are known
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Corpus(ABC):
    layout: ClassVar[str] = ""  # what the root must hold, for a message
    index: ClassVar[str] = ""  # what lists the whole corpus, for a note
    option: ClassVar[str] = "dataset.{}=true"  # how to switch a setting on, for a message

    root: str | None = None
    signers: str | None = None  # a `recording,signer` table that replaces the corpus's own ids
    exclude: Sequence[object] | str | float = ()  # numbers pass here, for `excluded` to refuse
    skip_bad: bool = False

    @abstractmethod
    def scan(self, cache: FileCache) -> Catalogue:
        """List the recordings with their labels, without reading poses or pictures."""

    def identity(self) -> dict[str, Any]:
        """What tells this corpus from others in `data_dir`."""
        return {"root": str(self.folder.resolve())}

    def label_settings(self) -> dict[str, Any]:
        """Settings that change the labels but not the features."""
        return {}

    def has_sources(self) -> bool:
        return self.folder.is_dir()

    @cached_property
    def excluded(self) -> set[str]:
        names = self.exclude if isinstance(self.exclude, list | tuple) else [self.exclude]
        if numbers := [name for name in names if not isinstance(name, str)]:
            raise SigndetError(
                f"dataset.exclude has {some(numbers)}, which is no text: YAML reads an id such as "
                "1_2 or 2.10 as a number. Put each id in quotes."
            )
        return {clean(str(name)) for name in names}

    @property
    def folder(self) -> Path:
        if self.root is None:
            raise SigndetError(
                "dataset.root is not set. Add dataset.root=DIR, the corpus's folder."
            )
        return Path(str(self.root)).expanduser()


@dataclass(frozen=True, kw_only=True)
class OwnCorpus(Corpus):
    """A user's corpus. No published protocol says what its unannotated time is, so they do."""

    complete: bool = False  # it is not signing
    partial: bool = False  # it is unlabelled

    @property
    def rest(self) -> Rest:
        return rest_of(self.complete, self.partial)

    def label_settings(self) -> dict[str, Any]:
        return {name: True for name in ("complete", "partial") if getattr(self, name)}


@dataclass(frozen=True)
class Listing:
    """A row of `recordings.csv` with its labels. Paths count from the corpus's folder."""

    recording: str
    signer: str | None
    labels: Sequence[tuple[float, float, str]]  # start, end, label
    pose: File | None = None
    video: File | None = None
    features: File | None = None
    fps: float | None = None  # of the features if there are any, else of the poses
    crop: str = ""
    split: str | None = None
    skeleton: str = ""  # of keypoints
    picture_size: str = ""  # likewise


@dataclass(frozen=True, kw_only=True)
class ListedCorpus(OwnCorpus):
    """The base class for a corpus in a layout of your own. Write `recordings`."""

    layout = "it is no folder"
    option = "++dataset.{}=true"  # the user's YAML file may lack the key

    def recordings(self) -> Iterable[Listing]:
        """The recordings in `self.folder`, which is `dataset.root`."""
        raise NotImplementedError

    def label_settings(self) -> dict[str, Any]:
        own = (f.name for f in fields(self) if f.name not in OwnCorpus.__dataclass_fields__)
        return super().label_settings() | {name: repr(getattr(self, name)) for name in own}

    def scan(self, cache: FileCache) -> Catalogue:
        name = type(self).__name__
        entries: dict[str, Entry] = {}
        for listing in self.recordings():
            entry = self._entry(listing, f"{name}, recording {listing.recording}")
            if entries.setdefault(entry.id, entry) is not entry:
                raise SigndetError(f"{entry.origin}: is listed twice. Give each an id of its own.")
        return Catalogue(Provenance(name), list(entries.values()))

    def _entry(self, listing: Listing, origin: str) -> Entry:
        spans = tuple(Span(float(start), float(end), label) for start, end, label in listing.labels)
        for span in spans:
            if span.label not in LABELS or not 0 <= span.start <= span.end:
                raise SigndetError(
                    f"{origin}: has {span}. Give a start, a later end, and one of {some(LABELS)}."
                )
        if listing.split not in (None, *PARTITIONS):
            raise SigndetError(
                f"{origin}: its split is {listing.split!r}. Give train, dev or test."
            )
        folder, crop, fps = self.folder, Crop.parse(listing.crop, origin), listing.fps
        remedy, pose_fps = f"Give `fps` in {origin}.", None if listing.features else fps
        options = pose_fps, crop, remedy, listing.skeleton, listing.picture_size
        media = Media(
            pose_source(folder / listing.pose, *options) if listing.pose else None,
            Video(folder / listing.video, crop) if listing.video else None,
            feature_source(folder / listing.features, fps, remedy) if listing.features else None,
        )
        signer = None if listing.signer is None else str(listing.signer)
        labels = Labels(spans, origin, self.rest)
        return Entry(str(listing.recording), signer, labels, media, origin, listing.split)
