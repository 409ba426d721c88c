"""The class that a user's own split scheme derives from. It only has to add `assign`."""

from collections.abc import Mapping, Sequence

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import LeftOut, Recording
from signdet.formats.columns import PARTITIONS
from signdet.splits.base import ALL_APART, Split, gather, whole


class Scheme:
    independent = False  # if true, the leak check refuses a signer in two partitions

    def assign(self, recordings: Sequence[Recording]) -> Mapping[str, str]:
        """Train, dev or test for each recording's id. One without is left out, and named."""
        raise NotImplementedError

    def split(self, recordings: Sequence[Recording]) -> Split:
        name, ordered = type(self).__name__, sorted(recordings, key=lambda r: r.id)
        assigned, known = self.assign(ordered), {recording.id for recording in recordings}
        if wrong := [
            pair for pair in assigned.items() if pair[0] not in known or pair[1] not in PARTITIONS
        ]:
            raise SigndetError(
                f"{name}.assign returned {some(wrong, 3)}. It must map recordings' ids to train, "
                "dev or test."
            )
        partitions = gather((whole(r), assigned[r.id]) for r in ordered if r.id in assigned)
        unassigned = (r for r in ordered if r.id not in assigned)
        left_out = tuple(
            LeftOut(r.id, f"{name} gives it no partition", r.duration) for r in unassigned
        )
        if self.independent:
            return Split(partitions, left_out, ALL_APART)
        return Split(partitions, left_out, by_overlap=True)
