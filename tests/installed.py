"""Tries an installed signdet as a user would. `.ci/check-install` runs it in an empty folder.

Its argument is the folder of test data. It imports nothing from the checkout.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

DATA = Path(sys.argv[1])
VIDEO = DATA / "sample/videos/10445.mp4"  # 1.7 s, with raised hands in its middle
BRIEF = "trainer.max_epochs=1 datamodule.min_steps=4"
DEMO = f"dataset.regulars=6 dataset.takes=2 dataset.visitors=6 dataset.seconds=4 {BRIEF}"
HAS_MEDIAPIPE = sys.version_info < (3, 13)

os.environ.update(SIGNDET_CACHE="cache", WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")


def signdet(*words, code=0):
    """Text is split at spaces, and a path stays whole."""
    arguments = [
        part for word in words for part in ([word] if isinstance(word, Path) else word.split())
    ]
    print("signdet", *arguments, flush=True)
    command = [Path(sys.executable).with_name("signdet"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert done.returncode == code and "Traceback" not in output, output
    assert "Warning:" not in output, output
    return output


def signing_in(eaf):
    """The stretches of its tier `signing`, in milliseconds."""
    root = ElementTree.parse(eaf).getroot()
    times = {one.get("TIME_SLOT_ID"): int(one.get("TIME_VALUE")) for one in root.iter("TIME_SLOT")}
    notes = root.iterfind("TIER[@TIER_ID='signing']//ALIGNABLE_ANNOTATION")
    return [
        (times[note.get("TIME_SLOT_REF1")], times[note.get("TIME_SLOT_REF2")]) for note in notes
    ]


def mark_signing():
    shutil.copy(VIDEO, "talk.mp4")
    signdet("download detector detector --file", DATA / "published-detector/model.h5")
    if HAS_MEDIAPIPE:
        signdet("predict detector talk.mp4 --out talk.eaf --plot --clips clips --save-poses poses")
    else:
        assert "3.13" in signdet("predict detector talk.mp4 --out talk.eaf", code=1)
        poses = DATA / "sample/poses/10445.pose"
        signdet("predict detector", poses, "--video talk.mp4 --out talk.eaf --plot --clips clips")
    assert any(start < 900 < end for start, end in signing_in("talk.eaf"))
    assert list(Path("clips").glob("*.mp4"))
    assert "no labels" in signdet("import-eaf . --tiers signing --out unchecked", code=1)


def study_overlap():
    signdet("train -m hydra/launcher=joblib split=overlap_subset,signer_independent", DEMO)
    signdet("train model=pose_tcn logger=wandb datamodule.num_workers=1", DEMO)
    signdet("report runs")
    assert len(json.loads(Path("runs/report.json").read_text())["runs"]) == 3
    run = next(Path("runs").glob("*pose_tcn*"))
    signdet("evaluate", run, "output_dir=evaluated")
    signdet("export", run, "--out detector.onnx")
    signdet("export", run, "--out scores.csv")
    labels, table = run / "recordings.jsonl", run / "split.csv"
    signdet("score scores.csv --out scored --labels", labels, "--table", table)
    search = "search=optuna hydra.sweeper.n_trials=1 hydra.sweeper.storage=sqlite:///trials.db"
    signdet("train output_dir=search logger=tensorboard", search, DEMO)


def train_on_pictures():
    Path("subtitled").mkdir()
    for name in ("10445", "30053", "50550", "21328"):
        shutil.copy(DATA / f"sample/videos/{name}.mp4", "subtitled")
        Path(f"subtitled/{name}.vtt").write_text("WEBVTT\n\n00:00.400 --> 00:00.800\nHello\n")
    signdet("import-subtitles subtitled --out corpus")
    small = "features.backbone=resnet18.a1_in1k features.size=32 datamodule.segment_frames=2"
    corpus = "dataset=custom dataset.root=corpus split=by_time"
    signdet("train model=vgg_rnn output_dir=pictures", corpus, small, BRIEF)
    signdet("predict", next(Path("pictures").iterdir()), "talk.mp4 --out talk.json")
    assert len(json.loads(Path("talk.json").read_text())["probabilities"]) == 43


def audit_and_split():
    rows = [(f"r{n}", f"s{n % 10}", f"g{n % 7}", "test" if n > 80 else "train") for n in range(100)]
    with open("table.csv", "w", newline="") as file:
        csv.writer(file).writerows([("recording", "signer", "gloss", "split"), *rows])
    assert "10 of 10 test signers" in signdet("audit table.csv --plot overlap.pdf")
    signdet("split table.csv --label-column gloss --repair --out repaired.csv")
    signdet("audit repaired.csv --strict")


for check in (mark_signing, study_overlap, train_on_pictures, audit_and_split):
    check()
