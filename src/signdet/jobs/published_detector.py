"""Make an ordinary run folder of the published detector."""

from pathlib import Path
from tempfile import TemporaryDirectory

from signdet.core.errors import SigndetError
from signdet.corpora.downloads import REPOSITORY
from signdet.corpora.http import Client, Unavailable
from signdet.evaluation.scores import write_scores
from signdet.evaluation.segments import Segmenter
from signdet.features.flow import Flow
from signdet.models.base import Model
from signdet.models.weights import PUBLISHED_MODEL, from_keras, write_checkpoint
from signdet.poses.skeleton import BODY_25
from signdet.runs.history import PUBLISHED
from signdet.runs.result import Identity
from signdet.runs.run import BEST, DETECTOR, RESULT, SCORES, DetectorSpec, Run
from signdet.runs.writing import writing_run
from signdet.system.files import content_digest, write_json

CREDIT = (
    "This detector was trained by Moryossef et al. 2020 on the official training list of the "
    "Public DGS Corpus, and published under the Apache License 2.0."
)
USE = (
    "It suits conversations and calls. It sees only the head, trunk and arms, and takes other "
    "movement of the arms, such as gestures, sport or housework, for signing."
)
_SLOWEST_FPS = 10.0  # it was trained at 50 fps, with up to four in five frames dropped


def download_detector(folder: Path, file: Path | None, site: str | None, command: str) -> Run:
    """`file` is a copy of model.h5 on disk, and `site` a mirror of the folder that holds it."""
    folder = folder.absolute()
    stored = Run.open(folder).result if (folder / RESULT).is_file() else None
    is_ours = stored is not None and "published" in stored.settings
    if not is_ours and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise SigndetError(f"{folder}: holds other files. Name a new folder for the detector.")
    with TemporaryDirectory() as temporary:
        file = file or _fetch(site or f"{REPOSITORY}models/py", Path(temporary, "model.h5"))
        model, digest = from_keras(file), content_digest(file)
    identity = Identity(
        kind="train",
        dataset="dgs",
        model="pose_lstm",
        split="original",
        seed=0,
        corpus="the Public DGS Corpus",
        settings={"published": digest[:8]},
        split_settings={},
        command=command,
    )
    if stored and not identity.matches(stored):
        raise SigndetError(f"{folder}: holds a detector from another model.h5. Name a new folder.")
    config = {"dataset": {"name": "dgs"}}
    with writing_run(folder.parent, identity, None, config, True, folder.name) as writer:
        if not writer.run.finished:
            _write(model, folder)
            writer.update(status="finished", notes=(CREDIT,), ended=writer.run.result.started)
    return writer.run


def _fetch(site: str, path: Path) -> Path:
    url = f"{site.rstrip('/')}/{path.name}"
    try:
        Client().fetch(url, path)
    except Unavailable as error:
        raise SigndetError(
            f"{url}: {error}. Try again, or fetch it elsewhere and give it with --file."
        ) from error
    return path


def _write(model: Model, folder: Path) -> None:
    write_checkpoint(folder / BEST, {"state_dict": model.state_dict()})
    spec = DetectorSpec(
        model=PUBLISHED_MODEL,
        input_size=len(BODY_25),
        features=Flow(points="body_25", estimation_fps=_SLOWEST_FPS).settings(),
        points=BODY_25,
        segment_frames=None,
        training_fps=_SLOWEST_FPS,
        segmenter=Segmenter(),
        synthetic=False,
    )
    write_json(folder / DETECTOR, spec.to_json())
    PUBLISHED.write(folder)
    write_scores(folder / SCORES, {})
