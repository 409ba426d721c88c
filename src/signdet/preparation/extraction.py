"""Computing the feature files that a corpus lacks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from signdet.core.errors import NotRecorded, SetupError, SigndetError
from signdet.core.footage import Footage
from signdet.core.recordings import LeftOut, fit_spans, labelled_stretches
from signdet.core.timeline import frames_in
from signdet.corpora.base import Entry
from signdet.corpora.media import source_settings
from signdet.features.base import Extractor
from signdet.formats.video import Video
from signdet.poses.estimation import EstimatedPoses, Frames
from signdet.preparation.prepared import header_of
from signdet.preparation.store import Header, write_features
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint, locked, remove_partials
from signdet.system.workers import each

Failure = tuple[LeftOut, bool]  # and whether it is a fault, which stops a run


@dataclass(frozen=True)
class Target:
    """The feature file that a recording should have."""

    entry: Entry
    path: Path
    source_path: Path | None
    reading: dict[str, Any]  # a hash of the source's content, and how it is read
    key: str  # a hash of that and the feature settings
    footage: tuple[Footage, ...] = ()

    @property
    def source(self) -> str:
        return fingerprint(self.reading)

    def ready(self, cache: FileCache) -> Header | None:
        """The file's header, if the file is whole, current and has all labelled rows."""
        header = header_of(self.path, cache)
        if header is None or header.key != self.key:
            return None
        labelled = labelled_stretches(self.entry.spans, header.duration)
        return header if all(header.covers(*frames_in(*s, header.fps)) for s in labelled) else None

    def not_recorded(self, cache: FileCache) -> str | None:
        """Why its source lacks it, if an earlier reading found that."""
        with suppress(KeyError):
            return cache.recall(self.source_path, self.key) if self.source_path else None
        return None

    def is_settled(self, cache: FileCache) -> bool:
        return bool(self.ready(cache) or self.not_recorded(cache))


def target_for(
    entry: Entry, extractor: Extractor, features: Mapping[str, Any], path: Path, cache: FileCache
) -> Target:
    source: Any = extractor.source(entry.media)
    if source is None:
        raise SigndetError(f"{entry.origin}: names no {extractor.needs}. Add that input.")
    if source.path is not None and not source.path.exists():
        raise SigndetError(
            f"{entry.origin}: {source.path} does not exist, and these features need "
            f"{extractor.needs}. Fetch the file or correct its path."
        )
    try:
        content = cache.digest(source.path) if source.path else None
    except OSError as error:
        raise SigndetError(f"{source.path}: {error.strerror}. Make it readable.") from error
    reading = {**source_settings(source), "path": content}
    if isinstance(source, Video) and (fixes := cache.about(source.path, "fix", source.corrections)):
        reading["corrections"] = fixes
    key = fingerprint([fingerprint(reading), type(source).__name__, features])
    return Target(entry, path, source.path, reading, key)


def by_source(targets: Iterable[Target]) -> list[list[Target]]:
    """Recordings that come from one file go to one worker, which then reads it once."""
    groups = defaultdict(list)
    for target in targets:
        groups[target.source_path or target.entry.id].append(target)
    return list(groups.values())


def compute(
    groups: Sequence[list[Target]], extractor: Extractor, cache: FileCache, workers: int | None
) -> list[Failure]:
    """Write the files that are not ready. Returns the recordings that could not be read."""
    lacking = [group for group in groups if not all(target.is_settled(cache) for target in group)]
    work = partial(_compute_group, extractor=extractor, cache=cache)
    outcomes = each(work, lacking, "Computing features", workers if extractor.parallel else 1)
    return [fault for faults in outcomes for fault in faults]


def _check_labels_first(entry: Entry, extractor: Extractor) -> None:
    """Estimating a video's poses can take hours, and reading its length a second."""
    source = extractor.source(entry.media)
    if isinstance(source, EstimatedPoses):
        frames = Frames.of(Video(source.path))
        fit_spans(entry.spans, frames.length / frames.fps, entry.labels_origin)


def _compute_group(group: list[Target], extractor: Extractor, cache: FileCache) -> list[Failure]:
    faults = []
    with locked(group[0].path.parent.with_name(".locks") / group[0].path.stem):
        for target in group:
            if target.is_settled(cache):  # another job of the sweep was quicker
                continue
            entry = target.entry
            remove_partials(target.path)
            try:
                _check_labels_first(entry, extractor)
                features = extractor.extract(entry.media, labelled_stretches(entry.spans, inf))
                if features.points and list(features.nobody) == [(0, features.length)]:
                    raise SigndetError(
                        f"{target.source_path}: no frame shows a person, so there is nothing to "
                        "learn or to score. Check the file and its crop."
                    )
                write_features(target.path, features, target.key, target.source_path)
            except SetupError:
                raise
            except NotRecorded as error:
                cache.about(target.source_path or target.path, target.key, partial(str, error))
                faults.append((LeftOut(entry.id, str(error)), False))
            except SigndetError as error:
                faults.append((LeftOut(entry.id, f"{entry.origin}: {error}"), True))
    return faults
