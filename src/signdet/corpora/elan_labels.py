"""Labels from the columns `eaf`, `tier` and `tier_values` of a custom corpus."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from math import inf
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LABELS, Span, stretches_of
from signdet.core.timeline import close_gaps, subtract
from signdet.formats.elan import Tier, Transcript, in_media_time, read_eaf
from signdet.formats.labels import Labels
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import Row
from signdet.system.cache import FileCache

VALUES = ("labels", "glosses")
HANDS = {"l", "r", "lh", "rh", "left", "right"}
_LABELS = {
    **{label: label for label in LABELS},
    **dict.fromkeys(("notsigning", "nonsigning", "nosigning"), "other"),
    "unlabeled": "unlabelled",
}


@dataclass(frozen=True)
class TierReading:
    """The tiers of one file that the user chose."""

    transcript: Transcript
    tiers: Sequence[Tier]
    complete: bool  # whether the file is annotated to its end
    values: str  # one of VALUES, or '' to tell from the values themselves
    values_setting: str  # how this user sets `values`, for a message
    longest_gap: float = 0.0  # up to so many seconds between two annotations count as signing

    @property
    def is_empty(self) -> bool:
        return not any(tier.stretches or tier.is_predicted for tier in self.tiers)

    def people(self, one_signer: bool = False) -> dict[str, list[Tier]]:
        """The tiers of each participant, by `signer_key`; '' where none is named."""
        people: dict[str, list[Tier]] = defaultdict(list)
        for tier in self.tiers:
            people[signer_key(tier.participant) or ""].append(tier)
        path, nameless = self.transcript.path, people.get("", [])
        if nameless and len(people) > 1:
            raise SigndetError(
                f"{path}: the tier {some(tier.name for tier in nameless)} has no PARTICIPANT, "
                "while others have. Set it in ELAN, or choose fewer tiers."
            )
        chosen = {tier.name for tier in nameless}
        names = [tier.name for tier in nameless if tier.stretches and tier.parent not in chosen]
        if not one_signer and len({_without_hand(name) for name in names}) > 1:
            raise SigndetError(
                f"{path}: the tiers {some(names)} have no PARTICIPANT, and may be several "
                "people's. Set it in ELAN, or choose fewer tiers. If they are one person's, use "
                "`signdet import-eaf --one-signer`."
            )
        return dict(people)

    def has_labels(self, own: Sequence[Tier]) -> bool:
        """Empty tiers may not be annotated yet. Only in a complete file do they mean a listener."""
        listens = self.complete and not self.is_empty
        return listens or any(tier.stretches or tier.is_predicted for tier in own)

    def spans(self, own: Sequence[Tier], offset: float) -> tuple[Span, ...]:
        """One person's labels in their video's time, to go through `fit_spans`."""
        spans = [span for tier in own for span in self._spans_of(tier)]
        if self.longest_gap:
            closed = close_gaps(stretches_of(spans, "signing"), self.longest_gap)
            # What an annotation calls something else is no gap.
            gaps = subtract(closed, ((span.start, span.end) for span in spans))
            spans += [Span(start, end, "signing") for start, end in gaps]
        if all(span.label == "unlabelled" for span in spans):
            spans.append(Span(0.0, inf, "other"))
        # A detector has seen the whole video. A person may have stopped at any annotation.
        if not (self.complete or self.is_empty or all(tier.is_predicted for tier in own)):
            last = max(end for tier in self.tiers for _, end in (*tier.stretches, (0, 0)))
            spans.append(Span(last, inf, "unlabelled"))
        return in_media_time(spans, offset)

    def _spans_of(self, tier: Tier) -> list[Span]:
        if not self._holds_labels(tier):
            return [Span(start, end, "signing") for start, end in tier.stretches]
        return [Span(n.start, n.end, _label(n.value) or "unlabelled") for n in tier.annotations]

    def _holds_labels(self, tier: Tier) -> bool:
        values = sorted({note.value for note in tier.annotations} - {""})
        labels = [value for value in values if _label(value)]
        others = [value for value in values if not _label(value)]
        where = f"{self.transcript.path}: the tier {tier.name!r} has"
        if self.values == "labels" and others:
            raise SigndetError(
                f"{where} values that are no labels: {some(map(repr, others))}. Change each to "
                "signing, not signing, speaking or unlabelled."
            )
        if self.values:
            return self.values == "labels"
        if not others and all(_label(value) == "signing" for value in labels):
            return False
        certain = not all(map(_may_be_gloss, labels))
        if others and not certain:
            return False
        if certain and not others:
            return True
        beside = f" beside {some(map(repr, others), 4)}" if others else ""
        raise SigndetError(
            f"{where} {some(map(repr, labels))}{beside}, so its values may be labels or glosses. "
            f"Say which with {self.values_setting}: 'labels', or 'glosses' if every annotation is "
            "signing."
        )


def words_of(name: str) -> list[str]:
    return re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _without_hand(name: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(name) if word not in HANDS)


def _label(value: str) -> str | None:
    return _LABELS.get(re.sub(r"[\s_-]+", "", value).casefold())


def _may_be_gloss(value: str) -> bool:
    """Glosses are mostly in capitals, and OTHER is a common sign."""
    return value.casefold() == "other" or value in ("SIGNING", "SPEAKING")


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
