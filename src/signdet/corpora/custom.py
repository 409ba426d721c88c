"""A user's own corpus: `recordings.csv`, and labels from `labels.csv` or from ELAN tiers."""

from dataclasses import dataclass
from pathlib import Path

from signdet.corpora.base import Catalogue, Corpus, Entry, Provenance
from signdet.errors import SigndetError, some
from signdet.formats.columns import partition_of, signers_by_recording
from signdet.formats.elan import read_eaf, signing_spans
from signdet.formats.labels import Labels, read_labels
from signdet.formats.recordings_table import media_of, path_of, read_rows
from signdet.formats.tables import Row
from signdet.memo import Memo
from signdet.recordings import LeftOut


@dataclass(frozen=True, kw_only=True)
class CustomCorpus(Corpus):
    layout = "recordings.csv is missing"

    def has_sources(self) -> bool:
        return (self.folder / "recordings.csv").is_file()

    def scan(self, memo: Memo) -> Catalogue:
        table, labels_path = self.folder / "recordings.csv", self.folder / "labels.csv"
        rows = read_rows(table)
        signers = signers_by_recording(rows.values())
        from_elan = any(row["eaf"] for row in rows.values())
        listed = {}
        if labels_path.exists() or not from_elan:
            listed = read_labels(labels_path, rows, table)

        catalogue = Catalogue(Provenance("recordings.csv" if any(signers.values()) else "none"))
        for name, row in rows.items():
            media, partition = media_of(row), partition_of(row)
            try:
                labels = _labels(row, listed.get(name), memo)
            except SigndetError as error:
                catalogue.faults.append(LeftOut(name, f"{row.origin}: {error}"))
                continue
            if labels is None:
                catalogue.left_out.append(LeftOut(name, "no labels"))
                continue
            catalogue.entries.append(
                Entry(
                    name, signers[name], labels.spans, media, row.origin, labels.origin, partition
                )
            )
        return catalogue


def _labels(row: Row, listed: Labels | None, memo: Memo) -> Labels | None:
    """Beside an ELAN tier, `labels.csv` can still mark time as unlabelled."""
    eaf = path_of(row, "eaf")
    if eaf is None:
        return listed
    extra = listed.spans if listed else ()
    if any(span.label != "unlabelled" for span in extra):
        raise SigndetError("has labels both in labels.csv and in an ELAN file. Keep one of them.")
    if not eaf.is_file():
        raise SigndetError(f"{eaf}: no such file. Paths count from the table's folder.")
    stems = [path.stem for column in ("video", "pose") if (path := path_of(row, column))]
    question = ["tier", row["tier"], stems]
    stretches, offset = memo.about(eaf, question, lambda: _read_tier(eaf, row["tier"], stems))
    if not stretches:
        return None
    return Labels(signing_spans(stretches, offset) + extra, str(eaf))


def _read_tier(eaf: Path, pattern: str, stems: list[str]) -> object:
    transcript = read_eaf(eaf)
    tiers = transcript.matching(pattern)
    if not tiers:
        raise SigndetError(
            f"{eaf}: has no tier {pattern!r}. In the column 'tier', name one of "
            f"{some(transcript.tiers, 40)}."
        )
    return [s for tier in tiers for s in tier.stretches], transcript.offset_of(*stems)
