"""Grouping recordings by person. A label of -1 means unknown."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from signdet.evaluation.counts import ratio

# dlib's embeddings of one person lie about 0.35 apart, and of two people over 0.6.
_SAME, _DIFFERENT = 0.35, 0.7
_THRESHOLDS = np.arange(0.40, 0.555, 0.01)
_NEAR = 0.05  # to the threshold, for a close call
_BLOCK = 512  # recordings whose distances to all others are in memory at once


@dataclass(frozen=True)
class CloseCall:
    """Two groups that were only just joined or kept apart, each named by one of its recordings."""

    first: int
    second: int
    distance: float
    merged: bool


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray
    threshold: float | None = None
    close_calls: tuple[CloseCall, ...] = ()


def by_silhouette(points: np.ndarray) -> Clustering:
    """Average linkage over one embedding a recording, cut where the groups stand out most.

    Among cuts that do about equally well the highest wins: one person in two groups leaks, while
    two people in one group only cost balance.
    """
    if len(points) < 2:
        return Clustering(np.zeros(len(points), dtype=int))
    tree = linkage(pdist(points), "average")
    cuts = [fcluster(tree, threshold, "distance") - 1 for threshold in _THRESHOLDS]
    distinct = {labels.max(): labels for labels in cuts}
    quality = dict(zip(distinct, _silhouettes(points, list(distinct.values())), strict=True))
    scores = np.array([quality[labels.max()] for labels in cuts])
    best = int(np.flatnonzero(scores >= scores.max() - 0.002)[-1])
    threshold = round(float(_THRESHOLDS[best]), 2)
    representative, calls = list(range(len(points))), []
    for left, right, distance, _ in tree.tolist():
        first, second = representative[int(left)], representative[int(right)]
        representative.append(first)
        if abs(distance - threshold) <= _NEAR:
            calls.append(CloseCall(first, second, distance, distance <= threshold))
    calls.sort(key=lambda call: (call.merged, abs(call.distance - threshold)))
    return Clustering(cuts[best], threshold, tuple(calls))


def _silhouettes(points: np.ndarray, cuts: Sequence[np.ndarray]) -> np.ndarray:
    """Mean silhouettes that are also defined for people who occur once, and for a single person.

    A recording that is alone is taken to lie `_SAME` from its person, and no other person counts
    as further away than `_DIFFERENT`.
    """
    from scipy.sparse import csr_array
    from sklearn.metrics.pairwise import euclidean_distances

    everyone, totals = np.arange(len(points)), np.zeros(len(cuts))
    members = [csr_array((np.ones(len(points), np.float32), (labels, everyone))) for labels in cuts]
    for first in range(0, len(points), _BLOCK):
        block = everyone[first : first + _BLOCK]
        distances = euclidean_distances(points, points[block])
        for index, labels in enumerate(cuts):
            sizes, sums = np.bincount(labels), members[index] @ distances
            own = labels[block], block - first
            others = sizes[labels[block]] - 1
            inside = np.where(others > 0, sums[own] / np.maximum(others, 1), _SAME)
            sums[own] = np.inf
            sums /= sizes[:, None].astype(np.float32)
            outside = np.minimum(sums.min(axis=0), _DIFFERENT)
            totals[index] += ((outside - inside) / np.maximum(inside, outside)).sum()
    return totals / len(points)


def by_dbscan(galleries: Sequence[np.ndarray], eps: float, min_samples: int) -> Clustering:
    """The paper's method: cluster all images, and let each recording's images vote on its class."""
    from sklearn.cluster import DBSCAN

    if not galleries:
        return Clustering(np.zeros(0, dtype=int))
    classes = DBSCAN(eps=eps, min_samples=min_samples).fit_predict(np.concatenate(galleries))
    votes = np.split(classes, np.cumsum([len(gallery) for gallery in galleries])[:-1])
    winners = [max(Counter(one.tolist()).items(), key=lambda item: item[::-1])[0] for one in votes]
    return Clustering(np.array(winners), eps)


@dataclass(frozen=True)
class Agreement:
    right: int  # people whose recordings, and nobody else's, form one class that is not garbage
    people: int
    precision: float | None  # over pairs of recordings
    recall: float | None

    @property
    def accuracy(self) -> float | None:
        return ratio(self.right, self.people)


def agreement(found: Mapping[str, Hashable | None], truth: Mapping[str, str | None]) -> Agreement:
    """How well the classes match the true signers. Recordings with no true signer are ignored."""
    from sklearn.metrics.cluster import pair_confusion_matrix

    pairs = [(person, found[name]) for name, person in truth.items() if person is not None]
    people = Counter(person for person, _ in pairs)
    classes = Counter(label for _, label in pairs if label is not None)
    cells = Counter(pair for pair in pairs if pair[1] is not None)
    right = sum(people[person] == n == classes[label] for (person, label), n in cells.items())
    # An unknown signer is a class of one, and so is in no pair.
    numbers = {label: number for number, label in enumerate(classes)}
    predicted = [numbers.get(label, -1 - row) for row, (_, label) in enumerate(pairs)]
    (_, wrong), (missed, both) = pair_confusion_matrix([p for p, _ in pairs], predicted).tolist()
    return Agreement(right, len(people), ratio(both, both + wrong), ratio(both, both + missed))
