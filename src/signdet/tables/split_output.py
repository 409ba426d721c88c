"""What `signdet split` gives back: the user's own rows, with the new split filled in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from signdet.core.errors import SigndetError
from signdet.core.text import columns, percent
from signdet.formats.tables import Table, column_key, write_table
from signdet.system.files import File
from signdet.tables.published import JSON_SUFFIXES
from signdet.tables.recording_table import SIGNER_ID, RecordingTable


@dataclass(frozen=True)
class BinSize:
    """What a partition or a fold received."""

    rows: int
    signers: int
    reached: float  # its share of the time, or of the rows if the table has no times
    wanted: float  # the share that was asked for; in a repair without ratios, the one before


@dataclass(frozen=True)
class TableSplit:
    header: list[str]
    rows: list[list[str]]  # the input's, in its order, with `split` and perhaps `fold` set
    shares: Mapping[str, BinSize]
    unknown: int  # how many rows have no signer, and so an empty `split`
    timed: bool
    moved: int | None = None  # how many rows a repair gave to another partition
    kept_shares: bool = False  # whether `wanted` is the share before a repair

    def write(self, path: File) -> None:
        refuse_json(Path(path))
        write_table(Path(path), self.header, self.rows)

    def describe(self) -> str:
        reached = "% of time" if self.timed else "% of rows"
        wanted = "before" if self.kept_shares else "asked"
        rows = [
            (name, size.rows, size.signers, percent(size.reached, 2), percent(size.wanted, 2))
            for name, size in self.shares.items()
        ]
        text = columns(("part", "rows", "signers", reached, wanted), rows)
        if self.moved is None:
            return text
        total = sum(size.rows for size in self.shares.values())
        return f"{text}\n\nMoved {self.moved} of {total} rows."


def refuse_json(out: Path) -> None:
    if out.suffix.lower() in JSON_SUFFIXES:
        raise SigndetError(f"{out}: a split is written as CSV. End the name in .csv.")


def filled_in(
    source: RecordingTable, new_cells: Mapping[str, Sequence[str]]
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of all the source's files, joined by the columns' names.

    `new_cells` has a cell for each row, for the columns that are to be set or added.
    """
    header: list[str] = []
    tables = dict.fromkeys([*source.tables, *(row.table for row in source.rows)])
    places = {table: _places(header, _column_names(table, source)) for table in tables}
    rows = []
    for row in source.rows:
        cells = [""] * len(header)
        for place, cell in zip(places[row.table], row.cells, strict=True):
            cells[place] = cell
        rows.append(cells)

    if source.signers_from_elsewhere:
        _replace_signers(header, rows, source)
    main = source.tables[0]
    for column, values in new_cells.items():
        if column in main:  # perhaps by its number
            _set_column(rows, places[main][main.columns[column]], values)
        else:
            _set_column(rows, _places(header, [column])[0], values)
    return header, rows


def _column_names(table: Table, source: RecordingTable) -> list[str]:
    """Columns without a header are named as in the main table, or else for their role."""
    if table.has_header:
        return table.header
    names, main = [f"column {number}" for number in table.header], source.tables[0]
    for role, column in vars(source.names).items():
        if column in table:
            named = main.has_header and column in main
            names[table.columns[column]] = main.header[main.columns[column]] if named else role
    return names


def _replace_signers(header: list[str], rows: list[list[str]], source: RecordingTable) -> None:
    """Write the ids that the split was made by into every column that names the signer.

    A column that said something else is kept as `original_NAME`.
    """
    signers = [source.signer_of[name] or "" for name in source.recordings]
    names = {"signer", source.names.signer}
    if names.isdisjoint(map(column_key, header)):
        header.append("signer")
        _set_column(rows, len(header) - 1, signers)
    for place, key in enumerate([column_key(name) for name in header]):
        if key in names or SIGNER_ID.fullmatch(key):
            before = [cells[place] for cells in rows]
            _set_column(rows, place, signers)
            if any(old and old != new for old, new in zip(before, signers, strict=True)):
                header.append(_unused_name(f"original_{header[place]}", header))
                _set_column(rows, len(header) - 1, before)


def _unused_name(name: str, header: Sequence[str]) -> str:
    taken = set(map(column_key, header))
    choices = chain([name], (f"{name}_{number}" for number in count(2)))
    return next(choice for choice in choices if column_key(choice) not in taken)


def _set_column(rows: list[list[str]], place: int, values: Sequence[str]) -> None:
    for cells, value in zip(rows, values, strict=True):
        cells[place : place + 1] = [value]  # a slice, since the column may be a new one


def _places(header: list[str], names: Sequence[str]) -> list[int]:
    """Where `names` stand in `header`. Those that it lacks are appended to it."""
    known = {column_key(name): index for index, name in enumerate(header) if name}
    places = []
    for name in names:
        places.append(known.get(column_key(name), len(header)))
        if places[-1] == len(header):
            header.append(name)
    return places
