"""A model's probabilities over time, and the file that holds a run's."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from signdet.core.errors import SigndetError, require_format
from signdet.formats.hdf5 import open_hdf5, writing_hdf5
from signdet.system.files import file_stems

FORMAT = 1
THRESHOLD = 0.5  # signing is a probability of at least this


@dataclass(frozen=True)
class Scores:
    """A model's decisions about one recording. Decision i lasts from i / fps to (i + 1) / fps."""

    fps: float
    probabilities: np.ndarray  # of signing; NaN where nothing was decided
    classes: np.ndarray | None = None  # the likeliest of three classes, if the model has three

    def at(self, times: np.ndarray) -> np.ndarray:
        """The probability at each time; NaN after the last decision."""
        index = np.minimum((times * self.fps + 1e-6).astype(int), len(self.probabilities))
        return np.append(self.probabilities, [np.nan])[index]


class OnDemand(Mapping[str, Scores]):
    """Each recording's scores are made when they are asked for, so only one is in memory."""

    def __init__(self, makers: Mapping[str, Callable[[], Scores]]) -> None:
        self._makers = makers

    def __getitem__(self, name: str) -> Scores:
        return self._makers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


def write_scores(path: Path, scores: Mapping[str, Scores]) -> None:
    with writing_hdf5(path) as file:
        file.attrs["format"] = FORMAT
        for name, stem in file_stems(scores).items():
            group, own = file.create_group(stem), scores[name]
            group.attrs.update(recording=name, fps=own.fps)
            # Scores by segment repeat one value for long, and compress to a hundredth.
            packed = {"compression": "gzip", "compression_opts": 1, "fletcher32": True}
            group.create_dataset("probabilities", data=own.probabilities, **packed)
            if own.classes is not None:
                group.create_dataset("classes", data=own.classes, fletcher32=True)


def read_scores(path: Path, only: Collection[str] | None = None) -> Mapping[str, Scores]:
    with _reading(path) as file:
        require_format(path, int(file.attrs["format"]), FORMAT)
        stems = {group.attrs["recording"]: stem for stem, group in file.items()}
    wanted = (name for name in stems if only is None or name in only)
    return OnDemand({name: partial(_read_one, path, stems[name]) for name in wanted})


def _read_one(path: Path, stem: str) -> Scores:
    with _reading(path) as file:
        group = file[stem]
        classes = group["classes"][()] if "classes" in group else None
        return Scores(float(group.attrs["fps"]), group["probabilities"][()], classes)


@contextmanager
def _reading(path: Path) -> Iterator[h5py.File]:
    try:
        with open_hdf5(path) as file:
            yield file
    except (OSError, KeyError) as error:
        raise SigndetError(f"{path}: is missing or damaged. Copy the whole run again.") from error
