"""Score any software's predictions into a run folder that `signdet report` treats like any other.

PREDICTIONS.csv has recording,start,end for predicted signing, perhaps with a probability for each
window, or recording,frame,probability.
TABLE has recording,signer,seconds,split; a run's split.csv serves too.
"""

from collections.abc import Sequence
from pathlib import Path

from signdet.cli.main import command_line, command_parser
from signdet.errors import SigndetError
from signdet.files import content_digest


def main(arguments: Sequence[str]) -> int:
    parser = command_parser("score", __doc__)
    add = parser.add_argument
    add("predictions", metavar="PREDICTIONS.csv", type=Path)
    add("--labels", metavar="FILE", type=Path, required=True, help="labels.csv or recordings.jsonl")
    add("--table", type=Path, required=True)
    add("--out", metavar="DIR", type=Path, required=True, help="the run folder to make")
    add("--fps", type=float, help="of the frames, unless a column 'fps' gives it")
    add("--signers", metavar="FILE.csv", type=Path, help="take the ids from here")
    add("--model", help="its name in reports; default: the name of the predictions")
    add("--dataset", default="custom", help="its name in reports")
    add("--split", default="file", help="original and signer_independent get their gap in reports")
    add("--seed", type=int, default=0, help="reports pool the seeds of one model")
    add(
        "--without-labels",
        choices=["not_signing", "leave_out"],
        help="what a recording is that has no row in the labels",
    )
    add("--synthetic", action="store_true", help="mark the data as generated")
    options = parser.parse_args(arguments)

    from signdet.report.terminal import describe_run
    from signdet.runs.identity import Identity
    from signdet.runs.outside import Outside
    from signdet.runs.run import RESULT
    from signdet.runs.writing import writing_run

    out = options.out.absolute()
    if (out / RESULT).exists():
        raise SigndetError(f"{options.out}: holds a run already. Name a new folder.")
    files = options.predictions, options.labels, options.table, options.signers
    material, scores, missing = Outside(
        *files, options.fps, options.without_labels, options.split, options.synthetic
    ).read()
    # Without a name for the model, only the file tells whose predictions these are.
    digest = content_digest(options.predictions)[:6]
    settings = {} if options.model else {"predictions": digest}
    identity = Identity(
        kind="score",
        dataset=options.dataset,
        model=options.model or options.predictions.stem,
        split=options.split,
        seed=options.seed,
        corpus=str(options.labels.resolve()),
        settings=settings,
        split_settings={"path": str(options.table.resolve())},
        command=command_line("score", *arguments),
    )
    # Among other files, such as the runs of a sweep, the new run gets a folder of its own.
    shared = out.is_dir() and any(out.iterdir())
    parent, name = (out, None) if shared else (out.parent, out.name)
    with writing_run(parent, identity, material, resume=not shared, name=name) as writer:
        writer.finish(material, scores, missing_predictions=missing)
    print(describe_run(writer.folder))
    return 0
