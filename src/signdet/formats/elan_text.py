"""ELAN's tab-delimited text, which it can also write with commas.

A row is [tier] [participant] times value [description] [file]; or, below a header, times and a
column for each tier. The times are the begin, the end and perhaps the duration, each in every
format that the user ticked. Without a header, only their values tell the columns apart.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product, takewhile
from pathlib import Path, PureWindowsPath

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.limits import MAX_EAF_BYTES, MAX_LINE_BYTES
from signdet.formats.elan import Annotation, MediaLink, Tier, Transcript
from signdet.formats.tables import clean, open_text

SUFFIXES = (".txt", ".tsv", ".csv")
_TIME = re.compile(r"\d+([:;]\d\d)*([.,]\d+)?")
_SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]\d+|(?<!:)\d+)")  # a frame count is none
_TIME_HEADING = re.compile(r".+ - (hh:mm:ss\.ms|ss\.mse[ck]|mse[ck]|PAL.*|NTSC.*)")  # any language
_MEDIA = re.compile(r"#(.*) -- offset: (-?\d+).*")
_SHORTEST_MS = 100  # if most annotations are shorter, whole numbers are frames or seconds
_REMEDY = "Export it from ELAN with begin and end times as hh:mm:ss.ms, or give the .eaf file."


def is_export(path: Path) -> bool:
    """Unlike a table, it begins with times, or with one of ELAN's header lines."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with open_text(path, max_lines=None) as file:
        first = file.read(MAX_LINE_BYTES).lstrip("\r\n ").partition("\n")[0]
    if not any(cells := _cells(first.partition("\r")[0])):
        return not first and path.suffix.lower() == ".txt"  # no annotation was exported
    has_times = sum(bool(_TIME.fullmatch(cell)) for cell in cells) > 1
    is_header = _TIME_HEADING.fullmatch(cells[0]) or _MEDIA.fullmatch(cells[0]) or _is_eaf(cells[0])
    return bool(is_header) or (has_times and ("\t" in first or '"' in first))


def read_export(path: Path) -> list[Transcript]:
    """In an export of several files, the path of talk.eaf is `path / "talk.eaf"`."""
    if path.stat().st_size > MAX_EAF_BYTES:
        raise SigndetError(f"{path}: is past the limit of {MAX_EAF_BYTES >> 20} MiB. Divide it.")
    rows: dict[Path, dict[int, list[str]]] = {}
    media: dict[Path, list[MediaLink]] = defaultdict(list)
    originals: dict[Path, list[str]] = {}
    header, source = [], path
    with open_text(path, max_lines=None) as file:
        lines = [(n, cells) for n, line in enumerate(file, start=1) if any(cells := _cells(line))]
    for line, cells in lines:
        if link := _MEDIA.fullmatch(cells[0]):
            if int(link[2]):
                raise SigndetError(
                    f"{path}, line {line}: its video has an offset in ELAN, and an export does "
                    "not say whether that was added to its times. Give the .eaf file."
                )
            media[source].append(MediaLink(link[1], "", 0, ""))
        elif _TIME_HEADING.fullmatch(cells[0]):
            header = cells
        else:
            if names := list(filter(_is_eaf, cells)):
                source = path / PureWindowsPath(names[0].lstrip("#")).name
            own = rows.setdefault(source, {})
            if any(cells := [cell for cell in cells if cell not in names]):
                own[line] = cells
                if originals.setdefault(source, names) != names:
                    raise SigndetError(f"{path}: holds two files named {source.name}. Rename one.")
    return [
        Transcript(source, _tiers(path, header, own) if own else {}, tuple(media[source]))
        for source, own in (rows or {path: {}}).items()
    ]


def _is_eaf(cell: str) -> bool:
    return cell.lower().endswith(".eaf")


def _cells(line: str) -> list[str]:
    """Between tabs ELAN quotes nothing, so a quotation mark there joins no cells."""
    if "\t" in line:
        return [re.sub(r'^"(.*)"$', r"\1", clean(cell)) for cell in line.split("\t")]
    return [clean(cell) for cell in next(csv.reader([line[: csv.field_size_limit()]]), [])]


