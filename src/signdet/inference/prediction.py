"""What a detector found in one input, and its form as JSON, CSV, ELAN tiers and plots."""

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from signdet.core.text import percent
from signdet.core.timeline import Stretch, frames_in, intersect, time_with_somebody, total, union
from signdet.formats.elan_writing import TIER, Found
from signdet.formats.tables import write_table
from signdet.poses.base import Poses
from signdet.system.outputs import Entry

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1


class Span(NamedTuple):
    """A segment as the outputs have it: padded, and rounded to milliseconds."""

    person: str  # such as person-2; '' unless everybody was asked for
    start: float
    end: float
    confidence: float | None  # the mean probability without the padding; None if added by hand
    box: Sequence[int] | None
    core: Stretch  # its start and end without the padding
    decision: str = ""  # a reviewer's

    @property
    def clip_ending(self) -> str:
        """What follows the video's name. It is in milliseconds, so that clips sort by time."""
        times = f"_{self.start * 1000:08.0f}-{self.end * 1000:08.0f}.mp4"
        return with_person("", self.person) + times


@dataclass(frozen=True)
class Row:
    """An input's row in a folder's summary. The record of outputs keeps it with the output."""

    recording: str
    input: str  # its path, as the user gave it
    status: str = "done"  # or skipped, kept or failed
    error: str = ""
    seconds: float = 0.0
    signing_seconds: float = 0.0
    nobody_seconds: float = 0.0
    spans: Sequence[Span] = ()  # as the detector found them
    clips: Mapping[str, str] = field(default_factory=dict)  # their paths, by `clip_ending`
    settings: str = ""  # a hash of all that decides the result, except for `everybody`
    everybody: bool = False
    padding: float = 0.0
    tiers: Mapping[str, str] = field(default_factory=dict)  # in an ELAN file, with their signatures
    boxes: Mapping[str, Sequence[int] | None] = field(default_factory=dict)  # of each person
    kind: str = "video"  # or pose, or features
    options: Mapping[str, object] = field(default_factory=dict)  # of reading it, such as the crop

    @classmethod
    def of(cls, entry: Entry | None) -> "Row | None":
        if entry is None or not isinstance(entry.details, dict) or "clips" not in entry.details:
            return None
        spans = [Span(*values) for values in entry.details["spans"]]
        spans = [span._replace(core=(span.core[0], span.core[1])) for span in spans]  # from a list
        return replace(cls(**entry.details), spans=spans)


