"""From a corpus on disk to recordings with features, reusing whatever is still current.

`Preparation.run` lists the recordings with the feature file that each needs (`_plan`), writes the
files that are lacking (`_compute`), and fits the labels to what they hold (`_assemble`).
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any

from signdet.core.errors import NotRecorded, SigndetError, some
from signdet.core.recordings import (
    Footage,
    LeftOut,
    Recording,
    announce_left_out,
    announce_nobody,
    labelled_stretches,
    same_footage,
)
from signdet.core.timeline import Stretch, frames_in
from signdet.corpora.base import Catalogue, Corpus, Entry, Fault, footage_in, source_settings
from signdet.features.base import Extractor
from signdet.features.precomputed import Precomputed
from signdet.formats.columns import read_signers
from signdet.formats.labels import unannotated_question
from signdet.formats.signer_ids import signer_key
from signdet.formats.video import Video
from signdet.poses.estimation import EstimatedPoses, Frames
from signdet.preparation import prepared
from signdet.preparation.prepared import MANIFEST, Manifest, PreparedCorpus, excluded_by, select
from signdet.preparation.store import FeatureStore, Header, header_of, write_features
from signdet.preparation.upgrade import with_corrections
from signdet.system.cache import FileCache
from signdet.system.files import file_stems, fingerprint, locked, remove_partials, slug
from signdet.system.workers import each

log = logging.getLogger(__name__)

_TRANSCRIPT_OVERHANG = 1.0  # seconds that a transcript may run past a side's last frame
_MISSING_END = 0.02  # the share of a transcript that the poses may lack
_UNANNOTATED_TAIL = 120.0  # seconds past a transcript's end, or half its length if that is more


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


@dataclass(frozen=True)
class Preparation:
    name: str
    corpus: Corpus
    extractor: Extractor
    features: Mapping[str, Any]  # all that decides the extractor's values
    data_dir: Path
    workers: int | None = None

    @property
    def cache(self) -> FileCache:
        return FileCache(self.data_dir / ".cache")

    @property
    def folder(self) -> Path:
        corpus = f"{slug(self.name)}-{fingerprint(self.corpus.identity(), 8)}"
        features = f"{slug(self.extractor.name)}-{fingerprint(self.features, 8)}"
        return self.data_dir / corpus / features

    def _stored_folders(self) -> list[Path]:
        """The prepared corpora that stand in for raw files that are not there."""
        if self.corpus.root is not None and (self.corpus.folder / MANIFEST).is_file():
            return [self.corpus.folder]
        if self.corpus.has_sources():
            return []
        return sorted(path.parent for path in self.folder.parent.glob(f"*/{MANIFEST}"))

    def stored_features(self) -> list[dict[str, Any]]:
        """The features that can be had without raw files. Empty if the raw files are there."""
        manifests = (Manifest.read(folder / MANIFEST) for folder in self._stored_folders())
        return [manifest.settings["features"] for manifest in manifests]

    def run(self) -> PreparedCorpus:
        if folders := self._stored_folders():
            corpus = self._open_stored(self.folder if self.folder in folders else folders[0])
        else:
            catalogue, targets = self._plan()
            catalogue.left_out += self._compute(self._by_source(targets))
            corpus = self._assemble(catalogue, targets)
            prepared.save(corpus)
        corpus = select(corpus, self.corpus, self.folder.parent)
        refuse_mixed_rows(corpus.store.headers)
        for note in corpus.provenance.notes:
            log.info(note)
        announce_left_out(corpus.left_out)
        announce_nobody(corpus.recordings)
        return corpus

    def run_shard(self, shard: int, shards: int) -> PreparedCorpus | None:
        """Compute every `shards`-th file. The job that ends last also finishes the corpus."""
        if shard >= shards:
            raise SigndetError(f"shard is {shard}. With shards={shards}, give 0 to {shards - 1}.")
        if shards == 1:
            return self.run()
        groups = self._by_source(self._plan()[1])
        self._refuse_faults(self._compute(groups[shard::shards]))
        awaited = (target for group in groups for target in group if not target.entry.known_bad)
        return self.run() if all(target.is_settled(self.cache) for target in awaited) else None

    def _plan(self) -> tuple[Catalogue, list[Target]]:
        """List the recordings, and the feature file that each of them needs."""
        if not self.corpus.has_sources():
            raise SigndetError(
                f"{self.corpus.folder}: holds no {self.name} corpus ({self.corpus.layout}), and "
                f"{self.data_dir} has none prepared from it. Correct dataset.root."
            )
        prepared.refuse_newer(self.folder)
        catalogue = self.corpus.scan(self.cache)
        listed = [entry.id for entry in catalogue.entries]
        excluded_by(self.corpus, [*listed, *(item.recording for item in catalogue.left_out)])
        stems, targets = file_stems(listed), []
        for entry in sorted(catalogue.entries, key=lambda entry: entry.id):
            if not labelled_stretches(entry.labels.spans, inf):
                catalogue.left_out.append(LeftOut(entry.id, "no labels"))
                continue
            path = self.folder / "features" / f"{stems[entry.id]}.h5"
            try:
                targets.append(self._target(entry, path))
            except SigndetError as error:
                catalogue.left_out.append(entry.left_out(error))
        if isinstance(self.extractor, Precomputed):
            targets = self._with_checked_arrays(catalogue, targets, self.extractor)
        return catalogue, self._with_footage(catalogue, targets)

    def _target(self, entry: Entry, path: Path) -> Target:
        source: Any = self.extractor.source(entry.media)
        if source is None:
            raise SigndetError(f"names no {self.extractor.needs}. Add that input.")
        if source.path is not None and not source.path.exists():
            raise SigndetError(
                f"{source.path} does not exist, and these features need {self.extractor.needs}. "
                "Fetch the file or correct its path."
            )
        try:
            content = self.cache.digest(source.path) if source.path else None
        except OSError as error:
            raise SigndetError(f"{source.path}: {error.strerror}. Make it readable.") from error
        reading = with_corrections({**source_settings(source), "path": content}, source, self.cache)
        key = fingerprint([fingerprint(reading), type(source).__name__, self.features])
        return Target(entry, path, source, reading, key)

    def _with_checked_arrays(
        self, catalogue: Catalogue, targets: Sequence[Target], arrays: Precomputed
    ) -> list[Target]:
        """Hold each array against its video and its labels, and then all of them together."""
        kept, timings = [], {}
        for target in targets:
            entry = target.entry
            try:
                timing = arrays.timing(target.source, entry, self.cache)
                kept.append(replace(target, entry=replace(entry, labels=timing.checked_labels())))
                timings[entry.id] = timing
            except SigndetError as error:
                catalogue.left_out.append(entry.left_out(error))
        if used := [own for name, own in timings.items() if name not in self.corpus.excluded]:
            arrays.check_together(used)
        return kept

    def _with_footage(self, catalogue: Catalogue, targets: Sequence[Target]) -> list[Target]:
        """Find recordings that show the same footage, before hours go into their features."""
        kept = {target.entry.id: target for target in targets}
        signer_of = {entry.id: entry.signer for entry in catalogue.entries}
        media = {name: target.entry.media for name, target in kept.items()}
        footage = footage_in(media, signer_of, self.cache)
        if catalogue.provenance.unit == "video":  # a copy would count as another signer
            for name, first in same_footage(footage).items():
                if name != first:
                    catalogue.left_out.append(LeftOut(name, f"the same footage as {first}"))
                    del kept[name]
        if self.corpus.signers is not None:
            signer_of = read_signers(Path(self.corpus.signers).expanduser(), signer_of)
        used = {name: footage[name] for name in kept if name not in self.corpus.excluded}
        for name, first in same_footage(used).items():
            # That is one person under two ids, or two people who would get the same features.
            if signer_key(signer_of[name]) != signer_key(signer_of[first]):
                raise SigndetError(
                    f"{kept[name].entry.origin}: {name} and {first} are different signers in the "
                    "same picture: their files hold the same footage. Give each a crop, such as "
                    "left or right; or, if it is one person, give both one signer or leave one out."
                )
        return [replace(target, footage=footage[name]) for name, target in kept.items()]

    def _by_source(self, targets: Sequence[Target]) -> list[list[Target]]:
        """Recordings that come from one file go to one worker, which then reads it once."""
        groups = defaultdict(list)
        for target in targets:
            if target.entry.id not in self.corpus.excluded:
                groups[target.source.path or target.entry.id].append(target)
        return list(groups.values())

    def _compute(self, groups: Sequence[list[Target]]) -> list[LeftOut]:
        """Returns the recordings that could not be read."""
        lacking = [group for group in groups if not all(t.is_settled(self.cache) for t in group)]
        # Videos take hours, and the answer decides which pictures are needed. So ask first.
        in_doubt = {}
        for target in chain.from_iterable(lacking):
            labels = target.entry.labels
            if labels.rest is None and isinstance(target.source, Video | EstimatedPoses):
                with suppress(SigndetError):  # it becomes a fault when it is computed
                    duration = Video(target.source.path).timing().duration
                    labels.fitted(duration)  # labels that do not fit raise no question
                    in_doubt[target.entry.id] = labels.in_doubt(duration)
        self._refuse_unannotated(in_doubt)

        work = partial(_compute_group, extractor=self.extractor, cache=self.cache)
        workers = self.workers if self.extractor.parallel else 1
        return list(chain.from_iterable(each(work, lacking, "Computing features", workers)))

    def _refuse_unannotated(self, in_doubt: Mapping[str, Sequence[Stretch]]) -> None:
        used = {name: own for name, own in in_doubt.items() if name not in self.corpus.excluded}
        if question := unannotated_question(used, self.corpus.option):
            raise SigndetError(f"{self.corpus.root}: {question} Computed features are kept.")

    def _refuse_faults(self, left_out: Iterable[LeftOut]) -> None:
        faults = sorted(
            f"\n  {item.recording}: {item.reason}"
            for item in left_out
            if isinstance(item, Fault) and item.recording not in self.corpus.excluded
        )
        if faults and not self.corpus.skip_bad:
            more = f"\n  and {len(faults) - 10} more" if len(faults) > 10 else ""
            raise SigndetError(
                f"{len(faults)} recording(s) cannot be used:{''.join(faults[:10])}{more}\nThe work "
                "on the others is kept. Mend these, or add dataset.skip_bad=true to go on without "
                "them."
            )

    def _assemble(self, catalogue: Catalogue, targets: Sequence[Target]) -> PreparedCorpus:
        """The corpus to store. It has every recording that is ready, even if it is excluded."""
        recordings, paths, headers, in_doubt = [], {}, {}, {}
        left_out = list(catalogue.left_out)
        failed = {item.recording for item in left_out}
        for target in (target for target in targets if target.entry.id not in failed):
            name, header = target.entry.id, target.ready(self.cache)
            if header is None:
                left_out.append(LeftOut(name, self._why_not_ready(target)))
                continue
            try:
                recording = _recording(target, header)
            except SigndetError as error:
                left_out.append(target.entry.left_out(error, header.duration))
                continue
            in_doubt[name] = target.entry.labels.in_doubt(header.duration)
            if recording.class_seconds().sum() < 1 / header.fps:
                left_out.append(LeftOut(name, "no labels", header.duration))
                continue
            recordings.append(recording)
            paths[name], headers[name] = target.path, header
        self._refuse_faults(left_out)
        self._refuse_unannotated(in_doubt)
        left_out.sort(key=lambda item: item.recording)
        if not recordings:
            raise SigndetError(
                f"{self.corpus.root or self.name}: has no usable recording. "
                f"{some((f'{item.recording}: {item.reason}' for item in left_out), 3)}"
            )
        notes = tuple(catalogue.remarks)
        if catalogue.expected:
            present, whole = len(paths.keys() & set(catalogue.expected)), len(catalogue.expected)
            share = f"{present} of the {whole} recordings in {self.corpus.index} are present"
            notes = f"{share} ({100 * present / whole:.1f} %).", *notes
        return PreparedCorpus(
            self.folder,
            tuple(recordings),
            FeatureStore(paths, headers),
            replace(catalogue.provenance, notes=notes),
            tuple(left_out),
            {"features": self.features, "labels": self.corpus.label_settings()},
        )

    def _why_not_ready(self, target: Target) -> str:
        if target.entry.id in self.corpus.excluded:
            return "never prepared, as dataset.exclude named it then"
        if reason := target.not_recorded(self.cache):
            return reason
        raise SigndetError(f"{target.path}: changed while it was prepared. Start again.")

    def _open_stored(self, folder: Path) -> PreparedCorpus:
        stored = Manifest.read(folder / MANIFEST).settings["features"]
        differences = []
        for key in sorted(stored.keys() | self.features.keys()):
            there, here = stored.get(key, "not set"), self.features.get(key, "not set")
            if fingerprint(there) != fingerprint(here):
                differences.append(f"{key} is {there} there and {here} here")
        if differences:
            raise SigndetError(
                f"{folder}: was prepared with the features of other settings "
                f"({some(differences)}). Use its settings, or set dataset.root to the raw files."
            )
        if folder != self.corpus.folder:
            log.info("%s is not there; using what was prepared from it.", self.corpus.root)
        return prepared.load(folder, self.corpus.label_settings(), self.cache)


def _compute_group(group: list[Target], extractor: Extractor, cache: FileCache) -> list[LeftOut]:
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


def _recording(target: Target, header: Header) -> Recording:
    """The entry as a recording, now that its features tell how long it lasts."""
    entry, labels, duration = target.entry, target.entry.labels, header.duration
    if (end := entry.transcript_end) is not None:
        if not end - _TRANSCRIPT_OVERHANG <= duration <= end + max(_UNANNOTATED_TAIL, end / 2):
            raise SigndetError(
                f"{target.source.path}: {entry.id} lasts {duration:.1f} s at {header.fps:g} fps, "
                f"which does not fit its transcript of {end:.1f} s. If the rate is wrong, set "
                "+dataset.fps.DOCUMENT=RATE; otherwise leave it out with dataset.exclude."
            )
        # Annotations run to the video's last frame, and the poses may lack the last few.
        if duration >= (1 - _MISSING_END) * end:
            labels = labels.cut_at(duration)
    return Recording(
        entry.id,
        entry.signer,
        duration,
        labels.fitted(duration),
        entry.partition,
        source=fingerprint(target.reading),
        reading=target.reading,
        footage=target.footage,
        nobody=header.nobody_stretches,
        columns=entry.columns,
    )


def refuse_mixed_rows(headers: Mapping[str, Header]) -> None:
    skeletons = {header.points: name for name, header in headers.items()}
    if len(skeletons) > 1:
        kinds = some(f"{name} has {len(points)} points" for points, name in skeletons.items())
        raise SigndetError(
            f"The recordings have different skeletons ({kinds}), which one model cannot share. "
            "Set features.points=common or features.points=hands."
        )
    widths = {header.width: name for name, header in headers.items()}
    if len(widths) > 1:
        kinds = some(f"{name} has {width}" for width, name in widths.items())
        raise SigndetError(
            f"The recordings have different numbers of values a frame ({kinds}). Give all the "
            "same kind of features. Arrays may be transposed: save them as frames x values."
        )
