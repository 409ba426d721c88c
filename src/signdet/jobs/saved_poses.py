"""Keeping the poses that a prediction estimated from a video."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.corpora.media import Media
from signdet.features.base import Extractor
from signdet.formats.video import Video, is_video
from signdet.inference.findings import Findings
from signdet.poses.estimation import EstimatedPoses
from signdet.poses.pose_file import write_pose
from signdet.system.outputs import Outputs, refuse_unwritable


@dataclass(frozen=True)
class SavedPoses:
    folder: Path
    force: bool = False

    def check(self, sources: Collection[Path], extractor: Extractor) -> None:
        refuse_unwritable(self._path("video"))
        videos = (Media(video=Video(path)) for path in sources if is_video(path))
        if not any(isinstance(extractor.source(video), EstimatedPoses) for video in videos):
            raise SigndetError("--save-poses is for a pose model on video. Leave it out.")

    def lacks(self, name: str, source: Path) -> bool:
        saved = self._path(name).exists() or self._path(name, "person-1").exists()
        return is_video(source) and not saved

    def write(self, name: str, video: Video, findings: Findings) -> None:
        if is_video(video.path):
            writers = {
                self._path(name, person): partial(write_pose, poses=one.poses, size=video.size())
                for person, one in findings.by_person.items()
                if one.poses
            }
            Outputs("predict", self.force).write(writers)

    def _path(self, name: str, person: str = "") -> Path:
        return self.folder / (f"{name}_{person}.pose" if person else f"{name}.pose")
