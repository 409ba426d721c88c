"""`matched`: test, dev and training hours stay fixed while signer overlap varies.

About half of each test signer's recordings are tested, and the others are spare. At overlap 0 the
spare recordings are unused, and train has only other people, the fillers. As overlap rises, the
spare recordings enter train signer by signer, and as much of the fillers' time is removed. With
folds, everybody who has something to spare is a test signer in one fold.

A signer's only recording is cut in two, with an unused pause between the parts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Interval

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_SECONDS
from signdet.core.recordings import Recording, stretches_of
from signdet.core.validation import Share
from signdet.splits.base import (
    ALL_APART,
    Excerpt,
    RandomScheme,
    Split,
    gather,
    halves,
    known_signers,
    labelled_seconds,
    signing_share,
    time_at_share,
    whole,
)

_ATTEMPTS = 50
_SHORTEST_PART = 1.5  # labelled seconds
_LONG_PAUSE = 10.0  # seconds; a pause grows with its recording up to this length
_SAME_VIDEO = (
    "For people with one recording, overlap means another part of the same video, and not only the "
    "same person."
)


class _Part(NamedTuple):
    """A stretch of a recording, which may be all of it."""

    recording: Recording
    start: float
    end: float

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt(self.recording.id, self.start, self.end)

    def class_seconds(self) -> np.ndarray:
        return self.recording.class_seconds(self.start, self.end)


@dataclass(frozen=True)
class _Assignment:
    """Each field has a list for each of its signers."""

    test: list[list[_Part]]
    spare: list[list[_Part]]  # the rest of the test signers' time, in the same order
    dev: list[list[Recording]]
    fillers: list[list[Recording]]

    @property
    def can_swap(self) -> bool:
        """Whether the fillers have enough time to make room for all the spare recordings."""
        return sum(map(labelled_seconds, self.fillers)) >= sum(map(labelled_seconds, self.spare))


@dataclass(frozen=True, kw_only=True)
class Matched(RandomScheme):
    overlap: Share
    pause: Annotated[float, Interval(ge=0.2, le=MAX_SECONDS)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.train_signers and self.overlap:
            raise SigndetError(
                "split.train_signers cannot be had with split=matched and overlap, which decides "
                "itself who is in train. Use split=signer_independent, or split.overlap=0."
            )

    def split(self, recordings: Sequence[Recording]) -> Split:
        people, unknown = known_signers(recordings)
        assignment = self._assign(list(people.values()))
        tested = len(assignment.test)
        shared = math.floor(self.overlap * tested + 0.5)
        if 0 < self.overlap < 1 and shared in (0, tested):
            raise SigndetError(
                f"split.overlap={self.overlap} cannot be had with {tested} test signer(s). "
                f"Give a multiple of 1/{tested}."
            )
        train = _training(assignment.fillers, assignment.spare[:shared])
        assigned = [
            *((excerpt, "train") for excerpt in train),
            *((whole(r), "dev") for own in assignment.dev for r in own),
            *((part.excerpt, "test") for own in assignment.test for part in own),
        ]
        apart = tuple(pair for pair in ALL_APART if shared == 0 or "dev" in pair)
        pairs = zip(assignment.test[:shared], assignment.spare[:shared], strict=True)
        same_video = any(test[0].recording is spare[0].recording for test, spare in pairs)
        notes = (_SAME_VIDEO,) if same_video else ()
        partitions = self.with_train_signers(gather(assigned), recordings)
        return Split(partitions, unknown, apart, overlap=shared / tested, notes=notes)

    def _assign(self, people: list[list[Recording]]) -> _Assignment:
        """Who goes to which partition. It does not depend on the overlap."""
        testable = sum(len(own) > 1 or bool(self._cut(own[0])) for own in people)
        if testable < (self.folds or 1):
            needed = "two recordings"
            if self.pause is not None:
                needed += f", or one of at least {2 * _SHORTEST_PART + self.pause:g} s"
            remedy = (
                "Add signers, or their ids: `signdet signers` writes a table for dataset.signers"
            )
            raise SigndetError(
                f"split=matched needs {self.folds or 1} test signer(s) with {needed}, and only "
                f"{testable} of the {len(people)} known signers have that. "
                f"{f'Set split.folds={testable}' if testable >= 3 else remedy}."
            )
        return self._draw(people) if self.folds is None else self._fold(people, self.folds)

    def _test_and_spare(
        self, own: list[Recording], random: np.random.RandomState
    ) -> tuple[list[_Part], list[_Part]]:
        """A signer's time in two random halves. The second is empty if they cannot be tested."""
        if len(own) == 1 and (parts := self._cut(own[0])):
            tested = random.randint(2)
            return [parts[tested]], [parts[1 - tested]]
        test, spare = ([_Part(r, 0.0, r.duration) for r in half] for half in halves(own, random))
        return test, spare

    def _cut(self, recording: Recording) -> tuple[_Part, _Part] | None:
        """The time before and after a pause, unless one of them would be too short to be of use.

        The pause lies in the middle of the signing, so that both parts have some. It moves as far
        as it must to leave each part a third of the rest.
        """
        if self.pause is None:
            return None
        labelled, seconds = recording.labelled(), labelled_seconds([recording])
        pause = max(self.pause, min(seconds / 10, _LONG_PAUSE))
        rest = seconds - pause
        if rest < 2 * _SHORTEST_PART - 1e-6:
            return None
        middle = time_at_share(stretches_of(recording.spans, "signing") or labelled, 0.5)
        least = max(_SHORTEST_PART, rest / 3)
        before = np.clip(recording.class_seconds(0, middle).sum() - pause / 2, least, rest - least)
        end, start = (time_at_share(labelled, time / seconds) for time in (before, before + pause))
        return _Part(recording, 0.0, end), _Part(recording, start, recording.duration)

    def _fold(self, people: list[list[Recording]], folds: int) -> _Assignment:
        """Deal the people into folds, and test this scheme's fold."""
        random = np.random.RandomState(self.seed)
        shuffled = [people[index] for index in random.permutation(len(people))]
        halved = [(own, *self._test_and_spare(own, random)) for own in shuffled]
        testable = [(own, test, spare) for own, test, spare in halved if spare]
        dealt = list(zip(testable, self.deal([own for own, _, _ in testable]), strict=True))
        test = [half for (_, half, _), fold in dealt if fold == self.fold]
        spare = [half for (_, _, half), fold in dealt if fold == self.fold]
        rest = [(own, fold) for (own, _, _), fold in dealt if fold != self.fold]
        # Those who cannot be tested are dealt separately, so that every fold has test signers.
        others = [own for own, _, half in halved if not half]
        if len(others) >= folds:
            rest += zip(others, self.deal(others), strict=True)
        else:
            rest += [(own, self.fold) for own in others]
        for step in range(1, folds):  # dev is the next fold that leaves enough fillers
            dev_fold = (self.fold + step) % folds
            dev = [own for own, fold in rest if fold == dev_fold]
            fillers = [own for own, fold in rest if fold != dev_fold]
            if (assignment := _Assignment(test, spare, dev, fillers)).can_swap:
                return assignment
        raise SigndetError(
            f"split=matched cannot make fold {self.fold}: after test and dev, too little time "
            "of other people is left to stand in for the test signers' spare recordings. Add "
            "signers, or leave out recordings of the signer who has most, with dataset.exclude."
        )

    def _draw(self, people: list[list[Recording]]) -> _Assignment:
        """Fill test and then dev at random, and try again if too few fillers are left."""
        random = np.random.RandomState(self.seed)
        _, dev_share, test_share = self.shares
        total = sum(map(labelled_seconds, people))
        for _ in range(_ATTEMPTS):
            assignment = _Assignment([], [], [], [])
            tested = developed = 0.0
            others = []
            for own in (people[index] for index in random.permutation(len(people))):
                test, spare = self._test_and_spare(own, random)
                if spare and _has_room(tested, labelled_seconds(test), test_share * total):
                    assignment.test.append(test)
                    assignment.spare.append(spare)
                    tested += labelled_seconds(test)
                else:
                    others.append(own)
            # Drawn afresh, or dev would fill up with the people who were passed over for test.
            for own in (others[index] for index in random.permutation(len(others))):
                if _has_room(developed, labelled_seconds(own), dev_share * total):
                    assignment.dev.append(own)
                    developed += labelled_seconds(own)
                else:
                    assignment.fillers.append(own)
            if assignment.dev and assignment.can_swap:
                return assignment
        raise SigndetError(
            f"split=matched cannot be made from these {len(people)} signers: after test and dev, "
            "too little time of other people is left to stand in for the test signers' spare "
            "recordings. Add signers, or lower the last two of split.ratios."
        )


