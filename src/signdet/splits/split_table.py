"""`signdet split`: a signer-independent split of anybody's table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge

from signdet.core.errors import SigndetError
from signdet.core.footage import first_of_group, same_footage
from signdet.core.validation import Natural, check_arguments
from signdet.formats.columns import PARTITIONS
from signdet.formats.tables import Row, column_key, write_table
from signdet.splits.any_table import Columns, RecordingTable
from signdet.splits.balance import balance
from signdet.splits.base import partition_of_fold
from signdet.system.files import File

_MOST_STRATA = 200


@dataclass(frozen=True)
class Share:
    """What a partition or a fold received."""

    rows: int
    signers: int
    reached: float  # its share of the time, or of the rows where the table has no times
    wanted: float


@dataclass(frozen=True)
class TableSplit:
    header: list[str]
    rows: list[list[str]]  # the input's, in its order, with `split` and perhaps `fold` set
    shares: Mapping[str, Share]
    unknown: int  # rows without a signer; their `split` is empty
    timed: bool

    def write(self, path: File) -> None:
        write_table(Path(path), self.header, self.rows)


def split_table(
    table: File,
    *,
    ratios: Sequence[float] = (60, 20, 20),
    seed: Natural = 0,
    stratify: str | None = None,
    folds: Annotated[int, Ge(2)] | None = None,
    together: Sequence[str] = (),
    signers: File | None = None,
    columns: Mapping[str, str] | None = None,
) -> TableSplit:
    """Give each signer's rows to one partition, balanced by time and by number of signers.

    `ratios` are for train, dev and test; two are for train and test. `stratify` names a column to
    balance too, `together` columns whose values stay in one partition. With `folds`, a column
    `fold` is added, and `split` has fold 0 as test and fold 1 as dev.
    """
    check_arguments(split_table, {"seed": seed, "folds": folds})
    names, together = Columns(**(columns or {})), [column_key(column) for column in together]
    strata = [column_key(stratify)] if stratify else []
    source = RecordingTable(
        Path(table), names, Path(signers) if signers else None, together + strata
    )
    bins = _bins(ratios, folds)
    owners = [source.signer_of[row[names.recording]] for row in source.rows]
    known = [index for index, owner in enumerate(owners) if owner is not None]
    people = sorted({owner for owner in owners if owner is not None})
    number = {person: index for index, person in enumerate(people)}
    person_of = np.array([number[owner] for owner in owners if owner is not None], dtype=int)
    group_of = _groups(source, owners, people, together)
    count = len(set(group_of.tolist()))
    if count < len(bins):
        cause = " and ".join(together) or "shared footage"
        tied = f", which {cause} ties into {count} group(s)" if count < len(people) else ""
        raise SigndetError(
            f"{table}: has {len(people)} known signer(s){tied}: too few for {len(bins)} partitions "
            "or folds without overlap. Add signers, or ask for fewer parts."
        )

    stretches = (source.stretch(source.rows[index]) or (0.0, 1.0) for index in known)
    # Whole milliseconds add up to the same in any order of rows.
    sizes = np.round([1000 * (end - start) for start, end in stretches])
    if not sizes.sum() > 0:
        raise SigndetError(f"{table}: all its times are 0. Give the seconds, or drop the column.")
    values = [source.rows[index][strata[0]].casefold() if strata else "" for index in known]
    stratum = {value: index for index, value in enumerate(sorted(set(values)))}
    if len(stratum) > _MOST_STRATA:
        raise SigndetError(
            f"{table}: '{stratify}' has {len(stratum)} values, past the limit of {_MOST_STRATA}. "
            "Stratify by a coarser column."
        )
    by_stratum = np.zeros((count, len(stratum)))
    np.add.at(by_stratum, (group_of[person_of], [stratum[value] for value in values]), sizes)
    wanted = [share for _, _, share in bins]
    dealt = balance(by_stratum.sum(axis=1), np.bincount(group_of), by_stratum, wanted, seed)
    bin_of = dealt[group_of[person_of]]

    shares = {
        title: Share(
            int(np.count_nonzero(bin_of == index)),
            int(np.count_nonzero(dealt[group_of] == index)),
            float(sizes[bin_of == index].sum() / sizes.sum()),
            share,
        )
        for index, (title, _, share) in enumerate(bins)
    }
    assigned = dict(zip(known, bin_of.tolist(), strict=True))
    added = {names.split: [partition for _, partition, _ in bins]}
    if folds is not None:
        added["fold"] = [str(index) for index in range(folds)]
    header, rows = list(source.table.header), [row.cells for row in source.rows]
    for column, texts in added.items():
        position = source.table.columns.get(column, len(header))
        header[position : position + 1] = header[position : position + 1] or [column]
        for index, cells in enumerate(rows):
            cells[position : position + 1] = [texts[assigned[index]] if index in assigned else ""]
    return TableSplit(header, rows, shares, len(rows) - len(known), source.timed)


def _bins(ratios: Sequence[float], folds: int | None) -> list[tuple[str, str, float]]:
    """The title, the partition and the share of each part to fill."""
    if folds is not None:
        names = ["test", "train"]
        if folds > 2:
            names = list(map(partition_of_fold, range(folds)))
        return [(f"fold {index}", name, 1 / folds) for index, name in enumerate(names)]
    three = [ratios[0], 0, ratios[1]] if len(ratios) == 2 else list(ratios)
    if len(three) != 3 or not all(0 <= r < inf for r in three) or sum(r > 0 for r in three) < 2:
        raise SigndetError(
            f"The ratios are {list(ratios)}. Give them for train, dev and test, such as 60 20 20."
        )
    return [
        (name, name, r / sum(three)) for name, r in zip(PARTITIONS, three, strict=True) if r > 0
    ]


def _groups(
    source: RecordingTable,
    owners: Sequence[str | None],
    people: list[str],
    together: Sequence[str],
) -> np.ndarray:
    """A group for each signer. Those who share footage or a value of `together` are joined."""
    known = [(row, owner) for row, owner in zip(source.rows, owners, strict=True) if owner]
    first_with: dict[tuple[str, str], str] = {}
    ties = [
        (owner, first_with.setdefault(value, owner))
        for row, owner in (known if together else ())
        for value in source.groups(row, together)
    ]
    first = first_of_group(people, ties + _sharing_footage(source, known))
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(first[person], len(numbers)) for person in people], int)


def _sharing_footage(
    source: RecordingTable, rows: Sequence[tuple[Row, str]]
) -> list[tuple[str, str]]:
    """Pairs of signers whose rows cover the same time of the same footage."""
    if not source.footage:
        return []
    first, ties = same_footage(source.footage), []
    furthest: dict[str, tuple[float, str]] = {}
    for (start, end), footage, owner in sorted(
        (source.stretch(row) or (0.0, inf), first[row[source.names.recording]], owner)
        for row, owner in rows
    ):
        reach, earlier = furthest.get(footage, (0.0, owner))
        if start < reach:
            ties.append((owner, earlier))
        furthest[footage] = max((reach, earlier), (end, owner))
    return ties
