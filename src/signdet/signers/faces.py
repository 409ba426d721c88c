"""Faces and their embeddings. They identify people, so they stay in a private folder on disk."""

import base64
import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage

from signdet.core.errors import SigndetError, require_extra
from signdet.signers.sources import Source
from signdet.system.cache import FileCache, user_cache
from signdet.system.files import write_text
from signdet.system.workers import each

log = logging.getLogger(__name__)

Box = tuple[int, ...]  # top, right, bottom, left
# Both detectors find faces from about 70 pixels up. The CNN takes gigabytes for a large picture.
_SEARCH_HEIGHTS = {"hog": (360, 720, 1440), "cnn": (360, 720)}
_MOST_FACES = 4  # in one picture
_PORTRAIT = 96  # pixels
_STRANGERS = 0.6  # dlib's own distance for telling two people apart
_OFTEN = 0.25  # of the pictures with a face; a rarer face is a bad frame or a passer-by
_AS_LARGE = 0.6  # of the main person's face; a smaller face is in the background


@dataclass(frozen=True)
class Gallery:
    """The faces in one recording's pictures, the largest of each picture first."""

    embeddings: np.ndarray  # faces x 128
    pictures: np.ndarray  # the picture that each is from
    sizes: np.ndarray
    portraits: tuple[str, ...]  # JPEG in base64
    error: str | None = None

    @classmethod
    def from_json(cls, faces: list[dict[str, Any]], error: str | None = None) -> "Gallery":
        return cls(
            np.array([face["embedding"] for face in faces], dtype=np.float32).reshape(-1, 128),
            np.array([face["picture"] for face in faces], dtype=int),
            np.array([face["size"] for face in faces], dtype=float),
            tuple(face["portrait"] for face in faces),
            error,
        )

    @property
    def largest(self) -> np.ndarray:
        """The index of each picture's largest face."""
        return np.unique(self.pictures, return_index=True)[1]


def read_galleries(
    sources: Mapping[str, Source],
    count: int,
    detector: str,
    cache: Path | None,
    workers: int | None,
) -> dict[str, Gallery]:
    """The faces in `count` pictures of each source. `cache` takes the place of the user's cache."""
    require_extra("faces", "Finding signers", "face_recognition", "dlib", "pkg_resources")
    with nullcontext(cache) if cache else user_cache() as parent:
        # A folder of our own, since `cache` may be one that holds other files or that others read.
        folder = parent / "signdet-faces"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if cache:  # it may lie in a repository
            write_text(folder / ".gitignore", "*\n")
        log.info("The faces are cached in %s, which only you can read.", folder)
        work = partial(_gallery, count=count, detector=detector, cache=FileCache(folder))
        return dict(sorted(each(work, list(sources.items()), "Finding faces", workers)))


def _gallery(
    job: tuple[str, Source], count: int, detector: str, cache: FileCache
) -> tuple[str, Gallery]:
    name, source = job
    key = ["faces", count, detector, source.crop]
    try:
        faces = cache.about(source.path, key, lambda: _faces(source, count, detector))
    except SigndetError as error:
        return name, Gallery.from_json([], str(error))
    except OSError as error:
        return name, Gallery.from_json([], f"{source.path}: {error.strerror}. Check the path.")
    return name, Gallery.from_json(faces)


def _faces(source: Source, count: int, detector: str) -> list[dict[str, Any]]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="pkg_resources is deprecated")
        import face_recognition

    faces = []
    for number, picture in enumerate(source.gallery(count)):
        boxes = _search(picture, detector, face_recognition.face_locations)
        boxes = sorted(boxes, key=lambda box: box[0] - box[2])[:_MOST_FACES]
        for box, values in zip(boxes, face_recognition.face_encodings(picture, boxes), strict=True):
            face = {"picture": number, "size": box[2] - box[0], "portrait": _portrait(picture, box)}
            faces.append({**face, "embedding": values.round(5).tolist()})
    return faces


def _search(picture: np.ndarray, detector: str, locate: Any) -> list[Box]:
    """Look at a small copy first, and at larger ones only if that shows nobody."""
    image = Image.fromarray(picture).convert("L" if detector == "hog" else "RGB")
    heights = _SEARCH_HEIGHTS[detector]
    for scale in sorted({min(height / min(image.size), 3.0) for height in heights}):
        size = round(image.width * scale), round(image.height * scale)
        found = locate(np.array(image.resize(size, Image.Resampling.BILINEAR)), 0, detector)
        if found:
            return [tuple(round(edge / scale) for edge in box) for box in found]
    return []


def _portrait(picture: np.ndarray, box: Box) -> str:
    top, right, bottom, left = box
    margin = (bottom - top) // 4
    face = Image.fromarray(picture).crop(
        (left - margin, top - margin, right + margin, bottom + margin)
    )
    output = BytesIO()
    face.resize((_PORTRAIT, _PORTRAIT)).save(output, "JPEG", quality=70)
    return base64.b64encode(output.getvalue()).decode()


@dataclass(frozen=True)
class FacesByPerson:
    main: np.ndarray  # the indices of the main person's faces
    others: int  # further people who are seen often
    ambiguous: bool  # whether one of them could as well be the signer


def faces_by_person(gallery: Gallery) -> FacesByPerson:
    """Sort a recording's faces by person. The main one has the largest faces, added up."""
    clusters = [1]
    if len(gallery.embeddings) > 1:
        clusters = fcluster(linkage(gallery.embeddings, "average"), _STRANGERS, "distance")
    # Two faces in one picture are two people, however alike they look.
    seen: Counter[tuple[int, int]] = Counter()
    faces_of = defaultdict(list)
    for face, (picture, cluster) in enumerate(zip(gallery.pictures, clusters, strict=True)):
        faces_of[cluster, seen[picture, cluster]].append(face)
        seen[picture, cluster] += 1
    people = [np.array(faces_of[person]) for person in sorted(faces_of)]
    main, *rest = sorted(people, key=lambda faces: -gallery.sizes[faces].sum())
    pictures = len(gallery.largest)
    often = [faces for faces in rest if len(faces) >= max(min(2, pictures), _OFTEN * pictures)]
    least = _AS_LARGE * gallery.sizes[main].mean()
    ambiguous = any(gallery.sizes[faces].mean() >= least for faces in often)
    return FacesByPerson(main, len(often), ambiguous)
