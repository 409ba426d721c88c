"""Tables as people and spreadsheets save them. Every cell is text until a number is asked for."""

import csv
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_LINE_BYTES, MAX_TABLE_BYTES, MAX_TABLE_ROWS
from signdet.formats.kinds import refuse_other_kind
from signdet.system.files import atomic

_TITLE_LINES = 50  # the header must be among a file's first so many lines
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # no text holds it, so each line is one cell
# What a spreadsheet would run. Ids such as -x3 and negative numbers can call nothing.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[-+](?![\w.-]*$))")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"[-+\d.,]*([.,])\d+")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


@contextmanager
def open_text(path: Path, max_lines: int | None = MAX_TABLE_ROWS) -> Iterator[TextIO]:
    """A file of Unicode text. With `max_lines=None`, the caller checks its size.

    The 8-bit code pages are refused, because a file does not say which one it is in: the same
    bytes are Dvořák in Prague and Dvoøák in Paris.
    """
    if not path.is_file():
        raise SigndetError(f"{path}: no such file. Check the path.")
    refuse_other_kind(path, "table")
    if max_lines is not None:
        _check_size(path, max_lines)
    with path.open("rb") as binary:
        encoding = json.detect_encoding(binary.read(4))
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 15, 0) : error.end + 15].decode(errors="replace")
        raise SigndetError(
            f"{path}: is not UTF-8 text, near {near!r}. Save it as UTF-8 (in a spreadsheet: "
            "'CSV UTF-8')."
        ) from error


def _check_size(path: Path, max_lines: int) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise SigndetError(f"{path}: is past the limit of {MAX_TABLE_BYTES >> 30} GiB. Divide it.")
    lines = 0
    with path.open("rb") as file:
        while block := file.read(MAX_LINE_BYTES):
            breaks = block.count(b"\n") or block.count(b"\r")
            if not breaks and len(block) == MAX_LINE_BYTES:
                raise SigndetError(f"{path}: has a line past the limit of 1 MiB. Is it a table?")
            lines += breaks
            if lines > max_lines + _TITLE_LINES:
                raise SigndetError(f"{path}: is past the limit of {max_lines:,} rows. Divide it.")


def clean(cell: str) -> str:
    """A cell trimmed, in one Unicode form, and without the apostrophe that `write_table` adds."""
    text = cell.strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def column_key(name: str) -> str:
    return clean(name).casefold()


class MissingColumns(SigndetError):
    """No line of a table names all the columns that are needed."""


class Header(NamedTuple):
    """The line on which a table starts."""

    line: int  # counted from 0
    separator: str
    cells: list[str]
    is_data: bool = False  # the table has no header, and this is its first row


def find_header(
    path: Path,
    wanted: Sequence[str],
    *,
    id_column: str = "",
    no_header: bool = False,
    aliases: Mapping[str, str] | None = None,
    max_rows: int = MAX_TABLE_ROWS,
) -> Header:
    """The first line that has most of the `wanted` names, and if possible `id_column` too.

    If no line has any of them, the table starts with the first line that has several cells. A
    number in place of a name asks for the column at that position.
    """
    with open_text(path, max_rows) as file:
        lines = {
            number: line
            for number, line in enumerate(islice(file, _TITLE_LINES))
            if clean(line).strip(_SEPARATORS + '" ') and not line.startswith("sep=")
        }
    if not lines:
        return Header(0, ",", [])
    positions = {name for name in (*wanted, id_column) if name.isdecimal()}

    def rank(header: Header) -> tuple[int, bool, int, int]:
        keys = set(_keys(header.cells, aliases or {})) - positions - {""}
        return len(keys.intersection(wanted)), id_column in keys, -header.line, len(header.cells)

    readings = (Header(n, mark, _cells(lines[n], mark)) for n in lines for mark in _SEPARATORS)
    best = max(readings, key=rank)
    names_found, has_id, *_ = rank(best)
    if (names_found or has_id) and not no_header:
        return best

    # Ids may hold spaces, so spaces separate columns only if the user asks for a second column.
    spaced = any(int(position) > 1 for position in positions)
    separator = _usual_separator(list(lines.values())) or (" " if spaced else _NO_SEPARATOR)
    rows = {number: _cells(line, separator) for number, line in lines.items()}
    filled = {number: sum(map(bool, cells)) for number, cells in rows.items()}
    is_list = _commonest(filled.values())[1] == 1
    start = next(number for number in rows if is_list or filled[number] > 1)
    below = [cells for number, cells in rows.items() if number > start]
    if not (no_header or is_list or _looks_like_data(rows[start], below)):
        return Header(start, separator, rows[start])
    width = max(len(_cells(line.strip(" \r\n"), separator)) for line in lines.values())
    if start != min(rows):
        raise MissingColumns(
            f"{path}, row {min(rows) + 1}: has one cell, where the rows below have {width}. "
            "Delete it if it is a title, or add a header row."
        )
    return Header(start, separator, (rows[start] + [""] * width)[:width], is_data=True)


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [clean(cell) for cell in cells]


