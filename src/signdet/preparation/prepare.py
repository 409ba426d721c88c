"""From a corpus on disk to recordings with features, reusing whatever is still current."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from math import inf
from pathlib import Path
from typing import Any

from signdet.core.errors import NotRecorded, SetupError, SigndetError, some
from signdet.core.recordings import (
    LeftOut,
    Recording,
    announce_left_out,
    announce_nobody,
    labelled_stretches,
)
from signdet.corpora.base import Catalogue, Corpus
from signdet.corpora.media import footage_in
from signdet.features.base import Extractor
from signdet.features.precomputed import check_arrays_together
from signdet.formats.columns import read_signers
from signdet.formats.video import Video
from signdet.poses.estimation import EstimatedPoses
from signdet.preparation import checks, prepared
from signdet.preparation.extraction import Target, by_source, compute, target_for
from signdet.preparation.prepared import MANIFEST, Manifest, PreparedCorpus, excluded_by, select
from signdet.preparation.store import FeatureStore
from signdet.system.cache import FileCache
from signdet.system.files import file_stems, fingerprint, slug

log = logging.getLogger(__name__)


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
            self._compute(catalogue, self._wanted(targets))
            corpus = self._assemble(catalogue, targets)
            prepared.save(corpus)
        corpus = select(corpus, self.corpus, self.folder.parent)
        checks.refuse_mixed_skeletons(corpus.store.headers)
        checks.refuse_mixed_widths(corpus.store.headers)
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
        catalogue, targets = self._plan()
        groups, own = self._wanted(targets), replace(catalogue, faults=[])
        self._compute(own, groups[shard::shards])
        self._refuse_faults(own)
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
        others = [item.recording for item in (*catalogue.faults, *catalogue.left_out)]
        excluded_by(self.corpus, [*listed, *others])
        stems, targets = file_stems(listed), []
        for entry in sorted(catalogue.entries, key=lambda entry: entry.id):
            path = self.folder / "features" / f"{stems[entry.id]}.h5"
            if not labelled_stretches(entry.spans, inf):
                catalogue.left_out.append(LeftOut(entry.id, "no labels"))
                continue
            try:
                targets.append(target_for(entry, self.extractor, self.features, path, self.cache))
            except SetupError:
                raise
            except NotRecorded as error:
                catalogue.left_out.append(LeftOut(entry.id, str(error)))
            except SigndetError as error:
                catalogue.faults.append(LeftOut(entry.id, str(error)))
        wanted = chain.from_iterable(self._wanted(targets))
        if timings := [target.array_timing for target in wanted if target.array_timing]:
            check_arrays_together(timings)
        return catalogue, self._with_footage(catalogue, targets)

    def _with_footage(self, catalogue: Catalogue, targets: Sequence[Target]) -> list[Target]:
        """Find recordings that show the same footage, before hours go into their features."""
        entries = [target.entry for target in targets]
        signer_of = {entry.id: entry.signer for entry in catalogue.entries}
        footage = footage_in({entry.id: entry.media for entry in entries}, signer_of, self.cache)
        if self.corpus.signers is not None:
            signer_of = read_signers(Path(self.corpus.signers).expanduser(), signer_of)
        repeats = []
        if catalogue.provenance.unit == "video":
            repeats = checks.repeated_videos(entries, footage)
        catalogue.left_out += repeats
        repeated = {item.recording for item in repeats}
        unused = {*repeated, *self.corpus.excluded}
        used = [entry for entry in entries if entry.id not in unused]
        checks.refuse_two_signers_in_one_footage(used, footage, signer_of)
        kept = (target for target in targets if target.entry.id not in repeated)
        return [replace(target, footage=footage[target.entry.id]) for target in kept]

    def _wanted(self, targets: Sequence[Target]) -> list[list[Target]]:
        excluded = set(self.corpus.excluded)
        return by_source(target for target in targets if target.entry.id not in excluded)

    def _compute(self, catalogue: Catalogue, groups: Sequence[list[Target]]) -> None:
        lacking = [group for group in groups if not all(t.is_settled(self.cache) for t in group)]
        self._refuse_unannotated_videos(catalogue, chain.from_iterable(lacking))
        for item, is_fault in compute(lacking, self.extractor, self.cache, self.workers):
            (catalogue.faults if is_fault else catalogue.left_out).append(item)

    def _refuse_unannotated_videos(self, catalogue: Catalogue, targets: Iterable[Target]) -> None:
        """Ask at once: videos take hours, and the answer decides which pictures are needed."""
        recordings = []
        for entry in (target.entry for target in targets if target.entry.labels.rest is None):
            if isinstance(source := self.extractor.source(entry.media), Video | EstimatedPoses):
                with suppress(SigndetError):  # it becomes a fault when it is computed
                    duration = Video(source.path).timing().duration
                    spans = entry.labels.fitted(duration)
                    recordings.append(Recording(entry.id, entry.signer, duration, spans))
        checks.refuse_unannotated(recordings, catalogue, self.corpus)

    def _refuse_faults(self, catalogue: Catalogue) -> None:
        if not self.corpus.skip_bad:
            excluded = self.corpus.excluded
            faults = [item for item in catalogue.faults if item.recording not in excluded]
            checks.refuse_faults(faults, catalogue.entries)

    def _assemble(self, catalogue: Catalogue, targets: Sequence[Target]) -> PreparedCorpus:
        """The corpus to store. It has every recording that is ready, even if it is excluded."""
        recordings, paths, headers = [], {}, {}
        failed = {item.recording for item in (*catalogue.faults, *catalogue.left_out)}
        for target in (target for target in targets if target.entry.id not in failed):
            name, header = target.entry.id, target.ready(self.cache)
            if header is None:
                catalogue.left_out.append(LeftOut(name, self._why_not_ready(target)))
                continue
            try:
                recording = checks.checked_recording(target, header)
            except SigndetError as error:
                catalogue.faults.append(LeftOut(name, str(error), header.duration))
                continue
            if recording.class_seconds().sum() < 1 / header.fps:
                catalogue.left_out.append(LeftOut(name, "no labels", header.duration))
                continue
            nobody = header.nobody_stretches
            recordings.append(
                replace(recording, reading=target.reading, footage=target.footage, nobody=nobody)
            )
            paths[name], headers[name] = target.path, header
        self._refuse_faults(catalogue)
        checks.refuse_unannotated(recordings, catalogue, self.corpus)
        left_out = sorted([*catalogue.left_out, *catalogue.faults], key=lambda item: item.recording)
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