def _has_room(taken: float, more: float, wanted: float) -> bool:
    """Whether taking `more` comes nearer to what is wanted. The first signer always fits."""
    return taken == 0 or taken + more / 2 <= wanted


def _training(fillers: list[list[Recording]], entering: list[list[_Part]]) -> list[Excerpt]:
    """Train, with the spare recordings of the signers who are `entering` it.

    The training time stays fixed: as much is removed as was added, from fillers with a similar
    share of signing.
    """
    waiting = [(signing_share(own), own) for own in fillers]
    leaving: list[Recording] = []  # the remaining recordings of the filler who is being removed
    owed = 0.0  # the seconds that are still to be removed
    for spare in entering:
        owed += labelled_seconds(spare)
        share = signing_share(spare)
        while owed > 1e-6 and (leaving or waiting):
            if not leaving:
                nearest = min(range(len(waiting)), key=lambda i: abs(waiting[i][0] - share))
                leaving = list(waiting.pop(nearest)[1])
            if labelled_seconds(leaving[-1:]) > owed + 1e-6:
                break
            owed -= labelled_seconds([leaving.pop()])
    cut = [_shortened(leaving.pop(), owed)] if leaving and owed > 1e-6 else []
    kept = [*leaving, *(recording for _, own in waiting for recording in own)]
    return [*cut, *map(whole, kept), *(part.excerpt for own in entering for part in own)]


def _shortened(recording: Recording, seconds: float) -> Excerpt:
    """The recording without its last `seconds` of labelled time."""
    for start, end in reversed(recording.labelled()):
        if end - start >= seconds:
            return Excerpt(recording.id, 0.0, round(end - seconds, 6))
        seconds -= end - start
    return Excerpt(recording.id, 0.0, 0.0)
