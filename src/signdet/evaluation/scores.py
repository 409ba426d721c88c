"""A model's probabilities over time, and the file that holds a run's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError, require_format
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.system.files import file_stems

FORMAT = 1
THRESHOLD = 0.5  # signing is a probability of at least this


@dataclass(frozen=True)
class Scores:
    """Decision i covers the time from i / fps: a frame, or a segment model's whole segment."""

    fps: float
    probabilities: np.ndarray  # of signing; NaN where nothing was decided
    classes: np.ndarray | None = None  # the likeliest of three classes, if the model has three

    def at(self, times: np.ndarray) -> np.ndarray:
        index = np.minimum((times * self.fps + 1e-6).astype(int), len(self.probabilities))
        return np.append(self.probabilities, np.nan)[index]


def write_scores(path: Path, scores: Mapping[str, Scores]) -> None:
    with writing_hdf5(path) as file:
        file.attrs["format"] = FORMAT
        for name, stem in file_stems(scores).items():
            group, own = file.create_group(stem), scores[name]
            group.attrs.update(recording=name, fps=own.fps)
            group.create_dataset("probabilities", data=own.probabilities, fletcher32=True)
            if own.classes is not None:
                group.create_dataset("classes", data=own.classes, fletcher32=True)


def read_scores(path: Path, only: Collection[str] | None = None) -> dict[str, Scores]:
    try:
        with open_hdf5(path) as file:
            require_format(path, int(file.attrs["format"]), FORMAT)
            return {
                group.attrs["recording"]: Scores(
                    float(group.attrs["fps"]),
                    group["probabilities"][()],
                    group["classes"][()] if "classes" in group else None,
                )
                for group in file.values()
                if only is None or group.attrs["recording"] in only
            }
    except (OSError, KeyError) as error:
        raise SigndetError(f"{path}: is missing or damaged. Copy the whole run again.") from error
