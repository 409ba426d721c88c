"""Recordings that add to the training data of any split, and are never scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from signdet.core.recordings import LeftOut, Recording
from signdet.formats.signer_ids import signer_key
from signdet.splits.base import Split, whole
from signdet.splits.file import FromFile


def split_of(scheme: Any, recordings: Sequence[Recording]) -> Split:
    """The scheme divides the other recordings. A table says itself where each one goes."""
    extra = [one for one in recordings if one.columns.get("train_only", "").lower() == "true"]
    if not extra or isinstance(scheme, FromFile):
        return scheme.split(recordings)
    names = {one.id for one in extra}
    split: Split = scheme.split([one for one in recordings if one.id not in names])
    scored = {excerpt.recording for name in ("dev", "test") for excerpt in split.partitions[name]}
    barred = {None, *(signer_key(one.signer) for one in recordings if one.id in scored)}
    train, left_out = list(split.partitions["train"]), list(split.left_out)
    for one in extra:
        if signer_key(one.signer) in barred:
            left_out.append(LeftOut(one.id, "its signer is unknown or is scored", one.duration))
        else:
            train.append(whole(one))
    partitions = {**split.partitions, "train": tuple(train)}
    return replace(split, partitions=partitions, left_out=tuple(left_out))
