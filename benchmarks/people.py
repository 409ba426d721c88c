"""People in composed videos against their own clips."""

import numpy as np

from benchmarks.measure import DATA, signdet, verdict
from benchmarks.published import MODEL
from tests.inference import test_people
from tests.support.files import write_video
from tests.support.videos import FPS, clip, compose, tile_of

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


def compare(folder, detector, layouts, frames):
    """Prints each person's share of signing beside that of their clip alone."""
    apart, once = [], True
    for layout, tiles in layouts.items():
        people = detector.predict_people(compose(folder / "b.mp4", DATA, tiles, frames)).people
        found = {tile_of(one.box, tiles): share(one) for one in people}
        once &= len(people) == len(found) == len(tiles)
        for name in found:
            alone = write_video(folder / "a.mp4", clip(DATA, name, None, frames), FPS)
            own = share(detector(alone))
            apart.append(abs(found[name] - own))
            print(f"{layout}: {name} signs {found[name]:.1f} %; alone {own:.1f} %")
    verdict("Each person is found once", f"{len(apart)} people", once)
    measured = f"median {np.median(apart):.1f}, most {max(apart):.1f}"
    verdict("Within 5 points of their own clip", measured, max(apart) <= 5)


def run(folder):
    import signdet as package

    signdet(folder, "download", "detector", "detector", "--file", MODEL)
    detector = package.load(folder / "detector")
    compare(folder, detector, LAYOUTS, FRAMES)
    print("With two signs on which the detector hovers near 0.5, so that chance plays a part:")
    compare(folder, detector, test_people.UNSURE, test_people.FRAMES)
