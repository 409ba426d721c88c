import numpy as np
import pytest

from signdet.core.errors import SigndetError
from signdet.core.recordings import LABELS, Recording, Span, fit_spans, flatten
from signdet.core.timeline import frames_in, intersect, subtract, total, union


def cells(stretches):
    return {cell for start, end in stretches for cell in range(int(start), int(end))}


@pytest.mark.parametrize("seed", range(30))
def test_stretches_behave_as_sets_of_time(seed):
    random = np.random.default_rng(seed)
    one, other = (np.sort(random.integers(0, 40, (5, 2))).tolist() for _ in range(2))

    assert cells(union(one)) == cells(one)
    assert total(one) == len(cells(one))
    assert cells(intersect(one, other)) == cells(one) & cells(other)
    assert cells(subtract(one, other)) == cells(one) - cells(other)


@pytest.mark.parametrize("seed", range(30))
def test_overlapping_spans_give_each_moment_its_strongest_label(seed):
    random = np.random.default_rng(seed)
    spans = [Span(*sorted(random.integers(0, 30, 2)), random.choice(LABELS)) for _ in range(8)]
    strongest_first = {"unlabelled": -1, "signing": 0, "speaking": 1, "other": 2}

    recording = Recording("r", None, 30, flatten(spans))

    expected = [
        min((strongest_first[s.label] for s in spans if s.start <= second < s.end), default=2)
        for second in range(30)
    ]
    assert recording.frame_labels(1, 0, 30).tolist() == expected
    assert recording.class_seconds().tolist() == [expected.count(code) for code in (0, 1, 2)]


def test_labels_do_not_drift_at_29_97_fps():
    fps = 30000 / 1001
    recording = Recording("r", None, 3600, (Span(3003, 3004.001, "signing"),))

    signing = np.flatnonzero(recording.frame_labels(fps, 0, 100_000) == 0)

    assert signing.tolist() == list(range(90_000, 90_030))  # 3003 s are exactly 90,000 frames


def test_an_edge_on_a_frames_middle_gives_the_frame_to_one_side_only():
    recording = Recording("r", None, 1, (Span(0.02, 0.14, "signing"),))

    assert frames_in(0.02, 0.14, 25) == (0, 3)
    assert recording.frame_labels(25, 0, 5).tolist() == [0, 0, 0, 2, 2]


def test_a_tenth_of_a_second_past_the_end_is_rounding_and_more_is_an_error():
    assert fit_spans([Span(1, 2.1, "signing")], 2, "f") == (Span(1, 2, "signing"),)
    with pytest.raises(SigndetError, match=r"f: a label ends at 2\.11 s"):
        fit_spans([Span(1, 2.11, "signing")], 2, "f")


def test_segments_with_mixed_or_unlabelled_frames_are_dropped():
    spans = (Span(0, 1.0, "signing"), Span(2.5, 2.6, "unlabelled"), Span(3.2, 4.3, "speaking"))

    numbers, classes = Recording("r", None, 4.3, spans).unmixed_segments(25, 20)

    # Segments of 0.8 s: signing, mixed, other, partly unlabelled, speaking, and an incomplete one.
    assert (numbers.tolist(), classes.tolist()) == ([0, 2, 4], [0, 2, 1])
