"""`signdet split`: a signer-independent split of anybody's table, fresh or by repair."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge

from signdet.core.errors import SigndetError, some
from signdet.core.validation import Natural, check_arguments
from signdet.formats.json_table import SUFFIXES
from signdet.formats.tables import write_table
from signdet.splits.any_table import RecordingTable
from signdet.splits.dealing import balanced, repaired, with_every_label
from signdet.splits.labels import LabelGroups, labels_outside
from signdet.splits.parts import Part, asked_parts, existing_parts, train_bins
from signdet.splits.rewritten import rewritten
from signdet.splits.signer_groups import SignerGroups
from signdet.splits.table_files import Reading, named_columns
from signdet.system.files import File

log = logging.getLogger(__name__)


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
