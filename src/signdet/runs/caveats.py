"""What must be said beside a score: what could not be checked, and a model that decides nothing.

The report joins equal sentences of several runs, so they hold no number that varies between runs.
"""

from collections.abc import Iterable, Iterator
from math import ceil, floor, inf

import numpy as np

from signdet.evaluation.metrics import Decisions
from signdet.evaluation.scores import THRESHOLD
from signdet.splits.audit import Audit

FOOTAGE_NOT_RECOGNISED = (
    "Independence is not checked: the published detector was trained on the DGS Corpus, and "
    "signdet cannot tell whether this corpus has its footage or its signers."
)
PART_OF_DGS = (
    "This corpus lacks recordings of the official DGS train list, so it is not known which of its "
    "signers the published detector has seen."
)
_UNSEEN_NOT_CERTAIN = (
    "It is not certain that these signers are unseen: some training recordings have no signer id."
)
_SIGMOID_OF_ONE = 0.7311  # rounded up


def about_signers(partition: str, audit: Audit) -> list[str]:
    unknown = audit.unknown.get("train")
    is_uncertain = partition == "test_unseen" and unknown and unknown.recordings
    return [_UNSEEN_NOT_CERTAIN] if is_uncertain else []


def about_answers(decisions: Iterable[Decisions]) -> list[str]:
    """A model with one answer still gets an ordinary-looking score: the share of that class."""
    lowest, highest = inf, -inf
    for probabilities in _where_somebody_is(decisions):
        lowest, highest = min(lowest, probabilities.min()), max(highest, probabilities.max())
        if lowest < THRESHOLD <= highest:
            return []
    if lowest == inf:
        return []
    answer = "signing" if lowest >= THRESHOLD else "not signing"
    sentence = f"The model answers '{answer}' all the time."
    if THRESHOLD <= lowest < highest <= _SIGMOID_OF_ONE:
        sentence += (
            " Its probabilities all lie from 0.5 to 0.73, as they do if it returns a sigmoid in "
            "place of logits."
        )
    return [sentence]


def _where_somebody_is(decisions: Iterable[Decisions]) -> Iterator[np.ndarray]:
    """Each recording's probabilities. Where nobody is in the picture, they are not the model's."""
    for one in decisions:
        fps, somebody = one.scores.fps, np.ones(len(one.scores.probabilities), dtype=bool)
        for start, end in one.recording.nobody:
            somebody[floor(start * fps) : ceil(end * fps)] = False
        if len(probabilities := one.probabilities[somebody[one.index]]):
            yield probabilities
