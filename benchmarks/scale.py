"""Synthetic corpora of the real ones' sizes, and of a tenth of them. Takes 24 GB of disk."""

import shutil

import numpy as np

from benchmarks.measure import signdet
from benchmarks.training import LIKE_DGS, WHOLE_VIDEOS, sized
from signdet.features.backbone import Backbone
from signdet.features.base import Block, Features

LONGEST = 2083  # seconds, of a DGS video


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


def poses(hours):
    return *LIKE_DGS, *sized(3 * hours, 600)


def pictures(videos):
    """SiW has 2.8 million frames in 1,120 videos."""
    return *sized(videos // 2, 100), "model=vgg_rnn", f"features._target_={__name__}.Noise"


def stages(folder, corpus):
    """Seconds and peak megabytes."""
    prepared = signdet(folder, "prepare", *corpus)
    trained = signdet(folder, "train", *corpus, "trainer.max_epochs=1")
    reported = signdet(folder, "report", "runs")
    (began,), (ended,) = trained.when("Overlap"), trained.when("Epoch")
    for name in ("data", "runs"):
        shutil.rmtree(folder / name)
    return {
        "preparing": (prepared.seconds, prepared.megabytes),
        "an epoch": (ended - began, trained.megabytes),
        "scoring": (trained.seconds - ended, trained.megabytes),
        "the report": (reported.seconds, reported.megabytes),
    }


def compare(title, small, large):
    print(title)
    for stage, (seconds, megabytes) in small.items():
        more_seconds, more_megabytes = large[stage]
        print(
            f"  {stage}: {seconds:.0f} and {more_seconds:.0f} s: {more_seconds / seconds:.1f}x; "
            f"peak {megabytes:,.0f} and {more_megabytes:,.0f} MB",
            flush=True,
        )


def run(folder):
    compare("Poses, 10 and 100 hours", *(stages(folder, poses(hours)) for hours in (10, 100)))
    compare("Pictures, 112 and 1,120 videos", *(stages(folder, pictures(n)) for n in (112, 1120)))
    longest = *LIKE_DGS, *sized(14, LONGEST)
    peak = signdet(folder, "train", *longest, *WHOLE_VIDEOS, "trainer.max_epochs=1").megabytes
    print(f"Training on whole videos of {LONGEST} s: peak {peak:,.0f} MB")
