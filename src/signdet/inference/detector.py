"""A trained run, ready for new input."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import inf
from pathlib import Path

import numpy as np
import torch

from signdet.core.errors import SigndetError
from signdet.core.timeline import total
from signdet.corpora.media import Media, feature_source, pose_source
from signdet.features.backbone import Backbone
from signdet.features.base import Extractor, features_part
from signdet.features.flow import Flow
from signdet.formats.arrays import file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.inference.findings import Findings
from signdet.inference.outputs import Prediction
from signdet.inference.people import predict_all, predict_one
from signdet.inference.stream import PictureStream, PoseStream, stream_points
from signdet.models.base import Model
from signdet.models.frame_rate import repeats
from signdet.models.recipe import Recipe, build_model, load_weights
from signdet.models.recurrent import Recurrent
from signdet.runs.run import BEST, RECIPE, Run
from signdet.runs.upgrade import upgrade_features
from signdet.system.files import File, content_digest, fingerprint
from signdet.system.parts import Part, require_trust
from signdet.system.process import restoring_torch


def _extractor(features: Part, weights: File | None, digest: str | None) -> Extractor:
    arguments = {key: value for key, value in features.arguments.items() if key != "weights_digest"}
    if weights is not None:
        arguments["weights"] = str(weights)
    extractor: Extractor = replace(features, arguments=arguments).build()
    if digest != extractor.settings().get("weights_digest") and digest is not None:
        raise SigndetError(
            f"The run was trained with a file of {extractor.name} weights that its user named. "
            "Give that same file, with --weights (in Python: weights=...)."
        )
    return extractor


@dataclass(frozen=True)
class Detector:
    run: Run
    recipe: Recipe
    model: Model
    extractor: Extractor
    features: Part
    code: list[str | None]  # of the user's model and extractor, as they are now
    fingerprint: str  # of the weights, the recipe and that code

    @classmethod
    def of(cls, run: Run, trust: Collection[str], weights: File | None) -> "Detector":
        recipe = Recipe.read(run.folder / RECIPE)
        features = upgrade_features(features_part(recipe.features))
        if weights is not None and "weights_digest" not in recipe.features:
            raise SigndetError(f"{run.folder}: has no picture backbone. Leave the weights out.")
        require_trust([recipe.model, features], trust, run.folder)
        with restoring_torch():
            model = load_weights(build_model(recipe.model, recipe.input_size), run.folder / BEST)
        extractor = _extractor(features, weights, recipe.features.get("weights_digest"))
        files = [content_digest(run.folder / name) for name in (BEST, RECIPE)]
        codes = [part.current_code() for part in (recipe.model, features) if part.foreign_targets]
        features = features if features.is_ours else replace(features, code=codes[-1])
        return cls(run, recipe, model, extractor, features, codes, fingerprint([*files, *codes]))

    @property
    def points(self) -> tuple[str, ...]:
        """The skeleton points that a stream needs; none for a model of pictures."""
        return stream_points(self.recipe)

    def predict(self, path: File, fps: float | None = None, crop: str = "") -> Prediction:
        """For a `.pose` file or a video; or, with `fps`, an OpenPose folder or an array."""
        return predict_one(self, _media(Path(path), fps, Crop.parse(crop, str(path))), Path(path))

    def predict_people(self, path: File, fps: float | None = None, crop: str = "") -> Findings:
        """Its `people` has a prediction with a `box` for each person, from left to right."""
        return predict_all(self, _media(Path(path), fps, Crop.parse(crop, str(path))), Path(path))

    def predict_media(self, media: Media, path: Path) -> Prediction:
        extractor = self.extractor
        if extractor.source(media) is None:
            raise SigndetError(
                f"{path}: is another kind of input: this run needs {extractor.needs}."
            )
        if isinstance(extractor, Flow):  # these very points, in this order, from any skeleton
            extractor = replace(extractor, points=self.recipe.points, keep_points=False)
        features = extractor.extract(media, [(0.0, inf)])
        blocks = (self._checked(block.values, path) for block in features.blocks)
        if features.points != self.recipe.points:
            raise SigndetError(f"{path}: has another skeleton than the run was trained on.")
        length, shown = (
            self.recipe.segment_frames,
            repeats(self.recipe.training_fps, 1 / features.fps),
        )
        with torch.inference_mode():
            blocks = (block.repeat_interleave(shown, dim=0) for block in blocks)
            parts = self._by_frame(blocks) if length is None else self._by_segment(blocks, length)
            # Filled in place: small arrays kept between large ones would fragment the heap.
            probabilities, done = np.empty(features.length, dtype=np.float32), 0
            for part in parts:  # of the showings of a row, the last one counts
                last = part[(-done - 1) % shown :: shown].numpy()
                probabilities[done // shown :][: len(last)] = last
                done += len(part)
        if not np.isfinite(probabilities).all():
            raise SigndetError(f"{path}: gives features that are not finite. Check the file.")
        segments = self.recipe.segmenter(probabilities, features.fps)
        video = media.video.path if media.video else None
        nobody = total(features.nobody) / features.fps
        return Prediction(
            features.fps, probabilities, segments, video, self.recipe.synthetic, nobody
        )

    __call__ = predict

    def stream(self, points: Sequence[str] | None = None) -> PoseStream | PictureStream:
        """A detector for one frame at a time. `points` names the rows of the arrays it will get."""
        # Not an inherited one: it cannot know what a subclass does to the features.
        if live := vars(type(self.extractor)).get("live"):
            features = live(self.extractor, self.recipe.points)
            return PoseStream(self.recipe, self.model, features, points)
        if type(self.extractor) is Backbone:
            return PictureStream(self.recipe, self.model, self.extractor)
        raise SigndetError(f"{self.features.target} computes features for whole files only.")

    def _checked(self, values: np.ndarray, path: Path) -> torch.Tensor:
        if values.shape[1] != self.recipe.input_size:
            raise SigndetError(
                f"{path}: has {values.shape[1]} values a frame, but the run was trained on "
                f"{self.recipe.input_size}. Give the same kind of features, as frames x values."
            )
        return torch.from_numpy(values).float()

    def _by_frame(self, blocks: Iterable[torch.Tensor]) -> Iterator[torch.Tensor]:
        model = self.model
        if not isinstance(model, Recurrent):  # it may look ahead, so it gets all at once
            yield model.probabilities(torch.cat(list(blocks)))
            return
        state, early = model.initial_state(1), model.delay  # so many logits precede the recording
        after = [torch.zeros(model.delay, self.recipe.input_size)] if model.delay else []
        for block in chain(blocks, after):
            logits, state = model.advance(block[None], state)
            yield model.signing(logits)[0, early:]
            early = max(0, early - len(block))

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
    file = file_and_key(path)[0]
    if not file.exists():
        raise SigndetError(f"{file}: no such file or folder. Check the path.")
    if is_array_file(file):
        if crop is not None:
            raise SigndetError(f"{path}: holds features, which cannot be cropped.")
        return Media(features=feature_source(path, fps, "Give it with --fps."))
    if path.is_dir() or path.suffix.lower() == ".pose":
        return Media(pose_source(path, fps, crop, "Give it with --fps."))
    return Media(video=Video(path, crop))
