"""A signer-independent split of anybody's table: drawn afresh, or made by repairing its own.

The signers form groups, and each group goes to a bin, which is a partition or a fold. The result
is the user's own rows, with the new split filled in.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import first_of_group, same_footage
from signdet.core.text import columns, percent
from signdet.formats import stm
from signdet.formats.columns import PARTITIONS
from signdet.formats.tables import Table, column_key, write_table
from signdet.splits.audit import Item
from signdet.splits.balance import REACHED, balance, worst_miss
from signdet.splits.base import partition_of_fold
from signdet.system.files import File
from signdet.tables.published import JSON_SUFFIXES
from signdet.tables.recording_table import SIGNER_ID, RecordingTable, value_key, values_outside

log = logging.getLogger(__name__)

_MOST_STRATA = 200


class Bin(NamedTuple):
    title: str
    partition: str
    share: float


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
        refuse_other_than_csv(Path(path))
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


def refuse_other_than_csv(out: Path) -> None:
    if out.suffix.lower() in (*JSON_SUFFIXES, stm.SUFFIX):
        raise SigndetError(f"{out}: a split is written as CSV. End the name in .csv.")


class Splitter:
    """Splits the rows whose signer is known. A repair also leaves out those without a partition.

    `items` has those rows by their number. `group_of` and `sizes` have an entry for each of them.
    """

    def __init__(
        self,
        source: RecordingTable,
        ratios: Sequence[float] | None,
        folds: int | None,
        repair: bool,
    ) -> None:
        self.source, self.folds, self.keep_shares = source, folds, repair and ratios is None
        candidates = {n: i for n, i in enumerate(source.items) if i.partition or not repair}
        self.items = {n: item for n, item in candidates.items() if item.signer is not None}
        self.unknown = len(candidates) - len(self.items)
        items = list(self.items.values())
        self.groups = _signer_groups(source, items)
        number_of = {who: number for number, own in enumerate(self.groups) for who in own}
        self.group_of = np.array([number_of[str(item.signer)] for item in items], int)
        self.people = np.array([len(own) for own in self.groups], int)

        self.sizes = np.full(len(items), 1000.0)
        if source.timed:  # whole milliseconds add up to the same in any order of rows
            self.sizes = np.round([1000 * (own[1] - own[0]) for i in items if (own := i.stretch)])
        if items and not self.sizes.sum() > 0:
            raise SigndetError(
                f"{source.origin}: all its times are 0. Give the seconds, or drop the column."
            )
        self.bins = self._existing_bins() if self.keep_shares else _asked_bins(ratios, folds)
        if len(self.groups) < len(self.bins):
            cause = " and ".join(source.together) or "shared footage"
            tied = f", which {cause} ties into {len(self.groups)} group(s)"
            raise SigndetError(
                f"{source.origin}: has {len(number_of)} known signer(s)"
                f"{tied if len(self.groups) < len(number_of) else ''}: too few for {len(self.bins)}"
                " partitions or folds without overlap. Add signers, or ask for fewer parts."
            )
        self.shares = [own.share for own in self.bins]
        self.group_shares = np.bincount(self.group_of, self.sizes) / self.sizes.sum()
        self.labels = self._groups_by_label() if source.names.label else {}

    def drawn(self, seed: int) -> TableSplit:
        column = self.source.names.stratify
        values = [value_key(self.source.rows[number][column]) for number in self.items]
        stratum = {value: index for index, value in enumerate(sorted(set(values)))}
        if len(stratum) > _MOST_STRATA:
            raise SigndetError(
                f"{self.source.origin}: '{column}' has {len(stratum)} values, past the limit of "
                f"{_MOST_STRATA} for --stratify. To keep each in train, give it as --label-column."
            )
        seconds = np.zeros((len(self.groups), len(stratum)))
        np.add.at(seconds, (self.group_of, np.array([stratum[v] for v in values])), self.sizes)
        bin_of = balance(seconds, self.people, self.shares, seed)

        trains = [self._train_bins(test_fold) for test_fold in range(self.folds or 1)]
        if any(self._lacking(bin_of, train) for train in trains):
            bin_of = self._with_every_label(bin_of, trains)
        for test_fold, train in enumerate(trains):
            if lacking := self._lacking(bin_of, train):
                log.warning(
                    "When fold %d is tested, train lacks %d label(s) that too few signers have: %s",
                    *(test_fold, len(lacking), some(lacking, 20)),
                )
        return self._result(bin_of)

    def repaired(self) -> TableSplit:
        """The split in which the fewest rows change their partition."""
        from signdet.splits.solver import Cover, cheapest_bins

        before = np.array([item.partition for item in self.items.values()])
        moving = [np.bincount(self.group_of, before != own.partition) for own in self.bins]
        costs = np.column_stack(moving)
        # With few signers, holding a share to the point would move people who overlap with nobody.
        leeway = 1 / len(self.groups) if self.keep_shares else 0
        slack = [max(0.999 * REACHED, min(leeway, share / 2)) for share in self.shares]
        covers = {Cover(own, self._train_bins()) for own in self.labels.values()}
        bin_of = cheapest_bins(costs, self.group_shares, self.shares, slack, covers)
        if bin_of is None:  # only labels can stand in the way, since there are enough groups
            raise self._cannot_keep_labels()
        return self._result(bin_of, moved=int(costs[np.arange(len(costs)), bin_of].sum()))

    def _existing_bins(self) -> list[Bin]:
        names = [name for name in PARTITIONS if name in self.source.partitions]
        if len(names) < 2:
            raise SigndetError(
                f"{self.source.origin}: has fewer than two partitions, so there is no split to "
                "repair. Leave out --repair to make one."
            )
        before = np.array([item.partition for item in self.items.values()], str)
        return [Bin(name, name, self._share_of(before == name)) for name in names]

    def _share_of(self, chosen: np.ndarray) -> float:
        return float(self.sizes[chosen].sum() / max(self.sizes.sum(), 1))

    def _train_bins(self, test_fold: int = 0) -> tuple[int, ...]:
        numbers = range(len(self.bins))
        return tuple(b for b in numbers if self.bins[b - test_fold].partition == "train")

    def _groups_by_label(self) -> dict[str, tuple[int, ...]]:
        """The labels that train must have, each in one spelling, with the groups that have it."""
        if not self._train_bins():
            raise SigndetError("--label-column keeps labels in train, but this split has no train.")
        cells = [row[self.source.names.label] for row in self.source.rows]
        usable = [cells[number] for number in self.items]
        if lost := values_outside(cells, usable):
            log.warning(
                "Train lacks %d label(s), whose rows have no known signer or no partition: %s",
                *(len(lost), some(lost, 20)),
            )
        spelling: dict[str, str] = {}
        groups = defaultdict(set)
        for label, group in sorted(set(zip(usable, self.group_of.tolist(), strict=True))):
            if label:
                groups[spelling.setdefault(value_key(label), label)].add(group)
        return {label: tuple(sorted(own)) for label, own in groups.items()}

    def _lacking(self, bin_of: np.ndarray, train: Sequence[int]) -> list[str]:
        trained = set(np.flatnonzero(np.isin(bin_of, train)).tolist())
        return [label for label, own in self.labels.items() if trained.isdisjoint(own)]

    def _with_every_label(self, dealt: np.ndarray, trains: list[tuple[int, ...]]) -> np.ndarray:
        """The split nearest to `dealt` with every label in all `trains`, or else in the first."""
        from signdet.splits.solver import Cover, cheapest_bins

        sizes, shares = self.group_shares, self.shares
        slack = max(worst_miss(sizes, dealt, shares), REACHED / 2)
        costs = 1 - np.identity(len(shares))[dealt]  # moving a group costs 1
        first = {Cover(own, trains[0]) for own in self.labels.values()}
        # A label can be in train whichever fold is tested only if it has this many groups.
        fewest = 3 if len(trains) == 3 else 2
        common = [own for own in self.labels.values() if len(own) >= fewest]
        every = first | {Cover(own, train) for own in common for train in trains}
        for covers in [every] if every == first else [every, first]:
            found = cheapest_bins(costs, sizes, shares, [slack] * len(shares), covers)
            if found is not None:
                if worst_miss(sizes, found, shares) > max(slack, REACHED) + 1e-5:
                    rarest = self._rarest_labels()
                    log.warning("Every label is in train, at a cost to the ratios. %s.", rarest)
                return found
        raise self._cannot_keep_labels()

    def _rarest_labels(self) -> str:
        """Names the labels with the fewest signers, since those tie their signers to train."""
        fewest = min(map(len, self.labels.values()))
        rare = [
            f"{label!r} ({some((' with '.join(self.groups[group]) for group in own), 3)})"
            for label, own in self.labels.items()
            if len(own) == fewest
        ]
        return f"{len(rare)} label(s) have only {fewest} signer(s): {some(rare, 10)}"

    def _cannot_keep_labels(self) -> SigndetError:
        return SigndetError(
            f"{self.source.origin}: train cannot have every label, because no signer would be left "
            f"for some other partition. {self._rarest_labels()}. Add signers for these labels, "
            "delete their rows, or leave out --label-column."
        )

    def _result(self, bin_of: np.ndarray, moved: int | None = None) -> TableSplit:
        source, of_row, sizes = self.source, bin_of[self.group_of], {}
        for b, own in enumerate(self.bins):
            rows, signers = int((of_row == b).sum()), int(self.people[bin_of == b].sum())
            sizes[own.title] = BinSize(rows, signers, self._share_of(of_row == b), own.share)

        partitions, folds = [""] * len(source.rows), [""] * len(source.rows)
        for number, b in zip(self.items, of_row.tolist(), strict=True):
            partitions[number], folds[number] = self.bins[b].partition, str(b)
        column = "split" if source.flag_columns else source.names.split
        new_cells = {column: partitions} | ({"fold": folds} if self.folds else {})
        header, cells = _filled_in(source, new_cells)
        return TableSplit(header, cells, sizes, self.unknown, source.timed, moved, self.keep_shares)


def _asked_bins(ratios: Sequence[float] | None, folds: int | None) -> list[Bin]:
    if folds is not None:
        names = ["test", "train"] if folds == 2 else map(partition_of_fold, range(folds))
        return [Bin(f"fold {index}", name, 1 / folds) for index, name in enumerate(names)]
    ratios = (60, 20, 20) if ratios is None else ratios
    three = [ratios[0], 0, ratios[1]] if len(ratios) == 2 else list(ratios)
    if len(three) != 3 or not all(0 <= r < inf for r in three) or sum(r > 0 for r in three) < 2:
        raise SigndetError(
            f"The ratios are {list(ratios)}. Give them for train, dev and test, such as 60 20 20."
        )
    pairs = zip(PARTITIONS, three, strict=True)
    return [Bin(name, name, ratio / sum(three)) for name, ratio in pairs if ratio > 0]


def _signer_groups(source: RecordingTable, items: Sequence[Item]) -> list[list[str]]:
    """The signers who must stay together, in a fixed order."""
    groups = defaultdict(list)
    people = sorted({str(item.signer) for item in items})
    for person, first in first_of_group(people, _ties(source, items)).items():
        groups[first].append(person)
    return list(groups.values())


def _ties(source: RecordingTable, items: Sequence[Item]) -> Iterator[tuple[str, str]]:
    """Pairs of signers whose rows share a value of `together`, or time of the same footage."""
    first_with: dict[tuple[str, str], str] = {}
    for item in items:
        for value in item.together:
            yield str(item.signer), first_with.setdefault(value, str(item.signer))

    first, shown = same_footage(source.footage), [item for item in items if item.footage]
    latest_end: dict[str, tuple[float, str]] = {}  # so far in each footage, with its signer
    for (start, end), footage, signer in sorted(
        (item.stretch or (0.0, inf), first[item.recording], str(item.signer)) for item in shown
    ):
        earlier_end, earlier_signer = latest_end.get(footage, (0.0, signer))
        if start < earlier_end:
            yield signer, earlier_signer
        latest_end[footage] = max((earlier_end, earlier_signer), (end, signer))


def _filled_in(
    source: RecordingTable, new_cells: Mapping[str, list[str]]
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of all the source's files, joined by the columns' names.

    `new_cells` has a cell for each row, for the columns that are to be set or added.
    """
    titles: dict[str, str] = {}  # by the column's key
    keys: dict[Table, list[str]] = {}
    for table in dict.fromkeys([*source.tables, *(row.table for row in source.rows)]):
        names = _column_names(table, source)
        # A column without a name joins no other, so it gets a key of its own.
        keys[table] = [column_key(name) or f" {len(keys)} {n}" for n, name in enumerate(names)]
        titles |= {k: name for k, name in zip(keys[table], names, strict=True) if k not in titles}
    cells = {key: [""] * len(source.rows) for key in titles}
    for number, row in enumerate(source.rows):
        for key, cell in zip(keys[row.table], row.cells, strict=True):
            cells[key][number] = cell

    if source.signers_from_elsewhere:
        _replace_signers(titles, cells, source)
    main = source.tables[0]
    for column in source.flag_columns:  # a program that still reads them must not get the old split
        key = keys[main][main.columns[column]]
        titles[key] = f"original_{titles[key]}"
    for column, own in new_cells.items():  # the main table may have the column by its number
        cells[keys[main][main.columns[column]] if column in main else column] = own
    rows = [list(row) for row in zip(*cells.values(), strict=True)]
    return [titles.get(key, key) for key in cells], rows


