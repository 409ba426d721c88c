"""The two tables about a folder of inputs: one with a row for each input, one for each span."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from signdet.formats.tables import write_table
from signdet.inference.findings import FoundSpan
from signdet.inference.outputs import describe_shares


@dataclass(frozen=True)
class Outcome:
    name: str
    source: Path
    status: str  # done, skipped or failed
    seconds: float = 0.0
    signing: float = 0.0
    nobody: float = 0.0
    error: str = ""
    spans: Sequence[FoundSpan] = ()
    clips: Sequence[str] = ()  # one for each span, if they were cut

    def row(self) -> list[object]:
        numbers: list[object] = [None] * 4
        if self.status != "failed":
            nobody = round(self.nobody / self.seconds, 4)
            signing = round(self.signing / self.seconds, 4)
            numbers = [round(self.seconds, 3), round(self.signing, 3), signing, nobody]
        return [self.name, str(self.source), self.status, *numbers, self.error]


@dataclass(frozen=True)
class Summary:
    outcomes: Sequence[Outcome]

    def count(self, status: str) -> int:
        return sum(outcome.status == status for outcome in self.outcomes)

    def describe(self) -> str:
        tally = ", ".join(f"{self.count(s)} {s}" for s in ("done", "skipped", "failed"))
        seconds = sum(outcome.seconds for outcome in self.outcomes)
        signing = sum(outcome.signing for outcome in self.outcomes)
        nobody = sum(outcome.nobody for outcome in self.outcomes)
        return f"{tally}; {describe_shares(seconds, signing, nobody)}" if seconds else tally

    def write(self, path: Path) -> None:
        rows = [outcome.row() for outcome in self.outcomes]
        numbers = "seconds", "signing_seconds", "signing_share", "nobody_share"
        write_table(path, ("recording", "input", "status", *numbers, "error"), rows)

    def write_spans(self, path: Path) -> None:
        rows = (
            (one.name, str(one.source), span.person, span.start, span.end, span.confidence, clip)
            for one in self.outcomes
            for span, clip in zip_longest(one.spans, one.clips)
        )
        header = "recording", "input", "person", "start", "end", "confidence", "clip"
        write_table(path, header, rows)
