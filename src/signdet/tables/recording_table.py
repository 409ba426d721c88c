"""What the rows of anybody's table say: recordings, signers, partitions, times and footage."""

import logging
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import product
from pathlib import Path

from signdet.core.errors import SigndetError, some
from signdet.core.footage import Footage
from signdet.core.timeline import Stretch
from signdet.formats.columns import (
    PARTITION_NAMES,
    PARTITIONS,
    match_signers,
    one_signer_each,
    partition_of,
    respelling,
    seconds_of,
    signers_by_recording,
    stretch_of,
)
from signdet.formats.signer_ids import plain_number
from signdet.formats.tables import Row, Table, column_key
from signdet.system.files import File
from signdet.tables.published import JsonTable, open_table

log = logging.getLogger(__name__)


# Only for the example in a message: no column is ever taken on a guess.
_USUAL = {
    "recording": r"(video|clip|sample|sentence|file|recording)?[ _]?(id|name|file)|video|key",
    "signer": r"(signer|speaker|participant|user|subject|person|performer)([ _.]?(id|name|code))?",
    "split": r"partition|subset|set|phase",
    "label": r"gloss|label|class|sign|word",
    "prediction": r"pred.*",
}


@dataclass(frozen=True)
class Columns:
    recording: str = "recording"
    signer: str = "signer"
    split: str = "split"
    seconds: str = "seconds"
    start: str = "start"
    end: str = "end"
    label: str = ""  # these two are read only if they are named
    prediction: str = ""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "Columns":
        ours = [field.name for field in fields(cls)]
        if strangers := given.keys() - set(ours):
            raise SigndetError(f"columns has {some(sorted(strangers))}. Name any of {some(ours)}.")
        return cls(**{role: column_key(str(name)) for role, name in given.items()})


def missing_columns(table: Table, missing: Sequence[tuple[str, str]]) -> SigndetError:
    """`missing` has the role and the name of each column that was looked for."""
    names = some(repr(name) for _, name in missing)
    first = next(iter(table), None)
    if table.has_header:
        found = f"It has {some((repr(name) for name in table.header if name), 30) or 'none'}."
    else:
        cells = (f"{n} ({cell[:40]!r})" for n, cell in enumerate(first.cells if first else (), 1))
        found = f"It has no header, so its columns go by number: {some(cells, 30)}."
    options = " ".join(_option(table, role) for role, _ in missing)
    remedy = f"Name yours with {options}"
    roles = dict(missing)
    if "signer" in roles:
        remedy += ". If the signer is part of the id, give for example --signer-pattern '^(.+?)_'"
    if "split" in roles:
        remedy += ". If each partition has a file, give them as --train, --dev and --test"
    if table.has_header and not isinstance(table, JsonTable) and "NAME" in options:
        remedy += ". If its first row is no header, add --no-header"
    return SigndetError(f"{table.path}: has no column {names}. {found} {remedy}.")


def _option(table: Table, role: str) -> str:
    usual = [key for key in table.columns if re.fullmatch(_USUAL.get(role, role), key)]
    usual.sort(key=lambda key: not key.endswith("id"))
    example = shlex.quote(usual[0]) if usual else "NAME" if table.has_header else "NUMBER"
    return (
        f"--{role} {example}" if role in ("together", "stratify") else f"--{role}-column {example}"
    )


def refuse_two_signer_columns(table: Table) -> None:
    """Where `signer` has a `signer_id` beside it, either may be the person."""
    for other in (key for key in table.columns if re.fullmatch(r"signer[ _.-]?id", key)):
        pairs = {(row["signer"], row[other]) for row in table if row[other]}
        if not len(pairs) == len(dict(pairs)) == len({second for _, second in pairs}):
            raise SigndetError(
                f"{table.path}: the columns 'signer' and {other!r} divide the rows among different "
                f"people. Say which is right: --signer-column {shlex.quote(other)}, or "
                "--signer-column signer."
            )


@dataclass(frozen=True)
class Reading:
    """What the user said about their tables."""

    columns: Mapping[str, str] = field(default_factory=dict)  # ours to theirs, as far as named
    signers: File | None = None
    signer_pattern: str | None = None
    no_header: bool = False
    together: Sequence[str] = ()
    stratify: str | None = None
    scored: bool = False  # the table goes with labels and predictions, which name its recordings


def named_columns(columns: Mapping[str, str] | None, **more: str | None) -> dict[str, str]:
    return {**(columns or {}), **{role: name for role, name in more.items() if name is not None}}


