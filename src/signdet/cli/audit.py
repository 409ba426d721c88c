"""Show how the partitions of anybody's split share signers.

TABLE has the columns recording, signer and split, and for hours either seconds or start and end.
With --train, --dev and --test, each partition comes from a table or a list of ids instead.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.cli.table_options import add_table_options, table_arguments
from signdet.jobs.audit import audit_table


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("audit", __doc__)
    add_table_options(parser)
    parser.add_argument("--label-column", metavar="COLUMN", help="name the labels that train lacks")
    parser.add_argument(
        "--prediction-column",
        metavar="COLUMN",
        help="with --label-column: the accuracy on seen and unseen signers",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--strict", action="store_true", help="fail on overlap, or if it cannot tell"
    )
    parser.add_argument(
        "--plot", metavar="FILE", type=Path, help="a Venn diagram: .pdf, .svg or .png"
    )
    parser.add_argument("--force", action="store_true", help="replace a plot that is not ours")
    options = parser.parse_args(arguments)

    audit = audit_table(**table_arguments(options), prediction_column=options.prediction_column)
    if options.plot:
        from signdet.report.plots import save, venn

        save(venn(audit, "Signers in each partition"), options.plot, options.force)
    text = f"{audit.describe()}\n{audit.verdict}"
    print(json.dumps(audit.to_json(), indent=2) if options.json else text)
    if options.strict and (audit.leaks or audit.undecided):
        print(f"error: {audit.verdict}", file=sys.stderr)
        return 1
    return 0
