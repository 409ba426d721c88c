"""What signdet's own columns mean, in whichever table they occur."""

import logging
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_SECONDS
from signdet.core.timeline import Stretch
from signdet.formats.signer_ids import one_spelling, refuse_several_in_a_cell, signer_key
from signdet.formats.tables import Row, Table, clean, open_text

log = logging.getLogger(__name__)

PARTITIONS = ("train", "dev", "test")
PARTITION_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def partition_of(row: Row, column: str = "split") -> str | None:
    if not row[column]:
        return None
    if row[column].casefold() not in PARTITION_NAMES:
        raise row.error(f"'{column}' is {row[column]!r}. Write train, dev or test.")
    return PARTITION_NAMES[row[column].casefold()]


def split_column(rows: Collection[Row]) -> str:
    """`split`, or else the column that holds partitions under another name."""
    table = next(iter(rows)).table
    if "split" in table:
        return "split"
    found = [
        column
        for column in table.columns
        if len({PARTITION_NAMES.get(row[column].casefold()) for row in rows} - {None}) > 1
        and column not in ("recording", "signer")
    ]
    if len(found) > 1:
        raise SigndetError(
            f"{table.path}: the columns {some(found)} all hold partitions. Name one 'split'."
        )
    return found[0] if found else "split"


def seconds_of(row: Row, column: str) -> float:
    seconds = row.number(column)
    if seconds > MAX_SECONDS:
        raise row.error(
            f"'{column}' is {row[column]}, past the limit of {MAX_SECONDS // 3600} hours. "
            "Give times in seconds."
        )
    return seconds


def stretch_of(row: Row, start: str = "start", end: str = "end") -> Stretch:
    """An end of `inf` stands for the end of the recording."""
    first = seconds_of(row, start)
    last = math.inf if row[end].casefold() == "inf" else seconds_of(row, end)
    if last < first:
        raise row.error(f"ends at {row[end]}, before its start at {row[start]}. Swap or mend them.")
    return first, last


def unknown_recording(row: Row, name: str, known: Collection[str], where: object) -> SigndetError:
    return row.error(
        f"recording {name!r} is not in {where}. {respelling(name, known)}"
        "Correct the id, or delete the row."
    )


def respelling(name: str, known: Collection[str]) -> str:
    """A hint for an id that a spreadsheet or a typist has changed."""
    for other in known:
        if other != name and _loose(other) == _loose(name):
            return f"It may be {other!r}: ids keep their leading zeros and their letter case. "
    return ""


def _loose(name: str) -> str:
    """What is left of an id whose letter case or leading zeros a spreadsheet has changed."""
    return name.casefold().lstrip("0")


def rows_of_known(
    table: Table, known: Collection[str], known_from: object, wider: bool
) -> Iterator[tuple[str, Row]]:
    """The rows of `known` recordings, each with its id. Any other id is refused.

    With `wider`, other ids are passed over, unless they look like misspellings of known ones.
    """
    loose = {_loose(name): name for name in known}
    unknown: set[str] = set()
    for row in table:
        name = row.text("recording")
        if name in known:
            yield name, row
        elif name not in unknown:
            if not wider or _loose(name) in loose:
                raise unknown_recording(row, name, known, known_from)
            file = PurePosixPath(name.replace("\\", "/"))  # clips/7.mp4, or 7.0, for 7
            if similar := loose.get(_loose(file.stem)) or loose.get(_loose(file.name)):
                raise row.error(
                    f"recording {name!r} is not in {known_from}, but {similar!r} is. "
                    "Use the same ids in both."
                )
            unknown.add(name)
    if unknown:
        log.warning("%s: not in %s, so not used: %s", table.path, known_from, some(sorted(unknown)))


def signers_by_recording(
    rows: Iterable[Row], recording: str = "recording", signer: str = "signer"
) -> dict[str, str | None]:
    return one_signer_each((row.text(recording), row[signer], row) for row in rows)


def one_signer_each(mentions: Iterable[tuple[str, str, Row]]) -> dict[str, str | None]:
    """Each recording's signer. A mention is a recording, a signer and the row that names them."""
    cells: dict[str, str] = {}
    for name, cell, row in mentions:
        earlier = cells.setdefault(name, cell)
        if earlier != cell and signer_key(earlier) != signer_key(cell):
            raise row.error(
                f"gives recording {name!r} to signer {cell!r}, but an earlier row gives it to "
                f"{earlier!r}. Keep one signer for a recording."
            )
        cells[name] = min(earlier, cell)  # the same spelling in any order of rows
    if cells:
        refuse_several_in_a_cell(cells.values(), row.table.path)
    spelling = one_spelling(cells.values())
    return {name: spelling[cell] for name, cell in cells.items()}


def read_signers(path: Path, recordings: Collection[str]) -> dict[str, str | None]:
    """The signer of each of `recordings` by a table; None for those that it does not list."""
    return match_signers(
        signers_by_recording(Table(path, ("recording", "signer"))), recordings, path
    )


def match_signers(
    listed: Mapping[str, str | None], recordings: Collection[str], path: Path
) -> dict[str, str | None]:
    """The signer of each of `recordings`. A table whose ids do not fit theirs is refused."""
    unlisted = [name for name in recordings if name not in listed]
    unknown = listed.keys() - set(recordings)
    loose = {_loose(name): name for name in unknown}
    for name in unlisted:
        if similar := loose.get(_loose(name)):
            raise SigndetError(
                f"{path}: lists {similar!r}, which is no recording. {respelling(similar, [name])}"
                "In a spreadsheet, import that column as text."
            )
    if unlisted and len(unlisted) == len(recordings):
        raise SigndetError(
            f"{path}: lists none of the recordings ({some(unlisted, 3)}); it has "
            f"{some(listed, 3) or 'no rows'}. Use the same ids in both."
        )
    return {name: listed.get(name) for name in recordings}


def read_list(path: Path) -> list[str]:
    """One id a line, as DGS publishes its partitions."""
    with open_text(path) as file:
        names = [name for line in file if (name := clean(clean(line).strip('"')))]
    return names[1:] if names and names[0].casefold() == "recording" else names
