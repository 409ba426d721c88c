from pathlib import Path

import numpy as np
import pytest
import torch

import signdet as package
from signdet.evaluation.teaching import describe_changes
from signdet.models.weights import read_checkpoint
from signdet.training.rehearsal import FEATURE_STATISTICS, draw, write_statistics
from tests.support import files
from tests.support.cartoon import write_cartoon
from tests.support.corpora import custom_corpus
from tests.support.files import write
from tests.support.outputs import write_tiers
from tests.support.running import json_of, needs_mediapipe, result_of, rows_of

QUICK = "datamodule.min_steps=3"


def review(poses, labels):
    """As a review leaves it: without signers, and with a row for all time."""
    table = "".join(f"{name},{path}\n" for name, path in poses.items())
    write("found/corpus/recordings.csv", f"recording,pose\n{table}")
    write("found/corpus/labels.csv", f"recording,start,end,label\n{labels}")


def share_marked(run, paths):
    detector = package.load(run)
    return np.mean(np.concatenate([detector.predict(one).probabilities for one in paths]) >= 0.5)


def test_rejected_gestures_are_learnt_and_signing_is_not_forgotten(signdet, data):
    rows = rows_of(data / "word-game/recordings.csv")
    speaker = [r for r in rows if (r["signer"], r["role"]) == ("balance-203", "giver")][:4]
    poses = {row["recording"]: data / "word-game" / row["pose"] for row in speaker}
    review(poses, "".join(f"{name},0,inf,other\n" for name in poses))
    signers = sorted((data / "dgs-signs/poses").glob("*.pose"))[::10]

    said = signdet("teach", "builtin", "found", "--out", "taught")

    assert share_marked("taught", poses.values()) <= share_marked("builtin", poses.values()) / 2
    assert share_marked("taught", signers) > share_marked("builtin", signers) - 0.05
    assert "cannot show whether it still finds signing" in said
    segmenter = json_of("taught/detector.json")["segmenter"]
    assert segmenter == vars(package.load("builtin").spec.segmenter)


def test_the_table_has_the_seconds_that_predict_gives_before_and_after(signdet, demo_run):
    pose = files.write_pose("talk.pose", files.skeleton(12, signing=[(1, 5), (9, 11)])).resolve()
    review({"talk": pose}, "talk,0,2,unlabelled\ntalk,2,10,other\ntalk,10,12,signing\n")

    said = signdet("teach", demo_run, "found/corpus", "datamodule.min_steps=20", "--out", "taught")

    # Of the checked time from 2 to 12 s, the last fifth is held back.
    rows = {row["time"]: row for row in rows_of("taught/teaching.csv")}
    for when, run in (("before", demo_run), ("after", "taught")):
        marked = package.load(run).predict(pose).probabilities >= 0.5
        seconds = [marked[:50].sum(), marked[50:250].sum(), (~marked[250:]).sum()]
        cells = ("unchecked", "marked"), ("learnt from", "marked"), ("held back", "missed")
        found = [float(rows[time][f"{column}_{when}"]) for time, column in cells]
        assert found == pytest.approx(np.array(seconds) / 25)
    split = [(row["split"], float(row["end"])) for row in rows_of("taught/split.csv")]
    assert split == [("train", 10), ("test", 12)]
    assert "synthetic" in said and "signdet predict taught" in said
    assert "Name a new folder" in signdet.fails("teach", demo_run, "found", "--out", "taught")

    # A taught detector can be taught again, and what it has learnt is then no test.
    review({"talk": pose}, "talk,2,8,other\ntalk,0,2,unlabelled\ntalk,8,inf,unlabelled\n")
    assert "Nothing was held back" in signdet("teach", "taught", "found", QUICK, "--out", "again")
    assert result_of("again")["partitions"]["test"]["empty"]


def test_harm_to_one_signer_is_told_although_the_total_rises():
    header = "recording,time,seconds,signing,missed_before,missed_after,marked_before,marked_after"
    rows = ["speaker,held back,200,0,0,0,146,0", "signer,held back,50,25,1,22,24,0"]
    rows += ["steady,held back,50,50,1,3,0,0", "steady,unchecked,90,0,0,0,10,80"]

    said = describe_changes(write("teaching.csv", "\n".join([header, *rows])))

    # In all, 172 of 300 s were wrong, and now 25. Even the signer's own accuracy has risen.
    assert "43 -> 92" in said and "50 -> 56" in said
    assert "harm to signer (held back: its signing fell from 96 to 12 % right). Keep" in said


@needs_mediapipe
def test_corrected_tiers_teach_and_unchecked_ones_do_not(signdet):
    for name in ("talk", "other"):
        video = write_cartoon(f"elan/{name}.mp4", 2, [(0.5, 1.5)], fps=10)
        write_tiers(Path(f"elan/{name}.eaf"), {"signing": [(0.5, 1.5)]}, video, [name], False)
    files.edit("elan/talk.eaf", 'TIME_VALUE="1500"', 'TIME_VALUE="1000"')
    write_tiers(Path("elan/talk.eaf"), {"signing": [(0.2, 1.8)]}, None, ["talk"], True)

    signdet("teach", "builtin", "elan", QUICK, "--out", "taught")

    (recording,) = package.open_run("taught").recordings.values()
    assert recording.id == "talk"
    assert recording.class_seconds() == pytest.approx([0.5, 0, 1.5])
    assert "other" in signdet.err


def test_what_cannot_teach_is_refused_before_any_folder_is_made(signdet):
    Path("found/corpus").mkdir(parents=True)
    assert "signdet review" in signdet.fails("teach", "builtin", "found", "--out", "taught")

    custom_corpus()
    assert "not empty" in signdet.fails("teach", "builtin", "corpus", "--out", "corpus")
    assert not Path("taught").exists()


def test_drawn_sequences_have_the_features_means_covariance_and_persistence(tmp_path):
    random, values = np.random.default_rng(0), np.zeros((40, 400, 2))
    for frame in range(1, 400):
        values[:, frame] = [0.8, 0] * values[:, frame - 1] + random.normal(0, [0.6, 0.5], (40, 2))
    features = torch.tensor(values @ [[1, 1], [1, -1]] + [3, -2], dtype=torch.float32)

    class Data:
        def load(self, pieces):
            labels = torch.zeros(40, 400, dtype=torch.int64)
            return {"features": features, "labels": labels, "mask": labels == 0}

    write_statistics(tmp_path, Data(), [[]])
    torch.manual_seed(0)
    drawn = draw(read_checkpoint(tmp_path / FEATURE_STATISTICS)["signing"], 100, 200).numpy()

    # The two hidden values have variances of 1 and 0.25, and only the first persists.
    assert drawn.mean(axis=(0, 1)) == pytest.approx([3, -2], abs=0.1)
    covariance = np.cov(drawn.reshape(-1, 2).T).ravel()
    assert covariance == pytest.approx([1.25, 0.75, 0.75, 1.25], abs=0.1)
    first = drawn.sum(axis=2)
    assert np.corrcoef(first[:, 1:].ravel(), first[:, :-1].ravel())[0, 1] == pytest.approx(
        0.8, 0.05
    )
