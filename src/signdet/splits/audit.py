"""How the partitions of a split share signers and footage."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from itertools import combinations
from math import fsum
from typing import Any, NamedTuple

from signdet.core.errors import some
from signdet.core.footage import Footage, same_footage
from signdet.core.recordings import Recording
from signdet.core.text import columns, hours_text
from signdet.core.timeline import Stretch, intersect, total
from signdet.formats.columns import PARTITIONS
from signdet.formats.signer_ids import one_spelling
from signdet.splits.base import Split


class Item(NamedTuple):
    """One row of a split."""

    recording: str
    signer: str | None
    partition: str
    stretch: Stretch | None  # None where the table gives no times
    together: tuple[tuple[str, str], ...] = ()  # columns and values that belong in one partition
    footage: tuple[Footage, ...] = ()
    duration: float | None = None  # of the whole recording, where it is known


@dataclass(frozen=True)
class Size:
    recordings: int
    signers: int
    hours: float | None
    hours_labelled: float | None = None  # these two are known only in a run
    signing_share: float | None = None


@dataclass(frozen=True)
class Overlap:
    """What two or three partitions have in common."""

    partitions: tuple[str, ...]
    signers: int
    names: tuple[str, ...]  # of those signers
    recordings: int  # how many have a stretch of time that is in all of these partitions
    hours: float | None  # the length of those stretches
    groups: Mapping[str, tuple[str, ...]]  # by column, shared values that belong in one partition
    copies: tuple[tuple[str, ...], ...] = ()  # for each of those recordings, the ids that show it


@dataclass(frozen=True)
class Audit:
    partitions: Mapping[str, Size]  # with test_seen and test_unseen, given train and test
    overlaps: tuple[Overlap, ...]  # for each pair of partitions, and for all three
    unknown: Mapping[str, Size]  # by partition, the recordings without a signer

    @property
    def leaks(self) -> bool:
        return any(o.signers or o.recordings or any(o.groups.values()) for o in self.overlaps)

    @property
    def undecided(self) -> bool:
        """Whether unknown signers could hide an overlap."""
        return any(part.recordings for part in self.unknown.values())

    def to_json(self) -> dict[str, Any]:
        plain = asdict(self)
        for size in (*plain["partitions"].values(), *plain["unknown"].values()):
            if size["hours_labelled"] is None:
                del size["hours_labelled"], size["signing_share"]
        return {"format": 1, **plain, "leaks": self.leaks, "undecided": self.undecided}

    @property
    def verdict(self) -> str:
        if self.leaks:
            return "The partitions overlap."
        if self.undecided:
            return "Cannot tell whether the partitions overlap: some signers are unknown."
        return "The partitions are independent."

    def describe(self, unit: str = "signer") -> str:
        parts = [*self.partitions.items()]
        parts += [
            (f"{name}, {unit} unknown", p) for name, p in self.unknown.items() if p.recordings
        ]
        rows = [(name, p.recordings, hours_text(p.hours), p.signers) for name, p in parts]
        lines = [columns(("partition", "recordings", "hours", f"{unit}s"), rows), ""]
        for overlap in self.overlaps:
            who = f": {some(overlap.names, 5)}" if overlap.names else ""
            where = " and ".join(overlap.partitions)
            if all(self.partitions[name].signers for name in overlap.partitions):
                lines.append(f"{where} share {overlap.signers} {unit}(s){who}")
            else:
                lines.append(f"{where} cannot be compared, because {unit}s are unknown")
            if overlap.recordings:
                time = "" if overlap.hours is None else f" ({hours_text(overlap.hours)} hours)"
                lines.append(
                    f"{where} share the same time of {overlap.recordings} recording(s){time}: "
                    + some(map(" = ".join, overlap.copies), 5)
                )
            lines += [
                f"{where} share {len(values)} value(s) of {column}: {some(values, 5)}"
                for column, values in overlap.groups.items()
                if values
            ]
        return "\n".join(lines)


def audit(items: Iterable[Item], in_seconds: bool = True) -> Audit:
    """If the times are not `in_seconds`, they still show what overlaps, but give no hours."""
    items = list(items)
    spelling = one_spelling(item.signer for item in items)
    rows: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        signer = spelling[item.signer]
        rows[item.partition].append(item if signer == item.signer else item._replace(signer=signer))
    names = [name for name in PARTITIONS if name in rows]
    timed = in_seconds and all(item.stretch is not None for name in names for item in rows[name])
    signers = {name: {i.signer for i in rows[name] if i.signer is not None} for name in names}
    values = {name: {value for item in rows[name] for value in item.together} for name in names}
    times = {name: _times(rows[name]) for name in names}
    footage = _FootageTimes(items)
    shown = {name: footage.times(times[name]) for name in names}

    def size_of(own: list[Item], stretches: dict[str, list[Stretch]] | None = None) -> Size:
        stretches = _times(own) if stretches is None else stretches
        hours = fsum(map(_length, stretches.values())) / 3600 if timed else None
        return Size(len(stretches), len({item.signer for item in own} - {None}), hours)

    def overlap(among: tuple[str, ...]) -> Overlap:
        shared = sorted(set.intersection(*(signers[name] for name in among)))
        seconds, copies = [], []
        for first in sorted(set.intersection(*(set(shown[name]) for name in among))):
            common = total(reduce(intersect, (shown[name][first] for name in among)))
            if common > 1e-5:
                seconds.append(common)
                ids = footage.ids.get(first, [first])
                copies.append(tuple(i for i in ids if any(i in times[name] for name in among)))
        torn = sorted(set.intersection(*(values[name] for name in among)))
        by_column = {column: tuple(v for c, v in torn if c == column) for column in dict(torn)}
        hours = fsum(seconds) / 3600 if timed else None
        return Overlap(
            among, len(shared), tuple(shared), len(seconds), hours, by_column, tuple(copies)
        )

    partitions = {name: size_of(rows[name], times[name]) for name in names}
    if "train" in names and "test" in names:
        known = [item for item in rows["test"] if item.signer is not None]
        partitions["test_seen"] = size_of([i for i in known if i.signer in signers["train"]])
        partitions["test_unseen"] = size_of([i for i in known if i.signer not in signers["train"]])
    return Audit(
        partitions,
        tuple(overlap(among) for size in (2, 3) for among in combinations(names, size)),
        {name: size_of([item for item in rows[name] if item.signer is None]) for name in names},
    )


def audit_split(split: Split, recordings: Iterable[Recording]) -> Audit:
    by_id = {recording.id: recording for recording in recordings}
    return audit(
        Item(own.id, own.signer, partition, (e.start, e.end), (), own.shows, own.duration)
        for partition, excerpts in split.partitions.items()
        for e in excerpts
        for own in [by_id[e.recording]]
    )


class _FootageTimes:
    """Where several recordings show the same footage, moves their times to the first of them."""

    def __init__(self, items: Sequence[Item]) -> None:
        known = {item.recording: item for item in items if item.footage}
        first = same_footage({name: known[name].footage for name in sorted(known)})
        self.ids: dict[str, list[str]] = defaultdict(list)
        self._moves = {}
        for name, original in first.items():
            self.ids[original].append(name)
            if name != original:  # a copy that is read at another rate has another duration
                ours, theirs = known[name].duration, known[original].duration
                self._moves[name] = original, theirs / ours if ours and theirs else 1.0

    def times(self, by_recording: Mapping[str, list[Stretch]]) -> dict[str, list[Stretch]]:
        moved = {name: own for name, own in by_recording.items() if name not in self._moves}
        for name in by_recording.keys() & self._moves.keys():
            original, scale = self._moves[name]
            scaled = [(start * scale, end * scale) for start, end in by_recording[name]]
            moved[original] = moved.get(original, []) + scaled
        return moved


def _times(items: Iterable[Item]) -> dict[str, list[Stretch]]:
    stretches = defaultdict(list)
    for item in items:
        stretches[item.recording].append(item.stretch or (0.0, float("inf")))
    return stretches


def _length(stretches: list[Stretch]) -> float:
    return stretches[0][1] - stretches[0][0] if len(stretches) == 1 else total(stretches)
