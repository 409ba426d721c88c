"""ELAN's tab-delimited text, which it can also write with commas.

A row is [tier] [participant] times value [description]; or, below a header, times and a
column for each tier. The times are the begin, the end and perhaps the duration, each in every
format that the user ticked. Without a header, only their values tell the columns apart.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from pathlib import Path

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_EAF_BYTES, MAX_LINE_BYTES
from signdet.formats.elan import Annotation, MediaLink, Tier, Transcript
from signdet.formats.tables import clean, open_text

SUFFIXES = (".txt", ".tsv", ".csv")
_TIME = re.compile(r"\d+([:;]\d\d)*([.,]\d+)?")
_SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+[.,]\d+|(?<!:)\d+)")  # not hh:mm:ss:frame
_TIME_HEADING = re.compile(r".+ - (hh:mm:ss\.ms|ss\.mse[ck]|mse[ck]|PAL.*|NTSC.*)")  # any language
_MEDIA = re.compile(r"#(.*) -- offset: (-?\d+).*")
_EAF = re.compile(r".*\.eaf", re.IGNORECASE)
_ANNOTATION_ID = re.compile(r"\s*\[a\d+]$")  # after each value in "sliced" output
_SHORTEST_MS = 100  # if most annotations are shorter, whole numbers are frames or seconds
_REMEDY = "Export it from ELAN with begin and end times as hh:mm:ss.ms, or give the .eaf file."
Rows = dict[int, list[str]]  # the cells of each line, by its number


def is_export(path: Path) -> bool:
    """Unlike a table, it begins with times, or with one of ELAN's header lines."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with open_text(path, max_lines=None) as file:
        first = re.split(r"[\r\n]", file.read(MAX_LINE_BYTES).lstrip("\r\n "), maxsplit=1)[0]
    if not any(cells := _cells(first)):
        return not first and path.suffix.lower() == ".txt"  # no annotation was exported
    is_header = any(form.fullmatch(cells[0]) for form in (_TIME_HEADING, _MEDIA, _EAF))
    return is_header or (_count_times(cells) > 1 and ("\t" in first or '"' in first))


def read_export(path: Path) -> Transcript:
    if path.stat().st_size > MAX_EAF_BYTES:
        raise SigndetError(f"{path}: is past the limit of {MAX_EAF_BYTES >> 20} MiB. Divide it.")
    with open_text(path, max_lines=None) as file:
        lines = {n: cells for n, line in enumerate(file, start=1) if any(cells := _cells(line))}
    header, media, rows = [], [], {}
    for line, cells in lines.items():
        if any(map(_EAF.fullmatch, cells)):
            raise SigndetError(
                f"{path}: is an export of multiple files. Give the folder with the .eaf files, or "
                "export each file alone."
            )
        if link := _MEDIA.fullmatch(cells[0]):
            if int(link[2]):
                raise SigndetError(
                    f"{path}, line {line}: its video has an offset in ELAN, and an export does "
                    "not say whether that was added to its times. Give the .eaf file."
                )
            media.append(MediaLink(link[1], "", 0, ""))
        elif _TIME_HEADING.fullmatch(cells[0]):
            header = cells
        else:
            rows[line] = cells
    return Transcript(path, _tiers(path, header, rows) if rows else {}, tuple(media))


def _count_times(cells: Sequence[str]) -> int:
    return sum(bool(_TIME.fullmatch(cell)) for cell in cells)


def _cells(line: str) -> list[str]:
    """Between tabs ELAN quotes nothing, so a quotation mark there joins no cells."""
    if "\t" in line:
        return [re.sub(r'^"(.*)"$', r"\1", clean(cell)) for cell in line.split("\t")]
    return [clean(cell) for cell in next(csv.reader([line[: csv.field_size_limit()]]), [])]


def _tiers(path: Path, header: Sequence[str], rows: Rows) -> dict[str, Tier]:
    times, stretches = _times(path, list(takewhile(_TIME_HEADING.fullmatch, header)), rows)
    notes: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for (line, cells), (start, end) in zip(rows.items(), stretches.tolist(), strict=True):
        name, participant, *_ = [*cells[: times.start], "", ""]
        names = header[times.stop :] or [name]
        texts = [_ANNOTATION_ID.sub("", cell) for cell in cells[times.stop :]]
        values = list(zip(names, texts or [""], strict=False))
        filled = [(tier, value) for tier, value in values if value]
        if len(names) > 1 and not filled:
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


def _times(path: Path, headings: Sequence[str], rows: Rows) -> tuple[range, np.ndarray]:
    """The columns of the begin, the end and any duration; and each row's stretch in seconds."""
    columns = list(zip_longest(*rows.values(), fillvalue=""))
    if headings:
        formats = len({heading.rpartition(" - ")[2] for heading in headings})
        layout = range(0, len(headings), formats)
        has_end = len(layout) > 1 and not headings[formats].startswith(("Du", "Dauer"))
        layouts = [layout] if has_end and _fits(layout, columns[: layout.stop]) else []
    else:
        layouts = _fitting_layouts(columns, 3) or _fitting_layouts(columns, 2)
    if len(layouts) != 1:
        line = min(rows, key=lambda line: _count_times(rows[line]))
        raise SigndetError(f"{path}, line {line}: does not show a begin and an end time. {_REMEDY}")

    layout = layouts[0]
    begins, ends = columns[layout[0]], columns[layout[1]]
    stretches = np.column_stack([_numbers(begins), _numbers(ends)])
    if not all(map(str.isdecimal, begins + ends)) or (headings and "ss.ms" in headings[0]):
        return layout, stretches
    # Other software counts frames, but writes no tier with a participant or a duration.
    is_elans = layout.start == 2 or (layout.start == 1 and len(layout) == 3)
    if not (headings or (is_elans and np.median(np.diff(stretches)) >= _SHORTEST_MS)):
        raise SigndetError(
            f"{path}: its times are whole numbers, which may be milliseconds, frames or seconds. "
            f"Write seconds as 12.0. Or: {_REMEDY}"
        )
    return layout, stretches / 1000


def _fitting_layouts(columns: Sequence[Sequence[str]], count: int) -> list[range]:
    """Up to two columns come before the `count` times, each of which is in up to four formats."""
    layouts = (range(n, n + count * step, step) for n in range(3) for step in range(1, 5))
    return [layout for layout in layouts if _fits(layout, columns)]


def _fits(layout: range, columns: Sequence[Sequence[str]]) -> bool:
    are_times = takewhile(lambda own: all(map(_TIME.fullmatch, own)), columns[layout.start :])
    stop = layout.start + len(list(are_times))
    # The value may look like a time too, but then it is the last column.
    if stop != layout.stop and not stop == layout.stop + 1 == len(columns):
        return False
    begin, end, *duration = (_numbers(columns[index]) for index in layout)
    adds_up = all(np.allclose(end - begin, one, rtol=0, atol=0.002) for one in duration)
    return bool(adds_up and (begin <= end).all() and (begin < end).any())


def _numbers(column: Sequence[str]) -> np.ndarray:
    """Clock times become seconds, and those that count frames NaN."""
    times = (_SECONDS.fullmatch(cell.replace(",", ".")) for cell in column)
    parts = [time.groups("0") if time else ["nan"] * 3 for time in times]
    return np.array(parts, dtype=float) @ [3600, 60, 1]
