"""`signdet import-eaf`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from signdet.commands.options import parse
from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_SECONDS
from signdet.core.validation import check_arguments
from signdet.system.files import File, optional_path

if TYPE_CHECKING:
    from signdet.corpora.importing import ImportedCorpus

Assignments = Sequence[str] | Mapping[str, str]  # ["Anna=left"], or {"Anna": "left"}


def import_eaf(
    folder: File,
    *,
    tiers: str | Sequence[str],
    out: File,
    complete: bool = False,
    partial: bool = False,
    without_labels: Literal["not_signing", "leave_out"] | None = None,
    values: Literal["labels", "glosses"] | None = None,
    close_gaps: Annotated[float, Interval(ge=0, le=MAX_SECONDS)] = 0.0,
    one_signer: bool = False,
    crop: Assignments = (),
    video: Assignments = (),
    media: File | None = None,
    force: bool = False,
) -> "ImportedCorpus":
    """Make a custom corpus from a folder of ELAN files: one recording for each participant.

    A participant signs wherever one of their matching tiers has an annotation. Where a tier's
    values are signing, not signing or speaking, they are the labels.

    Args:
        folder (DIR): the folder with the .eaf files, or one such file
        tiers (PATTERN): a name, or a pattern such as 'Gloss*'; may be repeated
        out (CORPUS): the folder for recordings.csv and labels.csv
        complete: time without annotations is not signing, however long it lasts
        partial: time before the first and after the last annotation is unlabelled, as are long
            holes between them
        without_labels: what it means if a participant's tiers are empty
        values: what the tiers hold, where their values leave that open
        close_gaps (SECONDS): gaps up to this long count as signing, which turns signs into
            utterances
        one_signer: a file's tiers without a PARTICIPANT are one person's
        crop (PARTICIPANT=CROP): their part of a shared picture; may be repeated
        video (PARTICIPANT=PATTERN): which of several linked videos is theirs; may be repeated
        media (DIR): where to look for videos that have moved
        force: replace the tables if they exist
    """
    check_arguments(import_eaf, locals())
    from signdet.corpora.elan_labels import TierOptions
    from signdet.corpora.importing import ElanFolder, write_corpus
    from signdet.formats.labels import rest_of

    if media is not None and not Path(media).is_dir():
        raise SigndetError(f"{media}: no such folder. Check the path after --media.")
    patterns, rest = [tiers] if isinstance(tiers, str) else tiers, rest_of(complete, partial)
    options = TierOptions(patterns, rest, without_labels, values, close_gaps, one_signer)
    crops, videos = _pairs(crop, "--crop"), _pairs(video, "--video")
    source = ElanFolder(Path(folder), options, crops, videos, optional_path(media))
    return write_corpus("import-eaf", Path(out), force, source.recordings)


def _pairs(given: Assignments, option: str) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return list(given.items())
    pairs = []
    for text in given:
        name, _, value = text.rpartition("=")
        if not name or not value:
            raise SigndetError(f"{option} is {text!r}. Write PARTICIPANT=VALUE.")
        pairs.append((name, value))
    return pairs


def main(arguments: Sequence[str]) -> int:
    corpus = import_eaf(**parse("import-eaf", import_eaf, arguments))
    signers = {one.signer.casefold() for one in corpus.recordings} - {""}
    print(f"{len(corpus.recordings)} recording(s) of {len(signers)} signer(s): {corpus.table}")
    return 0
