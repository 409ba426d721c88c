"""Each recording before and after teaching, and whether teaching did harm."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from signdet.core.errors import some
from signdet.core.recordings import UNLABELLED, Recording
from signdet.core.text import columns, percent
from signdet.evaluation.counts import Counts
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD, Scores
from signdet.formats.tables import Table, write_table
from signdet.splits.base import Split, by_recording

TEACHING = "teaching.csv"
_LEARNT, _HELD_BACK, _UNCHECKED = "learnt from", "held back", "unchecked"
_HEADER = (
    "recording",
    "time",
    "seconds",
    "right, %",
    "missed, s",
    "falsely marked, s",
    "marked, s",
)
# Harm is a loss of at least this share of a class's time, and of at least so many seconds.
_HARM_SHARE, _HARM_SECONDS = 0.05, 0.5
_SHOWN = 20  # recordings in the terminal


class Change(NamedTuple):
    """A row of `teaching.csv`: one kind of time in one recording, in seconds."""

    recording: str
    time: str
    seconds: float
    signing: float
    missed_before: float
    missed_after: float
    marked_before: float  # as signing, although it is not labelled so
    marked_after: float

    @classmethod
    def of(cls, recording: str, time: str, old: Counts, new: Counts) -> "Change":
        seconds = old.seconds, old.signing, old.miss, new.miss, old.false_alarm, new.false_alarm
        return cls(recording, time, *(round(one, 3) for one in seconds))

    @property
    def harm(self) -> list[str]:
        """Each class is judged alone, so that a gain in one hides no loss in the other."""
        classes = {
            "signing": (self.signing, self.missed_before, self.missed_after),
            "other time": (self.seconds - self.signing, self.marked_before, self.marked_after),
        }
        return [
            f"{self.recording} ({self.time}: its {name} fell from "
            f"{percent(1 - old / seconds, 0)} to {percent(1 - new / seconds, 0)} % right)"
            for name, (seconds, old, new) in classes.items()
            if self.time != _UNCHECKED and new - old >= max(_HARM_SHARE * seconds, _HARM_SECONDS)
        ]

    @property
    def cells(self) -> list[str]:
        missed = f"{self.missed_before:.1f} -> {self.missed_after:.1f}"
        marked = f"{self.marked_before:.1f} -> {self.marked_after:.1f}"
        wrong = self.missed_before + self.marked_before, self.missed_after + self.marked_after
        right = " -> ".join(percent(1 - one / self.seconds, 0) for one in wrong)
        numbers = ["", "", "", marked] if self.time == _UNCHECKED else [right, missed, marked, ""]
        return [self.recording, self.time, f"{self.seconds:.1f}", *numbers]


def write_changes(
    path: Path, recordings: Sequence[Recording], split: Split, *scores: Mapping[str, Scores]
) -> None:
    """`scores` are those of the whole recordings, before and after."""
    times = {_LEARNT: "train", _HELD_BACK: "test"}
    stretches = {time: by_recording(split.partitions[name]) for time, name in times.items()}
    changes = []
    for one in recordings:
        both = [own[one.id] for own in scores]
        for time, own in stretches.items():
            counts = (Decisions.of(one, each, own.get(one.id, ())).counts() for each in both)
            changes.append(Change.of(one.id, time, *counts))
        changes.append(Change.of(one.id, _UNCHECKED, *(_unchecked(one, each) for each in both)))
    write_table(path, Change._fields, (change for change in changes if change.seconds))


def _unchecked(recording: Recording, scores: Scores) -> Counts:
    labels = recording.frame_labels(scores.fps, 0, len(scores.probabilities))
    marked = scores.probabilities[labels == UNLABELLED] >= THRESHOLD
    return Counts(false_alarm=marked.sum() / scores.fps, rejection=(~marked).sum() / scores.fps)


def describe_changes(path: Path) -> str:
    """Recordings that were harmed come first."""
    changes = [
        Change(row["recording"], row["time"], *map(row.number, Change._fields[2:]))
        for row in Table(path, Change._fields)
    ]
    harmed = [one.recording for one in changes if one.harm]
    names = list(dict.fromkeys([*harmed, *(one.recording for one in changes)]))
    rows = [one for name in names[:_SHOWN] for one in changes if one.recording == name]
    for time in (_LEARNT, _HELD_BACK) if len(names) > 1 else ():
        if own := [one[2:] for one in changes if one.time == time]:
            rows.append(Change(f"all {len(own)}", time, *map(sum, zip(*own, strict=True))))
    lines = ["Before -> after teaching", columns(_HEADER, (one.cells for one in rows), left=2)]
    lines.append(
        f"The figures for time that it has {_LEARNT} flatter it. Time that was {_HELD_BACK} shows "
        f"how it does on more of these videos, and not on other people. {path} has all rows."
    )
    if all(one.time != _HELD_BACK for one in changes):
        lines.append("Nothing was held back: there is too little that it had not learnt before.")
    if not any(one.signing for one in changes):
        lines.append("You checked no signing, so this cannot show whether it still finds signing.")
    if all(one.seconds == one.signing for one in changes if one.time != _UNCHECKED):
        lines.append("You checked only signing, so this cannot show whether it now marks too much.")
    if harm := [text for one in changes for text in one.harm]:
        lines.append(
            f"Teaching did harm to {some(harm)}. Keep the earlier detector for such videos, or "
            "check more of them and teach it again."
        )
    else:
        lines.append("No recording's checked time got notably worse.")
    return "\n".join(lines)
