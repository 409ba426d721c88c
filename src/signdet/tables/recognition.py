"""What signer overlap was worth to a recogniser: its accuracy on seen and on unseen signers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from signdet.core.errors import SigndetError, some
from signdet.core.text import UNDEFINED, columns, percent
from signdet.evaluation.counts import Counts, ratio
from signdet.evaluation.intervals import Interval, Sample, accuracy_interval, gap_interval, too_few
from signdet.tables.recording_table import RecordingTable, value_key

Outcome = tuple[str | None, bool | None]  # a row's signer, and whether it is right; None: unscored


@dataclass(frozen=True)
class Accuracy:
    """Each row counts once, as in the recognition literature."""

    rows: int
    unscored: int  # further rows, whose label or prediction is empty
    signers: int
    accuracy: float | None
    interval: Interval | None


@dataclass(frozen=True)
class Recognition:
    partitions: Mapping[str, Accuracy]  # test, test_seen and test_unseen
    gap: float | None  # seen minus unseen
    gap_interval: Interval | None

    def describe(self) -> str:
        rows: list[Sequence[object]] = [
            (name, p.rows, p.unscored, p.signers, percent(p.accuracy), _text(p.interval, p.signers))
            for name, p in self.partitions.items()
        ]
        fewest = min(part.signers for part in self.partitions.values())
        rows.append(
            ("seen - unseen", "", "", "", percent(self.gap), _text(self.gap_interval, fewest))
        )
        header = ("partition", "rows", "unscored", "signers", "accuracy %", "95 % interval")
        return columns(header, rows)


def _text(interval: Interval | None, signers: int) -> str:
    if interval is None:
        return too_few(signers) if signers else UNDEFINED
    return f"{percent(interval[0])} to {percent(interval[1])}"


def recognition(source: RecordingTable) -> Recognition:
    """A row of an unknown signer counts in test, but as neither seen nor unseen."""
    outcomes = _outcomes(source)
    trained = {item.signer for item in source.items if item.partition == "train"} - {None}
    seen = [(who, right) for who, right in outcomes if who in trained]
    unseen = [(who, right) for who, right in outcomes if who is not None and who not in trained]
    found = {
        "test": _accuracy(outcomes),
        "test_seen": _accuracy(seen),
        "test_unseen": _accuracy(unseen),
    }
    first, second = found["test_seen"].accuracy, found["test_unseen"].accuracy
    gap = None if first is None or second is None else first - second
    return Recognition(found, gap, gap_interval(_sample(seen), _sample(unseen)))


def _outcomes(source: RecordingTable) -> list[Outcome]:
    """Any text is an answer. `unknown` or `NA` is wrong, unless it is the row's label."""
    names = source.names
    labels = {value_key(row[names.label]) for row in source.rows} - {""}
    # A recogniser that reads the class 007 as a number answers 7.
    by_number = defaultdict(list)
    for label in filter(str.isdecimal, labels):
        by_number[label.lstrip("0")].append(label)

    def meant(answer: str) -> str:
        same_number = by_number.get(answer.lstrip("0"), []) if answer else []
        return same_number[0] if len(same_number) == 1 else answer

    answers = [
        (item.signer, value_key(row[names.label]), meant(value_key(row[names.prediction])))
        for row, item in zip(source.rows, source.items, strict=True)
        if item.partition == "test"
    ]
    predicted = {answer for _, label, answer in answers if label and answer}
    if not predicted:
        raise SigndetError(
            f"{source.origin}: no test row has both '{names.label}' and '{names.prediction}'. "
            "Fill them in."
        )
    if predicted.isdisjoint(labels):
        raise SigndetError(
            f"{source.origin}: none of the predictions ({some(sorted(predicted), 3)}) is one of "
            f"the labels ({some(sorted(labels), 3)}). Write both as names, or both as numbers."
        )
    return [(who, answer == label if label and answer else None) for who, label, answer in answers]


def _sample(outcomes: Sequence[Outcome]) -> Sample:
    counts: dict[str | None, Counts] = defaultdict(Counts)
    for signer, right in outcomes:
        if right is not None:
            counts[signer] += Counts(hit=1) if right else Counts(miss=1)
    return Sample({0: counts})


def _accuracy(outcomes: Sequence[Outcome]) -> Accuracy:
    sample = _sample(outcomes)
    scored = [right for _, right in outcomes if right is not None]
    accuracy, unscored = ratio(sum(scored), len(scored)), len(outcomes) - len(scored)
    return Accuracy(len(scored), unscored, sample.signers, accuracy, accuracy_interval(sample))
