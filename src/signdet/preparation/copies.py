"""Recordings of one corpus that show the same footage."""

from collections.abc import Iterator, Mapping, Sequence

from signdet.core.errors import SigndetError
from signdet.core.footage import Footage, same_footage
from signdet.core.recordings import LeftOut
from signdet.corpora.base import Entry
from signdet.formats.signer_ids import signer_key


def _copies(
    entries: Sequence[Entry], footage: Mapping[str, Sequence[Footage]]
) -> Iterator[tuple[Entry, Entry]]:
    by_id = {entry.id: entry for entry in entries}
    for name, first in same_footage({name: footage[name] for name in by_id}).items():
        if name != first:
            yield by_id[name], by_id[first]


def repeated_videos(
    entries: Sequence[Entry], footage: Mapping[str, Sequence[Footage]]
) -> list[LeftOut]:
    """Where each video stands for a signer, a second upload would stand for a second one."""
    pairs = _copies(entries, footage)
    return [LeftOut(copy.id, f"the same footage as {first.id}") for copy, first in pairs]


def refuse_two_signers_in_one_footage(
    entries: Sequence[Entry],
    footage: Mapping[str, Sequence[Footage]],
    signer_of: Mapping[str, str | None],
) -> None:
    """Either it is one person under two ids, or two people who would get the movements of one."""
    for copy, first in _copies(entries, footage):
        if signer_key(signer_of[copy.id]) != signer_key(signer_of[first.id]):
            raise SigndetError(
                f"{copy.origin}: {copy.id} and {first.id} are different signers in the same "
                "picture: their files hold the same footage. Give each a crop, such as left or "
                "right; or, if it is one person, give both one signer or leave one out."
            )
