"""Computing the feature files that a corpus lacks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from signdet.core.errors import NotRecorded, SetupError, SigndetError
from signdet.core.footage import Footage
from signdet.core.recordings import LeftOut, fit_spans, labelled_stretches
from signdet.core.timeline import Stretch, frames_in
from signdet.corpora.base import Entry
from signdet.corpora.media import source_settings
from signdet.features.base import Extractor
from signdet.features.precomputed import ArrayTiming, Precomputed
from signdet.formats.arrays import ArrayFile
from signdet.formats.video import Video
from signdet.poses.estimation import EstimatedPoses, Frames
from signdet.preparation.store import Header, header_of, write_features
from signdet.preparation.upgrade import with_corrections
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint, locked, remove_partials
from signdet.system.workers import each


class Failure(NamedTuple):
    left_out: LeftOut
    is_fault: bool  # a fault stops the job, unless dataset.skip_bad is set


@dataclass(frozen=True)
class Target:
    """The feature file that a recording should have."""

    entry: Entry
    path: Path
    source_path: Path | None
    reading: dict[str, Any]  # a hash of the source's content, and how it is read
    key: str  # a hash of that and the feature settings
    array_timing: ArrayTiming | None = None  # for precomputed features
    footage: tuple[Footage, ...] = ()

    @property
    def source(self) -> str:
        return fingerprint(self.reading)

    def ready(self, cache: FileCache) -> Header | None:
        """The file's header, if the file is whole, current and has all labelled rows."""
        header = header_of(self.path, cache)
        if header is None or header.key != self.key:
            return None
        labelled = _labelled_time(self.entry, header.duration)
        return header if all(header.covers(*frames_in(*s, header.fps)) for s in labelled) else None

    def not_recorded(self, cache: FileCache) -> str | None:
        """The reason, if an earlier job found that the source file lacks this recording."""
        with suppress(KeyError):
            return cache.recall(self.source_path, self.key) if self.source_path else None
        return None

    def is_settled(self, cache: FileCache) -> bool:
        """Whether there is nothing left to compute."""
        return bool(self.ready(cache) or self.not_recorded(cache))


def _labelled_time(entry: Entry, duration: float) -> list[Stretch]:
    spans = entry.spans
    with suppress(SigndetError):  # labels that do not fit are refused later
        spans = entry.labels.fitted(duration)
    return labelled_stretches(spans, duration)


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
    timing = None
    if isinstance(extractor, Precomputed) and isinstance(source, ArrayFile):
        timing = ArrayTiming.of(entry, source, extractor, cache)
        entry = timing.checked_entry()
    try:
        content = cache.digest(source.path) if source.path else None
    except OSError as error:
        raise SigndetError(f"{source.path}: {error.strerror}. Make it readable.") from error
    reading = with_corrections({**source_settings(source), "path": content}, source, cache)
    key = fingerprint([fingerprint(reading), type(source).__name__, features])
    return Target(entry, path, source.path, reading, key, timing)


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
    work = partial(_compute_group, extractor=extractor, cache=cache)
    outcomes = each(work, groups, "Computing features", workers if extractor.parallel else 1)
    return [failure for failures in outcomes for failure in failures]


def _compute_group(group: list[Target], extractor: Extractor, cache: FileCache) -> list[Failure]:
    failures = []
    with locked(group[0].path.parent.with_name(".locks") / group[0].path.stem):
        for target in group:
            if target.is_settled(cache):  # another job of the sweep was quicker
                continue
            entry = target.entry
            try:
                _compute_file(target, extractor)
            except SetupError:
                raise
            except NotRecorded as error:
                cache.about(target.source_path or target.path, target.key, partial(str, error))
                failures.append(Failure(LeftOut(entry.id, str(error)), False))
            except SigndetError as error:
                failures.append(Failure(LeftOut(entry.id, f"{entry.origin}: {error}"), True))
    return failures


def _compute_file(target: Target, extractor: Extractor) -> None:
    entry = target.entry
    source = extractor.source(entry.media)
    if isinstance(source, EstimatedPoses):  # check the labels first: estimating can take hours
        frames = Frames.of(Video(source.path))
        fit_spans(entry.spans, frames.length / frames.fps, entry.labels.origin)
    if isinstance(source, Video):
        stretches = _labelled_time(entry, source.timing().duration)
    else:
        stretches = labelled_stretches(entry.spans, inf)
    features = extractor.extract(entry.media, stretches)
    if features.points and list(features.nobody) == [(0, features.length)]:
        raise SigndetError(
            f"{target.source_path}: no frame shows a person, so there is nothing to learn or to "
            "score. Check the file and its crop."
        )
    remove_partials(target.path)
    write_features(target.path, features, target.key, target.source_path)
