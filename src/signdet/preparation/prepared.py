"""A prepared corpus: `recordings.jsonl`, `corpus.json`, `signers.csv` and `features/<id>.h5`."""

import errno
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from signdet.core.errors import SetupError, SigndetError, require_format, some
from signdet.core.recordings import LeftOut, Recording
from signdet.core.validation import read_record
from signdet.corpora.base import Corpus, Provenance
from signdet.formats.columns import read_signers
from signdet.formats.recordings_jsonl import (
    read_recordings,
    recordings_fingerprint,
    write_recordings,
)
from signdet.formats.signer_ids import one_spelling, signer_key
from signdet.formats.tables import Table, write_table
from signdet.preparation.store import FeatureStore, header_of
from signdet.preparation.upgrade import holds_signers_of, warn_of_unchecked_videos
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint, locked, read_json, write_json

FORMAT = 2
MANIFEST, RECORDINGS, SIGNERS = "corpus.json", "recordings.jsonl", "signers.csv"
_SIGNER_COLUMNS = ["recording", "signer"]


@dataclass(frozen=True)
class PreparedCorpus:
    folder: Path
    recordings: tuple[Recording, ...]
    store: FeatureStore
    provenance: Provenance
    left_out: tuple[LeftOut, ...]
    settings: Mapping[str, Any]  # of the features and the labels


@dataclass(frozen=True)
class Manifest:
    """`corpus.json`. It is written last and holds the recordings' hash, so a torn pair shows."""

    format: int
    fingerprint: str
    settings: dict[str, Any]
    provenance: Provenance
    left_out: tuple[LeftOut, ...]
    files: dict[str, tuple[str, str]]  # for each recording, its feature file's name and key

    def __post_init__(self) -> None:
        if not all(isinstance(self.settings.get(key), Mapping) for key in ("features", "labels")):
            raise ValueError("its settings lack the features or the labels")

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        stored = read_json(path)
        require_format(path, stored.get("format"), FORMAT)
        return read_record(cls, stored, path)

    @classmethod
    def of(cls, corpus: PreparedCorpus) -> "Manifest":
        store, digest = corpus.store, recordings_fingerprint(corpus.recordings)
        files = {name: (path.name, store.headers[name].key) for name, path in store.paths.items()}
        return cls(FORMAT, digest, dict(corpus.settings), corpus.provenance, corpus.left_out, files)


def _index_files(folder: Path, labels: Mapping[str, Any]) -> tuple[Path, Path]:
    """The manifest and the recordings. Other labels on the same features get a pair beside them."""
    suffix = ""
    try:
        if Manifest.read(folder / MANIFEST).settings["labels"] != labels:
            suffix = f".{fingerprint(labels, 8)}"
    except SetupError:
        raise
    except (SigndetError, FileNotFoundError):
        pass  # a manifest that is missing or damaged is written again
    return folder / f"corpus{suffix}.json", folder / f"recordings{suffix}.jsonl"


def refuse_newer(folder: Path) -> None:
    """Leave a folder alone that a newer signdet has written."""
    _index_files(folder, {})


def save(corpus: PreparedCorpus) -> None:
    """Nothing is written if all is current, or if the folder is read-only."""
    manifest_file, recordings_file = _index_files(corpus.folder, corpus.settings["labels"])
    manifest = Manifest.of(corpus)
    with suppress(SigndetError, FileNotFoundError):
        stored = _comparable(Manifest.read(manifest_file), read_recordings(recordings_file))
        if stored == _comparable(manifest, corpus.recordings):
            return
    try:
        with locked(corpus.folder / ".lock"):
            table = corpus.folder / SIGNERS
            is_main = manifest_file.name == MANIFEST
            # The table goes first, so that a job that is killed here leaves no stale one.
            if is_main and _is_unedited(table) and not _lists(table, corpus.recordings):
                table.unlink()
            write_recordings(recordings_file, corpus.recordings)
            if is_main and not table.exists():
                write_table(table, _SIGNER_COLUMNS, _signer_rows(corpus.recordings))
            write_json(manifest_file, asdict(manifest))
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


def _comparable(manifest: Manifest, recordings: Iterable[Recording]) -> list[object]:
    """Without the reasons for leaving recordings out, whose paths depend on where a job runs."""
    left_out = tuple(LeftOut(item.recording, "") for item in manifest.left_out)
    return [
        fingerprint(asdict(replace(manifest, left_out=left_out))),
        [(replace(one, reading={}), fingerprint(one.reading)) for one in recordings],
    ]


def _signer_rows(recordings: Iterable[Recording]) -> list[list[str]]:
    return [[recording.id, recording.signer or ""] for recording in recordings]


