import numpy as np
import pytest

from signdet.core.recordings import Recording, Span
from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import Scores
from signdet.evaluation.segments import Segmenter, choose_segmenter


def test_two_thresholds_then_short_pauses_then_short_signing():
    #                         0    1    2    3    4    5    6    7    8    9    10   11
    probabilities = np.array([0.5, 0.9, 0.5, 0.1, 0.9, 0.1, 0.1, 0.5, 0.1, 0.9, 0.1, 0.1])

    assert Segmenter(0.7, 0.3, 0, 0)(probabilities, 1) == [(1, 3), (4, 5), (9, 10)]
    assert Segmenter(0.7, 0.3, 2, 2)(probabilities, 1) == [(1, 5)]
    assert Segmenter()(np.zeros(5), 1) == []


@pytest.mark.parametrize("seed", range(20))
def test_segments_keep_their_minimum_lengths(seed):
    edges = Segmenter(0.6, 0.4, 0.12, 0.2).frames(np.random.default_rng(seed).random(300), 25)

    assert len(edges) >= 5
    assert (edges[:, 1] - edges[:, 0] >= 5).all()
    assert (edges[1:, 0] - edges[:-1, 1] >= 3).all()


def test_dev_decides_which_pauses_are_closed():
    probabilities = np.repeat([0.0, 1.0, 0.0, 1.0, 0.0], [50, 50, 15, 50, 50])
    recording = Recording("a", None, 8.6, (Span(2, 6.6, "signing"),))

    chosen = choose_segmenter([Decisions.of(recording, Scores(25, probabilities), [(0, 8.6)])])

    assert chosen(probabilities, 25) == [(2, 6.6)]


def test_no_pause_is_closed_over_time_with_nobody_unless_it_is_a_brief_dropout():
    probabilities = np.repeat([1.0, 0.0, 1.0, 0.0, 1.0], [10, 5, 10, 2, 10])
    segmenter = Segmenter(min_pause=1)

    assert segmenter(probabilities, 10) == [(0, 3.7)]
    assert segmenter(probabilities, 10, [(1, 1.5), (2.5, 2.7)]) == [(0, 1), (1.5, 3.7)]
    assert Segmenter(0, 0)(probabilities, 10, [(0, 3.7)]) == []


def test_dev_gains_nothing_from_closing_a_pause_that_shows_nobody():
    probabilities = np.repeat([0.0, 1.0, 0.0, 1.0, 0.0], [50, 50, 15, 50, 50])
    recording = Recording("a", None, 8.6, (Span(2, 6.6, "signing"),), nobody=((4, 4.6),))
    decisions = Decisions.of(recording, Scores(25, probabilities), [(0, 8.6)])

    assert choose_segmenter([decisions]) == Segmenter()
