"""Opening a table in any form in which corpora publish one: as text, as JSON or as `.stm`.

Text may lack a header, or be a plain list of ids. JSON may nest its rows in many ways, and is
flattened into records. If a column is missing, the error names the option that the user needs.
"""

import json
import logging
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from signdet.core.errors import SigndetError, some
from signdet.formats import stm
from signdet.formats.columns import FLAG, PARTITION_NAMES
from signdet.formats.tables import Header, Row, Table, clean, column_key, find_header, open_text

log = logging.getLogger(__name__)

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_JSON_BYTES = 2**28  # JSON is parsed whole, into about ten times as much memory
_NOT_SPACE = re.compile(r"\S")
# These only suggest an option in a message. No column is ever taken on a guess.
_USUAL_NAMES = {
    "recording": r"(video|clip|sample|sentence|file|recording)?[ _]?(id|name|file)|video|key",
    "signer": r"(signer|speaker|participant|user|subject|person|performer)([ _.]?(id|name|code))?",
    "split": rf"partition|subset|set|phase|{FLAG.pattern}",
    "label": r"gloss|label|class|sign|word",
    "prediction": r"pred.*",
}
Needed = list[tuple[str, str]]  # the role and the name of each column that a table must have
Record = dict[str, str]
Place = tuple[str, ...]  # the fields that lead to a record


def open_table(path: Path, wanted: Sequence[str], id_column: str, no_header: bool) -> Table:
    """The file's table, even if it lacks `wanted` columns or the `id_column`.

    A number among them stands for the column at that position, counted from 1.
    """
    table: Table
    if path.suffix.lower() in JSON_SUFFIXES:
        table = JsonTable(path, _read_records(path, set(wanted), id_column))
    elif path.suffix.lower() == stm.SUFFIX:
        table = stm.StmTable(path)
    else:
        header = find_header(path, wanted, id_column=id_column, no_header=no_header)
        if not header.cells:
            raise SigndetError(f"{path}: is empty. Add a row for each recording.")
        if header.is_data and sum(map(bool, header.cells)) > 1 and not no_header:
            log.info("%s: has no header, so its first row counts too.", path)
        table = Table(path, [], header=header)
    for name in (*wanted, id_column):
        if name.isdecimal() and 0 < int(name) <= len(table.header):
            table.columns.setdefault(name, int(name) - 1)
    return table


def missing_columns(table: Table, missing: Needed) -> SigndetError:
    """An error that lists the columns which are there, and the options to type."""
    if table.has_header:
        found = f"It has {some((repr(name) for name in table.header if name), 30) or 'none'}."
    else:
        first = next(iter(table), None)
        cells = (f"{n} ({cell[:40]!r})" for n, cell in enumerate(first.cells if first else (), 1))
        found = f"It has no header, so its columns go by number: {some(cells, 30)}."
    roles = [role for role, _ in missing]
    options = " ".join(_suggested_option(table, role) for role in roles)
    remedy = f"Name yours with {options}"
    if "signer" in roles:
        remedy += ". If the signer is part of the id, give for example --signer-pattern '^(.+?)_'"
    if "split" in roles:
        remedy += ". If each partition has a file, give them as --train, --dev and --test"
    if table.has_header and not isinstance(table, JsonTable) and "NAME" in options:
        remedy += ". If its first row is no header, add --no-header"
    names = some(repr(name) for _, name in missing)
    return SigndetError(f"{table.path}: has no column {names}. {found} {remedy}.")


def _suggested_option(table: Table, role: str) -> str:
    option = f"--{role}" if role in ("together", "stratify") else f"--{role}-column"
    usual = [key for key in table.columns if re.fullmatch(_USUAL_NAMES.get(role, role), key)]
    if usual:
        return f"{option} {shlex.quote(max(usual, key=lambda key: key.endswith('id')))}"
    return f"{option} {'NAME' if table.has_header else 'NUMBER'}"


class JsonTable(Table):
    """A row for each record, and a column for each field that any record has."""

    def __init__(self, path: Path, records: Sequence[Record]) -> None:
        names = dict.fromkeys(name for record in records for name in record)
        super().__init__(path, [], header=Header(0, ",", list(names)))
        self._records = records

    def __iter__(self) -> Iterator[Row]:
        for number, record in enumerate(self._records, start=1):
            yield Row(self, number, [record.get(name, "") for name in self.header])


def _read_records(path: Path, wanted: set[str], id_column: str) -> list[Record]:
    """The rows of a JSON file. If it has objects in several places, those with the wanted fields.

    In a tie, the outermost objects that have an id win. If none has one, the most numerous do.
    """
    found: dict[Place, list[Record]] = defaultdict(list)
    try:
        for place, record in _records(_parse(path), (), {}, {*wanted, id_column}):
            found[place].append(record)
    except (ValueError, RecursionError) as error:
        raise SigndetError(
            f"{path}: is not valid JSON ({error}). Mend it there, or export it again."
        ) from error
    keys = {place: set(map(column_key, set().union(*own))) for place, own in found.items()}

    def fit(place: Place) -> tuple[int, bool]:
        return len(keys[place] & wanted), id_column in keys[place]

    def rank(place: Place) -> tuple[int, bool, int]:
        return *fit(place), -len(place) if id_column in keys[place] else len(found[place])

    best = max(found, key=rank, default=())
    equals = [place for place in found if len(place) == len(best) and fit(place) == fit(best)]
    if len(equals) > 1 and wanted and wanted <= keys[best]:
        raise SigndetError(
            f"{path}: has rows under {some('.'.join(place) for place in equals)}. "
            "Keep one list, or name the lists train, dev and test."
        )
    return found[best]


def _parse(path: Path) -> list[Any]:
    """The file's values: one, or one on each line. Numbers stay text, just as they are written."""
    with open_text(path, max_lines=None) as file:
        if path.stat().st_size > _MAX_JSON_BYTES:
            raise SigndetError(
                f"{path}: is past the limit of {_MAX_JSON_BYTES >> 20} MiB for JSON. "
                "Save it as CSV."
            )
        text = file.read()
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_without_repeats
    )
    values, position = [], 0
    while start := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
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
    """Each record in a value, with its place. It inherits the fields `around` it.

    `listed` says that the value is an item of a list.
    """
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
    elif not place and (rows := _by_column(value, wanted)):
        for row in rows:
            yield place, _fields(row, around)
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
    # A list of the same shape under another name is a partition too, and is refused by name.
    known = [_shape(own) for own in partitions.values() if own]
    return partitions | {key: own for key, own in lists.items() if own and _shape(own) in known[:1]}


def _by_column(fields: Mapping[str, Any], wanted: set[str]) -> list[dict[str, Any]]:
    """The rows, if these are columns as pandas writes them: {"signer": {"0": "anna", ...}, ...}."""
    lengths = {len(own) if isinstance(own, list | dict) else None for own in fields.values()}
    if wanted.isdisjoint(map(column_key, fields)) or None in lengths or len(lengths) > 1:
        return []
    rows: dict[object, dict[str, Any]] = defaultdict(dict)
    for name, own in fields.items():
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
    """One object as a record. An inherited field whose name is taken becomes `outer.NAME`."""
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
