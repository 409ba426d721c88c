"""Making a custom corpus from a folder of ELAN files, or of videos with subtitles."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from math import inf
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import ROUNDING, Span, flatten
from signdet.core.timeline import Stretch, close_gaps, intersect, subtract
from signdet.corpora.elan_labels import HANDS, ChosenTiers, TierOptions, words_of
from signdet.formats.crop import Crop
from signdet.formats.elan import MediaLink, Tier, Transcript, eaf_files, read_eaf
from signdet.formats.kinds import TEXT, kind_of, refuse_other_kind, wrong_kind
from signdet.formats.labels import (
    COLUMNS,
    SUBTITLES,
    Labels,
    Rest,
    lacking_labels,
    spans_of,
    unannotated_question,
)
from signdet.formats.signer_ids import signer_key
from signdet.formats.subtitles import FORMATS, read_subtitles, speech_in
from signdet.formats.tables import clean, write_table
from signdet.formats.video import Video, is_video
from signdet.system.files import path_from
from signdet.system.outputs import Outputs

log = logging.getLogger(__name__)

_SUBTITLE_FLAG = re.compile(r"(?<=.)\.(sdh|cc|default)$", re.IGNORECASE)  # as in talk.en.sdh.srt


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


ByParticipant = Sequence[tuple[str, str]]  # a name or a pattern, and its value


def _duration(video: Path) -> float:
    return round(Video(video).timing().duration, 3)


def _instead(given: Path, role: str) -> str:
    """For a path that lacks the files that we look for: what it has in their place, if anything."""
    for path in [given, *sorted(given.rglob("[!.]*"))]:
        if not is_video(path) and kind_of(path) not in (None, TEXT):
            return f" {wrong_kind(path, role)}"
    return ""


def _by_id(paths: Collection[Path], folder: Path, separator: str) -> dict[str, Path]:
    """A file's id is its stem. If two are called alike, it has their folders too."""
    uses = Counter(path.stem.casefold() for path in paths)
    named: dict[str, Path] = {}
    for path in paths:
        parts = path.relative_to(folder).with_suffix("").parts
        name = path.stem if uses[path.stem.casefold()] == 1 else separator.join(parts)
        if named.setdefault(name, path) != path:
            raise SigndetError(f"{named[name]} and {path} would both be {name!r}. Rename one.")
    return named


@dataclass(frozen=True)
class ElanFolder:
    """Each participant of each file is a recording."""

    path: Path
    options: TierOptions
    crops: ByParticipant
    videos: ByParticipant  # a pattern for the name of their video
    media: Path | None  # where else to look for the videos

    @property
    def _folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def recordings(self) -> list[ImportedRecording]:
        paths = _by_id(eaf_files(self.path), self._folder, "_")
        if not paths:
            remedy = _instead(self.path, "elan") or " Check the path."
            raise SigndetError(f"{self.path}: holds no .eaf file.{remedy}")
        files = {name: self.options.choose(read_eaf(path)) for name, path in paths.items()}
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
        if lacking := some(one.id for one in recordings if one.video is None):
            log.warning("No video found for %s. Try --media DIR, or fill in the table.", lacking)
        if nameless := some(one.id for one in recordings if not one.signer):
            log.warning("No PARTICIPANT for %s. Fill in the column 'signer'.", nameless)
        return recordings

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
        video, offset = self._footage(chosen.transcript, own)
        duration = _duration(video) if video else inf
        labels = Labels((Span(0.0, inf, "unlabelled"),), str(eaf))
        if chosen.has_labels(own) or self.options.without_labels == "not_signing":
            labels = chosen.labels(own, offset)
        crop = _value_for(signer, self.crops, "--crop")
        return ImportedRecording(_id(name, signer), signer, video, crop, duration, labels)

    def _footage(self, transcript: Transcript, own: list[Tier]) -> tuple[Path | None, float]:
        """The participant's video, and where in it the transcript's time 0 lies."""
        eaf, links, beside = transcript.path, transcript.videos, self._beside(transcript.path)
        # As in `predict`, talk.mp4 beside talk.eaf stands in for links that all lead nowhere.
        if beside and not any(self._locate(eaf, link) for link in links):
            named = self._link(transcript, own) if self.videos else None
            return beside, named.offset if named else transcript.offset_of(eaf.stem)
        link = self._link(transcript, own)
        return (self._locate(eaf, link), link.offset) if link else (None, 0.0)

    def _beside(self, eaf: Path) -> Path | None:
        """The only video that is named like the file, in its folder or else under --media."""
        named = self._videos_by_stem.get(eaf.stem.casefold(), [])
        own = [video for video in named if video.parent == eaf.parent or self.media]
        return own[0] if len(own) == 1 else None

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
        """The file that the link leads to, or else the only video of that name."""
        name = Path(link.name.casefold())
        same_stem = self._videos_by_stem.get(name.stem, [])
        namesakes = [video for video in same_stem if video.suffix.casefold() == name.suffix]
        return link.find(eaf) or (namesakes[0] if len(namesakes) == 1 else None)

    @cached_property
    def _videos_by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in filter(is_video, (self.media or self._folder).rglob("*")):
            found[path.stem.casefold()].append(path)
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


