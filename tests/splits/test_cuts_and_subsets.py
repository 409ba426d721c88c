"""`matched` on people with one recording, and `split.train_signers`."""

import json
from itertools import pairwise, product

import numpy as np
import pytest

from signdet.config.composition import Composition, settle
from signdet.config.schema import TrainConfig
from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording, Span
from signdet.splits.base import Excerpt
from signdet.splits.by_time import ByTime
from signdet.splits.leak_check import check_split
from signdet.training.training import Training
from tests.splits.test_schemes import Matched, Original, SignerIndependent, seconds, signers
from tests.support.corpora import random_recordings
from tests.support.running import BRIEF, TINY, only_run, result_of, rows_of, runs_in

SINGLES = ("dataset.regulars=0", "dataset.visitors=9", "dataset.seconds=8", "split=matched")


def parts_of(recording, **settings):
    """What the folds test of it, and what they train on beside that."""
    others = [Recording(name, name, 500, ()) for name in "wxyz"]
    for fold in range(5):
        split = Matched(folds=5, fold=fold, **settings).split([recording, *others])
        test, train = (
            [(e.start, e.end) for e in split.partitions[name] if e.recording == recording.id]
            for name in ("test", "train")
        )
        if test:
            return sorted(test + train)


@pytest.mark.parametrize(
    ("duration", "spans", "parts"),
    [
        (4, [], [(0, 1.5), (2.5, 4)]),
        (40, [], [(0, 18), (22, 40)]),  # a tenth
        (400, [], [(0, 195), (205, 400)]),
        (10, [Span(2, 7, "signing")], [(0, 4), (5, 10)]),  # two seconds of signing each
        (10, [Span(9, 10, "signing")], [(0, 6), (7, 10)]),  # a third of the rest
        (100, [Span(0, 91, "unlabelled")], [(0, 95), (96, 100)]),
    ],
)
def test_a_signers_only_recording_is_cut_around_a_pause(duration, spans, parts):
    assert parts_of(Recording("a", "anna", duration, tuple(spans))) == parts


def test_a_recording_with_too_little_labelled_time_is_not_cut():
    with pytest.raises(SigndetError, match="only 4 of the 5"):
        parts_of(Recording("a", "anna", 100, (Span(3.9, 100, "unlabelled"),)))


@pytest.mark.parametrize("seed", range(4))
def test_cutting_tests_everybody_once_and_changes_nothing_but_the_overlap(seed):
    takes = random_recordings(np.random.default_rng(seed), 30)
    recordings = [r for r in takes if r.id.endswith("-0") or int(r.signer[1:]) < 2 * seed]
    recordings = [r for r in recordings if r.class_seconds().sum() >= 4]
    tested = []

    for fold in range(5):
        schemes = [Matched(seed=seed, folds=5, fold=fold, overlap=level) for level in (0, 1)]
        apart, shared = (scheme.split(recordings) for scheme in schemes)

        assert not check_split(apart, "independent", recordings).leaks
        people = signers(shared, recordings)
        assert people["test"] <= people["train"] and not people["dev"] & people["train"]
        assert all(apart.partitions[name] == shared.partitions[name] for name in ("dev", "test"))
        hours = [seconds(split, recordings, "train").sum() for split in (apart, shared)]
        assert hours[0] == pytest.approx(hours[1], abs=1e-3)
        for test, train in product(shared.partitions["test"], shared.partitions["train"]):
            if test.recording == train.recording:
                assert max(test.start - train.end, train.start - test.end) > 0.999
        assert "same video" in shared.notes[0] and not apart.notes
        assert schemes[1].split(recordings[::-1]) == shared
        tested += people["test"]

    assert sorted(tested) == sorted({recording.signer for recording in recordings})


@pytest.mark.parametrize("model", ["pose_lstm", "pose_tcn", "vgg_rnn features=flow"])
def test_no_model_reads_a_frame_across_the_pause(model, monkeypatch):
    overrides = [*SINGLES, *BRIEF, *f"model={model}".split()]
    config = settle(Composition.of("train", overrides), TrainConfig)
    preparation = config.preparation(config.features)
    corpus = preparation.run()
    split = config.split.build().split(corpus.recordings)
    data = Training.of(config, corpus, split, preparation.extractor, None).data
    read, frames = corpus.store.read, set()

    def noting(name, first, stop, *more):
        frames.update((name, row) for row in range(first, stop))
        return read(name, first, stop, *more)

    def frames_of(batches):
        frames.clear()
        list(map(data.load, batches))
        return set(frames)

    monkeypatch.setattr(corpus.store, "read", noting)
    trained, tested = frames_of(data.epoch(0)), frames_of(data.scoring_batches("test"))

    distances = [abs(a - b) for (one, a), (other, b) in product(trained, tested) if one == other]
    assert min(distances) >= 0.8 * corpus.store.any_header.fps


