"""Frame sequences: windows or whole recordings to train on, whole recordings to score."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch

from signdet.corpora.prepared import PreparedCorpus
from signdet.datamodules.base import Batches, Piece, shuffled_batches
from signdet.errors import SigndetError, require_between, require_whole
from signdet.features.flow import speeds
from signdet.recordings import UNLABELLED
from signdet.splits.base import Split, by_recording
from signdet.timeline import frames_in, intersect

_SCORING_VALUES = 2**24  # in one batch, padding included
_AUTO_BATCH = (8, 64)


class FrameBatches(Batches):
    decides = "frame"

    def __init__(
        self,
        corpus: PreparedCorpus,
        split: Split,
        seed: int,
        window: int | None = 250,
        batch_size: int | None = None,
        frame_dropout: float = 0,
        min_steps: int = 100,
        num_workers: int = 0,
    ) -> None:
        super().__init__(corpus, split, seed, min_steps, num_workers)
        for name, value in (("window", window), ("batch_size", batch_size)):
            if value is not None:
                require_whole(f"datamodule.{name}", value, 1)
        require_between("datamodule.frame_dropout", frame_dropout, 0, 1)
        if frame_dropout and not corpus.settings["features"].get("keep_points"):
            raise SigndetError("datamodule.frame_dropout needs landmark flow with keep_points.")
        self.window, self.batch_size, self.frame_dropout = window, batch_size, frame_dropout

    def _pieces(self, partition: str, labelled_only: bool) -> list[Piece]:
        pieces = []
        for name, stretches in by_recording(self.split.partitions[partition]).items():
            header = self.store.headers[name]
            labelled = [frames_in(*s, header.fps) for s in self.recordings[name].labelled()]
            inside = intersect((frames_in(*s, header.fps) for s in stretches), header.computed)
            if labelled_only:
                inside = intersect(inside, labelled)
            pieces += [Piece(name, *frames) for frames in inside if intersect([frames], labelled)]
        if not pieces:
            raise SigndetError(
                f"The {partition} partition has no labelled frame. Add recordings or labels, or "
                "choose another split."
            )
        return pieces

    @cached_property
    def _training_pieces(self) -> list[Piece]:
        return self._pieces("train", labelled_only=True)

    def training_pass(self, random: np.random.Generator) -> list[list[Piece]]:
        windows = [w for piece in self._training_pieces for w in self._windows(piece, random)]
        if self.frame_dropout:
            windows = [w._replace(augment_seed=int(random.integers(2**62))) for w in windows]
        automatic = int(np.clip(len(windows) // 100, *_AUTO_BATCH)) if self.window else 8
        size = automatic if self.batch_size is None else self.batch_size
        return shuffled_batches(windows, size, random)

    def _windows(self, piece: Piece, random: np.random.Generator) -> list[Piece]:
        """As many as cover the piece, evenly spread, then shifted together."""
        length = piece.stop - piece.first
        if self.window is None or length <= self.window:
            return [piece]
        last = length - self.window
        shift = random.uniform(-0.5, 0.5) * self.window
        starts = np.clip(np.linspace(0, last, -(-length // self.window)) + shift, 0, last)
        firsts = (piece.first + starts.round().astype(int)).tolist()
        return [Piece(piece.recording, first, first + self.window) for first in firsts]

    def scoring_batches(self, partition: str) -> list[list[Piece]]:
        longest_first = sorted(self._pieces(partition, False), key=lambda p: p.first - p.stop)
        frames = _SCORING_VALUES // max(self.store.any_header.width, 128)
        batches = []
        while longest_first:
            size = max(1, frames // (longest_first[0].stop - longest_first[0].first))
            batches.append(longest_first[:size])
            del longest_first[:size]
        return batches

    def load(self, pieces: Sequence[Piece]) -> dict[str, torch.Tensor]:
        sequences = [self._sequence(piece) for piece in pieces]
        shape = len(pieces), max(len(labels) for _, labels in sequences)
        features = np.zeros((*shape, self.store.any_header.width), dtype=np.float32)
        labels, mask = np.full(shape, UNLABELLED, dtype=np.int64), np.zeros(shape, dtype=bool)
        seconds = np.empty(shape, dtype=np.float32)
        for row, (piece, (values, own)) in enumerate(zip(pieces, sequences, strict=True)):
            features[row, : len(own)], labels[row, : len(own)] = values, own
            mask[row, : len(own)], seconds[row] = True, 1 / self.store.headers[piece.recording].fps
        arrays = {"features": features, "mask": mask, "labels": labels, "seconds": seconds}
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _sequence(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        name, first, stop, seed = piece
        fps = self.store.headers[name].fps
        values = self.store.read(name, first, stop)
        labels = self.recordings[name].frame_labels(fps, first, stop)
        if seed is None:
            return values, labels
        # Frame-rate augmentation: drop frames, then take the flow anew at the rate that is left.
        random = np.random.default_rng(seed)
        dropped = min(abs(random.normal(0, self.frame_dropout)), 0.99)
        count = len(labels) - int(dropped * len(labels))
        kept = np.sort(random.choice(len(labels), count, replace=False))
        points, values = self.store.read(name, first, stop, "points")[kept], values[kept]
        rate = max(1.0, fps * count / len(labels))
        values[1:, : points.shape[1]] = speeds(points[:-1], points[1:], rate)
        return values, labels[kept]
