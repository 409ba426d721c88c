"""What is scored: nobody signs in an empty picture, and time without a decision is counted."""

import math
from pathlib import Path

import numpy as np
import pytest

import signdet as package
from signdet.evaluation.scores import read_scores
from tests.support.files import skeleton, write, write_pose
from tests.support.running import only_run, result_of, rows_of

SPIES = "tests.support.spies"
CORPUS = ("dataset=custom", "dataset.root=corpus", "workers=1")
FROZEN = (*CORPUS, "optimizer.lr=0", "trainer.max_epochs=1", "datamodule.min_steps=1")
FRAMES = f"{SPIES}.AlwaysSigning"
SEGMENTS = f"{SPIES}.AlwaysSigningSegments"
BY_SEGMENT = (f"model._target_={SEGMENTS}", "datamodule=segments")


def write_corpus(signing, empty=(), rates=(25,) * 5):
    """Each recording lasts 4 s. All points are missing in the stretches `empty`."""
    labels = "recording,start,end,label\n"
    for number, fps in enumerate(rates):
        frames = skeleton(4, fps, signing, x=300 + number)
        for start, end in empty:
            frames[round(start * fps) : round(end * fps), :, 2] = 0
        write_pose(f"corpus/{number}.pose", frames, fps)
        labels += "".join(f"{number},{start},{end},signing\n" for start, end in signing)
        labels += f"{number},3.96,4,other\n"
    rows = "".join(f"{number},s{number},{number}.pose\n" for number in range(len(rates)))
    write("corpus/recordings.csv", f"recording,signer,pose\n{rows}")
    write("corpus/labels.csv", labels)


def logged(run, name):
    (value,) = filter(None, (row[name] for row in rows_of(next(run.rglob("metrics.csv")))))
    return float(value)


@pytest.mark.parametrize("slow", [False, True])
def test_train_evaluate_and_predict_find_no_signing_where_nobody_is(signdet, slow):
    fps = 12.5 if slow else 25  # in dev and test; a slow recording's frames are repeated
    write_corpus([(0, 1.6)], empty=[(1.6, 3.2)], rates=(25, 25, 25, fps, fps))
    write("split.csv", "recording,split\n0,train\n1,train\n2,train\n3,dev\n4,test\n")
    split = "split=file", "split.path=split.csv"

    signdet("train", *FROZEN, *split, f"model._target_={FRAMES}")
    run = only_run()
    signdet("evaluate", run, *CORPUS, *split, "output_dir=again", "--trust", FRAMES)

    expected = np.repeat([0.9, 0.9, 0, 0, 0.9], round(0.8 * fps))
    for folder in (run, only_run("again")):
        scores = read_scores(folder / "scores.h5")["4"]
        np.testing.assert_allclose(scores.probabilities, expected, rtol=1e-6)
    predicted = package.load(run, trust=[FRAMES])(Path("corpus/4.pose"))
    np.testing.assert_allclose(predicted.probabilities, expected, rtol=1e-6)
    # Only the last fifth is wrong. The loss is that of the three fifths with somebody in them.
    assert result_of(run)["objective"] == pytest.approx(0.8)
    assert result_of(run)["partitions"]["dev"]["accuracy"] == pytest.approx(0.8)
    assert logged(run, "fit/dev_loss") == pytest.approx(-(2 * math.log(0.9) + math.log(0.1)) / 3)


def test_a_segment_with_nobody_is_not_signing_unless_only_a_few_frames_were_lost(signdet):
    # Of the five segments, the second lacks 2 frames, the third 8 and the fourth all 20.
    write_corpus([(0, 1.6)], empty=[(1, 1.08), (2.08, 3.2)])

    signdet("train", *FROZEN, *BY_SEGMENT)

    run = only_run()
    for scores in read_scores(run / "scores.h5").values():
        np.testing.assert_allclose(scores.probabilities, [0.9, 0.9, 0, 0, 0.9], rtol=1e-6)
        assert scores.classes.tolist() == [0, 0, 2, 2, 0]
    assert result_of(run)["objective"] == pytest.approx(0.8)
    assert logged(run, "fit/dev_accuracy_three_class") == pytest.approx(0.8)


def test_shuffled_segments_of_mixed_labels_count_as_unscored(signdet):
    write_corpus([(0.4, 2)], rates=(25,) * 10)  # the first and third of five segments are mixed

    signdet("train", *FROZEN, *BY_SEGMENT, "split=original", "dataset.protocol.shuffle=segments")

    test = package.open_run(only_run()).result.partitions["test"]
    assert test.numbers()["unscored_share"] == pytest.approx(2 / 5)


@pytest.mark.parametrize("features", ["flow", "kinematics"])
def test_a_recording_too_slow_for_predict_is_not_scored_either(signdet, features):
    write_corpus([(0, 2)], rates=(25, 25, 25, 25, 25, 2))
    write("split.csv", "recording,split\n0,train\n1,train\n2,train\n3,dev\n4,test\n5,test\n")
    split = "split=file", "split.path=split.csv"

    message = signdet.fails("train", *FROZEN, *split, f"features={features}")

    assert "5: runs at 2 fps" in message and "dataset.exclude" in message
    assert "Epoch" not in signdet.err
