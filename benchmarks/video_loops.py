"""The `video` benchmark on six clips that loop for ten seconds each.

A sign of which the detector is unsure weighs more here than among twenty clips.
"""

from benchmarks import video

CLIPS = ["12294", "17015", "lbbc2a", "22135", "40996", "69325"]


def run(folder):
    video.run(folder, CLIPS)
