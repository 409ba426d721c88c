"""The recordings that labels are about, where no table lists them: their signers and videos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import ROUNDING
from signdet.corpora.elan_labels import TierOptions
from signdet.corpora.recording_files import (
    LABELS,
    MEDIA,
    RecordingFiles,
    files_in,
    has_tiers,
    without_media_suffix,
)
from signdet.formats.elan import Transcript
from signdet.formats.signer_ids import one_spelling
from signdet.formats.tables import Table, clean
from signdet.formats.video import Video
from signdet.poses.pose_file import PoseFile


def labelled_recordings(
    path: Path, options: TierOptions, aliases: Mapping[str, str], folders: Sequence[Path]
) -> tuple[dict[str, str | None], dict[str, Path]]:
    """Each recording's signer and video. A file with several participants is several recordings."""
    media = _Media(folders)
    if not (path.is_dir() or has_tiers(path)):
        names = {row.text("recording") for row in Table(path, ["recording"], aliases=aliases)}
        videos = {name: media.named([without_media_suffix(name)], path) for name in sorted(names)}
        return dict.fromkeys(videos), videos

    signers, videos = {}, {}
    for stem, transcript in RecordingFiles(path, LABELS).transcripts().items():
        people = options.choose_of_many(transcript).people.values()
        for person in [own[0].participant for own in people] or [""]:
            name = f"{stem}_{person}" if len(people) > 1 else stem
            signers[name], videos[name] = person, media.of(transcript, stem)
    spelling = one_spelling(signers.values())
    return {name: spelling[person] for name, person in signers.items()}, videos


def duration_of(path: Path) -> float:
    if path.suffix.lower() != ".pose":
        return Video(path).timing().duration
    poses = PoseFile(path).everybody()[0]
    return poses.length / poses.fps


class _Media:
    """The videos and .pose files below some folders, which are searched only if need be."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(dict.fromkeys(folders))

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for folder in self._folders:
            for file in (one for one in files_in(folder) if one.suffix.lower() in MEDIA):
                for name in {file.stem, file.relative_to(folder).with_suffix("").as_posix()}:
                    found[clean(name)].append(file.resolve())
        return found

    def of(self, transcript: Transcript, stem: str) -> Path:
        """The video that it links, wherever that has moved; or else the one of its own name."""
        offset = transcript.offset_of(stem)
        links = [link for link in transcript.videos if link.offset == offset]
        links.sort(key=lambda link: Path(link.name).stem != stem)
        linked = next(filter(None, (link.find(transcript.path) for link in links)), None)
        names = [*(Path(link.name).stem for link in links), stem]
        return linked or self.named(names, transcript.path)

    def named(self, names: Sequence[str], origin: Path) -> Path:
        """Namesakes will do if they last equally long, as a video and its poses do."""
        files = next(filter(None, (self._by_name.get(clean(name)) for name in names)), [])
        lengths = [duration_of(file) for file in files] if len(set(files)) > 1 else [0]
        if not files or max(lengths) - min(lengths) > ROUNDING:
            found = f"{some(sorted(set(files)))} differ in length" if files else "there is none"
            raise SigndetError(
                f"{origin}: its length must come from the video {names[0]}, but in "
                f"{some(self._folders)} {found}. Name the videos' folder with --media, or give "
                "the lengths in a --table."
            )
        return files[0]
