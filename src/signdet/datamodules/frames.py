"""Frame sequences: windows or whole recordings to train on, whole recordings to score."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Annotated, Any

import numpy as np
import torch
from annotated_types import Interval, Len

from signdet.core.errors import SigndetError
from signdet.core.recordings import SIGNING, UNLABELLED
from signdet.core.timeline import (
    frames_in,
    intersect,
    repeats,
    require_frame_rate,
    slowest_usual_rate,
)
from signdet.core.validation import Count, FrameRate, Natural, Share
from signdet.datamodules.base import (
    Augmentation,
    Batch,
    DataModule,
    Piece,
    balanced_weights,
    shuffled_batches,
)
from signdet.datamodules.sampling import KindSampler
from signdet.features.base import Clip
from signdet.features.kinematics import Kinematics
from signdet.features.own import checked_values
from signdet.preparation.prepared import PreparedCorpus
from signdet.splits.base import Split, by_recording

_SCORING_VALUES = 2**26  # in one batch, padding included
_SMALLEST_BATCH = 8


class FrameDataModule(DataModule):
    decides = "frame"
    _augments_rows = False

    def __init__(
        self,
        corpus: PreparedCorpus,
        split: Split,
        seed: int,
        window: Count | None,
        batch_size: Count | None,
        frame_dropout: Share | Annotated[list[Share], Len(2, 2)],
        min_steps: Count,
        num_workers: Natural,
        training_fps: FrameRate | None = None,
        max_steps: Count | None = None,
        balance_classes: bool = False,
        balance_people: bool = False,
        kind_weights: dict[str, Annotated[float, Interval(gt=0, le=1000)]] | None = None,
    ) -> None:
        super().__init__(corpus, split, seed, min_steps, num_workers)
        self.window, self.frame_dropout = window, frame_dropout
        self.batch_size = batch_size or self._fitting_batch_size()
        if batch_size is None:  # keep the number of windows in an epoch, whatever size was chosen
            self.min_steps = math.ceil(min_steps * _SMALLEST_BATCH / self.batch_size)
        self.max_steps, self.balance_classes = max_steps, balance_classes
        self._sampler: KindSampler | None = None
        if balance_people:
            self._sampler = KindSampler(self._training_pieces, self.recordings, kind_weights or {})
        elif kind_weights:
            raise SigndetError("datamodule.kind_weights needs datamodule.balance_people=true.")
        self._augmentation: Augmentation | None = None
        self._labels_of: dict[str, np.ndarray] = {}  # a byte for each frame
        if training_fps is None:
            pieces = self._training_pieces
            rates = [self.store.headers[piece.recording].fps for piece in pieces]
            training_fps = slowest_usual_rate(rates, [piece.frames for piece in pieces])
        self.training_fps = training_fps

    def _fitting_batch_size(self) -> int:
        """Large batches are quicker on a CPU, but a small corpus needs many updates."""
        if self.window is None:
            return _SMALLEST_BATCH
        lengths = [piece.frames / self.window for piece in self._training_pieces]
        # Pieces that are shorter than a window share one.
        windows = math.ceil(sum(math.ceil(own) if own >= 1 else own for own in lengths))
        # Up to 24 while a pass keeps 16 batches, and up to 64 while it keeps 100.
        return max(_SMALLEST_BATCH, min(windows // 16, 24), min(windows // 100, 64))

    def use_augmentation(self, augmentation: Augmentation, extractor: Any) -> None:
        """`extractor.values` computes the features of each changed clip."""
        self._augmentation, self._extractor = augmentation, extractor
        # Kinematics have one rate and one origin, so a whole row can be changed at once.
        self._augments_rows = isinstance(extractor, Kinematics)

    def class_weights(self) -> torch.Tensor | None:
        if not self.balance_classes:
            return None
        counts = np.zeros(2)
        for piece in self._training_pieces:
            counts += np.bincount(self._labels(piece) != SIGNING, minlength=2)
        return balanced_weights(counts)[[0, 1, 1]]  # speaking and other are one class here

    def _pieces(self, partition: str, labelled_only: bool) -> list[Piece]:
        """Scoring keeps unlabelled frames between labelled ones, as the model's context."""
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
        pieces, sampler = self._training_pieces, self._sampler
        if self.window is None:
            rows = [[piece] for piece in (sampler.whole(random) if sampler else pieces)]
        elif sampler:
            count = math.ceil(sum(piece.frames for piece in pieces) / self.window)
            rows = _joined(sampler.windows(count, self.window, random), self.window)[:count]
        else:
            long = [piece for piece in pieces if piece.frames >= self.window]
            short = [piece for piece in pieces if piece.frames < self.window]
            rows = [[w] for piece in long for w in _windows(piece, self.window, random)]
            rows += _joined([short[n] for n in random.permutation(len(short))], self.window)
        batches = [list(chain(*batch)) for batch in shuffled_batches(rows, self.batch_size, random)]
        if not self.frame_dropout and self._augmentation is None:
            return batches
        return [
            [piece._replace(augment_seed=int(random.integers(2**62))) for piece in batch]
            for batch in batches
        ]

    def scoring_batches(self, partition: str) -> list[list[Piece]]:
        repeated = []
        for piece in self._pieces(partition, labelled_only=False):
            header = self.store.headers[piece.recording]
            source_fps = header.source_fps or header.fps  # kinematics have a rate of their own
            try:
                require_frame_rate(piece.recording, source_fps, self.training_fps)
            except SigndetError as error:
                raise SigndetError(f"{error} Or leave it out with dataset.exclude.") from error
            repeated.append(piece._replace(repeats=repeats(self.training_fps, 1 / header.fps)))
        longest_first = sorted(repeated, key=lambda piece: -piece.frames * piece.repeats)
        frames = _SCORING_VALUES // max(self.store.any_header.width, 128)
        batches = []
        while longest_first:
            size = max(1, frames // (longest_first[0].frames * longest_first[0].repeats))
            batches.append(longest_first[:size])
            del longest_first[:size]
        return batches

    def load(self, pieces: Sequence[Piece]) -> Batch:
        """Each piece starts a row, unless it is joined. Padding is zeros, and unlabelled."""
        groups: list[list[Piece]] = []
        for piece in pieces:
            if piece.joined and piece.augment_seed is not None and self._augments_rows:
                groups[-1].append(piece)
            else:
                groups.append([piece])
        pieces = [own[0] for own in groups]
        loaded = [
            self._stored(own[0]) if own[0].augment_seed is None else self._augmented(own)
            for own in groups
        ]
        places, row, stop = [], -1, 0
        for piece, (values, _) in zip(pieces, loaded, strict=True):
            row, first = (row, stop) if piece.joined else (row + 1, 0)
            stop = first + len(values)
            places.append((row, slice(first, stop)))
        shape = row + 1, max(frames.stop for _, frames in places)
        features = np.zeros((*shape, self.store.any_header.width), dtype=np.float32)
        labels, mask = np.full(shape, UNLABELLED, dtype=np.int64), np.zeros(shape, dtype=bool)
        seconds, nobody = np.zeros(shape, dtype=np.float32), np.zeros(shape, dtype=bool)
        for piece, place in zip(pieces, places, strict=True):
            features[place], labels[place] = loaded.pop(0)  # frees it: whole recordings are large
            mask[place], seconds[place] = True, 1 / self.store.headers[piece.recording].fps
            # Only scoring asks, and it never augments.
            if piece.augment_seed is None and self.store.headers[piece.recording].nobody:
                nobody[place] = self.frames_with_nobody(piece).repeat(piece.repeats)
        return {
            "features": torch.from_numpy(features),
            "mask": torch.from_numpy(mask),
            "labels": torch.from_numpy(labels),
            "seconds": torch.from_numpy(seconds),
            "nobody": torch.from_numpy(nobody),
        }

    def _stored(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """Its features and labels. Of a repeated frame, only the last repeat has the label."""
        name, first, stop, *_, times = piece
        values = self.store.read(name, first, stop)
        if times == 1:
            return values, self._labels(piece)
        labels = np.full(piece.frames * times, UNLABELLED, dtype=np.int8)
        labels[times - 1 :: times] = self._labels(piece)
        return values.repeat(times, axis=0), labels

    def _labels(self, piece: Piece) -> np.ndarray:
        name, header = piece.recording, self.store.headers[piece.recording]
        if name not in self._labels_of:
            self._labels_of[name] = self.recordings[name].frame_labels(header.fps, 0, header.length)
        return self._labels_of[name][piece.first : piece.stop]

    def _augmented(self, pieces: list[Piece]) -> tuple[np.ndarray, np.ndarray]:
        """Their features end to end, computed again from the changed points, and their labels."""
        name, first, stop, seed, *_ = pieces[0]
        header, random = self.store.headers[name], np.random.default_rng(seed)
        labels = np.concatenate([self._labels(piece) for piece in pieces])
        points = [self.store.read(p.recording, p.first, p.stop, "points") for p in pieces]
        for before, own in pairwise(points):
            own[..., 2] += before[-1, 0, 2] + 1 - own[0, 0, 2]  # each piece starts a new shot
        kept = self._kept_frames(len(labels), random)
        rate = max(1.0, header.fps * len(kept) / len(labels))
        clip = Clip.of(np.concatenate(points)[kept], header.points, rate, kept)
        if self._augmentation is None:  # dropping frames changes the speeds and nothing else
            values = self.store.read(name, first, stop)[kept]
            values[1:, : len(header.points)] = clip.speeds()[1:]
            return values, labels[kept]
        clip = self._augmentation(clip, random)
        values = checked_values(self._extractor, self._extractor.values(clip), len(clip.frames))
        return values, labels[clip.frames]

    def _kept_frames(self, frames: int, random: np.random.Generator) -> np.ndarray:
        """The frames that frame dropout leaves."""
        if not self.frame_dropout:
            return np.arange(frames)
        if isinstance(self.frame_dropout, Sequence):
            dropped = random.uniform(min(self.frame_dropout), max(self.frame_dropout))
        else:
            dropped = abs(random.normal(0, self.frame_dropout))
        count = frames - int(min(dropped, 0.99) * frames)
        return np.sort(random.choice(frames, count, replace=False))


def _windows(piece: Piece, window: int, random: np.random.Generator) -> list[Piece]:
    """Enough windows to cover the piece, evenly spread, and all shifted by one random amount."""
    last, shift = piece.frames - window, random.uniform(-0.5, 0.5) * window
    starts = np.clip(np.linspace(0, last, math.ceil(piece.frames / window)) + shift, 0, last)
    firsts = (piece.first + starts.round().astype(int)).tolist()
    return [Piece(piece.recording, first, first + window) for first in firsts]


def _joined(pieces: Sequence[Piece], window: int) -> list[list[Piece]]:
    """Join short pieces end to end, and cut them into windows.

    A model that saw each clip from its start would learn when signing usually begins in a clip,
    and fail on a conversation.
    """
    rows: list[list[Piece]] = []
    room = 0
    for name, first, stop, *_ in pieces:
        while first < stop:
            if room == 0:
                rows.append([])
                room = window
            taken = min(room, stop - first)
            rows[-1].append(Piece(name, first, first + taken, joined=room < window))
            first, room = first + taken, room - taken
    return rows
