from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording, Span
from signdet.splits import independent, matched, original
from signdet.splits.base import seen_and_unseen, whole
from signdet.splits.file import FromFile, write_split
from signdet.splits.leak_check import check_split
from tests.support.corpora import random_recordings
from tests.support.defaults import with_defaults
from tests.support.files import write

SignerIndependent = with_defaults(independent.SignerIndependent, "split=signer_independent")
Matched = with_defaults(matched.Matched, "split=matched")
Original = with_defaults(original.Original, "split=original")


def signers(split, recordings):
    signer_of = {recording.id: recording.signer for recording in recordings}
    return {name: {signer_of[e.recording] for e in own} for name, own in split.partitions.items()}


def seconds(split, recordings, partition):
    by_id = {recording.id: recording for recording in recordings}
    return sum(
        by_id[e.recording].class_seconds(e.start, e.end) for e in split.partitions[partition]
    )


@pytest.mark.parametrize("seed", range(25))
def test_an_independent_split_shares_nobody_loses_nothing_and_ignores_order(seed):
    random = np.random.default_rng(seed)
    recordings = random_recordings(random, int(random.integers(5, 40)), unknown=0.1)
    scheme = SignerIndependent(seed=seed)

    split = scheme.split(recordings)

    people = signers(split, recordings)
    assert all(people.values()) and not any(None in own for own in people.values())
    assert all(one.isdisjoint(other) for one, other in combinations(people.values(), 2))
    placed = [
        item.recording for own in (*split.partitions.values(), split.left_out) for item in own
    ]
    assert sorted(placed) == sorted(recording.id for recording in recordings)
    assert scheme.split([recordings[i] for i in random.permutation(len(recordings))]) == split


@pytest.mark.parametrize("seed", range(5))
def test_an_independent_split_balances_hours_and_the_share_of_signing(seed):
    recordings = random_recordings(np.random.default_rng(seed), 60)

    split = SignerIndependent(seed=seed).split(recordings)

    parts = np.array([seconds(split, recordings, name) for name in split.partitions])
    assert parts.sum(axis=1) / parts.sum() == pytest.approx([0.6, 0.2, 0.2], abs=0.005)
    assert np.ptp(parts[:, 0] / parts.sum(axis=1)) < 0.02


def test_three_signers_fill_three_partitions_however_uneven_and_two_do_not():
    recordings = [
        Recording(name, name, length, ()) for name, length in zip("abc", (9000, 1, 1), strict=True)
    ]

    assert signers(SignerIndependent(seed=0).split(recordings), recordings)["train"] == {"a"}
    assert all(Original(seed=0, ratios=[98, 1, 1]).split(recordings).partitions.values())
    with pytest.raises(SigndetError, match=r"2 known signer.*too few for 3"):
        SignerIndependent(seed=0).split(recordings[:2])


@pytest.mark.parametrize("scheme", [SignerIndependent, Original])
def test_folds_test_everything_once_with_the_next_fold_as_dev(scheme):
    recordings = random_recordings(np.random.default_rng(0))

    folds = [scheme(seed=0, folds=5, fold=fold).split(recordings).partitions for fold in range(5)]

    assert sorted(e for fold in folds for e in fold["test"]) == sorted(map(whole, recordings))
    assert all(one["dev"] == other["test"] for one, other in pairwise([*folds, folds[0]]))


def test_original_follows_the_corpus_or_else_shuffles_recordings():
    recordings = [Recording(f"r{index}", "one", 1, ()) for index in range(10)]
    named = [
        replace(r, partition=p)
        for r, p in zip(recordings, ["test", "dev", "train", None], strict=False)
    ]

    shuffled, published = Original(seed=0).split(recordings), Original(seed=0).split(named)

    assert [len(own) for own in shuffled.partitions.values()] == [6, 2, 2]
    assert (
        shuffled == Original(seed=0).split(recordings[::-1]) != Original(seed=1).split(recordings)
    )
    assert [own[0].recording for own in published.partitions.values()] == ["r2", "r1", "r0"]
    assert [item.recording for item in published.left_out] == ["r3"]


def test_shuffled_segments_put_one_video_in_every_partition_with_its_class_mix():
    video = Recording("v", "v", 80.5, (Span(0, 24, "signing"),))

    split = Original(seed=0, ratios=[80, 10, 10], shuffle="segments").split([video])

    parts = np.array([seconds(split, [video], name) for name in split.partitions])
    # In segments of 0.8 s. The last 0.5 s are no whole segment, and go to train.
    np.testing.assert_allclose(parts / 0.8, [[24, 0, 56 + 0.5 / 0.8], [3, 0, 7], [3, 0, 7]])


def test_shuffled_segments_leave_no_labelled_time_out_of_the_partitions():
    spans = [Span(2 * n, 2 * n + 1, "signing") for n in range(20)] + [Span(40, 50, "unlabelled")]
    video = Recording("v", "v", 50, tuple(spans))

    split = Original(seed=0, shuffle="segments").split([video])

    parts = np.array([seconds(split, [video], name) for name in split.partitions])
    np.testing.assert_allclose(parts.sum(axis=0), [20, 0, 20])
    np.testing.assert_allclose(parts.sum(axis=1), [24, 8, 8])


def test_an_unknown_signer_is_neither_seen_nor_unseen():
    test = [whole(Recording(name, None, 1, ())) for name in "abc"]

    parts = seen_and_unseen(test, {"a": "x", "b": "y", "c": None}, {"x", None})

    assert parts == {"test_seen": (test[0],), "test_unseen": (test[1],)}