def test_a_run_counts_the_test_signers_whose_video_it_trained_on(signdet):
    signdet("train", "-m", *SINGLES, *BRIEF, "split.folds=3", "split.overlap=0,1")

    results = sorted(map(result_of, runs_in("runs")), key=lambda result: result["overlap"])
    assert [result["signers_in_same_video"] for result in results] == [0, 3]


def test_most_people_of_the_wild_corpus_are_tested(data):
    ends = {row["recording"]: float(row["end"]) for row in rows_of(data / "wild/labels.csv")}
    people = {row["recording"]: row["signer"] for row in rows_of(data / "wild/recordings.csv")}
    recordings = [Recording(name, people[name], end, ()) for name, end in ends.items()]

    splits = [Matched(folds=5, fold=fold).split(recordings) for fold in range(5)]

    assert sum(len(signers(split, recordings)["test"]) for split in splits) >= 150


def test_a_sweep_from_before_the_cuts_resumes_with_its_own_test_set(signdet):
    signdet("train", *TINY, "split=matched", "split.overlap=0", "split.pause=null")
    stored = result_of(only_run())
    stored["command"] = stored["command"].replace("split.pause=null", "")
    (only_run() / "result.json").write_text(json.dumps(stored))

    signdet("train", "-m", *TINY, "split=matched", "split.overlap=0,1", "resume=true")

    assert "finished already" in signdet.err
    _, added = sorted(map(result_of, runs_in("runs")), key=lambda result: result["overlap"])
    assert added["partitions"]["test"]["hours"] == stored["partitions"]["test"]["hours"]
    assert added["signers_in_same_video"] == 0


@pytest.mark.parametrize(
    ("scheme", "settings"),
    [(SignerIndependent, {"folds": 5, "fold": 2}), (Original, {}), (Matched, {"overlap": 0})],
)
def test_fewer_training_signers_are_nested_and_keep_dev_and_test(scheme, settings):
    recordings = random_recordings(np.random.default_rng(0), 40, unknown=0.05)

    *fewer, everybody = splits = [
        scheme(train_signers=count, **settings).split(recordings) for count in (1, 4, 12, None)
    ]

    assert [len(signers(split, recordings)["train"]) for split in fewer] == [1, 4, 12]
    assert all(set(a.partitions["train"]) < set(b.partitions["train"]) for a, b in pairwise(splits))
    for split, name in product(fewer, ("dev", "test")):
        assert split.partitions[name] == everybody.partitions[name]
    assert scheme(train_signers=4, **settings).split(recordings[::-1]) == fewer[1]
    with pytest.raises(SigndetError, match=r"is 41, but this split has \d+ known"):
        scheme(train_signers=41, **settings).split(recordings)


@pytest.mark.parametrize("seed", range(5))
def test_two_training_signers_have_both_classes(seed):
    signing = (Span(0, 10, "signing"),)
    recordings = [Recording(str(n), str(n), 10, signing * (n < 8)) for n in range(40)]

    split = SignerIndependent(seed=seed, train_signers=2).split(recordings)

    assert seconds(split, recordings, "train").tolist() == [10, 0, 10]


@pytest.mark.parametrize("scheme", ["matched", "by_time"])
def test_a_scheme_that_cannot_limit_its_training_signers_says_so(signdet, scheme):
    message = signdet.fails("train", *TINY, f"split={scheme}", "split.train_signers=3")

    assert "Use split=signer_independent" in message


def test_by_time_can_leave_test_empty():
    split = ByTime(ratios=[80, 20, 0]).split(
        [Recording("a", None, 10, (Span(5, 10, "unlabelled"),))]
    )

    assert list(split.partitions.values()) == [(Excerpt("a", 0, 4),), (Excerpt("a", 4, 10),), ()]
