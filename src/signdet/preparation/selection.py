"""What one job makes of a prepared corpus: `dataset.exclude` and `dataset.signers`.

Neither is written into the corpus, which other jobs share.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LeftOut
from signdet.corpora.base import Corpus
from signdet.formats.columns import read_signers
from signdet.formats.signer_ids import one_spelling, signer_key
from signdet.preparation.prepared import SIGNERS, PreparedCorpus
from signdet.preparation.store import FeatureStore
from signdet.system.outputs import is_ours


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
