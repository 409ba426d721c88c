"""People in composed videos against their own clips, and those against themselves made smaller."""

import numpy as np

from benchmarks.measure import DATA, signdet, verdict
from benchmarks.published import MODEL
from tests.support.composed import FPS, clip, compose, tile_of
from tests.support.files import write_video

FRAMES = 75
LAYOUTS = {  # none of these clips is in the tests
    "side by side": {"12294": (0, 0, 480, 360), "18068": (480, 0, 640, 360)},
    "grid": {
        "17015": (0, 0, 640, 360),
        "lbbc2a": (640, 0, 640, 360),
        "69325": (0, 360, 640, 360),
        "22135": (640, 360, 640, 360),
    },
    "inset, speaker": {"sbia1a": (0, 0, 1280, 720), "11310": (960, 540, 320, 180)},
    "inset, signer": {"40996": (0, 0, 1280, 720), "11037": (20, 20, 240, 180)},
}


def share(prediction):
    return 100 * np.mean(prediction.probabilities >= 0.5)


def run(folder):
    import signdet as package

    signdet(folder, "download", "detector", "detector", "--file", MODEL)
    detector, apart, once = package.load(folder / "detector"), [], True

    def alone(name, size):
        return share(detector(write_video(folder / "a.mp4", clip(DATA, name, size, FRAMES), FPS)))

    for layout, tiles in LAYOUTS.items():
        people = detector.predict_people(compose(folder / "b.mp4", DATA, tiles, FRAMES)).people
        found = {tile_of(one.box, tiles): share(one) for one in people}
        once &= len(people) == len(found) == len(tiles)
        for name in found:
            own, tile = alone(name, None), alone(name, tiles[name][2:])
            apart.append((abs(found[name] - own), abs(found[name] - tile), abs(tile - own)))
            print(f"{layout}, {name}: {found[name]:.0f} %; own {own:.0f} %, resized {tile:.0f} %")
    verdict("Each person is found once", f"{len(apart)} people", once)
    titles = "their own clip", "their clip at the tile's size", "each other, those two"
    for title, points in zip(titles, np.transpose(apart), strict=True):
        measured = f"{np.sum(points <= 5)} of {len(points)}, median {np.median(points):.1f}"
        verdict(f"Within 5 points of {title}", measured, points.max() <= 5)
