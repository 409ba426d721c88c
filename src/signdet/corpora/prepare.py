"""From a corpus on disk to recordings with features, reusing whatever is still current."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from signdet.corpora import checks, prepared
from signdet.corpora.base import Catalogue, Corpus
from signdet.corpora.extraction import Target, by_source, compute, target_for
from signdet.corpora.prepared import MANIFEST, PreparedCorpus
from signdet.errors import SetupError, SigndetError, require_whole, some
from signdet.features.base import Extractor
from signdet.features.store import FeatureStore
from signdet.files import file_stems, fingerprint, slug
from signdet.formats.columns import read_signers
from signdet.memo import Memo
from signdet.recordings import LeftOut, announce_left_out, labelled_stretches

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preparation:
    name: str
    corpus: Corpus
    extractor: Extractor
    data_dir: Path
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.workers is not None:
            require_whole("workers", self.workers, 1)

    @property
    def memo(self) -> Memo:
        return Memo(self.data_dir / ".memo")

    @property
    def folder(self) -> Path:
        corpus = f"{slug(self.name)}-{fingerprint(self.corpus.identity(), 8)}"
        features = f"{slug(self.extractor.name)}-{fingerprint(self.extractor.settings(), 8)}"
        return self.data_dir / corpus / features

    @property
    def _settings(self) -> dict[str, Any]:
        return {
            "features": self.extractor.settings(),
            "labels": self.corpus.label_settings(),
            "signers": self.corpus.signers,
        }

    def run(self) -> PreparedCorpus:
        if self.corpus.root is not None and (self.corpus.folder / MANIFEST).is_file():
            corpus = self._open_stored(self.corpus.folder)
        elif not self.corpus.has_sources() and (self.folder / MANIFEST).is_file():
            log.info("%s is not there; using what was prepared from it.", self.corpus.root)
            corpus = self._open_stored(self.folder)
        else:
            catalogue, targets = self._plan()
            catalogue.faults += compute(by_source(targets), self.extractor, self.memo, self.workers)
            corpus = self._assemble(catalogue, targets)
            prepared.save(corpus)
        for note in corpus.provenance.notes:
            log.info(note)
        announce_left_out(corpus.left_out)
        return corpus

    def run_shard(self, shard: int, shards: int) -> PreparedCorpus | None:
        """Compute every `shards`-th file. The job that ends last also finishes the corpus."""
        require_whole("shards", shards, 1)
        require_whole("shard", shard, 0)
        if shard >= shards:
            raise SigndetError(f"shard is {shard}. With shards={shards}, give 0 to {shards - 1}.")
        if shards == 1:
            return self.run()
        catalogue, targets = self._plan()
        own = by_source(targets)[shard::shards]
        faults = compute(own, self.extractor, self.memo, self.workers)
        if not self.corpus.skip_bad:
            checks.refuse_faults(faults, catalogue.entries)
        awaited = (target for target in targets if not target.entry.known_bad)
        return self.run() if all(target.ready(self.memo) for target in awaited) else None

    def _plan(self) -> tuple[Catalogue, list[Target]]:
        if not self.corpus.has_sources():
            raise SigndetError(
                f"{self.corpus.folder}: holds no {self.name} corpus ({self.corpus.layout}), and "
                f"{self.data_dir} has none prepared from it with these features. Correct "
                "dataset.root."
            )
        if (self.folder / MANIFEST).is_file():
            _refuse_newer(self.folder)
        catalogue = self.corpus.scan(self.memo)
        listed = [entry.id for entry in catalogue.entries]
        stems = file_stems(listed)
        others = [item.recording for item in (*catalogue.faults, *catalogue.left_out)]
        excluded = self._excluded([*listed, *others])
        catalogue.faults = [item for item in catalogue.faults if item.recording not in excluded]
        catalogue.left_out = [item for item in catalogue.left_out if item.recording not in excluded]
        catalogue.left_out += [LeftOut(name, "dataset.exclude") for name in excluded]
        targets = []
        for entry in sorted(catalogue.entries, key=lambda entry: entry.id):
            path = self.folder / "features" / f"{stems[entry.id]}.h5"
            if entry.id in excluded:
                continue
            if not labelled_stretches(entry.spans, inf):
                catalogue.left_out.append(LeftOut(entry.id, "no labels"))
                continue
            try:
                targets.append(target_for(entry, self.extractor, path, self.memo))
            except SetupError:
                raise
            except SigndetError as error:
                catalogue.faults.append(LeftOut(entry.id, str(error)))
        checks.refuse_twins(targets)
        if self.corpus.signers is not None:  # before hours of computing, not after
            read_signers(Path(self.corpus.signers).expanduser(), listed)
        return catalogue, targets

    def _excluded(self, known: Collection[str]) -> list[str]:
        given = self.corpus.exclude
        names = sorted(
            {str(name) for name in (given if isinstance(given, list | tuple) else [given])}
        )
        if strangers := sorted(set(names).difference(known)):
            raise SigndetError(
                f"dataset.exclude names {some(strangers)}, which the corpus lacks. "
                f"Its ids look like {some(known, 2)}."
            )
        return names

    def _assemble(self, catalogue: Catalogue, targets: Sequence[Target]) -> PreparedCorpus:
        recordings, paths, headers = [], {}, {}
        failed = {fault.recording for fault in catalogue.faults}
        for target in (target for target in targets if target.entry.id not in failed):
            name, header = target.entry.id, target.ready(self.memo)
            if header is None:
                raise SigndetError(f"{target.path}: changed while it was prepared. Start again.")
            try:
                recording = checks.checked_recording(target, header)
            except SigndetError as error:
                catalogue.faults.append(LeftOut(name, str(error), header.duration))
                continue
            if recording.class_seconds().sum() < 1 / header.fps:
                catalogue.left_out.append(LeftOut(name, "no labels", header.duration))
                continue
            recordings.append(recording)
            paths[name], headers[name] = target.path, header
        if not self.corpus.skip_bad:
            checks.refuse_faults(catalogue.faults, catalogue.entries)
        left_out = sorted([*catalogue.left_out, *catalogue.faults], key=lambda item: item.recording)
        if not recordings:
            raise SigndetError(
                f"{self.corpus.root or self.name}: has no usable recording. "
                f"{some((f'{item.recording}: {item.reason}' for item in left_out), 3)}"
            )
        checks.refuse_mixed_skeletons(headers)
        notes = list(catalogue.remarks)
        if catalogue.expected:
            present, whole = len(paths.keys() & set(catalogue.expected)), len(catalogue.expected)
            notes.insert(
                0,
                f"{present} of the {whole} recordings in {self.corpus.index} are present "
                f"({100 * present / whole:.1f} %).",
            )
        provenance = replace(catalogue.provenance, notes=tuple(notes))
        store = FeatureStore(paths, headers)
        return self._with_signers(
            PreparedCorpus(
                self.folder, tuple(recordings), store, provenance, tuple(left_out), self._settings
            )
        )

    def _with_signers(self, corpus: PreparedCorpus) -> PreparedCorpus:
        if self.corpus.signers is None:
            return corpus
        table = Path(self.corpus.signers).expanduser()
        signers = read_signers(table, [recording.id for recording in corpus.recordings])
        return replace(
            corpus,
            recordings=tuple(replace(r, signer=signers[r.id]) for r in corpus.recordings),
            provenance=replace(corpus.provenance, signer_source=table.name, unit="signer"),
        )

    def _open_stored(self, folder: Path) -> PreparedCorpus:
        corpus = prepared.load(folder, self.memo)
        stored, wanted = corpus.settings, self._settings
        for part in ("features", "labels"):
            if stored[part] != wanted[part]:
                raise SigndetError(
                    f"{folder}: was prepared with the {part} {stored[part]}, not {wanted[part]}. "
                    "Use those settings, or prepare it again where the raw files are."
                )
        table = self.corpus.signers
        if table is not None and (table != stored["signers"] or Path(table).expanduser().exists()):
            corpus = self._with_signers(corpus)
        known = [r.id for r in corpus.recordings] + [item.recording for item in corpus.left_out]
        excluded = self._excluded(known)
        dropped = [r for r in corpus.recordings if r.id in excluded]
        return replace(
            corpus,
            recordings=tuple(r for r in corpus.recordings if r.id not in excluded),
            left_out=(
                *corpus.left_out,
                *(LeftOut(r.id, "dataset.exclude", r.duration) for r in dropped),
            ),
        )


def _refuse_newer(folder: Path) -> None:
    try:
        prepared.read_manifest(folder)
    except SetupError:
        raise
    except SigndetError:
        log.info("%s is damaged, and is written again.", folder / MANIFEST)
