"""`signdet export`."""

import logging
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from signdet.commands.options import parse
from signdet.commands.predict import load
from signdet.core.errors import SigndetError
from signdet.system.files import File
from signdet.system.outputs import Outputs
from signdet.system.process import importing_from

log = logging.getLogger(__name__)


def export(
    run: File,
    *,
    out: File,
    stream: bool = False,
    force: bool = False,
    trust: Collection[str] = (),
    config_dir: File | None = None,
    weights: File | None = None,
) -> Path:
    """Write a run's model as ONNX, or its dev and test scores as a CSV that `signdet score` reads.

    Args:
        run (RUN): the folder of a finished run, or builtin
        out (FILE.onnx|FILE.csv): its suffix says what is exported
        stream: export the model as a live stream runs it, which looks at most a second ahead
        force: replace the file if it exists
        trust (MODULE.CLASS): allow importing this model or extractor
        config_dir (DIR): the folder with that model's module
        weights (DIR): a picture backbone's weights
    """
    out = Path(out)
    if out.suffix.lower() not in (".onnx", ".csv"):
        raise SigndetError(f"{out}: is no kind of export. End its name in .onnx or .csv.")
    scores_wanted = out.suffix.lower() == ".csv"
    if scores_wanted and (stream or trust or config_dir or weights):
        raise SigndetError(
            "A CSV needs no model. Leave --stream, --trust, --config-dir and --weights out."
        )

    from signdet.inference.inputs import run_files
    from signdet.runs.run import BUILTIN, EXPORT, STREAM_EXPORT, Run

    finished = Run.open_finished(run)
    outputs = Outputs("export", force, named=[out], inputs=run_files(finished.folder), renew=False)
    outputs.check(out)
    if scores_wanted:
        from signdet.evaluation.predictions import write_predictions

        scores, recordings = finished.scores(), finished.recordings
        outputs.write({out: lambda path: write_predictions(path, scores, recordings)})
    elif finished.folder == BUILTIN:  # it comes exported, so this needs no torch
        exported = BUILTIN / (STREAM_EXPORT if stream else EXPORT)
        outputs.write({out: lambda path: shutil.copyfile(exported, path)})
        log.info("These weights are for research only, and are not under signdet's MIT licence.")
    else:
        with importing_from(config_dir):
            detector = load(finished, trust=trust, weights=weights)
            outputs.write({out: (detector.stream_network if stream else detector.network).export})
    return out


def main(arguments: Sequence[str]) -> int:
    print(export(**parse("export", export, arguments)))
    return 0
