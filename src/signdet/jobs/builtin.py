"""Make the package's detector of a finished run: `python -m signdet.jobs.builtin RUN`.

It is a run folder without poses, labels, scores or paths.
"""

import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from signdet.core.recordings import Recording
from signdet.inference.network import Network
from signdet.models.weights import read_checkpoint, write_checkpoint
from signdet.runs.history import LOCAL_IDS, EarlierTraining
from signdet.runs.result import Result
from signdet.runs.run import (
    BEST,
    BUILTIN,
    DETECTOR,
    EXPORT,
    INHERITED,
    RESULT,
    STREAM_EXPORT,
    DetectorSpec,
    Run,
)
from signdet.splits.base import Split, gather
from signdet.system.files import write_json
from signdet.training.rehearsal import FEATURE_STATISTICS

# Ids such as wlasl-004 and ber-36 say whose they are. Anybody may call somebody p001 or anna.
_NAMES_ITS_SOURCE = re.compile(r"[A-Za-z]{3,}-.+")
_KEPT = ("kind", "model", "split", "seed", "settings", "split_settings", "status", "version", "id")
_KEPT_OF_DATA = ("started", "fingerprint", "corpus_fingerprint", "synthetic", "inherited")


def pack(run: Run, target: Path) -> None:
    """Replace the folder `target`."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copy(run.folder / DETECTOR, folder)
        (folder / FEATURE_STATISTICS).parent.mkdir()
        shutil.copy(run.folder / FEATURE_STATISTICS, folder / FEATURE_STATISTICS)
        weights = read_checkpoint(run.folder / BEST)["state_dict"]
        write_checkpoint(folder / BEST, {"state_dict": weights})
        for name, stream in ((EXPORT, False), (STREAM_EXPORT, True)):
            Network(DetectorSpec.read(folder / DETECTOR), folder, stream).export(folder / name)
        for place in (".", *(f"{INHERITED}/{n}" for n in range(run.result.inherited))):
            _without_labels(EarlierTraining.read(run.folder / place)).write(folder / place)
        kept = {key: getattr(run.result, key) for key in (*_KEPT, *_KEPT_OF_DATA)}
        result = Result(**kept, dataset=BUILTIN.name, corpus=run.result.dataset)
        write_json(folder / RESULT, result.to_json())
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(folder, target)


def _without_labels(training: EarlierTraining) -> EarlierTraining:
    """Only what the leak check needs of train and dev."""
    used = [(e, name) for name in ("train", "dev") for e in training.split.partitions[name]]
    names, recordings = {excerpt.recording for excerpt, _ in used}, []
    for one in (one for one in training.recordings if one.id in names):
        columns = {"corpus": one.columns.get("corpus", "")}
        if not _NAMES_ITS_SOURCE.fullmatch(one.signer or ""):
            columns[LOCAL_IDS] = "true"
        duration = round(one.duration, 6)
        recordings.append(
            Recording(one.id, one.signer, duration, (), footage=one.footage, columns=columns)
        )
    return EarlierTraining(recordings, Split(gather(used)))


if __name__ == "__main__":
    (finished,) = sys.argv[1:]
    pack(Run.open_finished(finished), BUILTIN)
    print(BUILTIN)
