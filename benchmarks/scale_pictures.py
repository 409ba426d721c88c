"""The VGG-RNN on a quarter of SiW's frames, and on a tenth of that. Takes 6 GB of disk."""

import numpy as np

from benchmarks.scale_poses import compare, stages
from benchmarks.training import sized
from signdet.features.backbone import Backbone
from signdet.features.base import Block, Features


class Noise(Backbone):
    """Rows as wide as VGG16's, which would take days to compute."""

    name = "noise"

    def source(self, media):
        return media.pose

    def extract(self, media, stretches):
        poses = media.pose
        length = round(poses.seconds * self.fps)
        values = np.random.default_rng([poses.signer, poses.take]).random((length, 4096), "f4")
        blocks = iter([Block(0, values.astype(np.float16))])
        return Features(self.fps, poses.seconds, length, (), blocks)


def pictures(videos):
    """SiW has 2.8 million frames in 1,120 videos."""
    return *sized(videos // 2, 100), "model=vgg_rnn", f"features._target_={__name__}.Noise"


def run(folder):
    compare("Pictures, 28 and 280 videos", *(stages(folder, pictures(n)) for n in (28, 280)))
