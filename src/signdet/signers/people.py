"""Who the faces in one recording are: one person, or several."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from signdet.signers.faces import Gallery

_STRANGERS = 0.6  # dlib's own distance for telling two people apart
_OFTEN = 0.25  # of the pictures with a face; a rarer face is a bad frame or a passer-by
_AS_LARGE = 0.6  # a smaller face is in the background


@dataclass(frozen=True)
class FacesByPerson:
    main: np.ndarray  # the indices of the main person's faces
    others: int  # further people who are seen often
    ambiguous: bool  # whether one of them could as well be the signer


def faces_by_person(gallery: Gallery) -> FacesByPerson:
    clusters = [1]
    if len(gallery.embeddings) > 1:
        clusters = fcluster(linkage(gallery.embeddings, "average"), _STRANGERS, "distance")
    # Two faces in one picture are two people, however alike they look.
    seen: Counter[tuple[int, int]] = Counter()
    faces_of = defaultdict(list)
    for face, (picture, cluster) in enumerate(zip(gallery.pictures, clusters, strict=True)):
        faces_of[cluster, seen[picture, cluster]].append(face)
        seen[picture, cluster] += 1
    people = [np.array(faces_of[person]) for person in sorted(faces_of)]
    main, *rest = sorted(people, key=lambda own: -gallery.sizes[own].sum())
    pictures = len(gallery.largest)
    often = [own for own in rest if len(own) >= max(min(2, pictures), _OFTEN * pictures)]
    least = _AS_LARGE * gallery.sizes[main].mean()
    return FacesByPerson(main, len(often), any(gallery.sizes[own].mean() >= least for own in often))
