"""`signdet score`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Interval

from signdet.commands.options import parse
from signdet.config.overrides import command_line, option_words
from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_SECONDS
from signdet.core.validation import check_arguments
from signdet.system.files import File

if TYPE_CHECKING:
    from signdet.runs.run import Run


def score(
    predictions: File,
    *,
    labels: File,
    table: File | None = None,
    out: File,
    media: File | None = None,
    model: str | None = None,
    dataset: str | None = None,
    split: str = "file",
    seed: int = 0,
    synthetic: bool = False,
    fps: float | None = None,
    between_windows: Literal["not_signing", "unscored"] | None = None,
    complete: bool = False,
    partial: bool = False,
    without_labels: Literal["not_signing", "leave_out"] | None = None,
    label_tier: str | None = None,
    prediction_tier: str | None = None,
    values: Literal["labels", "glosses"] | None = None,
    close_gaps: Annotated[float, Interval(ge=0, le=MAX_SECONDS)] = 0.0,
    signers: File | None = None,
    signer_pattern: str | None = None,
    no_header: bool = False,
    recording_column: str | None = None,
    signer_column: str | None = None,
    split_column: str | None = None,
    seconds_column: str | None = None,
    start_column: str | None = None,
    end_column: str | None = None,
    label_column: str | None = None,
    prediction_column: str | None = None,
) -> "Run":
    """Score predictions against labels, into a run that `signdet report` treats like any other.

      signdet score talk.eaf --labels talk.eaf --label-tier 'Gloss*' --out check

    Without --table, lengths come from the videos and signers from the tiers.

    Args:
        predictions (PREDICTIONS): a table with recording,start,end, perhaps with a probability, or
            with recording,frame,probability; or a file for each video, or a folder of them: CSV,
            .srt, .vtt, .eaf or ELAN's tab-delimited text
        labels (FILE): an .eaf file or ELAN's tab-delimited text, or a folder of them; a table with
            recording,start,end,label; or a run's recordings.jsonl
        out (DIR): the run folder to make
        table (TABLE): recording,signer,seconds,split; or a run's split.csv
        media (DIR): where the videos are, if not beside the labels or the predictions
        model: its name in reports; default: the name of the predictions
        dataset: its name in reports; default: that of the labels' corpus or run, or custom
        split: its name in reports, which give the gap between original and signer_independent
        seed: reports pool the seeds of one model
        synthetic: mark the data as generated
        fps: of the frames, unless a column 'fps' gives it
        between_windows: what time is that no window covers
        complete: time without labels is not signing, however long it lasts
        partial: time before the first and after the last label is not scored, nor are long holes
            between them
        without_labels: what it means if a recording has no label at all
        label_tier (PATTERN): the ELAN tiers with the labels, such as 'Gloss*'
        prediction_tier (PATTERN): default: the tiers that signdet predicted, or the only one
        values: what the tiers of the labels hold, where their values leave that open
        close_gaps (SECONDS): gaps up to this long on the tiers of the labels count as signing,
            which turns signs into utterances
        signers (FILE.csv): take the signer ids from here
        signer_pattern (REGEX): the signer is its first group in the id
        no_header: the table's first row is data, though it looks like names
        recording_column (COLUMN): its name or number, if it is not 'recording'
        signer_column (COLUMN): likewise for 'signer'
        split_column (COLUMN): likewise for 'split'
        seconds_column (COLUMN): likewise for 'seconds'
        start_column (COLUMN): likewise for 'start'
        end_column (COLUMN): likewise for 'end'
        label_column (COLUMN): of the labels, if it is not 'label'
        prediction_column (COLUMN): of the predictions, if it is not 'probability'
    """
    given = dict(locals())
    check_arguments(score, given)
    from signdet.corpora.base import Provenance
    from signdet.corpora.elan_labels import TierOptions
    from signdet.evaluation.predictions import PredictionReader
    from signdet.formats.kinds import refuse_other_kind
    from signdet.formats.labels import rest_of
    from signdet.formats.tables import column_key
    from signdet.jobs import score as steps
    from signdet.runs.result import Identity
    from signdet.runs.run import RESULT
    from signdet.runs.writing import RunData
    from signdet.splits.base import Split
    from signdet.splits.leak_check import check_split
    from signdet.tables.recording_table import TableOptions

    predictions, labels, out = Path(predictions), Path(labels), Path(out)
    if (out / RESULT).exists():
        raise SigndetError(f"{out}: holds a run already. Name a new folder.")
    refuse_other_kind(predictions, "predictions")
    if not steps.is_elan(labels):
        _refuse(given, ["label_tier", "values", "close_gaps"], f"{labels}: is no ELAN file")
    if steps.is_jsonl(labels):
        _refuse(given, ["complete", "partial"], f"{labels}: has a label for all time")
    else:
        refuse_other_kind(labels, "labels")
    if not steps.is_elan(predictions):
        _refuse(given, ["prediction_tier"], f"{predictions}: is no ELAN file")
    elif predictions.is_file():
        _refuse(given, ["between_windows"], f"{predictions}: has no windows")

    patterns, rest = [label_tier] if label_tier else [], rest_of(complete, partial)
    options = TierOptions(
        patterns, rest, without_labels, values, close_gaps, patterns_option="--label-tier"
    )
    roles = (*steps.IN_EVERY_FILE, "signer", "split", "seconds")
    columns = {role: column_key(name) for role in roles if (name := given[f"{role}_column"])}
    if table is None:
        of_table = ["signers", "signer_pattern", "no_header", *(f"{r}_column" for r in roles[3:])]
        _refuse(given, of_table, "There is no --table")
        beside = [path if path.is_dir() else path.parent for path in (labels, predictions)]
        folders = [Path(media)] if media else beside
        listed = steps.ScoreTable.of_labels(labels, options, columns, folders)
    else:
        _refuse(given, ["media"], f"{table}: says how long the recordings are")
        reading = TableOptions(
            columns=columns, signers=signers, signer_pattern=signer_pattern, no_header=no_header
        )
        listed = steps.ScoreTable.read(Path(table), reading, other_files=[predictions, labels])

    truth = steps.read_truth(listed, labels, options, label_column and column_key(label_column))
    # Check before anything is left out: the model was tuned on dev, scored or not.
    check_split(Split(listed.partitions), split, list(truth.recordings.values()))
    found = PredictionReader(
        truth.recordings,
        listed.rates(fps),
        listed.files,
        listed.aliases,
        prediction_column,
        between_windows,
        prediction_tier,
    ).read(predictions)
    if not found.has_frames:
        _refuse(given, ["fps"], f"{predictions}: has no column 'frame', so its times are seconds")
    matched = steps.match(listed, truth, found, predictions, without_labels)

    signer_source = Path(signers or listed.path).name
    provenance = Provenance(signer_source, "signer", synthetic, tuple(matched.notes))
    data = RunData(list(truth.recordings.values()), matched.split, split, provenance)
    defaults = score.__kwdefaults__ or {}
    typed = {name: value for name, value in given.items() if value != defaults.get(name)}
    identity = Identity(
        kind="score",
        dataset=dataset or steps.corpus_of(labels),
        model=model or predictions.absolute().stem,
        split=split,
        seed=seed,
        corpus=str(labels.resolve()),
        # Without a name for the model, only the file tells whose predictions these are.
        settings={} if model else {"predictions": steps.digest(predictions, matched.scores)},
        split_settings={"path": str(listed.path.resolve())},
        command=command_line("score", typed.pop("predictions"), *option_words(**typed)),
    )
    return steps.write_run(out.absolute(), identity, data, matched)


def _refuse(given: dict[str, object], names: Sequence[str], reason: str) -> None:
    """Refuse options that would have no effect."""
    if idle := [f"--{name.replace('_', '-')}" for name in names if given[name]]:
        raise SigndetError(f"{reason}. Leave out {' and '.join(idle)}.")


def main(arguments: Sequence[str]) -> int:
    run = score(**parse("score", score, arguments))
    from signdet.evaluation.mistakes import describe_mistakes
    from signdet.report.contents import describe_run

    print(describe_mistakes(run.decisions("test")), describe_run(run), sep="\n\n")
    return 0
