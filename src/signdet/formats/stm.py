"""NIST's `.stm` lists, in which continuous corpora publish their partitions."""

from collections.abc import Iterator
from pathlib import Path

from signdet.formats.tables import Header, Row, Table, clean, open_text

SUFFIX = ".stm"
_COLUMNS = ["recording", "channel", "signer", "start", "end", "text"]
_NOBODY = ("inter_segment_gap", "excluded_region")  # as the signer of time that does not count


class StmTable(Table):
    """Spaces separate five fields, and the rest of a line is its text."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, [], header=Header(0, " ", _COLUMNS))

    def __iter__(self) -> Iterator[Row]:
        with open_text(self.path) as file:
            rows = [
                Row(self, number, [*line.split(maxsplit=5), *[""] * 5][: len(_COLUMNS)])
                for number, line in enumerate(map(clean, file), start=1)
                if line and not line.startswith(";;")
            ]
        # A list without times has one end in all lines, such as 999, or else the largest number.
        is_untimed = len(rows) > 1 and len({row["end"] for row in rows}) == 1
        for row in rows:
            try:
                _, end = (float(row[time].replace(",", ".")) for time in ("start", "end"))
            except ValueError:
                raise row.error(
                    f"begins {' '.join(row.cells)[:60]!r}. In .stm, write: id channel signer start "
                    "end text."
                ) from None
            if is_untimed or end > 1e38:
                row.cells[self.columns["end"]] = "inf"
            if row["signer"].casefold() not in _NOBODY:
                yield row
