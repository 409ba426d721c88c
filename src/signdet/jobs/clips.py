"""Cutting the signing out of a video."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path

from signdet.core.timeline import frames_in
from signdet.formats.crop import Crop
from signdet.formats.video import Video, write_mp4
from signdet.inference.findings import FoundSpan
from signdet.system.files import remove_partials
from signdet.system.outputs import Outputs, receipt_of, refuse_unwritable

_ENDING = re.compile(r"(_person-\d+)?_\d{8}-\d{8}\.mp4")


@dataclass(frozen=True)
class Clips:
    folder: Path
    force: bool = False

    def check(self) -> None:
        refuse_unwritable(self.folder / "clip.mp4")

    def path_of(self, name: str, span: FoundSpan) -> Path:
        """Named by its start and end in milliseconds, so that a video's clips sort by time."""
        person = f"_{span.person}" if span.person else ""
        return self.folder / f"{name}{person}_{span.start * 1000:08.0f}-{span.end * 1000:08.0f}.mp4"

    def cut(self, name: str, video: Video, spans: Sequence[FoundSpan], renew: bool = True) -> None:
        """With `renew`, they replace the video's earlier clips. Else only the missing are cut."""
        outputs = Outputs("predict", self.force, inputs=[video.path])
        if renew:
            self._remove_earlier(name, outputs)
        wanted = [span for span in spans if renew or not self.path_of(name, span).exists()]
        outputs.check(*(self.path_of(name, span) for span in wanted))
        for (_, box), group in groupby(wanted, lambda span: (span.person, span.box)):
            own, fps = list(group), video.timing().fps
            ranges = [_frames(span, fps) for span in own]
            # One pass over the video serves all clips of a person.
            pictures = (_cropped(video.path, box) if box else video).frames(fps, ranges)
            for span, (first, stop) in zip(own, ranges, strict=True):
                write = partial(write_mp4, pictures=islice(pictures, stop - first), fps=fps)
                remove_partials(self.path_of(name, span))
                outputs.write({self.path_of(name, span): write})

    def _remove_earlier(self, name: str, outputs: Outputs) -> None:
        start = self.folder / name
        for path in start.parent.glob(f"{glob.escape(start.name)}_*.mp4"):
            if _ENDING.fullmatch(path.name.removeprefix(start.name)) and outputs.owns(path):
                path.unlink()
                receipt_of(path).unlink()


def _cropped(path: Path, box: Sequence[int]) -> Video:
    """OpenPose does not say where the picture ends, so its boxes may reach past that."""
    x, y, width, height = box
    right, bottom = Video(path).size()
    return Video(path, Crop(x, y, min(width, right - x), min(height, bottom - y)))


def _frames(span: FoundSpan, fps: float) -> tuple[int, int]:
    first, stop = frames_in(span.start, span.end, fps)
    return first, max(stop, first + 1)
