"""A split, and what all schemes share."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Protocol

import numpy as np
from annotated_types import Ge, Interval, Len

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LeftOut, Recording
from signdet.core.timeline import Stretch, union
from signdet.core.validation import Count, Natural
from signdet.formats.columns import PARTITIONS
from signdet.formats.signer_ids import signer_key
from signdet.splits.balance import balance


@dataclass(frozen=True, order=True)
class Excerpt:
    """A stretch of one recording, in seconds."""

    recording: str
    start: float
    end: float


Partitions = Mapping[str, tuple[Excerpt, ...]]


@dataclass(frozen=True)
class Split:
    partitions: Partitions
    left_out: tuple[LeftOut, ...] = ()
    apart: tuple[tuple[str, str], ...] = ()  # pairs of partitions that claim to share no signer
    by_overlap: bool = False  # whether test is also scored as seen and unseen signers
    overlap: float | None = None  # the share of test signers in train, where it was arranged
    notes: tuple[str, ...] = ()  # sentences on how it was made, which every output shows


Ratio = Annotated[float, Interval(gt=0, lt=1e9)]
ALL_APART = (("train", "dev"), ("train", "test"), ("dev", "test"))


def whole(recording: Recording) -> Excerpt:
    return Excerpt(recording.id, 0.0, recording.duration)


def by_recording(excerpts: Iterable[Excerpt]) -> dict[str, list[Stretch]]:
    stretches = defaultdict(list)
    for excerpt in excerpts:
        stretches[excerpt.recording].append((excerpt.start, excerpt.end))
    return {name: union(stretches[name]) for name in sorted(stretches)}


def gather(assigned: Iterable[tuple[Excerpt, str]]) -> dict[str, tuple[Excerpt, ...]]:
    """Sort the excerpts into their partitions, and join those that touch."""
    pairs = list(assigned)
    return {
        partition: tuple(
            Excerpt(name, start, end)
            for name, stretches in by_recording(e for e, p in pairs if p == partition).items()
            for start, end in stretches
        )
        for partition in PARTITIONS
    }


def known_signers(
    recordings: Sequence[Recording],
) -> tuple[dict[str, list[Recording]], tuple[LeftOut, ...]]:
    """Each signer's recordings in a fixed order, and the recordings whose signer is unknown."""
    people, unknown = defaultdict(list), []
    for recording in sorted(recordings, key=lambda recording: recording.id):
        if recording.signer is None:
            unknown.append(LeftOut(recording.id, "signer unknown", recording.duration))
        else:
            people[recording.signer].append(recording)
    return dict(sorted(people.items())), tuple(unknown)


class Labelled(Protocol):
    """A recording, or a part of one."""

    def class_seconds(self) -> np.ndarray: ...


def labelled_seconds(own: Sequence[Labelled]) -> float:
    return float(sum(one.class_seconds().sum() for one in own))


def signing_share(own: Sequence[Labelled]) -> float:
    return sum(one.class_seconds()[0] for one in own) / max(labelled_seconds(own), 1e-9)


def halves(own: Sequence[Recording], random: np.random.RandomState) -> list[list[Recording]]:
    """A signer's recordings in two random parts of similar length. The second may be empty."""
    parts: list[list[Recording]] = [[], []]
    seconds = [0.0, 0.0]
    for index in random.permutation(len(own)):
        lighter = int(seconds[1] < seconds[0])
        parts[lighter].append(own[index])
        seconds[lighter] += labelled_seconds([own[index]])
    return parts


def time_at_share(stretches: Sequence[Stretch], share: float) -> float:
    """The time by which this share of the stretches has passed."""
    starts, ends = np.array(stretches).T
    reached = np.cumsum(ends - starts)
    wanted = min(share, 1) * reached[-1]
    inside = np.searchsorted(reached, wanted)
    return float((ends[inside] - (reached[inside] - wanted)).round(6))


def seen_and_unseen(
    test: Iterable[Excerpt], signer_of: Mapping[str, str | None], seen: Collection[str | None]
) -> dict[str, tuple[Excerpt, ...]]:
    """The two parts of a test set. A recording of an unknown signer is in neither."""
    keys = set(map(signer_key, seen))
    people = {excerpt: signer_key(signer_of[excerpt.recording]) for excerpt in test}
    return {
        "test_seen": tuple(e for e, who in people.items() if who is not None and who in keys),
        "test_unseen": tuple(e for e, who in people.items() if who is not None and who not in keys),
    }


