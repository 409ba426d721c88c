"""What the rows of anybody's table say: recordings, signers, partitions, times and footage."""

import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.core.footage import Footage
from signdet.core.timeline import Stretch
from signdet.formats.columns import (
    match_signers,
    one_signer_each,
    partition_of,
    seconds_of,
    signers_by_recording,
    stretch_of,
)
from signdet.formats.json_table import JsonTable
from signdet.formats.published import open_table
from signdet.formats.signer_ids import plain_number
from signdet.formats.tables import Row
from signdet.splits.column_names import Columns, missing_columns
from signdet.splits.table_files import Reading, TableFiles
from signdet.system.files import File

log = logging.getLogger(__name__)


class RecordingTable(TableFiles):
    """Each list that it offers has an entry for each of its `rows`."""

    def __init__(
        self,
        table: File | None,
        lists: Mapping[str, File] | None,
        reading: Reading,
        needs_split: bool,
    ) -> None:
        self._pattern = _compiled(reading)
        super().__init__(table, lists, reading, needs_split)
        if any(self.names.recording not in own for own in self.tables):
            log.info("No --recording-column is named, so each row counts as a recording.")
        self.recordings = [self._recording(row) for row in self.rows]
        self.signer_of = self._signers_of()

    def _recording(self, row: Row) -> str:
        column = self.names.recording
        return row.text(column) if column in row.table else row.origin

    def _signers_of(self) -> dict[str, str | None]:
        if self.signer_table:
            listed = _read_signers(self.signer_table, self.names)
            return match_signers(listed, dict.fromkeys(self.recordings), self.signer_table)
        return one_signer_each(self._mentions())

    def _mentions(self) -> Iterator[tuple[str, str, Row]]:
        for name, row in zip(self.recordings, self.rows, strict=True):
            if self._pattern is None:
                yield name, row[self.names.signer], row
            elif (found := self._pattern.search(name)) and found[1]:
                yield name, found[1], row
            else:
                raise row.error(
                    f"--signer-pattern '{self._pattern.pattern}' finds no signer in {name!r}. "
                    "Mend the pattern, or name the column of ids with --recording-column."
                )

    @cached_property
    def partitions(self) -> Sequence[str | None]:
        """For each row; None where its cell is empty."""
        if self.listed:
            return self.listed
        found = [partition_of(row, self.names.split) for row in self.rows]
        if empty := sum(name is None for name in found):
            log.warning("%d row(s) are in no partition.", empty)
        return found

    @cached_property
    def stretches(self) -> list[Stretch | None]:
        """The time that each row stands for; None where the table does not give it."""
        found = [self._stretch(row) for row in self.rows]
        if 0 < (untimed := found.count(None)) < len(found):
            log.warning("%d row(s) have no times, so rows are counted, not hours.", untimed)
        return found

    def seconds(self, row: Row) -> float | None:
        """How long the row's whole recording lasts, if the table says so."""
        cell = row[self.names.seconds]
        return seconds_of(row, self.names.seconds) if cell and not _no_time(cell) else None

    def _stretch(self, row: Row) -> Stretch | None:
        """A time of -1 stands for none; as an end, for the end of the recording."""
        names, columns = self.names, row.table.columns
        start = row[names.start] if names.end in columns else ""
        if names.start in columns and names.end in columns and names.seconds not in columns:
            start = row.text(names.start)
        excerpt = start and not _no_time(start)
        if excerpt and not _no_time(row[names.end]) and row[names.end].casefold() != "inf":
            if self.in_seconds:
                return stretch_of(row, names.start, names.end)
            return row.number(names.start), row.number(names.end)
        if names.seconds not in columns or _no_time(row[names.seconds]):
            return None
        if excerpt:
            return stretch_of(row, names.start, names.seconds)
        return 0.0, seconds_of(row, names.seconds)

    @cached_property
    def in_seconds(self) -> bool:
        """In JSON and in tables without ids, whole numbers under start and end may be frames."""
        names, table = self.names, self.tables[0]
        foreign = names.recording not in table or isinstance(table, JsonTable)
        if not foreign or "recording" in table or {"start", "end"} & self.reading.columns.keys():
            return True
        cells = {row[column] for row in self.rows for column in (names.start, names.end)}
        if not all(cell.isdecimal() for cell in cells - {"-1"}) or cells == {"-1"}:
            return True
        log.info(
            "'start' and 'end' may be frames, so rows are counted, not hours. If they are seconds, "
            "add --start-column start --end-column end."
        )
        return False

    @property
    def timed(self) -> bool:
        return None not in self.stretches and self.in_seconds

    @cached_property
    def footage(self) -> dict[str, tuple[Footage, ...]]:
        """What the columns `pose`, `video` and `crop` show, if the table has them."""
        present = {c for c in ("pose", "video", "crop") for table in self.tables if c in table}
        rows = dict(zip(self.recordings, self.rows, strict=True)) if present - {"crop"} else {}
        if present == {"video"}:  # published tables mostly come without their videos
            paths = {n: path for n, row in rows.items() if (path := row.path("video"))}
            if not any(map(os.path.exists, paths.values())):
                return {name: (Footage(os.path.abspath(path)),) for name, path in paths.items()}
        if not rows:
            return {}
        from signdet.corpora.media_footage import footage_in
        from signdet.corpora.recordings_table import files_of
        from signdet.system.file_cache import FileCache

        media = {name: files_of(row) for name, row in rows.items()}
        return footage_in(media, self.signer_of, FileCache(None))

    def groups(self, row: Row) -> tuple[tuple[str, str], ...]:
        """Letter case makes no difference, and an empty cell ties a row to nothing."""
        return tuple((column, row[column].casefold()) for column in self.together if row[column])


def _no_time(cell: str) -> bool:
    return cell.startswith("-") and plain_number(cell.lower()) == "-1"


def _compiled(reading: Reading) -> re.Pattern[str] | None:
    if reading.signer_pattern is None:
        return None
    if reading.signers or "signer" in reading.columns:
        raise SigndetError(
            "--signer-pattern reads the signer in the id. Leave out --signers and --signer-column."
        )
    try:
        pattern = re.compile(reading.signer_pattern)
    except re.error as error:
        raise SigndetError(
            f"--signer-pattern is no regular expression ({error}). Mend it."
        ) from None
    if not pattern.groups:
        raise SigndetError(
            "--signer-pattern has no group. Put round brackets around the signer, as in "
            r"'(signer\d+)_'."
        )
    return pattern


def _read_signers(path: Path, names: Columns) -> dict[str, str | None]:
    """The signer table may use the user's column names or ours."""
    for recording, signer in product((names.recording, "recording"), (names.signer, "signer")):
        table = open_table(path, [signer], recording, no_header=False)
        numbered = recording.isdecimal() and table.has_header and "recording" in table
        if recording in table and signer in table and not numbered:
            return signers_by_recording(table, recording, signer)
    roles = [(role, getattr(names, role)) for role in ("recording", "signer")]
    raise missing_columns(table, [(r, name) for r, name in roles if r not in table] or roles)
