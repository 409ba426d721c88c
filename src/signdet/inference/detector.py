"""A trained run, ready for new input."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

import numpy as np
import torch

from signdet.errors import SigndetError
from signdet.features.backbone import Backbone
from signdet.features.flow import Flow
from signdet.files import File
from signdet.formats.crop import Crop
from signdet.formats.media import Media, pose_source
from signdet.formats.video import Video
from signdet.inference.outputs import Prediction
from signdet.inference.stream import PictureStream, PoseStream, stream_points
from signdet.models.base import Model
from signdet.models.pace import repeats
from signdet.models.recipe import Recipe
from signdet.models.recurrent import Recurrent
from signdet.runs.run import BEST, RECIPE, Run


def load(run: File, *, trust: Collection[str] = (), weights: File | None = None) -> "Detector":
    """The detector in a run folder.

    No code comes from the folder. A model class that is not signdet's own is imported only if
    `trust` names it. `weights` is a folder with a picture backbone's weights, where they are not
    to come from huggingface.co.
    """
    trusted = [trust] if isinstance(trust, str) else trust
    return Detector.of(Run.open_finished(Path(run)), trusted, weights)


def _extractor(recipe: Recipe, weights: File | None) -> Flow | Backbone:
    settings = recipe.features
    if settings["kind"] == "flow":
        return Flow(settings["points"], settings["positions"], settings["keep_points"])
    if settings["kind"] != "backbone":
        raise SigndetError(f"The run has features of the kind {settings['kind']!r}, unknown here.")
    given = None if weights is None else str(weights)
    backbone = Backbone(settings["backbone"], given, settings["fps"], settings["size"])
    if settings["weights_digest"] not in (None, backbone.settings()["weights_digest"]):
        raise SigndetError(
            f"The run was trained with a file of {backbone.backbone} weights that its user named. "
            "Give that same file, with --weights (in Python: weights=...)."
        )
    return backbone


@dataclass(frozen=True)
class Detector:
    recipe: Recipe
    model: Model
    extractor: Flow | Backbone

    @classmethod
    def of(cls, run: Run, trust: Collection[str], weights: File | None) -> "Detector":
        recipe = Recipe.read(run.folder / RECIPE)
        return cls(recipe, recipe.load_model(run.folder / BEST, trust), _extractor(recipe, weights))

    @property
    def points(self) -> tuple[str, ...]:
        """The skeleton points that a stream needs; none for a model of pictures."""
        return stream_points(self.recipe)

    def predict(self, path: File, fps: float | None = None, crop: str = "") -> Prediction:
        """For a `.pose` file, a video, or an OpenPose folder, which needs `fps`."""
        path, extractor = Path(path), self.extractor
        media = _media(path, fps, Crop.parse(crop, str(path)))
        if extractor.source(media) is None:
            raise SigndetError(f"{path}: holds poses, but this run needs {extractor.needs}.")
        if isinstance(extractor, Flow):  # these very points, in this order, from any skeleton
            extractor = replace(extractor, points=self.recipe.points, keep_points=False)
        features = extractor.extract(media, [(0.0, inf)])
        blocks = (torch.from_numpy(block.values).float() for block in features.blocks)
        length, shown = self.recipe.segment_frames, repeats(self.recipe.pace, 1 / features.fps)
        with torch.inference_mode():
            blocks = (block.repeat_interleave(shown, dim=0) for block in blocks)
            parts = self._by_frame(blocks) if length is None else self._by_segment(blocks, length)
            # Filled in place: small arrays kept between large ones would fragment the heap.
            probabilities, done = np.empty(features.length, dtype=np.float32), 0
            for part in (part[shown - 1 :: shown].numpy() for part in parts):
                probabilities[done : done + len(part)] = part
                done += len(part)
        if not np.isfinite(probabilities).all():
            raise SigndetError(f"{path}: gives features that are not finite. Check the file.")
        segments = self.recipe.segmenter(probabilities, features.fps)
        video = media.video.path if media.video else None
        return Prediction(features.fps, probabilities, segments, video, self.recipe.synthetic)

    __call__ = predict

    def stream(self, points: Sequence[str] | None = None) -> PoseStream | PictureStream:
        """A detector for one frame at a time. `points` names the rows of the arrays it will get."""
        if isinstance(self.extractor, Flow):
            return PoseStream(self.recipe, self.model, points)
        return PictureStream(self.recipe, self.model, self.extractor)

    def _by_frame(self, blocks: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
        model = self.model
        if not isinstance(model, Recurrent):  # it may look ahead, so it gets all at once
            yield model.probabilities(torch.cat(list(blocks)))
            return
        state = model.initial_state(1)
        for block in blocks:
            logits, state = model.advance(block[None], state)
            yield model.signing(logits)[0]

    def _by_segment(self, blocks: Iterable[torch.Tensor], length: int) -> Iterator[torch.Tensor]:
        """Each frame gets its segment's probability. The last few borrow earlier frames."""
        recent, waiting = torch.empty(0, self.recipe.input_size), 0
        for block in blocks:
            recent, waiting = torch.cat([recent[-length:], block]), waiting + len(block)
            while waiting >= length:
                yield self.model.probabilities(recent[-waiting:][:length]).expand(length)
                waiting -= length
        if waiting:
            yield self.model.probabilities(recent[-length:]).expand(waiting)


def _media(path: Path, fps: float | None, crop: Crop | None) -> Media:
    if not path.exists():
        raise SigndetError(f"{path}: no such file or folder. Check the path.")
    if path.is_dir() or path.suffix.lower() == ".pose":
        return Media(pose_source(path, fps, crop, "Give it with --fps."))
    return Media(video=Video(path, crop))
