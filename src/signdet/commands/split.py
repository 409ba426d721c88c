"""`signdet split`, and `signdet.split_table` in Python."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from annotated_types import Ge

from signdet.commands.options import parser_for
from signdet.core.errors import SigndetError
from signdet.core.validation import Natural, check_arguments
from signdet.system.files import File
from signdet.tables.recording_table import Reading, RecordingTable, named_columns, partition_files
from signdet.tables.split_output import BinSize, TableSplit, filled_in, refuse_json
from signdet.tables.splitting import (
    SignerGroups,
    asked_bins,
    existing_bins,
    fresh_split,
    repaired_split,
)

log = logging.getLogger(__name__)


def split_table(
    table: File | None = None,
    *,
    out: File | None = None,
    ratios: Sequence[float] | None = None,
    folds: Annotated[int, Ge(2)] | None = None,
    seed: Natural = 0,
    stratify: str | None = None,
    label_column: str | None = None,
    repair: bool = False,
    train: File | None = None,
    dev: File | None = None,
    test: File | None = None,
    together: Sequence[str] = (),
    signers: File | None = None,
    signer_pattern: str | None = None,
    no_header: bool = False,
    recording_column: str | None = None,
    signer_column: str | None = None,
    split_column: str | None = None,
    seconds_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    force: bool = False,
    lists: Mapping[str, File] | None = None,
    columns: Mapping[str, str] | None = None,
) -> TableSplit:
    """Make a signer-independent split of anybody's table.

    TABLE has the columns recording and signer and, to balance by time, seconds or start and end.
    With --train, --dev and --test, the rows come from the files of an existing split instead.
    The output has the same rows and columns, with `split` set to train, dev or test.

    Args:
        table (TABLE): CSV or JSON
        out (FILE.csv): where the split goes; the command needs it
        ratios (SHARE): for train, dev and test, or for train and test; default 60 20 20
        folds (K): add a column `fold` with K values; fold 0 is test and fold 1 dev
        seed (N): draw another split; default 0
        stratify (COLUMN): balance its values too
        label_column (COLUMN): keep each of its values in train
        repair: start from the existing split, and move as few rows as possible
        train (FILE): the table or the list of ids of train
        dev (FILE): the same for dev
        test (FILE): the same for test
        together (COLUMN): rows with one value here belong in one partition; may be repeated
        signers (FILE.csv): take the signer ids from this table
        signer_pattern (REGEX): take the signer from the recording's id: it is the first group
        no_header: the first row is data, though it looks like names
        recording_column (COLUMN): the name or the number of your column for `recording`
        signer_column (COLUMN): the same for `signer`
        split_column (COLUMN): the same for `split`
        seconds_column (COLUMN): the same for `seconds`
        start_column (COLUMN): the same for `start`
        end_column (COLUMN): the same for `end`
        force: replace an output that was edited, or made from another table

    In Python, the files may also be given as `lists={"train": ...}`, and the columns as
    `columns={"signer": ...}`.
    """
    check_arguments(split_table, {"seed": seed, "folds": folds})
    if folds and ratios is not None:
        raise SigndetError("--folds makes parts of equal size. Leave out --ratios.")
    if repair and (folds or stratify):
        raise SigndetError(
            "--repair keeps the partitions that exist. Leave out --folds and --stratify."
        )
    if out is not None:
        out = Path(out)
        refuse_json(out)

    files = partition_files(lists, train=train, dev=dev, test=test)
    named = named_columns(
        columns,
        recording=recording_column,
        signer=signer_column,
        split=split_column,
        seconds=seconds_column,
        start=start_column,
        end=end_column,
        label=label_column,
    )
    reading = Reading(named, signers, signer_pattern, no_header, together, stratify)
    source = RecordingTable(table, files, reading, needs_split=repair)
    split = _split(source, ratios, folds, seed, repair)

    if out is not None:
        source.outputs("split", out, force).write({out: split.write})
    miss = max(abs(size.reached - size.wanted) for size in split.shares.values())
    if miss > 0.02 and not split.kept_shares:
        log.warning("Whole signers came no nearer to the ratios than %.1f points.", 100 * miss)
    if split.unknown:
        log.warning("%d row(s) have no known signer, so their split is empty.", split.unknown)
    return split


def _split(
    source: RecordingTable,
    ratios: Sequence[float] | None,
    folds: int | None,
    seed: int,
    repair: bool,
) -> TableSplit:
    numbers = range(len(source.rows))
    candidates = [number for number in numbers if not repair or source.partitions[number]]
    keep_shares = repair and ratios is None
    if keep_shares:
        groups = SignerGroups(source, candidates, len(set(source.partitions) - {None}))
        bins = existing_bins(source, groups)
    else:
        bins = asked_bins((60, 20, 20) if ratios is None else ratios, folds)
        groups = SignerGroups(source, candidates, len(bins))
    if repair:
        of_group, moved = repaired_split(source, groups, bins, keep_shares)
    else:
        of_group, moved = fresh_split(source, groups, bins, seed, folds), None

    of_row = of_group[groups.of_row]
    sizes = {
        own.title: BinSize(
            rows=int(np.count_nonzero(of_row == index)),
            signers=int(groups.people[of_group == index].sum()),
            reached=float(groups.sizes[of_row == index].sum() / groups.sizes.sum()),
            wanted=own.share,
        )
        for index, own in enumerate(bins)
    }
    bin_of = dict(zip(groups.rows, of_row.tolist(), strict=True))
    cells = {
        source.names.split: [bins[bin_of[n]].partition if n in bin_of else "" for n in numbers]
    }
    if folds:
        cells["fold"] = [str(bin_of.get(number, "")) for number in numbers]
    header, rows = filled_in(source, cells)
    unknown = len(candidates) - len(groups.rows)
    return TableSplit(header, rows, sizes, unknown, source.timed, moved, keep_shares)


def main(arguments: Sequence[str]) -> int:
    parser = parser_for("split", split_table)
    options = vars(parser.parse_intermixed_args(arguments))
    if "out" not in options:
        parser.error("the following arguments are required: --out")
    print(split_table(**options).describe())
    return 0
