"""Fixed segments of one class each. Their features stay on disk until a batch needs them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
import torch
from annotated_types import Ge

from signdet.core.errors import SigndetError
from signdet.core.recordings import CLASSES
from signdet.core.timeline import LONGEST_DROPOUT, frames_in
from signdet.core.validation import Count, Natural
from signdet.datamodules.base import Batch, DataModule, Piece, balanced_weights, shuffled_batches
from signdet.preparation.prepared import PreparedCorpus
from signdet.splits.base import Split, by_recording

_SCORING_BATCH = 128


class SegmentDataModule(DataModule):
    decides = "segment"
    segment_frames: int

    def __init__(
        self,
        corpus: PreparedCorpus,
        split: Split,
        seed: int,
        segment_frames: Count,
        batch_size: Annotated[int, Ge(2)],
        balance_classes: bool,
        min_steps: Count,
        num_workers: Natural,
    ) -> None:
        super().__init__(corpus, split, seed, min_steps, num_workers)
        self.segment_frames, self.batch_size = segment_frames, batch_size
        self.balance_classes = balance_classes

    def _segments(self, partition: str, least: int = 1) -> list[Piece]:
        """The unmixed segments that lie wholly inside the partition."""
        length, pieces = self.segment_frames, []
        for name, stretches in by_recording(self.split.partitions[partition]).items():
            fps = self.store.headers[name].fps
            firsts = self.recordings[name].unmixed_segments(fps, length)[0] * length
            for start, stop in (frames_in(*stretch, fps) for stretch in stretches):
                inside = firsts[(start <= firsts) & (firsts + length <= stop)]
                pieces += [Piece(name, first, first + length) for first in inside.tolist()]
        if len(pieces) < least:
            raise SigndetError(
                f"The {partition} partition has {len(pieces)} whole segment(s) of {length} frames "
                "with one label, which is too few. Add recordings, lower "
                "datamodule.segment_frames, or try another split.seed."
            )
        return pieces

    @cached_property
    def _training_segments(self) -> list[Piece]:
        return self._segments("train", least=2)

    def training_pass(self, random: np.random.Generator) -> list[list[Piece]]:
        return shuffled_batches(self._training_segments, self.batch_size, random)

    def scoring_batches(self, partition: str) -> list[list[Piece]]:
        pieces = self._segments(partition)
        return [pieces[i : i + _SCORING_BATCH] for i in range(0, len(pieces), _SCORING_BATCH)]

    def class_weights(self) -> torch.Tensor | None:
        if not self.balance_classes:
            return None
        counts = np.bincount(self._labels(self._training_segments), minlength=len(CLASSES))
        return balanced_weights(counts)

    def _labels(self, pieces: Sequence[Piece]) -> list[int]:
        """A segment has one class, so its first frame tells it."""
        labels = []
        for name, first, *_ in pieces:
            fps = self.store.headers[name].fps
            labels.append(int(self.recordings[name].frame_labels(fps, first, first + 1)[0]))
        return labels

    def load(self, pieces: Sequence[Piece]) -> Batch:
        values = np.stack([self.store.read(name, first, stop) for name, first, stop, *_ in pieces])
        rates = [self.store.headers[piece.recording].fps for piece in pieces]
        return {
            "features": torch.from_numpy(values).float(),
            "mask": torch.ones(values.shape[:2], dtype=torch.bool),
            "labels": torch.tensor(self._labels(pieces)),
            "seconds": self.segment_frames / torch.tensor(rates),
            "nobody": torch.tensor([self._shows_nobody(piece) for piece in pieces]),
        }

    def _shows_nobody(self, segment: Piece) -> bool:
        """A segment has one probability, so a few lost frames must not set it to 0."""
        empty = int(self.frames_with_nobody(segment).sum())
        seconds = empty / self.store.headers[segment.recording].fps
        return seconds > LONGEST_DROPOUT or 2 * empty >= segment.frames
