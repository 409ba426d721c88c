"""VGG16 features with decoding, against Keras frame by frame."""

import time
from statistics import median

from benchmarks.measure import DATA, call, keras, ratio

VIDEO, FRAMES = DATA / "sample/videos/bbaf2n.mpg", 64


def ours():
    from signdet.corpora.media import Media
    from signdet.features.backbone import Backbone
    from signdet.formats.video import Video

    backbone, media = Backbone(device="cpu"), Media(video=Video(VIDEO))
    list(backbone.extract(media, [(0, backbone.batch_size / 25)]).blocks)  # Keras warms up too
    began = time.perf_counter()
    count = sum(len(block.values) for block in backbone.extract(media, [(0, FRAMES / 25)]).blocks)
    return count / (time.perf_counter() - began)


def run(folder):
    pairs = [(call(ours).answer, keras("vgg", VIDEO, FRAMES // 2)) for _ in range(3)]
    ratio("VGG16", *map(median, zip(*pairs, strict=True)), "frames/s")