@dataclass(frozen=True)
class Prediction:
    """For one person; or, with `people`, whether anybody in the picture signs."""

    fps: float
    probabilities: np.ndarray  # one for each frame
    segments: list[Stretch]  # start and end, in seconds
    nobody: Sequence[Stretch] = ()  # the time with nobody in the picture
    padding: float = 0.0  # seconds that outputs add before and after each segment
    synthetic: bool = False  # whether the model was trained on synthetic data
    box: tuple[int, int, int, int] | None = None  # x, y, width and height, among several people
    people: "Sequence[Prediction] | None" = None  # from left to right, if everybody was asked for
    poses: Poses | None = field(default=None, repr=False)
    tiers: Sequence[str] = ()  # the names that its tiers got in an ELAN file

    @classmethod
    def of_people(cls, people: Sequence["Prediction"]) -> "Prediction":
        return replace(
            people[0],
            probabilities=np.max([one.probabilities for one in people], axis=0),
            segments=union(segment for one in people for segment in one.segments),
            nobody=reduce(intersect, (list(one.nobody) for one in people)),
            box=None,
            people=sorted(people, key=lambda one: one.box or ()),
            poses=None,
        )

    @property
    def seconds(self) -> float:
        return len(self.probabilities) / self.fps

    @property
    def signing_seconds(self) -> float:
        return total(self.segments)

    @property
    def nobody_seconds(self) -> float:
        return total(self.nobody)

    @property
    def by_person(self) -> dict[str, "Prediction"]:
        """Without people, the whole under the name '', so that an empty room gets outputs too."""
        numbered = enumerate(self.people or (), start=1)
        return {f"person-{number}": one for number, one in numbered} or {"": self}

    @cached_property
    def spans(self) -> list[Span]:
        if self.people:
            people = self.by_person.items()
            return [span._replace(person=name) for name, one in people for span in one.spans]
        signing = np.zeros(len(self.probabilities), dtype=bool)
        for segment in self.segments:
            signing[slice(*frames_in(*segment, self.fps))] = True
        spans = []
        for start, end in self._padded_segments():
            first, stop = frames_in(start, end, self.fps)
            frames = first + np.flatnonzero(signing[first:stop])
            confidence = round(float(self.probabilities[frames].mean()), 4)
            opens, closes = (round(int(edge) / self.fps, 3) for edge in (frames[0], frames[-1] + 1))
            core = max(opens, start), min(closes, end)
            spans.append(Span("", start, end, confidence, self.box, core))
        return spans

    def _padded_segments(self) -> list[Stretch]:
        """Padding ends where the person enters or leaves the picture."""
        visits, padded = time_with_somebody(self.nobody, self.seconds), []
        for start, end in self.segments:
            enters, leaves = visits[max(0, bisect_right(visits, (end,)) - 1)]
            start, end = max(start - self.padding, enters), min(end + self.padding, leaves)
            padded.append((round(start, 3), round(end, 3)))
        return intersect(padded, [(0.0, last_millisecond(self.seconds))])

    def describe(self) -> str:
        shares = describe_shares(self.seconds, self.signing_seconds, self.nobody_seconds)
        if self.people is None:
            return f"{len(self.spans)} segment(s), {shares}"
        lines = [
            f"  {name}, in the box {' '.join(map(str, one.box))}: {one.describe()}"
            for name, one in self.by_person.items()
            if one.box
        ]
        return "\n".join([f"{len(self.people)} person(s), {shares}", *lines])

    def to_json(self) -> dict[str, Any]:
        about = {"format": FORMAT, "fps": self.fps, "trained_on_synthetic_data": self.synthetic}
        return about | self._findings()

    def _findings(self) -> dict[str, Any]:
        found: dict[str, Any] = {
            "nobody_seconds": round(self.nobody_seconds, 3),
            "nobody_share": round(self.nobody_seconds / self.seconds, 4),
        }
        if self.people is not None:
            return found | {"people": [{"box": one.box, **one._findings()} for one in self.people]}
        return found | {
            "segments": [
                {"start": span.start, "end": span.end, "confidence": span.confidence}
                for span in self.spans
            ],
            "probabilities": self.probabilities.astype(float).round(7).tolist(),
        }

    def write_json(self, path: Path) -> None:
        path.write_text(json.dumps(self.to_json()), encoding="utf-8")

    def write_csv(self, path: Path, recording: str) -> None:
        """As `signdet score` reads it. A row without times says that somebody never signs."""
        no_times: list[tuple[object, object]] = [("", "")]
        rows = [
            (with_person(recording, person), *times)
            for person, one in self.by_person.items()
            for times in one._times or no_times
        ]
        write_table(path, ("recording", "start", "end"), rows)

    def to_tiers(self) -> dict[str, list[Found]]:
        return {
            with_person(TIER, name, "-"): [(s.start, s.end, s.confidence) for s in one.spans]
            for name, one in self.by_person.items()
        }

    @property
    def _times(self) -> list[Stretch]:
        return [(span.start, span.end) for span in self.spans]

    def plot(self, title: str = "") -> "Figure":
        from signdet.report.plots import timeline

        if self.synthetic:
            title += " (model trained on synthetic data)"
        if self.nobody_seconds:
            title += f"\n{_describe_nobody(self.nobody_seconds / self.seconds)}"
        return timeline(self.probabilities, self.fps, self.segments, title, "found signing")


def last_millisecond(seconds: float) -> float:
    return int(seconds * 1000 + 1e-6) / 1000  # rounding up would pass the input's end


def with_person(name: str, person: str, separator: str = "_") -> str:
    return f"{name}{separator}{person}" if person else name


def describe_shares(seconds: float, signing: float, nobody: float) -> str:
    text = f"signing {percent(signing / seconds)} % of the time"
    return f"{text}, {_describe_nobody(nobody / seconds)}" if nobody else text


def _describe_nobody(share: float) -> str:
    return f"nobody in the picture {percent(share)} % of the time"
