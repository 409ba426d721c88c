"""`signdet split`: a signer-independent split of anybody's table, fresh or by repair."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge

from signdet.core.errors import SigndetError, some
from signdet.core.footage import first_of_group, same_footage
from signdet.core.validation import Natural, check_arguments
from signdet.formats.columns import PARTITIONS
from signdet.formats.tables import Table, column_key, write_table
from signdet.splits.balance import REACHED, balance, worst_miss
from signdet.splits.base import partition_of_fold
from signdet.system.files import File
from signdet.tables.labels import LabelGroups, labels_outside
from signdet.tables.published import SUFFIXES
from signdet.tables.recording_table import Reading, RecordingTable, named_columns

log = logging.getLogger(__name__)


class SignerGroups:
    """Signers who share footage or a value of `together` are one group.

    Of the `candidates`, `rows` are those with a known signer; `of_row` and `sizes` follow them.
    """

    def __init__(self, source: RecordingTable, candidates: Sequence[int], parts: int) -> None:
        everyone = [source.signer_of[name] for name in source.recordings]
        owners = {index: owner for index in candidates if (owner := everyone[index]) is not None}
        people = sorted(set(owners.values()))
        first = first_of_group(people, _together(source, owners) + _sharing_footage(source, owners))
        self.members: dict[str, list[str]] = {}
        for person in people:
            self.members.setdefault(first[person], []).append(person)
        if len(self.members) < parts:
            cause = " and ".join(source.together) or "shared footage"
            tied = f", which {cause} ties into {len(self.members)} group(s)"
            raise SigndetError(
                f"{source.origin}: has {len(people)} known signer(s)"
                f"{tied if len(self.members) < len(people) else ''}: too few for {parts} "
                "partitions or folds without overlap. Add signers, or ask for fewer parts."
            )
        number = {who: index for index, own in enumerate(self.members.values()) for who in own}
        self.rows = list(owners)
        self.of_row = np.array([number[owner] for owner in owners.values()], int)
        self.people = np.array([len(own) for own in self.members.values()])

        times = [source.stretches[index] for index in self.rows] if source.timed else []
        # Whole milliseconds add up to the same in any order of rows.
        lengths = [1000 * (own[1] - own[0]) for own in times if own] or [1000] * len(self.rows)
        self.sizes = np.round(lengths)
        if not self.sizes.sum() > 0:
            raise SigndetError(
                f"{source.origin}: all its times are 0. Give the seconds, or drop the column."
            )

    @property
    def names(self) -> list[str]:
        return [" with ".join(own) for own in self.members.values()]

    @property
    def shares(self) -> np.ndarray:
        return np.asarray(np.bincount(self.of_row, self.sizes) / self.sizes.sum())

    def tally(self, values: Sequence[int], count: int, weights: np.ndarray | int) -> np.ndarray:
        """For each group and each of `count` values, the weight of its rows with that value."""
        sums = np.zeros((len(self.members), count))
        np.add.at(sums, (self.of_row, np.asarray(values)), weights)
        return sums


def _together(source: RecordingTable, owners: dict[int, str]) -> list[tuple[str, str]]:
    first_with: dict[tuple[str, str], str] = {}
    return [
        (owner, first_with.setdefault(value, owner))
        for index, owner in (owners.items() if source.together else ())
        for value in source.groups(source.rows[index])
    ]


def _sharing_footage(source: RecordingTable, owners: dict[int, str]) -> list[tuple[str, str]]:
    """Pairs of signers whose rows cover the same time of the same footage."""
    if not source.footage:
        return []
    first, ties = same_footage(source.footage), []
    furthest: dict[str, tuple[float, str]] = {}
    for (start, end), footage, owner in sorted(
        (source.stretches[index] or (0.0, inf), first.get(name, name), owner)
        for index, owner in owners.items()
        for name in [source.recordings[index]]
    ):
        reach, earlier = furthest.get(footage, (0.0, owner))
        if start < reach:
            ties.append((owner, earlier))
        furthest[footage] = max((reach, earlier), (end, owner))
    return ties


class Part(NamedTuple):
    title: str
    partition: str
    share: float


def asked_parts(ratios: Sequence[float], folds: int | None) -> list[Part]:
    if folds is not None:
        names = ["test", "train"]
        if folds > 2:
            names = list(map(partition_of_fold, range(folds)))
        return [Part(f"fold {index}", name, 1 / folds) for index, name in enumerate(names)]
    three = [ratios[0], 0, ratios[1]] if len(ratios) == 2 else list(ratios)
    if len(three) != 3 or not all(0 <= r < inf for r in three) or sum(r > 0 for r in three) < 2:
        raise SigndetError(
            f"The ratios are {list(ratios)}. Give them for train, dev and test, such as 60 20 20."
        )
    return [
        Part(name, name, r / sum(three)) for name, r in zip(PARTITIONS, three, strict=True) if r > 0
    ]


def existing_parts(source: RecordingTable, groups: SignerGroups) -> list[Part]:
    names = [name for name in PARTITIONS if name in source.partitions]
    if len(names) < 2:
        raise SigndetError(
            f"{source.origin}: has fewer than two partitions, so there is no split to repair. "
            "Leave out --repair to make one."
        )
    numbers = [names.index(str(source.partitions[index])) for index in groups.rows]
    shares = np.bincount(numbers, groups.sizes, len(names)) / groups.sizes.sum()
    return [Part(name, name, share) for name, share in zip(names, shares.tolist(), strict=True)]


def train_bins(parts: Sequence[Part], turn: int = 0) -> list[int]:
    """The bins of train, when fold `turn` is the test set."""
    return [b for b in range(len(parts)) if parts[(b - turn) % len(parts)].partition == "train"]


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


_MOST_STRATA = 200


def balanced(
    source: RecordingTable, groups: SignerGroups, parts: list[Part], seed: int
) -> np.ndarray:
    column = column_key(source.reading.stratify or "")
    values = [source.rows[index][column].casefold() for index in groups.rows]
    stratum = {value: index for index, value in enumerate(sorted(set(values)))}
    if len(stratum) > _MOST_STRATA:
        raise SigndetError(
            f"{source.origin}: '{column}' has {len(stratum)} values, past the limit of "
            f"{_MOST_STRATA} for --stratify. To keep each in train, give it as --label-column."
        )
    strata = groups.tally([stratum[value] for value in values], len(stratum), groups.sizes)
    return balance(strata.sum(axis=1), groups.people, strata, [p.share for p in parts], seed)


def with_every_label(
    source: RecordingTable,
    groups: SignerGroups,
    parts: list[Part],
    labels: LabelGroups,
    dealt: np.ndarray,
    folds: int | None,
) -> np.ndarray:
    """The split nearest to `dealt` that has every label in train, in each turn of the folds."""
    trains = [train_bins(parts, turn) for turn in range(folds or 1)]
    if not any(labels.lacking(dealt, train) for train in trains):
        return dealt
    from signdet.tables.cheapest import cheapest_bins  # scipy takes long to load

    shares = [part.share for part in parts]
    slack = max(worst_miss(groups.shares, dealt, shares), REACHED / 2)
    costs = np.ones((len(dealt), len(parts)))
    costs[np.arange(len(dealt)), dealt] = 0
    first = labels.covers(trains[0])
    # Of three folds only one is train, and so a label needs three signers to be in every turn.
    every = first.union(*(labels.covers(own, 3 if folds == 3 else 2) for own in trains))
    for covers in [every] if every == first else [every, first]:
        found = cheapest_bins(costs, groups.shares, shares, [slack] * len(parts), covers, gap=0.25)
        if found is not None:
            break
    else:
        raise labels.impossible(source.origin, groups.names)
    if worst_miss(groups.shares, found, shares) > max(slack, REACHED) + 1e-5:
        log.warning(
            "Every label is in train, at a cost to the ratios. %s.", labels.rarest(groups.names)
        )
    for turn, train in enumerate(trains):
        if lacking := labels.lacking(found, train):
            log.warning(
                "When fold %d is tested, train lacks %d label(s) that too few signers have: %s",
                *(turn, len(lacking), some(lacking, 20)),
            )
    return found


def repaired(
    source: RecordingTable,
    groups: SignerGroups,
    parts: list[Part],
    labels: LabelGroups | None,
    keep_shares: bool,
) -> tuple[np.ndarray, int]:
    """With the number of rows that move."""
    from signdet.tables.cheapest import cheapest_bins  # scipy takes long to load

    before = [PARTITIONS.index(str(source.partitions[index])) for index in groups.rows]
    rows = groups.tally(before, len(PARTITIONS), 1)
    costs = rows.sum(axis=1)[:, None] - rows[:, [PARTITIONS.index(p.partition) for p in parts]]
    # With few signers, holding a share to the point would move people who overlap with nobody.
    leeway = 1 / len(costs) if keep_shares else 0
    slack = [max(0.999 * REACHED, min(leeway, part.share / 2)) for part in parts]
    covers = labels.covers(train_bins(parts)) if labels else set()
    found = cheapest_bins(costs, groups.shares, [p.share for p in parts], slack, covers, gap=0)
    if found is None:
        assert labels  # without them, any groups can fill the partitions
        raise labels.impossible(source.origin, groups.names)
    return found, int(costs[np.arange(len(found)), found].sum())


@dataclass(frozen=True)
class Share:
    """What a partition or a fold received."""

    rows: int
    signers: int
    reached: float  # its share of the time, or of the rows where the table has no times
    wanted: float  # in a repair without ratios, its share before


@dataclass(frozen=True)
class TableSplit:
    header: list[str]
    rows: list[list[str]]  # the input's, in its order, with `split` and perhaps `fold` set
    shares: Mapping[str, Share]
    unknown: int  # rows without a signer; their `split` is empty
    timed: bool
    moved: int | None = None  # the rows that a repair gave to another partition

    def write(self, path: File) -> None:
        refuse_json(Path(path))
        write_table(Path(path), self.header, self.rows)


def refuse_json(out: Path) -> None:
    if out.suffix.lower() in SUFFIXES:
        raise SigndetError(f"{out}: a split is written as CSV. End the name in .csv.")


def split_table(
    table: File | None = None,
    *,
    lists: Mapping[str, File] | None = None,
    ratios: Sequence[float] | None = None,
    seed: Natural = 0,
    stratify: str | None = None,
    folds: Annotated[int, Ge(2)] | None = None,
    repair: bool = False,
    label_column: str | None = None,
    together: Sequence[str] = (),
    signers: File | None = None,
    signer_pattern: str | None = None,
    no_header: bool = False,
    columns: Mapping[str, str] | None = None,
) -> TableSplit:
    """Give each signer's rows to one partition, balanced by time and by number of signers.

    `ratios` are for train, dev and test, by default 60, 20 and 20; two are for train and test.
    `stratify` names a column to balance too. With `folds`, a column `fold` is added, and `split`
    has fold 0 as test and fold 1 as dev. Every value of `label_column` stays in train. `repair`
    starts from the table's own split, keeps its shares unless `ratios` are given, and moves as few
    rows as it can. The other arguments are as in `audit_table`.
    """
    check_arguments(split_table, {"seed": seed, "folds": folds})
    if repair and (folds or stratify):
        raise SigndetError(
            "--repair keeps the partitions that exist. Leave out --folds and --stratify."
        )
    named = named_columns(columns, label=label_column)
    reading = Reading(named, signers, signer_pattern, no_header, together, stratify)
    source = RecordingTable(table, lists, reading, needs_split=repair)
    candidates = [i for i in range(len(source.rows)) if not repair or source.partitions[i]]
    if repair and ratios is None:
        groups = SignerGroups(source, candidates, len(set(source.partitions) - {None}))
        parts = existing_parts(source, groups)
    else:
        parts = asked_parts((60, 20, 20) if ratios is None else ratios, folds)
        groups = SignerGroups(source, candidates, len(parts))
    labels = _labels(source, groups, parts)

    moved = None
    if repair:
        dealt, moved = repaired(source, groups, parts, labels, keep_shares=ratios is None)
    else:
        dealt = balanced(source, groups, parts, seed)
        if labels:
            dealt = with_every_label(source, groups, parts, labels, dealt, folds)

    bin_of = dealt[groups.of_row]
    shares = {
        part.title: Share(
            int(np.count_nonzero(bin_of == index)),
            int(groups.people[dealt == index].sum()),
            float(groups.sizes[bin_of == index].sum() / groups.sizes.sum()),
            part.share,
        )
        for index, part in enumerate(parts)
    }
    added = {source.names.split: [part.partition for part in parts]}
    if folds is not None:
        added["fold"] = [str(index) for index in range(folds)]
    header, rows = rewritten(source, added, dict(zip(groups.rows, bin_of.tolist(), strict=True)))
    return TableSplit(header, rows, shares, len(candidates) - len(bin_of), source.timed, moved)


def _labels(source: RecordingTable, groups: SignerGroups, parts: list[Part]) -> LabelGroups | None:
    if not source.names.label:
        return None
    if not train_bins(parts):
        raise SigndetError("--label-column keeps the labels in train, but this split has no train.")
    cells = [row[source.names.label] for row in source.rows]
    usable = [cells[index] for index in groups.rows]
    if lost := labels_outside(cells, usable):
        log.warning(
            "Train lacks %d label(s), because none of their rows has a known signer%s: %s",
            *(len(lost), " and a partition" if source.needs_split else "", some(lost, 20)),
        )
    return LabelGroups(usable, groups.of_row.tolist()) if any(usable) else None
