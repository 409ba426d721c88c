"""The two tables of a custom corpus, from videos with subtitles. A cue counts as signing."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import ROUNDING
from signdet.core.timeline import Stretch, close_gaps, intersect
from signdet.formats import labels
from signdet.formats.subtitles import SUFFIXES, read_cues
from signdet.formats.tables import write_table
from signdet.formats.video import Video, is_video
from signdet.system.files import path_from
from signdet.system.outputs import Outputs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SubtitleImport:
    folder: Path
    offset: float = 0.0  # seconds that are added to every cue
    longest_gap: float = 0.0  # a shorter gap between two cues counts as signing
    language: str = ""  # such as `en`, for talk.en.vtt

    def write(self, folder: Path, force: bool) -> int:
        """Returns the number of recordings."""
        tables = recordings_table, labels_table = folder / "recordings.csv", folder / "labels.csv"
        outputs = Outputs("import-subtitles", force, named=tables, renew=False)
        outputs.check(*tables)
        pairs = self._pairs()
        rows, spans = [], []
        for name, video in self._named(list(pairs)).items():
            rows.append((name, "", path_from(folder, video).as_posix(), ""))
            signing = self._signing(video, pairs[video])
            spans += [(name, *stretch, "signing", labels.SUBTITLES) for stretch in signing]
        header = ("recording", "signer", "video", "crop")
        outputs.write(
            {
                recordings_table: lambda path: write_table(path, header, rows),
                labels_table: lambda path: write_table(path, (*labels.COLUMNS, "source"), spans),
            }
        )
        return len(rows)

    def _pairs(self) -> dict[Path, Path]:
        """Each video's subtitles: talk.mp4 has talk.srt, talk.en.vtt or talk.mp4.srt beside it."""
        paths = sorted(self.folder.rglob("[!.]*"))
        videos: dict[Path, Path] = {}
        for video in filter(is_video, paths):
            if (other := videos.setdefault(video.with_suffix(""), video)) != video:
                raise SigndetError(f"{other} and {video} would share subtitles. Move one away.")
        found, alone = defaultdict(list), []
        for path in (path for path in paths if path.suffix.lower() in SUFFIXES):
            name = path.with_suffix("")
            if name in videos or name.with_suffix("") in videos:
                if not self.language or name.suffix.casefold() == f".{self.language}".casefold():
                    found[videos.get(name) or videos[name.with_suffix("")]].append(path)
            else:
                alone.append(path.name)
        if not found:
            example = ".".join(filter(None, ["talk", self.language, "srt"]))
            raise SigndetError(
                f"{self.folder}: holds no video with subtitles. Name them alike, as in talk.mp4 "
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
        """By their names, with the folders where two are called alike."""
        uses = Counter(video.stem.casefold() for video in videos)
        paths = (video.relative_to(self.folder).with_suffix("") for video in videos)
        names = (path.as_posix() if uses[path.name.casefold()] > 1 else path.name for path in paths)
        return dict(zip(names, videos, strict=True))

    def _signing(self, video: Path, subtitles: Path) -> list[Stretch]:
        duration = Video(video).timing().duration
        cues = [(start + self.offset, end + self.offset) for start, end in read_cues(subtitles)]
        outside = sum(start >= duration or end <= 0 for start, end in cues)
        if not cues or outside > len(cues) / 2:
            raise SigndetError(
                f"{subtitles}: only {len(cues) - outside} of its {len(cues)} cues with text lie "
                f"within the {duration:.1f} s of {video.name}. Check that the two belong together, "
                "and give --offset if their clocks differ."
            )
        if clipped := sum(start < 0 or end > duration + ROUNDING for start, end in cues):
            log.warning("%s: %d cue(s) reach outside the video, and were clipped.", video, clipped)
        inside = intersect(close_gaps(cues, self.longest_gap), [(0.0, duration)])
        return [(round(start, 3), round(end, 3)) for start, end in inside]
