"""`original` and `overlap_subset`: a corpus's published protocol, which ignores signers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LeftOut, Recording
from signdet.core.timeline import subtract
from signdet.core.validation import Count, FrameRate
from signdet.formats.columns import PARTITIONS
from signdet.splits.base import Excerpt, RandomScheme, Split, by_recording, gather, whole


@dataclass(frozen=True, kw_only=True)
class Original(RandomScheme):
    """The corpus's own partitions. If it has none, `shuffle` says what is dealt at random."""

    shuffle: Literal["recordings", "segments", "nothing"]
    segment_frames: Count
    segment_fps: FrameRate
    by_overlap: bool = False

    def split(self, recordings: Sequence[Recording]) -> Split:
        recordings = sorted(recordings, key=lambda recording: recording.id)
        if any(recording.partition for recording in recordings):
            return self._published(recordings)
        if self.shuffle == "nothing":
            raise SigndetError(
                "This split needs the official lists split/train.txt, dev.txt and test.txt under "
                "dataset.root, and they name none of its recordings. `signdet download` fetches "
                "them; split=signer_independent works without."
            )
        if self.shuffle == "segments":
            excerpts, classes = self._segments(recordings)
        else:
            excerpts, classes = [whole(r) for r in recordings], np.zeros(len(recordings))
        if len(excerpts) < len(self.shares):
            raise SigndetError(
                f"The corpus has {len(excerpts)} usable {self.shuffle}, too few for "
                f"{len(self.shares)} partitions or folds. Add recordings."
            )
        bins = self._deal(classes)
        if self.shuffle == "segments":
            # A segment model skips these. They get a partition so that they count as unscored.
            mixed = self._mixed_segments(recordings, excerpts)
            excerpts, bins = excerpts + mixed, bins + self._deal(np.zeros(len(mixed)))
        names = map(self.partition_of, bins)
        note = f"The corpus names no partitions, so its {self.shuffle} were shuffled."
        partitions = self.with_train_signers(gather(zip(excerpts, names, strict=True)), recordings)
        return Split(partitions, by_overlap=self.by_overlap, notes=(note,))

    def _published(self, recordings: Sequence[Recording]) -> Split:
        if self.folds is not None:
            raise SigndetError("This corpus names its own partitions. Leave split.folds out.")
        partitions = gather((whole(r), r.partition) for r in recordings if r.partition)
        if empty := [name for name in PARTITIONS if not partitions[name]]:
            raise SigndetError(
                f"The corpus's own split has no recording for {some(empty)}. Add recordings of "
                "that partition, or use split=signer_independent."
            )
        unlisted = [r for r in recordings if not r.partition]
        left_out = tuple(LeftOut(r.id, "not in the corpus's split", r.duration) for r in unlisted)
        kept = self.with_train_signers(partitions, recordings)
        return Split(kept, left_out, by_overlap=self.by_overlap)

    def _segments(self, recordings: Sequence[Recording]) -> tuple[list[Excerpt], np.ndarray]:
        """The segments that have one class throughout, and those classes."""
        excerpts, classes = [], []
        frames, fps = self.segment_frames, self.segment_fps
        for recording in recordings:
            numbers, labels = recording.unmixed_segments(fps, frames)
            for number in numbers.tolist():
                start, end = number * frames / fps, (number + 1) * frames / fps
                excerpts.append(Excerpt(recording.id, start, min(end, recording.duration)))
            classes.append(labels)
        return excerpts, np.concatenate(classes)

    def _mixed_segments(
        self, recordings: Sequence[Recording], unmixed: Sequence[Excerpt]
    ) -> list[Excerpt]:
        """The rest of the labelled time: segments of several classes, and a recording's end."""
        taken, frames, fps = by_recording(unmixed), self.segment_frames, self.segment_fps
        mixed = []
        for recording in recordings:
            for start, end in subtract(recording.labelled(), taken.get(recording.id, ())):
                numbers = range(int(start * fps / frames), int(end * fps / frames) + 1)
                cuts = (n * frames / fps for n in numbers)
                edges = [start, *(cut for cut in cuts if start < cut < end), end]
                mixed += [Excerpt(recording.id, a, b) for a, b in pairwise(edges) if b - a > 0.002]
        return mixed

    def _deal(self, classes: np.ndarray) -> list[int]:
        """Shuffle, then give each item to the bin that is furthest behind, class after class."""
        order = np.random.RandomState(self.seed).permutation(len(classes))
        order = order[np.argsort(classes[order], kind="stable")]
        shares, counts, bins = self.shares, [0] * len(self.shares), [0] * len(classes)
        for dealt, item in enumerate(order.tolist(), start=1):
            empty = [b for b, count in enumerate(counts) if count == 0]
            choices = empty if len(empty) > len(order) - dealt else range(len(counts))
            bins[item] = max(choices, key=lambda b: round(shares[b] * dealt - counts[b], 9))
            counts[bins[item]] += 1
        return bins