def shares_of(ratios: Sequence[float]) -> list[float]:
    return [ratio / sum(ratios) for ratio in ratios]


@dataclass(frozen=True, kw_only=True)
class RandomScheme:
    """Deals a corpus into bins: the three partitions, or the folds of a cross-validation."""

    seed: Natural
    ratios: Annotated[Sequence[Ratio], Len(3, 3)]
    folds: Annotated[int, Ge(3)] | None = None
    fold: Natural = 0
    train_signers: Count | None = None

    def __post_init__(self) -> None:
        if self.fold >= (self.folds or 1):
            raise SigndetError(f"split.fold is {self.fold}. Set split.folds to more than that.")

    @property
    def shares(self) -> list[float]:
        return shares_of(self.ratios) if self.folds is None else [1 / self.folds] * self.folds

    def deal(self, people: Collection[Sequence[Recording]]) -> list[int]:
        """A bin for each person. It balances labelled time, classes and the number of people."""
        seconds = np.array([sum(r.class_seconds() for r in own) for own in people])
        return [int(b) for b in balance(seconds, np.ones(len(people)), self.shares, self.seed)]

    def partition_of(self, bin_number: int) -> str:
        if self.folds is None:
            return PARTITIONS[bin_number]
        return partition_of_fold((bin_number - self.fold) % self.folds)

    def with_train_signers(
        self, partitions: Partitions, recordings: Sequence[Recording]
    ) -> Partitions:
        """Keep only `train_signers` people in train. A larger number adds to a smaller one."""
        if self.train_signers is None:
            return partitions
        trained = {excerpt.recording for excerpt in partitions["train"]}
        people = list(known_signers([r for r in recordings if r.id in trained])[0].values())
        if self.train_signers > len(people):
            raise SigndetError(
                f"split.train_signers is {self.train_signers}, but this split has {len(people)} "
                "known signer(s) in train. Give at most so many, or null for all of train."
            )
        shuffled = [people[i] for i in np.random.RandomState(self.seed).permutation(len(people))]
        # Those who mostly sign and the others take turns, so that a few people have both classes.
        places = []
        for signs in (True, False):
            alike = [own for own in shuffled if (signing_share(own) >= 0.5) == signs]
            places += [(rank / len(alike), own) for rank, own in enumerate(alike)]
        chosen = sorted(places, key=lambda place: place[0])[: self.train_signers]
        kept = {recording.id for _, own in chosen for recording in own}
        return {**partitions, "train": tuple(e for e in partitions["train"] if e.recording in kept)}


def partition_of_fold(after_test: int) -> str:
    """In a cross-validation one fold is test, the next one dev, and the rest train."""
    return {0: "test", 1: "dev"}.get(after_test, "train")


class Scheme:
    """The base of a user's own scheme, which only has to implement `assign`."""

    independent = False  # if true, the leak check refuses a signer in two partitions

    def assign(self, recordings: Sequence[Recording]) -> Mapping[str, str]:
        """Map recordings' ids to train, dev or test. Any other recording is left out."""
        raise NotImplementedError

    def split(self, recordings: Sequence[Recording]) -> Split:
        name, ordered = type(self).__name__, sorted(recordings, key=lambda r: r.id)
        assigned, known = self.assign(ordered), {recording.id for recording in recordings}
        wrong = [(id_, p) for id_, p in assigned.items() if id_ not in known or p not in PARTITIONS]
        if wrong:
            raise SigndetError(
                f"{name}.assign returned {some(wrong, 3)}. It must map recordings' ids to train, "
                "dev or test."
            )
        partitions = gather((whole(r), assigned[r.id]) for r in ordered if r.id in assigned)
        unassigned = (r for r in ordered if r.id not in assigned)
        left_out = tuple(
            LeftOut(r.id, f"{name} gives it no partition", r.duration) for r in unassigned
        )
        if self.independent:
            return Split(partitions, left_out, ALL_APART)
        return Split(partitions, left_out, by_overlap=True)
