"""Make a signer-independent split of anybody's table.

TABLE has the columns recording and signer and, to balance by time, seconds or start and end.
With --train, --dev and --test, the rows come from the files of an existing split instead.
The output has the same rows and columns, with `split` set to train, dev or test.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from signdet.commands.older_options import add_table_options, table_arguments
from signdet.commands.options import command_parser
from signdet.core.text import columns, percent
from signdet.system.outputs import Outputs
from signdet.tables.splitting import refuse_json, split_table

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("split", __doc__)
    add_table_options(parser)
    parser.add_argument("--out", metavar="FILE.csv", type=Path, required=True)
    parts = parser.add_mutually_exclusive_group()
    parts.add_argument(
        "--ratios",
        type=float,
        nargs="+",
        help="train, dev and test, or train and test; default 60 20 20",
    )
    parts.add_argument("--folds", metavar="K", type=int, help="add a column `fold` with K values")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stratify", metavar="COLUMN", help="balance its values too")
    parser.add_argument("--label-column", metavar="COLUMN", help="keep each of its values in train")
    parser.add_argument(
        "--repair", action="store_true", help="move as few rows of the existing split as it can"
    )
    parser.add_argument("--force", action="store_true", help="replace a table that was edited")
    options = parser.parse_args(arguments)

    refuse_json(options.out)
    split = split_table(
        **table_arguments(options),
        ratios=options.ratios,
        seed=options.seed,
        stratify=options.stratify,
        folds=options.folds,
        repair=options.repair,
    )
    out = options.out
    inputs = [options.table, options.signers, options.train, options.dev, options.test]
    Outputs("split", options.force, named=[out], inputs=inputs).write({out: split.write})
    rows = [
        (name, share.rows, share.signers, percent(share.reached, 2), percent(share.wanted, 2))
        for name, share in split.shares.items()
    ]
    wanted = "before" if options.repair and not options.ratios else "asked"
    unit = "time" if split.timed else "rows"
    print(columns(("part", "rows", "signers", f"% of {unit}", wanted), rows))
    if split.moved is not None:
        print(
            f"\nMoved {split.moved} of {sum(share.rows for share in split.shares.values())} rows."
        )
    miss = max(abs(share.reached - share.wanted) for share in split.shares.values())
    if miss > 0.02 and wanted == "asked":
        log.warning("Whole signers came no nearer to the ratios than the shares above.")
    if split.unknown:
        log.warning("%d row(s) have no known signer, so their split is empty.", split.unknown)
    return 0