def _keys(header: Iterable[str], aliases: Mapping[str, str]) -> list[str]:
    """The key of each column. A column that is there under its alias hides one of its own name."""
    keys = [column_key(name) for name in header]
    ours = {theirs: name for name, theirs in aliases.items() if theirs in keys}
    return [ours.get(key, "" if key in ours.values() else key) for key in keys]


def _commonest(numbers: Iterable[int]) -> tuple[int, int]:
    """How often the commonest number occurs, and that number. In a tie, the larger one wins."""
    return max((count, number) for number, count in Counter(numbers).items())


def _usual_separator(lines: Sequence[str]) -> str | None:
    """The mark that divides most lines alike. A comma loses ties, since it may be a decimal one."""
    candidates = []
    for mark in _SEPARATORS:
        widths = [len(_cells(line, mark)) for line in lines]
        alike, width = _commonest(widths)
        if width > 1:
            candidates.append((alike, mark != ",", max(widths), mark))
    return max(candidates)[-1] if candidates else None


def _looks_like_data(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Unlike a header, a row has a number, an id with digits, or a value that others have too."""
    filled = [cell for cell in first if cell]
    if filled == [str(number) for number in range(len(filled))]:  # as pandas names columns
        return False
    pairs = (pair for row in below if row != first for pair in zip(first, row, strict=False))
    return (
        any(re.fullmatch(r"[-+]?\d+([.,]\d+)?", cell) for cell in filled)
        or any(map(str.isdigit, first[0]))
        or any(ours and ours == theirs for ours, theirs in pairs)
    )


class Table:
    """The rows under the first line that names all `required` columns, in any letter case.

    `aliases` maps a column to another name under which the table may have it. A caller who has
    found the `header` already passes it. If that is data, the columns are named 1, 2 and so on.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        max_rows: int = MAX_TABLE_ROWS,
        aliases: Mapping[str, str] | None = None,
        header: Header | None = None,
    ) -> None:
        if header is None:
            header = find_header(path, required, aliases=aliases, max_rows=max_rows)
        self.path, self._max_rows = path, max_rows
        self._header_line, self.separator = header.line, header.separator
        self.has_header = not header.is_data
        numbers = [str(number + 1) for number in range(len(header.cells))]
        self.header = header.cells if self.has_header else numbers
        keys = _keys(self.header, aliases or {})
        self.columns = {key: index for index, key in enumerate(keys) if key}
        if not self.columns.keys() >= set(required):
            found = some(repr(cell) for cell in header.cells if cell)
            raise MissingColumns(
                f"{path}: needs a header row with the columns {some(required)}, but it "
                f"{f'has {found}' if found else 'is empty'}. Add or rename columns."
            )
        if repeated := sorted(key for key in self.columns if keys.count(key) > 1):
            raise SigndetError(f"{path}: has two columns named {some(repeated)}. Rename one.")

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __iter__(self) -> Iterator["Row"]:
        unquoted = self._is_unquoted
        with open_text(self.path, self._max_rows) as file:
            reader = csv.reader(
                islice(file, self._header_line, None),
                delimiter=self.separator,
                skipinitialspace=True,
                strict=True,
                quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
            )
            try:
                if self.has_header:
                    next(reader)
                line = reader.line_num
                for raw in reader:
                    if reader.line_num > line + 1:
                        self._refuse_swallowed_rows(raw, self._header_line + line + 1)
                    line = reader.line_num
                    if unquoted:
                        raw = [_unquote(cell) for cell in raw]
                    cells = [clean(cell) for cell in raw]
                    # Files that were joined repeat their header.
                    if not any(cells) or (cells == self.header and self.has_header):
                        continue
                    yield self._row(self._header_line + line, cells)
            except csv.Error as error:
                raise SigndetError(
                    f"{self.path}, row {self._header_line + reader.line_num}: cannot be read "
                    f"({error}). Look for a stray quotation mark in or above that row."
                ) from error

    def _row(self, line: int, cells: list[str]) -> "Row":
        width = len(self.header)
        if any(cells[width:]):
            raise Row(self, line, cells).error(
                f"has {len(cells)} cells under {width} columns. Put quotes around a value that "
                f"holds {self.separator!r}, and write decimals with a point."
            )
        return Row(self, line, cells[:width] + [""] * (width - len(cells)))

    @cached_property
    def _is_unquoted(self) -> bool:
        """Whether quotation marks are plain text here, as they often are with tabs or bars."""
        if self.separator not in "\t|":
            return False
        with open_text(self.path, self._max_rows) as file:
            with_quotes = (line for line in islice(file, self._header_line, None) if '"' in line)
            marks = {line.count(self.separator) for line in with_quotes}
        return marks == {len(self.header) - 1}

    def _refuse_swallowed_rows(self, cells: Sequence[str], line: int) -> None:
        """A quoted cell may span lines, unless one of those lines looks like a row."""
        further = (text for cell in cells for text in cell.splitlines()[1:])
        if any(text.count(self.separator) == len(self.header) - 1 for text in further):
            raise SigndetError(
                f"{self.path}, row {line}: a quotation mark there takes the next row into its "
                "cell. Remove the stray quotation mark, or the line break inside the cell."
            )

    @cached_property
    def decimal_marks(self) -> dict[str, set[str]]:
        """The decimal marks of each column's unambiguous numbers, or else of the whole table's."""
        marks: dict[str, set[str]] = {column: set() for column in self.columns}
        for row in self:
            for column in marks:
                found = _DECIMAL.fullmatch(row[column])
                if found and not _THOUSANDS_OR_DECIMAL.fullmatch(row[column]):
                    marks[column].add(found[1])
        return {column: own or set().union(*marks.values()) for column, own in marks.items()}


