import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from signdet.core.recordings import Recording, Span
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import Scores
from signdet.evaluation.segments import SegmentCounts, SegmentScores


def counted(labelled, detected, stretches=((0, 20),), fps=10):
    recording = Recording("r", "a", 20, tuple(Span(*own, "signing") for own in labelled))
    times = (np.arange(round(20 * fps)) + 0.5) / fps
    signing = [any(start <= time < end for start, end in detected) for time in times]
    scores = Scores(fps, np.array(signing, dtype=float))
    return SegmentCounts.of(Decisions.of(recording, scores, stretches))


def test_a_segment_in_pieces_has_its_boundaries_but_is_not_found():
    counts = counted([(1, 4), (10, 12)], [(1.2, 2), (2.5, 3), (3.2, 4), (10.3, 12)])

    # Found: the boundaries at 1, 4 and 12, and the second segment.
    assert counts == SegmentCounts(2, 4, found=1, boundaries=12, boundaries_found=3)
    assert SegmentScores.mean_of([counts]) == SegmentScores(2, 4, 2, 2 / 6, 6 / 12)


def test_the_ends_of_the_scored_time_are_no_boundaries():
    assert counted([(0, 20)], [(0, 20)], [(0, 5), (8, 20)]) == SegmentCounts(2, 2, 2, 0, 0)


def test_a_start_does_not_pair_with_an_end():
    assert counted([(0, 5)], [(5, 20)]) == SegmentCounts(1, 1, 0, 2, 0)


def test_decisions_longer_than_the_tolerance_have_no_boundary_score():
    scores = SegmentScores.mean_of([counted([(4, 8)], [(4, 8)], fps=1.25)])

    assert (scores.segment_f1, scores.boundary_f1) == (1, None)


def test_no_signing_at_all_leaves_the_scores_undefined():
    assert SegmentScores.mean_of([counted([], [])]) == SegmentScores(0, 0, None, None, None)


@pytest.mark.parametrize("seed", range(10))
def test_the_pairs_are_those_of_a_maximum_matching(seed):
    random = np.random.default_rng(seed)
    sides = [np.sort(random.choice(range(1, 200), (60,), replace=False)) for _ in range(2)]
    ours, theirs = (side.reshape(-1, 2) for side in sides)

    counts = counted((ours / 10).tolist(), (theirs / 10).tolist())

    def most(fits):
        return (maximum_bipartite_matching(csr_array(np.array(fits))) >= 0).sum()

    frames = [[set(range(*segment)) for segment in side] for side in (ours, theirs)]
    assert counts.found == most(
        [[2 * len(a & b) > len(a | b) for b in frames[1]] for a in frames[0]]
    )
    assert counts.boundaries_found == sum(
        most(abs(ours[:, None, edge] - theirs[:, edge]) <= 2) for edge in (0, 1)
    )
