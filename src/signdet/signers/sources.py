"""Where each recording's pictures come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from signdet.core.errors import SigndetError
from signdet.corpora.custom import read_rows, video_of
from signdet.formats.tables import clean
from signdet.formats.video import Video, is_video

_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".pgm", ".ppm", ".bmp", ".tif", ".tiff", ".webp"}
Item = TypeVar("Item")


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
