"""The two tables of a custom corpus, from a folder of ELAN files."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from math import inf
from pathlib import Path
from urllib.parse import unquote, urlsplit

from signdet.errors import SigndetError, some
from signdet.formats import labels
from signdet.formats.crop import Crop
from signdet.formats.elan import MediaLink, Tier, Transcript, read_eaf, signing_spans
from signdet.formats.tables import write_table
from signdet.formats.video import Video, is_video
from signdet.recordings import Span, fit_spans, flatten
from signdet.text import hours_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    id: str
    signer: str
    video: Path | None
    crop: str
    spans: tuple[Span, ...]
    unlabelled_tail: float | None  # seconds, where the video tells


@dataclass(frozen=True)
class ElanImport:
    folder: Path
    patterns: Sequence[str]
    complete: bool = False  # whether every file is annotated to its end
    crops: Mapping[str, str] = field(default_factory=dict)  # by participant
    videos: Mapping[str, str] = field(default_factory=dict)  # a name pattern, by participant
    media: Path | None = None  # where else to look for the videos

    def read(self) -> list[Imported]:
        paths = sorted(p for p in self.folder.rglob("[!.]*") if p.suffix.lower() == ".eaf")
        if not paths:
            raise SigndetError(f"{self.folder}: holds no .eaf file. Check the path.")
        stems = [path.stem.casefold() for path in paths]
        existing: set[str] = set()
        imported, unmatched, used = [], [], set()
        for path in paths:
            transcript = read_eaf(path)
            existing |= transcript.tiers.keys()
            matches = {pattern: transcript.matching(pattern) for pattern in self.patterns}
            used |= {pattern for pattern, own in matches.items() if own}
            tiers = list({tier.name: tier for own in matches.values() for tier in own}.values())
            parts = path.relative_to(self.folder).with_suffix("").parts
            name = path.stem if stems.count(path.stem.casefold()) == 1 else "_".join(parts)
            if any(tier.stretches for tier in tiers):
                imported += self._recordings(transcript, tiers, name)
            else:
                unmatched.append(path.name)
        if unused := [pattern for pattern in self.patterns if pattern not in used]:
            raise SigndetError(
                f"{self.folder}: no tier matches {some(map(repr, unused))}. Its tiers are "
                f"{some(sorted(existing), 60)}. Give names, or patterns such as 'Gloss*'."
            )
        if not imported:
            raise SigndetError(f"{self.folder}: the matching tiers are all empty. Choose others.")
        if unmatched:
            log.warning("Left out, as no matching tier has annotations: %s", some(unmatched, 50))
        self._check(imported)
        return imported

    def _recordings(self, transcript: Transcript, tiers: list[Tier], name: str) -> list[Imported]:
        people: dict[str, list[Tier]] = defaultdict(list)
        for tier in tiers:
            people[tier.participant.casefold()].append(tier)
        if "" in people and len(people) > 1:
            raise SigndetError(
                f"{transcript.path}: the tier {some(tier.name for tier in people[''])} has no "
                "PARTICIPANT, while others have. Set it in ELAN, or narrow --tiers."
            )
        if "" in people:
            names = some(tier.name for tier in tiers)
            log.warning(
                "%s: no PARTICIPANT, so %s are one unknown signer's.", transcript.path, names
            )
        annotated = max(end for tier in tiers for _, end in tier.stretches)
        return [self._recording(transcript, own, name, annotated) for own in people.values()]

    def _recording(
        self, transcript: Transcript, tiers: list[Tier], name: str, annotated: float
    ) -> Imported:
        signer, link = tiers[0].participant, self._link(transcript, tiers)
        name = f"{name}_{signer}" if signer else name
        video = self._locate(transcript.path, link) if link else None
        offset, end = link.offset if link else 0.0, Video(video).timing().duration if video else inf
        signing = signing_spans([stretch for tier in tiers for stretch in tier.stretches], offset)
        # Empty tiers are as likely not yet annotated as those of somebody who only listens.
        until = round(annotated + offset, 6) if any(tier.stretches for tier in tiers) else 0.0
        end = round(end, 3)
        rest = Span(0, end, "other") if self.complete else Span(min(until, end), end, "unlabelled")
        spans = fit_spans([*signing, rest], end, str(transcript.path))
        if any(span.label == "signing" for span in spans):
            spans = flatten([span for span in spans if span.label != "other"])
        tail = None if self.complete or video is None else rest.end - rest.start
        return Imported(name, signer, video, _for(signer, self.crops), spans, tail)

    def _link(self, transcript: Transcript, tiers: list[Tier]) -> MediaLink | None:
        """The participant's video: the only one, the one asked for, or the one named like them."""
        links, signer = (
            [link for link in transcript.media if not link.is_audio],
            tiers[0].participant,
        )
        pattern = _for(signer, self.videos).casefold()
        if len(links) <= 1 and not pattern:
            return links[0] if links else None
        # Tiers that all end in _A go with the camera 1a1; but _l and _r are hands.
        sides = {_last_word(tier.name) for tier in tiers}
        named = re.compile(rf"(?<![^\W_]){re.escape(signer)}(?![^\W_])", re.IGNORECASE)
        choices = [
            [link for link in links if signer and named.search(link.name)],
            [
                link
                for link in links
                if sides - {"l", "r", "left", "right", ""} == {_last_word(Path(link.name).stem)}
            ],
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
        parts = urlsplit(link.url)
        guesses = [
            eaf.parent / unquote(link.relative_url).removeprefix("file:").replace("\\", "/"),
            eaf.parent / (unquote(parts.path) if parts.scheme in ("file", "") else link.name),
            eaf.parent / link.name,
        ]
        elsewhere = self._videos_by_name.get(link.name.casefold(), [])
        return next(
            (path for path in guesses + elsewhere * (len(elsewhere) == 1) if path.is_file()), None
        )

    @cached_property
    def _videos_by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in filter(is_video, (self.media or self.folder).rglob("*")):
            found[path.name.casefold()].append(path)
        return found

    def _check(self, imported: Sequence[Imported]) -> None:
        for participant in (*self.crops, *self.videos):
            if not any(_for(one.signer, {participant: "yes"}) for one in imported):
                signers = some(sorted({one.signer for one in imported}))
                raise SigndetError(
                    f"There is no participant {participant!r}. Name one of {signers}."
                )
        pictures = defaultdict(list)
        for one in imported:
            Crop.parse(one.crop, "--crop")
            pictures[one.video, one.crop].append(one)
        if lacking := [one.id for one in imported if one.video is None]:
            log.warning(
                "No video found for %s. Try --media DIR, or fill in the table.", some(lacking)
            )
        for (video, _), sharing in pictures.items():
            if video and len({one.signer.casefold() for one in sharing}) > 1:
                log.warning(
                    "%s share one picture. Fill in the column 'crop', or pass --crop NAME=left.",
                    some(one.id for one in sharing),
                )
        if not self.complete:
            hours = hours_text(sum(one.unlabelled_tail or 0 for one in imported) / 3600)
            log.warning(
                "Time after each file's last annotation is unlabelled (%s hours of the videos "
                "found). If the files are annotated to their end, pass --complete.",
                hours,
            )


def _for(signer: str, by_participant: Mapping[str, str]) -> str:
    matches = (v for k, v in by_participant.items() if fnmatchcase(signer.casefold(), k.casefold()))
    return by_participant.get(signer) or next(matches, "")


def _last_word(name: str) -> str:
    return re.split(r"[\W_]+", name.casefold())[-1].strip("0123456789")


def write_corpus(folder: Path, imported: Sequence[Imported]) -> None:
    def relative(video: Path | None) -> str:
        return Path(os.path.relpath(video.resolve(), folder.resolve())).as_posix() if video else ""

    spans = [(one.id, span.start, span.end, span.label) for one in imported for span in one.spans]
    write_table(folder / "labels.csv", labels.COLUMNS, spans)
    rows = [(one.id, one.signer, relative(one.video), one.crop) for one in imported]
    write_table(folder / "recordings.csv", ("recording", "signer", "video", "crop"), rows)
