"""The recordings in a folder of ELAN files: one for each participant of each file."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from math import inf
from pathlib import Path
from urllib.parse import unquote, urlsplit

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Span
from signdet.corpora.elan_labels import HANDS, ChosenTiers, TierOptions, words_of
from signdet.corpora.imported import ImportedRecording
from signdet.formats.crop import Crop
from signdet.formats.elan import MediaLink, Tier, Transcript, read_eaf
from signdet.formats.labels import Labels, lacking_labels, unannotated_question
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import clean
from signdet.formats.video import Video, is_video

log = logging.getLogger(__name__)

ByParticipant = Sequence[tuple[str, str]]  # a name or a pattern, and its value


@dataclass(frozen=True)
class ElanFolder:
    path: Path
    options: TierOptions
    crops: ByParticipant
    videos: ByParticipant  # a pattern for the name of their video
    media: Path | None  # where else to look for the videos

    def recordings(self) -> list[ImportedRecording]:
        files = self._files()
        self._refuse_unmatched(list(files.values()))
        self.options.refuse_unchecked({f.transcript.path: f.unchecked for f in files.values()})
        self._account_for_everybody(files)
        recordings = [
            self._recording(name, chosen, own)
            for name, chosen in files.items()
            if chosen.annotated or self.options.without_labels == "not_signing"
            for own in chosen.people.values()
        ]
        self._check(recordings)
        _warn_of_empty_cells(recordings)
        return recordings

    def _files(self) -> dict[str, ChosenTiers]:
        """By the name that their recordings get, which has the folders if two are called alike."""
        paths = sorted(p for p in self.path.rglob("[!.]*") if p.suffix.lower() == ".eaf")
        if not paths:
            raise SigndetError(f"{self.path}: holds no .eaf file. Check the path.")
        uses = Counter(path.stem.casefold() for path in paths)
        named: dict[str, Path] = {}
        for path in paths:
            parts = path.relative_to(self.path).with_suffix("").parts
            name = path.stem if uses[path.stem.casefold()] == 1 else "_".join(parts)
            if named.setdefault(name, path) != path:
                raise SigndetError(f"{named[name]} and {path} would both be {name!r}. Rename one.")
        return {name: self.options.choose(read_eaf(path)) for name, path in named.items()}

    def _refuse_unmatched(self, files: Sequence[ChosenTiers]) -> None:
        """Every pattern must match in some file, and some pattern in every file."""
        transcripts = [chosen.transcript for chosen in files]
        unused = [p for p in self.options.patterns if not any(t.matching(p) for t in transcripts)]
        if unused:
            tiers = sorted({name for transcript in transcripts for name in transcript.tiers})
            raise replace(self.options, patterns=unused).no_match(self.path, tiers)
        lacking = [chosen.transcript for chosen in files if not chosen.tiers]
        if lacking and self.options.without_labels != "leave_out":
            raise SigndetError(
                f"No tier matches in {some(one.path for one in lacking)}. The first has the tiers "
                f"{some(lacking[0].tiers, 40)}. Add a pattern with --tiers, or pass "
                "--without-labels leave_out."
            )

    def _account_for_everybody(self, files: Mapping[str, ChosenTiers]) -> None:
        """Leaving out those who never sign would flatter a detector, so the user decides."""
        unmatched, unlabelled, bystanders = [], [], set()
        for name, chosen in files.items():
            if not chosen.tiers:
                unmatched.append(chosen.transcript.path.name)
                continue
            for own in chosen.people.values():
                if not chosen.has_labels(own):
                    unlabelled.append(_id(name, own[0].participant))
            for tier in chosen.transcript.tiers.values():
                if signer_key(tier.participant) not in (None, *chosen.people):
                    bystanders.add(_id(name, tier.participant))
        if unlabelled and self.options.without_labels is None:
            raise lacking_labels(self.path, unlabelled, self.options.without_labels_option)
        if self.options.without_labels == "leave_out" and (unmatched or unlabelled):
            log.info("Left out, as they have no labels: %s", some(unmatched + unlabelled, 50))
        if bystanders:
            log.info("Left out, as none of their tiers matches: %s", some(sorted(bystanders), 50))

    def _recording(self, name: str, chosen: ChosenTiers, own: list[Tier]) -> ImportedRecording:
        eaf, signer = chosen.transcript.path, own[0].participant
        link = self._link(chosen.transcript, own)
        video = self._locate(eaf, link) if link else None
        duration = round(Video(video).timing().duration, 3) if video else inf
        labels = Labels((Span(0.0, inf, "unlabelled"),), str(eaf))
        if chosen.has_labels(own) or self.options.without_labels == "not_signing":
            labels = chosen.labels(own, link.offset if link else 0.0)
        crop = _value_for(signer, self.crops, "--crop")
        return ImportedRecording(_id(name, signer), signer, video, crop, duration, labels)

    def _link(self, transcript: Transcript, tiers: list[Tier]) -> MediaLink | None:
        """The participant's video: the only one, the one asked for, or the one named like them."""
        links, signer = transcript.videos, tiers[0].participant
        pattern = _value_for(signer, self.videos, "--video").casefold()
        if len(links) <= 1 and not pattern:
            return links[0] if links else None
        # If all tiers end in _A, the video is the one that ends in 1a1. But _l and _r mean hands.
        sides = {_last_word(tier.name) for tier in tiers}
        named = re.compile(rf"(?<![^\W_]){re.escape(signer)}(?![^\W_])", re.IGNORECASE)
        choices = [
            [link for link in links if signer and named.search(link.name)],
            [link for link in links if sides - {*HANDS, ""} == {_last_word(Path(link.name).stem)}],
        ]
        if pattern:
            choices = [[link for link in links if fnmatchcase(link.name.casefold(), pattern)]]
        for choice in choices:
            if len(choice) == 1:
                return choice[0]
        raise SigndetError(
            f"{transcript.path}: links to {some(link.name for link in links)}, and it is not clear "
            f"which shows {signer or 'the signer'}. Say it with --video '{signer or '*'}=PATTERN'."
        )

    def _locate(self, eaf: Path, link: MediaLink) -> Path | None:
        """The linked file: where the link says, beside the ELAN file, or the one of that name."""
        parts = urlsplit(link.url)
        guesses = [
            eaf.parent / unquote(link.relative_url).removeprefix("file:").replace("\\", "/"),
            eaf.parent / (unquote(parts.path) if parts.scheme in ("file", "") else link.name),
            eaf.parent / link.name,
        ]
        elsewhere = self._videos_by_name.get(link.name.casefold(), [])
        if len(elsewhere) == 1:
            guesses += elsewhere
        return next((path for path in guesses if path.is_file()), None)

    @cached_property
    def _videos_by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in filter(is_video, (self.media or self.path).rglob("*")):
            found[path.name.casefold()].append(path)
        return found

    def _check(self, recordings: Sequence[ImportedRecording]) -> None:
        if not recordings:
            raise SigndetError(f"{self.path}: no matching tier has labels. Choose other tiers.")
        signers = sorted({one.signer for one in recordings})
        for participant, _ in (*self.crops, *self.videos):
            if not any(_matches(participant, signer) for signer in signers):
                raise SigndetError(
                    f"There is no participant {participant!r}. Name one of {some(signers)}."
                )
        in_doubt = {}
        for one in recordings:
            Crop.parse(one.crop, "--crop")
            one.labels.fitted(one.duration)  # refuses labels that run past the video
            # Without a video the end is unknown. The corpus asks about it when it is prepared.
            last = max(span.end for span in one.labels.spans)
            in_doubt[one.id] = one.labels.in_doubt(one.duration if one.video else last)
        if question := unannotated_question(in_doubt):
            raise SigndetError(f"{self.path}: {question}")


