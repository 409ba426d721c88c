"""All that was found in one input, and the files that it can become."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from signdet.core.timeline import Stretch, total
from signdet.formats.elan_writing import TIER
from signdet.formats.tables import write_table
from signdet.inference.outputs import Prediction, describe_shares
from signdet.system.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FoundSpan(NamedTuple):
    person: str  # such as person-2; '' unless everybody was asked for
    start: float
    end: float
    confidence: float
    box: Sequence[int] | None


@dataclass(frozen=True)
class Findings:
    whole: Prediction  # with `people`, it says whether anybody signs
    people: Sequence[Prediction] | None = None  # left to right, if everybody was asked for

    @property
    def by_person(self) -> dict[str, Prediction]:
        if self.people is None:
            return {"": self.whole}
        return {f"person-{number}": one for number, one in enumerate(self.people, start=1)}

    @property
    def spans(self) -> list[FoundSpan]:
        return [
            FoundSpan(person, *times, confidence, one.box)
            for person, one in self.by_person.items()
            for times, confidence in zip(one.rounded_segments, one.confidences, strict=True)
        ]

    @property
    def signing_seconds(self) -> float:
        return total(segment for one in self.by_person.values() for segment in one.segments)

    @property
    def tiers(self) -> dict[str, list[Stretch]]:
        """A picture of nobody still gets a tier, which shows that it was looked at."""
        people = self.by_person or {"": self.whole}
        return {_joined("-", TIER, name): one.rounded_segments for name, one in people.items()}

    def map(self, change: Callable[[Prediction], Prediction]) -> "Findings":
        people = None if self.people is None else [change(one) for one in self.people]
        return replace(self, whole=change(self.whole), people=people)

    def describe(self) -> str:
        if self.people is None:
            return self.whole.describe()
        shares = describe_shares(
            self.whole.seconds, self.signing_seconds, self.whole.nobody_seconds
        )
        lines = [
            f"  {name}, in the box {' '.join(map(str, one.box or ()))}: {one.describe()}"
            for name, one in self.by_person.items()
        ]
        return "\n".join([f"{len(self.people)} person(s), {shares}", *lines])

    def write_csv(self, path: Path, recording: str) -> None:
        """As `signdet score` reads it. A row without times says that somebody never signs."""
        no_times: list[tuple[object, object]] = [("", "")]
        rows = [
            (_joined("_", recording, person), *times)
            for person, one in (self.by_person or {"": self.whole}).items()
            for times in one.rounded_segments or no_times
        ]
        write_table(path, ("recording", "start", "end"), rows)

    def write_json(self, path: Path) -> None:
        content: dict[str, Any] = self.whole.to_json()
        if self.people is not None:
            del content["segments"], content["probabilities"]
            keys = ("nobody_seconds", "nobody_share", "segments", "probabilities")
            content["people"] = [
                {"box": one.box, **{key: own[key] for key in keys}}
                for one in self.people
                for own in [one.to_json()]
            ]
        write_text(path, json.dumps(content))

    def plots(self, path: Path, title: str) -> dict[Path, "Figure"]:
        """The timeline at `path`, and beside it one for each person."""
        people = {"": self.whole, **self.by_person}
        return {
            path.with_stem(_joined("_", path.stem, name)): one.plot(_joined(", ", title, name))
            for name, one in people.items()
        }


def _joined(separator: str, name: str, person: str) -> str:
    return separator.join([name, person]) if person else name
