"""A prediction, and the files that it can become."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signdet.errors import SigndetError
from signdet.files import atomic
from signdet.formats.elan import write_eaf
from signdet.formats.tables import write_table
from signdet.timeline import Stretch, total

FORMAT = 1
KINDS = ("json", "csv", "eaf")
TIER = "signing"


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

    @property
    def seconds(self) -> float:
        return len(self.probabilities) / self.fps

    @property
    def signing_seconds(self) -> float:
        return total(self.segments)

    def write(self, path: Path, recording: str) -> None:
        """JSON, CSV or ELAN, by the suffix. The CSV is what `signdet score` reads."""
        kind = output_kind(path)
        # Rounded down, so that the last end never lies past the recording.
        segments = [
            (round(a, 3), min(round(b, 3), int(self.seconds * 1000 + 1e-6) / 1000))
            for a, b in self.segments
        ]
        if kind == "eaf":
            write_eaf(path, TIER, segments, self.video)
        elif kind == "csv":
            write_table(path, ("recording", "start", "end"), [(recording, *s) for s in segments])
        else:
            content = {
                "format": FORMAT,
                "fps": self.fps,
                "trained_on_synthetic_data": self.synthetic,
                "segments": [{"start": start, "end": end} for start, end in segments],
                "probabilities": self.probabilities.astype(float).round(7).tolist(),
            }
            with atomic(path) as partial, partial.open("w", encoding="utf-8") as file:
                json.dump(content, file)

    def plot(self, path: Path, title: str) -> None:
        from signdet.plots import save, timeline

        title += " (model trained on synthetic data)" * self.synthetic
        save(timeline(self.probabilities, self.fps, self.segments, title, "found signing"), path)
