"""What the rows of anybody's table say: recordings, signers, partitions, times and footage."""

import logging
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple, TypedDict

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Footage
from signdet.core.timeline import Stretch
from signdet.formats.columns import (
    FLAG,
    PARTITION_NAMES,
    PARTITIONS,
    flags_of,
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
from signdet.splits.audit import Item
from signdet.system.files import File, optional_path
from signdet.system.outputs import Origin, Outputs, real_place
from signdet.tables.published import JsonTable, Needed, missing_columns, open_table

log = logging.getLogger(__name__)

SIGNER_ID = re.compile(r"signer[ _.-]?id")
_FLOAT = re.compile(r"-?(0|[1-9]\d*)([.,]0+|(\.\d+)?e[-+]\d\d?)")  # as software writes 7


class TableOptions(TypedDict, total=False):
    """How the user's files are read.

    Args:
        train (FILE): the table or the list of ids of train
        dev (FILE): the same for dev
        test (FILE): the same for test
        together (COLUMN): rows with one value here belong in one partition; may be repeated
        signers (FILE.csv): take the signer ids from this table
        signer_pattern (REGEX): take the signer from the recording's id: it is the first group
        test_value (VALUE): in a split column with two values, the one that means test
        no_header: the first row is data, though it looks like names
        recording_column (COLUMN): the name or the number of your column for `recording`
        signer_column (COLUMN): the same for `signer`
        split_column (COLUMN): the same for `split`
        seconds_column (COLUMN): the same for `seconds`
        start_column (COLUMN): the same for `start`
        end_column (COLUMN): the same for `end`
    """

    train: File | None
    dev: File | None
    test: File | None
    together: Sequence[str]
    signers: File | None
    signer_pattern: str | None
    test_value: str | None
    no_header: bool
    recording_column: str | None
    signer_column: str | None
    split_column: str | None
    seconds_column: str | None
    start_column: str | None
    end_column: str | None
    lists: Mapping[str, File] | None  # in Python, the files at once: {"train": ...}
    columns: Mapping[str, str] | None  # and the columns at once: {"signer": ...}


class Columns(NamedTuple):
    """For each role that a column can have, its name in the user's table."""

    recording: str = "recording"
    signer: str = "signer"
    split: str = "split"
    seconds: str = "seconds"
    start: str = "start"
    end: str = "end"
    label: str = ""  # these three are read only if the user names them
    prediction: str = ""
    stratify: str = ""


def value_key(cell: str) -> str:
    """How labels and other values are compared: BOOK is book and 7.0 is 7, but 07 is not 7."""
    text = cell.casefold()
    if _FLOAT.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return str(int(number))
    return text


def values_outside(values: Iterable[str], known: Iterable[str]) -> list[str]:
    """Those of `values` that are not among `known`, each in one spelling."""
    keys = {"", *map(value_key, set(known))}
    spelling = {value_key(value): value for value in sorted(set(values), reverse=True)}
    return sorted(value for key, value in spelling.items() if key not in keys)


class RecordingTable:
    """The rows of `table`, or of a file for each partition.

    Given both, the files only say which of the table's recordings are in which partition.
    `recordings`, `partitions`, `stretches` and `items` have an entry for each of the `rows`.
    `more_columns` names the columns that only one command has, such as `label_column`.
    """

    def __init__(
        self,
        table: File | None,
        options: TableOptions,
        needs_split: bool,
        needs_ids: bool = False,
        **more_columns: str | None,
    ) -> None:
        if unknown := options.keys() - TableOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        files, signers = _partition_files(options), optional_path(options.get("signers"))
        self._inputs = [Path(path) for path in (table, *files.values(), signers) if path]
        if not self._inputs:
            raise SigndetError("Give a table, or a file for each of --train, --dev and --test.")
        self.origin = str(table or ", ".join(map(str, files.values())) or signers)
        self._named = _named_columns(options, more_columns)
        self.names = Columns(**self._named)
        self.together = [column_key(column) for column in options.get("together", ())]
        self._pattern = _signer_pattern(options, self._named)
        self._no_header, self._needs_split = options.get("no_header", False), needs_split
        self._needs_ids, self._test_value = needs_ids, options.get("test_value")
        self.signers_from_elsewhere = bool(signers or self._pattern)  # and not from a column

        self.rows: list[Row] = []
        self._listed_in: list[str] = []  # each row's partition, if there is a file for each
        self.tables = [] if table else [self._open(path, name) for name, path in files.items()]
        if signers and not table and all(map(self._is_list, self.tables)):
            # Beside plain lists of ids, the signers' table has the rows and their times.
            table, signers = signers, None
            self.signers_from_elsewhere = False
        if table:
            self._read_table(Path(table), files)
        else:
            self._read_partitions(list(files))

        column = self.names.recording
        if any(column not in own for own in self.tables):
            log.info("No --recording-column is named, so each row counts as a recording.")
        self.recordings = [r.text(column) if column in r.table else r.origin for r in self.rows]
        if signers:
            listed = _read_signers(signers, self.names)
            self.signer_of = match_signers(listed, dict.fromkeys(self.recordings), signers)
        else:
            self.signer_of = one_signer_each(self._signers_of_rows())

    def outputs(self, command: str, path: Path, force: bool) -> Outputs:
        """For writing to `path`. A table goes by its path, so it stays the same input if edited."""
        origin = Origin(real_place(self._inputs[0]))
        return Outputs(command, force, named=[path], inputs=self._inputs, origin=origin)

    def _read_table(self, path: Path, files: Mapping[str, Path]) -> None:
        if files:  # they give the partitions, by the recordings' ids
            self._needs_split, self._needs_ids = False, True
        table = self._open(path)
        self._check(table, self._needed())
        self.tables, self.rows = [table], _rows_of(table)
        if files:
            self._keep_listed(files)

    def _read_partitions(self, partitions: Sequence[str]) -> None:
        signers_unknown = all(map(self._is_list, self.tables)) and "signer" not in self._named
        for name, table in zip(partitions, self.tables, strict=True):
            needed = self._needed(name)
            self._check(table, [n for n in needed if not (signers_unknown and n[0] == "signer")])
            rows = _rows_of(table)
            self.rows += rows
            self._listed_in += [name] * len(rows)
            stated = (PARTITION_NAMES.get(row[self.names.split].casefold()) for row in rows)
            if others := sum(partition not in (None, name) for partition in stated):
                log.warning(
                    "%s: all its rows count as %s, although '%s' says otherwise in %d of them.",
                    *(table.path, name, self.names.split, others),
                )

    def _needed(self, partition: str | None = None) -> Needed:
        """The columns, apart from the ids, that the table or a partition's file must have."""
        required = dict.fromkeys(self._named, True) | {
            "recording": False,
            "signer": not self.signers_from_elsewhere,
            "split": self._needs_split and not partition,
            "prediction": "prediction" in self._named and partition in (None, "test"),
        }
        needed = [(role, name) for role, name in self.names._asdict().items() if required.get(role)]
        return needed + [("together", column) for column in self.together]

    def _open(self, path: Path, partition: str | None = None) -> Table:
        wanted = [name for _, name in self._needed(partition)]
        if self.names.split.isdecimal():  # `split` writes to that column, even if it reads none
            wanted.append(self.names.split)
        return open_table(path, wanted, self.names.recording, self._no_header)

    def _check(self, table: Table, needed: Needed) -> None:
        """Refuse a table that lacks a column. Without a header, the ids are in the first."""
        is_list, is_named = self._is_list(table), "recording" in self._named
        if self._needs_ids or self.signers_from_elsewhere or is_list or is_named:
            if not table.has_header and (is_list or not is_named):
                table.columns[self.names.recording] = 0
            needed = [("recording", self.names.recording), *needed]
        if missing := [(role, name) for role, name in needed if name not in table]:
            raise missing_columns(table, missing)
        if ("signer", "signer") in needed and "signer" not in self._named:
            _refuse_two_signer_columns(table)

    def _is_list(self, table: Table) -> bool:
        """Whether the table has nothing but ids."""
        if table.has_header:
            return sum(map(bool, table.header)) == 1 and self.names.signer not in table
        return not any(any(row.cells[1:]) for row in table)

    def _keep_listed(self, files: Mapping[str, Path]) -> None:
        """Keep the rows that the files list. An id that the table lacks keeps its own row."""
        column, known = self.names.recording, defaultdict(list)
        for row in self.rows:
            known[row.text(column)].append(row)
        self.rows, unlisted = [], set(known)
        for partition, path in files.items():
            table = open_table(path, [], column, self._no_header)
            if self._is_list(table) or not table.has_header:
                table.columns = {column: table.columns.get(column, 0)}
            if column not in table:
                raise missing_columns(table, [("recording", column)])
            listed = {row.text(column): row for row in _rows_of(table)}
            if known.keys().isdisjoint(listed):
                raise SigndetError(
                    f"{path}: names no recording of {self.tables[0].path}. "
                    f"{respelling(next(iter(listed)), known)}Use the same ids in both."
                )
            rows = [row for name, own in listed.items() for row in known.get(name, [own])]
            self.rows += rows
            self._listed_in += [partition] * len(rows)
            unlisted -= listed.keys()
        if unlisted:
            log.info("%s: %d recording(s) are in no list.", self.tables[0].path, len(unlisted))

    def _signers_of_rows(self) -> Iterator[tuple[str, str, Row]]:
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
        """Each row's partition, or None if its cell is empty or is not needed."""
        if self._listed_in or not self._needs_split:
            return self._listed_in or [None] * len(self.rows)
        if self._test_value is None:
            found = [partition_of(row, self.names.split) for row in self.rows]
        else:
            found = _by_test_value(self.rows, self.names.split, str(self._test_value))
        if empty := found.count(None):
            log.warning("%d row(s) are in no partition.", empty)
        return found

    @cached_property
    def stretches(self) -> list[Stretch | None]:
        """The time that each row stands for, or None if the table does not give it."""
        found = [self._stretch(row) for row in self.rows]
        if 0 < (untimed := found.count(None)) < len(found):
            log.warning("%d row(s) have no times, so rows are counted, not hours.", untimed)
        return found

    @cached_property
    def flag_columns(self) -> list[str]:
        """The columns that give the partitions by other values than their names."""
        column, table = self.names.split, self.tables[0]
        if column == "split" or any(r[column].casefold() in PARTITION_NAMES for r in self.rows):
            return []
        if column in table and FLAG.fullmatch(column):
            return list(flags_of(table, column)[0])
        return [column] if self._test_value else []

    def seconds(self, row: Row) -> float | None:
        """How long the row's whole recording lasts, if the table says so."""
        cell = row[self.names.seconds]
        return seconds_of(row, self.names.seconds) if cell and not _is_minus_one(cell) else None

    def _stretch(self, row: Row) -> Stretch | None:
        """A time of -1 is not given. As an end, it stands for the end of the recording."""
        names, columns = self.names, row.table.columns
        start = row[names.start] if names.end in columns else ""
        if names.start in columns and names.end in columns and names.seconds not in columns:
            start = row.text(names.start)  # nothing else gives this row's time
        has_start = start and not _is_minus_one(start)
        if has_start and not _is_minus_one(row[names.end]) and row[names.end].casefold() != "inf":
            if self.in_seconds:
                return stretch_of(row, names.start, names.end)
            return row.number(names.start), row.number(names.end)
        if names.seconds not in columns or _is_minus_one(row[names.seconds]):
            return None
        if has_start:
            return stretch_of(row, names.start, names.seconds)
        return 0.0, seconds_of(row, names.seconds)

    @cached_property
    def in_seconds(self) -> bool:
        """False if start and end may be frames: whole numbers, in JSON or a table without ids."""
        names, table = self.names, self.tables[0]
        doubtful = names.recording not in table or isinstance(table, JsonTable)
        confirmed = "recording" in table or {"start", "end"} & self._named.keys()
        if confirmed or not doubtful:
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
        """What each recording shows, if the table has a column `pose` or `video`."""
        present = {c for c in ("pose", "video", "crop") for table in self.tables if c in table}
        if present <= {"crop"}:
            return {}
        rows = dict(zip(self.recordings, self.rows, strict=True))
        if present == {"video"}:
            # Published tables mostly come without their videos. Then only the paths can match.
            paths = {name: path for name, row in rows.items() if (path := row.path("video"))}
            if not any(map(os.path.exists, paths.values())):
                return {name: (Footage(os.path.abspath(path)),) for name, path in paths.items()}
        # These load the video decoder, which most audits do not need.
        from signdet.corpora.base import footage_in
        from signdet.corpora.custom import files_of
        from signdet.system.cache import FileCache

        media = {name: files_of(row) for name, row in rows.items()}
        return footage_in(media, self.signer_of, FileCache(None))

    @cached_property
    def items(self) -> list[Item]:
        """All that is known about each row."""
        items = []
        for row, name, partition, stretch in zip(
            self.rows, self.recordings, self.partitions, self.stretches, strict=True
        ):
            ties = tuple((c, value_key(row[c])) for c in self.together if row[c])
            footage = self.footage.get(name, ())
            items.append(Item(name, self.signer_of[name], partition, stretch, ties, footage))
        return items


def _partition_files(options: TableOptions) -> dict[str, Path]:
    lists = options.get("lists") or {}
    if not lists.keys() <= set(PARTITIONS):
        raise SigndetError(f"The files are named {', '.join(lists)}. Use train, dev or test.")
    files = {name: options.get(name) or lists.get(name) for name in PARTITIONS}
    return {name: Path(str(path)) for name, path in files.items() if path}


def _named_columns(options: TableOptions, more: Mapping[str, str | None]) -> dict[str, str]:
    """By role, the columns that the user has named."""
    roles, columns, given = Columns._fields, options.get("columns") or {}, {**options, **more}
    if unknown := columns.keys() - set(roles):
        raise SigndetError(f"columns has {some(sorted(unknown))}. Name any of {some(roles)}.")
    names = {role: given.get(f"{role}_column") or columns.get(role) for role in roles}
    return {role: column_key(str(name)) for role, name in names.items() if name is not None}


def _rows_of(table: Table) -> list[Row]:
    rows = list(table)
    if not rows:
        raise SigndetError(f"{table.path}: has no rows. Add one for each recording.")
    return rows


def _by_test_value(rows: Sequence[Row], column: str, test: str) -> list[str | None]:
    """The column's other value is train."""
    cells = [row[column] for row in rows]
    if len(values := values_outside(cells, [])) != 2 or values_outside([test], values):
        raise SigndetError(
            f"{rows[0].table.path}: '{column}' has {some(values)}. --test-value needs a column "
            f"with two values, of which {test!r} is one."
        )
    return [("test" if value_key(c) == value_key(test) else "train") if c else None for c in cells]


def _is_minus_one(cell: str) -> bool:
    return cell.startswith("-") and plain_number(cell.lower()) == "-1"


def _signer_pattern(options: TableOptions, named: Mapping[str, str]) -> re.Pattern[str] | None:
    if (text := options.get("signer_pattern")) is None:
        return None
    if options.get("signers") or "signer" in named:
        raise SigndetError(
            "--signer-pattern reads the signer in the id. Leave out --signers and --signer-column."
        )
    try:
        pattern = re.compile(text)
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
    """The table of signers may use the user's column names or ours."""
    for recording, signer in product((names.recording, "recording"), (names.signer, "signer")):
        table = open_table(path, [signer], recording, no_header=False)
        # The ids' position in the other table does not apply where this one names them.
        overruled = recording.isdecimal() and table.has_header and "recording" in table
        if recording in table and signer in table and not overruled:
            return signers_by_recording(table, recording, signer)
    roles = [(role, getattr(names, role)) for role in ("recording", "signer")]
    raise missing_columns(table, [(r, name) for r, name in roles if r not in table] or roles)


def _refuse_two_signer_columns(table: Table) -> None:
    """Where `signer` has a `signer_id` beside it, either may be the person."""
    for other in filter(SIGNER_ID.fullmatch, table.columns):
        pairs = {(row["signer"], row[other]) for row in table if row[other]}
        if not len(pairs) == len(dict(pairs)) == len({second for _, second in pairs}):
            raise SigndetError(
                f"{table.path}: the columns 'signer' and {other!r} divide the rows among different "
                f"people. Say which is right: --signer-column {shlex.quote(other)}, or "
                "--signer-column signer."
            )
