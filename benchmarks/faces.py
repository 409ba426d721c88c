"""How many people `signdet signers` gets right on real faces."""

import csv
import shutil

from benchmarks.measure import DATA, signdet

DBSCAN = ("--method", "dbscan", "--gallery", 20, "--eps", 0.36)


def signing_videos():
    with open(DATA / "sample/recordings.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["signer"].startswith("wlasl")]
    return [DATA / "sample" / row["video"] for row in rows]


def signers(folder, source, *options):
    return signdet(folder, "signers", source, "--out", "s.csv", "--force", *options)


def run(folder):
    (folder / "videos").mkdir()
    for video in signing_videos():
        shutil.copy(video, folder / "videos")
    truth = ["recording,signer"]
    for person in sorted(DATA.glob("orl-faces/s*")):
        truth += [f"{person.name}-{part},{person.name}" for part in range(3)]
        for number, photograph in enumerate(sorted(person.iterdir())):
            (folder / f"orl/{person.name}-{number % 3}").mkdir(parents=True, exist_ok=True)
            shutil.copy(photograph, folder / f"orl/{person.name}-{number % 3}")
    (folder / "orl.csv").write_text("\n".join(truth))

    for source, known in (("videos", DATA / "sample/recordings.csv"), ("orl", "orl.csv")):
        for title, options in (("default", ()), ("dbscan", DBSCAN)):
            done = signers(folder, source, "--truth", known, *options)
            print(f"{source}, {title}: {done.output.splitlines()[-2]}; {done.seconds:.0f} s")
