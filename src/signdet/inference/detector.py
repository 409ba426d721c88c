"""A trained run, ready for new input."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.timeline import repeats, total
from signdet.corpora.media import Media, feature_source, pose_source
from signdet.features.backbone import Backbone
from signdet.features.base import Extractor, features_part
from signdet.features.flow import Flow
from signdet.formats.arrays import file_and_key, is_array_file
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.inference.deciding import all_at_once, by_segment, step_by_step
from signdet.inference.exported import ExportedModel, runs_as_onnx
from signdet.inference.findings import Findings
from signdet.inference.outputs import Prediction
from signdet.inference.people import predict_all, predict_one
from signdet.runs.recipe import Recipe
from signdet.runs.run import BEST, RECIPE, Run
from signdet.runs.upgrade import upgrade_features
from signdet.system.files import File, content_digest, fingerprint
from signdet.system.parts import Part, require_trust

if TYPE_CHECKING:
    from signdet.inference.stream import PictureStream, PoseStream
    from signdet.models.base import Model

Decide = Callable[[Iterable[np.ndarray]], Iterator[np.ndarray]]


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
    load_model: Callable[[], "Model"]  # only streams and training need it in torch
    decide: Decide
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

        @cache
        def load() -> "Model":
            from signdet.inference.in_torch import load_model

            return load_model(recipe, run.folder / BEST)

        if not (run.folder / BEST).is_file():
            raise SigndetError(f"{run.folder / BEST}: is missing. Copy the whole run again.")
        extractor = _extractor(features, weights, recipe.features.get("weights_digest"))
        files = [content_digest(run.folder / name) for name in (BEST, RECIPE)]
        codes = [part.current_code() for part in (recipe.model, features) if part.foreign_targets]
        features = features if features.is_ours else replace(features, code=codes[-1])
        decide, digest = _decider(recipe, run, load), fingerprint([*files, *codes])
        return cls(run, recipe, load, decide, extractor, features, codes, digest)

    @property
    def model(self) -> "Model":
        return self.load_model()

    @property
    def points(self) -> tuple[str, ...]:
        """The skeleton points that a stream needs; none for a model of pictures."""
        return self.recipe.stream_points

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
        shown = repeats(self.recipe.training_fps, 1 / features.fps)
        # Filled in place: small arrays kept between large ones would fragment the heap.
        probabilities, done = np.empty(features.length, dtype=np.float32), 0
        for part in self.decide(block.repeat(shown, axis=0) for block in blocks):
            last = part[(-done - 1) % shown :: shown]  # of the showings of a row, the last counts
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

    def stream(self, points: Sequence[str] | None = None) -> "PoseStream | PictureStream":
        """A detector for one frame at a time. `points` names the rows of the arrays it will get."""
        from signdet.inference.stream import PictureStream, PoseStream

        # Not an inherited one: it cannot know what a subclass does to the features.
        if live := vars(type(self.extractor)).get("live"):
            features = live(self.extractor, self.recipe.points)
            return PoseStream(self.recipe, self.model, features, points)
        if type(self.extractor) is Backbone:
            return PictureStream(self.recipe, self.model, self.extractor)
        raise SigndetError(f"{self.features.target} computes features for whole files only.")

    def _checked(self, values: np.ndarray, path: Path) -> np.ndarray:
        if values.shape[1] != self.recipe.input_size:
            raise SigndetError(
                f"{path}: has {values.shape[1]} values a frame, but the run was trained on "
                f"{self.recipe.input_size}. Give the same kind of features, as frames x values."
            )
        return values.astype(np.float32, copy=False)


def _decider(recipe: Recipe, run: Run, load: Callable[[], "Model"]) -> Decide:
    if runs_as_onnx(recipe):
        return partial(step_by_step, ExportedModel(recipe, run.folder), recipe.input_size)
    from signdet.inference.in_torch import TorchModel

    model = TorchModel(load())
    if recipe.segment_frames is not None:
        return partial(by_segment, model, recipe.segment_frames)
    if model.initial_state is None:
        return partial(all_at_once, model)
    return partial(step_by_step, model, recipe.input_size)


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
