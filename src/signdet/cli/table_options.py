"""The options that `audit` and `split` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from signdet.splits.any_table import Columns

_COLUMNS = tuple(vars(Columns()))


def add_table_options(parser: ArgumentParser) -> None:
    parser.add_argument("--signers", metavar="FILE.csv", type=Path, help="take the ids from here")
    parser.add_argument(
        "--together",
        metavar="COLUMN",
        action="append",
        default=[],
        help="rows with one value here belong in one partition; may be repeated",
    )
    group = parser.add_argument_group("where the table's column names differ from ours")
    for column in _COLUMNS:
        group.add_argument(f"--{column}-column", metavar="NAME", default=column)


def column_names(options: Namespace) -> dict[str, str]:
    return {column: getattr(options, f"{column}_column") for column in _COLUMNS}
