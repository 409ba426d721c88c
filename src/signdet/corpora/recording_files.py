"""Files that are named after their recordings, as other software keeps labels and predictions."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.timeline import subtract
from signdet.corpora.elan_labels import ChosenTiers, TierOptions
from signdet.formats import elan_text, subtitles, video
from signdet.formats.columns import respelling
from signdet.formats.elan import Annotation, Tier, Transcript, in_media_time, read_eaf
from signdet.formats.labels import Labels
from signdet.formats.signer_ids import signer_key
from signdet.formats.tables import clean

log = logging.getLogger(__name__)

MEDIA = (*video.SUFFIXES, ".pose")
LABELS = (".eaf", *elan_text.SUFFIXES)
PREDICTIONS = (*LABELS, *subtitles.FORMATS)
_LANGUAGE = re.compile(r"\.[a-z]{2,3}(-\w+)*$")
_NAMES_SIGNING = re.compile(r"\bsign(s|ing|ed)?\b", re.IGNORECASE)


def is_eaf(path: Path) -> bool:
    return path.suffix.lower() == ".eaf"


def has_tiers(path: Path) -> bool:
    """Subtitles count as a tier, whose values are the cues' texts."""
    return is_eaf(path) or path.suffix.lower() in subtitles.FORMATS or elan_text.is_export(path)


def read_transcript(path: Path) -> Transcript:
    if path.suffix.lower() in subtitles.FORMATS:
        return Transcript(path, {"cues": _tier_of_cues(path)}, ())
    return read_eaf(path) if is_eaf(path) else elan_text.read_export(path)


def without_media_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot and f".{suffix.lower()}" in MEDIA else name


def files_by_name(path: Path, suffixes: Collection[str]) -> dict[str, list[Path]]:
    """The file, or those below the folder. a/talk.mp4.en.vtt is named both a/talk and talk."""
    if not path.exists():
        raise SigndetError(f"{path}: no such file or folder. Check the path.")
    named = defaultdict(list)
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        inside = file.relative_to(path if path.is_dir() else path.parent)
        if file.suffix.lower() in suffixes and "/." not in f"/{inside.as_posix()}":
            stems = {clean(inside.with_suffix("").as_posix()), clean(file.stem)}
            if file.suffix.lower() in subtitles.FORMATS:
                stems |= {_LANGUAGE.sub("", stem) for stem in stems}
            for name in sorted(set(map(without_media_suffix, stems))):
                named[name].append(file)
    return dict(named)


