"""`file` reads a split from a table, such as a run's `split.csv`. `all` tests on everything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path

from signdet.core.recordings import LeftOut, Recording
from signdet.formats.columns import partition_of, stretch_of, unknown_recording
from signdet.formats.tables import Table, write_table
from signdet.splits.base import ALL_APART, Excerpt, Split, gather, whole

# Durations within so many seconds count as equal: a video and its poses differ by a few frames.
SAME_TIME = 0.25


@dataclass(frozen=True, kw_only=True)
class FromFile:
    path: str
    by_overlap: bool = False
    independent: bool = False

    def split(self, recordings: Sequence[Recording]) -> Split:
        path = Path(str(self.path)).expanduser()
        known = {recording.id: recording for recording in recordings}
        assigned = []
        for row in Table(path, ("recording", "split")):
            name, partition = row.text("recording"), partition_of(row)
            if partition is None:
                continue
            if name not in known:
                raise unknown_recording(row, name, known, "the usable part of the corpus")
            duration = known[name].duration
            start, end = stretch_of(row) if row["start"] or row["end"] else (0.0, inf)
            if start >= duration + SAME_TIME or (isfinite(end) and end > duration + SAME_TIME):
                raise row.error(
                    f"reaches past the end of {name}, which lasts {duration:.3f} s. "
                    "Give times in seconds."
                )
            # Stored times are rounded, and must not shave the last frame off.
            assigned.append(
                (Excerpt(name, start, duration if end > duration - 1e-5 else end), partition)
            )
        partitions = gather(assigned)
        listed = {excerpt.recording for excerpt, _ in assigned}
        unlisted = [r for r in recordings if r.id not in listed]
        left_out = tuple(LeftOut(r.id, f"not in {path.name}", r.duration) for r in unlisted)
        return Split(partitions, left_out, ALL_APART if self.independent else (), self.by_overlap)


@dataclass(frozen=True)
class AllForTest:
    """`all`: for scoring a finished run on the whole of another corpus."""

    def split(self, recordings: Sequence[Recording]) -> Split:
        return Split(gather((whole(recording), "test") for recording in recordings))


def write_split(path: Path, split: Split, signer_of: Mapping[str, str | None]) -> None:
    rows = (
        (e.recording, signer_of[e.recording], round(e.start, 6), round(e.end, 6), partition)
        for partition, excerpts in split.partitions.items()
        for e in excerpts
    )
    write_table(path, ("recording", "signer", "start", "end", "split"), rows)
