"""Grouping recordings by person, and the table and the page that show the result."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jinja2 import StrictUndefined, Template
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from signdet.evaluation.counts import ratio
from signdet.formats.tables import write_table
from signdet.signers.faces import Gallery, spread
from signdet.system.files import File, write_text
from signdet.system.outputs import Origin, Outputs

# dlib's embeddings of one person lie about 0.35 apart, and of two people over 0.6.
_SAME, _DIFFERENT = 0.35, 0.7
_THRESHOLDS = np.arange(0.40, 0.555, 0.01)
_NEAR = 0.05  # to the threshold, for a close call
_BLOCK = 512  # recordings whose distances to all others are in memory at once
SignerOf = Mapping[str, str | None]  # by recording; None where the signer is unknown
_EPSILONS = [hundredths / 100 for hundredths in range(30, 56)]


class CloseCall(NamedTuple):
    """Two groups that were only just joined or kept apart, each named by one of its recordings."""

    first: int
    second: int
    distance: float
    merged: bool


class Clustering(NamedTuple):
    labels: np.ndarray  # -1 where the person is unknown
    threshold: float | None = None
    close_calls: Sequence[CloseCall] = ()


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
    return Clustering(cuts[best], threshold, calls)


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


def by_dbscan(
    galleries: Sequence[Sequence[np.ndarray]], eps: float, min_samples: int
) -> Clustering:
    """The paper's method: cluster all images, and let each recording's images vote on its class."""
    from sklearn.cluster import DBSCAN

    if not galleries:
        return Clustering(np.zeros(0, dtype=int))
    classes = DBSCAN(eps=eps, min_samples=min_samples).fit_predict(np.concatenate(galleries))
    votes = np.split(classes, np.cumsum([len(gallery) for gallery in galleries])[:-1])
    winners = [max(Counter(one.tolist()).items(), key=lambda item: item[::-1])[0] for one in votes]
    return Clustering(np.array(winners), eps)


class Agreement(NamedTuple):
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

    pairs = [(person, found.get(name)) for name, person in truth.items() if person is not None]
    people = Counter(person for person, _ in pairs)
    classes = Counter(label for _, label in pairs if label is not None)
    cells = Counter(pair for pair in pairs if pair[1] is not None)
    right = sum(people[person] == n == classes[label] for (person, label), n in cells.items())
    # An unknown signer is a class of one, and so is in no pair.
    numbers = {label: number for number, label in enumerate(classes)}
    predicted = [numbers.get(label, -1 - row) for row, (_, label) in enumerate(pairs)]
    (_, wrong), (missed, both) = pair_confusion_matrix([p for p, _ in pairs], predicted).tolist()
    return Agreement(right, len(people), ratio(both, both + wrong), ratio(both, both + missed))


class SweepRow(NamedTuple):
    """What DBSCAN finds with one epsilon."""

    eps: float
    signers: int
    garbage: int  # recordings that it puts in no class
    accuracy: float | None


@dataclass(frozen=True)
class Signers:
    signer_of: SignerOf
    remarks: Mapping[str, str]  # by recording: no face, several people, unreadable, garbage
    close_calls: tuple[tuple[str, str, float, bool], ...]  # two recordings, distance, merged
    threshold: float | None
    agreement: Agreement | None  # with `truth`
    galleries: Mapping[str, Gallery]
    sweep: Mapping[int, Sequence[SweepRow]] = field(default_factory=dict)  # by gallery size
    origin: Origin | None = None  # the folder or table that lists the recordings

    def write(self, path: File, force: bool = False) -> None:
        """Write the table. Only `force` replaces one that was edited, or is of other videos."""
        outputs = Outputs("signers", force, named=[Path(path)], origin=self.origin)
        outputs.write({Path(path): self.fill_table})

    def fill_table(self, path: Path) -> None:
        write_table(path, ("recording", "signer"), list(self.signer_of.items()))

    def fill_sheet(self, path: Path) -> None:
        """A page of each signer's faces, on which the user checks the table."""
        groups: dict[str | None, list[str]] = {}
        for name, signer in sorted(self.signer_of.items(), key=lambda item: item[1] or ""):
            groups.setdefault(signer, []).append(name)
        source = files("signdet.signers").joinpath("sheet.html").read_text(encoding="utf-8")
        page = Template(source, autoescape=True, undefined=StrictUndefined)
        write_text(path, page.render(found=self, groups=groups))


def identify(
    recordings: Sequence[str],
    galleries: Mapping[str, Gallery],
    truth: SignerOf | None,
    method: Literal["auto", "dbscan"],
    eps: float,
    min_samples: int,
) -> Signers:
    """Group the recordings by person. One that has no gallery has no video."""
    remarks = {name: "no video" for name in recordings if name not in galleries}
    for name, gallery in galleries.items():
        if not gallery.largest:
            remarks[name] = f"unreadable: {gallery.error}" if gallery.error else "no face"
        elif gallery.several_people:
            undecided = gallery.signer is None and method == "auto"
            remarks[name] = "several people" + ("" if undecided else "; the largest face counts")

    if method == "dbscan":
        names = [name for name, gallery in galleries.items() if gallery.largest]
        clustering = by_dbscan([galleries[name].largest for name in names], eps, min_samples)
    else:
        names = [name for name, gallery in galleries.items() if gallery.signer is not None]
        clustering = by_silhouette(np.array([galleries[name].signer for name in names]))

    signer_of: dict[str, str | None] = dict.fromkeys(recordings)
    numbers: dict[int, int] = {}
    for name, label in zip(names, clustering.labels.tolist(), strict=True):
        if label < 0:
            remarks[name] = "in the garbage class"
        else:
            signer_of[name] = f"signer-{numbers.setdefault(label, len(numbers) + 1):03}"
    calls = tuple((names[a], names[b], far, merged) for a, b, far, merged in clustering.close_calls)
    score = agreement(signer_of, truth) if truth else None
    remarks = dict(sorted(remarks.items()))
    return Signers(signer_of, remarks, calls, clustering.threshold, score, galleries)


def sweep_dbscan(
    galleries: Mapping[str, Gallery], truth: SignerOf | None, size: int, min_samples: int
) -> list[SweepRow]:
    """For the paper's Tables 5 and 6, with `size` of the pictures that were read."""
    images = {name: spread(one.largest, size) for name, one in galleries.items() if one.largest}
    rows = []
    for eps in _EPSILONS:
        labels = by_dbscan(list(images.values()), eps, min_samples).labels.tolist()
        class_of = {name: label for name, label in zip(images, labels, strict=True) if label >= 0}
        accuracy = agreement(class_of, truth).accuracy if truth else None
        rows.append(SweepRow(eps, len(set(class_of.values())), labels.count(-1), accuracy))
    return rows
