"""Labels from ELAN tiers, for `import-eaf`, the column `eaf` of a custom corpus, and `score`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LABELS, Span, stretches_of
from signdet.core.timeline import close_gaps, subtract, union
from signdet.formats.elan import Tier, Transcript, in_media_time
from signdet.formats.labels import Labels, Rest, WithoutLabels, spans_of
from signdet.formats.signer_ids import signer_key

HANDS = {"l", "r", "lh", "rh", "left", "right"}
_LABELS = {
    **{label: label for label in LABELS},
    **dict.fromkeys(("notsigning", "nonsigning", "nosigning"), "other"),
    "unlabeled": "unlabelled",
}
# How other software and other people say that nobody signs: in words, or by a low score.
_DENIAL = re.compile(
    r"^(no|not|non|none|false|idle|rest|silence|speech|gesture|background)(?![a-z])|^no[nt]?sign"
    r"|^0+$|^-\d|(?<![\d.])0[.,][0-4]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TierOptions:
    """Which tiers the user chose, and what they said about them."""

    patterns: Sequence[str]
    rest: Rest = None
    without_labels: WithoutLabels = None
    values: str | None = None  # labels or glosses, where the values themselves do not tell
    longest_gap: float = 0.0  # up to so many seconds between two annotations count as signing
    one_signer: bool = False  # whether a file's tiers without a PARTICIPANT are one person's
    # How this user types the options, for messages.
    patterns_option: str = "--tiers"
    values_option: str | None = "--values"  # None where there is no such option
    without_labels_option: str = "--without-labels "

    def choose(self, transcript: Transcript) -> "ChosenTiers":
        tiers = {t.name: t for pattern in self.patterns for t in transcript.matching(pattern)}
        # Predicting again puts a new tier beside a corrected one, whose labels still hold.
        corrected = {tier.name for tier in tiers.values() if not tier.is_untouched}
        newer = [t for t in tiers.values() if t.is_untouched and _first_name(t) in corrected]
        return ChosenTiers(transcript, [t for t in tiers.values() if t not in newer], self)

    def choose_some(self, transcript: Transcript) -> "ChosenTiers":
        """Without a pattern, the file must leave no choice."""
        if not transcript.tiers or (not self.patterns and len(transcript.tiers) == 1):
            return ChosenTiers(transcript, list(transcript.tiers.values()), self)
        if not self.patterns:
            raise SigndetError(
                f"{transcript.path}: say which tiers to read. Give {self.patterns_option} one of "
                f"{some(transcript.tiers, 40)}, or a pattern."
            )
        if not (chosen := self.choose(transcript)).tiers:
            raise self.no_match(transcript.path, transcript.tiers)
        return chosen

    def choose_of_many(self, transcript: Transcript) -> "ChosenTiers":
        """The user may have said that some files are not annotated."""
        may_lack = self.patterns and self.without_labels == "leave_out"
        return self.choose(transcript) if may_lack else self.choose_some(transcript)

    def no_match(self, where: object, tiers: Iterable[str]) -> SigndetError:
        return SigndetError(
            f"{where}: no tier matches {some(map(repr, self.patterns))}. Its tiers are "
            f"{some(tiers, 60) or 'none'}. Give {self.patterns_option} a name, or a pattern such "
            "as 'Gloss*'."
        )

    def refuse_unchecked(self, unchecked: Mapping[Path, Sequence[str]]) -> None:
        """A detector would be scored against its own output, or learn from it."""
        files = [f"{path} ({some(names)})" for path, names in unchecked.items() if names]
        if files and self.without_labels != "leave_out":
            raise SigndetError(
                f"{some(files)}: signdet predicted these tiers and nobody has changed them, so "
                "they are no labels. Correct them in ELAN. If you have checked a tier and it is "
                "right, enter your name as its Annotator (Tier > Change Tier Attributes). Or "
                f"choose other tiers, or add {self.without_labels_option}leave_out to go on "
                "without these recordings."
            )


@dataclass(frozen=True)
class ChosenTiers:
    """The tiers of one file that the user chose. They may be several people's."""

    transcript: Transcript
    tiers: Sequence[Tier]
    options: TierOptions

    @cached_property
    def unchecked(self) -> list[str]:
        """The names of the tiers that are as signdet predicted them, and of copies of those."""
        predicted = [tier for tier in self.transcript.tiers.values() if tier.is_untouched]
        found = {tier.annotations for tier in predicted} - {()}
        return [
            tier.name
            for tier in self.tiers
            if tier.is_untouched or (not tier.annotator and tier.annotations in found)
        ]

    @cached_property
    def annotated(self) -> list[Tier]:
        """The tiers that somebody has worked on, if only by deleting all that was predicted."""
        filled = (tier for tier in self.tiers if tier.stretches or tier.is_predicted)
        return [tier for tier in filled if tier.name not in self.unchecked]

    @cached_property
    def people(self) -> dict[str, list[Tier]]:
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
        filled = (tier for tier in nameless if tier.stretches and tier.name not in self.unchecked)
        names = [tier.name for tier in filled if tier.parent not in chosen]
        if not self.options.one_signer and len({_without_hand(name) for name in names}) > 1:
            raise SigndetError(
                f"{path}: the tiers {some(names)} have no PARTICIPANT, and may be several "
                "people's. Set it in ELAN, or choose fewer tiers. If they are one person's, use "
                "`signdet import-eaf --one-signer`."
            )
        return dict(people)

    def of_signer(self, signer: str | None) -> list[Tier]:
        """The tiers of the person whom a table calls `signer`."""
        people, key = self.people, signer_key(signer) or ""
        if key in people:
            return people[key]
        # A table may have its own ids for signers. But one person's tiers are not another's labels.
        participants = {signer_key(tier.participant) for tier in self.transcript.tiers.values()}
        if not people or "" in people or (len(people) == 1 and key not in participants):
            return list(self.tiers)
        owners = (f"{own[0].participant} ({some(t.name for t in own)})" for own in people.values())
        raise SigndetError(
            f"{self.transcript.path}: the matching tiers belong to {some(owners)}. Name one of "
            f"these people in the column 'signer', or give {self.options.patterns_option} only "
            "this signer's tiers."
        )

    def has_labels(self, own: Sequence[Tier]) -> bool:
        """Empty tiers beside a partner's may be a listener's, or may not be annotated yet."""
        if any(tier.name in self.unchecked for tier in own):
            return False
        listens = self.options.rest == "other" or self.options.without_labels == "not_signing"
        return any(listens or tier in own for tier in self.annotated)

    def labels(self, own: Sequence[Tier], offset: float) -> Labels:
        """What the tiers of a person who `has_labels` say, in the time of their video."""
        rest = self.options.rest
        if rest is None and all(tier.is_predicted for tier in own):
            rest = "other"  # the detector went through the whole video
        partners = union(s for tier in self.annotated if tier not in own for s in tier.stretches)
        spans = self.spans(own)
        if not spans:  # this person never signs, as far as the annotation goes
            whole = rest == "other" or not partners or any(tier.is_predicted for tier in own)
            spans = spans_of([(0.0, inf)] if whole else partners, "other")
        pauses = tuple((start + offset, end + offset) for start, end in partners)
        return Labels(in_media_time(spans, offset), str(self.transcript.path), rest, pauses)

    def spans(self, own: Sequence[Tier]) -> list[Span]:
        """The annotations of these tiers, in the transcript's time."""
        spans = []
        for tier in own:
            if self._holds_labels(tier):
                notes = tier.annotations
                spans += [Span(n.start, n.end, _label(n.value) or "unlabelled") for n in notes]
            else:
                spans += spans_of(tier.stretches, "signing")
        closed = close_gaps(stretches_of(spans, "signing"), self.options.longest_gap)
        # What an annotation calls something else is no gap.
        return spans + spans_of(subtract(closed, ((s.start, s.end) for s in spans)), "signing")

    def _holds_labels(self, tier: Tier) -> bool:
        """Whether the tier's values are labels such as `not signing`, rather than glosses."""
        values = [note.value for note in tier.annotations if note.value]
        labels = [value for value in values if _label(value)]
        others = sorted({value for value in values if not _label(value)})
        where = f"{self.transcript.path}: the tier {tier.name!r} has"
        if self.options.values == "labels" and others:
            raise SigndetError(
                f"{where} values that are no labels: {some(map(repr, others))}. Change each to "
                "signing, not signing, speaking or unlabelled."
            )
        if self.options.values:
            return self.options.values == "labels"

        remedy = "Change each to signing or not signing."
        if option := self.options.values_option:
            remedy = f"Say which with {option}: 'labels', or 'glosses' if all of them are signing."
        wordings = {re.sub(r"[\W\d_]", "", value) for value in values}  # glosses have many
        denials = [value for value in others if _DENIAL.search(value)]
        if denials and len(wordings) <= 3 and not tier.is_predicted:
            raise SigndetError(
                f"{where} {some(map(repr, denials), 4)}, which may mean that nobody signs. {remedy}"
            )

        may_be_glosses = all(map(_may_be_gloss, labels))
        # Among glosses such values are rare. Where they recur, the others may be typing errors.
        recur = len(labels) > len(set(labels)) and len(labels) >= len(values) / 5
        if not others and all(_label(value) == "signing" for value in labels):
            return False  # both readings agree
        if others and may_be_glosses and not recur:
            return False
        # An annotation without a value is signing among glosses, but unlabelled among labels.
        empty = ["annotations without a value"] if len(values) < len(tier.annotations) else []
        if not others and not empty and not may_be_glosses:
            return True
        beside = f" beside {some([*map(repr, others), *empty], 4)}" if others or empty else ""
        raise SigndetError(
            f"{where} {some(map(repr, sorted(set(labels))))}{beside}, so its values may be labels "
            f"or glosses. {remedy}"
        )


def _first_name(tier: Tier) -> str:
    """signing-2 and signing-person-1-2 are later predictions for signing and signing-person-1."""
    return re.sub(r"(?<!person)-\d+$", "", tier.name)


def words_of(name: str) -> list[str]:
    return re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _without_hand(name: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(name) if word not in HANDS)


def _label(value: str) -> str | None:
    return _LABELS.get(re.sub(r"[\s_-]+", "", value).casefold())


def _may_be_gloss(value: str) -> bool:
    """Glosses are mostly in capitals, and OTHER is a common sign."""
    return value.casefold() == "other" or value in ("SIGNING", "SPEAKING")
