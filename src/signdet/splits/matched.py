"""`matched`: test, dev and training hours stay fixed while signer overlap varies.

About half of each test signer's recordings are tested, and the others are spare. At overlap 0 the
spare recordings are unused, and train has only other people, the fillers. As overlap rises, the
spare recordings enter train signer by signer, and as much of the fillers' time is removed. With
folds, everybody who has recordings to spare is a test signer in one fold.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.core.validation import Share
from signdet.splits.base import (
    ALL_APART,
    Excerpt,
    RandomScheme,
    Split,
    gather,
    known_signers,
    whole,
)

_ATTEMPTS = 50


def _seconds(recordings: Sequence[Recording]) -> float:
    return float(sum(recording.class_seconds().sum() for recording in recordings))


def _signing_share(recordings: Sequence[Recording]) -> float:
    return sum(r.class_seconds()[0] for r in recordings) / max(_seconds(recordings), 1e-9)


@dataclass(frozen=True)
class _Assignment:
    """Each field has a list of recordings for each of its signers."""

    test: list[list[Recording]]
    spare: list[list[Recording]]  # the test signers' other recordings, in the same order
    dev: list[list[Recording]]
    fillers: list[list[Recording]]

    @property
    def can_swap(self) -> bool:
        """Whether the fillers have enough time to make room for all the spare recordings."""
        return sum(map(_seconds, self.fillers)) >= sum(map(_seconds, self.spare))


@dataclass(frozen=True, kw_only=True)
class Matched(RandomScheme):
    overlap: Share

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
            *((whole(r), "test") for own in assignment.test for r in own),
        ]
        apart = tuple(pair for pair in ALL_APART if shared == 0 or "dev" in pair)
        return Split(gather(assigned), unknown, apart, overlap=shared / tested)

    def _assign(self, people: list[list[Recording]]) -> _Assignment:
        """Who goes to which partition. It does not depend on the overlap."""
        if not any(len(own) > 1 for own in people):
            raise SigndetError(
                "split=matched needs test signers with recordings to spare for training, and no "
                "known signer has two. Give ids that join recordings, with dataset.signers."
            )
        return self._draw(people) if self.folds is None else self._fold(people, self.folds)

    def _fold(self, people: list[list[Recording]], folds: int) -> _Assignment:
        """Deal the people into folds, and test this scheme's fold."""
        random = np.random.RandomState(self.seed)
        shuffled = [people[index] for index in random.permutation(len(people))]
        halved = [(own, *_halves(own, random)) for own in shuffled]
        testable = [(own, test, spare) for own, test, spare in halved if spare]
        if len(testable) < folds:
            most = f"Set split.folds={len(testable)}" if len(testable) >= 3 else "Leave it out"
            raise SigndetError(
                f"split.folds={folds} needs a test signer with two or more recordings for each "
                f"fold, and only {len(testable)} of the {len(people)} signers have that. {most}."
            )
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
        total = sum(map(_seconds, people))
        for _ in range(_ATTEMPTS):
            assignment = _Assignment([], [], [], [])
            tested = developed = 0.0
            others = []
            for own in (people[index] for index in random.permutation(len(people))):
                test, spare = _halves(own, random)
                if spare and _has_room(tested, _seconds(test), test_share * total):
                    assignment.test.append(test)
                    assignment.spare.append(spare)
                    tested += _seconds(test)
                else:
                    others.append(own)
            # Drawn afresh, or dev would fill up with the people who were passed over for test.
            for own in (others[index] for index in random.permutation(len(others))):
                if _has_room(developed, _seconds(own), dev_share * total):
                    assignment.dev.append(own)
                    developed += _seconds(own)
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


def _halves(
    own: list[Recording], random: np.random.RandomState
) -> tuple[list[Recording], list[Recording]]:
    """A signer's recordings in two random parts of similar length. The second may be empty."""
    halves: tuple[list[Recording], list[Recording]] = ([], [])
    seconds = [0.0, 0.0]
    for index in random.permutation(len(own)):
        lighter = int(seconds[1] < seconds[0])
        halves[lighter].append(own[index])
        seconds[lighter] += _seconds([own[index]])
    return halves


def _training(fillers: list[list[Recording]], entering: list[list[Recording]]) -> list[Excerpt]:
    """Train, with the spare recordings of the signers who are `entering` it.

    The training time stays fixed: as much is removed as was added, from fillers with a similar
    share of signing.
    """
    waiting = [(_signing_share(own), own) for own in fillers]
    leaving: list[Recording] = []  # the remaining recordings of the filler who is being removed
    owed = 0.0  # the seconds that are still to be removed
    for spare in entering:
        owed += _seconds(spare)
        share = _signing_share(spare)
        while owed > 1e-6 and (leaving or waiting):
            if not leaving:
                nearest = min(range(len(waiting)), key=lambda i: abs(waiting[i][0] - share))
                leaving = list(waiting.pop(nearest)[1])
            if _seconds(leaving[-1:]) > owed + 1e-6:
                break
            owed -= _seconds([leaving.pop()])
    cut = [_shortened(leaving.pop(), owed)] if leaving and owed > 1e-6 else []
    kept = [
        *leaving,
        *(r for _, own in waiting for r in own),
        *(r for own in entering for r in own),
    ]
    return cut + [whole(recording) for recording in kept]


def _shortened(recording: Recording, seconds: float) -> Excerpt:
    """The recording without its last `seconds` of labelled time."""
    for start, end in reversed(recording.labelled()):
        if end - start >= seconds:
            return Excerpt(recording.id, 0.0, round(end - seconds, 6))
        seconds -= end - start
    return Excerpt(recording.id, 0.0, 0.0)
