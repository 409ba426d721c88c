"""`signdet teach`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from annotated_types import Interval

from signdet.commands.import_eaf import import_eaf
from signdet.commands.options import parse
from signdet.config.overrides import Overrides, as_words, command_line, option_words
from signdet.core.errors import SigndetError
from signdet.core.limits import MAX_SECONDS
from signdet.system.files import File, fingerprint
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.runs.run import Run


@restoring_environment()
def teach(
    run: File,
    corpus: File,
    *overrides: Overrides,
    out: File,
    tiers: str | Sequence[str] = (),
    complete: bool = False,
    partial: bool = False,
    close_gaps: Annotated[float, Interval(ge=0, le=MAX_SECONDS)] = 0.0,
    config_dir: File | None = None,
) -> "Run":
    """Fine-tune a detector on what you have checked, and show each video before and after.

      signdet teach builtin found/corpus --out taught
      signdet predict taught archive --out found --force

    Args:
        run (RUN): builtin, or the folder of a trained detector
        corpus (CORPUS): the corpus of a review, any custom corpus, or ELAN files with their videos
        *overrides (KEY=VALUE): settings of `signdet train`, such as seed or data_dir
        out (DIR): the folder for the new detector
        tiers (PATTERN): the ELAN tiers with the labels; default: the predicted ones that somebody
            has corrected; may be repeated
        complete: time without annotations is not signing, however long it lasts
        partial: time before the first and after the last annotation is unchecked, as are long
            holes between them
        close_gaps (SECONDS): gaps up to this long between annotations count as signing
        config_dir (DIR): a folder with your own YAML files and modules
    """
    from signdet.config.composition import Composition, compose, settle
    from signdet.config.schema import TrainConfig
    from signdet.formats.elan_writing import TIER
    from signdet.runs.run import Run

    start, source, out = Run.open_finished(run), Path(corpus), Path(out)
    _check(start, out)
    own, patterns = as_words(overrides), [tiers] if isinstance(tiers, str) else list(tiers)
    root = None if patterns or close_gaps else _corpus_in(source)
    with importing_from(config_dir):
        if root is None:
            data_dir = compose("train", own, config_dir)["data_dir"]
            root = Path(data_dir, "imported", fingerprint(source.resolve()), source.resolve().stem)
            try:
                import_eaf(
                    source,
                    tiers=patterns or f"{TIER}*",
                    out=root,
                    complete=complete,
                    partial=partial,
                    without_labels="leave_out",
                    close_gaps=close_gaps,
                    force=True,
                )
            except SigndetError as error:
                raise SigndetError(
                    f"{error} A predicted tier counts once it is corrected. For an option that "
                    "`teach` lacks, run `signdet import-eaf`, and teach with its corpus."
                ) from error
        dataset = {"root": root, "complete": complete, "partial": partial}
        ours = as_words(["experiment=teach", {"init_from": start.name, "dataset": dataset}])
        config = settle(Composition.of("train", [*ours, *own], config_dir), TrainConfig)
        options = option_words(out=out, tiers=patterns, complete=complete, partial=partial)
        options += option_words(close_gaps=close_gaps or None, config_dir=config_dir)

        from signdet.jobs import teach as job

        return job.teach(config, start, out, command_line("teach", run, corpus, *options, *own))


def _check(start: "Run", out: Path) -> None:
    from signdet.runs.run import DETECTOR, RESULT, DetectorSpec, Run

    if DetectorSpec.read(start.folder / DETECTOR).segment_frames:
        raise SigndetError(
            f"{start.name}: decides about segments, and `teach` takes detectors that decide about "
            "each frame. Use `signdet train` with init_from."
        )
    is_unfinished = (out / RESULT).is_file() and not Run.open(out).finished
    if out.exists() and any(out.iterdir()) and not is_unfinished:
        raise SigndetError(f"{out}: is not empty, and no detector is replaced. Name a new folder.")


def _corpus_in(folder: Path) -> Path | None:
    """The custom corpus, or that of a review. None if there are ELAN files instead."""
    from signdet.formats.elan import eaf_files

    for root in (folder, folder / "corpus"):
        if (root / "recordings.csv").is_file():
            return root
    if not (folder.exists() and eaf_files(folder)):
        raise SigndetError(
            f"{folder}: has neither a recordings.csv nor ELAN files. Check the path, or first "
            "check some spans with `signdet review`."
        )
    return None


def main(arguments: Sequence[str]) -> int:
    options = parse("teach", teach, arguments)
    run = teach(options.pop("run"), options.pop("corpus"), *options.pop("overrides", ()), **options)
    from signdet.evaluation.teaching import TEACHING, describe_changes
    from signdet.runs.run import DETECTOR, DetectorSpec

    use = command_line("predict", run.name, "VIDEOS", "--out", "DIR", "--force")
    print(describe_changes(run.folder / TEACHING))
    if DetectorSpec.read(run.folder / DETECTOR).synthetic:
        print("This detector was first trained on synthetic data.")
    print(f"\nUse it with: {use}")
    return 0
