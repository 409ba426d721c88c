"""`signdet split`, and `signdet.split_table` in Python."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Unpack

from annotated_types import Ge

from signdet.commands.options import parser_for
from signdet.core.errors import SigndetError
from signdet.core.validation import Natural, check_arguments
from signdet.system.files import File
from signdet.system.memory import without_collecting
from signdet.tables.recording_table import RecordingTable, TableOptions
from signdet.tables.splitting import Splitter, TableSplit, refuse_other_than_csv

log = logging.getLogger(__name__)


@without_collecting()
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
    force: bool = False,
    **options: Unpack[TableOptions],
) -> TableSplit:
    """Make a signer-independent split of anybody's table.

    TABLE has the columns recording and signer and, to balance by time, seconds or start and end.
    With --train, --dev and --test, the rows come from the files of an existing split instead.
    The output has the same rows and columns, with `split` set to train, dev or test.

    Args:
        table (TABLE): CSV, JSON or .stm
        out (FILE.csv): where the split goes; the command needs it
        ratios (SHARE): for train, dev and test, or for train and test; default 60 20 20
        folds (K): add a column `fold` with K values; fold 0 is test and fold 1 dev
        seed (N): draw another split; default 0
        stratify (COLUMN): balance its values too
        label_column (COLUMN): keep each of its values in train
        repair: start from the existing split, and move as few rows as possible
        force: replace an output that was edited, or made from another table

    The other options are those of `signdet.tables.recording_table.TableOptions`.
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
        refuse_other_than_csv(out)

    source = RecordingTable(
        table, options, needs_split=repair, label_column=label_column, stratify_column=stratify
    )
    splitter = Splitter(source, ratios, folds, repair)
    split = splitter.repaired() if repair else splitter.drawn(seed)

    if out is not None:
        source.outputs("split", out, force).write({out: split.write})
    miss = max(abs(size.reached - size.wanted) for size in split.shares.values())
    if miss > 0.02 and not split.kept_shares:
        log.warning("Whole signers came no nearer to the ratios than %.1f points.", 100 * miss)
    if split.unknown:
        log.warning("%d row(s) have no known signer, so their split is empty.", split.unknown)
    return split


def main(arguments: Sequence[str]) -> int:
    parser = parser_for("split", split_table)
    options = vars(parser.parse_intermixed_args(arguments))
    if "out" not in options:
        parser.error("the following arguments are required: --out")
    print(split_table(**options).describe())
    return 0
