"""Predicting for the people in a picture: for each of them, or for the only one who matters."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signdet.core.errors import SigndetError
from signdet.corpora.media import Media
from signdet.formats.crop import Crop
from signdet.formats.video import Video
from signdet.inference.findings import Findings
from signdet.inference.outputs import Prediction
from signdet.poses.estimation import Detail, EstimatedPoses
from signdet.poses.holistic import BODY
from signdet.poses.people import Person, Source, people_in

if TYPE_CHECKING:
    from signdet.inference.detector import Detector

_BOX_FPS = 5


def predict_one(detector: "Detector", media: Media, path: Path) -> Prediction:
    """For the only person. The source refuses to open if it is unclear who is meant."""
    source = detector.extractor.source(media)
    if not isinstance(source, Source):  # this model does not look for people
        return detector.predict_media(media, path)
    person = Person(source.open())
    if media.video and not person.is_there:
        return _nobody(detector, person, path)
    return _predict(detector, media, path, person)


def predict_all(detector: "Detector", media: Media, path: Path) -> Findings:
    source = detector.extractor.source(media) or media.pose
    if isinstance(source, Video):  # a picture model needs the poses only for the boxes
        source = EstimatedPoses(path, source.crop, Detail(BODY, _BOX_FPS))
    if not isinstance(source, Source):
        raise SigndetError(f"{path}: has no people to tell apart. Leave --people out.")
    # A person who never shows their face is still found in the picture as a whole.
    people = people_in(source) or [Person(source.open())]
    if media.video and not people[0].is_there:
        return Findings(_nobody(detector, people[0], path), [])
    predictions = [_with_box(detector, media, path, person) for person in people]
    absent = np.all([np.isnan(person.widths) for person in people], axis=0)
    highest, fps = np.max([one.probabilities for one in predictions], axis=0), predictions[0].fps
    whole = replace(
        predictions[0],
        probabilities=highest,
        segments=detector.recipe.segmenter(highest, fps),
        nobody_seconds=float(absent.mean()) * len(highest) / fps,
        box=None,
    )
    return Findings(whole, sorted(predictions, key=lambda one: one.box or ()))


def _predict(detector: "Detector", media: Media, path: Path, person: Person) -> Prediction:
    return replace(detector.predict_media(replace(media, pose=person), path), poses=person.open())


def _with_box(detector: "Detector", media: Media, path: Path, person: Person) -> Prediction:
    region = media.video.region() if media.video else None
    x, y = region[:2] if region else (0, 0)  # estimated poses count from the corner of the crop
    left, top, right, bottom = person.box()
    box = x + left, y + top, right - left, bottom - top
    if isinstance(detector.extractor.source(media), Video):
        return replace(detector.predict_media(Media(video=Video(path, Crop(*box))), path), box=box)
    return replace(_predict(detector, media, path, person), box=box)


def _nobody(detector: "Detector", person: Person, video: Path) -> Prediction:
    poses = person.open()
    zeros, seconds = np.zeros(poses.length, np.float32), poses.length / poses.fps
    return Prediction(poses.fps, zeros, [], video, detector.recipe.synthetic, seconds, poses=poses)
