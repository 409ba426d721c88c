"""The two tables of a custom corpus, from a folder of ELAN files."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from math import inf
from pathlib import Path
from urllib.parse import unquote, urlsplit

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Span, fit_spans
from signdet.core.text import hours_text
from signdet.corpora.elan_labels import HANDS, TierReading, words_of
from signdet.formats import labels
from signdet.formats.crop import Crop
from signdet.formats.elan import MediaLink, Tier, Transcript, read_eaf
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import clean, write_table
from signdet.formats.video import Video, is_video
from signdet.system.files import path_from
from signdet.system.outputs import Outputs

log = logging.getLogger(__name__)

ByParticipant = Sequence[tuple[str, str]]  # a name or a pattern, and its value


@dataclass(frozen=True)
class Imported:
    id: str
    signer: str
    video: Path | None
    crop: str
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class ElanImport:
    folder: Path
    patterns: Sequence[str]
    complete: bool = False  # whether every file is annotated to its end
    crops: ByParticipant = ()
    videos: ByParticipant = ()  # a pattern for the video's name
    media: Path | None = None  # where else to look for the videos
    values: str = ""  # labels or glosses, where the values themselves do not tell
    without_labels: str = ""  # not_signing or leave_out: what empty tiers mean
    one_signer: bool = False  # whether a file's tiers without a PARTICIPANT are one person's
    longest_gap: float = 0.0  # between two glosses of one utterance, in seconds

    def write(self, folder: Path, force: bool) -> list[Imported]:
        tables = recordings_table, labels_table = folder / "recordings.csv", folder / "labels.csv"
        outputs = Outputs("import-eaf", force, named=tables, renew=False)
        outputs.check(*tables)
        imported = self.read()
        rows = [
            (one.id, one.signer, one.video and path_from(folder, one.video).as_posix(), one.crop)
            for one in imported
        ]
        spans = [(one.id, s.start, s.end, s.label) for one in imported for s in one.spans]
        header = ("recording", "signer", "video", "crop")
        outputs.write(
            {
                recordings_table: lambda path: write_table(path, header, rows),
                labels_table: lambda path: write_table(path, labels.COLUMNS, spans),
            }
        )
        return imported

    def read(self) -> list[Imported]:
        if self.media is not None and not self.media.is_dir():
            raise SigndetError(f"{self.media}: no such folder. Check the path after --media.")
        readings = self._readings()
        self._account_for_empty_tiers(readings)
        imported = [
            self._recording(name, reading, own)
            for name, reading in readings.items()
            if not reading.is_empty or self.without_labels == "not_signing"
            for own in reading.people(self.one_signer).values()
        ]
        self._check(imported)
        return imported

    def _readings(self) -> dict[str, TierReading]:
        """Each file's matching tiers, by the name that its recordings get."""
        paths = sorted(p for p in self.folder.rglob("[!.]*") if p.suffix.lower() == ".eaf")
        if not paths:
            raise SigndetError(f"{self.folder}: holds no .eaf file. Check the path.")
        stems = [path.stem.casefold() for path in paths]
        readings: dict[str, TierReading] = {}
        for path in paths:
            transcript = read_eaf(path)
            tiers = {t.name: t for pattern in self.patterns for t in transcript.matching(pattern)}
            parts = path.relative_to(self.folder).with_suffix("").parts
            name = path.stem if stems.count(path.stem.casefold()) == 1 else "_".join(parts)
            if name in readings:
                raise SigndetError(
                    f"{readings[name].transcript.path} and {path} would both be {name!r}. Rename "
                    "one."
                )
            readings[name] = TierReading(
                transcript,
                list(tiers.values()),
                self.complete,
                self.values,
                "--values",
                self.longest_gap,
            )
        transcripts = [reading.transcript for reading in readings.values()]
        if unused := [p for p in self.patterns if not any(t.matching(p) for t in transcripts)]:
            existing = sorted({name for transcript in transcripts for name in transcript.tiers})
            raise SigndetError(
                f"{self.folder}: no tier matches {some(map(repr, unused))}. Its tiers are "
                f"{some(existing, 60)}. Give names, or patterns such as 'Gloss*'."
            )
        return readings

    def _account_for_empty_tiers(self, readings: dict[str, TierReading]) -> None:
        """Leaving out those who never sign would flatter a detector, so the user decides."""
        lacking = [reading.transcript for reading in readings.values() if not reading.tiers]
        if lacking and self.without_labels != "leave_out":
            raise SigndetError(
                f"No tier matches in {some(one.path for one in lacking)}. The first has the tiers "
                f"{some(lacking[0].tiers, 40)}. Add a pattern with --tiers, or pass "
                "--without-labels leave_out."
            )
        empty = [
            _id(name, own[0].participant)
            for name, reading in readings.items()
            for own in reading.people(self.one_signer).values()
            if not reading.has_labels(own)
        ]
        if empty and not self.without_labels:
            raise SigndetError(
                f"The matching tiers of {some(empty)} are empty. If these people do not sign, pass "
                "--without-labels not_signing. If they are not annotated yet, pass "
                "--without-labels leave_out."
            )
        if self.without_labels == "leave_out" and (lacking or empty):
            names = [*(one.path.name for one in lacking), *empty]
            log.info("Left out, as no matching tier has annotations: %s", some(names, 50))
        bystanders = {
            _id(name, tier.participant)
            for name, reading in readings.items()
            for tier in reading.transcript.tiers.values()
            if reading.tiers
            and signer_key(tier.participant) not in (None, *reading.people(self.one_signer))
        }
        if bystanders:
            log.info("None of their tiers was asked for: %s", some(sorted(bystanders), 50))

    def _recording(self, name: str, reading: TierReading, own: list[Tier]) -> Imported:
        transcript, signer = reading.transcript, own[0].participant
        link = self._link(transcript, own)
        video = self._locate(transcript.path, link) if link else None
        end = round(Video(video).timing().duration, 3) if video else inf
        spans: Sequence[Span] = [Span(0.0, inf, "unlabelled")]
        if reading.has_labels(own) or self.without_labels == "not_signing":
            spans = reading.spans(own, link.offset if link else 0.0)
        spans = fit_spans(spans, end, str(transcript.path))
        return Imported(
            _id(name, signer), signer, video, _value_for(signer, self.crops, "--crop"), spans
        )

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
        for path in filter(is_video, (self.media or self.folder).rglob("*")):
            found[path.name.casefold()].append(path)
        return found

    def _check(self, imported: Sequence[Imported]) -> None:
        if not imported:
            raise SigndetError(f"{self.folder}: the matching tiers are all empty. Choose others.")
        for participant, _ in (*self.crops, *self.videos):
            if not any(_matches(participant, one.signer) for one in imported):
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
        if nameless := [one.id for one in imported if not one.signer]:
            log.warning("No PARTICIPANT for %s. Fill in the column 'signer'.", some(nameless))
        for (video, _), sharing in pictures.items():
            if video and len({one.signer.casefold() for one in sharing}) > 1:
                log.warning(
                    "%s share one picture. Fill in the column 'crop', or pass --crop NAME=left.",
                    some(one.id for one in sharing),
                )
        if not self.complete:
            tails = [span for one in imported if one.video for span in one.spans[-1:]]
            seconds = sum(span.end - span.start for span in tails if span.label == "unlabelled")
            log.warning(
                "Time after each file's last annotation is unlabelled (%s hours of the videos "
                "found). If the files are annotated to their end, pass --complete.",
                hours_text(seconds / 3600),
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
