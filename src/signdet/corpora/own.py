"""The class that a user's own corpus derives from. It only has to add `recordings`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LABELS, Span
from signdet.corpora.base import Catalogue, Corpus, Entry, Provenance
from signdet.corpora.media import Media, feature_source, pose_source
from signdet.formats.columns import PARTITIONS
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.system.file_cache import FileCache
from signdet.system.files import File


@dataclass(frozen=True)
class Listing:
    """A row of `recordings.csv` with its labels. Paths count from the corpus's folder."""

    recording: str
    signer: str | None
    labels: Sequence[tuple[float, float, str]]  # start, end, label; none means nobody signs
    pose: File | None = None
    video: File | None = None
    features: File | None = None
    fps: float | None = None  # of the features if there are any, else of the poses
    crop: str = ""
    split: str | None = None


@dataclass(frozen=True, kw_only=True)
class ListedCorpus(Corpus):
    layout = "it is no folder"

    def recordings(self) -> Iterable[Listing]:
        """All that lie in `self.folder`, which is `dataset.root`."""
        raise NotImplementedError

    def label_settings(self) -> dict[str, Any]:
        own = (
            field.name for field in fields(self) if field.name not in Corpus.__dataclass_fields__
        )
        return {name: repr(getattr(self, name)) for name in own}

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
        media = Media(
            pose_source(folder / listing.pose, pose_fps, crop, remedy) if listing.pose else None,
            Video(folder / listing.video, crop) if listing.video else None,
            feature_source(folder / listing.features, fps, remedy) if listing.features else None,
        )
        signer = None if listing.signer is None else str(listing.signer)
        return Entry(str(listing.recording), signer, spans, media, origin, origin, listing.split)