class TableFiles:
    """The rows of `table`, or of `lists`, which has a file for each partition.

    With both, the files only say which of the table's recordings are in which partition.
    """

    def __init__(
        self,
        table: File | None,
        lists: Mapping[str, File] | None,
        reading: Reading,
        needs_split: bool,
    ) -> None:
        self.reading, self.names = reading, Columns.of(reading.columns)
        self.together = [column_key(column) for column in reading.together]
        self.signer_table = Path(reading.signers) if reading.signers else None
        if lists and not lists.keys() <= set(PARTITIONS):
            raise SigndetError(f"The files are named {', '.join(lists)}. Use train, dev or test.")
        if not (table or lists or self.signer_table):
            raise SigndetError("Give a table, or a file for each of --train, --dev and --test.")
        files = {name: Path(lists[name]) for name in PARTITIONS if lists and name in lists}
        self.origin = str(table or ", ".join(map(str, files.values())) or self.signer_table)
        self.listed: list[str] = []  # the partition of each row, where its file gives it
        self._only_ids, self.needs_split = False, needs_split

        if not table:
            parts = {name: self._open(path, self._needed(name)) for name, path in files.items()}
            self._only_ids = all(map(self._is_list, parts.values()))
            if self._only_ids and self.signer_table:  # it is all there is to say who and how long
                table, self.signer_table = self.signer_table, None
        if table:
            needed = self._needed("test", needs_split and not files)
            self.tables = [self._checked(self._open(Path(table), needed), needed, bool(files))]
            self.rows = self._rows_of(self.tables[0])
            if files:
                self._keep_listed(files)
        else:
            self.tables = [self._checked(own, self._needed(name)) for name, own in parts.items()]
            self.rows = []
            for name, own in parts.items():
                rows = self._rows_of(own)
                self.rows += rows
                self.listed += [name] * len(rows)
                self._note_other_partitions(rows, name)

    def _needed(self, partition: str, split: bool = False) -> list[tuple[str, str]]:
        """The role and the name of each column that a table must have, apart from the id."""
        roles = {role for role in self.reading.columns if role not in ("recording", "signer")}
        if not (self.signer_table or self.reading.signer_pattern):
            roles.add("signer")
        roles = roles | {"split"} if split else roles - {"split"}
        if partition != "test":
            roles.discard("prediction")
        needed = [(role, name) for role, name in vars(self.names).items() if role in roles]
        needed += [("together", column) for column in self.together]
        if self.reading.stratify:
            needed.append(("stratify", column_key(self.reading.stratify)))
        return needed

    def _open(self, path: Path, needed: Sequence[tuple[str, str]]) -> Table:
        wanted = [name for _, name in needed]
        if self.names.split.isdecimal():
            wanted.append(self.names.split)
        return open_table(path, wanted, self.names.recording, self.reading.no_header)

    def _checked(self, table: Table, needed: list[tuple[str, str]], joined: bool = False) -> Table:
        named, by_id = (
            self.reading.columns,
            joined or self.signer_table or self.reading.signer_pattern or self.reading.scored,
        )
        if self._only_ids and not joined and "signer" not in named:  # nobody is known
            needed = [(role, name) for role, name in needed if role != "signer"]
        if "recording" in named or by_id or self._is_list(table):
            if not table.has_header and (self._is_list(table) or "recording" not in named):
                table.columns[self.names.recording] = 0
            needed = [("recording", self.names.recording), *needed]
        if missing := [(role, name) for role, name in needed if name not in table]:
            raise missing_columns(table, missing)
        if ("signer", "signer") in needed and "signer" not in named:
            refuse_two_signer_columns(table)
        return table

    def _is_list(self, table: Table) -> bool:
        """Whether it has nothing but ids."""
        if table.has_header:
            return sum(map(bool, table.header)) == 1 and self.names.signer not in table
        return not any(any(row.cells[1:]) for row in table)

    def _rows_of(self, table: Table) -> list[Row]:
        rows = list(table)
        if not rows:
            raise SigndetError(f"{table.path}: has no rows. Add one for each recording.")
        return rows

    def _keep_listed(self, files: Mapping[str, Path]) -> None:
        """An id that the table lacks keeps its row of the list, which names no signer."""
        known, names = defaultdict(list), self.names
        for row in self.rows:
            known[row.text(names.recording)].append(row)
        self.rows = []
        unlisted = set(known)
        for partition, path in files.items():
            table = open_table(path, [], names.recording, self.reading.no_header)
            if self._is_list(table) or not table.has_header:
                table.columns = {names.recording: table.columns.get(names.recording, 0)}
            if names.recording not in table:
                raise missing_columns(table, [("recording", names.recording)])
            listed = {row.text(names.recording): row for row in self._rows_of(table)}
            if known.keys().isdisjoint(listed):
                raise SigndetError(
                    f"{path}: names no recording of {self.tables[0].path}. "
                    f"{respelling(next(iter(listed)), known)}Use the same ids in both."
                )
            rows = [row for name, own in listed.items() for row in known.get(name, [own])]
            self.rows += rows
            self.listed += [partition] * len(rows)
            unlisted -= listed.keys()
        if unlisted:
            log.info("%s: %d recording(s) are in no list.", self.tables[0].path, len(unlisted))

    def _note_other_partitions(self, rows: Sequence[Row], partition: str) -> None:
        stated = (PARTITION_NAMES.get(row[self.names.split].casefold()) for row in rows)
        if others := sum(name not in (None, partition) for name in stated):
            log.warning(
                "%s: all its rows count as %s, although '%s' says otherwise in %d of them.",
                *(rows[0].table.path, partition, self.names.split, others),
            )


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
        from signdet.corpora.custom import files_of
        from signdet.corpora.media import footage_in
        from signdet.system.cache import FileCache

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
