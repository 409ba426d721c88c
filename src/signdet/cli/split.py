"""Make a signer-independent split of anybody's table.

TABLE has the columns recording and signer and, to balance by time, seconds or start and end.
The output has the same rows and columns, with `split` set to train, dev or test.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.table_options import add_table_options, column_names
from signdet.core.text import columns, percent
from signdet.splits.split_table import split_table
from signdet.system.outputs import Outputs

log = logging.getLogger(__name__)


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("split", __doc__)
    parser.add_argument("table", metavar="TABLE", type=Path)
    parser.add_argument("--out", metavar="FILE.csv", type=Path, required=True)
    parts = parser.add_mutually_exclusive_group()
    parts.add_argument(
        "--ratios",
        type=float,
        nargs="+",
        default=[60, 20, 20],
        help="train, dev and test, or train and test; default 60 20 20",
    )
    parts.add_argument("--folds", metavar="K", type=int, help="add a column `fold` with K values")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stratify", metavar="COLUMN", help="balance its values too")
    parser.add_argument("--force", action="store_true", help="replace a table that was edited")
    add_table_options(parser)
    options = parser.parse_args(arguments)

    split = split_table(
        options.table,
        ratios=options.ratios,
        seed=options.seed,
        stratify=options.stratify,
        folds=options.folds,
        together=options.together,
        signers=options.signers,
        columns=column_names(options),
    )
    out, inputs = options.out, [options.table, options.signers]
    Outputs("split", options.force, named=[out], inputs=inputs).write({out: split.write})
    rows = [
        (name, share.rows, share.signers, percent(share.reached, 2), percent(share.wanted, 2))
        for name, share in split.shares.items()
    ]
    print(
        columns(
            ("part", "rows", "signers", f"% of {'time' if split.timed else 'rows'}", "asked"), rows
        )
    )
    if any(abs(share.reached - share.wanted) > 0.02 for share in split.shares.values()):
        log.warning("Whole signers came no nearer to the ratios than the shares above.")
    if split.unknown:
        log.warning("%d row(s) have no known signer, so their split is empty.", split.unknown)
    return 0
