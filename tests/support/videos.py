"""Videos of several people, composed from the sample's clips."""

from itertools import cycle, islice

import av
import numpy as np
from PIL import Image, ImageOps

from tests.support import files

FPS = 25
SIGNER, OTHER_SIGNER = "12328", "65204"
SPEAKER, OTHER_SPEAKER = "bbaf2n", "lbax4n"  # their hands are out of the picture


def call(path, data, names=(SPEAKER, SIGNER), seconds=3):
    """A video call with a tile of 360 x 288 for each clip, from left to right."""
    tiles = {name: (360 * number, 0, 360, 288) for number, name in enumerate(names)}
    return compose(path, data, tiles, round(seconds * FPS))


def compose(path, data, tiles, frames):
    """`tiles` maps a clip's name to its x, y, width and height. Later ones lie on top."""
    return files.write_video(path, composed(data, tiles, frames), FPS)


def composed(data, tiles, frames):
    size = np.max([(x + width, y + height) for x, y, width, height in tiles.values()], axis=0)
    pictures = np.zeros((frames, size[1], size[0], 3), np.uint8)
    for name, (x, y, width, height) in tiles.items():
        pictures[:, y : y + height, x : x + width] = clip(data, name, (width, height), frames)
    return pictures


def clip(data, name, size, frames):
    """One of the sample's videos, played there and back. With a size, between black bars."""
    (path,) = data.glob(f"sample/videos/{name}.*")
    with av.open(str(path)) as container:
        images = [frame.to_image() for frame in islice(container.decode(video=0), frames)]
    size = size or images[0].size
    pictures = [np.array(ImageOps.pad(image, size, Image.Resampling.BILINEAR)) for image in images]
    return np.array(list(islice(cycle(pictures + pictures[::-1]), frames)))


def tile_of(box, tiles):
    """The name of the clip that shows at the middle of a box."""
    x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
    on_top_first = reversed(tiles.items())
    return next(name for name, (a, b, w, h) in on_top_first if a < x < a + w and b < y < b + h)
