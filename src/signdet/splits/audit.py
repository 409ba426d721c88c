"""How the partitions of a split share signers and footage."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import asdict, dataclass
from functools import reduce
from itertools import combinations
from math import fsum, inf
from typing import Any, NamedTuple

from signdet.core.errors import some
from signdet.core.recordings import Footage, Recording, same_footage
from signdet.core.text import columns, hours_text
from signdet.core.timeline import Stretch, intersect, total
from signdet.formats.columns import PARTITIONS
from signdet.formats.signer_ids import one_spelling
from signdet.splits.base import Split

_ALL_TIME = (0.0, inf)  # what a row without times stands for


class Item(NamedTuple):
    """One row of a split."""

    recording: str
    signer: str | None
    partition: str | None  # a row without one is not audited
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
    items = [item for item in items if item.partition in PARTITIONS]
    spelling = one_spelling(item.signer for item in items)
    rows = {name: own for name in PARTITIONS if (own := [i for i in items if i.partition == name])}
    timed = in_seconds and all(item.stretch is not None for item in items)
    signers = {name: {s for i in own if (s := spelling[i.signer])} for name, own in rows.items()}
    values = {name: {value for i in own for value in i.together} for name, own in rows.items()}
    shown = _by_footage(items)

    def size_of(partition: str, people: Set[str | None]) -> Size:
        """The size of these people's part of the partition. None stands for unknown signers."""
        times = defaultdict(list)
        for item in rows[partition]:
            if spelling[item.signer] in people:
                times[item.recording].append(item.stretch or _ALL_TIME)
        hours = fsum(map(total, times.values())) / 3600 if timed else None
        return Size(len(times), len(people - {None}), hours)

    def overlap(among: tuple[str, ...]) -> Overlap:
        shared = sorted(set.intersection(*(signers[name] for name in among)))
        seconds, copies = [], []
        for first in sorted(set.intersection(*(set(shown[name]) for name in among))):
            times = ([stretch for _, stretch in shown[name][first]] for name in among)
            if (common := total(reduce(intersect, times))) > 1e-5:
                seconds.append(common)
                ids = {recording for name in among for recording, _ in shown[name][first]}
                copies.append(tuple(sorted(ids)))
        torn = sorted(set.intersection(*(values[name] for name in among)))
        by_column = {column: tuple(v for c, v in torn if c == column) for column in dict(torn)}
        hours = fsum(seconds) / 3600 if timed else None
        return Overlap(
            among, len(shared), tuple(shared), len(seconds), hours, by_column, tuple(copies)
        )

    partitions = {name: size_of(name, {None, *signers[name]}) for name in rows}
    if "train" in rows and "test" in rows:
        partitions["test_seen"] = size_of("test", signers["test"] & signers["train"])
        partitions["test_unseen"] = size_of("test", signers["test"] - signers["train"])
    overlaps = tuple(overlap(among) for size in (2, 3) for among in combinations(rows, size))
    return Audit(partitions, overlaps, {name: size_of(name, {None}) for name in rows})


def audit_split(split: Split, recordings: Iterable[Recording]) -> Audit:
    by_id = {recording.id: recording for recording in recordings}
    return audit(
        Item(own.id, own.signer, partition, (e.start, e.end), (), own.shows, own.duration)
        for partition, excerpts in split.partitions.items()
        for e in excerpts
        for own in [by_id[e.recording]]
    )


def _by_footage(items: Sequence[Item]) -> dict[str | None, dict[str, list[tuple[str, Stretch]]]]:
    """Each row's id and time, by partition and by the first recording that shows its footage."""
    known = {item.recording: item for item in items if item.footage}
    first = same_footage({name: known[name].footage for name in sorted(known)})
    shown: dict[str | None, dict[str, list[tuple[str, Stretch]]]]
    shown = defaultdict(lambda: defaultdict(list))
    for item in items:
        original = known[first[item.recording]] if item.recording in first else item
        # A copy that is read at another rate has another duration.
        scale = original.duration / item.duration if original.duration and item.duration else 1.0
        start, end = item.stretch or _ALL_TIME
        stretch = start * scale, end * scale
        shown[item.partition][original.recording].append((item.recording, stretch))
    return shown
