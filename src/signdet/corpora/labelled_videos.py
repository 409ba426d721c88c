"""The recordings that labels are about, where no table lists them: their signers and lengths."""

from collections import Counter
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
    files_by_name,
    has_tiers,
    one_of,
    read_transcript,
    without_media_suffix,
)
from signdet.formats.elan import Transcript
from signdet.formats.signer_ids import one_spelling
from signdet.formats.tables import Table, clean
from signdet.formats.video import Video
from signdet.poses.pose_file import PoseFile


def labelled_recordings(
    path: Path, options: TierOptions, aliases: Mapping[str, str], folders: Sequence[Path]
) -> tuple[RecordingFiles, dict[str, float]]:
    """Also returns their lengths. A file with several participants is several recordings."""
    media = _Media(folders)
    if not (path.is_dir() or has_tiers(path)):
        ids = sorted({row.text("recording") for row in Table(path, ["recording"], aliases=aliases)})
        durations = {name: media.duration([without_media_suffix(name)], path) for name in ids}
        return RecordingFiles(dict.fromkeys(ids), {name: [] for name in ids}), durations

    transcripts = _transcripts(path)
    uses = Counter(video for one in transcripts.values() for video in _video_names(one))
    signers, durations, other_names = {}, {}, {}
    for stem, transcript in transcripts.items():
        people = options.choose_of_many(transcript).people.values()
        duration, videos = media.duration_of(transcript, stem), _video_names(transcript)
        # One of several cameras may show somebody else, and a common name another video.
        is_own = len(videos) == 1 and uses[videos[0]] == 1 and videos[0] not in transcripts
        for person in [own[0].participant for own in people] or [""]:
            name = f"{stem}_{person}" if len(people) > 1 else stem
            signers[name], durations[name] = person, duration
            other_names[name] = [stem, *videos] if is_own else [stem]
    spelling = one_spelling(signers.values())
    return RecordingFiles({n: spelling[one] for n, one in signers.items()}, other_names), durations


def _transcripts(path: Path) -> dict[str, Transcript]:
    """By their names: talk, or a/talk and b/talk if two folders have one."""
    named = files_by_name(path, LABELS)
    name_of = {}
    for name, files in sorted(named.items(), key=lambda item: -len(item[0])):
        own = list(filter(has_tiers, files))
        folders = {file.parent for file in own}
        if len(folders) == 1 or path in folders:
            name_of[one_of(own, name, prefer_eaf=True)] = name
    if not name_of:
        raise SigndetError(f"{path}: holds no .eaf file, nor ELAN's tab-delimited text.")
    return {name: read_transcript(file) for file, name in sorted(name_of.items())}


def _video_names(transcript: Transcript) -> list[str]:
    return [clean(Path(link.name).stem) for link in transcript.videos]


class _Media:
    """The videos and .pose files below some folders, which are searched only if need be."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(dict.fromkeys(folders))

    @cached_property
    def _named(self) -> list[dict[str, list[Path]]]:
        return [files_by_name(folder, MEDIA) for folder in self._folders]

    def duration_of(self, transcript: Transcript, stem: str) -> float:
        """Of the video that it links, wherever that has moved; or else of the one of its name."""
        offset = transcript.offset_of(Path(stem).name)
        links = [link for link in transcript.videos if link.offset == offset]
        links.sort(key=lambda link: Path(link.name).stem != Path(stem).name)
        if linked := next(filter(None, (link.find(transcript.path) for link in links)), None):
            return _duration(linked)
        return self.duration([*(Path(link.name).stem for link in links), stem], transcript.path)

    def duration(self, names: Sequence[str], origin: Path) -> float:
        """Several files of one name must last equally long, as a video and its poses do."""
        found = ([f for named in self._named for f in named.get(clean(n), ())] for n in names)
        files = next(filter(None, found), [])
        durations = list(map(_duration, files))
        if not files or max(durations) - min(durations) > ROUNDING:
            problem = f"{some(files)} differ in length" if files else "there is none"
            raise SigndetError(
                f"{origin}: its length must come from the video {names[0]}, but in "
                f"{some(self._folders)} {problem}. Name the videos' folder with --media, or give "
                "the lengths in a --table."
            )
        return durations[0]


def _duration(path: Path) -> float:
    if path.suffix.lower() != ".pose":
        return Video(path).timing().duration
    poses = PoseFile(path).everybody()[0]
    return poses.length / poses.fps