def _warn_of_empty_cells(recordings: Sequence[ImportedRecording]) -> None:
    if lacking := [one.id for one in recordings if one.video is None]:
        log.warning("No video found for %s. Try --media DIR, or fill in the table.", some(lacking))
    if nameless := [one.id for one in recordings if not one.signer]:
        log.warning("No PARTICIPANT for %s. Fill in the column 'signer'.", some(nameless))
    pictures = defaultdict(list)
    for one in recordings:
        pictures[one.video, one.crop].append(one)
    for (video, _), sharing in pictures.items():
        if video and len({one.signer.casefold() for one in sharing}) > 1:
            log.warning(
                "%s share one picture. Fill in the column 'crop', or pass --crop NAME=left.",
                some(one.id for one in sharing),
            )


def _id(file: str, signer: str) -> str:
    return f"{file}_{signer}" if signer else file


def _matches(participant: str, signer: str) -> bool:
    given, signer = clean(participant).casefold(), signer.casefold()
    return given == signer or fnmatchcase(signer, given)


def _value_for(signer: str, given: ByParticipant, option: str) -> str:
    """The value for this signer. Their own name counts before a pattern."""
    named = {value for name, value in given if clean(name).casefold() == signer.casefold()}
    values = named or {value for name, value in given if _matches(name, signer)}
    if len(values) > 1:
        raise SigndetError(f"{option} gives {signer!r} {' and '.join(sorted(values))}. Keep one.")
    return values.pop() if values else ""


def _last_word(name: str) -> str:
    return words_of(name)[-1].strip("0123456789")
