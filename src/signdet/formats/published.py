"""Tables as corpora publish them: with a header or without, as a list of ids, or as JSON."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.formats.json_table import SUFFIXES, JsonTable
from signdet.formats.tables import SEPARATORS, MissingColumns, Table, clean, split_line

log = logging.getLogger(__name__)

_ONE_COLUMN = "\x1f"  # a separator that no text holds
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def open_table(path: Path, wanted: Sequence[str], identifier: str, no_header: bool) -> Table:
    """The file's table, even if it lacks `wanted` columns or the `identifier`.

    A number among them stands for the column at that place, counted from 1.
    """
    table = _open(path, wanted, identifier, no_header)
    for name in (*wanted, identifier):
        if name.isdecimal() and 0 < int(name) <= len(table.header):
            table.columns.setdefault(name, int(name) - 1)
    return table


def _open(path: Path, wanted: Sequence[str], identifier: str, no_header: bool) -> Table:
    if path.suffix.lower() in SUFFIXES:
        return JsonTable(path, wanted, identifier)
    for columns in () if no_header else ([identifier, *wanted], wanted, [identifier]):
        if names := [name for name in columns if not name.isdecimal()]:
            with suppress(MissingColumns):
                return Table(path, names)
    return _ByLayout(path, [identifier, *wanted], no_header)


class _ByLayout(Table):
    """A table in which no line has the names that we look for."""

    def __init__(self, path: Path, wanted: Sequence[str], no_header: bool) -> None:
        self._no_header = no_header
        super().__init__(path, wanted)

    def _find_header(self, required: Sequence[str]) -> tuple[int, str, list[str]]:
        lines = {
            number: line
            for number, line in enumerate(self._first_lines())
            if clean(line).strip(SEPARATORS + '" ') and not line.startswith("sep=")
        }
        if not lines:
            raise SigndetError(f"{self.path}: is empty. Add a row for each recording.")
        # Ids may hold spaces, so these part columns only for a user who asks for a second one.
        spaced = any(name.isdecimal() and int(name) > 1 for name in required)
        separator, width = _separator(list(lines.values()), " " if spaced else _ONE_COLUMN)
        rows = {n: list(map(clean, split_line(line, separator))) for n, line in lines.items()}
        filled = Counter(sum(map(bool, cells)) for cells in rows.values())
        is_list = max(filled, key=lambda count: (filled[count], count)) == 1
        start = next(n for n, cells in rows.items() if is_list or sum(map(bool, cells)) > 1)
        below = [cells for number, cells in rows.items() if number > start]
        if not self._no_header and not is_list and not _is_data(rows[start], below):
            return start, separator, rows[start]
        if start != min(rows):
            raise SigndetError(
                f"{self.path}, row {min(rows) + 1}: has one cell, where the rows below have "
                f"{width}. Delete it if it is a title, or add a header row."
            )
        self.has_header = False
        if not (is_list or self._no_header):
            log.info("%s: has no header, so its first row counts too.", self.path)
        return start, separator, [str(number + 1) for number in range(width)]


def _separator(lines: Sequence[str], otherwise: str) -> tuple[str, int]:
    """The mark that parts most lines alike, and into how many cells. Commas may be decimal."""
    readings = []
    for mark in SEPARATORS:
        widths = Counter(len(split_line(line, mark)) for line in lines)
        width = max(widths, key=lambda width: (widths[width], width))
        if width > 1:
            readings.append((widths[width], mark != ",", max(widths), mark))
    if readings:
        return max(readings)[3], max(readings)[2]
    return otherwise, max(len(split_line(line.strip(), otherwise)) for line in lines)


def _is_data(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Unlike a header, a row has a number, an id with digits, or a value that others have too."""
    names = [cell for cell in first if cell]
    if names == [str(number) for number in range(len(names))]:  # as pandas names columns
        return False
    others = [cells for cells in below if cells != first]
    return (
        any(map(_NUMBER.fullmatch, names))
        or any(map(str.isdigit, first[0]))
        or any(
            one and one == other for row in others for one, other in zip(first, row, strict=False)
        )
    )
