"""Tables as corpora publish them: with a header or without, as a list of ids, or as JSON."""

import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.formats.columns import PARTITION_NAMES
from signdet.formats.tables import (
    SEPARATORS,
    MissingColumns,
    Row,
    Table,
    clean,
    column_key,
    require_file,
    split_line,
)

log = logging.getLogger(__name__)


SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_BYTES = 2**28  # it is parsed whole, into about ten times as much memory
_SPACE = re.compile(r"\s*")
Record = dict[str, str]
Place = tuple[str, ...]  # the fields that lead to a record


class JsonTable(Table):
    """Where objects lie at several places, the rows are those that have the `required` fields.

    Of those, the outermost ones with an `identifier` come first, and then the most numerous.
    """

    def __init__(self, path: Path, required: Sequence[str], identifier: str) -> None:
        self._identifier = identifier
        super().__init__(path, required)

    def _find_header(self, required: Sequence[str]) -> tuple[int, str, list[str]]:
        found: dict[Place, list[Record]] = defaultdict(list)
        try:
            for place, record in _records(_parse(self.path), (), {}, {*required, self._identifier}):
                found[place].append(record)
        except (ValueError, RecursionError) as error:
            raise SigndetError(
                f"{self.path}: is not valid JSON ({error}). Mend it there, or export it again."
            ) from error
        fields = {
            place: list(dict.fromkeys(name for record in records for name in record))
            for place, records in found.items()
        }

        def rank(place: Place) -> tuple[int, bool, int]:
            keys = set(self._keys(fields[place]))
            present, identified = len(keys & set(required)), self._identifier in keys
            return present, identified, -len(place) if identified else len(found[place])

        best = max(found, key=rank, default=())
        rivals = [place for place in found if len(place) == len(best) and place != best]
        rivals = [place for place in rivals if rank(place)[:2] == rank(best)[:2]]
        if rivals and required and rank(best)[0] == len(set(required)):
            raise SigndetError(
                f"{self.path}: has rows under {some('.'.join(p) for p in [best, *rivals])}. "
                "Keep one list, or name the lists train, dev and test."
            )
        self._records = found[best]
        return 0, ",", fields.get(best, [])

    def __iter__(self) -> Iterator[Row]:
        for number, record in enumerate(self._records, start=1):
            yield Row(self, number, [record.get(name, "") for name in self.header])


def _parse(path: Path) -> list[Any]:
    """One value, or one a line. Numbers stay the text that they are written as."""
    require_file(path)
    if path.stat().st_size > _MAX_BYTES:
        raise SigndetError(
            f"{path}: is past the limit of {_MAX_BYTES >> 20} MiB for JSON. Save it as CSV."
        )
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_without_repeats
    )
    text, values, position = path.read_text(encoding="utf-8-sig"), [], 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        value, position = decoder.raw_decode(text, position)
        values += value if isinstance(value, list) else [value]
    return values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of two fields with one name, a parser would keep the last and say nothing."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if fields.setdefault(name, value) is not value:
            raise ValueError(f"an object has {name!r} twice")
    return fields


def _records(
    value: Any, place: Place, around: Record, wanted: set[str], listed: bool = False
) -> Iterator[tuple[Place, Record]]:
    if isinstance(value, list) and not listed:
        for item in value:
            yield from _records(item, place, around, wanted, listed=True)
    elif isinstance(value, list):  # a row without names
        yield place, around | {str(n): _text(cell) for n, cell in enumerate(value, start=1)}
    elif not isinstance(value, dict):  # a list of ids, or the value under a name
        yield place, around | {"recording" if listed else "value": _text(value)}
    elif partitions := _by_partition(value):
        outer = _fields({key: own for key, own in value.items() if key not in partitions}, around)
        for key, own in partitions.items():
            yield from _records(own, place, outer | {"split": key}, wanted)
    elif not place and _by_column(value, wanted):
        for record in _transposed(value):
            yield place, _fields(record, around)
    elif _by_name(value) and wanted.isdisjoint(map(column_key, _fields(value, {}))):
        for key, own in value.items():
            yield from _records(own, (*place, "*"), _fields({"key": key}, around), wanted)
    else:
        record = _fields(value, around)
        yield place, record
        for key, own in value.items():
            if _holds_records(own):
                yield from _records(own, (*place, key), record, wanted)


def _by_partition(fields: Mapping[str, Any]) -> dict[str, Any]:
    """As in {"train": [...], "test": [...]}."""
    lists = {key: own for key, own in fields.items() if isinstance(own, list | dict)}
    partitions = {key: own for key, own in lists.items() if key.casefold() in PARTITION_NAMES}
    if not partitions:
        return {}
    # Rows under another name must be refused as a partition's, and not passed over.
    known = [_shape(own) for own in partitions.values() if own]
    return partitions | {key: own for key, own in lists.items() if own and _shape(own) in known[:1]}


def _by_column(fields: Mapping[str, Any], wanted: set[str]) -> bool:
    """As pandas writes a table: {"signer": {"0": "anna", ...}, ...}."""
    return (
        not wanted.isdisjoint(map(column_key, fields))
        and all(isinstance(own, list | dict) for own in fields.values())
        and len({len(own) for own in fields.values()}) == 1
    )


def _transposed(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows: dict[object, dict[str, Any]] = defaultdict(dict)
    for name, own in columns.items():
        for index, cell in own.items() if isinstance(own, dict) else enumerate(own):
            rows[index][name] = cell
    return list(rows.values())


def _by_name(fields: Mapping[str, Any]) -> bool:
    """As in {"clip1": {...}, "clip2": {...}}: the keys are data, since all values look alike."""
    if not all(isinstance(own, list | dict) for own in fields.values()):
        return False
    shapes = [_shape(own) for own in fields.values() if own]
    return bool(shapes) and all(2 * len(s & shapes[0]) >= len(shapes[0]) for s in shapes)


def _shape(value: Any) -> set[str]:
    """The field names of the first record in a list or under names."""
    first = next(iter(value.values())) if isinstance(value, dict) else value[0]
    if isinstance(value, dict) and not all(isinstance(own, list | dict) for own in value.values()):
        return set(value)
    if isinstance(first, list):
        return _shape(first) if first else {""}
    return set(first) if isinstance(first, dict) else {""}


def _holds_records(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(_by_partition(value)) or _by_name(value)
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _fields(fields: Mapping[str, Any], around: Record, prefix: str = "") -> Record:
    """An outer field gives way to an inner one of its name, and becomes `outer.NAME`."""
    own: Record = {}
    for key, value in fields.items():
        if isinstance(value, dict) and not _holds_records(value):
            own |= _fields(value, {}, f"{prefix}{key}.")
        elif value != [] and not _holds_records(value):
            own[clean(prefix + key)] = _text(value)
    return {f"outer.{key}" if key in own else key: value for key, value in around.items()} | own


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return clean(value) if isinstance(value, str) else "" if value is None else json.dumps(value)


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