def _tiers(path: Path, header: Sequence[str], rows: dict[int, list[str]]) -> dict[str, Tier]:
    width = max(len(header), *map(len, rows.values()))
    table = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    headings = list(takewhile(_TIME_HEADING.fullmatch, header))
    columns = list(zip(*table, strict=True))[: len(headings) or width]
    first, stop, stretches = _times(path, headings, columns, list(rows))

    notes: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for line, cells, (start, end) in zip(rows, table, stretches.tolist(), strict=True):
        name, participant, *_ = [*cells[:first], "", ""]
        values = list(zip(header[stop:] or [name], [*cells[stop:], ""], strict=False))
        filled = [(tier, value) for tier, value in values if value]
        if len(values) > 1 and not filled:
            raise SigndetError(
                f"{path}, line {line}: has an annotation without a value, whose tier this form "
                "does not show. Export it without a separate column for each tier."
            )
        for tier, value in filled or values:
            if not tier.startswith("confidence-signing"):  # signdet's own, as in an .eaf
                notes[tier, participant].append(Annotation(start, end, value))
    tiers = {name: Tier(name, who, tuple(own), "", "") for (name, who), own in notes.items()}
    if len(tiers) < len(notes):
        raise SigndetError(f"{path}: gives one tier to several participants. {_REMEDY}")
    return tiers


def _times(
    path: Path, headings: Sequence[str], columns: Sequence[Sequence[str]], lines: Sequence[int]
) -> tuple[int, int, np.ndarray]:
    """The range of the columns with times, and each row's begin and end in seconds.

    Each layout that ELAN can write is tried, and exactly one must fit all rows.
    """
    is_time = [all(map(_TIME.fullmatch, column)) for column in columns]
    numbers = [np.array([_number(cell) for cell in column]) for column in columns]
    layouts = []
    for kinds, first, formats in product((3, 2), range(1 if headings else 3), range(1, 5)):
        stop = first + kinds * formats
        # A value may be a number, but then it has no description after it.
        if sum(is_time[first:stop]) < stop - first or any(is_time[stop:-1][:1]):
            continue
        begin, end, *duration = numbers[first:stop:formats]
        adds_up = all(np.allclose(end - begin, one, rtol=0, atol=0.002) for one in duration)
        if adds_up and (begin <= end).all() and (begin < end).any():
            layouts.append((kinds, first, formats, stop))
    layouts = [one for one in layouts if one[0] == layouts[0][0]]  # a duration settles it
    if len(layouts) != 1 or (headings and re.match("Dur|Dau", headings[layouts[0][2]])):
        odd = [
            f" (line {line} has {cell!r})"
            for column in columns
            if sum(map(bool, map(_TIME.fullmatch, column))) >= len(column) / 2
            for line, cell in zip(lines, column, strict=True)
            if not _TIME.fullmatch(cell)
        ]
        raise SigndetError(
            f"{path}: does not have a begin and an end time in each row{some(odd[:1])}. {_REMEDY}"
        )

    _, first, formats, stop = layouts[0]
    stretches = np.column_stack([numbers[first], numbers[first + formats]])
    is_whole = all(map(str.isdecimal, (*columns[first], *columns[first + formats])))
    if not is_whole or (headings and "ss.ms" in headings[0]):
        return first, stop, stretches
    if not headings and (first == 0 or np.median(np.diff(stretches)) < _SHORTEST_MS):
        raise SigndetError(
            f"{path}: its times are whole numbers, which may be milliseconds, frames or seconds. "
            f"Write seconds as 12.0. Or: {_REMEDY}"
        )
    return first, stop, stretches / 1000


def _number(cell: str) -> float:
    if not (time := _SECONDS.fullmatch(cell)):
        return np.nan
    return 3600 * float(time[1] or 0) + 60 * float(time[2] or 0) + float(time[3].replace(",", "."))
