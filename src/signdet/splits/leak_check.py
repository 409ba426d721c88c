"""The one check that stands between any split and any score."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Recording
from signdet.formats.signer_ids import signer_key
from signdet.splits.audit import Audit, audit_split
from signdet.splits.base import ALL_APART, Split

SignersLearnt = Mapping[str, Collection[str | None]]  # by partition, those of an earlier run


def claims_independence(split_name: str) -> bool:
    return "independent" in split_name.casefold()


def check_split(
    split: Split,
    name: str,
    recordings: Sequence[Recording],
    unit: str = "signer",
    learnt: SignersLearnt | None = None,
) -> Audit:
    """Refuse footage that is in two partitions, and a claim of independence that does not hold.

    A split makes that claim through `apart`, or through its name. `learnt` has the signers that the
    model was trained and tuned on before it met this split.
    """
    audit = audit_split(split, recordings)
    for overlap in audit.overlaps:
        if overlap.recordings:
            raise SigndetError(
                f"The split puts the same time of {some(map(' = '.join, overlap.copies))} in both "
                f"{' and '.join(overlap.partitions)}. Give each moment to one partition, and of "
                "copied footage keep one recording (dataset.exclude leaves out the others)."
            )
    signer_of = {recording.id: recording.signer for recording in recordings}
    signers = {
        partition: [signer_of[e.recording] for e in own] + list((learnt or {}).get(partition, ()))
        for partition, own in split.partitions.items()
    }
    pairs = ALL_APART if claims_independence(name) else split.apart
    if pairs and not signers["train"] and learnt is None:
        raise SigndetError(
            f"The split {name} claims that its partitions share no {unit}, but it lists no "
            "training recordings to check that against. Add them, or give it another name."
        )
    for one, other in pairs:
        claim = f"The split claims that {one} and {other} share no {unit}"
        if shared := _in_both(signers[one], signers[other]):
            raise SigndetError(f"{claim}, but both have {some(shared)}. Mend the split.")
        both = [*signers[one], *signers[other]]
        if signers[one] and signers[other] and None in map(signer_key, both):
            raise SigndetError(f"{claim}, but some of their {unit}s are unknown. Give their ids.")
    return audit


def _in_both(first: Iterable[str | None], second: Iterable[str | None]) -> list[str]:
    keys = set(map(signer_key, first)) - {None}
    return sorted({signer for signer in second if signer and signer_key(signer) in keys})
