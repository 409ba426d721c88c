"""Each recording's pictures, and the faces in them.

Embeddings and portraits identify people, so they stay in a private folder on disk.
"""

import base64
import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageOps
from scipy.cluster.hierarchy import fcluster, linkage

from signdet.core.errors import SigndetError, require_extra
from signdet.corpora.custom import read_rows, video_of
from signdet.formats.tables import clean
from signdet.formats.video import Video, is_video
from signdet.system.cache import FileCache, user_cache
from signdet.system.files import write_text
from signdet.system.workers import each

log = logging.getLogger(__name__)

_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".webp"}
Item = TypeVar("Item")
Box = tuple[int, ...]  # top, right, bottom, left
# Both detectors find faces from about 70 pixels up. The CNN takes gigabytes for a large picture.
_SEARCH_HEIGHTS = {"hog": (360, 720, 1440), "cnn": (360, 720)}
_MOST_FACES = 4  # in one picture
_PORTRAIT = 96  # pixels
_STRANGERS = 0.6  # dlib's own distance for telling two people apart
_OFTEN = 0.25  # of the pictures with a face; a rarer face is a bad frame or a passer-by
_AS_LARGE = 0.6  # of the main person's face; a smaller face is in the background


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def _images(folder: Path) -> list[Path]:
    return sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in _IMAGE_SUFFIXES)


def _rgb(image: Image.Image) -> np.ndarray:
    if image.mode == "F":
        raise ValueError("its floating-point levels have no fixed white")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
        levels = np.array(image)
        if levels.min() < 0 or levels.max() >= 2**16:
            raise ValueError("its levels have more than 16 bits")
        image = Image.fromarray((levels >> 8).astype(np.uint8))
    return np.array(image.convert("RGB"))


@dataclass(frozen=True)
class ImageFolder:
    path: Path
    crop = None

    def gallery(self, count: int) -> Iterator[np.ndarray]:
        for path in spread(_images(self.path), count):
            try:
                with Image.open(path) as image:
                    yield _rgb(ImageOps.exif_transpose(image) or image)
            except (OSError, ValueError, Image.DecompressionBombError) as error:
                raise SigndetError(
                    f"{path}: is not a usable image ({error}). Convert it to PNG, or remove it."
                ) from error


Source = Video | ImageFolder


def find_sources(path: Path) -> dict[str, Source | None]:
    """Each recording's video or images, by its id. None where a table's row names no video."""
    if path.is_file() and not is_video(path):
        videos = {name: video_of(row) for name, row in sorted(read_rows(path).items())}
        if not any(videos.values()):
            raise SigndetError(f"{path}: names no videos. Add a column 'video'.")
        return dict(videos)
    visible = [
        p for p in path.rglob("*") if not any(n[0] == "." for n in p.relative_to(path).parts)
    ]
    found: list[tuple[str, Source]] = [
        (clean(p.stem), Video(p)) for p in [path, *visible] if is_video(p)
    ]
    found = found or [(clean(p.name), ImageFolder(p)) for p in visible if p.is_dir() and _images(p)]
    if not found:
        raise SigndetError(
            f"{path}: has no videos and no folders of images. Name a folder of videos, a folder "
            "with a folder of images for each recording, or a recordings.csv."
        )
    sources: dict[str, Source] = {}
    for name, source in sorted(found, key=lambda pair: (pair[0], pair[1].path)):
        if sources.setdefault(name, source) is not source:
            raise SigndetError(
                f"{sources[name].path} and {source.path} would both be recording {name!r}. "
                "Rename one, or list them with ids in a recordings.csv."
            )
    return dict(sources)


@dataclass(frozen=True)
class Gallery:
    """What one recording's pictures show. A face is given by its embedding."""

    largest: Sequence[np.ndarray] = ()  # the largest face of each picture that has any
    signer: np.ndarray | None = None  # the main person's median face, unless another is as large
    several_people: bool = False
    portraits: Sequence[str] = ()  # JPEG in base64
    error: str | None = None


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
        return name, Gallery(error=str(error))
    except OSError as error:
        return name, Gallery(error=f"{source.path}: {error.strerror}. Check the path.")
    return name, _by_person(faces) if faces else Gallery()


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


def _by_person(faces: list[dict[str, Any]]) -> Gallery:
    """Sort a recording's faces by person. The main one has the largest faces, added up."""
    embeddings = np.array([face["embedding"] for face in faces], dtype=np.float32)
    pictures, sizes = (np.array([face[key] for face in faces]) for key in ("picture", "size"))
    clusters = [1]
    if len(faces) > 1:
        clusters = fcluster(linkage(embeddings, "average"), _STRANGERS, "distance")
    # Two faces in one picture are two people, however alike they look.
    seen: Counter[tuple[int, int]] = Counter()
    faces_of = defaultdict(list)
    for index, (picture, cluster) in enumerate(zip(pictures, clusters, strict=True)):
        faces_of[cluster, seen[picture, cluster]].append(index)
        seen[picture, cluster] += 1
    people = [faces_of[person] for person in sorted(faces_of)]
    main, *rest = sorted(people, key=lambda own: -sizes[own].sum())

    largest = np.unique(pictures, return_index=True)[1]  # a picture's faces are sorted by size
    others = [own for own in rest if len(own) >= max(min(2, len(largest)), _OFTEN * len(largest))]
    # Naming one of two equally large people would hide the other from every audit.
    ambiguous = any(sizes[own].mean() >= _AS_LARGE * sizes[main].mean() for own in others)
    shown = faces[:_MOST_FACES] if others else [faces[index] for index in spread(main, 1)]
    return Gallery(
        list(embeddings[largest]),
        None if ambiguous else np.median(embeddings[main], axis=0),
        bool(others),
        [face["portrait"] for face in shown],
    )
