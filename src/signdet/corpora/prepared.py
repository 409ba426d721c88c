"""A prepared corpus: `recordings.jsonl`, `corpus.json`, `signers.csv` and `features/<id>.h5`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from signdet.corpora.base import Provenance
from signdet.errors import SigndetError, require_format
from signdet.features.store import FeatureStore, Header, inspect
from signdet.files import keeping_edits, locked, read_json, write_json
from signdet.formats.tables import write_table
from signdet.memo import Memo
from signdet.recordings import (
    LeftOut,
    Recording,
    read_recordings,
    recordings_fingerprint,
    write_recordings,
)

FORMAT = 1
MANIFEST = "corpus.json"


@dataclass(frozen=True)
class PreparedCorpus:
    folder: Path
    recordings: tuple[Recording, ...]
    store: FeatureStore
    provenance: Provenance
    left_out: tuple[LeftOut, ...]
    settings: Mapping[str, Any]  # of the features, the labels and the signer table


def header_of(path: Path, memo: Memo) -> Header | None:
    """None for a file that is missing or damaged. It is read in full whenever it has changed."""
    if not path.is_file():
        return None
    fields = memo.about(path, "header", lambda: (header := inspect(path)) and asdict(header))
    return Header.from_json(fields) if fields else None


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = read_json(folder / MANIFEST)
    require_format(folder / MANIFEST, manifest.get("format"), FORMAT)
    return manifest


def save(corpus: PreparedCorpus) -> None:
    """The manifest goes last and names the recordings' hash, so a torn pair is never believed."""
    folder, store = corpus.folder, corpus.store
    manifest = {
        "format": FORMAT,
        "fingerprint": recordings_fingerprint(corpus.recordings),
        "settings": corpus.settings,
        "provenance": asdict(corpus.provenance),
        "left_out": [asdict(item) for item in corpus.left_out],
        "files": {name: [path.name, store.headers[name].key] for name, path in store.paths.items()},
    }
    with locked(folder / ".lock"):
        write_recordings(folder / "recordings.jsonl", corpus.recordings)
        signers = [(recording.id, recording.signer) for recording in corpus.recordings]
        # Somebody may have corrected it in place, to give it to dataset.signers.
        with suppress(SigndetError), keeping_edits(folder / "signers.csv", force=False) as table:
            write_table(table, ("recording", "signer"), signers)
        write_json(folder / MANIFEST, manifest)


def load(folder: Path, memo: Memo) -> PreparedCorpus:
    """Open a prepared corpus without its raw files."""
    manifest = read_manifest(folder)
    recordings = tuple(read_recordings(folder / "recordings.jsonl"))
    remedy = "Prepare the corpus again where its raw files are."
    if recordings_fingerprint(recordings) != manifest["fingerprint"]:
        raise SigndetError(f"{folder / 'recordings.jsonl'}: is not as it was prepared. {remedy}")
    paths, headers = {}, {}
    for name, (file, key) in manifest["files"].items():
        paths[name] = folder / "features" / Path(file).name
        header = header_of(paths[name], memo)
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
