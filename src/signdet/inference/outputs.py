"""A prediction, and the files that it can become."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.text import percent
from signdet.core.timeline import Stretch, total
from signdet.formats.tables import write_table
from signdet.system.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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

    @property
    def seconds(self) -> float:
        return len(self.probabilities) / self.fps

    @property
    def signing_seconds(self) -> float:
        return total(self.segments)

    @property
    def rounded_segments(self) -> list[Stretch]:
        """In whole milliseconds. The last end is rounded down, or it could pass the recording's."""
        last = int(self.seconds * 1000 + 1e-6) / 1000
        return [(round(start, 3), min(round(end, 3), last)) for start, end in self.segments]

    def describe(self) -> str:
        shares = describe_shares(self.seconds, self.signing_seconds, self.nobody_seconds)
        return f"{len(self.segments)} segment(s), {shares}"

    def write_csv(self, path: Path, recording: str) -> None:
        """As `signdet score` reads it. A row without times says that nobody signs."""
        rows = [(recording, *times) for times in self.rounded_segments]
        write_table(path, ("recording", "start", "end"), rows or [(recording, "", "")])

    def write_json(self, path: Path) -> None:
        content = {
            "format": FORMAT,
            "fps": self.fps,
            "trained_on_synthetic_data": self.synthetic,
            "nobody_seconds": round(self.nobody_seconds, 3),
            "nobody_share": round(self.nobody_seconds / self.seconds, 4),
            "segments": [{"start": start, "end": end} for start, end in self.rounded_segments],
            "probabilities": self.probabilities.astype(float).round(7).tolist(),
        }
        write_text(path, json.dumps(content))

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