@dataclass(frozen=True)
class SubtitledFolder:
    """Each video is a recording. Words in a cue count as signing."""

    path: Path
    language: str  # such as `en`, for talk.en.vtt
    offset: float  # seconds that are added to every cue
    longest_gap: float  # up to so many seconds between two cues count as signing
    rest: Rest

    def recordings(self) -> list[ImportedRecording]:
        pairs, recordings, refusals = self._pairs(), [], []
        for name, video in _by_id(pairs, self.path, "/").items():
            try:
                duration = _duration(video)
                labels = self._labels(pairs[video], video, duration)
                recordings.append(ImportedRecording(name, "", video, "", duration, labels))
            except SigndetError as error:
                refusals.append(error)
        if not recordings:
            raise refusals[0]
        for refusal in refusals:
            log.warning("Left out: %s", refusal)
        in_doubt = {one.id: one.labels.in_doubt(one.duration) for one in recordings}
        if question := unannotated_question(in_doubt):
            log.warning("%s Until you say which, training and scoring will stop and ask.", question)
        return recordings

    def _pairs(self) -> dict[Path, Path]:
        """Each video's subtitles: talk.mp4 has talk.srt, talk.en.vtt or talk.mp4.srt beside it."""
        if self.path.is_file():
            refuse_other_kind(self.path, "subtitles")
            raise SigndetError(f"{self.path}: is a file. Give the folder with the videos.")
        paths = sorted(self.path.rglob("[!.]*"))
        videos: dict[Path, Path] = {}
        for video in filter(is_video, paths):
            if (other := videos.setdefault(video.with_suffix(""), video)) != video:
                raise SigndetError(f"{other} and {video} would share subtitles. Move one away.")
        tagged: dict[Path, list[tuple[str, Path]]] = defaultdict(list)
        alone = []
        for path in (path for path in paths if path.suffix.lower() in FORMATS):
            name = path.with_name(_SUBTITLE_FLAG.sub("", path.stem))
            if name in videos:
                tagged[videos[name]].append(("", path))
            elif (stem := name.with_suffix("")) in videos or stem in videos.values():
                tagged[videos.get(stem, stem)].append((name.suffix[1:], path))
            else:
                alone.append(path.name)
        found = {video: own for video in tagged if (own := self._in_language(tagged[video]))}
        if not found:
            others = "" if tagged or alone else _instead(self.path, "subtitles")
            example = ".".join(filter(None, ["talk", self.language, "srt"]))
            raise SigndetError(
                f"{self.path}: holds no video with subtitles. Name them alike, as in talk.mp4 "
                f"and {example}.{others}"
            )
        for video, own in found.items():
            if len(own) > 1:
                raise SigndetError(
                    f"{video}: has several subtitle files ({some(path.name for path in own)}). "
                    "Choose with --language, or keep one."
                )
        if lacking := [video.name for video in videos.values() if video not in found]:
            log.warning("Left out, as they have no .srt or .vtt subtitles: %s", some(lacking, 50))
        if alone:
            log.warning("Left out, as no video has their name: %s", some(alone, 50))
        return {video: own[0] for video, own in found.items()}

    def _in_language(self, files: Sequence[tuple[str, Path]]) -> list[Path]:
        """`en` takes talk.en.srt, or else its variants, such as talk.en-GB.srt."""
        wanted = self.language.casefold().replace("_", "-")
        tags = {path: tag.casefold().replace("_", "-") for tag, path in files}
        exact = [path for path, tag in tags.items() if tag == wanted or not wanted]
        return exact or [path for path, tag in tags.items() if tag.startswith(f"{wanted}-")]

    def _labels(self, subtitles: Path, video: Path, duration: float) -> Labels:
        cues, bad = read_subtitles(subtitles)
        if len(bad) > len(cues):
            raise SigndetError(bad[0].message)
        if not cues:
            raise SigndetError(f"{subtitles}: has no cue. Fetch it again, or move it away.")
        for fault in bad:
            log.warning(
                "%s Until then, the time between its neighbours is unlabelled.", fault.message
            )
        shown = [(cue.start + self.offset, cue.end + self.offset) for cue in cues]
        inside = sum(start < duration and end > 0 for start, end in shown)
        if inside < len(cues) / 2:
            raise SigndetError(
                f"{subtitles}: only {inside} of its {len(cues)} cues lie within the "
                f"{duration:.1f} s of {video.name}. Check that the two belong together, and give "
                "--offset if their clocks differ."
            )
        if clipped := sum(start < 0 or end > duration + ROUNDING for start, end in shown):
            log.warning("%s: %d cue(s) reach outside the video, and were clipped.", video, clipped)
        if wordless := sum(not cue.has_words for cue in cues):
            log.info("%s: %d cue(s) hold no words, and are not signing.", subtitles, wordless)

        speech = [(start + self.offset, end + self.offset) for start, end in speech_in(cues)]
        unknown = [(start + self.offset, end + self.offset) for _, (start, end) in bad]
        signing = _within(close_gaps(speech, self.longest_gap), duration)
        unlabelled = subtract(_within(unknown, duration), signing)
        spans = (*spans_of(signing, "signing"), *spans_of(unlabelled, "unlabelled"))
        pauses = tuple(_within(shown, duration))
        return Labels(spans, str(subtitles), self.rest, pauses, weak=True)


def _within(stretches: list[Stretch], duration: float) -> list[Stretch]:
    """Clipped to the video, in whole milliseconds."""
    return intersect(((round(a, 3), round(b, 3)) for a, b in stretches), [(0.0, duration)])
