"""Labels from the columns `eaf` and `tier` of a custom corpus."""

from pathlib import Path

from signdet.errors import SigndetError, some
from signdet.formats.elan import read_eaf, signing_spans
from signdet.formats.labels import Labels
from signdet.formats.recordings_table import path_of
from signdet.formats.tables import Row
from signdet.memo import Memo


def labels_of(row: Row, listed: Labels | None, complete: bool, memo: Memo) -> Labels | None:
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
