"""CSV tables as people and spreadsheets save them. Every cell is text until it is asked for."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TextIO

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_LINE_BYTES, MAX_TABLE_BYTES, MAX_TABLE_ROWS
from signdet.system.files import atomic

TITLE_LINES = 50  # that may stand above a header
# What spreadsheets save. A file that fits several is in the first of them.
_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}
_SPREADSHEET_BYTES = 2**26  # larger files come from programs, in UTF-8


@contextmanager
def open_text(path: Path, max_lines: int = MAX_TABLE_ROWS) -> Iterator[TextIO]:
    require_file(path)
    _check_size(path, max_lines)
    try:
        with path.open(encoding=_encoding(path), newline="") as file:
            yield file
    except UnicodeDecodeError as error:
        raise _not_utf8(path) from error


def require_file(path: Path) -> None:
    if not path.is_file():
        raise SigndetError(f"{path}: no such file. Check the path.")


def _encoding(path: Path) -> str:
    if path.stat().st_size > _SPREADSHEET_BYTES or (data := path.read_bytes()).isascii():
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=list(_ENCODINGS), threshold=1e9)
    fitting = {name for match in matches for name in match.could_be_from_charset}
    encoding = next((ours for name, ours in _ENCODINGS.items() if name in fitting), None)
    # In a file that is partly UTF-8, one signer's name would read in two ways.
    if encoding is None or (encoding == "cp1252" and not data.decode(errors="ignore").isascii()):
        raise _not_utf8(path)
    return encoding


def _not_utf8(path: Path) -> SigndetError:
    return SigndetError(
        f"{path}: is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
    )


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
            if lines > max_lines + TITLE_LINES:
                raise SigndetError(f"{path}: is past the limit of {max_lines:,} rows. Divide it.")


SEPARATORS = ",;\t|"
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\u2019])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"[-+\d.,]*([.,])\d+")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
# Ids such as -x3 and negative numbers can call nothing, and must still join in other software.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[-+](?![\w.-]*$))")


def clean(cell: str) -> str:
    """A cell as its author meant it: trimmed, in one Unicode form, without our formula guard."""
    text = cell.strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def column_key(name: str) -> str:
    return clean(name).casefold()


class MissingColumns(SigndetError):
    """No line of a table names all the columns that are needed."""


class Table:
    """The rows under the first line that names all `required` columns, in any letter case.

    `aliases` maps a column to another name under which the table may have it.
    """

    has_header = True

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        max_rows: int = MAX_TABLE_ROWS,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.path = path
        self._max_rows, self._aliases = max_rows, aliases or {}
        self._header_line, self.separator, self.header = self._find_header(required)
        keys = self._keys(self.header)
        self.columns = {key: index for index, key in enumerate(keys) if key}
        repeated = sorted({key for key in self.columns if keys.count(key) > 1})
        if repeated:
            raise SigndetError(f"{path}: has two columns named {some(repeated)}. Rename one.")
        self._decimal_marks: dict[str, set[str]] | None = None

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def _keys(self, header: Iterable[str]) -> list[str]:
        keys = [column_key(name) for name in header]
        ours = {theirs: name for name, theirs in self._aliases.items() if theirs in keys}
        return [ours.get(key, "" if key in ours.values() else key) for key in keys]

    def _first_lines(self) -> list[str]:
        with open_text(self.path, self._max_rows) as file:
            return list(islice(file, TITLE_LINES))

    def _find_header(self, required: Sequence[str]) -> tuple[int, str, list[str]]:
        widest: list[str] = []
        for number, line in enumerate(self._first_lines()):
            readings = [(mark, split_line(line, mark)) for mark in SEPARATORS]
            for separator, cells in sorted(readings, key=lambda reading: -len(reading[1])):
                if set(required) <= set(self._keys(cells)):
                    return number, separator, [clean(cell) for cell in cells]
                widest = max(widest, [clean(cell) for cell in cells if cell.strip()], key=len)
        found = f"it has {some(map(repr, widest))}" if widest else "it is empty"
        raise MissingColumns(
            f"{self.path}: needs a header row with the columns {some(required)}, but {found}. "
            "Add or rename columns."
        )

    def __iter__(self) -> Iterator["Row"]:
        width, unquoted = len(self.header), self._is_unquoted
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
                    if not any(cells) or (cells == self.header and self.has_header):
                        continue
                    row = Row(self, self._header_line + reader.line_num, cells)
                    if len(cells) != width:
                        self._fit(row, width)
                    yield row
            except csv.Error as error:
                raise SigndetError(
                    f"{self.path}, row {self._header_line + reader.line_num}: cannot be read "
                    f"({error}). Look for a stray quotation mark in or above that row."
                ) from error

    @cached_property
    def _is_unquoted(self) -> bool:
        """Tables with tabs or bars often leave a sentence's quotation marks as they are."""
        if self.separator not in "\t|":
            return False
        with open_text(self.path, self._max_rows) as file:
            with_quotes = (line for line in islice(file, self._header_line, None) if '"' in line)
            marks = {line.count(self.separator) for line in with_quotes}
        return marks == {len(self.header) - 1}

    def _refuse_swallowed_rows(self, cells: Sequence[str], line: int) -> None:
        """A cell may span lines, but not lines that are rows of their own."""
        further = (text for cell in cells for text in cell.splitlines()[1:])
        if any(text.count(self.separator) == len(self.header) - 1 for text in further):
            raise SigndetError(
                f"{self.path}, row {line}: a quotation mark there takes the next row into its "
                "cell. Remove the stray quotation mark, or the line break inside the cell."
            )

    def _fit(self, row: "Row", width: int) -> None:
        if any(row.cells[width:]):
            raise row.error(
                f"has {len(row.cells)} cells under {width} columns. Put quotes around a value "
                f"that holds {self.separator!r}, and write decimals with a point."
            )
        row.cells = (row.cells + [""] * width)[:width]

    def decimal_marks(self, column: str) -> set[str]:
        """The marks before the decimals of unambiguous numbers: this column's, or else any."""
        if self._decimal_marks is None:
            self._decimal_marks = {key: set() for key in self.columns}
            for row in self:
                for key, marks in self._decimal_marks.items():
                    found = _DECIMAL.fullmatch(row[key])
                    if found and not _THOUSANDS_OR_DECIMAL.fullmatch(row[key]):
                        marks.add(found[1])
        return self._decimal_marks[column] or set().union(*self._decimal_marks.values())


def split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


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
        usual = self.table.separator == "," and "," not in text
        if not usual and _THOUSANDS_OR_DECIMAL.fullmatch(text):
            return self._settle(column, text)
        if _PLAIN.fullmatch(pointed := text.replace(",", ".")):
            return float(pointed)
        if grouped := _GROUPED.fullmatch(text.replace("\u00a0", " ").replace("\u202f", " ")):
            return float(grouped[0].replace(grouped[1], "").replace(",", "."))
        if clock := _CLOCK.fullmatch(pointed):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
        return None

    def _settle(self, column: str, text: str) -> float:
        """1,234 and 1.234 are decimals only if the rest of the table says so."""
        mark = text[-4]
        marks = self.table.decimal_marks(column)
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
