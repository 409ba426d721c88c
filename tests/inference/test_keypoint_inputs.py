"""Keypoints in `predict` and in a corpus."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import signdet as api
from tests.support import files
from tests.support.corpora import prepared_recordings
from tests.support.keypoints import (
    BODY,
    LEFT,
    RIGHT,
    in_shares,
    long_table,
    person,
    wide_table,
    write_holistic,
)
from tests.support.running import BRIEF, json_of, only_run, result_of, rows_of, runs_in, succeed

OPTIONS = "--fps", 25, "--picture-size", "1280x720"


def write_corpus(root, suffix="npy", prefix="r", people=10):
    """Ten recordings, with signing from 0.4 to 1.4 s."""
    rows, labels = ["recording,signer,pose,fps,picture_size"], ["recording,start,end,label"]
    Path(root).mkdir()
    for seed in range(10):
        name, path = f"{prefix}{seed}", Path(root, f"{seed}.{suffix}")
        if suffix == "pose":
            write_holistic(path, person(seed))
        else:
            np.save(path, in_shares(person(seed))[:, np.r_[BODY, LEFT, RIGHT], :3])
        rows.append(f"{name},{prefix}-signer{seed % people},{path.name},25,1280x720")
        labels.append(f"{name},0.4,1.4,signing")
    files.write(Path(root, "recordings.csv"), "\n".join(rows))
    files.write(Path(root, "labels.csv"), "\n".join(labels))
    return "dataset=custom", f"dataset.root={root}", "workers=1"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keypoints")
    places = f"data_dir={folder}/data", f"output_dir={folder}/runs"
    succeed("train", *write_corpus(folder / "corpus"), *BRIEF, "optimizer.lr=0.03", *places)
    return only_run(folder / "runs")


def test_the_same_points_give_the_same_probabilities_in_every_format(signdet, run):
    points = person(99)
    files.write("in/labels.csv", "recording,start,end,label\na,0,1,signing")
    np.save("in/features.npy", np.ones((50, 1024)))
    write_holistic("in/a.pose", points)
    np.save("in/b.npy", in_shares(points)[..., :3])
    np.savez("in/c.npz", keypoints=points[..., :2], scores=points[..., 3])
    long_table(points).to_parquet("in/d.parquet")
    wide_table(points).to_csv("in/e.csv", index=False)

    signdet("predict", run, "in", *OPTIONS, "--out", "out")

    assert [row["recording"] for row in rows_of("out/summary.csv")] == list("abcde")
    expected = json_of("out/a.json")["probabilities"]
    assert min(expected[15:30]) > 0.5 > max(expected[:8])
    for name in "bcde":
        assert json_of(f"out/{name}.json")["probabilities"] == pytest.approx(expected, abs=2e-4)
    in_python = api.load(run).predict("in/d.parquet", fps=25, picture_size="1280x720")
    assert in_python.probabilities == pytest.approx(expected, abs=2e-4)


def test_a_recording_of_a_table_is_predicted_and_prepared(signdet, run):
    tables = {name: wide_table(person(name, 40 + name)) for name in (5, 10)}
    pd.concat(tables, names=["sequence_id", "frame"]).to_parquet("a.parquet")
    files.write("labels.csv", "recording,start,end,label\na,0,1,signing\nb,0,1,signing")
    rows = "a,a.parquet:5,25,16:9\nb,a.parquet:10,25,16:9"
    files.write("recordings.csv", f"recording,pose,fps,picture_size\n{rows}")

    signdet("predict", run, "a.parquet:5", *OPTIONS, "--out", "a.json")
    signdet("prepare", "dataset=custom", "dataset.root=.", "workers=1")

    assert len(json_of("a.json")["probabilities"]) == 45
    assert [one["duration"] for one in prepared_recordings().values()] == [1.8, 2]


def test_a_study_runs_on_a_corpus_of_arrays(signdet):
    corpus, one_fold = write_corpus("corpus", people=5), ("seed=0", "split.fold=0")

    signdet("train", "-m", "experiment=overlap", *corpus, *BRIEF, *one_fold)

    assert [result_of(run)["status"] for run in runs_in("runs")] == ["finished"] * 2
    assert json_of("runs/report.json")["gaps"]


def test_predict_asks_for_what_a_file_does_not_say(signdet, run):
    np.savez("a.npz", talk=np.random.default_rng(0).random((30, 75, 3)))
    command, options = ["predict", run, "a.npz:talk", "--out", "a.json"], {}

    for asked, option, answer in (
        ("--fps", "--fps", 25),
        ("mediapipe-75 with --skeleton", "--skeleton", "mediapipe-75"),
        ("--picture-size", "--picture-size", "16:9"),
        ("'mediapipe-75 depth' or", "--skeleton", "mediapipe-75 depth"),
    ):
        assert asked in signdet.fails(*command, *options.values())
        options[option] = f"{option}={answer}"
    signdet(*command, *options.values())


def test_keypoints_in_a_file_that_is_not_read_are_named_also_with_a_rate(signdet, run):
    files.write("a.pkl", pickle.dumps(person()))

    assert "seems to be a pickle" in signdet.fails("predict", run, "a.pkl", *OPTIONS, "--out", "o")


def test_a_copy_in_another_format_is_known_footage(signdet, run):
    copy = write_corpus("copy", "pose", prefix="other")

    signdet("evaluate", run, *copy, "output_dir=scored")

    trained = {row["recording"] for row in rows_of(run / "split.csv") if row["split"] != "test"}
    left_out = {one["recording"] for one in json_of(only_run("scored") / "result.json")["left_out"]}
    assert left_out == {name.replace("r", "other") for name in trained}


def test_a_corpus_names_the_column_that_is_lacking_or_wrong(signdet):
    corpus = write_corpus("corpus")

    files.edit("corpus/recordings.csv", "picture_size", "size")
    assert "a column 'picture_size'" in signdet.fails("prepare", *corpus)
    files.edit("corpus/recordings.csv", "pose,", "features,")
    assert "the column 'pose'" in signdet.fails("prepare", *corpus, "features=precomputed")


def test_a_corpus_is_read_by_its_column_skeleton(signdet):
    files.write("c/labels.csv", "recording,start,end,label\na,0,1,signing")
    files.write("c/recordings.csv", "recording,pose,fps,skeleton\na,a.npy,12.5,coco-133")
    np.save("c/a.npy", np.random.default_rng(0).uniform(10, 700, (30, 133, 2)))

    signdet("prepare", "dataset=custom", "dataset.root=c", "workers=1")

    assert prepared_recordings()["a"]["duration"] == 30 / 12.5
