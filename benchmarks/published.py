"""The published detector: against Keras on the same features, and on real recordings."""

import csv
from math import inf
from unittest.mock import patch

import numpy as np
from pose_format import Pose

from benchmarks.measure import DATA, keras, signdet, verdict

MODEL = DATA / "published-detector/model.h5"


def shows_somebody(prediction):
    frames = np.ones(len(prediction.probabilities), bool)
    for start, end in prediction.nobody:
        frames[round(start * prediction.fps) : round(end * prediction.fps)] = False
    return frames


def thinned(paths, step, copy):
    """Each file with only every `step`th frame, written to `copy` in turn."""
    for path in paths:
        pose = Pose.read(path.read_bytes())
        pose.body = pose.body.slice_step(step)
        with copy.open("wb") as file:
            pose.write(file)
        yield copy


def run(folder):
    import signdet as package
    from signdet.corpora.base import Media
    from signdet.poses.pose_file import PoseFile

    signdet(folder, "download", "detector", "detector", "--file", MODEL)
    detector = package.load(folder / "detector")
    conversation = sorted(DATA.glob("dgs-signs/poses/*.pose"))
    paths = [*conversation[::8], *sorted(DATA.glob("sample/poses/*.pose"))[::8]]
    features = (detector.extractor.extract(Media(PoseFile(path)), [(0, inf)]) for path in paths)
    np.savez(folder / "f.npz", *(np.vstack([b.values for b in one.blocks]) for one in features))
    theirs = np.concatenate(keras("published", MODEL, folder / "f.npz"))
    found = [detector(path) for path in paths]
    ours = np.concatenate([one.probabilities for one in found])
    somebody = np.concatenate([shows_somebody(one) for one in found])  # elsewhere ours is 0
    ours, theirs = ours[somebody], theirs[somebody]
    apart = np.abs(ours - theirs).max()
    verdict("Within 1e-4 of Keras", f"{apart:.1e} over {len(theirs):,} frames", apart <= 1e-4)

    def share(paths):
        return np.mean(np.concatenate([detector(path).probabilities for path in paths]) >= 0.5)

    def sample(*sources):
        with open(DATA / "sample/recordings.csv") as table:
            rows = [row for row in csv.DictReader(table) if row["signer"].startswith(sources)]
        return [DATA / "sample" / row["pose"] for row in rows]

    found, speakers = share(conversation), share(sample("grid"))
    verdict("At least 96 % of dgs-signs is signing", f"{found:.1%}", found >= 0.96)
    verdict("At most 2 % of the speakers' time is signing", f"{speakers:.1%}", speakers <= 0.02)
    print(f"Other activities taken for signing: {share(sample('hmdb', 'mma')):.1%}")
    with patch("signdet.inference.detector.require_frame_rate"):  # to show why it refuses
        for fps in (5, 2, 1):
            slow = thinned(conversation, 50 // fps, folder / "slow.pose")
            print(f"dgs-signs at {fps} fps: {share(slow):.1%}")
