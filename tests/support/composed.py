"""Videos of several people, composed from the sample's clips."""

from itertools import cycle, islice

import av
import numpy as np
from PIL import Image, ImageOps

from tests.support import files

FPS = 25


def clip(data, name, size, frames):
    """One of the sample's videos, played there and back. With a size, between black bars."""
    (path,) = data.glob(f"sample/videos/{name}.*")
    with av.open(str(path)) as container:
        images = [frame.to_image() for frame in islice(container.decode(video=0), frames)]
    images = list(islice(cycle(images + images[::-1]), frames))
    size = size or images[0].size
    return np.array([ImageOps.pad(image, size, Image.Resampling.BILINEAR) for image in images])


def compose(path, data, tiles, frames):
    """`tiles` maps a clip's name to its x, y, width and height. Later ones lie on top."""
    size = np.max([(x + width, y + height) for x, y, width, height in tiles.values()], axis=0)
    pictures = np.zeros((frames, size[1], size[0], 3), np.uint8)
    for name, (x, y, width, height) in tiles.items():
        pictures[:, y : y + height, x : x + width] = clip(data, name, (width, height), frames)
    return files.write_video(path, pictures, FPS)


def tile_of(box, tiles):
    """The name of the clip that shows at the middle of a box."""
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    on_top_first = reversed(tiles.items())
    return next(name for name, (a, b, w, h) in on_top_first if a < x < a + w and b < y < b + h)
