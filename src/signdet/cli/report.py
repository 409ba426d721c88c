"""Compare all runs under a folder: how much of a score is leakage, and how sure that is.

Writes one page, its JSON, and a folder beside them with tables (CSV, LaTeX) and figures.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_parser
from signdet.core.errors import SigndetError


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("report", __doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--out", metavar="FILE.html", type=Path, help="default: DIR/report.html")
    parser.add_argument("--figures", choices=["pdf", "svg"], default="pdf")
    parser.add_argument(
        "--metric",
        choices=["accuracy", "balanced_accuracy", "f1", "iou"],
        default="accuracy",
        help="what the gaps, intervals and the table for a paper are taken in; default: accuracy",
    )
    parser.add_argument(
        "--baseline",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="compare every other run with these, as in model=pose_lstm; may be repeated",
    )
    parser.add_argument("--wandb", action="store_true", help="also log one summary run to wandb")
    parser.add_argument("--project", help="of that run")
    parser.add_argument("--group", help="of that run")
    parser.add_argument("--force", action="store_true", help="replace files that were edited")
    options = parser.parse_args(arguments)
    if (options.project or options.group) and not options.wandb:
        raise SigndetError("--project and --group belong to --wandb. Add that, or leave them out.")

    from signdet.jobs.report import report
    from signdet.report.dashboard import log_comparison
    from signdet.report.terminal import describe

    page, comparison = report(
        options.folder,
        options.out,
        options.baseline,
        options.figures,
        options.force,
        options.metric,
    )
    if options.wandb:
        project = options.project or os.environ.get("WANDB_PROJECT", "signdet")
        log_comparison(comparison, project, options.group)
    print(f"{describe(comparison)}\n\nReport: {page}")
    return 0
