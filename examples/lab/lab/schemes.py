from collections.abc import Sequence
from dataclasses import dataclass

from signdet import Recording, Scheme


@dataclass(frozen=True)
class EveryNth(Scheme):
    """In the order of their ids, every nth signer is tested, and the one after is for dev."""

    nth: int
    independent = True  # the leak check holds us to this

    def assign(self, recordings: Sequence[Recording]) -> dict[str, str]:
        signers = sorted({recording.signer for recording in recordings if recording.signer})
        held_out = {0: "test", 1: "dev"}
        partition_of = {s: held_out.get(n % self.nth, "train") for n, s in enumerate(signers)}
        return {r.id: partition_of[r.signer] for r in recordings if r.signer}
