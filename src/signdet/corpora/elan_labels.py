"""Labels from the columns `eaf`, `tier` and `tier_values` of a custom corpus."""

from dataclasses import astuple
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Span
from signdet.corpora.elan_tiers import VALUES, TierReading
from signdet.formats.elan import Tier, read_eaf
from signdet.formats.labels import Labels
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import Row
from signdet.system.file_cache import FileCache


def labels_of(row: Row, listed: Labels | None, complete: bool, cache: FileCache) -> Labels | None:
    """None where the tiers are empty. Beside them, `labels.csv` can mark time as unlabelled."""
    eaf = row.path("eaf")
    if eaf is None:
        if row["tier"] or row["tier_values"]:
            raise SigndetError("names a tier but no ELAN file. Fill in 'eaf', or empty the cell.")
        return listed
    extra = listed.spans if listed else ()
    if any(span.label != "unlabelled" for span in extra):
        raise SigndetError("has labels both in labels.csv and in an ELAN file. Keep one of them.")
    if not eaf.is_file():
        raise SigndetError(f"{eaf}: no such file. Paths count from the table's folder.")
    values = row["tier_values"].casefold()
    if values not in ("", *VALUES):
        raise SigndetError(f"'tier_values' is {values!r}. Write labels or glosses, or nothing.")
    stems = [path.stem for column in ("video", "pose") if (path := row.path(column))]
    asked = row["tier"], row["signer"], stems, complete, values
    spans = cache.about(eaf, ["spans", *asked], lambda: list(map(astuple, _read(eaf, *asked))))
    return Labels((*(Span(*span) for span in spans), *extra), str(eaf)) if spans else None


def _read(
    eaf: Path, pattern: str, signer: str, stems: list[str], complete: bool, values: str
) -> tuple[Span, ...]:
    transcript = read_eaf(eaf)
    tiers = transcript.matching(pattern)
    if not tiers:
        raise SigndetError(
            f"{eaf}: has no tier {pattern!r}. In the column 'tier', name one of "
            f"{some(transcript.tiers, 40)}."
        )
    reading = TierReading(transcript, tiers, complete, values, "the column 'tier_values'")
    own = tiers_of(signer_key(signer) or "", reading)
    return reading.spans(own, transcript.offset_of(*stems)) if reading.has_labels(own) else ()


def tiers_of(signer: str, reading: TierReading) -> list[Tier]:
    people, transcript = reading.people(), reading.transcript
    if signer in people:
        return people[signer]
    # A table may have its own ids for signers. But one person's tiers are not another's labels.
    participants = {signer_key(tier.participant) for tier in transcript.tiers.values()}
    if "" in people or (len(people) == 1 and signer not in participants):
        return list(reading.tiers)
    owners = some(f"{own[0].participant} ({some(t.name for t in own)})" for own in people.values())
    raise SigndetError(
        f"{transcript.path}: the matching tiers belong to {owners}. Name one of these people in "
        "the column 'signer', or only this signer's tiers in the column 'tier'."
    )
