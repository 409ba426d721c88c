"""`signdet signers`: who is in which recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from signdet.core.text import columns, percent
from signdet.core.validation import Count, check_arguments
from signdet.formats.columns import read_signers
from signdet.formats.tables import write_table
from signdet.signers.clustering import Agreement, agreement, by_dbscan, by_silhouette
from signdet.signers.faces import FacesByPerson, Gallery, faces_by_person, read_galleries
from signdet.signers.sources import find_sources, spread
from signdet.system.files import File

GALLERIES = {"auto": 8, "dbscan": 20}
MIN_SAMPLES = 5
CACHE = ".signdet-faces"


@dataclass(frozen=True)
class Signers:
    signer_of: Mapping[str, str | None]  # None where the signer is unknown
    remarks: Mapping[str, str]  # by recording: no face, several people, unreadable, garbage
    close_calls: tuple[tuple[str, str, float, bool], ...]  # two recordings, distance, merged
    threshold: float | None
    agreement: Agreement | None
    truth: Mapping[str, str | None] | None
    galleries: Mapping[str, Gallery]
    faces: Mapping[str, FacesByPerson]

    def write(self, path: File) -> None:
        write_table(Path(path), ("recording", "signer"), list(self.signer_of.items()))


def find_signers(
    source: File,
    *,
    method: Literal["auto", "dbscan"] = "auto",
    gallery: Count | None = None,
    detector: Literal["hog", "cnn"] = "hog",
    eps: Annotated[float, Interval(ge=0.001, le=2)] = 0.36,
    min_samples: Count = MIN_SAMPLES,
    truth: File | None = None,
    cache: File = CACHE,
    workers: Count | None = None,
) -> Signers:
    """Group recordings by the face in them.

    `source` is a folder of videos, a folder of image folders, or a `recordings.csv`. The method
    `auto` needs no tuning; `dbscan` is the paper's, with `eps` and `min_samples`. `gallery` is the
    number of pictures a recording, and `truth` a `recording,signer` table to score against.
    """
    settings = {"method": method, "gallery": gallery, "detector": detector, "workers": workers}
    check_arguments(find_signers, {**settings, "eps": eps, "min_samples": min_samples})
    count = GALLERIES[method] if gallery is None else gallery
    sources = find_sources(Path(source))
    known = read_signers(Path(truth), sources) if truth else None
    present = {name: own for name, own in sources.items() if own is not None}
    galleries = read_galleries(present, count, detector, Path(cache), workers)

    remarks = {name: "no video" for name in sources if name not in present}
    faces = {}
    for name, own in galleries.items():
        if not len(own.embeddings):
            remarks[name] = f"unreadable: {own.error}" if own.error else "no face"
            continue
        faces[name] = people = faces_by_person(own)
        if people.others:
            undecided = people.ambiguous and method == "auto"
            remarks[name] = "several people" + ("" if undecided else "; the largest face counts")
    if method == "dbscan":
        names = list(faces)
        images = [galleries[name].embeddings[galleries[name].largest] for name in names]
        clustering = by_dbscan(images, eps, min_samples)
    else:
        # Naming one of two equally present people would hide the other from every audit.
        names = [name for name, people in faces.items() if not people.ambiguous]
        medians = [
            np.median(galleries[name].embeddings[faces[name].main], axis=0) for name in names
        ]
        clustering = by_silhouette(np.array(medians))

    signer_of: dict[str, str | None] = dict.fromkeys(sources)
    numbers: dict[int, int] = {}
    for name, label in zip(names, clustering.labels.tolist(), strict=True):
        if label < 0:
            remarks[name] = "in the garbage class"
        else:
            signer_of[name] = f"signer-{numbers.setdefault(label, len(numbers) + 1):03}"
    return Signers(
        signer_of,
        dict(sorted(remarks.items())),
        tuple(
            (names[c.first], names[c.second], c.distance, c.merged) for c in clustering.close_calls
        ),
        clustering.threshold,
        agreement(signer_of, known) if known else None,
        known,
        galleries,
        faces,
    )


_EPSILONS = [hundredths / 100 for hundredths in range(30, 56)]
_SMALLER_GALLERIES = (1, 5)


def sweep(found: Signers, gallery: int, min_samples: int) -> str:
    """Smaller galleries are drawn from the pictures that were read already."""

    def table(size: int) -> list[tuple[float, int, int, float | None]]:
        own = {name: found.galleries[name] for name in found.faces}
        images = [one.embeddings[spread(one.largest.tolist(), size)] for one in own.values()]
        rows = []
        for eps in _EPSILONS:
            labels = by_dbscan(images, eps, min_samples).labels.tolist()
            signer_of: dict[str, int | None] = dict.fromkeys(found.signer_of)
            signer_of |= {
                name: label for name, label in zip(own, labels, strict=True) if label >= 0
            }
            accuracy = agreement(signer_of, found.truth).accuracy if found.truth else None
            rows.append((eps, len(set(labels) - {-1}), labels.count(-1), accuracy))
        return rows

    full = table(gallery)
    by_epsilon = columns(
        ("epsilon", "signers", "videos in garbage class", "accuracy %"),
        [
            (f"{eps:.2f}", signers, garbage, percent(accuracy))
            for eps, signers, garbage, accuracy in full
        ],
    )
    by_epsilon = f"Table 6: DBSCAN by epsilon, with {gallery} gallery images\n{by_epsilon}"
    if not found.truth:
        return f"{by_epsilon}\n\nTable 5 and the accuracies need --truth."
    tables = {size: table(size) for size in _SMALLER_GALLERIES if size < gallery} | {gallery: full}
    peaks = {size: max(rows, key=lambda row: row[3] or 0) for size, rows in tables.items()}
    by_size = columns(
        ("gallery images", "peak accuracy %", "epsilon"),
        [(size, percent(row[3]), f"{row[0]:.2f}") for size, row in peaks.items()],
    )
    caveat = "A peak is chosen on the recordings that score it, and so is optimistic."
    return f"Table 5: DBSCAN by gallery size\n{by_size}\n{caveat}\n\n{by_epsilon}"
