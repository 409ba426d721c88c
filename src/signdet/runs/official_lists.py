"""The published detector's training data: the official train and dev lists of the DGS Corpus.

We have neither its footage nor its signers. So its run holds one recording that stands for each
list, and the corpus at hand says which recordings those are.
"""

import re
from collections.abc import Sequence

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Recording
from signdet.splits.base import Split, gather, whole

STAND_INS = tuple(
    Recording(f"the official DGS {name} list", None, 1.0, (), name) for name in ("train", "dev")
)
_DGS_ID = re.compile(r"\d{7}(-\d{8}-\d{8})?_1[ab]1")
_FEWEST = 297  # the train list has 307 recordings, and five documents are known to be broken


def split_of(recordings: Sequence[Recording]) -> Split:
    return Split(gather((whole(one), one.partition or "") for one in recordings))


def are_stand_ins(recordings: Sequence[Recording]) -> bool:
    return [one.id for one in recordings] == [one.id for one in STAND_INS]


def dgs_recordings(corpus: Sequence[Recording]) -> list[Recording]:
    """Those of the DGS Corpus, each with its official partition."""
    own = [recording for recording in corpus if _DGS_ID.fullmatch(recording.id)]
    # Only `dataset=dgs` reads cameras, and only its partitions are the official ones.
    if own and not any(one.partition and "camera" in one.reading for one in own):
        raise SigndetError(
            f"{some((one.id for one in own), 3)} seem to be from the DGS Corpus, on which the "
            "published detector was trained. Use dataset=dgs with the official lists under "
            "split/, which `signdet download dgs` fetches, so that its training data can be left "
            "out."
        )
    return own


def has_whole_train_list(recordings: Sequence[Recording]) -> bool:
    return sum(recording.partition == "train" for recording in recordings) >= _FEWEST
