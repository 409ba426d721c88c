"""A user's rows as one table with a header, with the columns that a split sets."""

from collections.abc import Mapping, Sequence

from signdet.formats.tables import Table, column_key
from signdet.splits.any_table import RecordingTable


def rewritten(
    source: RecordingTable, added: Mapping[str, Sequence[str]], bin_of: Mapping[int, int]
) -> tuple[list[str], list[list[str]]]:
    """`added` has, for each column to set, the text of each bin. A row without a bin gets none."""
    header: list[str] = []
    places = {
        table: _places(header, _names(table, source))
        for table in dict.fromkeys([*source.tables, *(row.table for row in source.rows)])
    }
    (signer,) = _places(header, ["signer"]) if _lacks_signer(source, header) else (None,)
    first = source.tables[0]
    set_at = [
        places[first][first.columns[c]] if c in first else _places(header, [c])[0] for c in added
    ]

    rows = []
    for index, row in enumerate(source.rows):
        cells = [""] * len(header)
        for place, cell in zip(places[row.table], row.cells, strict=True):
            cells[place] = cell
        if signer is not None:
            cells[signer] = source.signer_of[source.recordings[index]] or ""
        for place, texts in zip(set_at, added.values(), strict=True):
            cells[place] = texts[bin_of[index]] if index in bin_of else ""
        rows.append(cells)
    return header, rows


def _names(table: Table, source: RecordingTable) -> list[str]:
    """Columns without a header are named for what they were used as."""
    if table.has_header:
        return table.header
    roles = {table.columns[c]: role for role, c in vars(source.names).items() if c in table}
    return [roles.get(index, f"column {index + 1}") for index in range(len(table.header))]


def _places(header: list[str], names: Sequence[str]) -> list[int]:
    """Where `names` stand in `header`, which gains those that it lacks."""
    known = {column_key(name): index for index, name in enumerate(header) if name}
    places = []
    for name in names:
        places.append(known.get(column_key(name), len(header)))
        if places[-1] == len(header):
            header.append(name)
    return places


def _lacks_signer(source: RecordingTable, header: Sequence[str]) -> bool:
    """Signers that were found in the ids get a column, so that the output stands by itself."""
    return source.reading.signer_pattern is not None and "signer" not in map(column_key, header)
