"""VGG16 features with decoding, in each precision, against Keras on a batch."""

import time
from statistics import median

import numpy as np

from benchmarks.measure import DATA, call, keras, ratio

VIDEO, FRAMES = DATA / "sample/videos/bbaf2n.mpg", 32


def ours(precision):
    """Frames a second, and the features of a frame from every eighth video of the sample."""
    from signdet.corpora.base import Media
    from signdet.features.backbone import Backbone
    from signdet.formats.video import Video

    backbone, media = Backbone(device="cpu", precision=precision), Media(video=Video(VIDEO))
    videos = map(Video, sorted(DATA.glob("sample/videos/*"))[::8])
    pictures = np.stack([next(video.frames(25, [(20, 21)], 224)) for video in videos])
    features, speeds = backbone.encoder(pictures), []  # this warms up, as Keras does too
    for _ in range(3):
        began = time.perf_counter()
        list(backbone.extract(media, [(0, FRAMES / 25)]).blocks)
        speeds.append(FRAMES / (time.perf_counter() - began))
    return median(speeds), features.tolist()


def run(folder):
    theirs, exact = keras("vgg", VIDEO, FRAMES), None
    for precision in ("float32", "bfloat16", "int8"):
        speed, features = call(ours, precision).answer
        units = features / np.linalg.norm(features, axis=1, keepdims=True)
        exact = units if exact is None else exact
        cosines = (units * exact).sum(axis=1)
        ratio(f"{precision}, against Keras", speed, theirs, "frames/s")
        print(f"  cosine to float32: mean {cosines.mean():.4f}, least {cosines.min():.4f}")
