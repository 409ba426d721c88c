"""Show how the partitions of anybody's split share signers.

TABLE has the columns recording, signer and split, and for hours either seconds or start and end.
With --train, --dev and --test the partitions come from lists of one id a line instead.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.table_options import add_table_options, column_names
from signdet.formats.columns import PARTITIONS
from signdet.splits.audit_table import audit_table


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("audit", __doc__)
    parser.add_argument("table", metavar="TABLE", type=Path, nargs="?")
    for partition in PARTITIONS:
        parser.add_argument(f"--{partition}", metavar="LIST", type=Path)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--strict", action="store_true", help="fail on overlap, or if it cannot tell"
    )
    parser.add_argument(
        "--plot", metavar="FILE", type=Path, help="a Venn diagram: .pdf, .svg or .png"
    )
    parser.add_argument("--force", action="store_true", help="replace a plot that is not ours")
    add_table_options(parser)
    options = parser.parse_args(arguments)

    audit = audit_table(
        options.table,
        lists={name: path for name in PARTITIONS if (path := getattr(options, name))},
        signers=options.signers,
        together=options.together,
        columns=column_names(options),
    )
    if options.plot:
        from signdet.report.plots import save, venn

        save(venn(audit, "Signers in each partition"), options.plot, options.force)
    text = f"{audit.describe()}\n{audit.verdict}"
    print(json.dumps(audit.to_json(), indent=2) if options.json else text)
    if options.strict and (audit.leaks or audit.undecided):
        print(f"error: {audit.verdict}", file=sys.stderr)
        return 1
    return 0
