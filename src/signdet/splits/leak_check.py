"""The leak check. Every split passes it before anything is scored."""

from collections.abc import Collection, Mapping, Sequence

from signdet.core.errors import SigndetError, some
from signdet.core.recordings import Recording
from signdet.formats.signer_ids import signer_key
from signdet.splits.audit import Audit, audit_split
from signdet.splits.base import ALL_APART, Split

# For train and dev: the signers that a model was trained or tuned on in earlier runs.
SignersLearnt = Mapping[str, Collection[str | None]]


def claims_independence(split_name: str) -> bool:
    return "independent" in split_name.casefold()


def check_split(
    split: Split,
    name: str,
    recordings: Sequence[Recording],
    unit: str = "signer",
    learnt: SignersLearnt | None = None,
) -> Audit:
    """Refuse footage that is in two partitions, and a claim of independence that does not hold."""
    audit = audit_split(split, recordings)
    for overlap in audit.overlaps:
        if overlap.recordings:
            raise SigndetError(
                f"The split puts the same time of {some(map(' = '.join, overlap.copies))} in both "
                f"{' and '.join(overlap.partitions)}. Give each moment to one partition, and of "
                "copied footage keep one recording (dataset.exclude leaves out the others)."
            )
    check_claim(split, name, recordings, unit, learnt)
    return audit


def check_claim(
    split: Split,
    name: str,
    recordings: Sequence[Recording],
    unit: str,
    learnt: SignersLearnt | None,
    remedy: str = "",
) -> None:
    """Refuse a false claim of independence. A split claims it through `apart` or its name."""
    signer_of = {recording.id: recording.signer for recording in recordings}
    signers = {
        partition: [signer_of[excerpt.recording] for excerpt in excerpts]
        for partition, excerpts in split.partitions.items()
    }
    claimed = ALL_APART if claims_independence(name) else split.apart
    if claimed and not signers["train"] and learnt is None:
        raise SigndetError(
            f"The split {name} claims that its partitions share no {unit}, but it lists no "
            "training recordings to check that against. Add them, or give it another name."
        )
    for used, scored in ALL_APART:
        if (used, scored) not in claimed and (scored, used) not in claimed:
            continue
        # An earlier run's dev is not scored now, so its signers may be trained on.
        known = [*signers[used], *(learnt or {}).get(used, ())]
        keys, scored_keys = set(map(signer_key, known)), set(map(signer_key, signers[scored]))
        claim = f"The split claims that {used} and {scored} share no {unit}"
        if shared := (keys & scored_keys) - {None}:
            names = sorted({str(who) for who in signers[scored] if signer_key(who) in shared})
            raise SigndetError(
                f"{claim}, but both have {some(names)}. {remedy or 'Mend the split.'}"
            )
        if keys and scored_keys and None in keys | scored_keys:
            raise SigndetError(
                f"{claim}, but some of their {unit}s are unknown. Give their ids. {remedy}".strip()
            )
