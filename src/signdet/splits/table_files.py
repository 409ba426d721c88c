"""Which rows a user's files hold: one table, a file for each partition, or both."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.formats.columns import (
    PARTITION_NAMES,
    PARTITIONS,
    respelling,
)
from signdet.formats.published import open_table
from signdet.formats.tables import Row, Table, column_key
from signdet.splits.column_names import Columns, missing_columns, refuse_two_signer_columns
from signdet.system.files import File

log = logging.getLogger(__name__)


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