def _lists(table: Path, recordings: Iterable[Recording]) -> bool:
    """Whether the table has these recordings with their signers, and nothing else."""
    stored = Table(table, _SIGNER_COLUMNS)
    rows = [[row[column] for column in _SIGNER_COLUMNS] for row in stored]
    return stored.header == _SIGNER_COLUMNS and rows == _signer_rows(recordings)


def _is_unedited(table: Path) -> bool:
    """A `signers.csv` that the user has edited no longer matches the recordings beside it."""
    try:
        return _lists(table, read_recordings(table.with_name(RECORDINGS)))
    except (SigndetError, FileNotFoundError):
        return False


def load(folder: Path, labels: Mapping[str, Any], cache: FileCache) -> PreparedCorpus:
    """Open a prepared corpus without its raw files."""
    manifest_file, recordings_file = _index_files(folder, labels)
    remedy = "Prepare the corpus again where its raw files are."
    if not (manifest_file.is_file() and recordings_file.is_file()):
        raise SigndetError(
            f"{folder}: was not prepared with the label settings {labels or 'left as they are'}, "
            f"or is not whole. Use the settings in its {MANIFEST}. Or else: {remedy}"
        )
    manifest, recordings = Manifest.read(manifest_file), read_recordings(recordings_file)
    listed = {recording.id for recording in recordings} == manifest.files.keys()
    if not listed or recordings_fingerprint(recordings) != manifest.fingerprint:
        raise SigndetError(f"{recordings_file}: is not as it was prepared. {remedy}")
    paths, headers = {}, {}
    for name, (file, key) in manifest.files.items():
        paths[name] = folder / "features" / Path(file).name
        header = header_of(paths[name], cache)
        if header is None or header.key != key:
            raise SigndetError(f"{paths[name]}: is missing, damaged or replaced. {remedy}")
        headers[name] = header
    warn_of_unchecked_videos(folder, manifest.format, manifest.settings["features"])
    return PreparedCorpus(
        folder,
        tuple(replace(one, nobody=headers[one.id].nobody_stretches) for one in recordings),
        FeatureStore(paths, headers),
        manifest.provenance,
        manifest.left_out,
        manifest.settings,
    )


def excluded_by(corpus: Corpus, known: Collection[str]) -> set[str]:
    """The ids in dataset.exclude, which must all be known."""
    if unknown := sorted(corpus.excluded.difference(known)):
        raise SigndetError(
            f"dataset.exclude names {some(unknown)}, which the corpus lacks. "
            f"Its ids look like {some(known, 2)}."
        )
    return corpus.excluded


def select(prepared: PreparedCorpus, corpus: Corpus, home: Path) -> PreparedCorpus:
    """Apply dataset.exclude and dataset.signers, which are not stored.

    `home` is the corpus's folder in `data_dir`, with a folder for each kind of features.
    """
    durations = {item.recording: item.seconds for item in prepared.left_out}
    durations |= {recording.id: recording.duration for recording in prepared.recordings}
    excluded = excluded_by(corpus, durations)
    left_out = [item for item in prepared.left_out if item.recording not in excluded]
    left_out += [LeftOut(name, "dataset.exclude", durations[name]) for name in excluded]
    kept = [recording for recording in prepared.recordings if recording.id not in excluded]
    if not kept:
        raise SigndetError("dataset.exclude leaves no recording. Name fewer.")

    signers = {recording.id: recording.signer for recording in kept}
    provenance = prepared.provenance
    if corpus.signers is None:
        for table in sorted({*prepared.folder.glob(SIGNERS), *home.glob(f"*/{SIGNERS}")}):
            if not _lists(table, prepared.recordings) and not _is_unedited(table):
                _refuse_ignored_edits(table, signers)
    elif not holds_signers_of(corpus.signers, prepared.settings):
        table = Path(corpus.signers).expanduser()
        signers = read_signers(table, signers)
        provenance = replace(provenance, signer_source=table.name, unit="signer")
    if provenance.unit == "signer":  # video ids that differ only in case are different videos
        spelling = one_spelling(signers.values())
        signers = {name: spelling[signer] for name, signer in signers.items()}
    store = prepared.store
    return replace(
        prepared,
        recordings=tuple(replace(recording, signer=signers[recording.id]) for recording in kept),
        store=FeatureStore(store.paths, {name: store.headers[name] for name in signers}),
        provenance=provenance,
        left_out=tuple(sorted(left_out, key=lambda item: item.recording)),
    )


def _refuse_ignored_edits(table: Path, signers: Mapping[str, str | None]) -> None:
    """A user who has corrected a `signers.csv` expects the corrections to count."""
    corrected = read_signers(table, signers)
    if changed := [n for n in signers if signer_key(corrected[n]) != signer_key(signers[n])]:
        raise SigndetError(
            f"{table}: was edited, and gives {some(changed, 3)} other signers than the corpus "
            f"does. Add dataset.signers={table} to use it, or delete it."
        )
