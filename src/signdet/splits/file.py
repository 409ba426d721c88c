"""`file` reads a run's `split.csv`, or a published split. `all` tests on everything."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LeftOut, Recording
from signdet.formats import stm
from signdet.formats.columns import (
    PARTITION_NAMES,
    partition_of,
    split_column,
    stretch_of,
    unknown_recording,
)
from signdet.formats.tables import Row, Table, find_header, write_table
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
        for row, partition in _listed(path, known):
            if partition is None:
                continue
            if (name := row.text("recording")) not in known:
                raise unknown_recording(row, name, known, "the usable part of the corpus")
            duration = known[name].duration
            has_times = {row["start"], row["end"]} - {"", "-1"}
            start, end = stretch_of(row) if has_times else (0.0, inf)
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


def _listed(path: Path, known: Collection[str]) -> Iterator[tuple[Row, str | None]]:
    """The rows of a table, or of a folder with a file for each partition, and their partitions."""
    if not path.is_dir():
        rows = _rows(path, known)
        if (column := split_column(rows)) not in rows[0].table:
            raise SigndetError(
                f"{path}: has no column of partitions. Add one named split, or give as split.path "
                "a folder with a file for each partition."
            )
        yield from ((row, partition_of(row, column)) for row in rows)
        return
    named = sorted(
        (PARTITION_NAMES[word], file)
        for file in path.glob("[!.]*.*")
        for word in set(re.split(r"[^a-z]+", file.stem.casefold())) & PARTITION_NAMES.keys()
    )
    files = dict(named)
    if not files or len(set(files.values())) < len(named):
        raise SigndetError(
            f"{path}: needs one file for each partition, named like train.stm or dev.csv. It has "
            f"{some(file.name for _, file in named) or 'none'}."
        )
    yield from ((row, name) for name, file in files.items() for row in _rows(file, known))


def _rows(path: Path, known: Collection[str]) -> list[Row]:
    """A table without a column `recording` has the corpus's ids under another name."""
    if path.suffix.lower() == stm.SUFFIX:
        table: Table = stm.StmTable(path)
    else:
        table = Table(path, [], header=find_header(path, ["recording", "split"]))
    if not (rows := list(table)):
        raise SigndetError(f"{path}: has no rows. Add one for each recording.")
    if "recording" not in table:
        ids = {column: {row[column] for row in rows} for column in table.columns}
        fitting = [column for column, own in ids.items() if own <= set(known)]
        if len(fitting) != 1:
            raise SigndetError(
                f"{path}: it is not clear which column has the recordings' ids, such as "
                f"{some(known, 3)}. Name it 'recording'."
            )
        table.columns["recording"] = table.columns[fitting[0]]
    return rows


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
