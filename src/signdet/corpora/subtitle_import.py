"""The recordings in a folder of videos with subtitles. Words in a cue count as signing."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import ROUNDING
from signdet.core.timeline import Stretch, close_gaps, intersect
from signdet.corpora.imported import ImportedRecording
from signdet.formats.labels import Labels, Rest, spans_of, unannotated_question
from signdet.formats.subtitles import FORMATS, read_cues, speech_in
from signdet.formats.video import Video, is_video

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SubtitledFolder:
    path: Path
    language: str  # such as `en`, for talk.en.vtt
    offset: float  # seconds that are added to every cue
    longest_gap: float  # up to so many seconds between two cues count as signing
    rest: Rest

    def recordings(self) -> list[ImportedRecording]:
        pairs, recordings = self._pairs(), []
        for name, video in self._named(list(pairs)).items():
            duration = round(Video(video).timing().duration, 3)
            labels = self._labels(pairs[video], video, duration)
            recordings.append(ImportedRecording(name, "", video, "", duration, labels))
        in_doubt = {one.id: one.labels.in_doubt(one.duration) for one in recordings}
        if question := unannotated_question(in_doubt):
            log.warning("%s Until you say which, training and scoring will stop and ask.", question)
        return recordings

    def _pairs(self) -> dict[Path, Path]:
        """Each video's subtitles: talk.mp4 has talk.srt, talk.en.vtt or talk.mp4.srt beside it."""
        paths = sorted(self.path.rglob("[!.]*"))
        videos: dict[Path, Path] = {}
        for video in filter(is_video, paths):
            if (other := videos.setdefault(video.with_suffix(""), video)) != video:
                raise SigndetError(f"{other} and {video} would share subtitles. Move one away.")
        found, alone = defaultdict(list), []
        for path in (path for path in paths if path.suffix.lower() in FORMATS):
            name = path.with_suffix("")
            if name in videos or name.with_suffix("") in videos:
                if not self.language or name.suffix.casefold() == f".{self.language}".casefold():
                    found[videos.get(name) or videos[name.with_suffix("")]].append(path)
            else:
                alone.append(path.name)
        if not found:
            example = ".".join(filter(None, ["talk", self.language, "srt"]))
            raise SigndetError(
                f"{self.path}: holds no video with subtitles. Name them alike, as in talk.mp4 "
                f"and {example}."
            )
        for video, own in found.items():
            if len(own) > 1:
                raise SigndetError(
                    f"{video}: has several subtitle files ({some(path.name for path in own)}). "
                    "Choose with --language, or keep one."
                )
        if lacking := [video.name for video in videos.values() if video not in found]:
            log.warning("Left out, as they have no subtitles: %s", some(lacking, 50))
        if alone:
            log.warning("Left out, as no video has their name: %s", some(alone, 50))
        return {video: own[0] for video, own in found.items()}

    def _named(self, videos: list[Path]) -> dict[str, Path]:
        """By their ids, which have the folders too if two videos are called alike."""
        uses = Counter(video.stem.casefold() for video in videos)
        paths = (video.relative_to(self.path).with_suffix("") for video in videos)
        names = (path.as_posix() if uses[path.name.casefold()] > 1 else path.name for path in paths)
        return dict(zip(names, videos, strict=True))

    def _labels(self, subtitles: Path, video: Path, duration: float) -> Labels:
        cues = read_cues(subtitles)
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
        signing = spans_of(_within(close_gaps(speech, self.longest_gap), duration), "signing")
        pauses = tuple(_within(shown, duration))
        return Labels(tuple(signing), str(subtitles), self.rest, pauses, weak=True)


def _within(stretches: list[Stretch], duration: float) -> list[Stretch]:
    """Clipped to the video, in whole milliseconds."""
    return intersect(((round(a, 3), round(b, 3)) for a, b in stretches), [(0.0, duration)])
