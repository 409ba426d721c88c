"""What `import-eaf` and `import-subtitles` find, and the custom corpus that they write from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from signdet.core.recordings import Span, flatten
from signdet.core.timeline import subtract
from signdet.formats.labels import COLUMNS, SUBTITLES, Labels, spans_of
from signdet.formats.tables import write_table
from signdet.system.files import path_from
from signdet.system.outputs import Outputs


@dataclass(frozen=True)
class ImportedRecording:
    id: str
    signer: str  # '' where it is unknown
    video: Path | None
    crop: str
    duration: float  # inf without a video
    labels: Labels

    @property
    def spans(self) -> tuple[Span, ...]:
        """Its rows of `labels.csv`.

        A long pause gets a row, or the corpus would ask about it again. Time that is still in
        doubt gets none, so that the corpus does ask.
        """
        labels, duration = self.labels, self.duration
        in_doubt = labels.in_doubt(duration)
        known = (replace(labels, rest="other") if in_doubt else labels).fitted(duration)
        long_pauses = subtract(Labels(known, "").in_doubt(duration), in_doubt)
        return flatten([*known, *spans_of(long_pauses, "other")])


@dataclass(frozen=True)
class ImportedCorpus:
    folder: Path  # to give as dataset.root
    recordings: Sequence[ImportedRecording]

    @property
    def table(self) -> Path:
        return self.folder / "recordings.csv"


def write_corpus(
    command: str, folder: Path, force: bool, read: Callable[[], Sequence[ImportedRecording]]
) -> ImportedCorpus:
    """Write both tables or neither. `read` is called once it is clear that they may be written."""
    tables = recordings_table, labels_table = folder / "recordings.csv", folder / "labels.csv"
    outputs = Outputs(command, force, named=tables, renew=False)
    outputs.check(*tables)
    recordings = read()

    header = ("recording", "signer", "video", "crop")
    rows = [
        (one.id, one.signer, one.video and path_from(folder, one.video).as_posix(), one.crop)
        for one in recordings
    ]
    weak = {"source": SUBTITLES} if any(one.labels.weak for one in recordings) else {}
    spans = [
        (one.id, span.start, span.end, span.label, *weak.values())
        for one in recordings
        for span in one.spans
    ]
    outputs.write(
        {
            recordings_table: lambda path: write_table(path, header, rows),
            labels_table: lambda path: write_table(path, (*COLUMNS, *weak), spans),
        }
    )
    return ImportedCorpus(folder, recordings)
