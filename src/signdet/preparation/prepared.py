"""A prepared corpus: `recordings.jsonl`, `corpus.json`, `signers.csv` and `features/<id>.h5`."""

import errno
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from signdet.core.errors import SetupError, SigndetError, require_format
from signdet.core.recordings import LeftOut, Recording
from signdet.corpora.base import Provenance
from signdet.formats.recordings_jsonl import (
    read_recordings,
    recordings_fingerprint,
    write_recordings,
)
from signdet.formats.tables import write_table
from signdet.preparation.store import FeatureStore, Header, inspect
from signdet.system.file_cache import FileCache
from signdet.system.files import fingerprint, locked, read_json, write_json
from signdet.system.outputs import keeping_edits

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
