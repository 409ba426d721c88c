"""Score any software's predictions into a run folder that `signdet report` treats like any other.

PREDICTIONS has recording,start,end for predicted signing, perhaps with a probability for each
window, or recording,frame,probability.
The predictions and the labels may each be an ELAN file, or a folder of them.
TABLE has recording,signer,seconds,split; a run's split.csv serves too.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signdet.commands.older_options import add_column_options, add_tier_options
from signdet.commands.options import command_parser
from signdet.config.overrides import command_line, option_words
from signdet.core.validation import check_arguments
from signdet.runs.run import Run
from signdet.system.files import File, optional_path

if TYPE_CHECKING:
    pass


def score(
    predictions: File,
    *,
    labels: File,
    table: File,
    out: File,
    signers: File | None = None,
    **options: Any,
) -> Run:
    """Score other software's predictions into the run folder `out`.

    The options are the command's, such as fps, without_labels, model and label_tier.
    """
    from signdet.jobs.score import ScoreConfig, score

    check_arguments(ScoreConfig, options)
    files = Path(predictions), Path(labels), Path(table), Path(out), optional_path(signers)
    words = option_words(labels=labels, table=table, out=out, signers=signers, **options)
    return score(ScoreConfig(*files, **options), command_line("score", predictions, *words))


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("score", __doc__)
    add = parser.add_argument
    add("predictions", metavar="PREDICTIONS", type=Path)
    add(
        "--labels",
        metavar="FILE",
        type=Path,
        required=True,
        help="labels.csv, recordings.jsonl or ELAN",
    )
    add("--table", type=Path, required=True)
    add("--out", metavar="DIR", type=Path, required=True, help="the run folder to make")
    add("--fps", type=float, help="of the frames, unless a column 'fps' gives it")
    add("--model", help="its name in reports; default: the name of the predictions")
    add("--dataset", help="its name in reports")
    add("--split", help="original and signer_independent get their gap in reports")
    add("--seed", type=int, help="reports pool the seeds of one model")
    add(
        "--without-labels",
        choices=["not_signing", "leave_out"],
        help="what a recording is that has no row in the labels",
    )
    add("--synthetic", action="store_true", help="mark the data as generated")
    add("--label-column", metavar="COLUMN", help="of the labels, if it is not 'label'")
    add("--prediction-column", metavar="COLUMN", help="of the predictions, if not 'probability'")
    add("--label-tier", metavar="PATTERN", help="the ELAN tiers with the labels, such as 'Gloss*'")
    add("--prediction-tier", metavar="PATTERN", help="default: the tiers that signdet predicted")
    add_tier_options(parser)
    add_column_options(parser)
    options = parser.parse_args(arguments)

    from signdet.jobs.score import ScoreConfig, score
    from signdet.report.terminal import describe_run

    given = {name: value for name, value in vars(options).items() if value is not None}
    print(describe_run(score(ScoreConfig(**given), command_line("score", *arguments))))
    return 0