@pytest.mark.parametrize("seed", range(15))
def test_matched_varies_the_overlap_and_nothing_else(seed):
    recordings = random_recordings(np.random.default_rng(seed), 40, unknown=0.05)

    splits = [Matched(seed=seed, overlap=level).split(recordings) for level in (0, 0.5, 1)]

    people = [signers(split, recordings) for split in splits]
    shared = [own["train"] & own["test"] for own in people]
    assert shared[0] == set() < shared[1] < shared[2] == people[2]["test"]
    assert len(shared[1]) == (len(shared[2]) + 1) // 2
    for split, own in zip(splits, people, strict=True):
        assert [split.partitions[p] for p in ("dev", "test")] == [
            splits[0].partitions[p] for p in ("dev", "test")
        ]
        assert own["dev"].isdisjoint(own["train"] | own["test"]) and None not in own["train"]
        hours = seconds(split, recordings, "train").sum()
        assert hours == pytest.approx(seconds(splits[0], recordings, "train").sum(), abs=1e-3)
        check_split(split, "matched", recordings)
    assert Matched(seed=seed, overlap=1).split(recordings[::-1]) == splits[2]


@pytest.mark.parametrize(("people", "folds"), [(40, 5), (25, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_matched_folds_test_everybody_with_recordings_to_spare_once(people, folds, seed):
    recordings = random_recordings(np.random.default_rng(seed), people, unknown=0.05)
    owners = [recording.signer for recording in recordings if recording.signer]
    tested = []

    for fold in range(folds):
        settings = {"seed": seed, "folds": folds, "fold": fold, "pause": None}
        apart, shared = (Matched(**settings, overlap=level).split(recordings) for level in (0, 1))

        without, both = signers(apart, recordings), signers(shared, recordings)
        assert without["train"].isdisjoint(without["test"]) and both["test"] <= both["train"]
        assert both["dev"] and both["dev"].isdisjoint(
            both["train"] | without["train"] | both["test"]
        )
        assert all(apart.partitions[name] == shared.partitions[name] for name in ("dev", "test"))
        hours = [seconds(split, recordings, "train").sum() for split in (apart, shared)]
        assert hours[0] == pytest.approx(hours[1], abs=1e-3)
        assert {e.recording for e in shared.partitions["train"]}.isdisjoint(
            e.recording for e in shared.partitions["test"]
        )
        assert Matched(**settings, overlap=1).split(recordings[::-1]) == shared
        tested += both["test"]

    assert sorted(tested) == sorted(who for who in set(owners) if owners.count(who) > 1)


def test_four_signers_make_four_matched_folds_but_not_five():
    recordings = [Recording(str(index), who, 1, ()) for index, who in enumerate("abcd" * 4)]

    for fold in range(4):
        people = signers(Matched(folds=4, fold=fold, overlap=0).split(recordings), recordings)
        assert [len(people[name]) for name in ("train", "dev", "test")] == [2, 1, 1]
    with pytest.raises(SigndetError, match=r"only 4 of the 4 known .* Set split.folds=4"):
        Matched(folds=5).split(recordings)


@pytest.mark.parametrize("seed", range(6))
def test_dev_is_a_fold_that_leaves_enough_to_swap_for_a_signer_with_half_the_time(seed):
    owners = "a" * 20 + "b" * 12 + "ccc" + "d"
    recordings = [Recording(str(index), who, 1, ()) for index, who in enumerate(owners)]

    splits = [Matched(seed=seed, folds=3, fold=fold).split(recordings) for fold in range(3)]

    people = [signers(split, recordings) for split in splits]
    assert [own["dev"] for own in people if own["test"] == {"a"}] == [{"c"}]


def test_a_matched_fold_is_refused_if_nobody_can_make_room_for_the_spare_recordings():
    recordings = [Recording(str(index), who, 1, ()) for index, who in enumerate("a" * 20 + "bbcc")]

    with pytest.raises(SigndetError, match="too little time"):
        for fold in range(3):
            Matched(folds=3, fold=fold).split(recordings)


@pytest.mark.parametrize(
    ("owners", "message"),
    [("abcdef", "one of at least 4 s, and only 0 of"), ("aabb", "too little time")],
)
def test_matched_is_refused_with_the_reason(owners, message):
    recordings = [Recording(str(index), who, 1, ()) for index, who in enumerate(owners)]

    with pytest.raises(SigndetError, match=message):
        Matched(seed=0, overlap=1).split(recordings)


@pytest.mark.parametrize(
    "scheme", [Matched(seed=0, overlap=0.5), Original(seed=0, shuffle="segments")]
)
def test_a_written_split_reads_back(scheme, tmp_path):
    recordings = random_recordings(np.random.default_rng(0))
    split = scheme.split(recordings)

    write_split(tmp_path / "split.csv", split, {r.id: r.signer for r in recordings})

    assert FromFile(path="split.csv").split(recordings).partitions == split.partitions


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,train,0,600", "row 2: reaches past the end"),
        ("b,train", "row 2: recording 'b' is not in"),
    ],
)
def test_a_bad_split_file_is_named(rows, message):
    path = write("split.csv", f"recording,split,start,end\n{rows}\n")

    with pytest.raises(SigndetError, match=message):
        FromFile(path=path).split([Recording("a", None, 10, ())])


def test_no_moment_may_be_in_two_partitions():
    path = write("split.csv", "recording,split,start,end\na,train,0,6\na,Val,5,9\n")
    recordings = [Recording("a", None, 10, ())]

    with pytest.raises(SigndetError, match="same time of a in both train and dev"):
        check_split(FromFile(path=path).split(recordings), "file", recordings)
