from itertools import combinations

import numpy as np
import pytest

from signdet.signers.clustering import agreement, by_dbscan, by_silhouette


def embeddings(sizes, within, between=0.75, seed=0):
    """Two recordings of one person lie about `within` apart, of two people about `between`."""
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    people = random.normal(0, np.sqrt(between**2 - within**2) / 16, (len(sizes), 128))
    return people[owners] + random.normal(0, within / 16, (len(owners), 128)), owners


@pytest.mark.parametrize("within", [0.2, 0.45])
@pytest.mark.parametrize(
    "sizes", [[30], [2], [1], [1, 1], [1] * 60, [1] * 60 + [2], [40, 1, 1, 3], [4] * 20]
)
def test_people_are_found_whether_they_occur_once_or_are_the_only_one(sizes, within):
    points, owners = embeddings(sizes, within)

    labels = by_silhouette(points).labels

    assert len(set(labels)) == len(set(zip(labels, owners, strict=True))) == len(sizes)


def test_lookalikes_are_kept_apart_when_each_is_steady_and_listed_as_close():
    points, _ = embeddings([4] * 10, within=0.2, between=0.52)

    clustering = by_silhouette(points)

    assert len(set(clustering.labels)) == 10
    assert clustering.close_calls and not clustering.close_calls[0].merged


def test_dbscan_votes_by_video_and_noise_is_nobody():
    points, _ = embeddings([10, 6, *[1] * 6], within=0.2)
    videos = [
        points[:5],
        points[[5, 6, 7, 10, 16]],
        points[11:16],
        points[[8, 17, 18]],
        points[19:],
    ]

    assert by_dbscan(videos, 0.36, 5).labels.tolist() == [0, 0, 1, -1, -1]


def test_the_papers_rule():
    truth = dict(
        zip(
            "abcdefghi",
            ["ok", "ok", "split", "split", "m1", "m2", "garbage", "one", None],
            strict=True,
        )
    )
    found = dict(zip("abcdefghi", [1, 1, 2, 3, 4, 4, None, 5, 1], strict=True))

    score = agreement(found, truth)

    assert (score.right, score.people, score.precision, score.recall) == (2, 6, 1 / 2, 1 / 2)


@pytest.mark.parametrize("seed", range(5))
def test_pairwise_rates_are_those_of_counting_every_pair(seed):
    truth, found = np.random.default_rng(seed).integers(0, 5, (2, 40))
    pairs = [(truth[a] == truth[b], found[a] == found[b]) for a, b in combinations(range(40), 2)]
    wrong, missed, both = map(pairs.count, [(False, True), (True, False), (True, True)])

    score = agreement(dict(enumerate(found)), dict(enumerate(truth)))

    assert (score.precision, score.recall) == pytest.approx(
        (both / (both + wrong), both / (both + missed))
    )
