"""A trained run: from an input to its people, their features, probabilities and segments."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from signdet.core.errors import SigndetError
from signdet.core.timeline import Stretch, frames_in, intersect, repeats, require_frame_rate
from signdet.corpora.base import Media
from signdet.features.backbone import Backbone
from signdet.features.base import Extractor, features_part, ranges_of
from signdet.features.flow import Flow
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.inference.inputs import media_of
from signdet.inference.network import Network
from signdet.inference.prediction import Prediction
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import BODY
from signdet.poses.people import Person, Source, people_in
from signdet.runs.run import BEST, DETECTOR, DetectorSpec, Run
from signdet.runs.upgrade import upgrade_features
from signdet.system.files import File, content_digest, fingerprint
from signdet.system.parts import Part, require_trust

if TYPE_CHECKING:
    from signdet.inference.stream import PictureStream, PoseStream
    from signdet.models.base import Model

_BOX_FPS = 5  # poses a second, where they only serve to find people for a picture model


@dataclass(frozen=True)
class Detector:
    run: Run
    spec: DetectorSpec
    network: Network
    extractor: Extractor
    features: Part
    code: list[str | None]  # hashes of the user's model and extractor, as they are now
    fingerprint: str  # of the weights, detector.json and that code
    padding: float = 0.0  # seconds that outputs add before and after each segment

    @classmethod
    def of(cls, run: Run, trust: Collection[str], weights: File | None) -> "Detector":
        spec = DetectorSpec.read(run.folder / DETECTOR)
        features = upgrade_features(features_part(spec.features))
        if weights is not None and "weights_digest" not in spec.features:
            raise SigndetError(f"{run.folder}: has no picture backbone. Leave the weights out.")
        require_trust([spec.model, features], trust, run.folder)
        if not (run.folder / BEST).is_file():
            raise SigndetError(f"{run.folder / BEST}: is missing. Copy the whole run again.")

        extractor = _extractor(features, weights, spec.features.get("weights_digest"))
        files = [content_digest(run.folder / name) for name in (BEST, DETECTOR)]
        code = [part.current_code() for part in (spec.model, features) if part.foreign_targets]
        features = features if features.is_ours else replace(features, code=code[-1])
        network = Network(spec, run.folder)
        return cls(run, spec, network, extractor, features, code, fingerprint([*files, *code]))

    @property
    def model(self) -> "Model":
        """The model in torch, which our own frame models do not need for files."""
        return cast("Model", self.network.model)

    @cached_property
    def stream_network(self) -> Network:
        """The network with no more look-ahead than a live stream can wait for."""
        if self.network.delay == 0:
            return self.network
        return Network(self.spec, self.run.folder, stream=True)

    @property
    def points(self) -> tuple[str, ...]:
        """The skeleton points that a stream needs; none for a model of pictures."""
        return self.spec.stream_points

    def with_segments(
        self,
        threshold: float | None = None,
        min_pause: float | None = None,
        min_signing: float | None = None,
        padding: float = 0.0,
    ) -> "Detector":
        """The same detector with other settings for its segments. None keeps the run's own."""
        given = {"onset": threshold, "offset": threshold}
        given |= {"min_pause": min_pause, "min_signing": min_signing}
        changes = {name: float(value) for name, value in given.items() if value is not None}
        spec = replace(self.spec, segmenter=replace(self.spec.segmenter, **changes))
        return replace(self, spec=spec, padding=float(padding))

    def predict(
        self,
        path: File,
        fps: float | None = None,
        crop: str = "",
        skeleton: str = "",
        picture_size: str = "",
    ) -> Prediction:
        """For a `.pose` file or a video; or, with `fps`, for other poses or for features."""
        path = Path(path)
        media = media_of(path, fps, crop, self.extractor, skeleton, picture_size)
        source = self._source(media, path)
        # Opening poses refuses a picture in which it is unclear who is meant.
        person = Person(source.open()) if isinstance(source, Source) else None
        return self._predict(media, path, person)

    __call__ = predict

    def predict_people(
        self,
        path: File,
        fps: float | None = None,
        crop: str = "",
        skeleton: str = "",
        picture_size: str = "",
    ) -> Prediction:
        """Its `people` has a prediction with a `box` for each person, from left to right."""
        path = Path(path)
        media = media_of(path, fps, crop, self.extractor, skeleton, picture_size)
        source = self._source(media, path)
        sees_pictures = isinstance(source, Video)
        if isinstance(source, Video):
            source = EstimatedPoses(path, source.crop, Detail(BODY, _BOX_FPS))
        if not isinstance(source, Source):
            raise SigndetError(f"{path}: has no people to tell apart. Leave --people out.")

        # Somebody who only passes through is not among the people, but may still sign.
        people = people_in(source) or [Person(source.open())]
        if not people[0].is_there:
            return self._empty_room(people[0])
        predictions = []
        for person in people:
            box = box_of(person, media)
            if sees_pictures:
                own_part = Media(video=Video(path, Crop(*box)))
                prediction = self._predict(own_part, path, absent=_time_without(person))
            else:
                prediction = self._predict(media, path, person)
            predictions.append(replace(prediction, box=box))
        return Prediction.of_people(predictions)

    def stream(self, points: Sequence[str] | None = None) -> "PoseStream | PictureStream":
        """A detector for one frame at a time. `points` names the rows of the arrays it will get."""
        from signdet.inference.stream import PictureStream, PoseStream

        # An inherited `live` would miss what the subclass does to the features.
        if live := vars(type(self.extractor)).get("live"):
            features = live(self.extractor, self.spec.points)
            return PoseStream(self.spec, self.stream_network, features, points)
        if type(self.extractor) is Backbone:
            return PictureStream(self.spec, self.network, self.extractor)
        raise SigndetError(f"{self.features.target} computes features for whole files only.")

    def _source(self, media: Media, path: Path) -> object:
        if (source := self.extractor.source(media)) is None:
            needs = self.extractor.needs
            raise SigndetError(f"{path}: is another kind of input: this run needs {needs}.")
        return source

    def _predict(
        self, media: Media, path: Path, person: Person | None = None, absent: Sequence[Stretch] = ()
    ) -> Prediction:
        """`absent` is time with nobody in the picture, where the features cannot know that."""
        spec, extractor, poses = self.spec, self.extractor, None
        if person is not None:
            media, poses = replace(media, pose=person), person.open()
        if isinstance(extractor, Flow):  # take the run's points, in its order, from any skeleton
            extractor = replace(extractor, points=spec.points, keep_points=False)
        features = extractor.extract(media, [(0.0, inf)])
        fps = features.fps
        require_frame_rate(path, features.source_fps or fps, spec.training_fps)
        if features.points != spec.points:
            raise SigndetError(f"{path}: has another skeleton than the run was trained on.")

        blocks = (self._checked(block.values, path) for block in features.blocks)
        times_fed = repeats(spec.training_fps, 1 / fps)
        probabilities = self.network.probabilities(blocks, features.length, times_fed)
        if not np.isfinite(probabilities).all():
            raise SigndetError(f"{path}: gives features that are not finite. Check the file.")
        unseen = [*features.nobody, *(frames_in(start, end, fps) for start, end in absent)]
        unseen = intersect(unseen, [(0, features.length)])
        for first, stop in unseen:
            probabilities[first:stop] = 0

        nobody = [(first / fps, stop / fps) for first, stop in unseen]
        segments = spec.segmenter(probabilities, fps, nobody)
        return Prediction(
            fps, probabilities, segments, nobody, self.padding, spec.synthetic, poses=poses
        )

    def _empty_room(self, nobody: Person) -> Prediction:
        poses = nobody.open()
        zeros, all_time = np.zeros(poses.length, np.float32), [(0.0, poses.length / poses.fps)]
        synthetic = self.spec.synthetic
        return Prediction(poses.fps, zeros, [], all_time, synthetic=synthetic, people=[])

    def _checked(self, values: np.ndarray, path: Path) -> np.ndarray:
        if values.shape[1] != self.spec.input_size:
            raise SigndetError(
                f"{path}: has {values.shape[1]} values a frame, but the run was trained on "
                f"{self.spec.input_size}. Give the same kind of features, as frames x values."
            )
        return values.astype(np.float32, copy=False)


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


def box_of(person: Person, media: Media) -> tuple[int, int, int, int]:
    """x, y, width and height in the whole picture."""
    region = media.video.region() if media.video else None
    x, y = region[:2] if region else (0, 0)  # estimated poses count from the corner of the crop
    left, top, right, bottom = person.box()
    return x + left, y + top, right - left, bottom - top


def _time_without(person: Person) -> list[Stretch]:
    fps = person.open().fps
    return [(first / fps, stop / fps) for first, stop in ranges_of(np.isnan(person.widths))]
