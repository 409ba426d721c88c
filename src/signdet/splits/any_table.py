"""Anybody's table of recordings, with its own column names and perhaps its signers elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isinf
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.core.footage import Footage
from signdet.core.timeline import Stretch
from signdet.formats.columns import read_signers, seconds_of, signers_by_recording, stretch_of
from signdet.formats.tables import Row, Table, column_key
from signdet.system.file_cache import FileCache


@dataclass(frozen=True)
class Columns:
    """What a table calls our columns."""

    recording: str = "recording"
    signer: str = "signer"
    split: str = "split"
    seconds: str = "seconds"
    start: str = "start"
    end: str = "end"

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, column_key(value))

    def renamed(self) -> list[str]:
        """Columns of time that the user named, and that must therefore exist."""
        return [
            getattr(self, ours)
            for ours in ("seconds", "start", "end")
            if getattr(self, ours) != ours
        ]


class RecordingTable:
    def __init__(
        self, path: Path, names: Columns, signers: Path | None, also: Sequence[str] = ()
    ) -> None:
        own_signers = [] if signers else [names.signer]
        self.names = names
        self.table = Table(path, [names.recording, *own_signers, *also, *names.renamed()])
        self.rows = list(self.table)
        if not self.rows:
            raise SigndetError(f"{path}: has no rows. Add one for each recording.")
        if signers is None:
            self.signer_of = signers_by_recording(self.rows, names.recording, names.signer)
        else:
            recordings = dict.fromkeys(row.text(names.recording) for row in self.rows)
            self.signer_of = joined_signers(signers, list(recordings), names)
        self._excerpts = names.start in self.table and names.end in self.table
        self.timed = self._excerpts or names.seconds in self.table

    def stretch(self, row: Row) -> Stretch | None:
        """The time that a row stands for; None if the table gives no times."""
        names = self.names
        if self._excerpts and (row[names.start] or names.seconds not in self.table):
            start, end = stretch_of(row, names.start, names.end)
            return start, seconds_of(row, names.seconds) if isinf(end) else end
        return (0.0, seconds_of(row, names.seconds)) if self.timed else None

    @cached_property
    def footage(self) -> dict[str, tuple[Footage, ...]]:
        """What the columns `pose`, `video` and `crop` show, if the table has them."""
        if "pose" not in self.table and "video" not in self.table:
            return {}
        from signdet.corpora.media_footage import footage_in
        from signdet.corpora.recordings_table import files_of

        media = {row[self.names.recording]: files_of(row) for row in self.rows}
        return footage_in(media, self.signer_of, FileCache(None))

    def groups(self, row: Row, together: Sequence[str]) -> tuple[tuple[str, str], ...]:
        """Letter case makes no difference, and an empty cell ties a row to nothing."""
        return tuple((column, row[column].casefold()) for column in together if row[column])


def joined_signers(path: Path, recordings: Sequence[str], names: Columns) -> dict[str, str | None]:
    """The signer table may use the user's column names or ours."""
    for recording in dict.fromkeys((names.recording, "recording")):
        for signer in dict.fromkeys((names.signer, "signer")):
            try:
                Table(path, (recording, signer))
            except SigndetError:
                continue
            return read_signers(path, recordings, recording, signer)
    return read_signers(path, recordings)
