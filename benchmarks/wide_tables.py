"""The commands that read tables and annotations, on synthetic input. `wide` has the method."""

import numpy as np

from benchmarks.measure import signdet
from benchmarks.wide import command, compare
from tests.support import files


def table(folder, rows):
    random = np.random.default_rng(0)
    signers, seconds = random.integers(rows // 10, size=rows), random.uniform(1, 600, rows)
    parts = random.choice(["train", "dev", "test"], rows, p=[0.6, 0.2, 0.2])
    cells = enumerate(zip(signers, seconds, parts, strict=True))
    lines = "".join(f"r{n},s{who},{length:.2f},{part}\n" for n, (who, length, part) in cells)
    return files.write(folder / "table.csv", f"recording,signer,seconds,split\n{lines}")


def audit(folder, rows):
    return command("audit", table(folder, rows))


def split(**options):
    return lambda folder, rows: command("split", table(folder, rows), out="o.csv", **options)


def spans(random, count, seconds):
    edges = np.sort(random.uniform(0, seconds, 2 * count)).reshape(-1, 2)
    return np.minimum(edges + np.array([0, 0.01]), seconds).tolist()


def score(folder, hours):
    random, names = np.random.default_rng(0), [f"r{number}" for number in range(hours)]
    rows = "".join(f"{name},s{number // 4},3600,test\n" for number, name in enumerate(names))
    listed = files.write(folder / "table.csv", f"recording,signer,seconds,split\n{rows}")
    labels, predictions = folder / "labels.csv", folder / "predictions.csv"
    for path in (labels, predictions):
        rows = (
            f"{name},{start:.3f},{end:.3f},signing\n"
            for name in names
            for start, end in spans(random, 240, 3600)
        )
        files.write(path, "recording,start,end,label\n" + "".join(rows))
    return command("score", predictions, labels=labels, table=listed, out="o/run", complete=True)


def report_of_scores(folder, hours):
    signdet(folder, *score(folder, hours).words())
    return command("report", folder / "o")


def annotated_videos(folder, count):
    """Each lasts a minute, and has 20 spans."""
    random = np.random.default_rng(0)
    video = files.write_video(folder / "v0.mp4", [files.plain(0)] * 300, 5).read_bytes()
    for number in range(count):
        yield files.write(folder / f"v{number}.mp4", video), spans(random, 20, 60)


def import_eaf(folder, count):
    for video, own in annotated_videos(folder, count):
        tiers = {"signing": (video.stem, own)}
        files.write_eaf(video.with_suffix(".eaf"), tiers, [(video.as_uri(), 0)])
    return command("import-eaf", folder, tiers="signing", out="o", complete=True)


def import_subtitles(folder, count):
    for video, own in annotated_videos(folder, count):
        cues = "".join(f"\n00:{start:06.3f} --> 00:{end:06.3f}\nWords\n" for start, end in own)
        files.write(video.with_suffix(".vtt"), "WEBVTT\n" + cues.replace("00:60.", "01:00."))
    return command("import-subtitles", folder, out="o", complete=True)


CASES = (
    ("`audit`, rows", audit, 100_000),
    ("`split`, rows", split(), 100_000),
    ("`split --folds 5`, rows", split(folds=5), 10_000),
    ("`split --repair`, rows", split(repair=True), 10_000),
    ("`score`, hours", score, 100),
    ("`report` of that, hours", report_of_scores, 100),
    ("`import-eaf`, files", import_eaf, 200),
    ("`import-subtitles`, files", import_subtitles, 200),
)


def run(folder):
    compare(folder, CASES)