@dataclass(frozen=True)
class RecordingFiles:
    """Finds each recording's file and its tiers there, and lets no tier serve twice."""

    signer_of: Mapping[str, str | None]
    # Without a table: the names of each recording's labels and video.
    other_names: Mapping[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # about the files that serve no recording
    _uses: dict[tuple[Path, str], str] = field(default_factory=dict)  # by file and tier

    def find(self, path: Path, suffixes: Collection[str], prefer_eaf: bool) -> dict[str, Path]:
        named, found = files_by_name(path, suffixes), {}
        for name in self.signer_of:
            if files := self._candidates(name, named):
                found[name] = one_of(files, name, prefer_eaf)
        used = set(found.values())
        unused = {name: own for name, own in named.items() if used.isdisjoint(own)}
        for name in sorted(self.signer_of.keys() - found.keys()):
            if hint := respelling(name, unused):
                raise SigndetError(f"{path}: no file is named {name!r}. {hint}Rename it.")
        if not found:
            raise SigndetError(
                f"{path}: no file is named after a recording ({some(self.signer_of, 3)}); it has "
                f"{some((file.name for file in path.glob('[!.]*')), 3) or path.name}. For the "
                f"recording talk, call the file talk with one of {some(suffixes)}. A table of "
                "several recordings needs a column 'recording', or --recording-column."
            )
        if surplus := sorted({file for own in named.values() for file in own} - used):
            names = some((file.relative_to(path).as_posix() for file in surplus), 50)
            self.notes.append(f"{len(surplus)} file(s) in {path} are not used: {names}.")
            log.warning(self.notes[-1])
        return found

    def _candidates(self, name: str, named: Mapping[str, list[Path]]) -> list[Path]:
        stem = without_media_suffix(name)
        for one in (stem, *self.other_names.get(name, ())):
            if one in named:
                return named[one]
        # A table may call the people in talk.eaf talk_A and talk_B, unless it lists talk too.
        while not self.other_names and (stem := stem.rpartition("_")[0]):
            is_signers = signer_key(name[len(stem) + 1 :]) == signer_key(self.signer_of[name])
            files = named.get(stem, [])
            if files and (is_signers or (any(map(is_eaf, files)) and stem not in self.signer_of)):
                return files
        return []

    def labels(self, path: Path, options: TierOptions) -> dict[str, Labels]:
        labels, unchecked = {}, {}
        for name, file in self.find(path, LABELS, prefer_eaf=True).items():
            chosen = options.choose_of_many(transcript := read_transcript(file))
            unchecked[transcript.path] = chosen.unchecked
            if chosen.unchecked and options.without_labels != "leave_out":
                continue  # refused below, together with the other files
            if chosen.has_labels(own := chosen.of_signer(self.signer_of[name])):
                self._use(transcript, own, f"the labels of {name}")
                labels[name] = chosen.labels(own, _offset(name, transcript))
        options.refuse_unchecked(unchecked)
        return labels

    def predictions(self, name: str, file: Transcript, pattern: str | None) -> tuple[Labels, bool]:
        """Also returns whether somebody has corrected them."""
        patterns = [pattern] if pattern else []
        options = TierOptions(patterns, patterns_option="--prediction-tier", values_option=None)
        if not pattern and any(tier.is_predicted for tier in file.tiers.values()):
            chosen = _predicted(file, options)
        else:
            chosen = options.choose_some(file)
        own = chosen.of_signer(self.signer_of[name])
        self._use(file, own, f"the predictions of {name}")
        spans = in_media_time(chosen.spans(own), _offset(name, file))
        is_corrected = any(tier.is_predicted and not tier.is_untouched for tier in own)
        return Labels(spans, str(file.path), rest="other"), is_corrected

    def _use(self, transcript: Transcript, tiers: Sequence[Tier], use: str) -> None:
        for tier in tiers:
            if (other := self._uses.setdefault((transcript.path.resolve(), tier.name), use)) != use:
                raise SigndetError(
                    f"{transcript.path}: the tier {tier.name!r} would be {other} and {use}. Choose "
                    "fewer tiers, or set its PARTICIPANT in ELAN."
                )


def _offset(recording: str, transcript: Transcript) -> float:
    return transcript.offset_of(recording, without_media_suffix(transcript.path.stem))


def _predicted(transcript: Transcript, options: TierOptions) -> ChosenTiers:
    """The tiers that signdet predicted. A corrected one would credit it with a person's work."""
    tiers = [tier for tier in transcript.tiers.values() if tier.is_untouched]
    if not tiers:
        raise SigndetError(
            f"{transcript.path}: has no tier that signdet predicted and nobody has changed. Give "
            f"--prediction-tier one of {some(transcript.tiers, 40)}, or a pattern."
        )
    return ChosenTiers(transcript, tiers, options)


def one_of(files: list[Path], name: str, prefer_eaf: bool) -> Path:
    """Subtitles and exports often lie beside an ELAN file. One with signdet's tiers comes first."""
    elan = [file for file in files if is_eaf(file)]
    if len(files) > len(elan) == 1 and (
        prefer_eaf or any(tier.is_predicted for tier in read_eaf(elan[0]).tiers.values())
    ):
        return elan[0]
    if len(files) > 1:
        raise SigndetError(f"{some(files)} are all named after {name}. Keep one.")
    return files[0]


def _tier_of_cues(path: Path) -> Tier:
    """[Music] is not signing, but [signing] is. Automatic captions end with their words."""
    cues, notes = subtitles.read_cues(path), []
    if not any(cue.plain for cue in cues) and b"-->" in path.read_bytes().replace(b"\0", b""):
        raise SigndetError(f"{path}: no cue has any text. Write 'signing' into each that marks it.")
    shown = [(cue.start, cue.end) for cue in cues if cue.has_words]
    silences = subtract(shown, subtitles.speech_in(cues))
    for cue in cues:
        time = [(cue.start, cue.end)]
        if not _NAMES_SIGNING.search(cue.plain):
            time = subtract(time, silences) if cue.has_words else []
        notes += [Annotation(start, end, cue.plain.strip("[]()*.")) for start, end in time]
    return Tier("cues", "", tuple(notes), "", "")
