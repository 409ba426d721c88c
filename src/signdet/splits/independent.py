"""`signer_independent`: each signer in one partition."""

from collections.abc import Sequence
from dataclasses import dataclass

from signdet.core.errors import SigndetError
from signdet.core.recordings import Recording
from signdet.splits.base import ALL_APART, RandomScheme, Split, gather, known_signers, whole


@dataclass(frozen=True, kw_only=True)
class SignerIndependent(RandomScheme):
    def split(self, recordings: Sequence[Recording]) -> Split:
        people, unknown = known_signers(recordings)
        if len(people) < len(self.shares):
            raise SigndetError(
                f"The corpus has {len(people)} known signer(s), too few for {len(self.shares)} "
                f"partitions or folds without overlap; {len(unknown)} recording(s) have no signer. "
                "Add signers, or their ids: `signdet signers` writes a table for dataset.signers. "
                "For one or two people, use split=by_time."
            )
        assigned = (
            (whole(recording), self.partition_of(number))
            for own, number in zip(people.values(), self.deal(people.values()), strict=True)
            for recording in own
        )
        return Split(self.with_train_signers(gather(assigned), recordings), unknown, ALL_APART)