def _unquote(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


class Row:
    __slots__ = ("cells", "line", "table")

    def __init__(self, table: Table, line: int, cells: list[str]) -> None:
        self.table, self.line, self.cells = table, line, cells

    def __getitem__(self, column: str) -> str:
        """The cell, or '' where the table has no such column."""
        index = self.table.columns.get(column)
        return "" if index is None else self.cells[index]

    @property
    def origin(self) -> str:
        return f"{self.table.path}, row {self.line}"

    def error(self, message: str) -> SigndetError:
        return SigndetError(f"{self.origin}: {message}")

    def text(self, column: str) -> str:
        value = self[column]
        if not value:
            raise self.error(f"'{column}' is empty. Fill it in, or delete the row.")
        return value

    def path(self, column: str) -> Path | None:
        """A relative path counts from the table's folder."""
        if not self[column]:
            return None
        return self.table.path.parent / Path(self[column].replace("\\", "/")).expanduser()

    def number(self, column: str) -> float:
        """A finite number from 0 up, with a decimal point or comma, or a clock time in seconds."""
        text = self.text(column)
        value = self._parse(column, text)
        if value is None or not 0 <= value < math.inf:
            raise self.error(f"'{column}' is {text!r}. Write a number from 0 up, such as 12.5.")
        return value

    def optional_number(self, column: str) -> float | None:
        return self.number(column) if self[column] else None

    def _parse(self, column: str, text: str) -> float | None:
        has_decimal_points = self.table.separator == "," and "," not in text
        if not has_decimal_points and _THOUSANDS_OR_DECIMAL.fullmatch(text):
            return self._parse_ambiguous(column, text)
        if _PLAIN.fullmatch(pointed := text.replace(",", ".")):
            return float(pointed)
        if grouped := _GROUPED.fullmatch(text.replace("\u00a0", " ").replace("\u202f", " ")):
            return float(grouped[0].replace(grouped[1], "").replace(",", "."))
        if clock := _CLOCK.fullmatch(pointed):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
        return None

    def _parse_ambiguous(self, column: str, text: str) -> float:
        """1,234 and 1.234 are decimals only if the rest of the table says so."""
        mark = text[-4]
        marks = self.table.decimal_marks[column]
        likely = mark == ("," if self.table.separator == ";" else ".")
        if marks == {mark} or (likely and not marks):
            return float(text.replace(",", "."))
        raise self.error(
            f"'{column}' is {text!r}, which may be {text.replace(mark, '')} or "
            f"{text.replace(',', '.')}. Save the table without thousands separators and with one "
            "kind of decimal mark."
        )


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """UTF-8 with commas. Text that a spreadsheet would run gets a leading apostrophe."""

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(guard, header))
        writer.writerows(map(guard, row) for row in rows)
