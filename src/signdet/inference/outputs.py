"""A prediction, and the files that it can become."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.text import percent
from signdet.core.timeline import Stretch, frames_in, intersect, total

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from signdet.poses.base import Poses

FORMAT = 1
KINDS = ("json", "csv", "eaf")


def output_kind(path: Path) -> str:
    if path.suffix.lower()[1:] not in KINDS:
        raise SigndetError(f"{path}: is no kind of output. End its name in .json, .csv or .eaf.")
    return path.suffix.lower()[1:]


@dataclass(frozen=True)
class Prediction:
    fps: float
    probabilities: np.ndarray  # one a frame
    segments: list[Stretch]  # start and end, in seconds
    video: Path | None = None
    synthetic: bool = False  # whether the model was trained on synthetic data
    nobody_seconds: float = 0.0  # time without a person in the poses, so without any evidence
    box: tuple[int, int, int, int] | None = None  # x, y, width and height, among several people
    poses: "Poses | None" = field(default=None, repr=False)
    padding: float = 0.0  # seconds that outputs add before and after each segment

    @property
    def seconds(self) -> float:
        return len(self.probabilities) / self.fps

    @property
    def signing_seconds(self) -> float:
        return total(self.segments)

    @property
    def rounded_segments(self) -> list[Stretch]:
        """Padded, in milliseconds. The last end is rounded down, or it could pass the input's."""
        last = int(self.seconds * 1000 + 1e-6) / 1000
        padded = ((start - self.padding, end + self.padding) for start, end in self.segments)
        return intersect(((round(a, 3), round(b, 3)) for a, b in padded), [(0.0, last)])

    @property
    def confidences(self) -> list[float]:
        """For each of `rounded_segments`, the mean probability without the padding."""
        signing = np.zeros(len(self.probabilities), dtype=bool)
        for segment in self.segments:
            signing[slice(*frames_in(*segment, self.fps))] = True
        parts = (slice(*frames_in(*segment, self.fps)) for segment in self.rounded_segments)
        return [round(float(self.probabilities[own][signing[own]].mean()), 4) for own in parts]

    def describe(self) -> str:
        shares = describe_shares(self.seconds, self.signing_seconds, self.nobody_seconds)
        return f"{len(self.rounded_segments)} segment(s), {shares}"

    def to_json(self) -> dict[str, Any]:
        segments = zip(self.rounded_segments, self.confidences, strict=True)
        return {
            "format": FORMAT,
            "fps": self.fps,
            "trained_on_synthetic_data": self.synthetic,
            "nobody_seconds": round(self.nobody_seconds, 3),
            "nobody_share": round(self.nobody_seconds / self.seconds, 4),
            "segments": [{"start": a, "end": b, "confidence": mean} for (a, b), mean in segments],
            "probabilities": self.probabilities.astype(float).round(7).tolist(),
        }

    def plot(self, title: str = "") -> "Figure":
        from signdet.report.plots import timeline

        if self.synthetic:
            title += " (model trained on synthetic data)"
        if self.nobody_seconds:
            title += f"\n{_nobody(self.nobody_seconds / self.seconds)}"
        return timeline(self.probabilities, self.fps, self.segments, title, "found signing")


def describe_shares(seconds: float, signing: float, nobody: float) -> str:
    text = f"signing {percent(signing / seconds)} % of the time"
    return f"{text}, {_nobody(nobody / seconds)}" if nobody else text


def _nobody(share: float) -> str:
    return f"nobody in the picture {percent(share)} % of the time"
