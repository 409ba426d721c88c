"""Computing the feature files that a corpus lacks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from signdet.core.errors import NotRecorded, SigndetError
from signdet.core.footage import Footage
from signdet.core.recordings import LeftOut, labelled_stretches
from signdet.core.timeline import Stretch, frames_in
from signdet.corpora.base import Entry
from signdet.corpora.media import source_settings
from signdet.features.base import Extractor
from signdet.formats.video import Video
from signdet.poses.estimation import EstimatedPoses, Frames
from signdet.preparation.store import Header, header_of, write_features
from signdet.preparation.upgrade import with_corrections
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint, locked, remove_partials


@dataclass(frozen=True)
class Target:
    """The feature file that a recording should have."""

    entry: Entry
    path: Path
    source: Any  # the poses, the video or the array that it is computed from
    reading: dict[str, Any]  # a hash of the source's content, and how it is read
    key: str  # a hash of that and the feature settings
    footage: tuple[Footage, ...] = ()

    def ready(self, cache: FileCache) -> Header | None:
        """The file's header, if the file is whole, current and has all labelled rows."""
        header = header_of(self.path, cache)
        if header is None or header.key != self.key:
            return None
        labelled = self.labelled_time(header.duration)
        return header if all(header.covers(*frames_in(*s, header.fps)) for s in labelled) else None

    def labelled_time(self, duration: float) -> list[Stretch]:
        spans = self.entry.labels.spans
        with suppress(SigndetError):  # labels that do not fit are refused later
            spans = self.entry.labels.fitted(duration)
        return labelled_stretches(spans, duration)

    def not_recorded(self, cache: FileCache) -> str | None:
        """The reason, if an earlier job found that the source file lacks this recording."""
        with suppress(KeyError):
            return cache.recall(self.source.path, self.key) if self.source.path else None
        return None

    def is_settled(self, cache: FileCache) -> bool:
        """Whether there is nothing left to compute."""
        return bool(self.ready(cache) or self.not_recorded(cache))


def target_for(
    entry: Entry, extractor: Extractor, features: Mapping[str, Any], path: Path, cache: FileCache
) -> Target:
    source: Any = extractor.source(entry.media)
    if source is None:
        raise SigndetError(f"names no {extractor.needs}. Add that input.")
    if source.path is not None and not source.path.exists():
        raise SigndetError(
            f"{source.path} does not exist, and these features need {extractor.needs}. Fetch the "
            "file or correct its path."
        )
    try:
        content = cache.digest(source.path) if source.path else None
    except OSError as error:
        raise SigndetError(f"{source.path}: {error.strerror}. Make it readable.") from error
    reading = with_corrections({**source_settings(source), "path": content}, source, cache)
    key = fingerprint([fingerprint(reading), type(source).__name__, features])
    return Target(entry, path, source, reading, key)


def by_source(targets: Iterable[Target]) -> list[list[Target]]:
    """Recordings that come from one file go to one worker, which then reads it once."""
    groups = defaultdict(list)
    for target in targets:
        groups[target.source.path or target.entry.id].append(target)
    return list(groups.values())


def compute_group(group: list[Target], extractor: Extractor, cache: FileCache) -> list[LeftOut]:
    """Write the files that are not ready. Returns the recordings that could not be read."""
    left_out = []
    with locked(group[0].path.parent.with_name(".locks") / group[0].path.stem):
        for target in group:
            if target.is_settled(cache):  # another job of the sweep was quicker
                continue
            try:
                _compute_file(target, extractor)
            except SigndetError as error:
                if isinstance(error, NotRecorded):
                    cache.about(target.source.path, target.key, partial(str, error))
                left_out.append(target.entry.left_out(error))
    return left_out


def _compute_file(target: Target, extractor: Extractor) -> None:
    source = target.source
    if isinstance(source, EstimatedPoses):  # check the labels first: estimating can take hours
        frames = Frames.of(Video(source.path))
        target.entry.labels.fitted(frames.length / frames.fps)
    # Only pictures are so costly that unlabelled time is left out.
    duration = source.timing().duration if isinstance(source, Video) else None
    stretches = target.labelled_time(duration) if duration else [(0.0, inf)]
    features = extractor.extract(target.entry.media, stretches)
    if features.points and list(features.nobody) == [(0, features.length)]:
        raise SigndetError(
            f"{source.path}: no frame shows a person, so there is nothing to learn or to score. "
            "Check the file and its crop."
        )
    remove_partials(target.path)
    write_features(target.path, features, target.key, source.path)
