"""From each recording's faces to its signer, and the table and the page that show the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jinja2 import StrictUndefined, Template

from signdet.formats.tables import write_table
from signdet.signers.clustering import Agreement, agreement, by_dbscan, by_silhouette
from signdet.signers.faces import FacesByPerson, Gallery, faces_by_person
from signdet.signers.sources import spread
from signdet.system.files import File, write_text
from signdet.system.output_record import Origin
from signdet.system.outputs import Outputs

SignerOf = Mapping[str, str | None]  # by recording; None where the signer is unknown
_EPSILONS = [hundredths / 100 for hundredths in range(30, 56)]
_SMALLER_GALLERIES = (1, 5)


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
    truth: SignerOf | None
    galleries: Mapping[str, Gallery]
    faces: Mapping[str, FacesByPerson]  # of the recordings that show any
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

    def portraits(self, recording: str) -> Sequence[str]:
        """One of the main person, or the first few faces if there are several people."""
        if recording not in self.faces:
            return []
        gallery, people = self.galleries[recording], self.faces[recording]
        if people.others:
            return gallery.portraits[:4]
        return [gallery.portraits[index] for index in spread(people.main.tolist(), 1)]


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
    faces = {}
    for name, gallery in galleries.items():
        if not len(gallery.embeddings):
            remarks[name] = f"unreadable: {gallery.error}" if gallery.error else "no face"
            continue
        faces[name] = people = faces_by_person(gallery)
        if people.others:
            undecided = people.ambiguous and method == "auto"
            remarks[name] = "several people" + ("" if undecided else "; the largest face counts")

    if method == "dbscan":
        names = list(faces)
        images = [galleries[name].embeddings[galleries[name].largest] for name in names]
        clustering = by_dbscan(images, eps, min_samples)
    else:
        # Naming one of two equally large people would hide the other from every audit.
        names = [name for name, people in faces.items() if not people.ambiguous]
        medians = [np.median(galleries[n].embeddings[faces[n].main], axis=0) for n in names]
        clustering = by_silhouette(np.array(medians))

    signer_of: dict[str, str | None] = dict.fromkeys(recordings)
    numbers: dict[int, int] = {}
    for name, label in zip(names, clustering.labels.tolist(), strict=True):
        if label < 0:
            remarks[name] = "in the garbage class"
        else:
            signer_of[name] = f"signer-{numbers.setdefault(label, len(numbers) + 1):03}"
    calls = (
        (names[c.first], names[c.second], c.distance, c.merged) for c in clustering.close_calls
    )
    return Signers(
        signer_of,
        dict(sorted(remarks.items())),
        tuple(calls),
        clustering.threshold,
        agreement(signer_of, truth) if truth else None,
        truth,
        galleries,
        faces,
    )


def sweep_dbscan(found: Signers, gallery: int, min_samples: int) -> dict[int, list[SweepRow]]:
    """For the paper's Tables 5 and 6. Smaller galleries reuse the pictures that were read."""
    smaller = [size for size in _SMALLER_GALLERIES if size < gallery] if found.truth else []
    galleries = {name: found.galleries[name] for name in found.faces}
    tables: dict[int, list[SweepRow]] = {}
    for size in (*smaller, gallery):
        images = [one.embeddings[spread(one.largest.tolist(), size)] for one in galleries.values()]
        tables[size] = []
        for eps in _EPSILONS:
            labels = by_dbscan(images, eps, min_samples).labels.tolist()
            classes = {name: c for name, c in zip(galleries, labels, strict=True) if c >= 0}
            class_of = {name: classes.get(name) for name in found.signer_of}
            accuracy = agreement(class_of, found.truth).accuracy if found.truth else None
            row = SweepRow(eps, len(set(classes.values())), labels.count(-1), accuracy)
            tables[size].append(row)
    return tables
