from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.datamodules.base import Piece
from signdet.datamodules.sampling import KindSampler

# Recording, person, kind and frames. Ann has 900 frames, Bob 100 and Cat 25.
CLIPS = [("a1", "ann", "sign", 880), ("a2", "ann", "sign", 20)]
CLIPS += [("b", "bob", "sign", 100), ("c", "cat", "talk", 25)]
RECORDINGS = {
    name: Recording(name, who, 1000, (), columns={"kind": kind}) for name, who, kind, _ in CLIPS
}
PIECES = [Piece(name, 7, 7 + frames) for name, *_, frames in CLIPS]


def drawn(**weights):
    return KindSampler(PIECES, RECORDINGS, weights).windows(4000, 50, np.random.default_rng(0))


@pytest.mark.parametrize("weight", [1, 4])
def test_a_person_weighs_the_root_of_their_time_times_their_kinds_weight(weight):
    frames = Counter()
    for piece in drawn(talk=weight):
        frames[RECORDINGS[piece.recording].signer] += piece.frames

    shares = np.array([frames[who] for who in ("ann", "bob", "cat")]) / frames.total()
    np.testing.assert_allclose(
        shares, np.array([30, 10, 5 * weight]) / (40 + 5 * weight), atol=0.02
    )


def test_windows_stay_inside_their_pieces_and_reach_both_ends():
    windows = drawn()

    for name, first, stop, *_ in PIECES:
        own = [piece for piece in windows if piece.recording == name]
        assert (min(p.first for p in own), max(p.stop for p in own)) == (first, stop)


def test_most_neighbours_are_of_one_kind_but_not_all():
    kinds = [RECORDINGS[piece.recording].columns["kind"] for piece in drawn(talk=4)]

    assert 0.02 < np.mean([one != other for one, other in pairwise(kinds)]) < 0.2


def test_a_weight_for_a_kind_that_nobody_has_is_refused():
    with pytest.raises(SigndetError, match="names tlak"):
        drawn(tlak=2)
