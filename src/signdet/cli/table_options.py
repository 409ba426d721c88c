"""The options for a user's table, which `audit`, `split` and `score` share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from signdet.formats.columns import PARTITIONS

_COLUMNS = ("recording", "signer", "split", "seconds", "start", "end")


def add_column_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--signers", metavar="FILE.csv", type=Path, help="take the signer ids from here")
    add("--signer-pattern", metavar="REGEX", help="the signer is its first group in the id")
    add(
        "--no-header", action="store_true", help="the first row is data, though it looks like names"
    )
    group = parser.add_argument_group(
        "where the table's columns differ from ours: a name or number"
    )
    for column in _COLUMNS:
        group.add_argument(f"--{column}-column", metavar="COLUMN")


def add_table_options(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", type=Path, nargs="?", help="CSV or JSON")
    for name in PARTITIONS:
        parser.add_argument(
            f"--{name}", metavar="FILE", type=Path, help=f"the table or the list of ids of {name}"
        )
    parser.add_argument(
        "--together",
        metavar="COLUMN",
        action="append",
        default=[],
        help="rows with one value here belong in one partition; may be repeated",
    )
    add_column_options(parser)


def table_arguments(options: Namespace) -> dict[str, Any]:
    """What `audit_table` and `split_table` both take."""
    given = vars(options)
    same = ("table", "signers", "signer_pattern", "no_header", "together", "label_column")
    return {
        **{name: given[name] for name in same},
        "lists": {name: given[name] for name in PARTITIONS if given[name]},
        "columns": {name: given[f"{name}_column"] for name in _COLUMNS if given[f"{name}_column"]},
    }
