"""`signdet signers` against a plain script on face_recognition; a large synthetic clustering."""

import shutil
import time
from multiprocessing import Pool
from pathlib import Path

import numpy as np

from benchmarks.faces import signers, signing_videos
from benchmarks.measure import call, ratio


def mean_face(path):
    """From 20 pictures, as in the paper, with face_recognition's default detector."""
    import av
    import face_recognition

    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        chosen = (frames[n] for n in np.linspace(0, len(frames) - 1, 20).astype(int))
        faces = [face_recognition.face_encodings(np.array(f.to_image())) for f in chosen]
    return np.mean([found[0] for found in faces if found] or [np.zeros(128)], axis=0)


def plain(folder):
    from sklearn.cluster import DBSCAN

    with Pool() as pool:
        faces = pool.map(mean_face, sorted(Path(folder).iterdir()), chunksize=1)
    return DBSCAN(0.36, min_samples=1).fit_predict(faces).tolist()


def cluster():
    from signdet.signers.clustering import by_silhouette

    random = np.random.default_rng(0)
    owners = random.integers(3000, size=10_000)
    points = random.normal(0, 0.04, (3000, 128))[owners] + random.normal(0, 0.02, (10_000, 128))
    began = time.perf_counter()
    found = len(set(by_silhouette(points.astype(np.float32)).labels))
    return time.perf_counter() - began, found, len(set(owners))


def run(folder):
    (folder / "few").mkdir()
    for video in signing_videos()[::9]:
        shutil.copy(video, folder / "few")
    ours, theirs = signers(folder, "few"), call(plain, folder / "few")
    ratio("12 videos, against a plain script on all cores", ours.seconds, theirs.seconds, "s", True)
    large = call(cluster)
    seconds, found, people = large.answer
    print(
        f"10,000 recordings: {seconds:.0f} s, {large.megabytes:.0f} MB, {found} of {people} people"
    )
