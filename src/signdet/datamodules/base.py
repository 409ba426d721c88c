"""What the data modules for frames and for segments share.

A batch is planned as a list of pieces of recordings. `load` reads them only when they are needed,
in the training process or in a worker, and gives the same tensors in either.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from signdet.features.base import Clip
from signdet.preparation.prepared import PreparedCorpus
from signdet.splits.base import Split

Row = TypeVar("Row")
Augmentation = Callable[[Clip, np.random.Generator], Clip]
# `features` and `mask` for each frame; `labels`, `seconds` and `nobody` for each decision.
Batch = dict[str, torch.Tensor]


class Piece(NamedTuple):
    """Frames `first` to `stop` of a recording, all from one partition."""

    recording: str
    first: int
    stop: int
    augment_seed: int | None = None
    joined: bool = False  # whether it continues the row of the piece before it
    repeats: int = 1  # how often each frame is repeated, for a recording with a low frame rate

    @property
    def frames(self) -> int:
        return self.stop - self.first


class DataModule(LightningDataModule, Dataset):
    decides: ClassVar[str]  # as `Model.decides`
    segment_frames: int | None = None
    max_steps: int | None = None
    overfit = False  # whether every batch is the same one, to debug a model
    training_fps: float | None = None  # the usual frame rate in train, for a frame model
    first_epoch = 0  # later if the run is resumed

    def __init__(
        self, corpus: PreparedCorpus, split: Split, seed: int, min_steps: int, num_workers: int
    ) -> None:
        super().__init__()
        self.recordings = {recording.id: recording for recording in corpus.recordings}
        self.store, self.split = corpus.store, split
        self.seed, self.min_steps, self.num_workers = seed, min_steps, num_workers

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker gets a pickled copy. It needs no Trainer, which cannot be pickled."""
        return vars(self) | {"trainer": None}

    def training_pass(self, random: np.random.Generator) -> list[list[Piece]]:
        """The training set once, in random order. Every pass has the same number of batches."""
        raise NotImplementedError

    def scoring_batches(self, partition: str) -> list[list[Piece]]:
        """Everything that is scored in a partition, each frame once."""
        raise NotImplementedError

    def load(self, pieces: Sequence[Piece]) -> Batch:
        raise NotImplementedError

    def __getitem__(self, pieces: Sequence[Piece]) -> Batch:
        """To a loader this is a dataset, whose keys are the planned batches."""
        return self.load(pieces)

    def class_weights(self) -> torch.Tensor | None:
        return None

    def frames_with_nobody(self, piece: Piece) -> np.ndarray:
        """True for each frame of the piece that shows nobody."""
        frames = np.arange(piece.first, piece.stop)
        return self._edges_of_nobody[piece.recording].searchsorted(frames, side="right") % 2 == 1

    @cached_property
    def _edges_of_nobody(self) -> dict[str, np.ndarray]:
        return {name: np.ravel(header.nobody) for name, header in self.store.headers.items()}

    @property
    def first_pass(self) -> list[list[Piece]]:
        """The batches with which training begins."""
        return self.training_pass(np.random.default_rng([self.seed, 0]))

    def epoch(self, number: int, rank: int = 0, processes: int = 1) -> list[list[Piece]]:
        """One process's batches in an epoch. They depend on the seed and the number alone.

        A small corpus is repeated, so that early stopping does not end it after a few updates.
        """
        if self.overfit:
            return self.first_pass[:1] * self.min_steps
        random = np.random.default_rng([self.seed, number])
        batches = self.training_pass(random)
        while len(batches) < max(self.min_steps, processes):
            batches += self.training_pass(random)
        if self.max_steps is not None:
            batches = batches[: max(self.max_steps, processes)]
        return batches[rank : len(batches) - len(batches) % processes : processes]

    def current_epoch(self) -> list[list[Piece]]:
        if self.trainer is None:
            return self.epoch(0)
        # Workers begin to load as soon as the loader is made, which after resuming is before
        # Lightning has counted up to the next epoch.
        number = max(self.first_epoch, self.trainer.current_epoch)
        return self.epoch(number, self.trainer.global_rank, self.trainer.world_size)

    def train_dataloader(self) -> DataLoader:
        return self._loader(_EpochSampler(self))

    def val_dataloader(self) -> DataLoader:
        return self._loader(self.scoring_batches("dev"))

    def _loader(self, batches: Iterable[list[Piece]]) -> DataLoader:
        return DataLoader(
            self,
            batch_size=None,
            sampler=batches,
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,  # a spawned worker takes seconds to start
            generator=torch.Generator(),  # or starting a loader would change what dropout draws
        )


@dataclass
class _EpochSampler:
    """Gives other batches in each epoch, while the loader and its workers stay."""

    data: DataModule

    def __iter__(self) -> Iterator[list[Piece]]:
        yield from self.data.current_epoch()

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        """It is the same in each epoch, and Lightning asks often."""
        return len(self.data.current_epoch())


def balanced_weights(counts: np.ndarray) -> torch.Tensor:
    """A weight for each class, so that all classes that occur have the same total weight."""
    weights = counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return torch.tensor(weights, dtype=torch.float32)


def shuffled_batches(
    rows: Sequence[Row], size: int, random: np.random.Generator
) -> list[list[Row]]:
    """Batches of nearly equal size, since batch norm fails on a last batch of one."""
    count = max(1, min(math.ceil(len(rows) / size), len(rows) // min(size, 2)))
    parts = np.array_split(random.permutation(len(rows)), count)
    return [[rows[index] for index in part.tolist()] for part in parts]