def _column_names(table: Table, source: RecordingTable) -> list[str]:
    """Columns without a header are named as in the main table, or else for their role."""
    if table.has_header:
        return table.header
    names, main = [f"column {number}" for number in table.header], source.tables[0]
    for role, column in source.names._asdict().items():
        if column in table and role != "stratify":
            named = main.has_header and column in main
            names[table.columns[column]] = main.header[main.columns[column]] if named else role
    return names


def _replace_signers(
    titles: dict[str, str], cells: dict[str, list[str]], source: RecordingTable
) -> None:
    """Write the ids that the split was made by into every column that names the signer.

    A column that said something else is kept as `original_NAME`.
    """
    signers = [item.signer or "" for item in source.items]
    names = {"signer", source.names.signer}
    if names.isdisjoint(cells):
        cells["signer"] = signers
    for key in [key for key in cells if key in names or SIGNER_ID.fullmatch(key)]:
        before, cells[key] = cells[key], signers
        if any(old and old != new for old, new in zip(before, signers, strict=True)):
            endings = chain([""], (f"_{number}" for number in count(2)))
            choices = (f"original_{titles[key]}{ending}" for ending in endings)
            title = next(choice for choice in choices if column_key(choice) not in cells)
            titles[column_key(title)], cells[column_key(title)] = title, before
