"""What signdet's own columns mean, in whichever table they occur."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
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
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "falsch", "faux"), False),
}
_PARTITION_WORD = "|".join(sorted(PARTITION_NAMES, key=len, reverse=True))
# The name of a column that says whether a row is in one partition, such as is_train or test_1.
FLAG = re.compile(
    rf"((?:is|in|for|use|used|split|set|fold|\d|[\W_])*)({_PARTITION_WORD})"
    r"((?:set|split|data|fold|image|video|sample|\d|[\W_])*)"
)
_PLAIN_FLAG = re.compile(r"(is|in)?[ _]?(train|test)")


def partition_of(row: Row, column: str = "split") -> str | None:
    """By the partition's name in the column, or by True and False in a column named after one."""
    cell = row[column].casefold()
    if cell in PARTITION_NAMES:
        return PARTITION_NAMES[cell]
    if column in row.table and FLAG.fullmatch(column):
        return _flagged(row, *flags_of(row.table, column))
    if cell in _TRUTHS:
        raise row.error(
            f"'{column}' is {row[column]!r}, which does not say whether the row is for test. Name "
            "the column after the partition that it marks, such as is_train or is_test. In `audit` "
            "and `split`, you can give --test-value instead."
        )
    if cell:
        raise row.error(f"'{column}' is {row[column]!r}. Write train, dev or test.")
    return None


@lru_cache(maxsize=4)  # so that it is worked out and said once
def flags_of(table: Table, column: str) -> tuple[dict[str, str], str | None]:
    """The partition that this column and each like it marks, and that of a row that none marks."""
    named = {name: found for name in table.columns if (found := FLAG.fullmatch(name))}
    flags = {
        name: PARTITION_NAMES[found[2]]
        for name, found in named.items()
        if found.group(1, 3) == named[column].group(1, 3)
    }
    rest = next((name for name in ("train", "test") if name not in flags.values()), None)
    meanings = some(f"True in '{name}' is {partition}" for name, partition in flags.items())
    log.info("%s: %s, and other rows are %s.", table.path, meanings, rest or "in no partition")
    return flags, rest


def _flagged(row: Row, flags: Mapping[str, str], rest: str | None) -> str | None:
    truths = {name: _TRUTHS.get(row[name].casefold()) for name in flags if row[name]}
    if odd := [name for name, truth in truths.items() if truth is None]:
        raise row.error(f"'{odd[0]}' is {row[odd[0]]!r}. Write True or False.")
    marked = [name for name, truth in truths.items() if truth]
    if len(marked) > 1:
        raise row.error(f"is marked as {' and '.join(marked)}. Keep one partition for a row.")
    if marked:
        return flags[marked[0]]
    return rest if len(truths) == len(flags) else None


def split_column(rows: Collection[Row]) -> str:
    """`split`, or else the column that holds partitions under another name or as True and False."""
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
    flags = (
        column
        for column in filter(_PLAIN_FLAG.fullmatch, table.columns)
        if all(row[column].casefold() in _TRUTHS for row in rows if row[column])
    )
    return found[0] if found else next(flags, "split")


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
