"""A prepared corpus: `recordings.jsonl`, `corpus.json`, `signers.csv` and `features/<id>.h5`."""

import errno
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from signdet.core.errors import SetupError, SigndetError, require_format, some
from signdet.core.recordings import LeftOut, Recording
from signdet.corpora.base import Corpus, Provenance
from signdet.formats.columns import read_signers
from signdet.formats.recordings_jsonl import (
    read_recordings,
    recordings_fingerprint,
    write_recordings,
)
from signdet.formats.signer_ids import one_spelling, signer_key
from signdet.formats.tables import write_table
from signdet.preparation.store import FeatureStore, Header, inspect
from signdet.system.cache import FileCache
from signdet.system.files import fingerprint, locked, read_json, write_json
from signdet.system.outputs import is_ours, keeping_edits

FORMAT = 2
MANIFEST, SIGNERS = "corpus.json", "signers.csv"


@dataclass(frozen=True)
class PreparedCorpus:
    folder: Path
    recordings: tuple[Recording, ...]
    store: FeatureStore
    provenance: Provenance
    left_out: tuple[LeftOut, ...]
    settings: Mapping[str, Any]  # of the features and the labels


def header_of(path: Path, cache: FileCache) -> Header | None:
    """None for a file that is missing or damaged. It is read in full whenever it has changed."""
    if not path.is_file():
        return None
    fields = cache.about(path, "header", lambda: (header := inspect(path)) and asdict(header))
    return Header.from_json(fields) if fields else None


def read_manifest(path: Path) -> dict[str, Any]:
    manifest = read_json(path)
    require_format(path, manifest.get("format"), FORMAT)
    return manifest


def _index_files(folder: Path, labels: Mapping[str, Any]) -> tuple[Path, Path]:
    """The manifest and the recordings. Other labels on the same features get a pair beside them."""
    suffix = ""
    try:
        if (folder / MANIFEST).exists() and (
            read_manifest(folder / MANIFEST)["settings"]["labels"] != labels
        ):
            suffix = f".{fingerprint(labels, 8)}"
    except SetupError:
        raise
    except SigndetError:
        pass  # a damaged manifest is written again
    return folder / f"corpus{suffix}.json", folder / f"recordings{suffix}.jsonl"


def refuse_newer(folder: Path) -> None:
    _index_files(folder, {})


def save(corpus: PreparedCorpus, cache: FileCache) -> None:
    """Nothing is written where all is current, or where the folder is shared for reading only."""
    with suppress(SigndetError):
        if _same(load(corpus.folder, corpus.settings["labels"], cache), corpus):
            return
    try:
        with locked(corpus.folder / ".lock"):
            _write(corpus)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


def _same(stored: PreparedCorpus, fresh: PreparedCorpus) -> bool:
    def content(corpus: PreparedCorpus) -> list[object]:
        left_out = {item.recording for item in corpus.left_out}
        recordings = recordings_fingerprint(corpus.recordings)
        return [recordings, corpus.store.headers, corpus.provenance, left_out]

    return content(stored) == content(fresh) and all(
        old.footage in ((), new.footage)
        for old, new in zip(stored.recordings, fresh.recordings, strict=True)
    )


def _write(corpus: PreparedCorpus) -> None:
    """The manifest goes last and names the recordings' hash, so a torn pair is never believed."""
    manifest_file, recordings_file = _index_files(corpus.folder, corpus.settings["labels"])
    store = corpus.store
    manifest = {
        "format": FORMAT,
        "fingerprint": recordings_fingerprint(corpus.recordings),
        "settings": corpus.settings,
        "provenance": asdict(corpus.provenance),
        "left_out": [asdict(item) for item in corpus.left_out],
        "files": {name: [path.name, store.headers[name].key] for name, path in store.paths.items()},
    }
    write_recordings(recordings_file, corpus.recordings)
    if manifest_file.name == MANIFEST:
        signers = [(recording.id, recording.signer) for recording in corpus.recordings]
        # Somebody may have corrected it in place, to give it to dataset.signers.
        with suppress(SigndetError), keeping_edits(corpus.folder / SIGNERS, force=False) as table:
            write_table(table, ("recording", "signer"), signers)
    write_json(manifest_file, manifest)


