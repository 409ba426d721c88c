"""Who the faces in one recording are: one person, or several."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from signdet.signers.faces import Gallery

STRANGERS = 0.6  # dlib's own distance for telling two people apart
_OFTEN = 0.25  # of the pictures with a face; a rarer face is a bad frame or a passer-by
_AS_LARGE = 0.6  # a smaller face is in the background


@dataclass(frozen=True)
class FacesByPerson:
    main: np.ndarray  # the indices of the main person's faces
    others: int  # further people who are seen often
    contested: bool  # whether one of them could as well be the signer


def faces_by_person(gallery: Gallery) -> FacesByPerson:
    faces = len(gallery.embeddings)
    person = np.ones(faces, dtype=int)
    if faces > 1:
        person = fcluster(linkage(gallery.embeddings, "average"), STRANGERS, "distance")
    # Two faces in one picture are two people, however alike they look.
    seat = np.zeros(faces, dtype=int)
    for index in range(faces):
        same = (gallery.pictures[:index] == gallery.pictures[index]) & (
            person[:index] == person[index]
        )
        seat[index] = np.count_nonzero(same)
    people = [
        np.flatnonzero(person * faces + seat == key) for key in np.unique(person * faces + seat)
    ]
    main, *rest = sorted(people, key=lambda own: -gallery.sizes[own].sum())
    pictures = len(gallery.largest)
    often = [own for own in rest if len(own) >= max(min(2, pictures), _OFTEN * pictures)]
    least = _AS_LARGE * gallery.sizes[main].mean()
    return FacesByPerson(main, len(often), any(gallery.sizes[own].mean() >= least for own in often))
