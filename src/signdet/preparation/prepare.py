"""From a corpus on disk to recordings with features, reusing whatever is still current."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from signdet.core.errors import NotRecorded, SetupError, SigndetError, some
from signdet.core.recordings import LeftOut, announce_left_out, announce_nobody, labelled_stretches
from signdet.corpora.base import Catalogue, Corpus
from signdet.corpora.media import footage_in
from signdet.features.base import Extractor
from signdet.formats.columns import read_signers
from signdet.preparation import checks, prepared
from signdet.preparation.extraction import Target, by_source, compute, target_for
from signdet.preparation.prepared import MANIFEST, PreparedCorpus, excluded_by, select
from signdet.preparation.store import FeatureStore
from signdet.system.cache import FileCache
from signdet.system.files import file_stems, fingerprint, slug

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preparation:
    name: str
    corpus: Corpus
    extractor: Extractor
    features: Mapping[str, Any]  # the extractor's description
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

    @property
    def stored_folder(self) -> Path | None:
        """The prepared corpus to open, where there are no raw files to prepare from."""
        if self.corpus.root is not None and (self.corpus.folder / MANIFEST).is_file():
            return self.corpus.folder
        if not self.corpus.has_sources() and (self.folder / MANIFEST).is_file():
            return self.folder
        return None

    def stored_features(self) -> list[dict[str, Any]]:
        """The features of each prepared corpus that can stand in for missing raw files."""
        if self.stored_folder == self.corpus.folder if self.corpus.root else False:
            manifests = [self.corpus.folder / MANIFEST]
        elif not self.corpus.has_sources():
            manifests = sorted(self.folder.parent.glob(f"*/{MANIFEST}"))
        else:
            manifests = []
        return [prepared.read_manifest(path)["settings"]["features"] for path in manifests]

    def has_stored_features(self) -> bool:
        """Whether there is such a corpus, with these very features."""
        if self.stored_folder is None:
            return False
        manifest = prepared.read_manifest(self.stored_folder / MANIFEST)
        return fingerprint(manifest["settings"]["features"]) == fingerprint(self.features)

    def run(self) -> PreparedCorpus:
        if self.stored_folder is None:
            catalogue, targets = self._plan()
            self._compute(catalogue, self._wanted(targets))
            corpus = self._assemble(catalogue, targets)
            prepared.save(corpus, self.cache)
        else:
            corpus = self._open_stored(self.stored_folder)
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
        if not self.corpus.has_sources():
            raise SigndetError(
                f"{self.corpus.folder}: holds no {self.name} corpus ({self.corpus.layout}), and "
                f"{self.data_dir} has none prepared from it with these features. Correct "
                "dataset.root."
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
        return catalogue, self._with_footage(catalogue, targets)

    def _with_footage(self, catalogue: Catalogue, targets: Sequence[Target]) -> list[Target]:
        """Copies are found before hours of computing, not after."""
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
        for item, is_fault in compute(groups, self.extractor, self.cache, self.workers):
            (catalogue.faults if is_fault else catalogue.left_out).append(item)

    def _refuse_faults(self, catalogue: Catalogue) -> None:
        if not self.corpus.skip_bad:
            excluded = self.corpus.excluded
            faults = [item for item in catalogue.faults if item.recording not in excluded]
            checks.refuse_faults(faults, catalogue.entries)

    def _assemble(self, catalogue: Catalogue, targets: Sequence[Target]) -> PreparedCorpus:
        """With all that is ready, whatever this job excludes."""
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
            nobody = tuple((first / header.fps, stop / header.fps) for first, stop in header.nobody)
            recordings.append(
                replace(recording, reading=target.reading, footage=target.footage, nobody=nobody)
            )
            paths[name], headers[name] = target.path, header
        self._refuse_faults(catalogue)
        left_out = sorted([*catalogue.left_out, *catalogue.faults], key=lambda item: item.recording)
        if not recordings:
            raise SigndetError(
                f"{self.corpus.root or self.name}: has no usable recording. "
                f"{some((f'{item.recording}: {item.reason}' for item in left_out), 3)}"
            )
        notes = list(catalogue.remarks)
        if catalogue.expected:
            present, whole = len(paths.keys() & set(catalogue.expected)), len(catalogue.expected)
            notes.insert(
                0,
                f"{present} of the {whole} recordings in {self.corpus.index} are present "
                f"({100 * present / whole:.1f} %).",
            )
        return PreparedCorpus(
            self.folder,
            tuple(recordings),
            FeatureStore(paths, headers),
            replace(catalogue.provenance, notes=tuple(notes)),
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
        if folder == self.folder:
            log.info("%s is not there; using what was prepared from it.", self.corpus.root)
        corpus = prepared.load(folder, self.corpus.label_settings(), self.cache)
        if not self.has_stored_features():
            raise SigndetError(
                f"{folder}: was prepared with the features {corpus.settings['features']}, not "
                f"{self.features}. Use those settings, or prepare it again where the raw files are."
            )
        return corpus