def load(folder: Path, labels: Mapping[str, Any], cache: FileCache) -> PreparedCorpus:
    """Open a prepared corpus without its raw files."""
    manifest_file, recordings_file = _index_files(folder, labels)
    remedy = "Prepare the corpus again where its raw files are."
    if not (manifest_file.is_file() and recordings_file.is_file()):
        raise SigndetError(
            f"{folder}: was not prepared with the label settings {labels or 'left as they are'}, "
            f"or is not whole. Use the settings in its {MANIFEST}. Or else: {remedy}"
        )
    manifest, recordings = read_manifest(manifest_file), tuple(read_recordings(recordings_file))
    if recordings_fingerprint(recordings) != manifest["fingerprint"]:
        raise SigndetError(f"{recordings_file}: is not as it was prepared. {remedy}")
    paths, headers = {}, {}
    for name, (file, key) in manifest["files"].items():
        paths[name] = folder / "features" / Path(file).name
        header = header_of(paths[name], cache)
        if header is None or header.key != key:
            raise SigndetError(f"{paths[name]}: is missing, damaged or replaced. {remedy}")
        headers[name] = header
    provenance = manifest["provenance"]
    return PreparedCorpus(
        folder,
        recordings,
        FeatureStore(paths, headers),
        Provenance(**{**provenance, "notes": tuple(provenance["notes"])}),
        tuple(LeftOut(**item) for item in manifest["left_out"]),
        manifest["settings"],
    )


def excluded_by(corpus: Corpus, known: Collection[str]) -> list[str]:
    if strangers := sorted(set(corpus.excluded).difference(known)):
        raise SigndetError(
            f"dataset.exclude names {some(strangers)}, which the corpus lacks. "
            f"Its ids look like {some(known, 2)}."
        )
    return corpus.excluded


def select(prepared: PreparedCorpus, corpus: Corpus, cache: Path) -> PreparedCorpus:
    """`cache` is the folder with all that was prepared from this corpus."""
    durations = {item.recording: item.seconds for item in prepared.left_out}
    durations |= {recording.id: recording.duration for recording in prepared.recordings}
    excluded = excluded_by(corpus, durations)
    left_out = [item for item in prepared.left_out if item.recording not in excluded]
    left_out += [LeftOut(name, "dataset.exclude", durations[name]) for name in excluded]
    kept = [recording for recording in prepared.recordings if recording.id not in excluded]
    if not kept:
        raise SigndetError("dataset.exclude leaves no recording. Name fewer.")

    signers, provenance = (
        {recording.id: recording.signer for recording in kept},
        prepared.provenance,
    )
    if corpus.signers is None:
        _refuse_ignored_corrections(prepared.folder, cache, signers)
    else:
        table = Path(corpus.signers).expanduser()
        # Format 1 stored the table's ids in the corpus, so the table itself may be gone.
        if table.exists() or prepared.settings.get("signers") != corpus.signers:
            signers = read_signers(table, signers)
            provenance = replace(provenance, signer_source=table.name, unit="signer")
    if provenance.unit == "signer":  # a video's id is no name that anybody typed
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


def _refuse_ignored_corrections(
    folder: Path, cache: Path, signers: Mapping[str, str | None]
) -> None:
    """The table that `prepare` prints invites corrections, whichever features it lies beside."""
    for table in sorted({folder / SIGNERS, *cache.glob(f"*/{SIGNERS}")}):
        if not table.is_file() or is_ours(table):
            continue
        corrected = read_signers(table, signers)
        if changed := [n for n in signers if signer_key(corrected[n]) != signer_key(signers[n])]:
            raise SigndetError(
                f"{table}: was edited, and gives {some(changed, 3)} other signers than the corpus "
                f"does. Add dataset.signers={table} to use it, or delete it."
            )
