"""`signdet import-subtitles`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from signdet.commands.options import parse
from signdet.core.limits import MAX_SECONDS
from signdet.core.validation import check_arguments
from signdet.system.files import File

if TYPE_CHECKING:
    from signdet.corpora.importing import ImportedCorpus


def import_subtitles(
    folder: File,
    *,
    out: File,
    complete: bool = False,
    partial: bool = False,
    offset: Annotated[float, Interval(ge=-MAX_SECONDS, le=MAX_SECONDS)] = 0.0,
    close_gaps: Annotated[float, Interval(ge=0, le=MAX_SECONDS)] = 0.0,
    language: str = "",
    force: bool = False,
) -> "ImportedCorpus":
    """Make a custom corpus from videos that have .srt or .vtt files beside them.

    A person counts as signing while a subtitle shows words. Such labels are weak: they are often
    early or late, and every output says so.

    Args:
        folder (DIR): the folder with the videos and their subtitles
        out (CORPUS): the folder for recordings.csv and labels.csv
        complete: time without subtitles is not signing, however long it lasts
        partial: time before the first and after the last subtitle is unlabelled, as are long
            holes between them
        offset (SECONDS): how much later than its subtitle the signing comes
        close_gaps (SECONDS): gaps between cues up to this long count as signing
        language: such as en, to choose talk.en.vtt among several
        force: replace the tables if they exist
    """
    check_arguments(import_subtitles, locals())
    from signdet.corpora.importing import SubtitledFolder, write_corpus
    from signdet.formats.labels import rest_of

    source = SubtitledFolder(Path(folder), language, offset, close_gaps, rest_of(complete, partial))
    return write_corpus("import-subtitles", Path(out), force, source.recordings)


def main(arguments: Sequence[str]) -> int:
    corpus = import_subtitles(**parse("import-subtitles", import_subtitles, arguments))
    from signdet.formats.labels import WEAK_LABELS

    print(f"{len(corpus.recordings)} recording(s): {corpus.table}\n{WEAK_LABELS}")
    print("Fill in the column 'signer', or let `signdet signers` find out who is who.")
    return 0
