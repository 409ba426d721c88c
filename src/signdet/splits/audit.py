"""How the partitions of a split share signers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from itertools import combinations
from math import fsum
from typing import Any, NamedTuple

from signdet.errors import some
from signdet.formats.columns import PARTITIONS
from signdet.splits.base import Split
from signdet.text import columns, hours_text
from signdet.timeline import Stretch, intersect, total


class Item(NamedTuple):
    """One row of a split."""

    recording: str
    signer: str | None
    partition: str
    stretch: Stretch | None  # None where the table gives no times
    groups: tuple[tuple[str, str], ...] = ()  # column and value of what must stay together


@dataclass(frozen=True)
class Part:
    recordings: int
    signers: int
    hours: float | None


@dataclass(frozen=True)
class Overlap:
    partitions: tuple[str, ...]
    signers: int
    names: tuple[str, ...]
    recordings: int  # that have the same time in all of these partitions
    hours: float | None  # how much time that is
    groups: Mapping[str, tuple[str, ...]]  # by column, the values that were pulled apart


@dataclass(frozen=True)
class Audit:
    partitions: Mapping[str, Part]  # with test_seen and test_unseen, given train and test
    overlaps: tuple[Overlap, ...]  # for each pair of partitions, and for all three
    unknown: Mapping[str, Part]  # by partition, the recordings without a signer

    @property
    def leaks(self) -> bool:
        return any(o.signers or o.recordings or any(o.groups.values()) for o in self.overlaps)

    @property
    def undecided(self) -> bool:
        """Whether unknown signers could hide an overlap."""
        return any(part.recordings for part in self.unknown.values())

    def to_json(self) -> dict[str, Any]:
        return {"format": 1, **asdict(self), "leaks": self.leaks, "undecided": self.undecided}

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
            lines.append(f"{where} share {overlap.signers} {unit}(s){who}")
            if overlap.recordings:
                time = "" if overlap.hours is None else f" ({hours_text(overlap.hours)} hours)"
                lines.append(
                    f"{where} share the same time of {overlap.recordings} recording(s){time}"
                )
            lines += [
                f"{where} share {len(values)} value(s) of {column}: {some(values, 5)}"
                for column, values in overlap.groups.items()
                if values
            ]
        return "\n".join(lines)


def audit(items: Iterable[Item]) -> Audit:
    rows: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        rows[item.partition].append(item)
    names = [name for name in PARTITIONS if name in rows]
    timed = all(item.stretch is not None for name in names for item in rows[name])
    signers = {name: {i.signer for i in rows[name] if i.signer is not None} for name in names}
    groups = {name: {group for item in rows[name] for group in item.groups} for name in names}
    times = {name: _times(rows[name]) for name in names}

    def part(own: list[Item], stretches: dict[str, list[Stretch]] | None = None) -> Part:
        stretches = _times(own) if stretches is None else stretches
        hours = fsum(map(_length, stretches.values())) / 3600 if timed else None
        return Part(len(stretches), len({item.signer for item in own} - {None}), hours)

    def overlap(among: tuple[str, ...]) -> Overlap:
        shared = sorted(set.intersection(*(signers[name] for name in among)))
        seconds = []
        for recording in set.intersection(*(set(times[name]) for name in among)):
            common = times[among[0]][recording]
            for name in among[1:]:
                common = intersect(common, times[name][recording])
            if total(common) > 1e-5:
                seconds.append(total(common))
        apart = sorted(set.intersection(*(groups[name] for name in among)))
        by_column = {column: tuple(v for c, v in apart if c == column) for column in dict(apart)}
        hours = fsum(seconds) / 3600 if timed else None
        return Overlap(among, len(shared), tuple(shared), len(seconds), hours, by_column)

    partitions = {name: part(rows[name], times[name]) for name in names}
    if "train" in names and "test" in names:
        known = [item for item in rows["test"] if item.signer is not None]
        partitions["test_seen"] = part([i for i in known if i.signer in signers["train"]])
        partitions["test_unseen"] = part([i for i in known if i.signer not in signers["train"]])
    return Audit(
        partitions,
        tuple(overlap(among) for size in (2, 3) for among in combinations(names, size)),
        {name: part([item for item in rows[name] if item.signer is None]) for name in names},
    )


def audit_split(split: Split, signer_of: Mapping[str, str | None]) -> Audit:
    return audit(
        Item(e.recording, signer_of[e.recording], partition, (e.start, e.end))
        for partition, excerpts in split.partitions.items()
        for e in excerpts
    )


def _times(items: Iterable[Item]) -> dict[str, list[Stretch]]:
    stretches = defaultdict(list)
    for item in items:
        stretches[item.recording].append(item.stretch or (0.0, float("inf")))
    return stretches


def _length(stretches: list[Stretch]) -> float:
    return stretches[0][1] - stretches[0][0] if len(stretches) == 1 else total(stretches)
