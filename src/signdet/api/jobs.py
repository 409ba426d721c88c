"""Each function takes what its command takes, and calls the same job."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from signdet.config.overrides import command_line
from signdet.core.validation import check_arguments
from signdet.runs.run import Run
from signdet.system.files import File
from signdet.system.process import importing_from, restoring_environment

if TYPE_CHECKING:
    from signdet.inference.detector import Detector
    from signdet.preparation.prepared import PreparedCorpus


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _options(**values: object) -> list[object]:
    """As the command would take them, for the run's record."""
    words: list[object] = []
    for name, value in values.items():
        for one in value if isinstance(value, list) else [value]:
            if one is not None and one is not False:
                words += [f"--{name.replace('_', '-')}", *([] if one is True else [one])]
    return words


@restoring_environment()
def train(*overrides: str, config_dir: File | None = None) -> Run:
    """Train one model, with overrides as on the command line, such as "split=matched".

    `config_dir` is a folder with your own YAML files and modules.
    """
    from signdet.config.composition import compose
    from signdet.config.schema import TrainConfig
    from signdet.jobs.train import train

    with importing_from(config_dir):
        config = TrainConfig.of(compose("train", overrides, _path(config_dir)))
        return train(config, command_line("train", *_options(config_dir=config_dir), *overrides))


@restoring_environment()
def prepare(*overrides: str, config_dir: File | None = None) -> "PreparedCorpus | None":
    """Import a corpus and compute its features. A shard gives None while others are not done."""
    from signdet.config.composition import compose
    from signdet.config.schema import PrepareConfig
    from signdet.jobs.prepare import prepare

    with importing_from(config_dir):
        return prepare(PrepareConfig.of(compose("prepare", overrides, _path(config_dir))))


@restoring_environment()
def evaluate(
    run: File,
    *overrides: str,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> Run:
    """Score a finished run on another corpus or split. `trust` and `weights` are as in `load`."""
    from signdet.config.composition import compose
    from signdet.config.evaluation import evaluate_config, with_implied_overrides
    from signdet.jobs.evaluate import evaluate

    trusted = [trust] if isinstance(trust, str) else list(trust)
    options = _options(trust=trusted, config_dir=config_dir, weights=weights)
    with importing_from(config_dir):
        detector = load(run, trust=trusted, weights=weights)
        implied = with_implied_overrides(detector.run, overrides)
        values = compose("evaluate", implied, _path(config_dir))
        command = command_line("evaluate", detector.run.folder, *options, *overrides)
        return evaluate(evaluate_config(detector.run, overrides, values), detector, command)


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
    files = Path(predictions), Path(labels), Path(table), Path(out), _path(signers)
    words = _options(labels=labels, table=table, out=out, signers=signers, **options)
    return score(ScoreConfig(*files, **options), command_line("score", predictions, *words))


@restoring_environment()
def load(
    run: File,
    *,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> "Detector":
    """The detector in a run folder.

    No code comes from the folder. A model or extractor that is not signdet's own is imported only
    if `trust` names it, from `config_dir` if it is not installed. `weights` is a folder with a
    picture backbone's weights, where they are not to come from huggingface.co.
    """
    finished = Run.open_finished(Path(run))  # a wrong folder need not wait for torch
    from signdet.inference.detector import Detector

    with importing_from(config_dir):
        return Detector.of(finished, [trust] if isinstance(trust, str) else trust, weights)
