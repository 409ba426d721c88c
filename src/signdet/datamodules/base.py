"""What both data modules share: batches are lists of pieces, read from HDF5 when they are due."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from signdet.core.errors import SigndetError
from signdet.features.base import Clip
from signdet.preparation.prepared import PreparedCorpus
from signdet.splits.base import Split

Row = TypeVar("Row")
Augmentation = Callable[[Clip, np.random.Generator], Clip]


class Piece(NamedTuple):
    """Frames `first` to `stop` of a recording, all from one partition."""

    recording: str
    first: int
    stop: int
    augment_seed: int | None = None
    joined: bool = False  # whether it continues the row of the piece before it
    repeats: int = 1  # how often each frame is shown; the decision is the one after the last

    @property
    def frames(self) -> int:
        return self.stop - self.first


class DataModule(LightningDataModule):
    """A batch has `features`, `mask`, and for each decision its `labels` and its `seconds`."""

    decides: ClassVar[str]
    segment_frames: int | None = None
    max_steps: int | None = None
    overfit = False  # whether every batch is the same one, to debug a model
    training_fps: float | None = None  # see `signdet.core.timeline`

    def __init__(
        self, corpus: PreparedCorpus, split: Split, seed: int, min_steps: int, num_workers: int
    ) -> None:
        super().__init__()
        self.recordings = {recording.id: recording for recording in corpus.recordings}
        self.store, self.split = corpus.store, split
        self.seed, self.min_steps, self.num_workers = seed, min_steps, num_workers

    def training_pass(self, random: np.random.Generator) -> list[list[Piece]]:
        """The training set once, in random order. Every pass has the same number of batches."""
        raise NotImplementedError

    def scoring_batches(self, partition: str) -> list[list[Piece]]:
        """Everything that is scored in a partition, each frame once."""
        raise NotImplementedError

    def load(self, pieces: Sequence[Piece]) -> dict[str, torch.Tensor]:
        raise NotImplementedError

    def class_weights(self) -> torch.Tensor | None:
        return None

    def use_augmentation(self, augmentation: Augmentation, extractor: Any) -> None:
        raise SigndetError("Augmentation is for models that decide about each frame.")

    def epoch(self, number: int, rank: int = 0, processes: int = 1) -> list[list[Piece]]:
        """Depends on the seed and the number alone, so a resumed run sees the same batches.

        A small corpus is passed over several times, so that patience means as much on any corpus.
        """
        if self.overfit:
            return self.training_pass(np.random.default_rng(self.seed))[:1] * self.min_steps
        random = np.random.default_rng([self.seed, number])
        batches = self.training_pass(random)
        while len(batches) < max(self.min_steps, processes):
            batches += self.training_pass(random)
        if self.max_steps is not None:
            batches = batches[: max(self.max_steps, processes)]
        return batches[rank : len(batches) - len(batches) % processes : processes]

    def setup(self, stage: str) -> None:
        used = (*self.split.partitions["train"], *self.split.partitions["dev"])
        self.store.check({excerpt.recording for excerpt in used})

    def train_dataloader(self) -> DataLoader:
        trainer = self.trainer
        if trainer is None:
            return self._loader(self.epoch(0))
        share = trainer.global_rank, trainer.world_size
        return self._loader(_Epochs(lambda: self.epoch(trainer.current_epoch, *share)))

    def val_dataloader(self) -> DataLoader:
        return self._loader(self.scoring_batches("dev"))

    def _loader(self, batches: "list[list[Piece]] | _Epochs") -> DataLoader:
        # With a generator of its own, starting a loader draws nothing that dropout would notice.
        return DataLoader(
            _Loading(self),
            batch_size=None,
            sampler=batches,
            num_workers=self.num_workers,
            generator=torch.Generator(),
        )


class _Epochs:
    def __init__(self, current: Callable[[], list[list[Piece]]]) -> None:
        self._current, self._length = current, len(current())

    def __iter__(self) -> Iterator[list[Piece]]:
        yield from self._current()

    def __len__(self) -> int:
        return self._length


class _Loading(Dataset):
    def __init__(self, data: DataModule) -> None:
        self._data = data

    def __getitem__(self, pieces: Sequence[Piece]) -> dict[str, torch.Tensor]:
        return self._data.load(pieces)


def balanced_weights(counts: np.ndarray) -> torch.Tensor:
    """Each class that occurs weighs the same in all."""
    weights = counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return torch.tensor(weights, dtype=torch.float32)


def shuffled_batches(
    pieces: Sequence[Row], size: int, random: np.random.Generator
) -> list[list[Row]]:
    """Of nearly equal size, so that none is left with a single piece for batch norm."""
    count = max(1, min(-(-len(pieces) // size), len(pieces) // min(size, 2)))
    parts = np.array_split(random.permutation(len(pieces)), count)
    return [[pieces[index] for index in part.tolist()] for part in parts]
