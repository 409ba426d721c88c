"""`signdet signers` on real faces, its speed against the paper's recipe, and a large clustering."""

import csv
import shutil
import time

import numpy as np

from benchmarks.measure import DATA, call, ratio, signdet


def cluster():
    from signdet.signers.clustering import by_silhouette

    random = np.random.default_rng(0)
    owners = random.integers(3000, size=10_000)
    points = random.normal(0, 0.04, (3000, 128))[owners] + random.normal(0, 0.02, (10_000, 128))
    began = time.perf_counter()
    found = len(set(by_silhouette(points.astype(np.float32)).labels))
    return time.perf_counter() - began, found, len(set(owners))


def run(folder):
    with open(DATA / "sample/recordings.csv", newline="") as file:
        videos = [row["video"] for row in csv.DictReader(file) if row["signer"].startswith("wlasl")]
    truth = ["recording,signer"]
    for name, chosen in (("videos", videos), ("few", videos[9::54])):
        (folder / name).mkdir()
        for video in chosen:
            shutil.copy(DATA / "sample" / video, folder / name)
    for person in sorted(DATA.glob("orl-faces/s*")):
        truth += [f"{person.name}-{part},{person.name}" for part in range(3)]
        for number, photograph in enumerate(sorted(person.iterdir())):
            (folder / f"orl/{person.name}-{number % 3}").mkdir(parents=True, exist_ok=True)
            shutil.copy(photograph, folder / f"orl/{person.name}-{number % 3}")
    (folder / "orl.csv").write_text("\n".join(truth))

    def signers(source, *options):
        return signdet(folder, "signers", source, "--out", "s.csv", "--force", *options)

    dbscan = ("--method", "dbscan", "--gallery", 20, "--eps", 0.36)
    for source, known in (("videos", DATA / "sample/recordings.csv"), ("orl", "orl.csv")):
        for title, options in (("default", ()), ("dbscan", dbscan)):
            done = signers(source, "--truth", known, *options)
            print(
                f"{source}, {title}: {done.output.splitlines()[-2]}; {done.seconds:.0f} s",
                flush=True,
            )
    ours, papers = signers("few"), signers("few", *dbscan, "--detector", "cnn")
    ratio(
        "Two videos, against the CNN detector with 20 images",
        ours.seconds,
        papers.seconds,
        "s",
        True,
    )
    large = call(cluster)
    print(
        "10,000 synthetic recordings: {:.0f} s, {} of {} people".format(*large.answer),
        f"{large.megabytes:.0f} MB",
    )
