"""Play a video as a live stream, and say when the signer takes and yields the floor.

python examples/stream_video.py RUN VIDEO
"""

import argparse
from pathlib import Path

import signdet
from signdet.formats.video import Video


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("video", type=Path)
    parser.add_argument("--weights", help="for a run that was trained with features.weights")
    options = parser.parse_args()

    detector, video = signdet.load(options.run, weights=options.weights), Video(options.video)
    stream, thresholds, timing = detector.stream(), detector.spec.segmenter, video.timing()
    # A camera or a call would hand over pictures and their times in the same way.
    pictures = video.frames(timing.fps, [(0, round(timing.duration * timing.fps))])
    signing, since = False, 0.0  # the state, and the last time that a frame agreed with it
    for number, picture in enumerate(pictures):
        time = number / timing.fps
        probability = stream(picture, time)
        if signing == (probability >= (thresholds.offset if signing else thresholds.onset)):
            since = time
        elif time - since > (thresholds.min_pause if signing else thresholds.min_signing):
            signing, since = not signing, time
            print(f"{time:7.2f} s  {'takes' if signing else 'yields'} the floor")


if __name__ == "__main__":
    main()
